// Where on its way a captured packet was encrypted and decrypted, and the frames that held it in between.

import {type Address, type Ends, endsOf, familyOf} from '../../base/address.ts';
import type {Place} from '../../base/problem.ts';
import {Proto} from '../../base/protocols.ts';
import type {Glimpse} from '../../correlate/frame-index.ts';
import type {Sighting} from '../../correlate/sighting.ts';
import type {Traffic} from '../../correlate/traffic.ts';
import {overheadOf} from '../../dataplane/linux/tunnels.ts';
import {interfaceTowards} from '../../model/addresses.ts';
import {
  associationOf,
  type Cipher,
  cipherOfDevice,
  ESP,
  peerFor,
  policyFor,
  type Selected,
  stateFor,
  wireGuardOf,
} from '../../model/ciphers.ts';
import {Facing, type Topology} from '../../model/topology/topology.ts';
import {hasCiphers} from './carriers.ts';
import {arrivalsOf, candidatesOn, handshakeNear, type Lane, pairedWith} from './pairing.ts';

/** One end of an encrypted stretch. `place` is the peer's or the policy's line. */
export type CipherEnd = Lane & {readonly device?: string; readonly place?: Place; readonly port?: number | null};

export type Encryption = {
  readonly cipher: Cipher;
  /** The index of the hop that comes next. */
  readonly before: number;
  /** Undefined for an end at which no capture shows the packet itself. */
  readonly sender?: CipherEnd;
  readonly receiver?: CipherEnd;
  /** As the frames show it, or else the dumps. An address that neither shows is empty. */
  readonly outer: Ends & {readonly protocol: number};
  /** In the order of travel. Empty if none can be paired with the packet. */
  readonly frames: readonly Glimpse[];
  /** The packet waits for a handshake: `frames` are those of its initiation, and no frame holds the packet. */
  readonly awaitsHandshake?: boolean;
};

const NONE: readonly Encryption[] = [];

/** What the cipher got: a tunnel's packet, if this one is inside a tunnel. */
const selectedOf = (hop: Sighting): Selected => (hop.tunnel ? {...hop.tunnel, protocol: Proto.Udp} : hop);

export function lengthOf(hop: Sighting): number | null {
  const {length, tunnel, protocol, payload, dst} = hop;
  // Without -v, tcpdump prints no length of the IP packet, and only a datagram's follows from its payload.
  const own = length ?? (protocol === Proto.Udp ? payload + (familyOf(dst) === 4 ? 28 : 48) : null);
  return own && tunnel ? own + overheadOf(tunnel.dport === null ? 'ipip' : 'vxlan', tunnel.dst) : own;
}

function atDevice(
  topology: Topology,
  hop: Sighting,
  direction: Lane['direction'],
  device: string | undefined,
): CipherEnd | undefined {
  const {node} = hop.point;
  const state = topology.stateOf(node);
  const cipher = cipherOfDevice(state, device);
  if (cipher === 'esp') {
    const {interfaceId} = state.interfaces.get(device ?? '') ?? {};
    return {
      node,
      cipher,
      direction,
      ...(interfaceId && byPolicy(topology, node, selectedOf(hop), direction, interfaceId)),
      device,
    };
  }
  const listed = wireGuardOf(state, device);
  const found = listed && peerFor(listed, selectedOf(hop)[direction === 'out' ? 'dst' : 'src']);
  const {address: peer, port} = found?.peer.endpoint ?? {};
  return cipher && {node, cipher, direction, device, place: found?.place, peer, port};
}

function byPolicy(
  topology: Topology,
  node: string,
  packet: Selected,
  direction: Lane['direction'],
  interfaceId = 0,
): CipherEnd | undefined {
  const state = topology.stateOf(node);
  const [policy] = (direction === 'out' ? (['out'] as const) : (['in', 'fwd'] as const)).flatMap(
    each => policyFor(state, each, packet, {interfaceId}) ?? [],
  );
  const wanted = associationOf(policy, packet);
  if (!wanted) return undefined;
  const own = stateFor(state, wanted, interfaceId);
  const [peer, port] = direction === 'out' ? [wanted.dst, own?.ports?.dport] : [wanted.src, own?.ports?.sport];
  return {node, cipher: 'esp', direction, place: policy.place, peer: peer || undefined, port, state: own};
}

function outerOf(
  cipher: Cipher,
  sender: CipherEnd | undefined,
  receiver: CipherEnd | undefined,
  frame?: Glimpse,
): Encryption['outer'] {
  if (frame) return {...endsOf(frame), protocol: frame.protocol};
  const [src, dst]: Address[] = [
    receiver?.peer ?? sender?.state?.src ?? '',
    sender?.peer ?? receiver?.state?.dst ?? '',
  ];
  const [sport, dport] = [receiver?.port ?? null, sender?.port ?? null];
  return {src, sport, dst, dport, protocol: cipher === 'wireguard' || sport || dport ? Proto.Udp : ESP};
}

/** What could encrypt a packet after its last sighting on a node. `next` shows it as it was then. */
function senderOf(topology: Topology, stay: readonly Sighting[], next: Sighting | undefined): CipherEnd | undefined {
  const last = stay[stay.length - 1];
  const {node} = last.point;
  if (stay.some(({direction}) => direction === 'out'))
    return last.direction === 'out' ? atDevice(topology, last, 'out', last.point.interface) : undefined;
  const packet = selectedOf(next ?? last);
  if (topology.homeOf(packet.dst) === node) return undefined;
  // Its device was not captured, or it has none: what a policy takes is never seen leaving.
  return (
    atDevice(
      topology,
      next ? {...next, point: last.point} : last,
      'out',
      interfaceTowards(topology.stateOf(node), packet.dst),
    ) ??
    byPolicy(topology, node, packet, 'out') ?? {node, cipher: 'esp', direction: 'out'}
  );
}

/** What could have decrypted a packet before its first sighting on a node. Without a device it comes in once more. */
function receiverOf(topology: Topology, first: Sighting): CipherEnd | undefined {
  const [{node, interface: device}, packet] = [first.point, selectedOf(first)];
  if (first.direction === 'in' && topology.facing(first.point) === Facing.Network)
    return (
      atDevice(topology, first, 'in', device) ??
      byPolicy(topology, node, packet, 'in') ?? {node, cipher: 'esp', direction: 'in'}
    );
  if (first.direction !== 'out' || topology.homeOf(packet.src) === node) return undefined;
  const back = interfaceTowards(topology.stateOf(node), packet.src);
  return (
    (back === device ? undefined : atDevice(topology, first, 'in', back)) ?? byPolicy(topology, node, packet, 'in')
  );
}

/** The stretch between two hops on different nodes, or before the first hop, or after the last. */
function encryptionBefore(traffic: Traffic, hops: readonly Sighting[], before: number): Encryption | undefined {
  const {topology} = traffic;
  const [last, next]: (Sighting | undefined)[] = [hops[before - 1], hops[before]];
  const stay = hops.slice(hops.slice(0, before).findLastIndex(hop => hop.point.node !== last.point.node) + 1, before);
  let [sender, receiver] = [last && senderOf(topology, stay, next), next && receiverOf(topology, next)];
  const isSeen = (end: CipherEnd | undefined, hop: Sighting | undefined): boolean =>
    !!end && end.device === hop?.point.interface;
  // Only a device shows that a packet which left in clear was encrypted further on.
  if (last && !sender && !isSeen(receiver, next)) return undefined;
  if (sender && receiver && sender.cipher !== receiver.cipher) {
    if (isSeen(receiver, next) || !(sender.device ?? sender.place)) sender = undefined;
    else receiver = undefined;
  }
  const cipher = (sender ?? receiver)?.cipher;
  if (!cipher) return undefined;
  const sent = sender && last ? pairedWith(traffic, sender, last, hops, lengthOf(last)) : [];
  const received = receiver && next ? pairedWith(traffic, receiver, next, hops, lengthOf(next)) : [];
  const onward = sent.length > 0 && received.length === 0 ? arrivalsOf(traffic, cipher, 'data', sent[0]) : [];
  const agree =
    sent.length === 0 ||
    received.length === 0 ||
    sent[0].hash === received[0].hash ||
    sent[0].hash === null ||
    received[0].hash === null;
  const frames = agree ? [...sent, ...(onward.length > 0 ? onward : received)] : [];

  const ends = [sender, receiver];
  const isPairedTwice = agree && sent.length > 0 && received.length > 0;
  const wentOn = !!next && (!!last || hops.length > 1);
  const isByDumps = ends.some(end => end?.place ?? end?.device) && (wentOn || frames.length > 0);
  if (!isSeen(sender, last) && !isSeen(receiver, next) && !isByDumps && !isPairedTwice) return undefined;
  const encryption = {cipher, before, sender, receiver, frames, outer: outerOf(cipher, sender, receiver, frames[0])};
  return last && sender && !next && frames.length === 0 ? unfinished(traffic, encryption, sender, last) : encryption;
}

/** The packet went into a device, and neither it nor a frame that holds it is seen again. */
function unfinished(
  traffic: Traffic,
  encryption: Encryption,
  sender: CipherEnd,
  last: Sighting,
): Encryption | undefined {
  if (sender.cipher !== 'wireguard') return encryption;
  const time = last.time ?? Number.NaN;
  if (wireGuardOf(traffic.topology.stateOf(sender.node), sender.device) && !sender.place) return undefined;
  const isHeldBack = candidatesOn(traffic, sender, time, lengthOf(last))?.length === 0;
  const initiation = isHeldBack ? handshakeNear(traffic, sender, time) : [];
  if (initiation.length === 0) return encryption;
  const frames = [...initiation, ...arrivalsOf(traffic, 'wireguard', 'initiation', initiation[0])];
  return {...encryption, frames, outer: outerOf('wireguard', sender, undefined, frames[0]), awaitsHandshake: true};
}

export function encryptionsOf(traffic: Traffic, hops: readonly Sighting[]): readonly Encryption[] {
  if (hops.length === 0 || !hasCiphers(traffic)) return NONE;
  return [...hops.keys(), hops.length].flatMap(before =>
    hops[before - 1]?.point.node === hops[before]?.point.node ? [] : (encryptionBefore(traffic, hops, before) ?? []),
  );
}
