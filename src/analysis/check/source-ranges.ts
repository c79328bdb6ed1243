import {type Address, addressAt, inRange, type Prefix} from '../../base/address.ts';
import type {Place} from '../../base/problem.ts';
import {isByRules} from '../../dataplane/drops.ts';
import {isOpaque} from '../../dataplane/premises.ts';
import {entryOf, sideOf} from '../../dataplane/steps.ts';
import type {RuleStep, Walk} from '../../dataplane/walk.ts';
import {walkNode} from '../../dataplane/walk-node.ts';
import type {Cluster} from '../../model/cluster.ts';
import {endpointsUsed, type Frontend, frontendsOf, hasRival, rangesOf} from '../../model/frontends.ts';
import type {NodeState} from '../../model/node.ts';
import type {Chain} from '../../model/rule.ts';
import {extentOfRules, lastAction, valuesOf} from '../../model/rule-parts.ts';
import type {Drift} from './drift.ts';
import {clientsNamedBy} from './entrances.ts';
import type {Inspection} from './inspection.ts';
import {arrivalBy, clientIn, probe, STRANGERS, tableAndChainOf, uplinkOf} from './probes.ts';

/** A client outside the ranges gets through. `gap` is a jump to an empty chain on its way. */
type Leak = {
  readonly node: string;
  readonly client: Address;
  readonly isStranger: boolean;
  readonly walk: Walk;
  readonly gap?: {readonly chain: string; readonly place: Place};
};

export type Unenforced = {readonly frontend: Frontend; readonly leaks: readonly Leak[]};

const isOutside = (ranges: readonly Prefix[], client: Address): boolean =>
  !ranges.some(range => inRange(range, client));

function strangerTo(ranges: readonly Prefix[], {family}: Frontend): Address | undefined {
  const below = ranges.flatMap(({low}) => (low % 2n ** 128n === 0n ? [] : addressAt(low - 1n)));
  return [STRANGERS[family], ...below].find(client => isOutside(ranges, client));
}

function walksOf(cluster: Cluster, node: NodeState, frontend: Frontend, client: Address): Walk[] {
  const uplink = uplinkOf(cluster, node, frontend.family);
  const {port, address = uplink.address, number} = frontend;
  return walkNode(node, arrivalBy(uplink, port.protocol, address, number, client), {localAddresses: uplink.own});
}

const getsThrough = ({ending, steps}: Walk): boolean =>
  ending.kind !== 'dropped' && steps.some(step => step.kind === 'nat' && sideOf(step) === 'dst');

export function rulesBeforeNat({steps}: Walk): RuleStep[] {
  const end = steps.findIndex(step => step.kind === 'nat');
  return steps.slice(0, end < 0 ? undefined : end).filter(step => step.kind === 'rule');
}

function targetOf(node: NodeState, step: RuleStep): Chain | undefined {
  const action = lastAction(step.rule);
  return action && 'chain' in action ? tableAndChainOf(node, step)?.table.chains.get(action.chain) : undefined;
}

/** A stranger is tried first. The rules that stop it tell whom else they admit, as after a range has been removed. */
function leakOn(
  {cluster, skip}: Inspection,
  node: NodeState,
  frontend: Frontend,
  ranges: readonly Prefix[],
): Leak | undefined {
  const stranger = strangerTo(ranges, frontend);
  if (!stranger) return undefined;
  const first = walksOf(cluster, node, frontend, stranger);
  const met = rulesBeforeNat(first[0]).filter(
    step => entryOf(step) || valuesOf(step.rule, 'daddr') || clientsNamedBy(step.rule).length > 0,
  );
  const named = met.flatMap(step => [step.rule, ...(targetOf(node, step)?.rules ?? [])]).flatMap(clientsNamedBy);
  // kube-proxy admits the balancer's own address, which is the source of the node's packets where that is local.
  const others = named.filter(client => client !== frontend.address && isOutside(ranges, client));
  for (const client of new Set([stranger, ...others])) {
    const walks = client === stranger ? first : walksOf(cluster, node, frontend, client);
    const walk = walks.find(one => one.probability > 0 && getsThrough(one));
    if (
      walk &&
      !walk.blind &&
      !walk.assumptions.some(isOpaque) &&
      extentOfRules(node, frontend.family) === 'whole' &&
      walks.every(getsThrough)
    )
      return {node: node.name, client, isStranger: client === stranger, walk, gap: gapIn(node, walk)};
    if (walk) skip('ranges', node);
  }
  return undefined;
}

/** A jump to a chain with no rules is the likely gap, unless every packet takes it. */
function gapIn(node: NodeState, walk: Walk): Leak['gap'] {
  for (const step of rulesBeforeNat(walk)) {
    const chain = targetOf(node, step);
    const isSingledOut = step.rule.steps.length > 1 || step.chains.length > 2;
    if (chain?.rules.length === 0 && isSingledOut) return {chain: chain.name, place: step.rule.place};
  }
  return undefined;
}

/** Rules that are older than the ranges shut out clients that the Service admits. */
export function* shutOutOn(cluster: Cluster, node: NodeState, frontend: Frontend): Generator<Drift> {
  const uplink = uplinkOf(cluster, node, frontend.family);
  const {steps, blind} = probe(node, uplink, frontend);
  if (blind || extentOfRules(node, frontend.family) !== 'whole') return;
  // The comparison of endpoints tells of a frontend that is not translated, and that of the ipsets of IPVS mode.
  if (steps[0]?.by !== 'rule' || !endpointsUsed(frontend, {node: node.name})?.hasSome) return;
  const ranges = rangesOf(frontend);
  const table = tableAndChainOf(node, steps[0].via[0])?.table;
  for (const range of ranges.length > 0 ? ranges : [undefined]) {
    const client = (range && clientIn(range)) ?? STRANGERS[frontend.family];
    // In nftables mode the ranges are a filter in kube-proxy's table. Those of other tables are a firewall's business.
    const [{ending}] = walksOf(cluster, node, frontend, client);
    const drop =
      ending.kind === 'dropped' && isByRules(ending) && ending.table === table && ending.hook === 'PREROUTING'
        ? ending
        : undefined;
    if (!drop && probe(node, uplink, frontend, client).steps.length > 0) continue;
    yield {kind: 'shut-out', node: node.name, frontend, range, client, place: drop?.evidence[0]};
  }
}

/** The load balancers whose ranges the input shows. */
function balancersIn({cluster, skip}: Inspection): Frontend[] {
  return frontendsOf(cluster.objects).filter(frontend => {
    const {service, as} = frontend;
    if (as !== 'LoadBalancer' || service.ignoredFor || service.disputed) return false;
    if (hasRival(cluster.objects, frontend)) skip('shared ranges', undefined, {service});
    else if (service.hidden.includes('sourceRanges')) skip('hidden ranges');
    else return true;
    return false;
  });
}

export function* shutOut(inspection: Inspection): Generator<Drift> {
  const {cluster} = inspection;
  for (const frontend of balancersIn(inspection))
    for (const node of cluster.nodes.values()) yield* shutOutOn(cluster, node, frontend);
}

export const unenforcedIn = (inspection: Inspection): Unenforced[] =>
  balancersIn(inspection).flatMap(frontend => {
    const [{sourceRanges, annotatedRanges}, ranges] = [frontend.service, rangesOf(frontend)];
    const meant = sourceRanges.length > 0 ? sourceRanges : annotatedRanges;
    const admitsEveryone = meant.length === 0 || (ranges.length === 0 && meant.some(({length}) => length === 0));
    const nodes = admitsEveryone ? [] : [...inspection.cluster.nodes.values()];
    const leaks = nodes.flatMap(node => leakOn(inspection, node, frontend, ranges) ?? []);
    return leaks.length > 0 ? {frontend, leaks} : [];
  });
