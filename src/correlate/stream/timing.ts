// Accounts for a connection's time. Each packet that matters claims the gap before it for whoever was awaited, and its
// own transit for the network. What nothing claims is idle. Times are in microseconds.

import {Proto, SctpChunk, TcpFlag} from '../../base/protocols.ts';
import {Col, Flag} from '../../packet/row.ts';
import {type Analyser, Sending, type Settled} from '../connections/settled.ts';
import type {Holder, Summary} from '../connections/summary.ts';
import {NONE} from '../join/ring.ts';
import {Exchanges, Gap, timeAnswer, timeQuestion} from './timing-exchanges.ts';
import {hearAcknowledgement, takeTurn} from './timing-turns.ts';

/** What held up the packets of one end, or that end itself. */
export type Delays = Holder & {
  /** Packets that took `QUEUED` longer than the quickest. `packet` is the slowest, by `excess`. */
  queued: number;
  excess: number;
  /** Its advertisements of a window of 0, and how long that was in force: in all, at most, and in the current spell. */
  zeroWindows: number;
  shut: number;
  longestShut: number;
  spell: number;
  isShut: boolean;
};

export type Setbacks = Record<'resend' | 'window' | 'queue', number>;

export class Timing extends Exchanges {
  /** All before it is accounted for. */
  cursor = Number.NaN;
  handshake = 0;
  network = 0;
  server = 0;
  client = 0;
  /** Null with most. As fields, the first fraction in one would make V8 lay out every connection anew. */
  setbacks: Setbacks | null = null;
  /** The round trip between each end and the point nearest to it. 0 without a handshake. */
  beyondClient = 0;
  beyondServer = 0;
  /** The least time that a packet of each end took from its first point to its last. */
  clientTransit = Number.NaN;
  serverTransit = Number.NaN;
  /** The handshake awaits the client's next packet. */
  isOpening = false;
  /** The client waited and sent more before the server was first heard. */
  isRetried = false;
  delays: {readonly client: Delays; readonly server: Delays} | null = null;
}

/** Well above what scheduling and rough clocks add to a transit. */
export const QUEUED = 20_000;
const JITTER = 2000;

export const heldByTiming = ({delays}: Timing): Holder[] => (delays ? [delays.client, delays.server] : []);

export class Timer implements Analyser {
  packet(summary: Summary, byClient: boolean, packet: Settled): void {
    const {timing} = summary;
    const {time, protocol, sending} = packet;
    if (packet.flags & Flag.Logged || (protocol === Proto.Tcp && packet.kind & TcpFlag.Rst)) return;
    if (Number.isNaN(timing.cursor)) timing.cursor = time;
    const excess = excessOf(summary, byClient, packet);
    if (timing.delays || packet.flags & Flag.ShutWindow) followWindow(timing, byClient, packet);
    if (Number.isNaN(time) || sending === Sending.Repeat || sending === Sending.Needless) return;

    const gap = Math.max(0, time - timing.cursor);
    if (byClient && summary.server.packets === 0 && gap >= Gap.Prompt) timing.isRetried = true;
    if (opens(packet)) {
      shakeHands(timing, byClient, packet, gap);
      return;
    }
    if (timing.isOpening && byClient) {
      timing.isOpening = false;
      if (packet.payload === 0) {
        timing.network += timing.beyondClient = gap;
        travel(timing, packet, excess);
        return;
      }
    }
    if (!carriesData(packet)) {
      hearAcknowledgement(timing, byClient, packet);
      return;
    }
    if (sending === Sending.Resent) setbacksOf(timing).resend += gap;
    if (byClient && summary.client.questions) timeQuestion(timing, packet);
    else if (timing.asked) timeAnswer(timing, packet, gap);
    else takeTurn(summary, byClient, packet, gap);
    travel(timing, packet, excess);
  }
}

function opens({protocol, kind}: Settled): boolean {
  if (protocol !== Proto.Sctp) return protocol === Proto.Tcp && (kind & TcpFlag.Syn) !== 0;
  return (
    kind === SctpChunk.Init ||
    kind === SctpChunk.InitAck ||
    kind === SctpChunk.CookieEcho ||
    kind === SctpChunk.CookieAck
  );
}

function carriesData({protocol, kind, payload, ring, slot}: Settled): boolean {
  if (protocol === Proto.Sctp) return kind === SctpChunk.Data || ring.column(slot, Col.Message) !== 0;
  return protocol !== Proto.Tcp || payload > 0;
}

function shakeHands(timing: Timing, byClient: boolean, packet: Settled, gap: number): void {
  const isAgain = packet.sending === Sending.Resent || (byClient && timing.isRetried && !timing.isOpening);
  if (isAgain) setbacksOf(timing).resend += gap;
  else timing.handshake += gap;
  if (!isAgain && !byClient) timing.beyondServer = gap;
  timing.isOpening = !byClient;
  timing.handshake += advance(timing, packet);
}

/** Moves the cursor to the packet's arrival. Returns the part of its transit that no earlier packet's covers. */
function advance(timing: Timing, {time, arrival}: Settled): number {
  const from = Math.max(time, timing.cursor);
  timing.cursor = arrival > from ? arrival : from;
  return timing.cursor - from;
}

function travel(timing: Timing, packet: Settled, excess: number): void {
  const spent = advance(timing, packet);
  const queued = excess > JITTER ? Math.min(spent, excess) : 0;
  if (queued !== 0) setbacksOf(timing).queue += queued;
  timing.network += spent - queued;
}

export const noSetbacks = (): Setbacks => ({resend: 0, window: 0, queue: 0});

function setbacksOf(timing: Timing): Setbacks {
  timing.setbacks ??= noSetbacks();
  return timing.setbacks;
}

function delaysOf(timing: Timing, byClient: boolean): Delays {
  timing.delays ??= {client: noDelays(), server: noDelays()};
  return byClient ? timing.delays.client : timing.delays.server;
}

const noDelays = (): Delays => ({
  packet: NONE,
  queued: 0,
  excess: 0,
  zeroWindows: 0,
  shut: 0,
  longestShut: 0,
  spell: 0,
  isShut: false,
});

/** How much longer the packet took than its sender's quickest. One that passed further points cannot be compared. */
function excessOf(summary: Summary, byClient: boolean, packet: Settled): number {
  const {timing} = summary;
  const {firstPoints} = summary.sender(byClient);
  if (packet.points & ~firstPoints) return 0;
  const transit = packet.arrival - packet.time;
  const excess = transit - (byClient ? timing.clientTransit : timing.serverTransit);
  if (!(excess >= 0) && packet.points === firstPoints) {
    if (byClient) timing.clientTransit = transit;
    else timing.serverTransit = transit;
  }
  if (excess >= QUEUED) {
    const delays = delaysOf(timing, byClient);
    delays.queued++;
    if (excess > delays.excess) {
      delays.excess = excess;
      delays.packet = packet.keep(delays.packet);
    }
  }
  return excess;
}

/** While a window is shut, it claims all the time. */
function followWindow(timing: Timing, byClient: boolean, {flags, kind, time}: Settled): void {
  const own = delaysOf(timing, byClient);
  const peer = delaysOf(timing, !byClient);
  const gap = time > timing.cursor ? time - timing.cursor : 0;
  const shuts = (flags & Flag.ShutWindow) !== 0 && !(kind & (TcpFlag.Syn | TcpFlag.Fin));
  if (own.isShut || peer.isShut) setbacksOf(timing).window += gap;
  else if (shuts && gap < Gap.Long) timing.network += gap;
  if (own.isShut || peer.isShut || shuts) timing.cursor += gap;
  prolong(own, gap);
  prolong(peer, gap);
  own.isShut = shuts;
  if (shuts) own.zeroWindows++;
  else own.spell = 0;
}

function prolong(delays: Delays, gap: number): void {
  if (!delays.isShut) return;
  delays.shut += gap;
  delays.spell += gap;
  delays.longestShut = Math.max(delays.longestShut, delays.spell);
}
