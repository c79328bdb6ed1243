// Data that is sent again counts as a loss, until the receiver shows that it had arrived.

import {Proto, TcpFlag} from '../../base/protocols.ts';
import {Col, Flag} from '../../packet/row.ts';
import type {Kept, KeptPackets} from '../connections/kept.ts';
import {Sending, type Settled} from '../connections/settled.ts';
import type {Sender} from '../connections/summary.ts';
import {NONE} from '../join/ring.ts';
import {type Blame, countLost, type Delivery, deliveryOf, type Resend, type Tally, tallyFor} from './delivery.ts';
import {columnOf, record, remove, wholePackets} from './flights.ts';
import {chargeData, isBefore, refund} from './ledger.ts';
import {endsAlike} from './origin.ts';
import {longestOf} from './repeats.ts';

const MOST_RESENDS = 256;
/** Microseconds, at the most. */
const DELAYED_ACK = 200_000;
/** Of a sender's timestamps, in microseconds. */
const TICK = 1000;

/** Offload sends a large segment again in several smaller ones, and no record says where the large one ended. */
function continuesResend({delivery, largest}: Sender, from: number, to: number): boolean {
  const resends = delivery?.resends ?? [];
  const whole = resends.findLast(({blames}) => blames.some(({count}) => count > 0));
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

export function countResend(sender: Sender, packet: Settled, from: number, to: number, start: number): Sending {
  const delivery = deliveryOf(sender);
  const {flights, resends} = delivery;
  const {kept, waited, entry} = packet;
  delivery.resent++;
  let end = start;
  while (end < flights.length && isBefore(flights[end].from, to)) end++;
  // A probe may come before a delayed acknowledgement, and a socket that has closed does not say that it had the data.
  const isEarlyProbe = packet.protocol === Proto.Tcp && packet.kind & TcpFlag.Fin && waited < DELAYED_ACK;
  if (end === start && (isEarlyProbe || !isBefore(sender.acknowledged, to))) {
    // The first SYN arrived, but a client that had taken the answer would not try again.
    if (packet.isSyn) return Sending.Resent;
    delivery.needless++;
    delivery.hasLateRepeat ||= !isBefore(sender.acknowledged, to);
    delivery.hasShortRepeat ||= packet.sightings < sender.mostSightings;
    return Sending.Needless;
  }

  const blames: Blame[] = [];
  const blame = (
    tally: Tally,
    example: Kept,
    count: number,
    first = from,
    last = (from + 1) | 0,
    way?: number,
  ): void => {
    // The wait goes to the first packet that it was for.
    const share = blames.length > 0 ? 0 : waited;
    countLost(tally, kept, example, count, share);
    blames.push({tally, count, waited: share, charges: chargeData(packet, tally, count, first, last, way)});
  };
  const replaced = flights.slice(start, end);
  for (const flight of replaced.filter(({role}) => role !== 'counted')) {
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
  const tick = packet.flags & Flag.HasTimestamps ? columnOf(packet, Col.TsVal) : undefined;
  const isOnlySign = replaced.every(
    flight =>
      flight.sightings >= sender.mostSightings ||
      (flight.role !== 'rest' && flight.packet !== NONE && endsAlike(flight.packet, longestOf(sender), kept)),
  );
  if (resends.push({from, to, tick, entry, blames, isOnlySign, isNeedless: false}) > MOST_RESENDS) resends.shift();
  if (resends.length === 1 || isBefore(delivery.resentTo, to)) delivery.resentTo = to;
  remove(flights, kept, from, to, true);
  return Sending.Resent;
}

/** A SYN that was met with another connection's ACK has arrived, so the next try shows no loss. */
export function followsStray(sender: Sender, packet: Settled, strays: number): boolean {
  const delivery = deliveryOf(sender);
  if (strays === delivery.strays) return false;
  delivery.strays = strays;
  delivery.resent++;
  const [from, to] = [packet.seq, (packet.seq + 1) | 0];
  remove(delivery.flights, packet.kept, from, to);
  record(sender, packet, from, to);
  return true;
}

/** Withdraws the losses that this acknowledgement of TCP speaks against. */
export function reviewResends(delivery: Delivery, packet: Settled, ack: number): void {
  const {flags, payload} = packet;
  const sack = columnOf(packet, Col.Sack);
  if (flags & Flag.HasSack && isBefore(sack, ack))
    cameTwice(delivery, sack, (sack + (payload === 0 ? columnOf(packet, Col.SackSize) : 0)) | 0, ack);
  if (!isBefore(delivery.acknowledged, ack)) return;
  if (flags & Flag.HasTimestamps && isBefore(delivery.acknowledged, delivery.resentTo))
    cameBefore(delivery, ack, columnOf(packet, Col.TsEcr));
  delivery.acknowledged = ack;
}

/** A block below the acknowledgement says that the data from `sack` on came twice (RFC 2883), at least to `sackEnd`. */
function cameTwice(delivery: Delivery, sack: number, sackEnd: number, ack: number): void {
  const {resends, acknowledged} = delivery;
  const index = resends.findLastIndex(({from, to}) => !isBefore(sack, from) && isBefore(sack, to));
  if (index < 0) {
    // The repeat was joined with its first sending, so nothing tells how far the block reaches among those after it.
    const mayBeInBlock = ({from, to, blames}: Resend) =>
      !isBefore(from, sack) && !isBefore(ack, to) && blames.every(({waited}) => waited < TICK);
    if (delivery.isBlurred) for (const resend of resends.filter(mayBeInBlock)) withdraw(delivery, resend, false);
    return;
  }
  const [repeated] = resends.splice(index, 1);
  withdraw(delivery, repeated, true);
  // One block covers all that the receiver merged. What it had acknowledged before they came, it did not need.
  let end = repeated.to;
  for (const next of resends.slice(index)) {
    if (next.from !== end || (isBefore(sackEnd, next.to) && isBefore(acknowledged, next.to))) break;
    withdraw(delivery, next, true);
    end = next.to;
  }
  if (end !== repeated.to) withdrawBurst(delivery, repeated);
}

/** A receiver that takes in several repeats at once reports only the last block, so the rest of that burst proves no loss. */
function withdrawBurst(delivery: Delivery, {tick = Number.NaN}: Resend): void {
  for (const resend of delivery.resends) {
    const isOfBurst = resend.tick !== undefined && Math.abs(resend.tick - tick) <= 1;
    if (!isOfBurst || !resend.isOnlySign || resend.blames.length === 0) continue;
    withdraw(delivery, resend, false);
    delivery.isBlurred = true;
  }
}

/** An acknowledgement that echoes a time before the data was sent again answers the first sending (RFC 3522). */
function cameBefore(delivery: Delivery, ack: number, echo: number): void {
  const {resends, acknowledged} = delivery;
  const covered = resends.filter(({to}) => isBefore(acknowledged, to) && !isBefore(ack, to));
  if (!covered.every(({tick}) => tick !== undefined && isBefore(echo, tick))) return;
  for (const resend of covered.filter(({isOnlySign}) => !isOnlySign)) {
    resend.isUnsure = true;
    for (const {tally, count} of resend.blames) tally.unsure += count;
  }
  for (const resend of covered.filter(({isOnlySign, isNeedless}) => isOnlySign && !isNeedless)) {
    // The echo is that of the first segment that is acknowledged, and leaves open what became of those behind it.
    const isFirst = !isBefore(acknowledged, resend.from);
    withdraw(delivery, resend, isFirst);
    delivery.isBlurred ||= !isFirst;
  }
}

function withdraw(delivery: Delivery, resend: Resend, isNeedless: boolean): void {
  for (const {tally, count, waited, charges} of resend.blames) {
    charges.forEach(refund);
    tally.lost -= count;
    if (resend.isUnsure) tally.unsure -= count;
    tally.waited -= waited;
  }
  resend.blames = [];
  if (!isNeedless || resend.isNeedless) return;
  resend.isNeedless = true;
  delivery.needless++;
  if (resend.entry) resend.entry.sending = Sending.Needless;
}
