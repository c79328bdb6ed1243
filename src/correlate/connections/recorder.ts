import {Proto, SctpChunk, TcpFlag} from '../../base/protocols.ts';
import {Col, Flag} from '../../packet/row.ts';
import {NONE} from '../join/ring.ts';
import type {Kept, KeptPackets} from './kept.ts';
import {type Analyser, Sending, type Settled} from './settled.ts';
import {bestSeen, type Incident, type Listed, Repeats, type Sender, type Summary} from './summary.ts';

const enum Tuning {
  /** So many packets in a row make another way the usual one. */
  MostLead = 4,
  MostErrors = 4,
  /** Of all of a connection's packets, so many of the latest may yet be completed. */
  Recent = 64,
}

/** Hears of each packet of the connections whose every packet is kept. */
export type OnListed = (summary: Summary, listed: Listed) => void;

/** Folds settled packets into their connections' summaries. */
export class Recorder implements Analyser {
  constructor(
    private readonly kept: KeptPackets,
    private readonly points: readonly unknown[],
    private readonly onListed?: OnListed,
  ) {}

  list(summary: Summary, listed: Listed): void {
    summary.all?.push(listed);
    this.onListed?.(summary, listed);
  }

  packet(summary: Summary, byClient: boolean, packet: Settled): void {
    const {time, points, way} = packet;
    const sender = summary.sender(byClient);
    if (time > summary.last) summary.last = time;
    packet.listed = summary.all;
    packet.entry = summary.all ? {way, from: 0, to: 0, sending: Sending.Fresh, isOpen: false, losses: []} : undefined;
    if (summary.all) this.list(summary, {packet: packet.keep(), byClient, entry: packet.entry});

    if (sender.packets++ === 0) {
      sender.first = packet.keep();
      sender.points = sender.firstPoints = points;
      sender.origin = 1 << this.kept.column(sender.first, Col.Point);
      sender.way = way;
      sender.lead = 1;
    } else {
      if (way === sender.way) sender.lead = Math.min(sender.lead + 1, Tuning.MostLead);
      else this.unusual(sender, packet);
      const isFirstAnswer = !byClient && !summary.clientFirst && summary.answer === NONE && summary.client.packets > 0;
      if (isFirstAnswer) summary.answer = packet.keep();
    }
    if ((points & sender.points) === sender.points) {
      if (packet.length > sender.largest) sender.largest = packet.length;
      if (sender.repeats && sender.repeats.stuck !== NONE) sender.repeats.othersPassed = true;
    }
    if (summary.protocol === Proto.Tcp) this.segment(summary, byClient, packet);
    else sender.bytes += packet.payload;
    const abortsInit =
      summary.protocol === Proto.Sctp && packet.kind === SctpChunk.Abort && !byClient && sender.packets === 1;
    if (abortsInit) summary.reset = incident(false, true, packet);
  }

  /** Adds the packet to the kept ones that it is the rest of, if any. No verdict then rests on half a packet. */
  completes(summary: Summary, byClient: boolean, packet: Settled): boolean {
    const sender = summary.sender(byClient);
    return sender.packets > 0 && !(packet.points & sender.origin) && this.complete(summary, byClient, packet);
  }

  private complete(summary: Summary, byClient: boolean, packet: Settled): boolean {
    const sender = summary.sender(byClient);
    let completed = false;
    const complete = (earlier: Kept): Kept => {
      if (!packet.completes(earlier)) return earlier;
      completed = true;
      return this.kept.keep(packet.ring, packet.slot, earlier);
    };
    sender.changePackets(complete);
    if (!completed) return false;
    const recent = summary.all
      ?.slice(-Tuning.Recent)
      .findLast(one => one.byClient === byClient && packet.completes(one.packet));
    if (recent) complete(recent.packet);
    else if (summary.all) this.onListed?.(summary, {packet: packet.keep(), byClient});
    sender.firstPoints = this.kept.pointsOf(sender.first);
    sender.points = this.kept.pointsOf(bestSeen(sender));
    return true;
  }

  /** A server that still holds an old connection meets a SYN with that one's ACK, which the client resets (RFC 5961). */
  stray(summary: Summary, byClient: boolean, packet: Settled): boolean {
    const isChallenge = packet.kind === TcpFlag.Ack && packet.payload === 0 && !(packet.time < summary.start);
    const isItsReset = packet.kind === TcpFlag.Rst && summary.strays > 0;
    if (!(byClient ? isItsReset : isChallenge)) return false;
    summary.strays++;
    if (summary.all) this.list(summary, {packet: packet.keep(), byClient});
    return true;
  }

  error(summary: Summary, quotesClient: boolean, packet: Settled): void {
    if (summary.all) this.list(summary, {packet: packet.keep(), byClient: !quotesClient});
    summary.errors ??= [];
    const known = summary.errors.some(error => this.kept.column(error.packet, Col.Kind) === packet.kind);
    if (!known && summary.errors.length < Tuning.MostErrors)
      summary.errors.push(incident(quotesClient, summary.server.packets === 0, packet));
  }

  private unusual(sender: Sender, packet: Settled): void {
    const {points} = packet;
    if (--sender.lead < 0) {
      sender.way = packet.way;
      sender.lead = 1;
    }
    if (bitCount(points) > bitCount(sender.points) || (points === sender.points && this.hidesMore(sender, packet))) {
      sender.points = points;
      sender.widest = packet.keep(sender.widest);
    } else if (packet.protocol === Proto.Tcp ? this.mayBeLostData(sender, packet) : points !== sender.points)
      sender.odd = packet.keep(sender.odd);
  }

  private mayBeLostData({firstPoints, odd, acknowledged}: Sender, {points, kind}: Settled): boolean {
    // Pieces that offload cut from a larger segment are first seen further on.
    if ((points & firstPoints) === 0 || kind & (TcpFlag.Rst | TcpFlag.Syn)) return false;
    return (
      odd === NONE || ((this.kept.column(odd, Col.Seq) + this.kept.column(odd, Col.Payload) - acknowledged) | 0) <= 0
    );
  }

  /** With more than 32 points some share a bit, so a packet with the same bits may still have passed more of them. */
  private hidesMore(sender: Sender, {ring, slot}: Settled): boolean {
    if (this.points.length <= 32) return false;
    const before = new Set<number>();
    const now = new Set<number>();
    for (let row = bestSeen(sender); row !== NONE; row = this.kept.next(row))
      before.add(this.kept.column(row, Col.Point));
    for (let seen = slot; seen !== NONE; seen = ring.next(seen)) now.add(ring.column(seen, Col.Point));
    return now.size > before.size;
  }

  private segment(summary: Summary, byClient: boolean, packet: Settled): void {
    const {flags, kind, seq, payload, points} = packet;
    const sender = summary.sender(byClient);
    const peer = summary.sender(!byClient);
    if (flags & Flag.HasLength && !(flags & Flag.HasKind)) {
      summary.unreadable++;
      return;
    }
    if (kind & TcpFlag.Rst) {
      summary.reset ??= incident(byClient, summary.server.packets <= (byClient ? 0 : 1), packet);
      return;
    }
    const hadFinished = sender.finished;
    if (kind & TcpFlag.Fin) sender.finished = true;
    // A log may show a packet twice, or one port's connections hours apart, so its reader tells what was sent again.
    if (kind & TcpFlag.Syn && sender.packets > 1 && !(flags & Flag.Logged)) {
      sender.repeats ??= new Repeats();
      sender.repeats.openings++;
      sender.repeats.lastOpening = packet.keep(sender.repeats.lastOpening);
    } else if (byClient && !(kind & TcpFlag.Syn)) summary.proceeded = true;

    if (packet.acknowledges && peer.counting) this.acknowledge(peer, sender, packet.ack, points);
    else if (peer.relativeAt !== NONE) this.acknowledgeRelative(peer, sender, packet);
    if (!(flags & Flag.HasSeq) && !countsRelative(sender, packet)) {
      sender.bytes += payload;
      return;
    }
    packet.span = kind & TcpFlag.Syn ? 1 : payload + Number((kind & TcpFlag.Fin) !== 0);
    packet.expected = sender.counting || !(flags & Flag.HasSeq) ? (sender.next + Number(hadFinished)) | 0 : seq;
    if (!sender.counting && flags & Flag.HasSeq) {
      sender.relativeAt = NONE;
      sender.counting = true;
      sender.start = sender.acknowledged = seq;
      sender.next = kind & TcpFlag.Syn ? (seq + 1) | 0 : seq;
    }
    if (payload === 0 || kind & TcpFlag.Syn) return;
    const fresh = (seq + payload - sender.next) | 0;
    if (fresh > 0) {
      sender.bytes += Math.min(fresh, payload);
      sender.next = (seq + payload) | 0;
    } else if (payload > 1 && points & (1 << this.kept.column(bestSeen(sender), Col.Point))) {
      // Old data at the first point is a retransmission; further on, it is a piece of a larger segment. One byte is a keepalive.
      this.retransmission(sender, packet);
    }
  }

  private acknowledgeRelative(sender: Sender, receiver: Sender, {ring, slot, points}: Settled): void {
    for (let seen = slot; seen !== NONE; seen = ring.next(seen))
      if (ring.column(seen, Col.Point) === sender.relativeAt && ring.column(seen, Col.Kind) & TcpFlag.Ack)
        this.acknowledge(sender, receiver, ring.column(seen, Col.Ack), points);
  }

  private acknowledge(sender: Sender, receiver: Sender, ack: number, points: number): void {
    if (((ack - sender.acknowledged) | 0) > 0) sender.acknowledged = ack;
    const {repeats} = sender;
    if (!repeats || repeats.stuck === NONE || ((ack - this.kept.column(repeats.stuck, Col.Seq)) | 0) <= 0) return;
    const origin = 1 << this.kept.column(repeats.stuck, Col.Point);
    if (receiver.points & origin && !(points & origin)) return;
    this.kept.release(repeats.stuck);
    repeats.stuck = NONE;
    repeats.stuckCount = 0;
    repeats.othersPassed = false;
  }

  private retransmission(sender: Sender, packet: Settled): void {
    sender.repeats ??= new Repeats();
    const {repeats} = sender;
    const distance = repeats.stuck === NONE ? -1 : (packet.seq - this.kept.column(repeats.stuck, Col.Seq)) | 0;
    if (distance > 0) return;
    repeats.stuckCount = distance === 0 ? repeats.stuckCount + 1 : 1;
    repeats.stuck = packet.keep(repeats.stuck);
  }
}

/** Relative numbers can be compared only among the segments that one point saw first. */
function countsRelative(sender: Sender, {flags, payload, seq, ring, slot}: Settled): boolean {
  if (sender.counting || !(flags & Flag.RelativeSeq) || payload === 0) return false;
  if (sender.relativeAt === NONE) {
    sender.relativeAt = ring.column(slot, Col.Point);
    sender.start = sender.acknowledged = sender.next = seq;
  }
  return sender.relativeAt === ring.column(slot, Col.Point);
}

const incident = (byClient: boolean, atOpening: boolean, packet: Settled): Incident => ({
  packet: packet.keep(),
  byClient,
  atOpening,
});

function bitCount(bits: number): number {
  let count = 0;
  for (let rest = bits; rest !== 0; rest &= rest - 1) count++;
  return count;
}
