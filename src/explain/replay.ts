import type {Ends, Sighting} from '../correlate/sighting.ts';
import {tunnelOf} from '../kernel/devices.ts';
import {nextArrival} from '../kernel/next-arrival.ts';
import type {Arrival, NatStep, Walk} from '../kernel/walk.ts';
import {walkNode} from '../kernel/walk-node.ts';
import type {Entry} from './entries.ts';
import {reversed} from './entries.ts';
import {align, CONTRADICTION, costOf, natOf, type Observed, SIDES, type Tap, unchanged} from './fit.ts';
import {endOf, endsOf, envelopeOf, headerOf} from './headers.ts';
import {Depth} from './layout.ts';
import {type Change, changesOf, seenChange} from './rewrites.ts';
import type {Site} from './site.ts';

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
  readonly ahead: readonly Tap[];
  readonly changes: readonly Change[];
  /** The translations among which nothing shows the one that was chosen. */
  readonly undecided?: readonly NatStep[];
  readonly entry?: Entry;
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
  /** Cached walks will do. */
  readonly shared?: boolean;
};

const MOST_UNSEEN_NODES = 4;

/** Takes a packet through the model node by node, as far as the captures and then the dumps lead. */
export function replay(site: Site, query: Query): Replay {
  const {hops} = query;
  const visits: Visit[] = [];
  let now = query.origin;
  let [index, unseen] = [0, 0];
  for (;;) {
    const previous = visits.at(-1);
    const led =
      previous && !previous.undecided && ((previous.agrees && !previous.misrouted) || index < hops.length)
        ? nextArrival(site.evidence.cluster, previous.walk)
        : undefined;
    // Of a node that no capture shows, it is not known what conntrack holds, unless the first packet led there too.
    const tracked = query.flow?.opening.visits.some(visit => visit.node === led?.node.name) ?? true;
    const sure = tracked && (previous?.hops.at(-1)?.direction === 'out' || !previous?.walk.blind);
    const detour =
      led &&
      sure &&
      !visits.some(visit => visit.node === led.node.name) &&
      !hops.slice(index).some(hop => hop.point.node === led.node.name);
    if (!(detour && unseen++ < MOST_UNSEEN_NODES) && index === hops.length) break;
    const node = detour && unseen <= MOST_UNSEEN_NODES ? led.node.name : hops[index].point.node;
    const start = index;
    while (index < hops.length && hops[index].point.node === node) index++;
    const here = hops.slice(start, index);

    const between: Change[] = [];
    if (previous && here[0]?.direction === 'in') {
      for (const side of SIDES) {
        if (endOf(now, side) === endOf(here[0], side)) continue;
        const left = previous.hops.at(-1)?.direction === 'out';
        between.push({...seenChange(site, previous.node, side, now, here[0]), before: left ? node : undefined});
        now = between[between.length - 1].after;
      }
    }
    const visit = visitOf(
      site,
      query,
      node,
      here,
      hops.slice(index),
      now,
      led?.node.name === node ? led.arrival : undefined,
    );
    // With no rule to place it, a change that the node's first capture already shows may be the work of the node before.
    const earlier = visits.findLast(one => one.hops.length > 0);
    const placed = visit.changes.map(change =>
      !change.step &&
      earlier &&
      earlier.hops.at(-1)?.direction !== 'out' &&
      here[0] &&
      endOf(here[0], change.side) === change.rewrite.to
        ? {...change, before: node, rewrite: {...change.rewrite, node: earlier.node}}
        : change,
    );
    visits.push({...visit, changes: [...between, ...placed]});
    now = visit.after;
  }
  return {hops, visits};
}

function visitOf(
  site: Site,
  query: Query,
  node: string,
  hops: readonly Sighting[],
  rest: readonly Sighting[],
  before: Ends,
  led?: Arrival,
): Visit {
  const {flow, answer = []} = query;
  const state = site.layout.stateOf(node);
  const model = hops[0] ?? query.hops[query.hops.length - 1];
  const entry = flow ? undefined : site.entries.byArrival(state, model.protocol, before);
  const observed = observe(site, node, before, hops, rest, answer, entry);
  const arrival = arrivalOf(site, node, hops[0], model, before, led, flow);
  // What is sent to an address and answered from it, on its way out of this node, is addressed to the node.
  const local =
    !flow &&
    hops[0]?.direction === 'in' &&
    site.layout.depth(hops[0].point) === Depth.Other &&
    !hops[0].tunnel &&
    !state.allAddressesKnown &&
    answer.some(hop => hop.point === hops[0].point && hop.src === before.dst) &&
    (hops.some(hop => hop.dst !== before.dst) || site.layout.owner(before.dst) === node)
      ? [before.dst]
      : [];
  const chosen = [observed.exit.dst, ...hops, ...observed.later].find(ends => ends && ends.dst !== before.dst)?.dst;
  const judge = (walk: Walk): number => costOf(walk, observed, !flow);
  const rank = (destination?: string): {walk: Walk; cost: number}[] =>
    site
      .walk(node, arrival, local, destination, query.shared ?? false)
      .map(walk => ({walk, cost: judge(walk)}))
      .sort((a, b) => a.cost - b.cost);
  let ranked = rank(flow ? undefined : chosen);
  if (ranked.length === 0 || (chosen && ranked[0].cost >= CONTRADICTION)) ranked = rank();
  const {walk, cost} = ranked[0];
  const rivals = ranked.filter(other => other.cost - cost < 1.01).map(other => other.walk);
  const {changes, undecided} = flow ? {changes: [], undecided: undefined} : changesOf(site, walk, rivals, observed);
  const after = flow
    ? endsOf(hops.at(-1)?.direction === 'out' ? hops[hops.length - 1] : walk.header)
    : (changes.at(-1)?.after ?? before);
  const inFull = (): Walk => {
    const options = {...site.optionsFor(node, local, natOf(walk, 'dst')?.after.dst), explainMisses: true};
    return walkNode(state, arrival, options).sort((a, b) => judge(a) - judge(b))[0] ?? walk;
  };
  const agrees = cost < CONTRADICTION;
  const allowed = ranked.filter(other => other.cost < CONTRADICTION).map(other => other.walk);
  // A walk that did not foresee the way out says nothing about what comes after it.
  const misrouted = hops.at(-1)?.direction === 'out' && align(walk, hops.slice(-1)).unseen > 0;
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
    ahead: misrouted ? [] : align(walk, hops).ahead,
    changes,
    undecided,
    entry,
    inFull,
  };
}

function observe(
  site: Site,
  node: string,
  before: Ends,
  hops: readonly Sighting[],
  rest: readonly Sighting[],
  answer: readonly Sighting[],
  entry?: Entry,
): Observed {
  const onBridge = (hop: Sighting): boolean => site.layout.depth(hop.point) === Depth.Bridge;
  const leaving = hops.filter(hop => hop.direction === 'out');
  // A bridge may show a packet before its source is rewritten, and its answer with that already undone.
  const port = leaving.findLast(hop => !onBridge(hop));
  const routed = leaving.findLast(hop => hop.src !== before.src);
  const returning = answer.find(hop => hop.point.node === node && hop.direction === 'in' && !onBridge(hop));
  const known = port ?? (returning && reversed(returning));
  const remembered =
    entry && hops.every(hop => unchanged('dst', hop, before) || unchanged('dst', hop, entry.after))
      ? entry.after
      : undefined;
  const answerer = answer
    .filter(hop => hop.src !== before.dst)
    .slice(0, 1)
    .map(reversed);
  return {
    before,
    hops,
    exit: {
      dst: known ?? leaving.at(-1) ?? remembered,
      src: known ?? routed ?? (remembered?.src === before.src ? undefined : remembered),
    },
    later: [...rest.slice(0, 1), ...(rest.length > 0 ? [] : answerer)],
    seenLater: rest.length > 0,
    wentOn:
      rest.length > 0 ||
      answer.length > 0 ||
      (leaving.length > 0 && !leaving.every(hop => onBridge(hop) || (!hop.tunnel && isTunnelEntry(site, hop)))),
  };
}

/** A packet that went into a tunnel device may still be dropped on this node, as the tunnel's outer packet. */
const isTunnelEntry = (site: Site, {point}: Sighting): boolean =>
  tunnelOf(site.layout.stateOf(point.node), point.interface) !== undefined;

function arrivalOf(
  site: Site,
  node: string,
  first: Sighting | undefined,
  model: Sighting,
  ends: Ends,
  led: Arrival | undefined,
  flow: Query['flow'],
): Arrival {
  const header = headerOf(model, ends);
  const opening = flow?.opening.visits.find(visit => visit.node === node)?.walk;
  // Conntrack takes an answer to a request that it never saw for invalid.
  const stranger: Walk = {
    node,
    probability: 1,
    steps: [],
    header,
    ending: {kind: 'delivered'},
    ctMark: 0,
    assumptions: [],
    doubts: 0,
  };
  const state = opening || flow?.direction === 'original' ? 'established' : 'invalid';
  const tracking = flow && {flow: {state, direction: flow.direction, opening: opening ?? stranger} as const};
  const named =
    first &&
    !first.point.mixed &&
    (site.layout.stateOf(node).interfaces.has(first.point.interface) || !site.layout.stateOf(node).allAddressesKnown);
  if (first && first.direction !== 'out' && (named || !led)) {
    return {header, interface: named ? first.point.interface : undefined, envelope: envelopeOf(first), ...tracking};
  }
  if (led) return {...led, header: {...header, ttl: led.header.ttl}, ...tracking};
  const own =
    site.layout.owner(ends.src) === node || (flow?.direction === 'reply' && opening?.ending.kind === 'delivered');
  return {header: {...header, ttl: undefined}, interface: own ? null : undefined, ...tracking};
}
