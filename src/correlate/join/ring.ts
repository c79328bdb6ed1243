import {mix} from '../../base/mix.ts';
import {Col, copyRow, Flag, Rows} from '../../packet/row.ts';

export const NONE = -1;

/** What the ring keeps beside each row. All but Next are set only for a packet's first sighting. */
export const enum Link {
  /** The slot of the packet's next sighting, or NONE. */
  Next,
  Last,
  /** How many sightings; 0 for a row that is not a first one. */
  Count,
  /** One bit for each point, modulo 32. */
  Points,
  /** A sum over its points and the addresses seen there: equal for packets that went the same way. */
  Way,
  Stride,
}

/** The latest rows, with those of one packet linked. A row's slot is its serial number modulo the capacity. */
export class Ring {
  readonly rows: Rows;
  readonly words: Int32Array;
  /** On the common clock; NaN where the capture has no times. */
  readonly times: Float64Array;
  readonly mask: number;
  private readonly links: Int32Array;

  /** Serial numbers wrap. `tail` is the oldest that is held and `head` the next; they start past 0, an empty bucket. */
  constructor(
    readonly capacity: number,
    public tail = capacity,
    public head = tail,
  ) {
    this.rows = new Rows(capacity);
    this.words = this.rows.words;
    this.links = new Int32Array(capacity * Link.Stride);
    this.times = new Float64Array(capacity);
    this.mask = capacity - 1;
  }

  get size(): number {
    return (this.head - this.tail) | 0;
  }

  holds(serial: number): boolean {
    return (serial - this.tail) >>> 0 < this.size;
  }

  column(slot: number, column: Col): number {
    return this.words[slot * Col.Stride + column];
  }

  link(slot: number, link: Link): number {
    return this.links[slot * Link.Stride + link];
  }

  next(slot: number): number {
    return this.links[slot * Link.Stride + Link.Next];
  }

  /** The slot of the packet that the ICMP error in this one quotes. */
  quoteOf(slot: number): number {
    return (slot + 1) & this.mask;
  }

  push(from: Rows, at: number, time: number): number {
    const slot = this.head & this.mask;
    this.head = (this.head + 1) | 0;
    copyRow(from, at, this.rows, slot * Col.Stride);
    this.times[slot] = time;
    this.links[slot * Link.Stride + Link.Next] = NONE;
    this.links[slot * Link.Stride + Link.Count] = 0;
    return slot;
  }

  /** Makes the row a sighting of the packet whose first is in `first`, which may be the row itself. */
  join(first: number, slot: number): void {
    const {links, words} = this;
    const link = first * Link.Stride;
    const row = slot * Col.Stride;
    const point = words[row + Col.Point];
    const place = mix(mix(Math.imul(point, 0x85ebca6b), words[row + Col.Src]), words[row + Col.Dst]);
    if (first === slot) links[link + Link.Points] = links[link + Link.Way] = 0;
    else links[links[link + Link.Last] * Link.Stride + Link.Next] = slot;
    if (words[row + Col.Payload] !== words[first * Col.Stride + Col.Payload])
      words[first * Col.Stride + Col.Flags] |= Flag.Resized;
    links[link + Link.Last] = slot;
    links[link + Link.Count]++;
    links[link + Link.Points] |= 1 << point;
    links[link + Link.Way] += mix(place, words[row + Col.Ports]);
  }

  doubled(): Ring {
    const ring = new Ring(2 * this.capacity, this.tail, this.head);
    const moved = (slot: number): number =>
      slot === NONE ? NONE : (this.tail + ((slot - this.tail) & this.mask)) & ring.mask;
    for (let slot = 0; slot < this.capacity; slot++) {
      const into = moved(slot);
      copyRow(this.rows, slot * Col.Stride, ring.rows, into * Col.Stride);
      ring.times[into] = this.times[slot];
      for (let link = 0; link < Link.Stride; link++) {
        const value = this.link(slot, link);
        ring.links[into * Link.Stride + link] = link <= Link.Last ? moved(value) : value;
      }
    }
    return ring;
  }
}
