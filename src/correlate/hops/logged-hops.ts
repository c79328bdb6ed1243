// Where a log's sightings stand among the hops of a packet.

import {sameEnds} from '../../base/address.ts';
import {groupBy} from '../../base/maps.ts';
import {Flag} from '../../packet/row.ts';
import type {Sighting} from '../sighting.ts';

export const isLogged = ({flags}: Sighting): boolean => (flags & Flag.Logged) !== 0;

/** It shows the packet among the rules, at none of the node's interfaces. */
export const isInside = (hop: Sighting): boolean => isLogged(hop) && hop.direction === null;

export const isMidway = ({flags}: Sighting): boolean => (flags & Flag.Midway) !== 0;

/**
 * `all` is every sighting of a packet, in its likely order. A log has its own clock or none, so `arrange` orders and
 * orients the captures' hops without it, and on each node its own go between their way in and their way out.
 */
export function withLogged(all: readonly Sighting[], arrange: (captured: Sighting[]) => Sighting[]): Sighting[] {
  const passages = [...groupBy(all.filter(isLogged), hop => hop.point.node).values()].map(ofOneLog);
  const captured = all.filter(hop => !isLogged(hop));
  for (const passage of passages) for (const hop of captured) if (comesAfter(hop, passage)) hop.direction ??= 'out';
  const hops = arrange(captured);
  for (const passage of passages) {
    const [first, last = first] = passage;
    const here = hops.filter(hop => hop.point.node === first.point.node);
    const isLater = (hop: Sighting): boolean =>
      hop.direction === 'out' || (sameEnds(hop, last) && !sameEnds(hop, first));
    const next =
      here.length > 0
        ? (here.find(isLater) ?? hops[hops.indexOf(here[here.length - 1]) + 1])
        : hops.find(hop => all.indexOf(hop) > all.indexOf(first));
    hops.splice(next ? hops.indexOf(next) : hops.length, 0, ...passage);
  }
  return hops;
}

/** Several of a node's logs may hold one packet. The one that shows it from its start will do. */
function ofOneLog(hops: readonly Sighting[]): Sighting[] {
  const logs = [...groupBy(hops, hop => hop.point.placed).values()];
  return (logs.find(own => !own.some(isMidway)) ?? logs[0]).sort((a, b) => a.position - b.position);
}

/** The node itself sent the packet, or has since routed it. */
function comesAfter(hop: Sighting, [first]: readonly Sighting[]): boolean {
  if (hop.point.node !== first.point.node) return false;
  return first.direction === null ? !isMidway(first) : (hop.ttl ?? 256) < (first.ttl ?? 0);
}
