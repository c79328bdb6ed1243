import {mix} from '../base/mix.ts';
import {Proto, TcpFlag} from '../base/protocols.ts';
import type {Point} from '../capture/points.ts';
import {Col, copyRow, Flag, Rows} from '../packet/row.ts';
import {
  fromTwoSenders,
  identityKey,
  Likeness,
  likeness,
  looseKey,
  NO_KEY,
  Sameness,
  sameness,
  samePassage,
  sameTtl,
} from './identity.ts';

/** What the window keeps beside each row. All but Next are set only for a packet's first sighting. */
export const enum Link {
  /** The slot of the packet's next sighting, or NONE. */
  Next,
  Last,
  /** How many sightings; 0 for a row that is not a first one. */
  Count,
  Key,
  /** The serial number of the packet before it in the same bucket. */
  Older,
  OlderLoose,
  /** One bit for each point, modulo 32. */
  Points,
  /** A sum over its points and the addresses seen there: equal for packets that went the same way. */
  Shape,
  Stride,
}

export const NONE = -1;

const enum Bound {
  /** A packet in a routing loop has more; its further sightings count as another packet. */
  Sightings = 64,
  /** Packets of one bucket that are looked at, which keeps many packets with one identity linear. */
  Candidates = 24,
  /** Of those that are still on their way to the row's point, as duplicate ACKs may be by the hundred, so many more. */
  InFlight = 128,
  LooseCandidates = 96,
  UntimedCandidates = 2048,
  /** Microseconds. Sightings of equal content that are further apart are a packet and its retransmission. */
  Travel = 400_000,
  /** Microseconds within which alike packets are taken to keep their order, and a repeat with the same ID is a copy. */
  Burst = 20_000,
  /** Microseconds within which a capture of several interfaces shows one packet again. */
  Forwarding = 2_000,
}

/** Joins rows, given in order of time, into packets, and hands each on when it leaves a ring of the latest rows. */
export class PacketWindow {
  readonly rows: Rows;
  readonly links: Int32Array;
  /** On the common clock; NaN where the capture has no times. */
  readonly times: Float64Array;
  readonly mask: number;
  private readonly buckets: Int32Array;
  /** Serial numbers of rows, which wrap: the oldest that is held, and the next. They start past 0, an empty bucket. */
  private tail: number;
  private head: number;
  private keyless = false;

  /** `capacity` is a power of two. `loose` must be set if some rows may lack a key. */
  constructor(
    capacity: number,
    readonly points: readonly Point[],
    private readonly loose: boolean,
    private readonly sink: {settle(window: PacketWindow, slot: number): void},
  ) {
    this.rows = new Rows(capacity);
    this.links = new Int32Array(capacity * Link.Stride);
    this.times = new Float64Array(capacity);
    this.buckets = new Int32Array(capacity);
    this.mask = capacity - 1;
    this.tail = this.head = capacity;
  }

  add(from: Int32Array, at: number, time: number): void {
    const {links, mask} = this;
    const words = this.rows.words;
    const serial = this.head;
    const slot = this.push(from, at, time);
    const row = slot * Col.Stride;
    const flags = words[row + Col.Flags];
    if (flags & Flag.Quoting) this.push(from, at + Col.Stride, time);

    const key = identityKey(words, row) || (this.loose ? NO_KEY : looseKey(words, row));
    let first = key === NO_KEY ? NONE : this.find(slot, key, Link.Older, Bound.Candidates);
    if (first === NONE && this.loose && (key === NO_KEY || this.keyless)) {
      const depth = flags & Flag.HasTime ? Bound.LooseCandidates : Bound.UntimedCandidates;
      first = this.find(slot, looseKey(words, row), Link.OlderLoose, depth, key !== NO_KEY);
    }

    const point = words[row + Col.Point];
    const shape = mix(
      mix(mix(Math.imul(point, 0x85ebca6b), words[row + Col.Src]), words[row + Col.Dst]),
      words[row + Col.Ports],
    );
    if (first !== NONE) {
      const link = first * Link.Stride;
      links[links[link + Link.Last] * Link.Stride + Link.Next] = slot;
      links[link + Link.Last] = slot;
      links[link + Link.Count]++;
      links[link + Link.Points] |= 1 << point;
      links[link + Link.Shape] += shape;
      return;
    }
    const link = slot * Link.Stride;
    links[link + Link.Last] = slot;
    links[link + Link.Count] = 1;
    links[link + Link.Key] = key;
    links[link + Link.Points] = 1 << point;
    links[link + Link.Shape] = shape;
    if (key === NO_KEY) this.keyless = true;
    else this.enlist(serial, (key >>> 1) & mask & ~1, link + Link.Older);
    if (this.loose) this.enlist(serial, ((looseKey(words, row) >>> 1) & mask) | 1, link + Link.OlderLoose);
  }

  /** Hands on every packet that was first seen before that time. */
  advance(time: number): void {
    while (this.tail !== this.head && !(this.times[this.tail & this.mask] >= time)) this.release();
  }

  private push(from: Int32Array, at: number, time: number): number {
    if (((this.head - this.tail) | 0) > this.mask) this.release();
    const slot = this.head & this.mask;
    this.head = (this.head + 1) | 0;
    copyRow(from, at, this.rows.words, slot * Col.Stride);
    this.times[slot] = time;
    this.links[slot * Link.Stride + Link.Next] = NONE;
    this.links[slot * Link.Stride + Link.Count] = 0;
    return slot;
  }

  private release(): void {
    const slot = this.tail & this.mask;
    if (this.links[slot * Link.Stride + Link.Count] > 0) this.sink.settle(this, slot);
    this.tail = (this.tail + 1) | 0;
  }

  private enlist(serial: number, bucket: number, older: number): void {
    this.links[older] = this.buckets[bucket];
    this.buckets[bucket] = serial;
  }

  /** The first sighting of the packet that the row in `slot` belongs to. Even buckets hold keys, odd ones loose keys. */
  private find(slot: number, key: number, chain: Link, depth: number, onlyKeyless = false): number {
    const {links, mask, times} = this;
    const words = this.rows.words;
    const row = slot * Col.Stride;
    const held = (this.head - this.tail) | 0;
    let best = NONE;
    let inFlight: number = Bound.InFlight;
    let bestScore = 0;
    let passedShape = 0;
    let serial = this.buckets[chain === Link.Older ? (key >>> 1) & mask & ~1 : ((key >>> 1) & mask) | 1];
    for (; depth > 0 && (serial - this.tail) >>> 0 < held; depth--) {
      const first = serial & mask;
      const link = first * Link.Stride;
      serial = links[link + chain];
      if (chain === Link.Older ? links[link + Link.Key] !== key : onlyKeyless && links[link + Link.Key] !== NO_KEY)
        continue;
      const count = links[link + Link.Count];
      if (count === 0 || count >= Bound.Sightings) continue;
      const passedHere = (links[link + Link.Points] & (1 << words[row + Col.Point])) !== 0;
      if (passedHere) inFlight = 0;
      else if (inFlight-- > 0) depth++;
      const same = sameness(words, first * Col.Stride, row);
      if (same === Sameness.Different) continue;
      const age = times[slot] - times[first];
      if (same === Sameness.Unique && words[row + Col.Proto] === Proto.Tcp && !passedHere) return first;
      // A twin of the best so far, which went the same way with the same addresses, fits as well.
      const isTwin =
        best !== NONE &&
        !passedHere &&
        age <= Bound.Burst &&
        links[link + Link.Shape] === links[best * Link.Stride + Link.Shape] &&
        words[first * Col.Stride + Col.Payload] === words[best * Col.Stride + Col.Payload];
      // Two datagrams alike that have both passed here are the end of those in flight.
      if (
        same === Sameness.Content &&
        passedHere &&
        words[row + Col.Proto] !== Proto.Tcp &&
        passedShape !== 0 &&
        links[link + Link.Shape] === passedShape
      )
        break;
      const score = isTwin ? bestScore : this.score(first, slot, same, age, passedHere);
      passedShape = passedHere && score === 0 && this.holds(first, row) ? links[link + Link.Shape] : 0;
      if (score > 0 && same === Sameness.Unique) return first;
      // Alike packets keep their order, so the oldest that has not passed here is next, unless it was lost long ago.
      if (score > bestScore || (score === bestScore && score > 0 && !(age > Bound.Burst))) {
        best = first;
        bestScore = score;
      }
    }
    return best;
  }

  /** The packet was seen with the row's own addresses. */
  private holds(first: number, row: number): boolean {
    for (let seen = first; seen !== NONE; seen = this.links[seen * Link.Stride + Link.Next]) {
      if (likeness(this.rows.words, seen * Col.Stride, row) === Likeness.Same) return true;
    }
    return false;
  }

  /** 0 if the row cannot be a further sighting of the packet; else the higher, the better it fits. */
  private score(first: number, slot: number, same: Sameness, age: number, passedHere: boolean): number {
    const {links, times} = this;
    const words = this.rows.words;
    const row = slot * Col.Stride;
    const point = words[row + Col.Point];
    const isTcp = words[row + Col.Proto] === Proto.Tcp;
    let alike = Likeness.None;
    // Only a bridge translates without lowering the TTL, so another packet that needs no such NAT fits better.
    let natInPlace = false;
    let rival = false;
    for (let seen = first; seen !== NONE; seen = links[seen * Link.Stride + Link.Next]) {
      const other = seen * Col.Stride;
      const shared = likeness(words, other, row);
      if (shared > alike) alike = shared;
      if (!isTcp && same !== Sameness.Unique && shared !== Likeness.Same && sameTtl(words, other, row)) {
        natInPlace = true;
        rival ||= fromTwoSenders(words, other, row);
      }
      if (!passedHere || words[other + Col.Point] !== point) continue;
      const gap = times[slot] - times[seen];
      const {mixed} = this.points[point];
      if (words[other + Col.Payload] !== words[row + Col.Payload] && !mixed) return 0;
      if (!samePassage(words, other, row)) continue;
      // Within one tick of its clock, a sender repeats nothing but bare ACKs.
      const bareAck = words[row + Col.Payload] === 0 && !(words[row + Col.Kind] & TcpFlag.Syn);
      if (same === Sameness.Unique || (same === Sameness.Tick && !bareAck)) {
        if (gap > Bound.Burst) return 0;
      } else if (shared === Likeness.Same) {
        if (!mixed || gap > Bound.Forwarding) return 0;
      } else if (same === Sameness.Possible && !mixed && Number.isNaN(gap)) {
        // Without times, nothing tells a packet that turned round here from another connection's.
        return 0;
      } else if (
        !mixed &&
        (words[row + Col.Flags] & Flag.HasTtl ? same < Sameness.Tick : !isTcp && same === Sameness.Possible)
      ) {
        // Two senders' packets, or one sender's to two receivers: NAT would have left a trace in the TTL or MACs.
        return 0;
      }
    }
    if (rival && alike !== Likeness.Same) return 0;
    if (!isTcp && same < Sameness.Unique && alike !== Likeness.Same && words[row + Col.Flags] & Flag.HasTtl) {
      // Hosts send the same announcements. Only a bridge rewrites addresses and leaves the TTL, and only within its node.
      const latest = links[first * Link.Stride + Link.Last] * Col.Stride;
      const ttl = words[row + Col.Ttl];
      const elsewhere = this.points[words[latest + Col.Point]].node !== this.points[point].node;
      if (words[latest + Col.Ttl] === ttl && (elsewhere || ttl === 1)) return 0;
    }
    // Proof holds however far a step or drift has taken the clocks apart.
    const proven = isTcp
      ? same >= Sameness.Tick
      : same === Sameness.Unique && alike === Likeness.Same && words[row + Col.Flags] & Flag.HasAck;
    if (!proven && age > (same === Sameness.Unique ? 10 * Bound.Travel : Bound.Travel)) return 0;
    if (
      same === Sameness.Possible &&
      !this.quoteAlike(first, slot) &&
      (alike < Likeness.DrawnPort || (passedHere && isTcp && alike !== Likeness.Same && age > Bound.Forwarding))
    ) {
      return 0;
    }
    const wholeLength = words[first * Col.Stride + Col.Payload] === words[row + Col.Payload];
    return (wholeLength ? 64 : 0) + 10 * same + 2 * alike + (natInPlace ? 0 : 1);
  }

  /** An ICMPv6 error has no ID, and NAT may change both its addresses, but not the content of what it quotes. */
  private quoteAlike(a: number, b: number): boolean {
    const {words} = this.rows;
    return (
      (words[a * Col.Stride + Col.Flags] & words[b * Col.Stride + Col.Flags] & Flag.Quoting) !== 0 &&
      sameness(words, ((a + 1) & this.mask) * Col.Stride, ((b + 1) & this.mask) * Col.Stride) >= Sameness.Content
    );
  }
}
