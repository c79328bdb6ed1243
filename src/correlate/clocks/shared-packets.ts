import {mix} from '../../base/mix.ts';
import {Col, Flag} from '../../packet/row.ts';

/** The first sighting of a packet on one clock. */
export type Reading = {readonly clock: number; readonly time: number; readonly src: number; readonly dst: number};

/** A `weak` key is one that other packets may well share. */
type Entry = {readonly readings: Reading[]; readonly weak: boolean; repeated: boolean};

/** One packet's times on two clocks, the one with the lower number first. */
export type Pair = {readonly a: Reading; readonly b: Reading; readonly weak: boolean};

/** Microseconds within which the differences that one pair of clocks gives are taken to agree. */
export const AGREEMENT = 100_000;
const MOST_CLOCKS_A_PACKET = 9;

const TIMED_FRAME = Flag.Decoded | Flag.HasTime;

export const isTimedFrame = (flags: number): boolean => (flags & (TIMED_FRAME | Flag.Quote)) === TIMED_FRAME;

/** An even sample of the packets that several clocks saw, found by key alone, however far apart their times are. */
export class SharedPackets {
  private readonly entries = new Map<number, Entry>();
  /** Only keys with none of these bits are sampled, which every capture decides alike. */
  private thinning = 0;

  constructor(private readonly mostKeys: number) {}

  add(key: number, clock: number, words: Int32Array, floats: Float64Array, at: number, weak = false): void {
    if (key & this.thinning) return;
    const reading = {clock, time: floats[(at + Col.Time) >> 1], src: words[at + Col.Src], dst: words[at + Col.Dst]};
    const entry = this.entries.get(key);
    if (!entry) {
      this.entries.set(key, {readings: [reading], weak, repeated: false});
      if (this.entries.size >= this.mostKeys) this.thin();
      return;
    }
    const earlier = entry.readings.find(other => other.clock === clock);
    // A key that one clock shows at far-apart times proves nothing.
    if (earlier) entry.repeated ||= Math.abs(reading.time - earlier.time) > AGREEMENT;
    else if (entry.readings.length < MOST_CLOCKS_A_PACKET) entry.readings.push(reading);
  }

  /** Adds the frames of a batch that are sampled, by their numbers alone. */
  sample(clock: number, words: Int32Array, floats: Float64Array, end: number): void {
    for (let at = 0; at < end; at += Col.Stride) {
      const key = mix(words[at + Col.Seq] ^ (words[at + Col.Id] << 12), words[at + Col.Ack] ^ words[at + Col.TsVal]);
      if (!(key & this.thinning) && isTimedFrame(words[at + Col.Flags])) this.add(key, clock, words, floats, at);
    }
  }

  /** Each list is of the same two clocks, and all weak or all not. */
  byClocks(): Pair[][] {
    const lists = new Map<number, Pair[]>();
    for (const {readings, weak, repeated} of this.entries.values()) {
      for (let index = 1; index < readings.length && !repeated; index++) {
        const [first, other] = [readings[0], readings[index]];
        const pair = first.clock < other.clock ? {a: first, b: other, weak} : {a: other, b: first, weak};
        const name = 2 * (pair.b.clock ** 2 + pair.a.clock) + Number(weak);
        if (!lists.get(name)?.push(pair)) lists.set(name, [pair]);
      }
    }
    return [...lists.values()];
  }

  private thin(): void {
    this.thinning = this.thinning * 4 + 3;
    for (const key of this.entries.keys()) if (key & this.thinning) this.entries.delete(key);
  }
}

/** How far the second clock was ahead of the first, give or take the packet's time of travel. */
export const difference = ({a, b}: Pair): number => b.time - a.time;
