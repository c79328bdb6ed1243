// Follows numbered data, that of TCP and SCTP, and tells a new transmission from a further sight of an old one.

import {Proto, TcpFlag} from '../../base/protocols.ts';
import {Col, Flag} from '../../packet/row.ts';
import {Sending, type Settled} from '../connections/settled.ts';
import type {Sender} from '../connections/summary.ts';
import {NONE} from '../join/ring.ts';
import {deliveryOf, type Flight} from './delivery.ts';
import {board, columnOf, flightOf, indexAfter, isMerged, record, remove} from './flights.ts';
import {isBefore} from './ledger.ts';
import {isJoinedPiece, passesOrigin, wasSentSmaller} from './origin.ts';
import {countResend} from './resends.ts';
import {sizesOf} from './sizes.ts';

/** `from` and `to` are the numbers of the packet's data, and `expected` that after all the sender's data before it. */
export function followData(sender: Sender, packet: Settled, from: number, to: number, expected: number): void {
  if (packet.entry) Object.assign(packet.entry, {from, to});
  if (isBefore(expected, from)) board(sender, flightOf(packet, expected, from, 'packets', NONE));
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
  const isKeepAlive = !flight && packet.protocol === Proto.Tcp && packet.payload === 1 && !isOwed(sender, packet, to);
  const isSameSending = flight ? isOfSameSending(flight, packet, from) : !passesOrigin(sender.first, packet);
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

/** A keepalive repeats a byte that has arrived, and pushes nothing. */
const isOwed = ({acknowledged}: Sender, {kind}: Settled, to: number): boolean =>
  (kind & TcpFlag.Fin) !== 0 || ((kind & TcpFlag.Psh) !== 0 && isBefore(acknowledged, to));

/** The packet is the one that the flight stands for, seen late or in pieces, and no new transmission. */
function isOfSameSending(flight: Flight, packet: Settled, from: number): boolean {
  const {kept, flags, payload} = packet;
  const ticks = flags & Flag.HasTimestamps ? (columnOf(packet, Col.TsVal) - flight.tick) | 0 : 0;
  const id = columnOf(packet, Col.Id);
  const hasIds = (flags & (Flag.HasId | Flag.Ipv6)) === Flag.HasId && id !== 0 && flight.id !== 0;
  const ids = ((id - flight.id) << 16) >> 16;
  if (ticks > 0) return false;
  if (flight.packet === NONE) return ticks < 0 || (hasIds ? ids < 0 : !flight.isAskedFor);
  if (!hasIds && flight.role !== 'packets' && flight.role !== 'pieces' && isJoinedPiece(flight.packet, packet))
    return true;
  // Receive offload merges only packets whose IDs follow each other.
  if (flight.role === 'merged' && from !== flight.from)
    return !hasIds || ids * payload < ((flight.to - flight.from) | 0);
  if (flight.role === 'resized' || flight.role === 'rest') {
    // Each piece takes one of the IDs that its sender set aside for the whole.
    const isNumberedAsPiece = hasIds && ids >= 0 && ids * payload < kept.column(flight.packet, Col.Payload);
    const isNextOfBurst = flight.role === 'rest' && !hasIds && wasSentSmaller(flight.packet, kept);
    return isNumberedAsPiece || isNextOfBurst || !passesOrigin(flight.packet, packet);
  }
  for (let row = flight.packet; row !== NONE; row = kept.next(row)) if (packet.passes(row)) return false;
  return true;
}
