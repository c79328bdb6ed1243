// All pairs that the order of events allows.

import {mayRelay} from './fit.ts';
import type {Leg} from './leg.ts';

/** With more connections waiting at once, none is linked. This bounds the work for each. */
const MOST_WAITING = 256;

/** For each leg, those that may be its partner. One that is `crowded` may have more. */
export class Candidates {
  readonly crowded = new Set<Leg>();
  private readonly partners = new Map<Leg, Leg[]>();

  /** Both lists are in order of time. */
  constructor(fronts: readonly Leg[], backs: readonly Leg[]) {
    let waiting: {readonly front: Leg; readonly until: number}[] = [];
    let [next, crowdedUntil] = [0, Number.NEGATIVE_INFINITY];
    for (const back of backs) {
      const {start} = back.summary;
      for (; next < fronts.length && fronts[next].summary.start <= start + back.slack; next++)
        waiting.push({front: fronts[next], until: fronts[next].waitedUntil});
      waiting = waiting.filter(({until}) => until >= start);
      for (const {front, until} of waiting.splice(0, Math.max(0, waiting.length - MOST_WAITING))) {
        this.crowded.add(front);
        crowdedUntil = Math.max(crowdedUntil, until);
      }
      if (start <= crowdedUntil) this.crowded.add(back);
      for (const {front} of waiting) {
        if (start <= crowdedUntil) this.crowded.add(front);
        else if (mayRelay(front, back)) this.join(front, back);
      }
    }
    this.skipOverMiddleLegs(fronts);
  }

  of(leg: Leg): readonly Leg[] {
    return this.partners.get(leg) ?? [];
  }

  private join(front: Leg, back: Leg): void {
    for (const [one, other] of [
      [front, back],
      [back, front],
    ])
      if (!this.partners.get(one)?.push(other)) this.partners.set(one, [other]);
  }

  /** With two proxies in a row on one node, the first leg also fits the third. */
  private skipOverMiddleLegs(fronts: readonly Leg[]): void {
    const asFront = new Map(fronts.map(front => [front.summary, front]));
    const onwardOf = (back: Leg, front: Leg): Leg[] => {
      const middle = asFront.get(back.summary);
      const onward = middle && middle.summary.id > front.summary.id ? this.of(middle) : [];
      return onward.length === 1 ? [onward[0], ...onwardOf(onward[0], middle as Leg)] : [];
    };
    for (const front of fronts.toReversed()) {
      for (const third of this.of(front).flatMap(back => onwardOf(back, front))) {
        this.partners.set(
          front,
          this.of(front).filter(leg => leg !== third),
        );
        this.partners.set(
          third,
          this.of(third).filter(leg => leg !== front),
        );
      }
    }
  }
}
