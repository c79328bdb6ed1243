// Follows numbered data, that of TCP and SCTP, and tells a new transmission from a further sight of an old one.

import {Proto, TcpFlag} from '../../base/protocols.ts';
import {Col, Flag} from '../../packet/row.ts';
import type {Kept} from '../connections/kept.ts';
import {Sending, type Settled} from '../connections/settled.ts';
import type {Sender} from '../connections/summary.ts';
import {NONE} from '../join/ring.ts';
import {deliveryOf, type Flight} from './delivery.ts';
import {boardGap, columnOf, indexAfter, isMerged, record, remove} from './flights.ts';
import {isBefore} from './ledger.ts';
import {isJoinedPiece, passesOrigin, timeAtOrigin, wasSentSmaller} from './origin.ts';
import {countResend} from './resends.ts';
import {sizesOf} from './sizes.ts';

/** `from` and `to` are the numbers of the packet's data, and `expected` that after all the sender's data before it. */
export function followData(sender: Sender, packet: Settled, from: number, to: number, expected: number): void {
  if (packet.entry) Object.assign(packet.entry, {from, to});
  if (isBefore(expected, from)) boardGap(sender, packet, expected, from);
  const sizes = packet.flags & Flag.Resized && packet.protocol === Proto.Tcp ? sizesOf(packet) : undefined;
  const size = sizes?.isMerged ? sizes.largest : (sizes?.sent ?? 0);
  const end = size > ((to - from) | 0) ? (from + size) | 0 : to;
  if (isBefore(from, expected))
    packet.sending = judgeOld(sender, packet, from, isBefore(end, expected) ? end : expected);
  const isUsual = packet.way === sender.firstWay && sender.widest === NONE && !(packet.flags & Flag.Resized);
  const addsNothing = packet.sending === Sending.Needless || isMerged(sender, from, to);
  if (!isUsual && !addsNothing && isBefore(sender.acknowledged, to)) record(sender, packet, from, to, sizes);
}

/** Data that has been seen before, or that fills a gap. */
function judgeOld(sender: Sender, packet: Settled, from: number, to: number): Sending {
  const flights = sender.delivery?.flights ?? [];
  const index = indexAfter(flights, from);
  const flight = index < flights.length && isBefore(flights[index].from, to) ? flights[index] : undefined;
  if (!flight && isOfClosedGap(sender, packet, from)) return Sending.Repeat;
  const isKeepAlive = !flight && packet.protocol === Proto.Tcp && packet.payload === 1 && !isOwed(sender, packet, to);
  const isSameSending = flight ? isOfSameSending(sender, flight, packet, from) : !passesOrigin(sender.first, packet);
  if (!isKeepAlive && !isSameSending) return countResend(sender, packet, from, to, index);

  if (flight?.role === 'merged' && flight.isResent && from !== flight.from) {
    deliveryOf(sender).resent++;
    return Sending.Resent;
  }

  // A packet that its first point missed is seen late, which is not out of order.
  if (flight?.packet === NONE && packet.sightings >= sender.firstSightings) deliveryOf(sender).reordered++;
  if (flight && flight.role !== 'resized' && flight.role !== 'merged') remove(flights, packet.kept, from, to);
  return flight?.packet === NONE ? Sending.Fresh : Sending.Repeat;
}

function isOfClosedGap(sender: Sender, packet: Settled, from: number): boolean {
  const gap = sender.delivery?.closedGap;
  return !!gap && !isBefore(from, gap.from) && isBefore(from, gap.to) && isOfSameSending(sender, gap, packet, from);
}

/** A keepalive repeats a byte that has arrived, and pushes nothing. */
const isOwed = ({acknowledged}: Sender, {kind}: Settled, to: number): boolean =>
  (kind & TcpFlag.Fin) !== 0 || ((kind & TcpFlag.Psh) !== 0 && isBefore(acknowledged, to));

/** The packet is the one that the flight stands for, seen late or in pieces, and no new transmission. */
function isOfSameSending(sender: Sender, flight: Flight, packet: Settled, from: number): boolean {
  const {kept, flags, payload} = packet;
  const ticks = flags & Flag.HasTimestamps ? (columnOf(packet, Col.TsVal) - flight.tick) | 0 : 0;
  const id = columnOf(packet, Col.Id);
  const hasIds = (flags & (Flag.HasId | Flag.Ipv6)) === Flag.HasId && id !== 0 && flight.id !== 0;
  const ids = ((id - flight.id) << 16) >> 16;
  if (ticks > 0) return false;
  if (flight.packet === NONE)
    return ticks < 0 || (hasIds ? ids < 0 : !flight.isAskedFor || isLate(sender, flight, packet));
  if (!hasIds && flight.role !== 'packets' && flight.role !== 'pieces' && isJoinedPiece(flight.packet, packet))
    return true;
  // Receive offload merges only packets whose IDs follow each other.
  if (flight.role === 'merged' && from !== flight.from)
    return !hasIds || ids * payload < ((flight.to - flight.from) | 0);
  if (flight.role === 'resized' || flight.role === 'rest') {
    // Each piece takes one of the IDs that its sender set aside for the whole.
    const size = Math.max(kept.column(flight.packet, Col.Payload), (flight.to - flight.from) | 0);
    const isNumberedAsPiece = hasIds && ids >= 0 && ids * payload < size;
    const isNextOfBurst = flight.role === 'rest' && !hasIds && wasSentSmaller(flight.packet, kept);
    return isNumberedAsPiece || isNextOfBurst || !passesOrigin(flight.packet, packet);
  }
  if (flight.role === 'packets' && isLaterPiece(flight.packet, packet, hasIds ? ids : undefined)) return true;
  for (let row = flight.packet; row !== NONE; row = kept.next(row)) if (packet.passes(row)) return false;
  return true;
}

/** Only its sighting is late: the first point missed it, or on rough clocks the packet after the gap was read too soon. */
const isLate = ({first}: Sender, gap: Flight, packet: Settled): boolean =>
  !passesOrigin(first, packet) || timeAtOrigin(first, packet) < (gap.followedAt ?? Number.NaN);

/** A segment is known to be cut only by its first piece, which a capture may miss. IDs, if any, count its equal parts. */
function isLaterPiece(whole: Kept, packet: Settled, ids: number | undefined): boolean {
  const {kept, seq, payload, protocol} = packet;
  const offset = (seq - kept.column(whole, Col.Seq)) | 0;
  if (protocol !== Proto.Tcp || offset <= 0 || offset + payload > kept.column(whole, Col.Payload)) return false;
  return ids === undefined ? !passesOrigin(whole, packet) : offset % ids === 0 && offset / ids >= payload;
}
