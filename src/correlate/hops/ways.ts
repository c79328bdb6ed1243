// Most packets go a way that another has gone, and putting hops in order is dear.

import {sameEnds} from '../../base/address.ts';
import type {Sighting} from '../sighting.ts';

/** Hops in the order of travel, which stand for those of every packet that is seen alike. */
export type Way = readonly Sighting[];

const MOST_WAYS = 32;

/** In all that tells the order of hops and their directions, but for time. */
const isAlike = (a: Sighting, b: Sighting): boolean =>
  a.point === b.point &&
  a.ttl === b.ttl &&
  a.src === b.src &&
  a.dst === b.dst &&
  a.srcMac === b.srcMac &&
  a.dstMac === b.dstMac &&
  a.flags === b.flags &&
  a.tunnel?.src === b.tunnel?.src &&
  a.tunnel?.dst === b.tunnel?.dst;

const isAlikeWithPorts = (a: Sighting, b: Sighting): boolean => isAlike(a, b) && sameEnds(a, b);

const goesBack = (hops: Way, index: number): boolean =>
  index > 0 &&
  hops[index].point.node === hops[index - 1].point.node &&
  (hops[index].time ?? 0) < (hops[index - 1].time ?? 0);

/** The sightings in the order of the way, if they are just its hops. */
function along(way: Way, sightings: readonly Sighting[], alike: typeof isAlike): Sighting[] | undefined {
  if (way.length !== sightings.length) return undefined;
  const hops: Sighting[] = [];
  for (const known of way) {
    const hop = sightings.find(each => alike(known, each) && !hops.includes(each));
    if (!hop) return undefined;
    const index = hops.push(hop) - 1;
    if (goesBack(hops, index) !== goesBack(way, index)) return undefined;
  }
  for (let index = 0; index < hops.length; index++) hops[index].direction = way[index].direction;
  return hops;
}

/** The latest ways of some packets. */
export class Ways {
  private readonly ways: Way[] = [];

  /** Without `tellsPorts`, it serves several connections between the same addresses. */
  constructor(private readonly tellsPorts: boolean) {}

  /** `arrange` is asked only about a way that is new. */
  follow(sightings: Sighting[], arrange: (sightings: Sighting[]) => Way): {way: Way; hops: Way} {
    for (let index = this.ways.length - 1; index >= 0; index--) {
      const hops = along(this.ways[index], sightings, this.tellsPorts ? isAlikeWithPorts : isAlike);
      if (hops) return {way: this.ways[index], hops};
    }
    const way = arrange(sightings);
    if (this.ways.push(way) > MOST_WAYS) this.ways.shift();
    return {way, hops: way};
  }
}
