import {isEchoReply, isEchoRequest} from '../../base/icmp.ts';
import {DNS_PORT, Proto, TcpFlag} from '../../base/protocols.ts';
import type {Point} from '../../capture/points.ts';
import {Col, Flag} from '../../packet/row.ts';
import {type Analyser, Sending, type Settled} from '../connections/settled.ts';
import type {Sender, Summary} from '../connections/summary.ts';
import {NONE} from '../join/ring.ts';
import {countLost, deliveryOf, tallyFor} from './delivery.ts';
import {isMerged, land} from './flights.ts';
import {charge, entriesBefore} from './ledger.ts';
import {followAnswer, followQuestion} from './questions.ts';
import {passesOf, startsInTwoSizes} from './repeats.ts';
import {followsStray, reviewResends} from './resends.ts';
import {followData} from './sendings.ts';
import {followUnconfirmed, outdo} from './unconfirmed.ts';

const SYN_ACK = TcpFlag.Syn | TcpFlag.Ack;
/** Microseconds. Only a timer makes up for a lost acknowledgement, and none is shorter. */
const SHORTEST_TIMER = 1000;

/** Keeps each sender's `delivery`, and tells the analysers after it whether a packet was sent again. */
export class DeliveryWatch implements Analyser {
  constructor(private readonly points: readonly Point[]) {}

  packet(summary: Summary, byClient: boolean, packet: Settled): void {
    const sender = summary.sender(byClient);
    const peer = summary.sender(!byClient);
    const {protocol, flags, sightings} = packet;
    if (sender.packets === 1) {
      sender.firstWay = packet.way;
      sender.firstSightings = sightings;
    }
    if (flags & Flag.Logged) return;
    const hasCopies = sightings > sender.firstSightings && this.countCopies(sender, packet);
    if (sightings === sender.mostSightings) sender.usualSightings = sightings;
    else if (!hasCopies && sightings > sender.mostSightings) keepLongest(sender, packet);

    packet.waited = Math.max(0, packet.time - summary.moved) || 0;
    if (protocol === Proto.Tcp) followSegment(sender, peer, packet, summary.strays);
    else if (protocol === Proto.Sctp) followChunks(sender, peer, packet);
    else if (!isQuestionOrAnswer(packet, byClient)) followUnconfirmed(sender, packet);
    else if (protocol !== Proto.Udp && repeatsEcho(sender, packet)) packet.sending = Sending.Repeat;
    else if (byClient) followQuestion(sender, packet);
    else {
      followAnswer(peer, packet);
      followUnconfirmed(sender, packet);
    }

    if (packet.entry) packet.entry.sending = packet.sending;
    if (packet.sending !== Sending.Resent) packet.waited = 0;
    const moves =
      packet.sending === Sending.Resent ||
      (packet.sending === Sending.Fresh && (packet.span > 0 || protocol !== Proto.Tcp));
    if (moves) summary.moved = packet.time;
  }

  /** Whether a point saw the packet several times, which is counted as a copy or a loss. */
  private countCopies(sender: Sender, packet: Settled): boolean {
    const {first, last, most} = passesOf(packet, sender, this.points);
    if (most === 1) return false;
    const {ring, slot, kept, flags, span, seq} = packet;
    const delivery = deliveryOf(sender);
    const isMixed = this.points[ring.column(slot, Col.Point)].mixed;
    // Without IP IDs, a segment that is sent again within one tick of the sender's clock is joined with the lost one.
    const mayBeResent = (flags & Flag.Ipv6) !== 0 && span > 0;
    delivery.isBlurred ||= mayBeResent && (last > 1 || (flags & Flag.Resized) !== 0);
    if (!mayBeResent || first <= last) {
      // A SYN-ACK has no IP ID either, and goes twice where its timer runs out just as the SYN comes again.
      const isSentTwice = first > 1 && packet.protocol === Proto.Tcp && (packet.kind & SYN_ACK) === SYN_ACK;
      if (!isMixed) delivery.duplicated += Number(!isSentTwice);
      else if (packet.protocol === Proto.Tcp && span === 0) delivery.hasJoinedAcks = true;
      return true;
    }
    // What was lost is then a larger frame, or the rest of one, and is counted as that.
    if (isMerged(sender, seq, (seq + span) | 0) || startsInTwoSizes(packet)) return true;
    const example = packet.keep();
    const tally = tallyFor(sender, kept, packet, 'doubled');
    countLost(tally, kept, example, first - last, 0);
    if (packet.entry) charge(packet.entry, tally, first - last);
    kept.release(example);
    delivery.resent++;
    return true;
  }
}

function keepLongest(sender: Sender, packet: Settled): void {
  sender.mostSightings = packet.sightings;
  if (sender.packets === 1) return;
  const {longest} = deliveryOf(sender);
  longest.packet = packet.keep(longest.packet);
}

function isQuestionOrAnswer({protocol, kind, flags, ring, slot}: Settled, byClient: boolean): boolean {
  if (!(flags & Flag.HasSeq)) return false;
  if (protocol !== Proto.Udp) return isEchoRequest(protocol, kind) || isEchoReply(protocol, kind);
  for (let seen = slot; seen !== NONE; seen = ring.next(seen))
    if ((byClient ? ring.column(seen, Col.Ports) & 0xffff : ring.column(seen, Col.Ports) >>> 16) === DNS_PORT)
      return true;
  return false;
}

/** A node that joins an echo's fragments shows it once more, as a packet of another size. */
function repeatsEcho(sender: Sender, {seq}: Settled): boolean {
  const isSame = sender.packets > 1 && seq === sender.next;
  sender.next = seq;
  return isSame;
}

function followSegment(sender: Sender, peer: Sender, packet: Settled, strays: number): void {
  const {kind, seq, span, flags} = packet;
  if (kind & TcpFlag.Rst) return;
  if (flags & Flag.HasTimestamps) {
    const tick = packet.ring.column(packet.slot, Col.TsVal);
    if (sender.packets === 1 || ((tick - sender.tick) | 0) > 0) sender.tick = tick;
  }
  if (peer.delivery && kind & TcpFlag.Ack && (packet.acknowledges || peer.relativeAt !== NONE)) {
    const ack = packet.acknowledges ? packet.ack : peer.acknowledged;
    reviewResends(peer.delivery, packet, ack);
    land(peer, packet, ack);
  }
  if (strays > 0 && packet.isSyn && followsStray(sender, packet, strays)) packet.sending = Sending.Resent;
  else if (span > 0) followData(sender, packet, seq, (seq + span) | 0, packet.expected);
  if (packet.sending === Sending.Needless) blameAcknowledgement(sender, peer, packet);
  if (packet.payload === 0 && !(kind & (TcpFlag.Syn | TcpFlag.Fin))) followUnconfirmed(sender, packet);
  else outdo(sender, packet);
  if (span > 0 && packet.sending === Sending.Fresh && packet.sightings === sender.mostSightings)
    followOrder(sender, packet);
}

/** Data that left in order may be overtaken on the way. */
function followOrder(sender: Sender, packet: Settled): void {
  const {arrival} = packet;
  if (arrival < sender.arrival && !(packet.flags & Flag.Resized)) deliveryOf(sender).reordered++;
  else sender.arrival = arrival;
}

/** Data is sent again although it was acknowledged, and the latest acknowledgement stopped short. */
function blameAcknowledgement(sender: Sender, peer: Sender, packet: Settled): void {
  const tally = peer.delivery?.tallies.find(({trailing, sightings}) => trailing > 0 && sightings < peer.mostSightings);
  if (!tally || (packet.waited < SHORTEST_TIMER && !Number.isNaN(packet.time))) return;
  tally.trailing--;
  tally.unsure++;
  countLost(tally, packet.kept, tally.latest.packet, 1, packet.waited);
  for (const entry of entriesBefore(packet, false)) {
    if (!entry.isOpen || entry.way !== tally.way) continue;
    charge(entry, tally);
    break;
  }
  deliveryOf(sender).needless--;
  packet.sending = Sending.Resent;
}

function followChunks(sender: Sender, peer: Sender, packet: Settled): void {
  const {ring, slot} = packet;
  if (packet.flags & Flag.HasSack && peer.counting) {
    const ack = ring.column(slot, Col.Sack);
    if (((ack - peer.acknowledged) | 0) > 0) peer.acknowledged = ack;
    land(peer, packet, ack);
  }
  const from = ring.column(slot, Col.TsVal);
  const to = (from + ring.column(slot, Col.Message)) | 0;
  if (from === to) {
    followUnconfirmed(sender, packet);
    return;
  }
  if (!sender.counting) {
    sender.counting = true;
    sender.next = from;
    sender.acknowledged = from;
  }
  followData(sender, packet, from, to, sender.next);
  if (((to - sender.next) | 0) > 0) sender.next = to;
  outdo(sender, packet);
}
