import type {Problem} from '../base/problem.ts';
import type {Cluster, KubeObjects} from '../model/cluster.ts';
import type {NodeState} from '../model/node.ts';
import {joinNamespaces} from '../model/topology/join.ts';
import {joinCilium} from './cilium/join.ts';
import {addForwardedAddresses} from './containers/forwarded.ts';
import {DIALECTS} from './dialects.ts';
import {isConfiguration, settleDisputes} from './disputes.ts';
import {type Dump, type Excerpt, isFiltered, placeOf, type StateDump} from './dump.ts';
import {hostResolver} from './hosts.ts';
import {addImpliedFacts} from './implied.ts';
import {shareOvn} from './ovn/dump.ts';
import {ProblemList} from './problem-list.ts';
import {readState} from './read-state.ts';
import {readRuleset} from './rules/ruleset.ts';
import {splitDumps} from './split.ts';

/** Fills an empty node from the output of commands, in any dialects. The list of problems grows as lazy parts are used. */
export function readDumps(
  node: NodeState,
  excerpts: readonly Excerpt[],
  objects: KubeObjects = {pods: [], services: [], nodes: []},
): readonly Problem[] {
  const problems = new ProblemList();
  const cluster = {nodes: new Map([[node.name, node]]), objects};
  const dumps = excerpts.flatMap(excerpt => splitDumps(excerpt, problems));
  readCluster(cluster, new Map([[node, dumps]]), problems);
  shareOvn([node], dumps);
  return problems.all;
}

/** Goes dialect by dialect, so that one node's dump may use another's name. */
export function readCluster(
  cluster: Cluster,
  dumpsOf: ReadonlyMap<NodeState, readonly Dump[]>,
  problems: ProblemList,
): void {
  const nodes = [...dumpsOf].map(([node, parts]) => {
    const dumps = rejoined(parts);
    const states = dumps.filter(dump => dump.kind === 'state').sort((a, b) => turnOf(a) - turnOf(b));
    return {node, dumps, states, resolveHost: hostResolver(cluster, node)};
  });
  for (const dialect of DIALECTS) {
    for (const {node, states, resolveHost} of nodes) {
      const own = states.filter(dump => dump.dialect === dialect);
      if (own.length === 0) continue;
      const {deferred} = dialect;
      const ofPart = typeof deferred === 'object' ? deferred : undefined;
      const read = (): void => {
        for (const dump of own) readState(node, dump, {resolveHost, problems});
        ofPart?.after?.(node);
      };
      if (typeof deferred === 'string') defer(node, [deferred], read);
      else if (ofPart && own.some(({excerpt}) => excerpt.lines.length >= ofPart.from))
        defer(ofPart.of(node, placeOf(own[0].excerpt, 0)), ofPart.fields, read);
      else read();
    }
  }
  for (const {node, dumps, states, resolveHost} of nodes) {
    settleDisputes(node, states, resolveHost, problems);
    for (const finish of new Set(states.map(({dialect}) => dialect.finish))) finish?.(node, problems);
    addImpliedFacts(node);
    const excerpts = dumps.flatMap(dump => (dump.kind === 'rules' ? dump.excerpt : []));
    if (excerpts.length === 0) continue;
    const skip = (excerpt: Excerpt, index: number, why = 'not understood as a rule or set'): void =>
      problems.skip(placeOf(excerpt, index), why);
    node.rules = readRuleset(excerpts, {skip, disagree: problems.disagree, resolveHost});
    addForwardedAddresses(node);
  }
  joinCilium(cluster, [...dumpsOf.keys()]);
  joinNamespaces(cluster.nodes);
}

/** Of routes and services the first one read stands, so JSON goes after text, and fragments last. Of settings the last one does. */
function turnOf(dump: StateDump): number {
  if (isConfiguration(dump)) return -1;
  return isFiltered(dump.excerpt) || dump.excerpt.quoted ? 2 : Number(dump.lineNumbers !== undefined);
}

/** Joins the parts of an output that prose cut apart, now that they are known to be of one node. */
export function rejoined(dumps: readonly Dump[]): Dump[] {
  const outputs: Dump[][] = [];
  const excerptOf = (dump?: Dump): Excerpt | undefined => (dump?.kind === 'kube' ? undefined : dump?.excerpt);
  for (const [index, dump] of dumps.entries()) {
    const resumes = excerptOf(dump)?.resumes;
    if (resumes && resumes === excerptOf(dumps[index - 1])) outputs[outputs.length - 1].push(dump);
    else outputs.push([dump]);
  }
  return outputs.map(([first, ...rest]) => {
    if (rest.length === 0 || first.kind === 'kube') return first;
    const parts = [first, ...rest].flatMap(dump => excerptOf(dump) ?? []);
    const lines = parts.flatMap(part => part.lines);
    return {...first, excerpt: {...first.excerpt, lines, picked: parts.some(part => part.picked)}};
  });
}

function defer(holder: object, fields: readonly string[], read: () => void): void {
  const open = {enumerable: true, configurable: true};
  const settle = (field: string, value: unknown): void => {
    Object.defineProperty(holder, field, {value, writable: true, ...open});
  };
  const earlier = fields.map(field => Object.getOwnPropertyDescriptor(holder, field));
  const load = (): void => {
    for (const [at, field] of fields.entries())
      settle(field, earlier[at]?.get ? earlier[at].get() : earlier[at]?.value);
    read();
  };
  for (const field of fields) {
    const get = (): unknown => {
      load();
      return Reflect.get(holder, field);
    };
    Object.defineProperty(holder, field, {get, set: value => settle(field, value), ...open});
  }
}
