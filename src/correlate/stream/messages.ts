// What the ends said to each other, as far as Col.Message tells. Names and paths stay in the frames.
import {Proto, TcpFlag} from '../../base/protocols.ts';
import {codeIn, Said, saidIn, Wanted, wantedIn} from '../../packet/application/message.ts';
import {CLOSE_NOTIFY} from '../../packet/application/tls.ts';
import {Col, Flag} from '../../packet/row.ts';
import {type Analyser, Sending, type Settled} from '../connections/settled.ts';
import type {Summary} from '../connections/summary.ts';
import {NONE} from '../join/ring.ts';
import {type DnsLog, followDns} from './messages-dns.ts';
import {NEVER, noteTime, noteTransit} from './messages-first.ts';
import {type FramePlace, placeOf} from './messages-place.ts';

export type HttpLog = {
  readonly kind: 'http';
  requests: number;
  first: FramePlace | null;
  /** Each status, and then how often it came. */
  statuses: number[];
  /** The first 5xx, and its request if that is certain. */
  error: {readonly status: number; readonly request: FramePlace | null} | null;
  /** The latest request, what it acknowledged (null if that is not known), and how many came since the last status. */
  latest: FramePlace | null;
  latestAck: number | null;
  pending: number;
  /** Of the latest status. */
  seq: number | null;
};

export type TlsLog = {
  readonly kind: 'tls';
  hello: FramePlace | null;
  /** The first in clear, but for the one that just closes. */
  alert: {readonly description: number; readonly byClient: boolean} | null;
};

/** The first protocol that a connection is seen to speak is the one that is followed. */
export type Messages = HttpLog | TlsLog | DnsLog | null;

const MOST_STATUSES = 32;

export const isServerError = (status: number): boolean => status >= 500 && status < 600;

export class MessageReader implements Analyser {
  packet(summary: Summary, byClient: boolean, packet: Settled): void {
    const {protocol} = packet;
    const {first, start} = summary;
    if (first.answered === NEVER || first.asked === NEVER) followOpening(summary, byClient, packet);
    if (protocol !== Proto.Udp && (protocol !== Proto.Tcp || (packet.payload === 0 && packet.flags & Flag.HasPayload)))
      return;
    const seen = bestSighting(packet);
    if (seen === NONE) return;
    const message = packet.ring.column(seen, Col.Message);
    const said = saidIn(message);
    if (said === Said.ProxyHeader) {
      if (byClient && summary.client.bytes <= packet.payload) first.header ??= placeOf(packet, seen);
    } else if (said >= Said.DnsQuery) {
      summary.messages ??= {kind: 'dns', asks: [], forgotten: 0};
      if (summary.messages.kind === 'dns') followDns(summary.messages, byClient, packet, seen);
    } else if (said >= Said.TlsHello) {
      summary.messages ??= {kind: 'tls', hello: null, alert: null};
      if (summary.messages.kind === 'tls') followTls(summary.messages, byClient, packet, seen);
    } else {
      summary.messages ??= newHttpLog();
      if (summary.messages.kind !== 'http') return;
      // A PROXY header may go ahead of the request that it is for.
      if (said === Said.HttpRequest && summary.messages.requests === 0 && first.answered === NEVER)
        noteTime(first, 'asked', start, packet);
      if (said === Said.HttpRequest) followRequest(summary.messages, packet, seen);
      else followStatus(summary.messages, packet, codeIn(message));
    }
  }
}

function followOpening({first, start, client, server}: Summary, byClient: boolean, packet: Settled): void {
  if (byClient && client.packets === 1) noteTransit(first, packet);
  if (!byClient && first.accepted === NEVER && packet.kind & TcpFlag.Syn) noteTime(first, 'accepted', start, packet);
  const what = byClient ? 'asked' : 'answered';
  if (packet.payload === 0 || first[what] !== NEVER) return;
  noteTime(first, what, start, packet);
  const sender = byClient ? client : server;
  if (packet.flags & Flag.HasSeq && sender.counting && ((packet.seq - sender.start) | 0) > 1) first.isLate = true;
}

const newHttpLog = (): HttpLog => ({
  kind: 'http',
  requests: 0,
  first: null,
  statuses: [],
  error: null,
  latest: null,
  latestAck: null,
  pending: 0,
  seq: null,
});

/** One that is cut short, or is text, may show less than another. */
function bestSighting({ring, slot}: Settled): number {
  let best = NONE;
  for (let seen = slot; seen !== NONE; seen = ring.next(seen)) {
    const message = ring.column(seen, Col.Message);
    if (message === 0) continue;
    const isDns = saidIn(message) === Said.DnsQuery || saidIn(message) === Said.DnsResponse;
    if (!isDns || wantedIn(message) !== Wanted.Unknown) return seen;
    if (best === NONE) best = seen;
  }
  return best;
}

function followTls(log: TlsLog, byClient: boolean, packet: Settled, seen: number): void {
  const message = packet.ring.column(seen, Col.Message);
  if (saidIn(message) === Said.TlsHello) log.hello ??= placeOf(packet, seen);
  else if (codeIn(message) !== CLOSE_NOTIFY) log.alert ??= {description: codeIn(message), byClient};
}

function followRequest(log: HttpLog, packet: Settled, seen: number): void {
  if (packet.sending !== Sending.Fresh && log.requests > 0) return;
  log.requests++;
  log.pending++;
  log.latest = placeOf(packet, seen);
  log.latestAck = packet.acknowledges ? packet.ack : null;
  log.first ??= log.latest;
}

function followStatus(log: HttpLog, {flags, seq, sending}: Settled, status: number): void {
  // One that is sent again counts if no capture saw its first try.
  const hasSeq = (flags & Flag.HasSeq) !== 0;
  const isNew = hasSeq && log.seq !== null ? ((seq - log.seq) | 0) > 0 : sending === Sending.Fresh;
  if (!isNew && log.statuses.length > 0) return;
  log.seq = hasSeq ? seq : null;

  const {statuses} = log;
  let at = 0;
  while (at < statuses.length && statuses[at] !== status) at += 2;
  if (at < statuses.length) statuses[at + 1]++;
  else if (at < 2 * MOST_STATUSES) log.statuses = statuses.concat(status, 1);

  if (isServerError(status) && !log.error) {
    const followsRequest = log.pending === 1 && (!hasSeq || log.latestAck === null || log.latestAck === seq);
    log.error = {status, request: followsRequest ? log.latest : null};
  }
  // After "100 Continue" the answer is still to come, though no longer at the number that the request acknowledged.
  if (status < 200) log.latestAck = null;
  else log.pending = 0;
}
