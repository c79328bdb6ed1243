import {Proto, TcpFlag} from '../../base/protocols.ts';
import type {Point} from '../../capture/points.ts';
import {Col, Flag} from '../../packet/row.ts';
import type {Chain} from './chain.ts';
import {isCut} from './cut.ts';
import {
  fromTwoSenders,
  identityKey,
  isTurnedRound,
  Likeness,
  likeness,
  NO_KEY,
  Sameness,
  sameness,
  samePassage,
  sameTtl,
} from './identity.ts';
import {Link, NONE, type Ring} from './ring.ts';

/** Microseconds. Sightings of equal content that are further apart are a packet and its retransmission. */
export const TRAVEL = 400_000;

const enum Bound {
  /** A packet in a routing loop has more; its further sightings count as another packet. */
  Sightings = 64,
  /** Packets still on their way to the row's point, as duplicate ACKs may be by the hundred, that are looked at as well. */
  InFlight = 128,
  /** Microseconds within which alike packets are taken to keep their order, and a repeat with the same ID is a copy. */
  Burst = 20_000,
  /** Microseconds within which a capture of several interfaces shows one packet again. */
  Forwarding = 2_000,
}

/** Which packets a search looks at: an earlier one has already tried the others. */
export const enum Among {
  All,
  Keyless,
  Cut,
}

/** Decides which packet of the ring a new row is a further sighting of. Rows are given by slot, packets by their first's. */
export class Matcher {
  constructor(
    private readonly ring: Ring,
    private readonly points: readonly Point[],
  ) {}

  best(slot: number, chain: Chain, key: number, depth: number, among: Among): number {
    const {ring} = this;
    const {words, times} = ring;
    const row = slot * Col.Stride;
    const isTcp = words[row + Col.Proto] === Proto.Tcp;
    let best = NONE;
    let bestScore = 0;
    let inFlight: number = Bound.InFlight;
    let passedWay = 0;
    for (let serial = chain.start(key); depth > 0 && ring.holds(serial); depth--) {
      const first = serial & ring.mask;
      serial = chain.older(first);
      if (chain.keyAt(first) !== key || !this.isCandidate(first, among)) continue;
      const passedHere = (ring.link(first, Link.Points) & (1 << words[row + Col.Point])) !== 0;
      if (passedHere) inFlight = 0;
      else if (inFlight-- > 0) depth++;
      const same = sameness(words, first * Col.Stride, words, row);
      if (same === Sameness.Different) continue;
      if (same === Sameness.Unique && isTcp && !passedHere) return first;

      const way = ring.link(first, Link.Way);
      const endsThoseInFlight =
        !isTcp && same === Sameness.Content && passedHere && passedWay !== 0 && way === passedWay;
      if (endsThoseInFlight) break;
      const age = times[slot] - times[first];
      const fitsAsWell = best !== NONE && !passedHere && age <= Bound.Burst && this.areTwins(first, best);
      const score = fitsAsWell ? bestScore : this.score(first, slot, same, passedHere);
      passedWay = passedHere && score === 0 && this.likeness(first, slot) === Likeness.Same ? way : 0;
      if (score > 0 && same === Sameness.Unique) return first;
      // Alike packets keep their order, so the oldest that has not passed here is next, unless it was lost long ago.
      const isNextInLine = score === bestScore && score > 0 && !(age > Bound.Burst);
      if (score > bestScore || isNextInLine) {
        best = first;
        bestScore = score;
      }
    }
    return best;
  }

  private isCandidate(first: number, among: Among): boolean {
    const {words} = this.ring;
    const row = first * Col.Stride;
    if (this.ring.link(first, Link.Count) >= Bound.Sightings) return false;
    if (among === Among.All) return true;
    if (among === Among.Keyless) return identityKey(words, row) === NO_KEY;
    return (words[row + Col.Flags] & Flag.Cut) !== 0 || isCut(words, row);
  }

  /** They went the same way with the same addresses. */
  private areTwins(a: number, b: number): boolean {
    const {ring} = this;
    return (
      ring.link(a, Link.Way) === ring.link(b, Link.Way) && ring.column(a, Col.Payload) === ring.column(b, Col.Payload)
    );
  }

  /** 0 if the row cannot be a further sighting of the packet; else the higher, the better it fits. */
  private score(first: number, slot: number, same: Sameness, passedHere: boolean): number {
    const {ring} = this;
    const isTcp = ring.column(slot, Col.Proto) === Proto.Tcp;
    if (passedHere && this.isSentAgain(first, slot, same)) return 0;
    const alike = this.likeness(first, slot);
    if (this.cameTooLate(first, slot, same, alike)) return 0;
    if (same === Sameness.Possible && !this.isBorneOut(first, slot, alike, passedHere)) return 0;
    // Only a bridge translates without lowering the TTL, so another packet that needs no such NAT fits better.
    let needsBridgeNat = false;
    if (!isTcp && same !== Sameness.Unique) {
      if (alike !== Likeness.Same && (this.isAnotherHosts(first, slot) || this.isOnLo(first) !== this.isOnLo(slot)))
        return 0;
      for (let seen = first; seen !== NONE; seen = ring.next(seen)) needsBridgeNat ||= this.differsInPlace(seen, slot);
    }
    const wholeLength = ring.column(first, Col.Payload) === ring.column(slot, Col.Payload);
    return (wholeLength ? 64 : 0) + 10 * same + 2 * alike + (needsBridgeNat ? 0 : 1);
  }

  /** The most that any sighting of the packet shares with the row. */
  private likeness(first: number, slot: number): Likeness {
    const {ring} = this;
    let most = Likeness.None;
    for (let seen = first; seen !== NONE && most !== Likeness.Same; seen = ring.next(seen))
      most = Math.max(most, likeness(ring.words, seen * Col.Stride, slot * Col.Stride));
    return most;
  }

  /** The packet has passed the row's point before, and the row is not that packet turning round or being copied. */
  private isSentAgain(first: number, slot: number, same: Sameness): boolean {
    const {ring} = this;
    const point = ring.column(slot, Col.Point);
    const {mixed} = this.points[point];
    for (let seen = first; seen !== NONE; seen = ring.next(seen)) {
      if (ring.column(seen, Col.Point) !== point) continue;
      // An answer may have its question's length and ID.
      if (same < Sameness.Tick && isTurnedRound(ring.words, seen * Col.Stride, slot * Col.Stride)) return true;
      if (!mixed && ring.column(seen, Col.Payload) !== ring.column(slot, Col.Payload)) return true;
      if (
        samePassage(ring.words, seen * Col.Stride, ring.words, slot * Col.Stride) &&
        !this.isCopy(seen, slot, same, mixed)
      )
        return true;
    }
    return false;
  }

  /** Of two rows that crossed one point the same way: the second is the first again, and no new transmission. */
  private isCopy(seen: number, slot: number, same: Sameness, mixed: boolean): boolean {
    const {ring} = this;
    const gap = ring.times[slot] - ring.times[seen];
    // Within one tick of its clock, a sender repeats nothing but bare ACKs.
    const isBareAck = ring.column(slot, Col.Payload) === 0 && !(ring.column(slot, Col.Kind) & TcpFlag.Syn);
    const isUnchanged = likeness(ring.words, seen * Col.Stride, slot * Col.Stride) === Likeness.Same;
    // A switch may take long over the first packet of a flow before it turns it round.
    if (same === Sameness.Tick && !isBareAck && !isUnchanged) return true;
    if (same === Sameness.Unique || (same === Sameness.Tick && !isBareAck)) return !(gap > Bound.Burst);
    if (isUnchanged) return mixed && !(gap > Bound.Forwarding) && this.sackAlike(seen, slot);
    if (mixed) return true;
    // With other addresses it must have been translated, which would have left a trace in the TTL or MACs.
    if (ring.column(slot, Col.Flags) & Flag.HasTtl) return same === Sameness.Tick;
    const isTimedSegment = ring.column(slot, Col.Proto) === Proto.Tcp && !Number.isNaN(gap);
    return (same !== Sameness.Possible || isTimedSegment) && !(gap > Bound.Burst);
  }

  /** Duplicate ACKs of one tick differ in nothing else. A snap length cuts both rows alike, as they crossed one point the same way. */
  private sackAlike(seen: number, slot: number): boolean {
    const {ring} = this;
    const flags = ring.column(slot, Col.Flags);
    if ((flags ^ ring.column(seen, Col.Flags)) & Flag.HasSack) return false;
    return !(flags & Flag.HasSack) || ring.column(seen, Col.Sack) === ring.column(slot, Col.Sack);
  }

  private cameTooLate(first: number, slot: number, same: Sameness, alike: Likeness): boolean {
    const {ring} = this;
    // Proof holds however far a step or drift has taken the clocks apart.
    const isProven =
      ring.column(slot, Col.Proto) === Proto.Tcp
        ? same >= Sameness.Tick
        : same === Sameness.Unique && alike === Likeness.Same && ring.column(slot, Col.Flags) & Flag.HasAck;
    return !isProven && ring.times[slot] - ring.times[first] > (same === Sameness.Unique ? 10 * TRAVEL : TRAVEL);
  }

  /** Nothing but protocol and length is shared, so the addresses must speak for it, or what an ICMP error quotes. */
  private isBorneOut(first: number, slot: number, alike: Likeness, passedHere: boolean): boolean {
    const {ring} = this;
    if (ring.column(first, Col.Flags) & ring.column(slot, Col.Flags) & Flag.Quoting) {
      const a = ring.quoteOf(first) * Col.Stride;
      const b = ring.quoteOf(slot) * Col.Stride;
      if (sameness(ring.words, a, ring.words, b) >= Sameness.Content) return true;
    }
    const turnsRound = passedHere && ring.column(slot, Col.Proto) === Proto.Tcp && alike !== Likeness.Same;
    return alike >= Likeness.DrawnPort && !(turnsRound && ring.times[slot] - ring.times[first] > Bound.Forwarding);
  }

  /** Hosts send the same announcements. A bridge may rewrite addresses and leave the TTL, but not the sender's MAC or its node. */
  private isAnotherHosts(first: number, slot: number): boolean {
    const {ring} = this;
    for (let seen = first; seen !== NONE; seen = ring.next(seen))
      if (this.differsInPlace(seen, slot) && fromTwoSenders(ring.words, seen * Col.Stride, slot * Col.Stride))
        return true;
    const latest = ring.link(first, Link.Last);
    const isElsewhere =
      this.points[ring.column(latest, Col.Point)].node !== this.points[ring.column(slot, Col.Point)].node;
    return (
      sameTtl(ring.words, latest * Col.Stride, slot * Col.Stride) && (isElsewhere || ring.column(slot, Col.Ttl) === 1)
    );
  }

  /** What passes lo stays in its node, though a program there may send the like of it on. */
  private isOnLo(slot: number): boolean {
    return this.points[this.ring.column(slot, Col.Point)].interface === 'lo';
  }

  /** Other addresses, but the same TTL. */
  private differsInPlace(seen: number, slot: number): boolean {
    const a = seen * Col.Stride;
    const b = slot * Col.Stride;
    return sameTtl(this.ring.words, a, b) && likeness(this.ring.words, a, b) !== Likeness.Same;
  }
}
