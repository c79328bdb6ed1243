import type {Point} from '../../capture/points.ts';
import {Col, Flag, type Rows} from '../../packet/row.ts';
import {Chain} from './chain.ts';
import {completeCutRows, cutKey, isCut} from './cut.ts';
import {identityKey, looseKey, NO_KEY} from './identity.ts';
import {Among, Matcher, TRAVEL} from './matcher.ts';
import {Link, NONE, Ring} from './ring.ts';

const MOST_ROWS = 2 ** 20;

/** Packets of one bucket that are looked at, which keeps many packets with one identity linear. */
const enum Depth {
  Keyed = 24,
  Loose = 96,
  Untimed = 2048,
}

export type WindowOptions = {
  /** Rows that it holds at first, a power of two. It grows while they span less time than a packet may travel. */
  readonly capacity: number;
  /** Some captures are text, whose lines may hold too little for a key. */
  readonly loose: boolean;
};

/** Joins rows, given in order of time, into packets, and hands each on when it leaves a ring of the latest rows. */
export class PacketWindow {
  /** The whole seconds in which frames came so fast that packets were handed on before their time. */
  readonly outrun = new Set<number>();
  private ring!: Ring;
  private matcher!: Matcher;
  private byIdentity!: Chain;
  private byLooseKey?: Chain;
  /** Kept from the first row that the snap length has cut. */
  private byCutKey?: Chain;
  /** The loose keys of the packets that have no other. A row that has a key is looked for only under these. */
  private readonly keyless = new Set<number>();

  constructor(
    private readonly options: WindowOptions,
    private readonly points: readonly Point[],
    private readonly sink: {settle(ring: Ring, slot: number): void},
  ) {
    // V8 takes a power for a float, and would then convert every slot and serial number.
    this.use(new Ring(options.capacity | 0), false);
  }

  add(from: Rows, at: number, time: number): void {
    const flags = from.words[at + Col.Flags];
    while (this.ring.size + 2 > this.ring.capacity) this.makeRoom();
    const {ring} = this;
    if (!this.byCutKey && isCut(from.words, at)) this.use(ring, true);
    const serial = ring.head;
    const slot = ring.push(from, at, time);
    if (flags & Flag.Quoting) ring.push(from, at + Col.Stride, time);

    const key = this.keyOf(slot);
    const first = this.find(slot, key);
    if (first === NONE) this.enlist(serial, key);
    else if (this.byCutKey) completeCutRows(ring, first, slot);
    ring.join(first === NONE ? slot : first, slot);
  }

  /** Hands on every packet that was first seen before that time. */
  advance(time: number): void {
    const {ring} = this;
    while (ring.size > 0 && !(ring.times[ring.tail & ring.mask] >= time)) this.release();
  }

  private keyOf(slot: number): number {
    const {words} = this.ring;
    const row = slot * Col.Stride;
    return identityKey(words, row) || (this.byLooseKey ? NO_KEY : looseKey(words, row));
  }

  /** The first sighting of the packet that the row belongs to. */
  private find(slot: number, key: number): number {
    const {matcher, byLooseKey, byCutKey} = this;
    const {words} = this.ring;
    const row = slot * Col.Stride;
    const cut = byCutKey !== undefined && isCut(words, row);
    let first = key === NO_KEY || cut ? NONE : matcher.best(slot, this.byIdentity, key, Depth.Keyed, Among.All);
    if (first === NONE && byLooseKey && (key === NO_KEY || this.keyless.has(looseKey(words, row)))) {
      const depth = words[row + Col.Flags] & Flag.HasTime ? Depth.Loose : Depth.Untimed;
      first = matcher.best(slot, byLooseKey, looseKey(words, row), depth, key === NO_KEY ? Among.All : Among.Keyless);
    }
    if (first === NONE && byCutKey)
      first = matcher.best(slot, byCutKey, cutKey(words, row), Depth.Loose, cut ? Among.All : Among.Cut);
    return first;
  }

  private enlist(serial: number, key: number): void {
    const {words, mask} = this.ring;
    const row = (serial & mask) * Col.Stride;
    if (key === NO_KEY) this.keyless.add(looseKey(words, row));
    else if (!isCut(words, row)) this.byIdentity.add(serial, key);
    this.byLooseKey?.add(serial, looseKey(words, row));
    this.byCutKey?.add(serial, cutKey(words, row));
  }

  private makeRoom(): void {
    const {ring} = this;
    const now = ring.times[(ring.head - 1) & ring.mask];
    const oldest = ring.times[ring.tail & ring.mask];
    const mayStillTravel = now >= oldest && now - oldest < TRAVEL;
    if (mayStillTravel && ring.capacity < MOST_ROWS) {
      this.use(ring.doubled(), this.byCutKey !== undefined);
      return;
    }
    if (mayStillTravel) this.outrun.add(Math.floor(oldest / 1e6));
    this.release();
  }

  private release(): void {
    const {ring} = this;
    const slot = ring.tail & ring.mask;
    if (ring.link(slot, Link.Count) > 0) this.sink.settle(ring, slot);
    ring.tail = (ring.tail + 1) | 0;
  }

  /** Lists the packets that the ring holds anew. */
  private use(ring: Ring, hasCutRows: boolean): void {
    this.ring = ring;
    this.matcher = new Matcher(ring, this.points);
    this.byIdentity = new Chain(ring.capacity);
    if (this.options.loose) this.byLooseKey = new Chain(ring.capacity);
    if (hasCutRows) this.byCutKey = new Chain(ring.capacity);
    for (let serial = ring.tail; serial !== ring.head; serial = (serial + 1) | 0)
      if (ring.link(serial & ring.mask, Link.Count) > 0) this.enlist(serial, this.keyOf(serial & ring.mask));
  }
}
