// What encrypted frames tell of a packet after its last sighting, for `fateOf`.

import {endsOf} from '../../base/address.ts';
import type {Glimpse} from '../../correlate/frame-index.ts';
import type {Sighting} from '../../correlate/sighting.ts';
import type {Traffic} from '../../correlate/traffic.ts';
import type {Stop} from '../../dataplane/journey.ts';
import {headerAfter} from '../../dataplane/steps.ts';
import type {Envelope, Walk} from '../../dataplane/walk.ts';
import {type Cipher, isCipher} from '../../model/ciphers.ts';
import {Facing, type Port} from '../../model/topology/topology.ts';
import {hasCiphers} from './carriers.ts';
import {type Encryption, encryptionsOf, lengthOf} from './encryptions.ts';
import {arrivalsOf, candidatesOn, handshakeNear, type Lane, pairedWith, timeOn} from './pairing.ts';

/** The encryption that follows the last of these hops. */
export const encryptionAfter = (traffic: Traffic, hops: readonly Sighting[]): Encryption | undefined =>
  encryptionsOf(traffic, hops).find(({before}) => before === hops.length);

/** False only if the node's captures hold no frame that could carry the packet, nor a handshake that it would wait for. */
export function mayHavePassed(
  traffic: Traffic,
  {node}: Port,
  last: Sighting,
  cipher: Cipher,
  {outer, holds}: Envelope,
): boolean {
  const isSender = node === last.point.node;
  const lane: Lane = {node, cipher, direction: isSender ? 'out' : 'in', peer: isSender ? outer.dst : undefined};
  const time = timeOn(traffic, node, last);
  const frames = candidatesOn(traffic, lane, time, holds?.outer.length ?? lengthOf(last));
  const {topology} = traffic;
  const fromOthers = ({src}: {src: string}): boolean =>
    (topology.ownerOf(src) ?? '') !== '' && topology.ownerOf(src) !== topology.ownerOf(outer.src);
  return !frames || [...frames, ...handshakeNear(traffic, lane, time)].some(frame => isSender || !fromOthers(frame));
}

/** No dump shows the node's policies, the packet is not seen leaving, and one ESP frame fits it in size and time. */
export function unexplainedEsp(traffic: Traffic, hops: readonly Sighting[]): Glimpse[] {
  const last = hops[hops.length - 1];
  const {node} = last.point;
  if (last.direction === 'out' || traffic.topology.stateOf(node).xfrmPolicies?.whole) return [];
  const sent = pairedWith(traffic, {node, cipher: 'esp', direction: 'out'}, last, hops, lengthOf(last));
  return sent.length > 0 ? [...sent, ...arrivalsOf(traffic, 'esp', 'data', sent[0])] : [];
}

/** Where encrypted frames lead a packet after its last hop. They know the other end even where the sender's dumps do not. */
export function stopByFrames(traffic: Traffic, hops: readonly Sighting[], walk: Walk): Stop | undefined {
  if (walk.ending.kind !== 'sent' || hops.length === 0 || !hasCiphers(traffic)) return undefined;
  const {topology} = traffic;
  const encryption = encryptionAfter(traffic, hops);
  const mayBeEsp =
    !encryption && topology.facing({node: walk.node, interface: walk.ending.interface ?? ''}) === Facing.Network;
  const frame = (mayBeEsp ? unexplainedEsp(traffic, hops) : encryption?.frames)?.at(-1);
  const node = frame && (frame.point.node === walk.node ? topology.ownerOf(frame.dst) : frame.point.node);
  if (!frame || !node || node === walk.node) return undefined;
  const {envelope} = walk.ending;
  const outer = {protocol: frame.protocol, ...endsOf(frame), length: frame.length ?? undefined};
  const predicted = isCipher(envelope?.kind) ? envelope : {holds: envelope};
  const device = frame.point.node === node && !frame.point.mixed ? frame.point.interface : undefined;
  const arrival = {
    header: headerAfter(walk),
    interface: device,
    envelope: {...predicted, kind: encryption?.cipher ?? 'esp', outer},
  };
  return {node: topology.stateOf(node), arrival};
}
