import type {Problem} from '../base/problem.ts';
import type {Cluster} from './cluster.ts';
import {DIALECTS} from './dialects/dialects.ts';
import {type Dump, NOISE, type StateDump} from './dump.ts';
import type {Excerpt} from './excerpt.ts';
import {hostResolver, type ResolveHost} from './hosts.ts';
import {addImpliedFacts} from './implied.ts';
import type {NodeState} from './node.ts';
import {ProblemList} from './problem-list.ts';
import {readRuleset} from './rules/ruleset.ts';
import {isElision, isFiltered} from './rules/source.ts';
import {splitDumps} from './split.ts';

/** Fills an empty node from the output of commands, in any dialects. The list of problems grows as lazy parts are used. */
export function readDumps(node: NodeState, excerpts: readonly Excerpt[]): readonly Problem[] {
  const problems = new ProblemList();
  const cluster = {nodes: new Map([[node.name, node]]), objects: {pods: [], services: [], nodes: []}};
  const dumps = excerpts.flatMap(excerpt => splitDumps(excerpt, problems));
  readCluster(cluster, new Map([[node, dumps]]), problems);
  return problems.all;
}

/** Goes dialect by dialect, so that one node's dump may use another's name. */
export function readCluster(
  cluster: Cluster,
  dumpsOf: ReadonlyMap<NodeState, readonly Dump[]>,
  problems: ProblemList,
): void {
  const nodes = [...dumpsOf].map(([node, dumps]) => ({node, dumps, resolveHost: hostResolver(cluster, node)}));
  for (const dialect of DIALECTS) {
    for (const {node, dumps, resolveHost} of nodes) {
      const own = dumps.filter((dump): dump is StateDump => dump.kind === 'state' && dump.dialect === dialect);
      if (own.length === 0) continue;
      const read = (): void => {
        for (const dump of own) readState(node, dump, resolveHost, problems);
      };
      if (dialect.deferred) defer(node, dialect.deferred, read);
      else read();
    }
  }
  for (const {node, dumps, resolveHost} of nodes) {
    addImpliedFacts(node);
    const excerpts = dumps.flatMap(dump => (dump.kind === 'rules' ? dump.excerpt : []));
    if (excerpts.length === 0) continue;
    const skip = ({file, firstLine, lines}: Excerpt, index: number, why = 'not understood as a rule or set'): void => {
      if (!NOISE.test(lines[index]?.trim())) problems.skip({file, line: firstLine + index}, why);
    };
    node.rules = readRuleset(excerpts, {skip, resolveHost});
  }
}

function readState(
  node: NodeState,
  {dialect, excerpt, lineNumbers}: StateDump,
  resolveHost: ResolveHost,
  problems: ProblemList,
): void {
  const {file, firstLine, lines} = excerpt;
  const command = excerpt.command?.join(' ') ?? '';
  const partial = isFiltered(excerpt) || /^(?:[ef]?grep|head|tail) /.test(command) || lines.some(isElision);
  const read = dialect.open(node, {command, partial, lines, resolveHost});
  let lostData = false;
  for (let index = 0; index < lines.length; index++) {
    const line = lines[index].trim();
    if (line === '' || isElision(line) || NOISE.test(line)) continue;
    const place = {file, line: lineNumbers?.[index] ?? firstLine + index};
    const result = read(line, place);
    if (result === true) continue;
    problems.skip(place, result || `not understood as output of ${dialect.name}`);
    lostData ||= /[\d*xX][.:/]/.test(line);
  }
  if (lostData) dialect.doubt?.(node);
}

function defer(node: NodeState, field: keyof NodeState, read: () => void): void {
  const settle = (value: unknown): void => {
    Object.defineProperty(node, field, {value, writable: true, enumerable: true, configurable: true});
  };
  const get = (): unknown => {
    settle(undefined);
    read();
    return node[field];
  };
  Object.defineProperty(node, field, {get, set: settle, enumerable: true, configurable: true});
}
