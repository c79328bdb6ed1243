// The list of a sender's unacknowledged data. Data that goes the way of its sender's first packet leaves no record.

import {Proto} from '../../base/protocols.ts';
import {Col, Flag} from '../../packet/row.ts';
import type {Kept, KeptPackets} from '../connections/kept.ts';
import {Sending, type Settled} from '../connections/settled.ts';
import type {Sender} from '../connections/summary.ts';
import {NONE} from '../join/ring.ts';
import {deliveryOf, type Flight, tallyFor, UNSEEN} from './delivery.ts';
import {isBefore} from './ledger.ts';
import {timeAtOrigin} from './origin.ts';
import {startsInTwoSizes} from './repeats.ts';
import {pointsWith, type Sizes} from './sizes.ts';

const MOST_FLIGHTS = 2048;

export const columnOf = ({ring, slot}: Settled, column: Col): number => ring.column(slot, column);

function flightOf(packet: Settled, from: number, to: number, role: Flight['role'], example: Kept): Flight {
  const tick = columnOf(packet, Col.TsVal);
  const id = columnOf(packet, Col.Id);
  const [way, sightings] = example === NONE ? [UNSEEN, 0] : [packet.way, packet.sightings];
  const unit = example === NONE || role === 'rest' ? 0 : packet.protocol === Proto.Tcp ? (to - from) | 0 : 0;
  const isResent = packet.sending === Sending.Resent;
  return {packet: example, from, to, way, sightings, unit, role, tick, id, isResent, isAskedFor: false};
}

/** The index of the first flight that ends after that number. */
export function indexAfter(flights: readonly Flight[], seq: number): number {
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

/** Records that the data from `expected` up to the packet's was never seen, unless a merged frame has shown it. */
export function boardGap(sender: Sender, packet: Settled, expected: number, to: number): void {
  const {flights} = deliveryOf(sender);
  const merged = flights.at(indexAfter(flights, expected));
  const from = merged && !isBefore(expected, merged.from) ? merged.to : expected;
  if (isBefore(from, to))
    board(sender, {...flightOf(packet, from, to, 'packets', NONE), followedAt: timeAtOrigin(sender.first, packet)});
}

/** The packet is a piece that receive offload has put into a frame further on, whose way is then its own. */
export function isMerged({delivery}: Sender, from: number, to: number): boolean {
  const flight = delivery?.flights[indexAfter(delivery.flights, from)];
  return (
    !!flight &&
    (flight.role === 'merged' || flight.role === 'resized') &&
    !isBefore(from, flight.from) &&
    !isBefore(flight.to, to)
  );
}

export function record(sender: Sender, packet: Settled, from: number, to: number, sizes?: Sizes): void {
  const delivery = deliveryOf(sender);
  const {flights} = delivery;
  const {kept} = packet;
  if (flights.length >= MOST_FLIGHTS) return;
  if (sizes?.isSplitAgain) delivery.mergedAt |= pointsWith(packet, sizes.largest);
  else if (sizes) {
    const reached = (from + sizes.furthest) | 0;
    const end = (from + sizes.largest) | 0;
    remove(flights, kept, from, end);
    board(sender, flightOf(packet, from, reached, sizes.isMerged ? 'merged' : 'resized', packet.keep()));
    // If a shorter repeat is what went on, the rest was never cut into pieces.
    const unit = reached !== end && startsInTwoSizes(packet) ? (end - reached) | 0 : 0;
    if (reached !== end) board(sender, {...flightOf(packet, reached, end, 'rest', packet.keep()), unit});
    return;
  }
  const role = packet.sending === Sending.Repeat ? 'pieces' : 'packets';
  if (role === 'pieces' && !sizes) delivery.pieceSightings = Math.max(delivery.pieceSightings, packet.sightings);
  const before = flights[indexAfter(flights, from) - 1];
  const continues = before?.to === from && before.way === packet.way && before.role === role;
  if (continues && before.unit === ((to - from) | 0)) {
    before.to = to;
    before.tick = columnOf(packet, Col.TsVal);
  } else board(sender, flightOf(packet, from, to, role, packet.keep()));
}

/** Takes those numbers out of the flights. What is left of a packet that has been `counted` as lost stays so marked. */
export function remove(flights: Flight[], kept: KeptPackets, from: number, to: number, counted = false): void {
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
export function wholePackets({from: base, to: limit, unit}: Flight, from: number, to: number): [number, number] {
  const first = Math.max(0, (from - base) | 0);
  const last = Math.min((limit - base) | 0, (to - base) | 0);
  if (unit === 0) return [(base + first) | 0, (base + last) | 0];
  const end = Math.min((limit - base) | 0, Math.ceil(last / unit) * unit);
  return [(base + Math.floor(first / unit) * unit) | 0, (base + end) | 0];
}

/** It was seen less often than its like. */
const isShort = ({mostSightings, delivery}: Sender, {role, sightings}: Flight): boolean =>
  role === 'packets' ? sightings < mostSightings : role === 'pieces' && sightings < (delivery?.pieceSightings ?? 0);

/** Ends the flights before `ack`. */
export function land(sender: Sender, packet: Settled, ack: number): void {
  const {delivery} = sender;
  if (!delivery) return;
  const {flights} = delivery;
  const {kept, flags} = packet;
  // On rough clocks, it may come before the packet that it answers, which may be one that was sent again.
  const isEarly = flags & Flag.HasTimestamps && isBefore(sender.tick, columnOf(packet, Col.TsEcr));
  if (flights.length === 0 || isEarly) return;

  for (const flight of flights.splice(0, indexAfter(flights, ack))) {
    if (flight.packet === NONE && flight.role !== 'counted') {
      delivery.unseen++;
      delivery.closedGap = flight;
    } else if (isShort(sender, flight)) {
      const tally = tallyFor(sender, kept, flight, flight.role === 'pieces' ? 'piece' : 'whole');
      tally.arrived += flight.unit ? Math.ceil(((flight.to - flight.from) | 0) / flight.unit) : 1;
      if (tally.packet === NONE) tally.packet = kept.copy(kept, flight.packet);
      delivery.hasShortRepeat ||= flight.isResent;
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
