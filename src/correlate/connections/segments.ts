// Which connection a TCP segment belongs to. Ports are reused, so its numbers must fit as well.
import {TcpFlag} from '../../base/protocols.ts';
import {Col, Flag} from '../../packet/row.ts';
import {Sameness} from '../join/identity.ts';
import {NONE} from '../join/ring.ts';
import {type Directory, type End, endOf, isClientEnd} from './directory.ts';
import type {Recorder} from './recorder.ts';
import type {Settled} from './settled.ts';
import type {Summary} from './summary.ts';

/** A segment that was noted in its connection, but is no part of its exchange. */
export const STRAY = -2;

/** Further from what was sent so far, a sequence number is another connection's. */
const enum Reach {
  Established = 1 << 26,
  Opening = 0xffff,
}

const isShakingHands = ({opened, proceeded, server}: Summary): boolean => opened && !proceeded && server.packets === 0;

export function endOfSegment(directory: Directory, recorder: Recorder, packet: Settled): End {
  const {ring} = packet;
  const {flows} = directory;
  let fallback = NONE;
  for (let seen = packet.slot; seen !== NONE; seen = ring.next(seen)) {
    if (!directory.find(ring, seen)) continue;
    const {newest, previous} = flows;
    const summary = directory.summaryOf(newest);
    if (continues(summary, isClientEnd(newest), packet, seen)) return newest;
    if (isShakingHands(summary) && recorder.stray(summary, isClientEnd(newest), packet)) return STRAY;
    if (previous !== NONE && continues(directory.summaryOf(previous), isClientEnd(previous), packet, seen))
      return previous;
    const sharesPoint = (summary.client.points | summary.server.points) & packet.points;
    const mayFollow = !packet.isSyn && (!summary.closed || packet.kind & TcpFlag.Rst);
    if (fallback === NONE && sharesPoint && mayFollow) fallback = newest;
  }
  return fallback === NONE ? endByNumbers(directory, packet) : fallback;
}

/** The numbers that one sighting shows fit those of that end. */
function continues(summary: Summary, byClient: boolean, {ring}: Settled, seen: number): boolean {
  const sender = summary.sender(byClient);
  const peer = summary.sender(!byClient);
  const hasSeq = (ring.column(seen, Col.Flags) & Flag.HasSeq) !== 0;
  const kind = ring.column(seen, Col.Kind);
  const seq = ring.column(seen, Col.Seq);
  const ack = ring.column(seen, Col.Ack);
  // Without its number, a SYN is another connection's once this one has opened or ended.
  if ((kind & (TcpFlag.Syn | TcpFlag.Ack)) === TcpFlag.Syn && !hasSeq) return !summary.proceeded && !summary.closed;
  if (kind & TcpFlag.Syn && hasSeq) {
    const opensAtOnce = peer.counting && peer.packets === 1 && !summary.closed;
    if (!(kind & TcpFlag.Ack)) return sender.counting ? seq === sender.start : opensAtOnce;
    if (peer.counting && summary.opened) return (ack - peer.start - 1) >>> 0 < Reach.Opening;
  }
  // Until the handshake is over, nothing but the SYN's own data can have moved the numbers.
  const reach = isShakingHands(summary) ? Reach.Opening : Reach.Established;
  if (hasSeq && sender.counting && Math.abs((seq - sender.next) | 0) < reach) {
    // What lies before the SYN is a late packet of the last connection with these ports.
    return ((seq - sender.start) | 0) >= 0 || !summary.opened || sender.bytes > reach;
  }
  if (ring.column(seen, Col.Flags) & Flag.HasAck && kind & TcpFlag.Ack && peer.counting)
    return Math.abs((ack - peer.next) | 0) < reach;
  return !(hasSeq && sender.counting);
}

/** For addresses that no sighting had before: NAT was done or undone out of the captures' sight. */
function endByNumbers(directory: Directory, packet: Settled): End {
  if (packet.isSyn) {
    const summary = packet.flags & Flag.HasSeq ? directory.awaiting(packet.protocol, (packet.seq + 1) | 0) : undefined;
    return summary?.opened && isSameOpening(summary, packet) ? endOf(summary, true) : NONE;
  }
  const summary = packet.acknowledges ? directory.awaiting(packet.protocol, packet.ack) : undefined;
  return summary && (summary.opened || answersOneEnd(summary, packet)) ? endOf(summary, false) : NONE;
}

/** The rest of the same SYN; or another try that was translated anew, where one of the two was missed before NAT. */
function isSameOpening({client, proceeded}: Summary, packet: Settled): boolean {
  if (packet.completes(client.first, Sameness.Tick)) return true;
  const beganAlike = packet.ring.column(packet.slot, Col.Point) === packet.kept.column(client.first, Col.Point);
  const toSameServer = packet.meets(
    client.first,
    (own, other) => own(Col.Dst) === other(Col.Dst) && (own(Col.Ports) & 0xffff) === (other(Col.Ports) & 0xffff),
  );
  return !proceeded && !beganAlike && toSameServer;
}

/** It comes from where the request went, or goes to where that came from. */
export const answersOneEnd = ({client}: Summary, packet: Settled): boolean =>
  packet.meets(
    client.first,
    (own, asked) =>
      (asked(Col.Dst) === own(Col.Src) && (asked(Col.Ports) & 0xffff) === own(Col.Ports) >>> 16) ||
      (asked(Col.Src) === own(Col.Dst) && asked(Col.Ports) >>> 16 === (own(Col.Ports) & 0xffff)),
  );
