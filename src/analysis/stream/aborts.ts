// Whether a reset cut anything short. Many programs end every connection with one.

import {groupBy, memo} from '../../base/maps.ts';
import {Proto, TcpFlag} from '../../base/protocols.ts';
import {Gap} from '../../correlate/stream/timing-exchanges.ts';
import type {Summary, Traffic} from '../../correlate/traffic.ts';
import type {Connection} from '../explain/connection.ts';

export type Aborted = NonNullable<Summary['closing']['abort']>;

/** `bytes` are those of the request, of the transfer so far, or of what the server sent `late`, after a silence. */
export type Harm = {readonly what: 'request' | 'upload' | 'download' | 'late'; readonly bytes: number};

/** Bytes in one direction. A health check's answer is shorter, and may still be on its way when the check ends. */
const TRANSFER = 16_384;
/** A close_notify in TLS 1.3, and in TLS 1.2 with AES-GCM. */
const CLOSE_NOTIFY_SIZES = [24, 31];
/** Bytes. A close_notify with CBC, or the bookkeeping of HTTP/2, takes no more. */
const FAREWELL = 85;
/** PostgreSQL's and MySQL's take five. */
const GOODBYE = 5;
/** Microseconds. A client that resets sooner after its last words expected no answer to them. */
const GIVING_UP = 200_000;
const SECOND = 1e6;

export const endName = (byClient: boolean): 'client' | 'server' => (byClient ? 'client' : 'server');

/** The client answered the SYN-ACK with a reset. */
export const endsHandshake = ({opened, proceeded, server, closing: {abort}}: Summary): boolean =>
  opened && !proceeded && server.packets > 0 && abort?.byClient === true;

/** Long before the reset, the client last sent a control frame, or one of many messages that it awaited no answer to. */
function wasIdle({timing, client}: Summary, {turn, waited, byClient}: Aborted): boolean {
  // `timing.bytes` are those since the client's last pause.
  const isOneWay = waited > (byClient ? GIVING_UP : Gap.Timer) && 2 * timing.bytes < turn;
  return client.acknowledged === client.next && (isOneWay || (waited > Gap.Timer && timing.isReaction));
}

/** A few bytes of an unknown protocol may have needed no answer, unless the server met more than a goodbye with its reset. */
export const mayBeFarewell = ({server, messages}: Summary, {turn, byClient, waited}: Aborted): boolean =>
  turn > 0 && turn <= FAREWELL && server.bytes > 0 && !messages && (byClient || waited > Gap.Timer || turn <= GOODBYE);

function isRequest(summary: Summary, abort: Aborted): boolean {
  const {turn, peerHadFinished, senderHadFinished} = abort;
  const speaks = summary.messages?.kind;
  if (turn <= 0 || speaks === 'http') return turn > 0;
  if (wasIdle(summary, abort)) return false;
  if (summary.server.bytes === 0) return true;
  const most = speaks === 'tls' || peerHadFinished || senderHadFinished ? FAREWELL : 0;
  return turn > most && !CLOSE_NOTIFY_SIZES.includes(turn);
}

function isInFlight({summary, traffic}: Connection, abort: Aborted, byClient: boolean): boolean {
  const {next, acknowledged} = byClient ? summary.client : summary.server;
  const [{ack, kind, protocol}] = traffic.sightings(abort.packet);
  const acknowledgesAll =
    protocol === Proto.Tcp && abort.byClient !== byClient && (kind ?? 0) & TcpFlag.Ack && ack === next >>> 0;
  return ((next - acknowledged) | 0) > 0 && !acknowledgesAll;
}

/** The connections that closed with a FIN, by the second in which they last carried data. */
const closedBySecond = memo(({summaries}: Traffic) =>
  groupBy(
    summaries.filter(({closing, client, server}) => closing.closedBy && client.bytes > 0 && server.bytes > 0),
    ({moved}) => Math.floor(moved / SECOND),
  ),
);

/**
 * A transfer may be run by a control connection between the same two ends, as iperf3's and FTP's are. If that one spans
 * it, carries little, has its last word just then and closes cleanly, the two ends agreed to stop.
 */
function isCalledOff({summary, traffic, request: [first]}: Connection, {time, turn}: Aborted): boolean {
  const second = Math.floor(time / SECOND);
  const near = Number.isNaN(time) ? [time] : [second - 1, second, second + 1, second + 2];
  const controls = ({start, opened, client, server}: Summary): boolean =>
    !(opened && start > summary.start) &&
    client.bytes + server.bytes < Math.min(TRANSFER, Math.abs(turn) / 10) &&
    [first.src, first.dst].every(end => traffic.hasEnd(client.first, address => address === end));
  return near.some(each => closedBySecond(traffic).get(each)?.some(controls));
}

/** A client that had closed would have sent a FIN, so it or a NAT before it had lost the connection. */
function refusedLate(connection: Connection, abort: Aborted): Harm | undefined {
  const {server, closing} = connection.summary;
  const bytes = (server.next - server.acknowledged) | 0;
  const isRefused = abort.byClient && closing.silence?.byClient === false && isInFlight(connection, abort, false);
  return isRefused && !CLOSE_NOTIFY_SIZES.includes(bytes) ? {what: 'late', bytes} : undefined;
}

/** What the connection's reset left unfinished, if anything. */
export function cutShort(connection: Connection): Harm | undefined {
  const {summary} = connection;
  const {client, server, closing} = summary;
  const {abort} = closing;
  if (!abort || client.packets === 0 || server.packets === 0 || connection.refusal) return undefined;
  const {byClient, turn, waited, senderHadFinished, peerHadFinished} = abort;
  const bytes = Math.abs(turn);
  const asks = isRequest(summary, abort);
  // Only a request that crosses the server's FIN is lost to a reset that follows one.
  if (peerHadFinished || (senderHadFinished && (byClient || !asks))) return undefined;
  const isUnanswered = asks && (!byClient || waited > GIVING_UP);
  if (bytes < TRANSFER) return isUnanswered ? {what: 'request', bytes} : refusedLate(connection, abort);
  const isUnfinished = isUnanswered || isInFlight(connection, abort, turn > 0);
  return isUnfinished && !isCalledOff(connection, abort) ? {what: turn > 0 ? 'upload' : 'download', bytes} : undefined;
}

/** The server's reset follows its own data, with no FIN. Only the protocol could tell whether that was all of it. */
export function mayCutAnswer(connection: Connection, abort: Aborted): boolean {
  const {byClient, turn, waited, senderHadFinished, peerHadFinished} = abort;
  if (byClient || turn >= 0 || senderHadFinished || peerHadFinished) return false;
  // After a longer wait it is how some servers and balancers end an idle connection.
  return !(waited > (-turn < TRANSFER ? GIVING_UP : Gap.Timer)) && !isCalledOff(connection, abort);
}
