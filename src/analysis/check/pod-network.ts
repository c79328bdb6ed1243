import {type Address, addressValue, familyOf} from '../../base/address.ts';
import {Proto} from '../../base/protocols.ts';
import type {Drop} from '../../dataplane/drops.ts';
import {type Journey, journeysFrom, lastWalkOf} from '../../dataplane/journey.ts';
import {strayHomeOf} from '../../dataplane/next-stop.ts';
import {isOpaque} from '../../dataplane/premises.ts';
import {dropOf} from '../../dataplane/steps.ts';
import type {Walk} from '../../dataplane/walk.ts';
import type {NodeState} from '../../model/node.ts';
import {hasTable} from '../../model/route-table.ts';
import {podAddressesOf, podsOn} from '../../model/topology/pod-network.ts';
import type {Inspection} from './inspection.ts';

/** A packet from one node to a pod of another. */
export type Crossing = {readonly from: string; readonly to: string; readonly journey: Journey};

/** Calico routes blocks of 64 addresses, the smallest in common use. */
const BLOCK_BITS = 6n;
const ANY_PORT = 8080;

/** A program or switch that steers a tunnel needs no neighbour entry. */
const lacksPeer = ({ending, steps}: Walk): boolean =>
  ending.kind === 'sent' &&
  !steps.some(({kind, outer}) => kind === 'redirect' || (kind === 'lookup' && !outer)) &&
  ending.envelope?.kind === 'vxlan' &&
  !(ending.envelope.outer.dst && ending.envelope.innerMac);

/** Forwarding has a check of its own, and a pod that has only just gone leaves a blackhole on its node. */
const isNotAtIssue = (drop: Drop, onPodsNode: boolean): boolean =>
  drop.cause === 'forwarding-off' ||
  (onPodsNode && (drop.cause === 'cilium-drop' || (drop.cause === 'no-route' && !!drop.type)));

/** A rule that drops the pod's own packet may be a network policy at work. */
const isWorthLookingPast = ({cause, outer, restsOn}: Drop, {blind}: Walk): boolean =>
  restsOn.length > 0 || cause === 'cilium-policy' || (cause === 'rule' && !outer) || (cause === 'policy' && !!blind);

/** So may a flow that singles the packet out, and no walk can look past that. */
const isDenial = (drop: Drop): boolean =>
  drop.cause === 'flow' && !drop.outer && ['flow', 'controller'].includes(drop.reason) && !!drop.verdict.flow?.priority;

function journeyTo(
  {topology, skip}: Inspection,
  node: NodeState,
  src: Address,
  dst: Address,
  home: string,
): Journey | undefined {
  const arrival = {
    header: {protocol: Proto.Tcp, src, sport: null, dst, dport: ANY_PORT},
    interface: src ? undefined : null,
  };
  for (const unfiltered of [false, true]) {
    const [journey] = journeysFrom(topology, {node, arrival}, {unfiltered});
    const walk = lastWalkOf(journey);
    const drop = dropOf(walk);
    if (journey.visits.some(visit => visit.walk.assumptions.some(isOpaque))) return undefined;
    if (lacksPeer(journey.visits[0].walk)) skip('tunnel peers', node);
    if (drop && isDenial(drop)) {
      skip('denied pods', node);
      return undefined;
    }
    if (drop && isWorthLookingPast(drop, walk)) continue;
    if (drop && isNotAtIssue(drop, walk.node === home)) return undefined;
    const lacksRoute = drop?.cause === 'no-route' || strayHomeOf(topology, walk);
    if (!lacksRoute || topology.stateOf(walk.node).routesKnown !== 'some') return journey;
    break;
  }
  skip('way to pods', node);
  return undefined;
}

/** From each node to each block of each other's pods, which tries routes, tunnel peers, MACs, and filters on the tunnel. */
export function* crossingsIn(inspection: Inspection): Generator<Crossing> {
  const {cluster, skip} = inspection;
  const pods = podAddressesOf(cluster);
  if ([...pods.values()].every(addresses => addresses.length === 0)) skip('pods');
  for (const node of cluster.nodes.values()) {
    for (const [to, addresses] of pods) {
      const byBlock = new Map(addresses.toReversed().map(address => [addressValue(address) >> BLOCK_BITS, address]));
      for (const dst of to === node.name ? [] : byBlock.values()) {
        const family = familyOf(dst);
        const hasRoutes = hasTable(node, 'main', family) && node.routesKnown !== 'some';
        const journey = hasRoutes && journeyTo(inspection, node, podsOn(cluster, node, family)[0] ?? '', dst, to);
        if (!hasRoutes) skip('routes', node, {family});
        if (journey) yield {from: node.name, to, journey};
      }
    }
  }
}
