import type {Address} from '../../base/address.ts';
import {groupBy} from '../../base/maps.ts';
import {Proto} from '../../base/protocols.ts';
import type {Point} from '../../capture/points.ts';
import type {Topology} from '../../model/topology/topology.ts';
import {Flag} from '../../packet/row.ts';
import type {Sighting} from '../sighting.ts';
import type {Packet} from '../traffic.ts';
import {bridgeAt, deviceAt, directionAtBridge, shortMac} from './stays.ts';

/** One node's, or one host's, sightings of one packet, in the order of travel. */
export type Passage = readonly Sighting[];

type TimeOf = (sighting: Sighting) => number | null;

type Times = {readonly timeOf: TimeOf; readonly nameOf: (point: Point) => string};

function passagesOf(sightings: readonly Sighting[], topology: Topology, {timeOf, nameOf}: Times): Passage[] {
  const passages: Sighting[][] = [];
  for (const sighting of sightings) {
    const passage = passages.find(own => own[0].point.node === sighting.point.node);
    if (passage) passage.push(sighting);
    else passages.push([sighting]);
  }
  for (const passage of passages) {
    const {approximateTimes} = passage[0].point.placed.capture.facts;
    if (passage.length > 1) sortPassage(passage, topology, approximateTimes ? () => null : timeOf);
  }
  const clocks = passages.map(passage => nameOf(passage[0].point));
  if (clocks.every((clock, index) => clocks.indexOf(clock) === index)) return passages;
  const isExact = ({point, time}: Sighting): boolean => time !== null && !point.placed.capture.facts.approximateTimes;
  const byClock = groupBy(passages, passage => (passage.every(isExact) ? nameOf(passage[0].point) : passage));
  return [...byClock.values()].map(ofHost => interleaved(ofHost, topology));
}

/** The passages through the namespaces of one host as one. What one bridge shows of a frame stays together. */
function interleaved(passages: readonly Passage[], topology: Topology): Passage {
  const isOneFrame = (a: Sighting, b: Sighting): boolean =>
    a.ttl === b.ttl &&
    !a.tunnel === !b.tunnel &&
    a.dstMac === b.dstMac &&
    ((a.srcMac !== 0 && a.srcMac === b.srcMac) ||
      (!!bridgeAt(topology, a) && bridgeAt(topology, a) === bridgeAt(topology, b)));
  // Two ends of a veth, or a macvlan and its parent, may see a frame in the same microsecond.
  const takesIn = (hop: Sighting): number => {
    const {host} = topology.stateOf(hop.point.node);
    const isInner = host !== hop.point.node && !bridgeAt(topology, hop);
    const mac = shortMac(deviceAt(topology, hop));
    if (hop.direction || !isInner) return hop.direction === 'in' ? (isInner ? 2 : 1) : hop.direction ? -1 : 0;
    return hop.srcMac === mac ? -2 : 2;
  };
  const waiting = passages.map(passage => [...passage]);
  const hops: Sighting[] = [];
  while (waiting.length > 0) {
    waiting.sort(
      ([a], [b]) => (b.ttl ?? 0) - (a.ttl ?? 0) || (a.time as number) - (b.time as number) || takesIn(a) - takesIn(b),
    );
    const [next] = waiting;
    do hops.push(next.shift() as Sighting);
    while (next.length > 0 && isOneFrame(hops[hops.length - 1], next[0]));
    if (next.length === 0) waiting.shift();
  }
  return hops;
}

export const isRepeat = (a: Sighting, b: Sighting): boolean =>
  a.point === b.point &&
  a.ttl === b.ttl &&
  a.srcMac === b.srcMac &&
  a.dstMac === b.dstMac &&
  !a.tunnel === !b.tunnel &&
  a.src === b.src &&
  a.sport === b.sport &&
  a.dst === b.dst &&
  a.dport === b.dport &&
  !a.point.mixed &&
  (a.flags & Flag.Out) === (b.flags & Flag.Out);

export function repeatsEarlier(hops: readonly Sighting[], index: number): boolean {
  for (let earlier = 0; earlier < index; earlier++) if (isRepeat(hops[earlier], hops[index])) return true;
  return false;
}

/** By time, and where that ties, as it does for every device that a received packet crosses, by what the kernel must have done. */
function sortPassage(passage: Sighting[], topology: Topology, timeOf: TimeOf): void {
  const {node} = passage[0].point;
  let [earliest, highest, lowest] = [Number.POSITIVE_INFINITY, 0, 256];
  for (const sighting of passage) {
    earliest = Math.min(earliest, timeOf(sighting) ?? earliest);
    highest = Math.max(highest, sighting.ttl ?? highest);
    lowest = Math.min(lowest, sighting.ttl ?? lowest);
  }
  const arriving = (sighting: Sighting): boolean => {
    if (sighting.direction) return sighting.direction === 'in';
    const {tunnel, ttl} = sighting;
    if (tunnel && topology.homeOf(tunnel.dst) === node) return true;
    if (tunnel && topology.homeOf(tunnel.src) === node) return false;
    const byMac = directionAtBridge(topology, sighting);
    if (byMac) return byMac === 'in';
    if (ttl !== null && highest > lowest) return ttl === highest;
    const time = timeOf(sighting);
    return time === null ? (topology.homeOf(sighting.dst) === node) === (tunnel !== null) : time === earliest;
  };
  // NAT, done or undone, puts a pod's address into the destination and takes one out of the source.
  const isPod = (address: Address): number => Number(!!topology.homeOf(address) && !topology.ownerOf(address));
  const progress = ({src, dst}: Sighting): number => isPod(dst) - isPod(src);
  // Copies of a packet each have their own TTL.
  const copied = passage.some((_, index) => repeatsEarlier(passage, index));
  passage.sort((a, b) => {
    if (!copied && a.ttl !== null && b.ttl !== null && a.ttl !== b.ttl) return b.ttl - a.ttl;
    const [timeA, timeB] = [timeOf(a), timeOf(b)];
    if (timeA !== null && timeB !== null && timeA !== timeB) return timeA - timeB;
    if (a.direction && b.direction && a.direction !== b.direction) return a.direction === 'in' ? -1 : 1;
    if (a.point === b.point) return a.position - b.position;
    if (!a.tunnel !== !b.tunnel) return arriving(a.tunnel ? a : b) === !!a.tunnel ? -1 : 1;
    const untimed = timeA === null || timeB === null;
    if (untimed && progress(a) !== progress(b)) return progress(a) - progress(b);
    const deeper = topology.facing(a.point) - topology.facing(b.point);
    if (deeper !== 0) return arriving(a) ? deeper : -deeper;
    return a.point.placed === b.point.placed ? a.position - b.position : 0;
  });
}

/** Negative if the packet was at `a` before `b`, by evidence that needs no clock; 0 if there is none. */
export function causalOrder(a: Passage, b: Passage, topology: Topology): number {
  const [firstA, lastA, firstB, lastB] = [a[0], a[a.length - 1], b[0], b[b.length - 1]];
  if (firstA.ttl !== null && firstB.ttl !== null) {
    const fallen = firstB.ttl - firstA.ttl || (lastB.ttl ?? 0) - (lastA.ttl ?? 0);
    if (fallen !== 0) return fallen;
  }
  const handsOver = (from: Passage, to: Passage): number => {
    const [last, first] = [from[from.length - 1], to[0]];
    const tunnelled = last.tunnel !== null && first.tunnel !== null;
    const sent = tunnelled
      ? !from[0].tunnel || topology.homeOf(last.tunnel.src) === last.point.node
      : last.direction === 'out';
    const received = tunnelled
      ? !to[to.length - 1].tunnel || topology.homeOf(first.tunnel.dst) === first.point.node
      : first.direction === 'in';
    return Number(sent) + Number(received);
  };
  return handsOver(b, a) - handsOver(a, b);
}

/** As `causalOrder`, by whose addresses the packet has. NAT can mislead it, so it is the last resort. */
export function likelyOrder([a]: Passage, [b]: Passage, topology: Topology): number {
  const outward = ({src, dst, point}: Sighting): number =>
    Number(topology.homeOf(src) === point.node) - Number(topology.homeOf(dst) === point.node);
  return outward(b) - outward(a);
}

/** Order is causal first; corrected time decides only what is left. */
export function inOrderOfTravel(sightings: readonly Sighting[], topology: Topology, times: Times): Sighting[] {
  const {timeOf} = times;
  const passages = passagesOf(sightings, topology, times);
  const byTime = (a: Passage, b: Passage): number => (timeOf(a[0]) ?? Number.NaN) - (timeOf(b[0]) ?? Number.NaN);
  passages.sort((a, b) => causalOrder(a, b, topology) || byTime(a, b) || likelyOrder(a, b, topology));
  const hops = ([] as Sighting[]).concat(...passages);
  // A packet that comes back to a node has a lower TTL than at the nodes in between.
  return passages.length === 1 || hops.some(hop => hop.ttl === null)
    ? hops
    : hops.sort((a, b) => (b.ttl ?? 0) - (a.ttl ?? 0));
}

/** More than the pieces of any one offloaded segment. */
const NEARBY = 128;

const covers = (whole: Sighting, piece: Sighting): boolean =>
  whole.payload > piece.payload &&
  whole.seq !== null &&
  piece.seq !== null &&
  whole.seq !== piece.seq &&
  (piece.seq - whole.seq) >>> 0 <= whole.payload - piece.payload &&
  whole.ack === piece.ack &&
  whole.tsVal === piece.tsVal;

/** Offload cut it up or merged it on its way. */
export const isWhole = ({hops}: Packet): boolean => hops.some(hop => hop.payload !== hops[0].payload);

/** GSO splits a segment and GRO merges several, so frames of earlier packets may hold this one's bytes. */
export function wholeFramesOf(packet: Packet, earlier: readonly Packet[]): Sighting[] {
  const piece = packet.hops.reduce((least, hop) => (hop.payload < least.payload ? hop : least));
  if (piece.protocol !== Proto.Tcp || piece.payload === 0) return [];
  const hops = [...packet.hops];
  const isNew = (hop: Sighting): boolean =>
    covers(hop, piece) && !hops.some(own => own.point === hop.point && isSameDirection(own, hop));
  for (const other of earlier.toReversed())
    if (other.byClient === packet.byClient) hops.push(...other.hops.filter(isNew));
  return hops.slice(packet.hops.length);
}

const isSameDirection = (a: Sighting, b: Sighting): boolean => !a.direction || a.direction === b.direction;

/** One frame may be a hop of many packets: those whose bytes it holds. */
export function withWholeSegments(packets: readonly Packet[], inOrder: (hops: Sighting[]) => Sighting[]): Packet[] {
  if (!packets.some(isWhole)) return [...packets];
  return packets.map((packet, index) => {
    const wholes = wholeFramesOf(packet, packets.slice(Math.max(0, index - NEARBY), index));
    return wholes.length === 0 ? packet : {...packet, hops: inOrder([...packet.hops, ...wholes])};
  });
}
