import {groupBy} from '../../base/maps.ts';
import type {CaptureFacts} from '../../capture/capture.ts';
import type {Point} from '../../capture/points.ts';
import type {Topology} from '../../model/topology/topology.ts';
import type {Kept} from '../connections/kept.ts';
import type {Summary} from '../connections/summary.ts';
import {causalOrder, likelyOrder, type Passage} from '../hops/order.ts';
import {NONE} from '../join/ring.ts';
import {earlyExchanges, type Recorded} from '../recorded.ts';
import {type Sighting, sightingsOf} from '../sighting.ts';
import {type Bound, fitOffset, type Offset} from './offset.ts';
import {sameClocks} from './one-host.ts';
import type {Step} from './steps.ts';
import {clockNames} from './timebases.ts';

/** One host's clock against its reference's, in microseconds. */
export type Clock = Offset & {
  /** The host's namespaces that have captures. */
  readonly nodes: readonly string[];
  /** A node of the host that it is measured against: its own first, if no packet ties it to an earlier one. */
  readonly reference: string;
  /** What its times count from, once they are corrected to its reference's. */
  readonly base: NonNullable<CaptureFacts['timeBase']> | 'epoch';
  /** Times are given as if it had not jumped, and `offset` is that from before. */
  readonly steps: readonly Step[];
};

const MOST_CONNECTIONS = 1500;

export class Clocks {
  /** One for each host that has times. */
  readonly all: readonly Clock[];
  private readonly byName = new Map<string, Clock>();
  private readonly byPoint: readonly (Clock | undefined)[];
  /** By node, that of its first clock. */
  private readonly references = new Map<string, string>();
  private readonly names: readonly string[];

  constructor(
    private readonly recorded: Recorded,
    topology: Topology,
  ) {
    const {points, timebases} = recorded;
    const own = clockNames(points.all, timebases);
    const same =
      new Set(own).size > 1 ? sameClocks(topology, earlyExchanges(recorded), ({index}) => own[index]) : undefined;
    this.names = own.map(name => same?.get(name) ?? name);
    this.measure(topology);
    this.byPoint = this.names.map(name => this.byName.get(name));
    this.all = [...groupBy(this.byName.values(), ({nodes}) => nodes[0]).values()].map(([first]) => first);
    for (const {nodes, reference} of this.all.toReversed())
      for (const node of nodes) this.references.set(node, reference);
  }

  of(point: Point): Clock | undefined {
    return this.byPoint[point.index];
  }

  /** Equal for points whose times can be compared as they stand. */
  readonly nameOf = ({index}: Point): string => this.names[index];

  areTied(one: string, other: string): boolean {
    return (this.references.get(one) ?? one) === (this.references.get(other) ?? other);
  }

  /** Microseconds on the reference's clock. */
  readonly timeOf = ({point, time}: Pick<Sighting, 'point' | 'time'>): number | null => {
    const clock = this.of(point);
    return time === null || !clock ? time : clock.at + (time - clock.offset - clock.at) / (1 + clock.drift);
  };

  /** On the rough clock that the captures were merged by, which summaries use. */
  commonTime({point, time}: Pick<Sighting, 'point' | 'time'>): number {
    return time === null ? Number.NaN : time - (this.recorded.timebases?.of(point.placed)?.offset ?? 0);
  }

  /** A packet takes time to travel, so each one that two hosts saw bounds their offset from one side. */
  private measure(topology: Topology): void {
    const {points, timebases} = this.recorded;
    const timed = groupBy(
      points.all.filter(({placed}) => timebases?.of(placed)),
      point => this.names[point.index],
    );
    // A clock goes by the name of its first point's node.
    for (const own of timed.values()) own.sort((a, b) => Number(a.node !== a.host) - Number(b.node !== b.host));
    const partsOf = (name: string): Pick<Clock, 'nodes' | 'steps'> => {
      const own = timed.get(name) ?? [];
      return {nodes: [...new Set(own.map(({node}) => node))], steps: timebases?.of(own[0].placed)?.steps ?? []};
    };
    const bounds = timed.size > 1 ? this.bounds(topology) : new Map<string, Bound[]>();
    const edges = [...bounds].map(([pair, found]) => ({ends: pair.split('\n'), ...fitOffset(found)}));
    const width = ({low, high}: Offset): number => Math.min(high - low, Number.MAX_VALUE);
    edges.sort((a, b) => width(a) - width(b));
    for (const [name, [{node, placed}]] of timed) {
      if (this.byName.has(name)) continue;
      const measuredBy = {reference: node, base: placed.capture.facts.timeBase ?? 'epoch'} as const;
      this.byName.set(name, {...partsOf(name), ...measuredBy, offset: 0, low: 0, high: 0, drift: 0, at: 0});
      for (;;) {
        const edge = edges.find(({ends}) => this.byName.has(ends[0]) !== this.byName.has(ends[1]));
        if (!edge) break;
        const forward = this.byName.has(edge.ends[0]);
        const from = this.byName.get(edge.ends[forward ? 0 : 1]) as Clock;
        const to = edge.ends[forward ? 1 : 0];
        const sign = forward ? 1 : -1;
        const at = edge.at - from.offset + (forward ? 0 : edge.offset);
        const base = from.drift * (at - from.at);
        this.byName.set(to, {
          ...partsOf(to),
          ...measuredBy,
          offset: from.offset + base + sign * edge.offset,
          low: from.low + base + (forward ? edge.low : -edge.high),
          high: from.high + base + (forward ? edge.high : -edge.low),
          drift: from.drift + sign * edge.drift,
          at,
        });
      }
    }
  }

  private bounds(topology: Topology): Map<string, Bound[]> {
    const {summaries, kept, points, samples} = this.recorded;
    const bounds = new Map<string, Bound[]>();
    const passages = (packet: Kept): Map<string, Passage> => {
      const timed = sightingsOf(packet, kept, points).filter(({time}) => time !== null);
      const byClock = groupBy(timed, ({point}) => this.names[point.index]);
      for (const passage of byClock.values()) passage.sort(byOwnTime);
      return byClock;
    };
    const add = (packet: Kept, summary: Summary, byClient: boolean): void => {
      const seen = [...passages(packet)].sort(([a], [b]) => (a < b ? -1 : 1));
      for (const [index, [nameA, a]] of seen.entries()) {
        for (const [nameB, b] of seen.slice(index + 1)) {
          let order = a[0].ttl !== b[0].ttl || a.at(-1)?.ttl !== b.at(-1)?.ttl ? causalOrder(a, b, topology) : 0;
          if (order === 0) {
            const other = passages((byClient ? summary.server : summary.client).first);
            order =
              byRoundTrip(a, b, other.get(nameA), other.get(nameB)) ||
              causalOrder(a, b, topology) ||
              likelyOrder(a, b, topology);
          }
          const [left, arrived] = order < 0 ? [a[a.length - 1], b[0]] : [b[b.length - 1], a[0]];
          if (order === 0 || (left.ttl ?? 256) < (arrived.ttl ?? 0)) continue;
          const [onA, onB] = (order < 0 ? [left.time, arrived.time] : [arrived.time, left.time]) as number[];
          const pair = `${nameA}\n${nameB}`;
          if (!bounds.has(pair)) bounds.set(pair, []);
          bounds.get(pair)?.push({at: onA, difference: onB - onA, isUpper: order < 0});
        }
      }
    };
    const step = Math.ceil(summaries.length / MOST_CONNECTIONS);
    for (let id = 0; id < summaries.length; id += step) {
      const summary = summaries[id];
      if (summary.client.first !== NONE) add(summary.client.first, summary, true);
      if (summary.server.first !== NONE) add(summary.server.first, summary, false);
    }
    for (const {packet, summary, byClient} of samples) add(packet, summary, byClient);
    return bounds;
  }
}

const byOwnTime = (a: Sighting, b: Sighting): number =>
  (a.time as number) - (b.time as number) || (b.ttl ?? 0) - (a.ttl ?? 0) || Number(!a.tunnel) - Number(!b.tunnel);

/** Of a packet and one the other way, that from `a` to `b` has the larger difference, whatever the clocks say. */
function byRoundTrip(a: Passage, b: Passage, otherA: Passage | undefined, otherB: Passage | undefined): number {
  if (!otherA || !otherB) return 0;
  const difference = (from: Passage, to: Passage): number => (to[0].time as number) - (from[0].time as number);
  return difference(otherA, otherB) - difference(a, b);
}
