import {type Ends, endsOf, SIDES, sameEnd, sameEnds} from '../../base/address.ts';
import {deviceAt, lengthOfStay} from '../../correlate/hops/stays.ts';
import type {Sighting} from '../../correlate/sighting.ts';
import {type Guide, journeys} from '../../dataplane/journey.ts';
import {isOpaque} from '../../dataplane/premises.ts';
import {natOf, stepsOf} from '../../dataplane/steps.ts';
import type {Arrival, NatStep, TapStep, Walk} from '../../dataplane/walk.ts';
import {type Entry, entryByArrival} from '../../model/entries.ts';
import {Facing, type Topology} from '../../model/topology/topology.ts';
import {stopByFrames, unexplainedEsp} from '../cipher/onward.ts';
import {arrivalOf} from './arrival.ts';
import {dispatchesAmong} from './dispatch.ts';
import {align, CONTRADICTION, costOf, TIE} from './fit.ts';
import {withFraming} from './framing.ts';
import {observe} from './observe.ts';
import {type Change, changesOf, seenChange} from './rewrites.ts';
import type {Hints, Scene} from './scene.ts';

/** A packet's passage through one node: the walk that agrees best with the captures. */
export type Visit = {
  readonly node: string;
  /** Empty if no capture of the node saw it. */
  readonly hops: readonly Sighting[];
  readonly before: Ends;
  readonly after: Ends;
  readonly walk: Walk;
  /** All the walks that the captures allow as much, `walk` among them. */
  readonly rivals: readonly Walk[];
  /** Also those that take an unusual reading of the dumps, best first. */
  readonly allowed: readonly Walk[];
  /** The walk and the captures do not contradict each other. */
  readonly agrees: boolean;
  /** It left by another interface than the walk does. */
  readonly misrouted: boolean;
  /** Where the walk goes after the last hop that was seen. */
  readonly ahead: readonly TapStep[];
  readonly changes: readonly Change[];
  /** The translations among which nothing shows the one that was chosen. */
  readonly undecided?: readonly NatStep[];
  readonly entry?: Entry;
  /** Since the visit before, it has passed a namespace of the same host that has no dump. */
  readonly afterUnseen?: boolean;
  /** The same walk, with the rules that did not match. */
  inFull(): Walk;
};

export type Replay = {readonly hops: readonly Sighting[]; readonly visits: readonly Visit[]};

export type Query = {
  readonly hops: readonly Sighting[];
  /** The packet before the first node touched it. */
  readonly origin: Ends;
  /** The hops of its answer, which show where it arrived. */
  readonly answer?: readonly Sighting[];
  /** For a packet that is not the first of its connection: how the first one went. */
  readonly flow?: {readonly opening: Replay; readonly direction: 'original' | 'reply'};
  /** On the wire, where the captures show a segment that offload has made larger. */
  readonly length?: number;
  /** Cached walks will do. */
  readonly mayShare?: boolean;
};

/** Takes a packet through the model node by node, as far as the captures and then the dumps lead. */
export function replay(scene: Scene, query: Query): Replay {
  const own = query.hops.filter(hop => !hop.flooded);
  const guide: Guide<Visit> = (lead, past) => {
    const previous = past.at(-1);
    const rest = own.slice(past.reduce((seen, {hops}) => seen + hops.length, 0));
    const isLastSeen = rest.length === 0 && previous?.agrees && previous.hops.length > 0;
    const sealed = isLastSeen ? stopByFrames(scene.traffic, query.hops, previous.walk) : undefined;
    const led = sealed ?? (previous && leadsOn(previous, rest) ? lead : undefined);
    const isDetour = led && (sealed || passesUnseen(scene.topology, query, past, led.node.name, rest));
    const node = isDetour ? led.node.name : rest[0]?.point.node;
    if (node === undefined) return [];
    const hops = isDetour ? [] : rest.slice(0, lengthOfStay(scene.topology, rest));

    const afterUnseen = !!previous && hops.length > 0 && leadsThroughUnseen(scene.topology, previous, hops[0]);
    const between =
      previous && (afterUnseen || hops[0]?.direction === 'in') ? changesBetween(scene.topology, previous, hops[0]) : [];
    const before = between.at(-1)?.after ?? previous?.after ?? query.origin;
    const arrival = led?.node.name === node ? led.arrival : undefined;
    const visit = visitOf(scene, query, {node, hops, rest: rest.slice(hops.length), before, led: arrival, afterUnseen});
    const seenEarlier = past.findLast(one => one.hops.length > 0);
    return [{...visit, changes: [...between, ...placeChanges(visit, seenEarlier)]}];
  };
  return {hops: query.hops, visits: journeys(scene.topology, undefined, guide)[0].visits};
}

export const seenLeaving = (visit: Pick<Visit, 'hops'> | undefined): boolean => visit?.hops.at(-1)?.direction === 'out';

/** A walk that the captures belie tells only how the packet comes to a node that saw it. */
const leadsOn = ({undecided, rivals, agrees, misrouted}: Visit, rest: readonly Sighting[]): boolean =>
  !undecided && dispatchesAmong(rivals).length < 2 && ((agrees && !misrouted) || rest.length > 0);

/** The dumps lead the packet to a node where no capture saw it then, and can be trusted with that. */
function passesUnseen(
  topology: Topology,
  {flow}: Query,
  past: readonly Visit[],
  node: string,
  rest: readonly Sighting[],
): boolean {
  const previous = past[past.length - 1];
  // It is not known what conntrack holds there, unless the first packet led there too.
  const isTracked = flow?.opening.visits.some(visit => visit.node === node) ?? true;
  const isNew = !past.some(visit => visit.node === node) && !rest.some(hop => hop.point.node === node);
  // Within a host the way is certain, and may well lead through a namespace twice.
  const isOnHost = topology.stateOf(previous.node).host === topology.stateOf(node).host;
  const isWired = isOnHost && previous.agrees && !previous.misrouted && rest[0]?.point.node !== node;
  return isTracked && (isNew || isWired) && (isWired || seenLeaving(previous) || isWaySure(previous.walk));
}

/** Rules that no dump shows cannot have rewritten a packet that a switch put into a tunnel before they saw it. */
const isWaySure = (walk: Walk): boolean =>
  !walk.blind ||
  (stepsOf(walk, 'port').length > 0 && stepsOf(walk, 'hook').length === 0 && !walk.assumptions.some(isOpaque));

function leadsThroughUnseen(topology: Topology, {node, hops}: Visit, arrived: Sighting): boolean {
  if (arrived.point.node === node) return true;
  const left = hops.at(-1);
  if (left?.direction !== 'out' || topology.stateOf(node).host !== topology.stateOf(arrived.point.node).host)
    return false;
  const isLooseEnd = (hop: Sighting): boolean =>
    deviceAt(topology, hop)?.kind === 'veth' && !deviceAt(topology, hop)?.peer;
  return isLooseEnd(left) && isLooseEnd(arrived) && (left.ttl !== arrived.ttl || !sameEnds(left, arrived));
}

/** How the packet that `arrived` at a node differs from the one that the `previous` node is thought to have sent. */
function changesBetween(topology: Topology, previous: Visit, arrived: Sighting): Change[] {
  const upTo = seenLeaving(previous) ? arrived.point.node : undefined;
  const hidden = leadsThroughUnseen(topology, previous, arrived);
  const changes: Change[] = [];
  for (const side of SIDES) {
    const now = changes.at(-1)?.after ?? previous.after;
    if (!sameEnd(side, now, arrived))
      changes.push({...seenChange(topology, previous.node, side, now, arrived), upTo, hidden});
  }
  return changes;
}

/** With no rule to place it, a change that the node's first capture already shows may be the work of the node before. */
function placeChanges({node, hops: [first], changes}: Visit, earlier: Visit | undefined): readonly Change[] {
  if (!first || !earlier || seenLeaving(earlier)) return changes;
  return changes.map(change =>
    !change.step && sameEnd(change.side, first, change.after) ? {...change, node: earlier.node, upTo: node} : change,
  );
}

/** Where the dumps do not list a node's addresses: what is sent to one and answered from it, on its way out, is the node's. */
function isAddressedToNode(
  topology: Topology,
  hops: readonly Sighting[],
  {dst}: Ends,
  answer: readonly Sighting[],
): boolean {
  const [first] = hops;
  if (first?.direction !== 'in' || first.tunnel || topology.facing(first.point) !== Facing.Network) return false;
  const {node} = first.point;
  return (
    !topology.stateOf(node).allAddressesKnown &&
    answer.some(hop => hop.point === first.point && hop.src === dst) &&
    (hops.some(hop => hop.dst !== dst) || topology.ownerOf(dst) === node)
  );
}

/** `rest` are the packet's hops further on, and `led` is how the node before sent it here. */
type Passage = Pick<Visit, 'node' | 'hops' | 'before' | 'afterUnseen'> & {
  readonly rest: readonly Sighting[];
  readonly led?: Arrival;
};

function visitOf(scene: Scene, query: Query, {node, hops, rest, before, led, afterUnseen}: Passage): Visit {
  const {flow, answer = []} = query;
  const {topology} = scene;
  const seen = hops[0] ?? query.hops[query.hops.length - 1];
  const model = query.length ? {...seen, length: query.length} : seen;
  const entry = flow ? undefined : entryByArrival(topology.stateOf(node), model.protocol, before);
  const observed = observe(topology, node, before, hops, rest, answer, entry);
  const previous = query.hops[query.hops.length - rest.length - hops.length - 1];
  const bare = arrivalOf(topology, node, hops[0], model, before, led, flow);
  const arrival = withFraming(scene.traffic, node, bare, {first: hops[0], previous, led});
  const local = !flow && isAddressedToNode(topology, hops, before, answer) ? [before.dst] : [];
  const chosen = [observed.exit.dst, ...hops, ...observed.later].find(ends => ends && ends.dst !== before.dst)?.dst;
  const leavesInEsp = hops.length > 0 && rest.length === 0 && unexplainedEsp(scene.traffic, query.hops).length > 0;
  // A node that sent it here chose this one's MAC.
  const mayBeOverheard =
    !led &&
    hops.length > 0 &&
    rest.length === 0 &&
    hops.every(hop => hop.direction !== 'out') &&
    !topology.serviceAt(model.protocol, before) &&
    !topology.isBalanced(before.dst);
  const cost = (walk: Walk): number => costOf(walk, observed, !flow);
  const rank = (hints: Hints): {walk: Walk; cost: number}[] =>
    (query.mayShare ? scene.cachedWalks(node, arrival, hints) : scene.walks(node, arrival, hints))
      .map(walk => ({walk, cost: cost(walk)}))
      .sort((a, b) => a.cost - b.cost);
  let ranked = rank({local, mayBeOverheard, leavesInEsp, destination: flow ? undefined : chosen});
  if (ranked.length === 0 || (chosen && ranked[0].cost >= CONTRADICTION))
    ranked = rank({local, mayBeOverheard, leavesInEsp});
  const [{walk, cost: least}] = ranked;
  const rivals = ranked.filter(other => other.cost - least < TIE).map(other => other.walk);
  const {changes, undecided} = flow ? {changes: [], undecided: undefined} : changesOf(topology, walk, rivals, observed);
  const after = flow
    ? endsOf(seenLeaving({hops}) ? hops[hops.length - 1] : walk.header)
    : (changes.at(-1)?.after ?? before);
  const inFull = (): Walk =>
    scene
      .walks(node, arrival, {local, mayBeOverheard, leavesInEsp, destination: natOf(walk, 'dst')?.after.dst}, true)
      .sort((a, b) => cost(a) - cost(b))[0] ?? walk;
  const agrees = least < CONTRADICTION;
  const allowed = ranked.filter(other => other.cost < CONTRADICTION).map(other => other.walk);
  // A walk that did not foresee the way out says nothing about what comes after it.
  const misrouted = seenLeaving({hops}) && align(walk, hops.slice(-1)).unseen > 0;
  const ahead = misrouted ? [] : align(walk, hops).ahead;
  return {
    node,
    hops,
    before,
    after,
    walk,
    rivals,
    allowed,
    agrees,
    misrouted,
    ahead,
    changes,
    undecided,
    entry,
    afterUnseen,
    inFull,
  };
}
