import {mix} from '../base/mix.ts';
import {Proto} from '../base/protocols.ts';
import type {RowReader} from '../capture/capture.ts';
import type {PlacedCapture, Points} from '../capture/points.ts';
import {Col, Flag} from '../packet/row.ts';
import {identityKey, NO_KEY} from './identity.ts';
import {NeighbourLog} from './neighbour-log.ts';

/** How a capture counts time. Captures of one node that count alike share a clock. */
export type Timebase = {readonly kind: string; readonly isText: boolean; offset: number};

const FIRST_ROUND_BATCHES = 1;
const MOST_KEYS = 2 ** 16;
/** Bytes of payload that tell a datagram without an ID from others. */
const LEAST_CONTENT = 8;
const ENOUGH_VOTES = 16;
const WEAK_VOTE = 1 / 16;
/** Microseconds within which the differences that one pair of clocks gives are taken to agree. */
const AGREEMENT = 100_000;

type Source = {readonly reader: RowReader; readonly clock: number};

/**
 * Finds each capture's offset well enough to merge by, from packets that two clocks both saw. It reads the start of each
 * capture, and goes on only while some clock is not yet tied to the others. `timeClocks` then gives the exact offsets.
 */
export function roughClocks(captures: readonly PlacedCapture[], points: Points): Map<PlacedCapture, Timebase> {
  const timebases = new Map(captures.map((placed, index) => [placed, timebaseOf(placed, index, points)]));
  const nameOf = (placed: PlacedCapture): string => `${placed.node} ${timebases.get(placed)?.kind}`;
  const timed = captures.filter(placed => timebases.get(placed)?.kind !== 'none');
  const clocks = [...new Set(timed.map(nameOf))];
  if (clocks.length < 2) return timebases;

  const poll = new Poll(
    clocks.length,
    timed.some(placed => timebases.get(placed)?.isText),
  );
  let sources = timed.map(placed => ({
    reader: placed.capture.open(points.contextOf(placed)),
    clock: clocks.indexOf(nameOf(placed)),
  }));
  for (let batches = FIRST_ROUND_BATCHES; sources.length > 0 && poll.offsets(ENOUGH_VOTES).groups > 1; batches *= 2) {
    sources = sources.filter(source => poll.read(source, batches));
  }
  const {offsets} = poll.offsets(1);
  for (const placed of timed) (timebases.get(placed) as Timebase).offset = offsets[clocks.indexOf(nameOf(placed))];
  return timebases;
}

function timebaseOf(placed: PlacedCapture, index: number, points: Points): Timebase {
  const context = {...points.contextOf(placed), chunkBytes: 2 ** 14};
  const reader = placed.capture.open(context);
  if (reader.read() === 0) return {kind: 'none', isText: false, offset: 0};
  const {words} = reader.rows;
  const isText = !placed.capture.frame;
  if (!(words[Col.Flags] & Flag.HasTime)) return {kind: 'none', isText, offset: 0};
  // Text may count from its own first packet, from midnight, or in an unknown time zone.
  const {timeBase = 'date'} = placed.capture.facts;
  const textKind = timeBase === 'start' ? `start ${index}` : timeBase;
  return {kind: isText ? textKind : 'epoch', isText, offset: 0};
}

/** Collects, for each pair of clocks, the differences between their times for one packet. */
class Poll {
  /** The first sighting for each sampled key. A key that one clock shows at far-apart times has no time: it proves nothing. */
  private readonly seen = new Map<number, {clock: number; time: number; weak: boolean; votes: number[]}>();
  /** Only keys with none of these bits are sampled, which every capture decides alike. */
  private thinning = 0;

  constructor(
    private readonly clocks: number,
    private readonly hasText: boolean,
  ) {}

  /** False at the capture's end. */
  read({reader, clock}: Source, batches: number): boolean {
    const {words, floats} = reader.rows;
    for (; batches > 0; batches--) {
      const count = reader.read();
      if (count === 0) return false;
      for (let at = 0; at < count * Col.Stride; at += Col.Stride) {
        const flags = words[at + Col.Flags];
        if ((flags & (Flag.Decoded | Flag.HasTime | Flag.Quote)) !== (Flag.Decoded | Flag.HasTime)) continue;
        if (!NeighbourLog.concerns(words, at)) this.add(words, at, clock, floats[(at + Col.Time) >> 1]);
      }
    }
    return true;
  }

  /** Offsets from the first clock of each group that is tied together, by the best-supported pairs first. */
  offsets(leastVotes: number): {offsets: number[]; groups: number} {
    const differences = new Map<number, number[]>();
    for (const {clock, time, weak, votes} of this.seen.values()) {
      for (let index = 0; index < votes.length && !Number.isNaN(time); index += 2) {
        const other = votes[index];
        const ballot = 2 * (Math.min(clock, other) * this.clocks + Math.max(clock, other)) + Number(weak);
        if (!differences.has(ballot)) differences.set(ballot, []);
        differences.get(ballot)?.push(Math.sign(other - clock) * (votes[index + 1] - time));
      }
    }
    const offsets = new Array<number>(this.clocks).fill(0);
    const groups = offsets.map((_, clock) => clock);
    const pairs = [...differences]
      .map(([ballot, values]) => ({pair: ballot >> 1, weight: ballot & 1 ? WEAK_VOTE : 1, ...densest(values)}))
      .sort((a, b) => b.votes * b.weight - a.votes * a.weight);
    for (const {pair, value, votes} of pairs) {
      const [low, high] = [Math.floor(pair / this.clocks), pair % this.clocks];
      if (votes < leastVotes || groups[low] === groups[high]) continue;
      const [kept, moved] = [Math.min(groups[low], groups[high]), Math.max(groups[low], groups[high])];
      const shift = (moved === groups[high] ? 1 : -1) * (offsets[low] + value - offsets[high]);
      for (const [clock, group] of groups.entries()) {
        if (group !== moved) continue;
        offsets[clock] += shift;
        groups[clock] = kept;
      }
    }
    return {offsets, groups: new Set(groups).size};
  }

  /** Votes under each key that the row has, since text in one dialect shares only some with another. */
  private add(words: Int32Array, at: number, clock: number, time: number): void {
    const flags = words[at + Col.Flags];
    const size = mix(words[at + Col.Proto], words[at + Col.Payload]);
    const key = identityKey(words, at);
    const ends = mix(mix(mix(size, words[at + Col.Src]), words[at + Col.Dst]), words[at + Col.Ports]);
    if (flags & Flag.HasTimestamps)
      this.vote(mix(mix(size, words[at + Col.TsVal]), words[at + Col.TsEcr]), clock, time);
    else if (key !== NO_KEY && words[at + Col.Proto] === Proto.Tcp) this.vote(mix(key, size), clock, time);
    else if (flags & Flag.HasId && !(flags & Flag.Ipv6) && words[at + Col.Id] !== 0) {
      this.vote(mix(mix(size, words[at + Col.Id]), words[at + Col.Seq]), clock, time);
    } else if (flags & Flag.HasAck && words[at + Col.Payload] >= LEAST_CONTENT) {
      this.vote(mix(mix(size, words[at + Col.Ack]), words[at + Col.Seq]), clock, time, true);
    }
    if (this.hasText) this.vote(ends, clock, time, true);
    if (words[at + Col.Proto] !== Proto.Tcp || key === NO_KEY) this.vote(mix(ends, words[at + Col.Seq]), clock, time);
  }

  /** A `weak` key is one that other packets may well share. */
  private vote(key: number, clock: number, time: number, weak = false): void {
    if (key & this.thinning) return;
    const first = this.seen.get(key);
    if (!first) {
      this.seen.set(key, {clock, time, weak, votes: []});
      if (this.seen.size < MOST_KEYS) return;
      this.thinning = this.thinning * 4 + 3;
      for (const held of this.seen.keys()) if (held & this.thinning) this.seen.delete(held);
    } else if (first.clock === clock) {
      if (Math.abs(time - first.time) > AGREEMENT) first.time = Number.NaN;
    } else if (first.votes.length < 16 && first.votes.at(-2) !== clock) first.votes.push(clock, time);
  }
}

/** The middle of the largest cluster of values, if that is not a mere scatter of chance matches. */
function densest(values: number[]): {value: number; votes: number} {
  values.sort((a, b) => a - b);
  let best = {value: 0, votes: 0};
  for (let low = 0, high = 0; high < values.length; high++) {
    while (values[high] - values[low] > AGREEMENT) low++;
    // The two directions lie a round trip apart. The median is one of them, which would put arrivals before departures.
    const outliers = (high - low) >> 4;
    if (high - low + 1 > best.votes)
      best = {value: (values[low + outliers] + values[high - outliers]) / 2, votes: high - low + 1};
  }
  return best.votes === 1 && values.length > 2 ? {value: 0, votes: 0} : best;
}
