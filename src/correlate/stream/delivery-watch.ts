import {isEchoReply, isEchoRequest} from '../../base/icmp.ts';
import {DNS_PORT, Proto, TcpFlag} from '../../base/protocols.ts';
import type {Point} from '../../capture/points.ts';
import {Col, Flag} from '../../packet/row.ts';
import {type Analyser, Sending, type Settled} from '../connections/settled.ts';
import {bestSeen, type Sender, type Summary} from '../connections/summary.ts';
import {Likeness, likeness, samePassage} from '../join/identity.ts';
import {NONE, type Ring} from '../join/ring.ts';
import {countLost, deliveryOf, tallyFor} from './delivery.ts';
import {followAcknowledgement, followData} from './flights.ts';
import {charge, entriesBefore} from './ledger.ts';
import {followAnswer, followQuestion} from './questions.ts';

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
    if (!hasCopies && sightings > sender.mostSightings) keepLongest(sender, packet);

    packet.waited = Math.max(0, packet.time - summary.moved) || 0;
    if (protocol === Proto.Tcp) followSegment(sender, peer, packet);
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

  /** Whether some point saw the packet twice in the same state. */
  private countCopies(sender: Sender, packet: Settled): boolean {
    const {ring, slot, kept, flags} = packet;
    let doubled = false;
    let isFirstDoubled = false;
    let isLastDoubled = false;
    for (let seen = slot; seen !== NONE; seen = ring.next(seen)) {
      const point = ring.column(seen, Col.Point);
      isLastDoubled = false;
      for (let other = slot; other !== NONE && !this.points[point].mixed; other = ring.next(other))
        isLastDoubled ||= other !== seen && ring.column(other, Col.Point) === point && isSameState(ring, seen, other);
      isFirstDoubled ||= isLastDoubled && seen === slot;
      doubled ||= isLastDoubled;
    }
    // Without IP IDs, a segment that is sent again within one tick of the sender's clock is joined with the lost one.
    const hidesResend = flags & Flag.Ipv6 && packet.span > 0 && isFirstDoubled && !isLastDoubled;
    if (!hidesResend) {
      if (doubled) deliveryOf(sender).duplicated++;
      return doubled;
    }
    const example = packet.keep();
    const tally = tallyFor(sender, kept, packet, 'doubled');
    countLost(tally, kept, example, 1, 0);
    if (packet.entry) charge(packet.entry, tally);
    kept.release(example);
    deliveryOf(sender).resent++;
    return true;
  }
}

function keepLongest(sender: Sender, packet: Settled): void {
  sender.mostSightings = packet.sightings;
  if (sender.packets === 1) return;
  const {longest} = deliveryOf(sender);
  longest.packet = packet.keep(longest.packet);
}

const isSameState = ({words}: Ring, a: number, b: number): boolean =>
  samePassage(words, a * Col.Stride, words, b * Col.Stride) &&
  likeness(words, a * Col.Stride, b * Col.Stride) === Likeness.Same;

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

function followSegment(sender: Sender, peer: Sender, packet: Settled): void {
  const {kind, seq, span, flags} = packet;
  if (kind & TcpFlag.Rst) return;
  if (flags & Flag.HasTimestamps) {
    const tick = packet.ring.column(packet.slot, Col.TsVal);
    if (sender.packets === 1 || ((tick - sender.tick) | 0) > 0) sender.tick = tick;
  }
  if (kind & TcpFlag.Ack && (packet.acknowledges || peer.relativeAt !== NONE))
    followAcknowledgement(peer, packet, packet.acknowledges ? packet.ack : peer.acknowledged);
  if (span > 0) followData(sender, packet, seq, (seq + span) | 0, packet.expected);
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
  if (!tally) return;
  tally.trailing--;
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
    followAcknowledgement(peer, packet, ack);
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

/** A packet that nothing will acknowledge. Only its being seen less often than others can tell that it was lost. */
function followUnconfirmed(sender: Sender, packet: Settled): void {
  const {kept, way, sightings} = packet;
  const isCounting = !!sender.delivery?.tallies.length || way !== sender.firstWay;
  const isAcknowledgement = packet.protocol === Proto.Tcp;
  if (!isCounting) return;
  if (!isAcknowledgement && !sender.delivery?.tallies.length && sender.packets > 1) {
    const first = tallyFor(sender, kept, {way: sender.firstWay, sightings: sender.firstSightings});
    first.packet = kept.copy(kept, sender.first);
    first.trailing = sender.packets - 1;
    for (const entry of entriesBefore(packet, true, Number.POSITIVE_INFINITY)) entry.isOpen = true;
  }
  outdo(sender, packet);
  const isShort = sightings < sender.mostSightings;
  if (isAcknowledgement && (!isShort || endsLikeFirst(sender, packet))) return;
  const tally = tallyFor(sender, kept, packet);
  if (tally.packet === NONE) tally.packet = packet.keep();
  if (isShort) tally.latest.packet = packet.keep(tally.latest.packet);
  tally.wasOutdone ||= isShort;
  tally.trailing++;
  if (packet.entry) packet.entry.isOpen = true;
}

/** Spares the many connections whose later packets bypass a point that the SYN passed, as on a bridge. */
function endsLikeFirst({first, widest}: Sender, packet: Settled): boolean {
  const {kept} = packet;
  let last = bestSeen({first, widest});
  for (let row = last; row !== NONE; row = kept.next(row))
    if (kept.column(row, Col.Ttl) <= kept.column(last, Col.Ttl)) last = row;
  return packet.passes(last);
}

/** The packet shows that the captures were still running, further on than the latest of some other ways got. */
function outdo({delivery}: Sender, {sightings}: Settled): void {
  if (!delivery) return;
  for (const tally of delivery.tallies) {
    if (tally.sightings >= sightings) continue;
    tally[tally.wasOutdone ? 'between' : 'leading'] += tally.trailing;
    if (tally.wasOutdone) tally.longestRun = Math.max(tally.longestRun, tally.trailing);
    tally.trailing = 0;
    tally.wasOutdone = true;
  }
}
