import {isEchoReply, isEchoRequest} from '../../base/icmp.ts';
import {hasPorts, Proto, SctpChunk, TcpFlag} from '../../base/protocols.ts';
import type {Point} from '../../capture/points.ts';
import {Col, Flag} from '../../packet/row.ts';
import {FIRST_EPHEMERAL_PORT} from '../join/identity.ts';
import {NONE, type Ring} from '../join/ring.ts';
import {endOfDatagram, isFromClient, portOfQuestion} from './datagrams.ts';
import {Directory, type End, endOf, isClientEnd} from './directory.ts';
import {Fragments} from './fragments.ts';
import {KeptPackets} from './kept.ts';
import {endOfQuote} from './quotes.ts';
import {type OnListed, Recorder} from './recorder.ts';
import {endOfSegment, STRAY} from './segments.ts';
import {type Analyser, Settled} from './settled.ts';
import {Summary} from './summary.ts';

/** Gives each packet to its connection, under whichever addresses it was seen. */
export class Tracker {
  readonly kept = new KeptPackets();
  private readonly directory = new Directory();
  readonly summaries = this.directory.summaries;
  private readonly packet = new Settled(this.kept);
  private readonly fragments = new Fragments();
  private readonly freeIds: number[] = [];
  private readonly recorder: Recorder;

  /** The `analyser` sees each packet after its summary has taken it in. */
  constructor(
    private readonly points: readonly Point[],
    private readonly keepsAll: (id: number) => boolean,
    private readonly analyser: Analyser,
    onListed?: OnListed,
  ) {
    this.recorder = new Recorder(this.kept, points, onListed);
  }

  settle(ring: Ring, slot: number): void {
    const {packet, directory, recorder} = this;
    packet.load(ring, slot);
    if (packet.flags & Flag.LaterFragment) {
      const end = this.fragments.later(packet);
      const summary = end === NONE ? undefined : this.summaries[end >> 1];
      if (summary?.all) recorder.list(summary, {packet: packet.keep(), byClient: isClientEnd(end)});
      return;
    }
    const quoted = packet.flags & Flag.Quoting ? endOfQuote(directory, packet) : NONE;
    if (quoted !== NONE) {
      recorder.error(directory.summaryOf(quoted), isClientEnd(quoted), packet);
      return;
    }
    const end =
      packet.protocol === Proto.Tcp
        ? endOfSegment(directory, recorder, packet)
        : endOfDatagram(directory, this.points, packet);
    if (end !== STRAY) this.record(end === NONE ? this.open() : end);
  }

  /** Forgets the connections that `done` picks, and frees their packets. */
  retire(done: (summary: Summary) => boolean): void {
    const before = this.freeIds.length;
    for (const summary of this.summaries) {
      if (!summary || !done(summary)) continue;
      summary.changePackets(packet => this.kept.release(packet));
      this.summaries[summary.id] = undefined;
      this.freeIds.push(summary.id);
    }
    if (this.freeIds.length === before) return;
    this.directory.flows.rebuild(id => this.summaries[id] !== undefined);
    this.fragments.forgetEnds();
  }

  private record(end: End): void {
    const {packet, directory, recorder} = this;
    const summary = directory.summaryOf(end);
    const byClient = isFromClient(end, packet);
    const sender = summary.sender(byClient);
    if (sender.packets === 0 || sender.way !== packet.way) directory.list(packet.ring, packet.slot, end);
    if (recorder.completes(summary, byClient, packet)) return;
    recorder.packet(summary, byClient, packet);
    if (packet.flags & Flag.FirstFragment) {
      for (const early of this.fragments.first(packet, end)) {
        if (summary.all) recorder.list(summary, {packet: early, byClient});
        else this.kept.release(early);
      }
    }
    this.analyser.packet(summary, byClient, packet);
  }

  private open(): End {
    const {packet} = this;
    const {protocol, kind} = packet;
    const isTcp = protocol === Proto.Tcp;
    const opens = packet.isSyn || isEchoRequest(protocol, kind) || (protocol === Proto.Sctp && kind === SctpChunk.Init);
    const answers = isTcp ? (kind & TcpFlag.Syn) !== 0 : isEchoReply(protocol, kind);
    const byClient = opens || !(answers || (hasPorts(protocol) && looksLikeServers(packet)));
    const summary = new Summary(this.freeIds.pop() ?? this.summaries.length, protocol, packet.time, byClient);
    summary.opened = opens;
    if (this.keepsAll(summary.id)) summary.all = [];
    this.summaries[summary.id] = summary;
    const port = byClient ? portOfQuestion(packet) : 0;
    if (port !== 0) this.directory.listAwaiting(summary, 0, port);
    else if (byClient && packet.flags & Flag.HasSeq) {
      const {ring, slot} = packet;
      this.directory.listAwaiting(summary, (packet.seq + (isTcp ? (opens ? 1 : packet.payload) : 0)) | 0);
      if (!isTcp) this.directory.listAwaiting(summary, ring.column(slot, Col.Src), ring.column(slot, Col.Ports) >>> 16);
    }
    return endOf(summary, byClient);
  }
}

/** With no handshake to go by, the end with a well-known port is the server, and the one with an ephemeral port the client. */
function looksLikeServers({ring, slot, protocol}: Settled): boolean {
  let source = 0;
  let destination = 0;
  for (let seen = slot; seen !== NONE; seen = ring.next(seen)) {
    source = Math.max(source, ring.column(seen, Col.Ports) >>> 16);
    destination = Math.max(destination, ring.column(seen, Col.Ports) & 0xffff);
  }
  if (source < 1024 !== destination < 1024) return source < 1024;
  return protocol === Proto.Tcp && source < FIRST_EPHEMERAL_PORT && destination >= FIRST_EPHEMERAL_PORT;
}
