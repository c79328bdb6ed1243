import assert from 'node:assert/strict';
import {test} from 'node:test';
import {gzipSync} from 'node:zlib';
import fc from 'fast-check';
import {create} from 'tar';
import {UserError} from '../../src/base/problem.ts';
import {readKubeObjects} from '../../src/dumps/kube/objects.ts';
import {ProblemList} from '../../src/dumps/problem-list.ts';
import {readCluster} from '../../src/dumps/read-dumps.ts';
import {readPieces} from '../../src/input/pieces.ts';
import {cleanLines} from '../../src/input/text/clean.ts';
import {ConntrackTable} from '../../src/model/conntrack.ts';
import {emptyNode} from '../../src/model/node.ts';
import {Topology} from '../../src/model/topology/topology.ts';
import {SAMPLES} from '../state/samples.js';
import {gather, plain, TOUR, tour} from './folder.js';

const SCALE = Number(process.env.FUZZ_SCALE ?? 1);
const runs = count => ({seed: Number(process.env.FUZZ_SEED ?? 1), numRuns: count * SCALE});

const JSON_SAMPLES = [
  [
    {
      ifindex: 2,
      ifname: 'v',
      flags: ['UP'],
      link_type: 'ether',
      address: '02:00:00:00:00:01',
      linkinfo: {info_kind: 'vxlan', info_data: {id: 1, port: 9}},
      addr_info: [{local: '10.0.0.1', prefixlen: 8}],
    },
  ],
  [{dst: 'default', metrics: [{mtu: 9}], nexthops: [{gateway: '10.0.0.2', dev: 'v', weight: 2}]}],
  [{priority: 1, src: '10.0.0.0', srclen: 8, fwmark: '0x1', table: 'main'}],
  [{dst: '10.0.0.2', dev: 'v', lladdr: '02:00:00:00:00:02', state: ['STALE']}],
  [{mac: '02:00:00:00:00:02', ifname: 'v', dst: '10.0.0.2', state: 'permanent'}],
  {kind: 'List', items: [...new Map(JSON.parse(tour('kubectl.json')).items.map(item => [item.kind, item])).values()]},
];

/** Reads text as a file is read, and checks that whatever comes of it has a line of that text and sound numbers. */
function readAll(text) {
  const bytes = Buffer.from(text);
  const problems = new ProblemList();
  let pieces;
  try {
    pieces = readPieces(
      {file: 'f', body: {bytes, size: bytes.length}, head: bytes.subarray(0, 4096), depth: -1},
      problems,
    );
  } catch (error) {
    if (error instanceof UserError) return;
    throw error;
  }
  const dumps = pieces.flatMap(({dump}) => dump ?? []);
  const node = emptyNode('a');
  const cluster = {nodes: new Map([['a', node]]), objects: readKubeObjects(dumps.flatMap(dump => dump.items ?? []))};
  readCluster(cluster, new Map([[node, dumps]]), problems);
  const names = new Topology(cluster);
  names.serviceAt(6, {dst: '10.77.2.9', dport: 30080});
  names.podHomeOf('10.77.2.9');
  const {length} = cleanLines(text);
  JSON.stringify([{...node, rules: null}, cluster.objects, problems.all], (key, value) => {
    if (key === 'line' && value !== undefined) assert.ok(value >= 1 && value <= length, `line ${value} of ${length}`);
    assert.ok(!Number.isNaN(value), `${key} is NaN`);
    if (value instanceof ConntrackTable) return [...value];
    return value instanceof Map ? [...value.values()] : typeof value === 'bigint' ? 0 : value;
  });
}

const TOKENS = [
  ...new Set(Object.values(SAMPLES).flatMap(text => text.split(/[ \n]+/))),
  '\n',
  '\n$ ',
  '\n```\n',
  '...',
  '\\',
  '"',
  '\x1b[',
  '\r',
  '__proto__',
  'constructor',
  '-1',
  '1e999',
];
const edits = fc.array(
  fc.tuple(fc.nat(), fc.nat(12), fc.oneof(fc.constantFrom(...TOKENS), fc.string({maxLength: 3}))),
  {minLength: 1, maxLength: 6},
);
const edited = (text, changes) =>
  changes.reduce(
    (now, [at, cut, put]) => now.slice(0, at % (now.length + 1)) + put + now.slice((at % (now.length + 1)) + cut),
    text,
  );

for (const [name, text] of Object.entries(SAMPLES)) {
  test(`${name} with random edits`, () => {
    fc.assert(
      fc.property(edits, changes => readAll(edited(text, changes))),
      runs(60),
    );
  });
}

test('JSON with any value in any field', () => {
  const field = fc.oneof(fc.jsonValue({maxDepth: 2}), fc.constant({toString: 1}));
  const property = fc.property(fc.constantFrom(...JSON_SAMPLES), fc.nat(120), field, (sample, target, replacement) => {
    let count = 0;
    const size = JSON.stringify(sample).split(/[:,]/).length;
    readAll(JSON.stringify(sample, (_, value) => (count++ === 1 + (target % size) ? replacement : value), 1));
  });
  fc.assert(property, runs(400));
});

test('long runs of one thing end', {timeout: 120_000}, () => {
  for (const text of Object.values(SAMPLES)) {
    const lines = text.split('\n');
    for (const unit of [' ', 'a ', '1', '1.', ':', '`', '*', '[', '<', '> ', '\\']) {
      const [line] = lines.slice(-1);
      readAll([lines[0], `${line.slice(0, line.length / 2)}${unit.repeat(20_000 * SCALE)}${line}`].join('\n'));
    }
  }
});

test('damaged archives and gzip files end in a problem or a result', async () => {
  const tar = create({sync: true, cwd: TOUR, portable: true, mtime: new Date(0)}, [
    'master/ip-addr.txt',
    'master/flannel.1.pcap',
  ]).read();
  const damage = fc.tuple(
    fc.constantFrom(tar, gzipSync(tar), gzipSync(SAMPLES.ipAddr)),
    fc.nat(),
    fc.nat(255),
    fc.boolean(),
  );
  const property = fc.asyncProperty(damage, async ([whole, at, byte, cuts]) => {
    const bytes = Buffer.from(whole).fill(byte, at % whole.length, (at % whole.length) + 1);
    const evidence = await gather({
      'a/packed': cuts ? bytes.subarray(0, at % whole.length) : bytes,
      'a/routes': SAMPLES.ipRoute,
    });
    assert.equal(plain(evidence.cluster.nodes.get('a').routes).length, 7);
  });
  await fc.assert(property, runs(40));
});
