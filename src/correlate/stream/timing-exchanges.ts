// Counts and times a connection's exchanges: each a request and its answer.

import {Proto} from '../../base/protocols.ts';
import type {Settled} from '../connections/settled.ts';
import type {Timing} from './timing.ts';

/** Microseconds. */
export const enum Gap {
  /** A program reacts within this. */
  Prompt = 100_000,
  /** Worth a note. */
  Long = 200_000,
  /** As likely a timer as work. */
  Timer = 5_000_000,
}

export const enum Turn {
  Nobody,
  Client,
  Server,
}

/** A long silence of the server, which its data ended. */
export type Wait = {
  readonly length: number;
  /** When it began. */
  readonly at: number;
  /** It followed what can only have been a request. */
  readonly isAskedFor: boolean;
  /** The server had acknowledged the request, so the way there was not what took the time. */
  readonly isAcknowledged: boolean;
};

export class Exchanges {
  exchanges = 0;
  slowest = 0;
  /** A sample of their times, from the second exchange on. */
  sample: number[] | null = null;
  /** Those in which the server was slow. */
  slow: {readonly count: number; readonly longest: Wait} | null = null;
  /** DNS and ping: the open questions, by their latest tries. */
  asked: {readonly id: number; readonly time: number; readonly arrival: number}[] | null = null;

  /** All else: who sent data last, and how much since the turn passed. */
  turn: Turn = Turn.Nobody;
  bytes = 0;
  /** The client's latest data may have been a mere reaction, such as the answer to a ping. */
  isReaction = false;
  /** The server's long silences since the last certain request. */
  silences = 0;
  /** The exchange in progress: when its request ended, and how long it has taken; -1 before any answer. */
  askedAt = Number.NaN;
  took = -1;
  /** A silence that only what follows can show to have been slowness, with the bytes since and when they arrived. */
  late: (Wait & {bytes: number; arrival: number}) | null = null;
  /** The latest acknowledgement from the end whose turn it is not, and how long after the cursor it arrived; -1 if none has. */
  ack = 0;
  ackedAfter = -1;
  /** What the server's latest data acknowledged. */
  answered = 0;
}

const SAMPLE = 63;
const MOST_ASKED = 64;

export function countExchange(timing: Exchanges, took: number): void {
  const count = ++timing.exchanges;
  if (count > 1) {
    timing.sample ??= [timing.slowest];
    // Reservoir sampling, with a draw that is the same in every run.
    const index = count <= SAMPLE ? count - 1 : (Math.imul(count, 0x9e3779b1) >>> 0) % count;
    if (index < SAMPLE) timing.sample[index] = took;
  }
  if (took > timing.slowest) timing.slowest = took;
}

export function countSlow(timing: Exchanges, wait: Wait): void {
  const {count, longest} = timing.slow ?? {count: 0, longest: wait};
  timing.slow = {count: count + 1, longest: wait.length > longest.length ? wait : longest};
}

export function timeQuestion(timing: Timing, {seq: id, time, arrival}: Settled): void {
  timing.asked ??= [];
  if (timing.asked.push({id, time, arrival}) > MOST_ASKED) timing.asked.shift();
}

export function timeAnswer(timing: Timing, packet: Settled, gap: number): void {
  const asked = timing.asked ?? [];
  let index = asked.length - 1;
  while (index >= 0 && asked[index].id !== packet.seq) index--;
  if (index < 0) return;
  const {time, arrival} = asked[index];
  for (; index >= 0; index--) if (asked[index].id === packet.seq) asked.splice(index, 1);
  countExchange(timing, Math.max(0, packet.arrival - time));
  // The kernel answers an echo, so no program is to blame for a late one.
  if (packet.protocol !== Proto.Udp) {
    timing.network += gap;
    return;
  }
  timing.server += gap;
  const length = packet.time - arrival;
  if (length >= Gap.Long) countSlow(timing, {length, at: arrival, isAskedFor: true, isAcknowledged: false});
}
