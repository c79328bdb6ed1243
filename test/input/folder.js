import {mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync} from 'node:fs';
import {tmpdir} from 'node:os';
import {dirname, join} from 'node:path';
import {after} from 'node:test';
import {fileURLToPath} from 'node:url';
import {formatProblem} from '../../src/base/problem.ts';
import {gatherEvidence} from '../../src/input/gather.ts';
import {ConntrackTable} from '../../src/model/conntrack.ts';
import {Col} from '../../src/packet/row.ts';

export const ROOT = fileURLToPath(new URL('../..', import.meta.url));
export const TOUR = join(ROOT, 'samples/service-tour');
export const tour = file => readFileSync(join(TOUR, file));

/** The files below a folder of the project, by their paths in it. */
export const filesOf = folder =>
  Object.fromEntries(
    readdirSync(join(ROOT, folder), {recursive: true})
      .filter(file => statSync(join(ROOT, folder, file)).isFile())
      .map(file => [file, readFileSync(join(ROOT, folder, file))]),
  );

/** The frames of a little-endian pcap file, each with its record's header. */
export function recordsOf(pcap) {
  const records = [];
  for (let at = 24; at < pcap.length; at += records.at(-1).length)
    records.push(pcap.subarray(at, at + 16 + pcap.readUInt32LE(at + 8)));
  return records;
}

const scratch = mkdtempSync(join(tmpdir(), 'hopline-test-'));
after(() => rmSync(scratch, {recursive: true, force: true}));

/** Writes files into a new folder called `case`, and makes it the working directory. */
export function enter(files) {
  const folder = join(mkdtempSync(join(scratch, 'run-')), 'case');
  mkdirSync(folder);
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), {recursive: true});
    writeFileSync(join(folder, name), content);
  }
  process.chdir(folder);
}

export function gather(files, paths = ['.'], options) {
  enter(files);
  return gatherEvidence(paths, options);
}

export const problemsOf = evidence => evidence.problems.map(formatProblem);

export const pointsOf = evidence =>
  evidence.captures.map(placed => `${placed.capture.file} ${placed.node}/${placed.interface}`).sort();

/** The Position of each row of a capture. */
export function positionsOf(evidence, placed) {
  const reader = placed.capture.open(evidence.points.contextOf(placed));
  const positions = [];
  for (let count = reader.read(); count > 0; count = reader.read()) {
    for (let row = 0; row < count; row++) positions.push(reader.rows.floats[(row * Col.Stride + Col.Position) >> 1]);
  }
  return positions;
}

/** Reads one text as a dump of the node `worker-a`. */
export async function read(text) {
  const evidence = await gather({'worker-a/dump.txt': text});
  const node = evidence.cluster.nodes.get('worker-a');
  // These two are read on first use.
  const {conntrack, ipvsConnections} = node ?? {};
  return {node, conntrack, ipvsConnections, objects: evidence.cluster.objects, problems: problemsOf(evidence)};
}

/** A model as plain data: prefixes as text, and without places or undefined fields. */
export const plain = value =>
  JSON.parse(
    JSON.stringify(value, (key, each) => {
      if (key === 'place') return undefined;
      if (each instanceof ConntrackTable) return [...each];
      if (each instanceof Map) return Object.fromEntries(each);
      return typeof each?.low === 'bigint' ? `${each.address}/${each.length}` : each;
    }),
  );
