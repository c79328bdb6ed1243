import {Proto, TcpFlag} from '../../base/protocols.ts';
import {Col, Flag} from '../../packet/row.ts';
import {Sameness, sameness, samePassage} from '../join/identity.ts';
import {Link, NONE, type Ring} from '../join/ring.ts';
import type {Entry} from '../stream/ledger.ts';
import type {Kept, KeptPackets} from './kept.ts';
import type {Listed, Summary} from './summary.ts';

/** Sees each packet of each connection once, in order of time, with all its sightings. */
export type Analyser = {packet(summary: Summary, byClient: boolean, packet: Settled): void};

/** What a segment's data is to its stream. */
export const enum Sending {
  /** New, or it has none. */
  Fresh,
  /** No transmission of its own: a piece that offload cut from an earlier packet, a late sighting, a copy or a keep-alive. */
  Repeat,
  /** Sent again, because it or its acknowledgement did not arrive, as far as is known yet. */
  Resent,
  /** Sent again, though it had been acknowledged. */
  Needless,
}

/** The packet that is leaving the window, as its first sighting shows it. One object serves them all. */
export class Settled {
  ring!: Ring;
  slot = 0;
  /** On the common clock. */
  time = 0;
  /** See Link.Points and Link.Way. */
  points = 0;
  way = 0;
  /** See the columns of the same names. */
  protocol = 0;
  flags = 0;
  kind = 0;
  seq = 0;
  ack = 0;
  payload = 0;
  length = 0;
  /** TCP: how many numbers it takes up, or 0 if those cannot be compared; and the number after all earlier data. */
  span = 0;
  expected = 0;
  /** The first analyser sets these. `waited`: the microseconds in which nothing moved, before a packet that was `Resent`. */
  sending = Sending.Fresh;
  waited = 0;
  /** If every packet of its connection is kept: those so far, and its own entry. */
  listed: Listed[] | null = null;
  entry: Entry | undefined = undefined;

  constructor(readonly kept: KeptPackets) {}

  load(ring: Ring, slot: number): void {
    this.ring = ring;
    this.slot = slot;
    this.time = ring.times[slot];
    this.points = ring.link(slot, Link.Points);
    this.way = ring.link(slot, Link.Way);
    this.protocol = ring.column(slot, Col.Proto);
    this.flags = ring.column(slot, Col.Flags);
    this.kind = ring.column(slot, Col.Kind);
    this.seq = ring.column(slot, Col.Seq);
    this.ack = ring.column(slot, Col.Ack);
    this.payload = ring.column(slot, Col.Payload);
    this.length = ring.column(slot, Col.Length);
    this.span = this.waited = 0;
    this.sending = Sending.Fresh;
  }

  /** When it was last seen. */
  get arrival(): number {
    return this.ring.times[this.ring.link(this.slot, Link.Last)];
  }

  /** How often it was seen. */
  get sightings(): number {
    return this.ring.link(this.slot, Link.Count);
  }

  get isSyn(): boolean {
    return this.protocol === Proto.Tcp && (this.kind & (TcpFlag.Syn | TcpFlag.Ack)) === TcpFlag.Syn;
  }

  get acknowledges(): boolean {
    return (this.flags & Flag.HasAck) !== 0 && (this.kind & TcpFlag.Ack) !== 0;
  }

  /** Copies it out of the window, in place of a packet that is no longer needed. */
  keep(instead: Kept = NONE): Kept {
    this.kept.release(instead);
    return this.kept.keep(this.ring, this.slot);
  }

  /** It is the rest of a packet that has already left the window, as after a long delay or a step of a clock. */
  completes(packet: Kept, least = Sameness.Content): boolean {
    const {kept} = this;
    if (packet === NONE || kept.pointsOf(packet) & this.points) return false;
    return sameness(kept.rowsOf(packet).words, kept.offsetOf(packet), this.ring.words, this.slot * Col.Stride) >= least;
  }

  /** It was seen at the point of that row, in the same state of travel. */
  passes(row: number): boolean {
    const {kept, ring} = this;
    for (let seen = this.slot; seen !== NONE; seen = ring.next(seen)) {
      if (ring.column(seen, Col.Point) !== kept.column(row, Col.Point)) continue;
      if (samePassage(ring.words, seen * Col.Stride, kept.rowsOf(row).words, kept.offsetOf(row))) return true;
    }
    return false;
  }

  /** Some sighting of it and some sighting of the other are alike by that test. */
  meets(packet: Kept, alike: (own: (column: Col) => number, other: (column: Col) => number) => boolean): boolean {
    const {kept, ring} = this;
    for (let row = packet; row !== NONE; row = kept.next(row)) {
      const other = (column: Col): number => kept.column(row, column);
      for (let seen = this.slot; seen !== NONE; seen = ring.next(seen))
        if (alike(column => ring.column(seen, column), other)) return true;
    }
    return false;
  }
}
