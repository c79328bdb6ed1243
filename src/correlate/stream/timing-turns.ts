// Finds exchanges from direction, size and timing alone, so that encryption does not hide them.

import {Proto} from '../../base/protocols.ts';
import {Sending, type Settled} from '../connections/settled.ts';
import type {Summary} from '../connections/summary.ts';
import type {Timing} from './timing.ts';
import {countExchange, countSlow, Gap, Turn} from './timing-exchanges.ts';

const enum Bytes {
  /** A ping, in TLS. */
  Tiny = 48,
  /** A few control frames: SETTINGS and WINDOW_UPDATE, or GOAWAY and close_notify. */
  Control = 100,
  /** TLS session tickets, which come in the first exchanges. */
  Tickets = 1200,
}
const OPENING_EXCHANGES = 3;
/** Microseconds in which a kernel sends what an acknowledgement made room for. */
const AT_ONCE = 2000;

/** An alert, and HTTP/2's acknowledgement of SETTINGS, WINDOW_UPDATE, PING and the last two together: bare, in TLS 1.3 and in 1.2. */
const CONTROL_SIZES = new Set([2, 9, 13, 17, 30].flatMap(size => [size, size + 22, size + 29]));

export function hearAcknowledgement(timing: Timing, byClient: boolean, packet: Settled): void {
  const isNews = timing.ackedAfter < 0 || (packet.protocol === Proto.Tcp && ((packet.ack - timing.ack) | 0) > 1);
  if (!isNews || timing.turn !== (byClient ? Turn.Server : Turn.Client)) return;
  timing.ack = packet.ack;
  timing.ackedAfter = Math.max(0, packet.arrival - timing.cursor);
}

/** `gap` is the time before the packet that is not yet accounted for. */
export function takeTurn(summary: Summary, byClient: boolean, packet: Settled, gap: number): void {
  const {timing} = summary;
  const beyond = byClient ? timing.beyondClient : timing.beyondServer;
  const goesOn = timing.turn === (byClient ? Turn.Client : Turn.Server);
  const awaitedAck = goesOn && timing.ackedAfter >= 0 && gap - timing.ackedAfter <= 1.25 * beyond + AT_ONCE;
  if (packet.sending === Sending.Resent) {
    if (goesOn && !byClient) prolongAnswer(timing, packet);
  } else {
    const onNetwork = awaitedAck ? gap : goesOn ? 0 : Math.min(gap, beyond + lateAcknowledgement(timing, byClient));
    timing.network += onNetwork;
    if (byClient) clientSends(summary, packet, gap - onNetwork);
    else serverSends(summary, packet, gap - onNetwork);
  }
  timing.ackedAfter = -1;
}

/** A request that is acknowledged later than any delayed ACK would be was held up on its way. */
function lateAcknowledgement({ackedAfter, beyondServer}: Timing, byClient: boolean): number {
  const delay = ackedAfter - beyondServer;
  return !byClient && delay > Gap.Long + Gap.Prompt ? delay : 0;
}

function clientSends({timing, client, server, opened}: Summary, packet: Settled, gap: number): void {
  const {turn, late} = timing;
  const {payload} = packet;
  if (turn === Turn.Client ? gap < Gap.Long || !timing.isReaction : turn === Turn.Nobody) timing.client += gap;
  // On rough clocks an answer may come just before its request.
  if (turn === Turn.Server && packet.acknowledges && server.counting && timing.answered === client.next) return;

  const followsPush = timing.silences > 0 && !late?.isAskedFor && payload <= Bytes.Tiny;
  const mayReact = turn === Turn.Client ? timing.isReaction : turn === Turn.Server || !opened;
  timing.isReaction = mayReact && gap < Gap.Prompt && (followsPush || CONTROL_SIZES.has(payload));
  if (!timing.isReaction) timing.silences = 0;
  const answerGoesOn = timing.isReaction && late && late.bytes > Bytes.Tiny;
  if (!answerGoesOn) endExchange(timing, false);
  timing.bytes = payload + (turn === Turn.Client && gap < Gap.Long ? timing.bytes : 0);
  timing.turn = Turn.Client;
  if (!timing.late) timing.askedAt = packet.time;
}

function serverSends({timing, client, opened}: Summary, packet: Settled, gap: number): void {
  const {turn} = timing;
  const unseen = packet.acknowledges && client.counting ? (packet.ack - client.next - Number(client.finished)) | 0 : 0;
  // It left before the request had arrived, so it is no answer to that.
  if (unseen < -1 && turn === Turn.Client) return;
  timing.answered = packet.ack;
  if (unseen > 1 || (turn === Turn.Nobody && !opened)) {
    // The request was not seen, so neither is it known when it came.
    endExchange(timing, false);
    timing.askedAt = Number.NaN;
    timing.silences = 1;
  } else if (gap < Gap.Long) timing.server += gap;
  else endSilence(timing, packet, gap);
  timing.bytes = packet.payload + (turn === Turn.Server ? timing.bytes : 0);
  timing.turn = Turn.Server;
  if (timing.late) timing.late.bytes += packet.payload;
  prolongAnswer(timing, packet);
}

/** The first long silence may be slowness, unless an answer had come before it. Several are a stream. */
function endSilence(timing: Timing, {time, arrival, payload}: Settled, length: number): void {
  const {turn, bytes} = timing;
  const isHeartbeat = turn === Turn.Client && length >= Gap.Timer && payload === bytes && payload <= Bytes.Tiny;
  const prelude = timing.exchanges < OPENING_EXCHANGES ? Bytes.Tickets : Bytes.Control;
  if (timing.silences++ === 0 && !isHeartbeat && (turn !== Turn.Server || (timing.exchanges > 0 && bytes <= prelude))) {
    const isAskedFor = turn === Turn.Client && !timing.isReaction;
    const isAcknowledged = turn !== Turn.Client || timing.ackedAfter >= 0;
    timing.late = {length, at: time - length, isAskedFor, isAcknowledged, bytes: 0, arrival};
    return;
  }
  if (!timing.late?.isAskedFor) timing.late = null;
  endExchange(timing, false);
  timing.askedAt = Number.NaN;
}

function prolongAnswer(timing: Timing, {arrival}: Settled): void {
  if (timing.late) timing.late.arrival = arrival;
  else if (!Number.isNaN(timing.askedAt)) timing.took = Math.max(timing.took, arrival - timing.askedAt, 0);
}

/** A little data after a silence, which nothing clearly asked for, is a keep-alive or, from a server that `closes`, a goodbye. */
export function endExchange(timing: Timing, closes: boolean): void {
  const {late} = timing;
  if (late && (late.isAskedFor || late.bytes > (closes ? Bytes.Control : Bytes.Tiny))) {
    timing.server += late.length;
    timing.took = late.arrival - (timing.askedAt || late.at);
    countSlow(timing, late);
  }
  if (timing.took >= 0) countExchange(timing, timing.took);
  timing.took = -1;
  timing.late = null;
}
