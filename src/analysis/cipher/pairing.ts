// Which encrypted frame holds a packet. Nothing but size and time tells, so where two could, none is named.

import type {Address} from '../../base/address.ts';
import {groupBy, memo} from '../../base/maps.ts';
import {Proto} from '../../base/protocols.ts';
import type {Point} from '../../capture/points.ts';
import type {Glimpse} from '../../correlate/frame-index.ts';
import type {Sighting} from '../../correlate/sighting.ts';
import type {Traffic} from '../../correlate/traffic.ts';
import {hasAddress} from '../../model/addresses.ts';
import {type Cipher, cipherOfDevice, sealedSize, type XfrmState} from '../../model/ciphers.ts';
import {Facing} from '../../model/topology/topology.ts';
import {carriersIn, type Message, messageOf} from './carriers.ts';

/** The frames of one cipher that leave a node or come to it, to or from `peer` if that is known. */
export type Lane = {
  readonly node: string;
  readonly cipher: Cipher;
  readonly direction: 'in' | 'out';
  readonly peer?: Address;
  readonly state?: XfrmState;
};

/** Microseconds: more than a busy node takes to encrypt or decrypt a packet. */
export const PROMPT = 100_000;
/** WireGuard tries its handshake again after 5 s and a little, and until then sends nothing for further packets. */
const HANDSHAKE_PAUSE = 5_500_000;
const ONE_WAY = 1_000_000;

const pointsByNode = memo((traffic: Traffic) =>
  groupBy(
    traffic.points.filter(point => traffic.framesAt(point) > 0),
    ({node}) => node,
  ),
);

function directionOf({topology}: Traffic, {direction, point, src, dst}: Glimpse): Glimpse['direction'] {
  const isOwn = (address: Address): boolean => hasAddress(topology.stateOf(point.node), address);
  return direction ?? (isOwn(src) ? 'out' : isOwn(dst) ? 'in' : null);
}

/** From and to are on the node's own clock. Undefined if its captures cannot be searched. */
export function framesOn(
  traffic: Traffic,
  lane: Lane,
  type: Message['type'],
  from: number,
  to: number,
  hash: number | null = null,
): Glimpse[] | undefined {
  const {node, cipher, direction, peer} = lane;
  if (carriersIn(traffic).size === 0) return [];
  const {topology, frameIndex} = traffic;
  const state = topology.stateOf(node);
  const isInside = (point: Point): boolean =>
    !!cipherOfDevice(state, point.interface) ||
    (state.interfaces.get(point.interface)?.kind === 'veth' && topology.facing(point) === Facing.Pod);
  const found = (pointsByNode(traffic).get(node) ?? []).map(point =>
    isInside(point) ? [] : frameIndex.between(point, from, to, hash),
  );
  if (found.includes(undefined)) return undefined;
  const isOnLane = (frame: Glimpse): boolean => {
    const message = messageOf(traffic, frame);
    const isPeers = !peer || peer === (direction === 'out' ? frame.dst : frame.src);
    return (
      message?.cipher === cipher &&
      message.type === type &&
      isPeers &&
      (directionOf(traffic, frame) ?? direction) === direction
    );
  };
  return found
    .flatMap(frames => frames?.filter(isOnLane) ?? [])
    .map(frame => ({...frame, direction}))
    .sort((a, b) => a.time - b.time);
}

/** Whether a frame is as large as a packet of that length becomes. What a capture does not show rules nothing out. */
export function fits({cipher, state}: Lane, length: number | null | undefined, {payload}: Glimpse): boolean {
  if (!length || payload === null) return true;
  const [least, most] = sealedSize(cipher, length, state);
  // In transport mode the IP header stays outside.
  return least - (state?.mode === 'transport' ? 40 : 0) <= payload && payload <= most;
}

/** The sightings of one frame, which a bond and its port both see, if all these are of one. */
function ofOne(frames: readonly Glimpse[] | undefined = []): Glimpse[] {
  const isSame = ({hash, point}: Glimpse, index: number): boolean =>
    hash === frames[0].hash && frames.findIndex(other => other.point === point) === index;
  return frames.every(isSame) ? [...frames] : [];
}

/**
 * `hop` is the packet's last sighting before it is encrypted, or its first afterwards. Packets of its size and frames
 * must take turns there: each packet before it has had a frame, and just one frame comes before the next such packet.
 */
export function pairedWith(
  traffic: Traffic,
  lane: Lane,
  hop: Sighting,
  hops: readonly Sighting[],
  length: number | null,
): Glimpse[] {
  const {time, point} = hop;
  if (time === null || carriersIn(traffic).size === 0) return [];
  const [from, to, sign] = [time - PROMPT, time + PROMPT, lane.direction === 'out' ? 1 : -1];
  const frames = framesOn(traffic, lane, 'data', from, to)?.filter(frame => fits(lane, length, frame));
  const nearby = frames?.length ? traffic.frameIndex.between(point, from, to) : undefined;
  if (!frames || !nearby) return [];
  const [near, far] = lane.direction === 'out' ? (['src', 'dst'] as const) : (['dst', 'src'] as const);
  const wrapping = (length ?? 0) - (hop.length ?? 0);
  const sizes = [...new Map(frames.map(frame => [frame.payload, frame])).values()];
  const isRival = (other: Glimpse): boolean =>
    other.protocol !== Proto.Arp &&
    other[far] !== hop[near] &&
    sizes.some(frame => fits(lane, other.length && other.length + wrapping, frame)) &&
    !messageOf(traffic, other) &&
    !hops.some(own => own.point === other.point && own.position === other.position) &&
    traffic.topology.homeOf(other[far]) !== lane.node;
  // Positive on the side of the packet where its frame lies.
  const distance = (other: Glimpse): number => sign * (other.time - time);
  const rivals = nearby.filter(isRival).map(distance);
  const waiting = rivals.filter(each => each <= 0).sort((a, b) => b - a);
  // A bond and its port both see a frame, which has served only one packet.
  const served = frames
    .flatMap(frame => (distance(frame) < 0 && frame.point === frames[0].point ? distance(frame) : []))
    .sort((a, b) => b - a);
  if (waiting.some((rival, index) => !(served[index] >= rival))) return [];
  const ahead = Math.min(...rivals.filter(each => each > 0));
  return ofOne(frames.filter(frame => distance(frame) >= 0 && distance(frame) < ahead));
}

/** That moment of a sighting on another node's clock. NaN if nothing ties the two. */
export function timeOn(traffic: Traffic, node: string, seen: Pick<Sighting, 'point' | 'time'>): number {
  const [{clocks}, point] = [traffic, pointsByNode(traffic).get(node)?.[0]];
  if (!point || seen.time === null || !clocks.areTied(node, seen.point.node)) return Number.NaN;
  return seen.time + clocks.commonTime(seen) - clocks.commonTime({point, time: seen.time});
}

/** The same frame where it comes to another node. */
export function arrivalsOf(traffic: Traffic, cipher: Cipher, type: Message['type'], sent: Glimpse): Glimpse[] {
  const nodes = new Set([...carriersIn(traffic).values()].flatMap(({nodes}) => nodes));
  nodes.add(traffic.topology.ownerOf(sent.dst) ?? sent.point.node);
  return [...nodes].flatMap(node => {
    if (node === sent.point.node) return [];
    const time = timeOn(traffic, node, sent);
    const frames = framesOn(
      traffic,
      {node, cipher, direction: 'in'},
      type,
      time - PROMPT,
      time + 2 * PROMPT,
      sent.hash,
    );
    const isSame = ({hash, src, payload}: Glimpse): boolean =>
      hash !== null && sent.hash !== null ? hash === sent.hash : src === sent.src && payload === sent.payload;
    return ofOne(frames?.filter(isSame));
  });
}

/** A node's sightings of the handshake that is nearest to that time on its clock. */
export function handshakeNear(
  traffic: Traffic,
  lane: Lane,
  time: number,
  type: Message['type'] = 'initiation',
): Glimpse[] {
  const frames = framesOn(traffic, lane, type, time - HANDSHAKE_PAUSE, time + HANDSHAKE_PAUSE) ?? [];
  const [nearest] = frames.toSorted((a, b) => Math.abs(a.time - time) - Math.abs(b.time - time));
  return frames.filter(frame => frame === nearest || (frame.hash !== null && frame.hash === nearest.hash));
}

/** Offload and fragmentation cut up what is larger. */
const UNCUT = 1200;

/** The frames that might hold a packet that was seen at that time. Undefined if the captures cannot be searched. */
export const candidatesOn = (
  traffic: Traffic,
  lane: Lane,
  time: number,
  length?: number | null,
): Glimpse[] | undefined =>
  framesOn(traffic, lane, 'data', lane.direction === 'out' ? time : time - PROMPT, time + ONE_WAY)?.filter(
    frame => (length ?? 0) > UNCUT || fits(lane, length, frame),
  );
