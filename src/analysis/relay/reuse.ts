import {groupBy} from '../../base/maps.ts';
import {countBefore} from '../../base/sorted.ts';
import type {Leg} from './leg.ts';

/** Connections that carry several requests. Only the first one's time is known, so each may have had one at any moment. */
export class Reuse {
  private readonly spans = new Map<string, {readonly starts: number[]; readonly ends: number[]}>();
  private readonly legs: ReadonlySet<Leg>;

  constructor(
    legs: readonly Leg[],
    private readonly keyOf: (leg: Leg) => string,
  ) {
    this.legs = new Set(legs);
    const sorted = (times: number[]): number[] => times.sort((a, b) => a - b);
    for (const [key, own] of groupBy(legs, keyOf))
      this.spans.set(key, {starts: sorted(own.map(beginningOf)), ends: sorted(own.map(leg => leg.busyUntil))});
  }

  /** Whether another with the key of this leg was in use between those times. */
  hasOtherThan(leg: Leg, from: number, to = from): boolean {
    const {starts = [], ends = []} = this.spans.get(this.keyOf(leg)) ?? {};
    const count = countBefore(starts, time => time <= to) - countBefore(ends, time => time < from);
    return count > Number(this.legs.has(leg) && beginningOf(leg) <= to && leg.busyUntil >= from);
  }
}

const beginningOf = ({answered, isWhole, summary}: Leg): number =>
  Math.min((isWhole && answered) || summary.start, summary.moved || summary.last);
