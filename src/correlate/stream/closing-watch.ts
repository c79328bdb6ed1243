import {Proto, SctpChunk, SMALLEST_MTU, TcpFlag} from '../../base/protocols.ts';
import {Col, Flag} from '../../packet/row.ts';
import {type Analyser, Sending, type Settled} from '../connections/settled.ts';
import type {Sender, Summary} from '../connections/summary.ts';
import {NONE} from '../join/ring.ts';
import {type Abort, type Closing, leapsFrom, packStamp, type Retry, type Silence, stampOf} from './closing.ts';

/** Microseconds. */
const enum Span {
  /** No timeout of conntrack is shorter. */
  Silence = 1_000_000,
  /** Packets that are closer may have overtaken each other, or belong to one burst. */
  Apart = 100_000,
}

/** Offload takes an IP ID for each piece of a segment. */
const LARGEST_ID_STEP = 256;

/** Keeps each connection's `closing`. */
export class ClosingWatch implements Analyser {
  packet(summary: Summary, byClient: boolean, packet: Settled): void {
    const {closing} = summary;
    const {protocol, kind, flags, time} = packet;
    if (flags & Flag.Logged) return;
    const isTcp = protocol === Proto.Tcp;
    const isSctp = protocol === Proto.Sctp;
    const aborts = isTcp ? (kind & TcpFlag.Rst) !== 0 : isSctp && kind === SctpChunk.Abort;
    if (closing.silence && !aborts) noteAnswer(closing, byClient, packet);
    if (time - closing.heard > Span.Silence) noteSilence(summary, byClient, packet);
    if (!(time < closing.heard)) closing.heard = time;
    if (!isTcp && !isSctp) return;
    if (closing.abort) {
      const {abort} = closing;
      abort.isDisowned ||= !aborts && abort.byClient === byClient && time - abort.time > Span.Apart;
    } else if (aborts) closing.abort = abortOf(summary, byClient, packet);
    else {
      noteStamp(closing, byClient, packet);
      if (isTcp && (closing.retry || packet.sending >= Sending.Resent)) noteRetry(summary, byClient, packet);
      const bytes = newBytes(summary.sender(byClient), packet);
      if (bytes > 0) closing.turn = byClient ? Math.max(closing.turn, 0) + bytes : Math.min(closing.turn, 0) - bytes;
      if (closing.closedBy === null && (isTcp ? kind & TcpFlag.Fin : kind === SctpChunk.Shutdown)) {
        closing.closedBy = byClient ? 'client' : 'server';
        closing.closedAfter = Math.round(time - summary.start);
      }
    }
  }
}

/** By its numbers where it has any, so that data which the captures missed counts too. */
function newBytes({next}: Sender, packet: Settled): number {
  const {protocol, kind, payload, span} = packet;
  if (payload > 0 && span > 0) return (next - packet.expected) | 0;
  const hasData = protocol === Proto.Tcp || kind === SctpChunk.Data || packet.ring.column(packet.slot, Col.Message) > 0;
  return hasData && packet.sending === Sending.Fresh ? payload : 0;
}

function abortOf(summary: Summary, byClient: boolean, packet: Settled): Abort {
  const {turn, retry, closedBy, clientStamp, serverStamp} = summary.closing;
  const latest = stampOf(byClient ? clientStamp : serverStamp);
  const hasLatestTtl = packet.ring.column(packet.slot, Col.Ttl) === latest.ttl;
  const hasFinished = (isClient: boolean): boolean =>
    summary.sender(isClient).finished || closedBy === (isClient ? 'client' : 'server');
  return {
    packet: packet.keep(),
    byClient,
    time: packet.time,
    senderHadFinished: hasFinished(byClient),
    peerHadFinished: hasFinished(!byClient),
    turn,
    waited: packet.time - summary.moved,
    followsStall: !!retry && retry.count > 1,
    isLikeOthers: packet.way === summary.sender(byClient).way && hasLatestTtl && !leapsFrom(latest, idOf(packet)),
    isDisowned: false,
  };
}

const idOf = ({ring, slot, flags}: Settled): number => (flags & Flag.Ipv6 ? 0 : ring.column(slot, Col.Id));

function noteStamp(closing: Closing, byClient: boolean, packet: Settled): void {
  const {ring, slot} = packet;
  const id = idOf(packet);
  const step = (id - (byClient ? closing.clientStamp : closing.serverStamp)) & 0xffff;
  const idsCount = step > 0 && step < LARGEST_ID_STEP;
  const stamp = packStamp(ring.column(slot, Col.Point), ring.column(slot, Col.Ttl), id, idsCount);
  if (byClient) closing.clientStamp = stamp;
  else closing.serverStamp = stamp;
}

function noteSilence(summary: Summary, byClient: boolean, packet: Settled): void {
  const {closing, server} = summary;
  const {silence} = closing;
  const sender = summary.sender(byClient);
  const length = packet.time - closing.heard;
  const isUnusual = packet.way !== sender.way || sender.packets === 1;
  const isTcp = packet.protocol === Proto.Tcp;
  // The waits between tries are no silences, and must not take the place of the one that began them.
  const isTrying = isTcp && (packet.kind & TcpFlag.Syn || packet.sending >= Sending.Resent);
  const keepsEarlier = silence && (isTcp ? length < silence.length : silence.packet !== NONE && !isUnusual);
  if (isTrying || keepsEarlier || closing.abort) return;
  packet.kept.release(silence?.packet ?? NONE);
  closing.silence = {
    packet: isUnusual ? packet.keep() : NONE,
    byClient,
    length,
    end: packet.time,
    upTo: (packet.seq + packet.span) | 0,
    isInOrder: !isTcp || Math.abs((packet.seq - packet.expected) | 0) <= 1,
    isFarewell: isTcp && packet.payload === 0 && (packet.kind & (TcpFlag.Fin | TcpFlag.Rst)) !== 0,
    wasHalfClosed: closing.closedBy !== null,
    wasAnswered: server.packets > Number(!byClient),
  };
}

/** Once the other end has answered what ended a silence, that did no harm. A datagram proves nothing about another. */
function noteAnswer(closing: Closing, byClient: boolean, packet: Settled): void {
  const silence = closing.silence as Silence;
  if (silence.byClient === byClient || closing.abort) return;
  const isAnswer =
    packet.protocol === Proto.Tcp
      ? !packet.acknowledges || ((packet.ack - silence.upTo) | 0) >= 0
      : silence.packet === NONE || silence.byClient;
  if (!isAnswer) return;
  packet.kept.release(silence.packet);
  closing.silence = null;
}

function noteRetry(summary: Summary, byClient: boolean, packet: Settled): void {
  const {closing} = summary;
  const {retry} = closing;
  const isResent = packet.sending >= Sending.Resent && packet.payload > 0;
  if (!retry) {
    if (isResent) closing.retry = retryOf(summary, byClient, packet);
    return;
  }
  const sender = summary.sender(retry.byClient);
  const isAcknowledged = ((sender.acknowledged - retry.seq) | 0) > 0;
  if (byClient !== retry.byClient) {
    const acknowledges = packet.acknowledges && ((packet.ack - retry.seq) | 0) > 0;
    if (acknowledges && retry.count > 1) retry.acknowledgement.packet = packet.keep(retry.acknowledgement.packet);
    if (isResent && isAcknowledged && retry.count === 1)
      replaceRetry(closing, packet, retryOf(summary, byClient, packet));
  } else if (isResent && packet.seq === retry.seq) {
    if (packet.time - retry.since < Span.Apart) return;
    retry.count++;
    retry.packet = packet.keep(retry.packet);
  } else if (isResent) {
    const isOlder = ((packet.seq - retry.seq) | 0) < 0;
    if (isOlder || isAcknowledged) replaceRetry(closing, packet, retryOf(summary, byClient, packet));
  } else if (isAcknowledged && packet.span > 0 && packet.sending === Sending.Fresh) replaceRetry(closing, packet, null);
  else if (retry.count > 1 && packet.payload < SMALLEST_MTU / 2) retry.small.packet = packet.keep(retry.small.packet);
}

function retryOf(summary: Summary, byClient: boolean, {seq, time}: Settled): Retry {
  const {turn} = summary.closing;
  const delivered = (byClient ? turn : -turn) - ((summary.sender(byClient).next - seq) | 0);
  return {
    packet: NONE,
    byClient,
    seq,
    since: time,
    count: 1,
    delivered,
    acknowledgement: {packet: NONE},
    small: {packet: NONE},
  };
}

function replaceRetry(closing: Closing, {kept}: Settled, next: Retry | null): void {
  const {packet, acknowledgement, small} = closing.retry as Retry;
  kept.release(packet);
  kept.release(acknowledgement.packet);
  kept.release(small.packet);
  closing.retry = next;
}
