// Follows numbered data, that of TCP and SCTP, until it is acknowledged or sent again. Data that goes the way of its
// sender's first packet leaves no record.

import {Proto, TcpFlag} from '../../base/protocols.ts';
import {Col, Flag} from '../../packet/row.ts';
import type {Kept, KeptPackets} from '../connections/kept.ts';
import {Sending, type Settled} from '../connections/settled.ts';
import type {Sender} from '../connections/summary.ts';
import {NONE} from '../join/ring.ts';
import {countLost, type Delivery, deliveryOf, type Flight, type Tally, tallyFor, UNSEEN} from './delivery.ts';
import {chargeData, isBefore, refund} from './ledger.ts';
import {type Sizes, sizesOf} from './sizes.ts';

const MOST_FLIGHTS = 2048;
const MOST_RESENDS = 256;
/** Microseconds, at the most. */
const DELAYED_ACK = 200_000;

const columnOf = ({ring, slot}: Settled, column: Col): number => ring.column(slot, column);

/** `from` and `to` are the numbers of the packet's data, and `expected` that after all the sender's data before it. */
export function followData(sender: Sender, packet: Settled, from: number, to: number, expected: number): void {
  if (packet.entry) Object.assign(packet.entry, {from, to});
  if (isBefore(expected, from)) board(sender, flightOf(packet, expected, from, 'packets', NONE));
  const sizes = packet.flags & Flag.Resized && packet.protocol === Proto.Tcp ? sizesOf(packet) : undefined;
  const end = sizes?.isMerged ? (from + sizes.largest) | 0 : to;
  if (isBefore(from, expected))
    packet.sending = judgeOld(sender, packet, from, isBefore(end, expected) ? end : expected);
  const isUsual = packet.way === sender.firstWay && sender.widest === NONE && !(packet.flags & Flag.Resized);
  const addsNothing = packet.sending === Sending.Needless || isMerged(sender, from, to);
  if (!isUsual && !addsNothing && isBefore(sender.acknowledged, to)) record(sender, packet, from, to, sizes);
}

function flightOf(packet: Settled, from: number, to: number, role: Flight['role'], example: Kept): Flight {
  const tick = columnOf(packet, Col.TsVal);
  const id = columnOf(packet, Col.Id);
  const [way, sightings] = example === NONE ? [UNSEEN, 0] : [packet.way, packet.sightings];
  const unit = example === NONE || role === 'rest' ? 0 : packet.protocol === Proto.Tcp ? (to - from) | 0 : 0;
  const isResent = packet.sending === Sending.Resent;
  return {packet: example, from, to, way, sightings, unit, role, tick, id, isResent, isAskedFor: false};
}

/** The index of the first flight that ends after that number. */
function indexAfter(flights: readonly Flight[], seq: number): number {
  let low = 0;
  let high = flights.length;
  while (low < high) {
    const middle = (low + high) >> 1;
    if (isBefore(seq, flights[middle].to)) high = middle;
    else low = middle + 1;
  }
  return low;
}

function board(sender: Sender, flight: Flight): void {
  const {flights} = deliveryOf(sender);
  if (flights.length < MOST_FLIGHTS || flight.packet !== NONE)
    flights.splice(indexAfter(flights, flight.from), 0, flight);
}

/** The packet is a piece that receive offload has put into a frame further on, whose way is then its own. */
function isMerged({delivery}: Sender, from: number, to: number): boolean {
  const flight = delivery?.flights[indexAfter(delivery.flights, from)];
  return (
    !!flight &&
    (flight.role === 'merged' || flight.role === 'resized') &&
    !isBefore(from, flight.from) &&
    !isBefore(flight.to, to)
  );
}

function record(sender: Sender, packet: Settled, from: number, to: number, sizes?: Sizes): void {
  const {flights} = deliveryOf(sender);
  const {kept} = packet;
  if (flights.length >= MOST_FLIGHTS) return;
  if (sizes && !sizes.isSplitAgain) {
    const reached = (from + sizes.furthest) | 0;
    const end = (from + sizes.largest) | 0;
    remove(flights, kept, from, end);
    board(sender, flightOf(packet, from, reached, sizes.isMerged ? 'merged' : 'resized', packet.keep()));
    if (reached !== end) board(sender, flightOf(packet, reached, end, 'rest', packet.keep()));
    return;
  }
  const role = packet.sending === Sending.Repeat ? 'pieces' : 'packets';
  const before = flights[indexAfter(flights, from) - 1];
  const continues = before?.to === from && before.way === packet.way && before.role === role;
  if (continues && before.unit === ((to - from) | 0)) {
    before.to = to;
    before.tick = columnOf(packet, Col.TsVal);
  } else board(sender, flightOf(packet, from, to, role, packet.keep()));
}

/** Takes those numbers out of the flights. What is left of a packet that has been `counted` as lost stays so marked. */
function remove(flights: Flight[], kept: KeptPackets, from: number, to: number, counted = false): void {
  for (let index = indexAfter(flights, from); index < flights.length && isBefore(flights[index].from, to); ) {
    const flight = flights[index];
    const [start, end] = counted ? wholePackets(flight, from, to) : [from, to];
    const bounds = [
      [flight.from, start, flight.role],
      [start, from, 'counted'],
      [to, end, 'counted'],
      [end, flight.to, flight.role],
    ] as const;
    const parts = bounds.flatMap(([first, last, role]) =>
      isBefore(first, last) ? {...flight, from: first, to: last, role, packet: kept.copy(kept, flight.packet)} : [],
    );
    kept.release(flight.packet);
    flights.splice(index, 1, ...parts);
    index += parts.length;
  }
}

/** The numbers of the flight's packets that hold some of these. */
function wholePackets({from: base, to: limit, unit}: Flight, from: number, to: number): [number, number] {
  const first = Math.max(0, (from - base) | 0);
  const last = Math.min((limit - base) | 0, (to - base) | 0);
  if (unit === 0) return [(base + first) | 0, (base + last) | 0];
  const end = Math.min((limit - base) | 0, Math.ceil(last / unit) * unit);
  return [(base + Math.floor(first / unit) * unit) | 0, (base + end) | 0];
}

/** Data that has been seen before, or that fills a gap. */
function judgeOld(sender: Sender, packet: Settled, from: number, to: number): Sending {
  const flights = sender.delivery?.flights ?? [];
  const index = indexAfter(flights, from);
  const flight = index < flights.length && isBefore(flights[index].from, to) ? flights[index] : undefined;
  const isKeepAlive = !flight && packet.protocol === Proto.Tcp && packet.payload === 1 && !(packet.kind & TcpFlag.Fin);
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

/** The packet was seen where the other began, and in the same state. */
function passesOrigin(other: Kept, packet: Settled): boolean {
  const {kept} = packet;
  let origin = other;
  for (let row = other; row !== NONE; row = kept.next(row))
    if (kept.column(row, Col.Ttl) > kept.column(origin, Col.Ttl)) origin = row;
  return packet.passes(origin);
}

/** The packet is the one that the flight stands for, seen late or in pieces, and no new transmission. */
function isOfSameSending(flight: Flight, packet: Settled, from: number): boolean {
  const {kept, flags, payload} = packet;
  const ticks = flags & Flag.HasTimestamps ? (columnOf(packet, Col.TsVal) - flight.tick) | 0 : 0;
  const id = columnOf(packet, Col.Id);
  const hasIds = (flags & (Flag.HasId | Flag.Ipv6)) === Flag.HasId && id !== 0 && flight.id !== 0;
  const ids = ((id - flight.id) << 16) >> 16;
  if (ticks > 0) return false;
  if (flight.packet === NONE) return ticks < 0 || (hasIds ? ids < 0 : !flight.isAskedFor);
  // Receive offload merges only packets whose IDs follow each other.
  if (flight.role === 'merged' && from !== flight.from)
    return !hasIds || ids * payload < ((flight.to - flight.from) | 0);
  if (flight.role === 'resized' || flight.role === 'rest') {
    // Each piece takes one of the IDs that its sender set aside for the whole.
    const isNumberedAsPiece = hasIds && ids >= 0 && ids * payload < kept.column(flight.packet, Col.Payload);
    return isNumberedAsPiece || !passesOrigin(flight.packet, packet);
  }
  for (let row = flight.packet; row !== NONE; row = kept.next(row)) if (packet.passes(row)) return false;
  return true;
}

/** Offload sends a large segment again in several smaller ones, and no record says where the large one ended. */
function continuesResend({delivery, largest}: Sender, from: number, to: number): boolean {
  const resends = delivery?.resends ?? [];
  const whole = resends.findLast(({count}) => count > 0);
  return !!whole && resends.at(-1)?.to === from && ((to - whole.from) | 0) <= largest;
}

/** Without IP IDs, what is sent again within one tick of the sender's clock is joined with the packet before it. */
function sendingsIn(packet: Kept, first: Kept, kept: KeptPackets): number {
  if (packet === NONE || !(kept.column(packet, Col.Flags) & Flag.Ipv6)) return 1;
  const timesAtStart = (one: Kept): number => {
    let count = 0;
    for (let row = one; row !== NONE; row = kept.next(row))
      if ([Col.Point, Col.Ttl, Col.Payload].every(column => kept.column(row, column) === kept.column(one, column)))
        count++;
    return count;
  };
  const startsAlike = kept.column(packet, Col.Point) === kept.column(first, Col.Point);
  return startsAlike ? Math.max(1, Math.floor(timesAtStart(packet) / timesAtStart(first))) : 1;
}

function countResend(sender: Sender, packet: Settled, from: number, to: number, start: number): Sending {
  const delivery = deliveryOf(sender);
  const {flights, resends} = delivery;
  const {kept, waited} = packet;
  delivery.resent++;
  let end = start;
  while (end < flights.length && isBefore(flights[end].from, to)) end++;
  // A probe may come before a delayed acknowledgement, and a socket that has closed does not say that it had the data.
  const isEarlyProbe = packet.protocol === Proto.Tcp && packet.kind & TcpFlag.Fin && waited < DELAYED_ACK;
  if (end === start && (isEarlyProbe || !isBefore(sender.acknowledged, to))) {
    delivery.needless++;
    return Sending.Needless;
  }

  const blame = (
    tally: Tally,
    example: Kept,
    count: number,
    first = from,
    last = (from + 1) | 0,
    way?: number,
  ): void => {
    // The wait goes to the first packet that it was for.
    const share = resends.at(-1)?.serial === delivery.resent ? 0 : waited;
    countLost(tally, kept, example, count, share);
    const charges = chargeData(packet, tally, count, first, last, way);
    const resend = {
      serial: delivery.resent,
      from,
      to,
      way: tally.way,
      count,
      waited: share,
      entry: packet.entry,
      charges,
    };
    if (resends.push(resend) > MOST_RESENDS) resends.shift();
  };
  for (const flight of flights.slice(start, end).filter(({role}) => role !== 'counted')) {
    const [first, last] = wholePackets(flight, from, to);
    const tally = tallyFor(sender, kept, flight, flight.role === 'rest' ? 'rest' : 'whole');
    if (tally.lost === 0) tally.seq = first;
    const packets = flight.unit ? Math.ceil(((last - first) | 0) / flight.unit) : 1;
    blame(tally, flight.packet, packets * sendingsIn(flight.packet, sender.first, kept), first, last, flight.way);
  }
  if (end === start) {
    // The first packet may be a SYN, which rules treat otherwise.
    const own = packet.way === sender.firstWay ? packet.keep() : NONE;
    const tally = tallyFor(sender, kept, {way: sender.firstWay, sightings: sender.firstSightings});
    blame(tally, own === NONE ? sender.first : own, Number(!continuesResend(sender, from, to)));
    kept.release(own);
  }
  remove(flights, kept, from, to, true);
  return Sending.Resent;
}

/** The sender's peer acknowledges everything before `ack`. */
export function followAcknowledgement(sender: Sender, packet: Settled, ack: number): void {
  const {delivery} = sender;
  if (!delivery) return;
  const {flights} = delivery;
  const {kept, flags} = packet;
  if (packet.protocol === Proto.Tcp && flags & Flag.HasSack) withdraw(delivery, columnOf(packet, Col.Sack), ack);
  // On rough clocks, it may come before the packet that it answers, which may be one that was sent again.
  const isEarly = flags & Flag.HasTimestamps && isBefore(sender.tick, columnOf(packet, Col.TsEcr));
  if (flights.length === 0 || isEarly) return;

  for (const flight of flights.splice(0, indexAfter(flights, ack))) {
    if (flight.packet === NONE) delivery.unseen += Number(flight.role !== 'counted');
    else if (flight.role === 'packets' && flight.sightings < sender.mostSightings) {
      const tally = tallyFor(sender, kept, flight);
      tally.arrived += flight.unit ? Math.ceil(((flight.to - flight.from) | 0) / flight.unit) : 1;
      if (tally.packet === NONE) tally.packet = kept.copy(kept, flight.packet);
    }
    kept.release(flight.packet);
  }
  const [open] = flights;
  if (!open || isBefore(ack, open.from)) return;
  open.isAskedFor = open.from === ack;
  const [start] = wholePackets(open, ack, (ack + 1) | 0);
  if (open.role === 'packets' && open.unit > 0 && start !== open.from && open.sightings < sender.mostSightings)
    tallyFor(sender, kept, open).arrived += ((start - open.from) | 0) / open.unit;
  open.from = start;
}

/** A block below the acknowledgement says that this data came twice (RFC 2883). */
function withdraw(delivery: Delivery, sack: number, ack: number): void {
  const {resends, tallies} = delivery;
  const repeated = isBefore(sack, ack) && resends.findLast(({from, to}) => !isBefore(sack, from) && isBefore(sack, to));
  if (!repeated) return;
  const start = resends.findIndex(({serial}) => serial === repeated.serial);
  delivery.needless++;
  if (repeated.entry) repeated.entry.sending = Sending.Needless;
  for (const {way, count, waited, charges} of resends.splice(start, resends.indexOf(repeated) + 1 - start)) {
    charges.forEach(refund);
    const tally = tallies.find(one => one.way === way && one.lost > 0);
    if (tally) {
      tally.lost = Math.max(0, tally.lost - count);
      tally.waited = Math.max(0, tally.waited - waited);
    }
  }
}
