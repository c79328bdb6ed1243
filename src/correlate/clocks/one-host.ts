// Captures of two namespaces may show that they have one clock, where no dump joins them.

import {groupBy} from '../../base/maps.ts';
import type {Point} from '../../capture/points.ts';
import {Facing, type Topology} from '../../model/topology/topology.ts';
import type {Exchange} from '../recorded.ts';
import type {Sighting} from '../sighting.ts';

/** Microseconds. Even in a slow virtual machine, a frame crosses a veth in less. */
const VETH_CROSSING = 250;
/** Times are rounded. */
const TICK = 1;

const isSameFrame = (a: Sighting, b: Sighting): boolean =>
  !a.tunnel &&
  !b.tunnel &&
  a.ttl === b.ttl &&
  a.srcMac === b.srcMac &&
  a.dstMac === b.dstMac &&
  a.src === b.src &&
  a.dst === b.dst;

/** For each pair of clocks, the least time by which the second saw the same frame later than the first. */
function crossings(
  topology: Topology,
  packet: readonly Sighting[],
  nameOf: (point: Point) => string,
): Map<string, number> {
  const least = new Map<string, number>();
  const timed = packet.filter(
    ({time, ttl, point}) => time !== null && ttl !== null && point.placed.capture.facts.timeBase !== 'start',
  );
  for (const a of timed) {
    for (const b of timed) {
      if (nameOf(a.point) >= nameOf(b.point) || !isSameFrame(a, b)) continue;
      // Two machines, whose clocks may be well set and yet drift, share frames only where both face the network.
      if ((topology.facing(a.point) === Facing.Pod) === (topology.facing(b.point) === Facing.Pod)) continue;
      const [pair, took] = [`${nameOf(a.point)}\n${nameOf(b.point)}`, (b.time as number) - (a.time as number)];
      if (Math.abs(took) < Math.abs(least.get(pair) ?? Number.POSITIVE_INFINITY)) least.set(pair, took);
    }
  }
  return least;
}

/**
 * The name of the one clock that each of several stands for. Every request and its answer must cross in opposite
 * directions of time, and one of each at once.
 */
export function sameClocks(
  topology: Topology,
  exchanges: Iterable<Exchange>,
  nameOf: (point: Point) => string,
): Map<string, string> {
  const trips: {pair: string; there: number; back: number}[] = [];
  for (const [request, answer] of exchanges) {
    const answers = crossings(topology, answer, nameOf);
    for (const [pair, there] of crossings(topology, request, nameOf)) {
      const back = answers.get(pair);
      if (back !== undefined) trips.push({pair, there, back});
    }
  }
  const names = new Map<string, string>();
  const rootOf = (name: string): string => (names.has(name) ? rootOf(names.get(name) as string) : name);
  for (const [pair, own] of groupBy(trips, ({pair}) => pair)) {
    const isCausal = own.every(({there, back}) => Math.min(there, back) <= TICK && Math.max(there, back) >= -TICK);
    const isAtOnce = (['there', 'back'] as const).every(way => own.some(trip => Math.abs(trip[way]) <= VETH_CROSSING));
    const [a, b] = pair.split('\n').map(rootOf);
    if (isCausal && isAtOnce && a !== b) names.set(b, a);
  }
  return new Map([...names.keys()].map(name => [name, rootOf(name)]));
}
