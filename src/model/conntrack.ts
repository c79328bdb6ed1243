import type {Place} from '../base/problem.ts';
import type {Tuple} from './node.ts';

export type ConntrackEntry = {
  readonly protocol: number;
  readonly state?: string;
  readonly original: Tuple;
  readonly reply: Tuple;
  readonly zone?: number;
  readonly place: Place;
};

/** A tuple is its two addresses and a word of ports. */
const enum At {
  Protocol = 0,
  State = 1,
  Original = 2,
  Reply = 5,
  Zone = 8,
  File = 9,
  Line = 10,
  End = 11,
}

/** A busy host has millions of entries, so they are held as numbers, and made when they are asked for. */
export class ConntrackTable {
  length = 0;
  hasZones = false;
  private words = new Int32Array(64 * At.End);
  private readonly texts = [''];
  private readonly numbers = new Map([['', 0]]);

  /** At the end, or in place of an earlier one. */
  put({protocol, state = '', original, reply, zone = 0, place}: ConntrackEntry, index = this.length): void {
    if (index === this.length && ++this.length * At.End > this.words.length) {
      const larger = new Int32Array(2 * this.words.length);
      larger.set(this.words);
      this.words = larger;
    }
    const [{words}, at] = [this, index * At.End];
    words[at + At.Protocol] = protocol;
    words[at + At.State] = this.numberOf(state);
    this.putTuple(at + At.Original, original);
    this.putTuple(at + At.Reply, reply);
    words[at + At.Zone] = zone;
    words[at + At.File] = this.numberOf(place.file);
    words[at + At.Line] = place.line;
    this.hasZones ||= zone !== 0;
  }

  at(index: number): ConntrackEntry {
    const [{words, texts}, at] = [this, index * At.End];
    return {
      protocol: words[at + At.Protocol],
      state: texts[words[at + At.State]] || undefined,
      original: this.tupleAt(at + At.Original),
      reply: this.tupleAt(at + At.Reply),
      zone: words[at + At.Zone],
      place: {file: texts[words[at + At.File]], line: words[at + At.Line]},
    };
  }

  *[Symbol.iterator](): Generator<ConntrackEntry> {
    for (let index = 0; index < this.length; index++) yield this.at(index);
  }

  private numberOf(text: string): number {
    const known = this.numbers.get(text);
    if (known !== undefined) return known;
    this.numbers.set(text, this.texts.length);
    return this.texts.push(text) - 1;
  }

  private putTuple(at: number, {src, sport, dst, dport}: Tuple): void {
    this.words[at] = this.numberOf(src);
    this.words[at + 1] = this.numberOf(dst);
    this.words[at + 2] = (sport << 16) | dport;
  }

  private tupleAt(at: number): Tuple {
    const {words, texts} = this;
    return {
      src: texts[words[at]],
      sport: words[at + 2] >>> 16,
      dst: texts[words[at + 1]],
      dport: words[at + 2] & 0xffff,
    };
  }
}
