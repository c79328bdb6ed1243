import {formatProblem} from '../../src/base/problem.ts';
import {ProblemList} from '../../src/dumps/problem-list.ts';
import {readCluster} from '../../src/dumps/read-dumps.ts';
import {readPieces} from '../../src/input/pieces.ts';
import {ConntrackTable} from '../../src/model/conntrack.ts';
import {emptyNode} from '../../src/model/node.ts';
import {traceOf} from '../../src/view/trace.ts';

export function piecesOf(file, text, problems = new ProblemList(), options = {}) {
  const bytes = Buffer.from(text);
  const input = {file, body: {bytes, size: bytes.length}, head: bytes.subarray(0, 4096), depth: -1};
  return readPieces(input, problems, options);
}

/** Reads a text, or texts by file name, as the dumps of one node. `problems()` is asked after the lazy parts were used. */
export function readNode(texts, options) {
  const problems = new ProblemList();
  const files = Object.entries(typeof texts === 'string' ? {f: texts} : texts);
  const dumps = files.flatMap(([file, text]) =>
    piecesOf(file, text, problems, options).flatMap(({dump}) => dump ?? []),
  );
  const node = emptyNode('n');
  const cluster = {nodes: new Map([['n', node]]), objects: {pods: [], services: [], nodes: []}};
  readCluster(cluster, new Map([[node, dumps]]), problems);
  return {node, cluster, dumps, problems: () => problems.all.map(formatProblem)};
}

/** All that the dumps say as plain data, without places, and the lines that it cites. */
export function modelOf(texts, options) {
  const {node, problems} = readNode(texts, options);
  const cited = new Set();
  const replacer = (_, value) => {
    if (typeof value?.line === 'number' && 'file' in value) return Boolean(cited.add(value.line));
    if (value instanceof ConntrackTable) return [...value];
    if (value instanceof Map) return Object.fromEntries(value);
    if (value?.compile) return {...['name', 'place', 'partial', 'base', 'rules'].map(field => value[field])};
    if (value?.find && !Array.isArray(value))
      return {...['name', 'type', 'place', 'partial', 'entries'].map(field => value[field])};
    return typeof value === 'bigint' ? String(value) : value;
  };
  const model = JSON.parse(JSON.stringify(node, replacer).replace(/\{line \d+}|, line \d+/g, ''));
  return {model, cited, problems: problems()};
}

/** The branches of a trace: `dropped shown 8`, with the line of the cause. `?` marks the less likely readings. */
export function verdictsOf(texts, from, to) {
  const {branches} = traceOf(readNode(texts).cluster, {from, to});
  return branches.map(({probability, outcome, server, findings: [cause]}) => {
    const detail = cause ? `${cause.certainty} ${cause.evidence[0]?.line ?? cause.code}` : server;
    return `${probability > 0 ? '' : '?'}${outcome} ${detail}`;
  });
}
