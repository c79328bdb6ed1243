// The ways that one end's packets went, held against the longest of them.

import {memo} from '../../base/maps.ts';
import {Proto} from '../../base/protocols.ts';
import type {Watch} from '../../correlate/coverage.ts';
import {isRepeat, repeatsEarlier} from '../../correlate/hops/order.ts';
import type {Sighting} from '../../correlate/sighting.ts';
import {bestSeen, type Kept, NONE, type Sender, type Traffic} from '../../correlate/traffic.ts';
import {Facing, type Topology} from '../../model/topology/topology.ts';
import {envelopeOf, headerOf} from '../explain/arrival.ts';
import type {Scene} from '../explain/scene.ts';

/** Where packets stopped: after one point and before the next. Either is undefined beyond the captures. */
export type Stretch = {readonly after?: Sighting; readonly before?: Sighting};

export type Tallied = NonNullable<Sender['delivery']>['tallies'][number];

/** Of all the captures' connections, so many unusual ones are asked whether frames are missing. */
const MOST_ASKED = 200;

const isAlike = (a: Sighting, b: Sighting): boolean =>
  a.point === b.point && a.ttl === b.ttl && !a.tunnel === !b.tunnel && (!a.point.mixed || a.direction === b.direction);

export const withoutRepeats = (hops: readonly Sighting[]): Sighting[] =>
  hops.filter((_, index) => !repeatsEarlier(hops, index));

/** The hops of the sender's packet that was seen most often. */
export function longestWay(hopsOf: (packet: Kept) => readonly Sighting[], sender: Sender): readonly Sighting[] {
  const ways = [bestSeen(sender), sender.delivery?.longest.packet ?? NONE].map(packet =>
    withoutRepeats(hopsOf(packet)),
  );
  return ways.reduce((longest, way) => (way.length > longest.length ? way : longest));
}

/** The hops of a tally's example that the lost packet itself passed. */
export function hopsOfLost(
  {part, seq}: Tallied,
  hops: readonly Sighting[],
  longest: readonly Sighting[],
): readonly Sighting[] {
  if (part === 'doubled') return withoutRepeats(hops).filter(hop => isPassedTwice(hop, hops, longest));
  return part === 'rest' ? hops.filter(hop => (seq - (hop.seq ?? 0)) >>> 0 < hop.payload) : hops;
}

function isPassedTwice(hop: Sighting, hops: readonly Sighting[], longest: readonly Sighting[]): boolean {
  if (!hop.point.mixed) return hops.some(other => other !== hop && isRepeat(other, hop));
  // A capture of several interfaces shows any packet several times in one state.
  const [own, usual] = [hops, longest].map(way => way.filter(other => isAlike(hop, other)));
  return own.indexOf(hop) < Math.min(usual.length, own.length - usual.length);
}

/** A bridge gets a copy of what it switches only while it floods, so its capture may lack any packet. */
const isBridgeCopy = (topology: Topology, hop: Sighting): boolean =>
  topology.facing(hop.point) === Facing.Bridge && hop.direction !== 'out';

/** What the node routes on, or takes in itself, is no copy: it has to pass the bridge's own device. */
function mayBeBypassed(topology: Topology, way: readonly Sighting[], hop: Sighting): boolean {
  const {node} = hop.point;
  const next = way.at(way.indexOf(hop) + 1);
  const isRouted = next?.point.node === node && next.direction === 'out' && next.ttl === (hop.ttl ?? 0) - 1;
  return isBridgeCopy(topology, hop) && !isRouted && topology.ownerOf(hop.dst) !== node;
}

/** The hops of the longest way that come after all of these. */
export function furtherHops(topology: Topology, longest: readonly Sighting[], hops: readonly Sighting[]): Sighting[] {
  const passed = hops.filter(hop => longest.some(other => isAlike(hop, other)));
  // Where it went another way, nothing says what should have come next.
  if (passed.at(-1) !== hops.at(-1)) return [];
  // A capture of several interfaces may show a packet twice in one state, so each hop is used up.
  let at = -1;
  for (const hop of passed)
    at = Math.max(
      at,
      longest.findIndex((other, index) => index > at && isAlike(hop, other)),
    );
  const further = longest.slice(at + 1);
  return further.every(hop => isBridgeCopy(topology, hop)) ? [] : further;
}

/** Hops before the way's first and after its last are no other way: its own packet may have been missed there. */
function leaves(way: readonly Sighting[], hops: readonly Sighting[]): boolean {
  const first = hops.findIndex(hop => isAlike(hop, way[0]));
  const last = hops.findLastIndex(hop => isAlike(hop, way[way.length - 1]));
  const between = hops.slice(Math.max(0, first), last < 0 ? undefined : last);
  return between.some(hop => !way.some(other => isAlike(hop, other)));
}

/** Pieces that are missing as a rule, and not now and then, were merged again by offload. */
export function withoutMergedPieces({delivery, packets}: Sender): readonly Tallied[] {
  const tallies = delivery?.tallies ?? [];
  const pieces = tallies.reduce((sum, {part, arrived}) => sum + (part === 'piece' ? arrived : 0), 0);
  return 2 * pieces > packets ? tallies.filter(({part}) => part !== 'piece') : tallies;
}

/** The files that lack a packet which is known to have passed them, as it was acknowledged or seen further on. */
const patchyFiles = memo(({traffic, topology}: Scene): ReadonlySet<string> => {
  const files = new Set<string>();
  const senders = traffic.summaries.flatMap(({client, server}) =>
    client.delivery || server.delivery ? [client, server] : [],
  );
  for (const sender of senders.filter(({delivery}) => delivery).slice(0, MOST_ASKED)) {
    const longest = longestWay(packet => traffic.hops(packet), sender);
    if (sender.delivery?.unseen) for (const {point} of longest) files.add(point.placed.capture.file);
    for (const {packet, arrived, sightings, part} of withoutMergedPieces(sender)) {
      if (packet === NONE || !['whole', 'piece'].includes(part) || sightings >= sender.mostSightings) continue;
      const hops = traffic.hops(packet);
      const isOwnWay = leaves(longest, hops);
      const isPiece = hops[0].protocol === Proto.Tcp && hops[0].payload > 0 && arrived === 0;
      const further = arrived > 0 ? [] : furtherHops(topology, longest, hops);
      const mergedAt = hops[0].payload > 0 ? (sender.delivery?.mergedAt ?? 0) : 0;
      const start = part === 'piece' ? longest.findIndex(hop => isAlike(hop, hops[0])) : 0;
      const due = longest.slice(start).filter(({point}) => !(mergedAt & (1 << point.index)));
      for (const hop of isOwnWay || isPiece || start < 0 ? [] : due) {
        const isMissing = !files.has(hop.file) && !further.includes(hop) && !hops.some(own => isAlike(own, hop));
        const watch = isMissing && !mayBeBypassed(topology, longest, hop) && runningAt(traffic, hops, hop);
        if (watch && !watch.weakness) files.add(watch.file);
      }
    }
  }
  return files;
});

function runningAt({coverage}: Traffic, hops: readonly Sighting[], expected: Sighting): Watch | undefined {
  const header = envelopeOf(expected)?.outer ?? headerOf(expected, expected);
  return coverage.watch(expected.point, hops[hops.length - 1], header, !!expected.tunnel);
}

export const isPatchy = (scene: Scene, {point}: Sighting): boolean => patchyFiles(scene).has(point.placed.capture.file);

/** The same watch, weakened if its capture is seen to miss frames. */
export const doubted = (scene: Scene, watch: Watch | undefined): Watch | undefined =>
  watch && patchyFiles(scene).has(watch.file) ? {...watch, weakness: 'patchy'} : watch;

/** The first sound capture that would have shown a packet with these hops, had it gone on to those `further` ones. */
export function watchFor(scene: Scene, hops: readonly Sighting[], further: readonly Sighting[]): Watch | undefined {
  let first: Watch | undefined;
  for (const hop of further) {
    if (isBridgeCopy(scene.topology, hop)) continue;
    const watch = doubted(scene, runningAt(scene.traffic, hops, hop));
    if (watch ? watch.weakness !== 'patchy' : !first) return watch;
    first ??= watch;
  }
  return first;
}
