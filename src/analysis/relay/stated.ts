// Links that a PROXY header states.

import {type Ends, formatEnd} from '../../base/address.ts';
import {groupBy} from '../../base/maps.ts';
import type {Leg} from './leg.ts';

/** From each front leg to the first back leg that names it. `portOf` gives a connection's client port as its server saw it. */
export function statedPairs(
  fronts: readonly Leg[],
  backs: readonly Leg[],
  portOf: (leg: Leg) => number | null,
): Map<Leg, Leg> {
  const pairs = new Map<Leg, Leg>();
  const naming = backs.filter(({header}) => header?.ends);
  if (naming.length === 0) return pairs;
  // A proxy that is itself given a header passes on the client that this names.
  const clientOf = (front: Leg): string =>
    formatEnd(front.header?.ends ?? {...front.batch.outline.final, sport: portOf(front)}, 'src');
  const byClient = groupBy(fronts, clientOf);
  for (const back of naming) {
    const ends = back.header?.ends as Ends;
    const {start} = back.summary;
    const open = (byClient.get(formatEnd(ends, 'src')) ?? []).filter(
      front =>
        front.summary !== back.summary &&
        !(front.summary.start > start + back.slack || start > Math.max(front.waitedUntil, front.summary.last)) &&
        [front.header?.ends, front.batch.outline.original, front.batch.outline.final].some(
          own => own?.dport === ends.dport,
        ),
    );
    // Of several proxies in a row on one node, it is the last one's.
    const [front, ...others] = open.length > 1 ? open.filter(one => !open.includes(pairs.get(one) as Leg)) : open;
    if (front && others.length === 0 && !pairs.has(front)) pairs.set(front, back);
  }
  return pairs;
}
