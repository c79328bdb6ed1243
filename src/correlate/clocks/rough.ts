import {groupBy} from '../../base/maps.ts';
import {mix} from '../../base/mix.ts';
import {Proto} from '../../base/protocols.ts';
import type {RowReader} from '../../capture/capture.ts';
import type {PlacedCapture} from '../../capture/points.ts';
import {Col, Flag, type Rows} from '../../packet/row.ts';
import {identityKey, NO_KEY} from '../join/identity.ts';
import {NeighbourLog} from '../neighbour-log.ts';
import {AGREEMENT, difference, isTimedFrame, type Pair, SharedPackets} from './shared-packets.ts';
import type {Timebases} from './timebases.ts';

const MOST_KEYS = 2 ** 16;
/** Bytes of payload that tell a datagram without an ID from others. */
const LEAST_CONTENT = 8;
const ENOUGH_VOTES = 16;
const WEAK_VOTE = 1 / 16;

/**
 * Sets each timebase's offset well enough to merge by, from packets that two clocks both saw. It reads the start of each
 * capture, and goes on only while some clock is not yet tied to the others.
 */
export function setRoughOffsets(captures: readonly PlacedCapture[], timebases: Timebases): void {
  const clocks = timebases.all.length;
  if (clocks < 2) return;
  const shared = new SharedPackets(MOST_KEYS);
  /** False at the capture's end. */
  const read = (reader: RowReader, clock: number, batches: number): boolean => {
    for (; batches > 0; batches--) {
      const count = reader.read();
      if (count === 0) return false;
      for (let at = 0; at < count * Col.Stride; at += Col.Stride)
        offer(shared, reader.rows, at, clock, timebases.hasText);
    }
    return true;
  };
  let sources = captures.flatMap(placed => {
    const timebase = timebases.of(placed);
    return timebase ? {reader: timebases.open(placed), clock: timebase.index} : [];
  });
  for (let batches = 1; sources.length > 0 && tie(shared, clocks, ENOUGH_VOTES).groups > 1; batches *= 2)
    sources = sources.filter(({reader, clock}) => read(reader, clock, batches));
  const {offsets} = tie(shared, clocks, 1);
  for (const timebase of timebases.all) timebase.offset = offsets[timebase.index];
}

/** Under each key that the row has, since text in one dialect shares only some with another. */
function offer(shared: SharedPackets, {words, floats}: Rows, at: number, clock: number, hasText: boolean): void {
  const flags = words[at + Col.Flags];
  if (!isTimedFrame(flags) || NeighbourLog.concerns(words, at)) return;
  const add = (key: number, weak = false): void => shared.add(key, clock, words, floats, at, weak);
  const size = mix(words[at + Col.Proto], words[at + Col.Payload]);
  const key = identityKey(words, at);
  const ends = mix(mix(mix(size, words[at + Col.Src]), words[at + Col.Dst]), words[at + Col.Ports]);
  const isKeyedSegment = key !== NO_KEY && words[at + Col.Proto] === Proto.Tcp;
  const hasIpv4Id = (flags & (Flag.HasId | Flag.Ipv6)) === Flag.HasId && words[at + Col.Id] !== 0;
  // Segments of one tick differ only in their numbers, which text may not give.
  const segment = hasText ? size : mix(size, key);
  if (flags & Flag.HasTimestamps) add(mix(mix(segment, words[at + Col.TsVal]), words[at + Col.TsEcr]));
  else if (isKeyedSegment) add(mix(key, size));
  else if (hasIpv4Id) add(mix(mix(size, words[at + Col.Id]), words[at + Col.Seq]));
  else if (flags & Flag.HasAck && words[at + Col.Payload] >= LEAST_CONTENT)
    add(mix(mix(size, words[at + Col.Ack]), words[at + Col.Seq]), true);
  if (hasText) add(ends, true);
  if (!isKeyedSegment) add(mix(ends, words[at + Col.Seq]));
}

/** Offsets from the first clock of each group that is tied together, by the best-supported pairs first. */
function tie(shared: SharedPackets, clocks: number, leastVotes: number): {offsets: number[]; groups: number} {
  const offsets = new Array<number>(clocks).fill(0);
  const groups = offsets.map((_, clock) => clock);
  const ties = shared
    .byClocks()
    .map(pairs => ({...pairs[0], weight: pairs[0].weak ? WEAK_VOTE : 1, ...offsetOf(pairs)}))
    .sort((one, other) => other.votes * other.weight - one.votes * one.weight);
  for (const {a, b, value, votes} of ties) {
    const [low, high] = [groups[a.clock], groups[b.clock]];
    if (votes < leastVotes || low === high) continue;
    const shift = (high > low ? 1 : -1) * (offsets[a.clock] + value - offsets[b.clock]);
    for (const [clock, group] of groups.entries()) {
      if (group !== Math.max(low, high)) continue;
      offsets[clock] += shift;
      groups[clock] = Math.min(low, high);
    }
  }
  return {offsets, groups: new Set(groups).size};
}

/**
 * A queue spreads out one direction's differences, and would draw their middle into it. Each source sends one way, so where
 * the sources' ranges leave just one gap, that lies between the quickest packets of the two directions.
 */
function offsetOf(pairs: readonly Pair[]): {value: number; votes: number} {
  const middle = densest(pairs.map(difference));
  const near = pairs.filter(pair => Math.abs(difference(pair) - middle.value) <= AGREEMENT);
  const ranges = [...groupBy(near, ({a}) => a.src).values()]
    .map(own => Float64Array.from(own, difference).sort())
    .sort((one, other) => one[0] - other[0]);
  const gaps: number[] = [];
  let reach = Number.NaN;
  for (const range of ranges) {
    if (range[0] > reach) gaps.push((reach + range[0]) / 2);
    if (!(reach > range[range.length - 1])) reach = range[range.length - 1];
  }
  return gaps.length === 1 && middle.votes > 0 ? {...middle, value: gaps[0]} : middle;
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
