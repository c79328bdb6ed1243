// All pairs that the order of events allows.

import {mayRelay} from './fit.ts';
import type {Leg} from './leg.ts';
import {Waiting} from './waiting.ts';

/** With more connections waiting at once, none is linked. This bounds the work for each. */
const MOST_WAITING = 256;

/** For each leg, those that may be its partner. One that `isCrowded` may have more. */
export class Candidates {
  private readonly partners = new Map<Leg, Leg[]>();

  /** Both lists are in order of time. */
  constructor(fronts: readonly Leg[], backs: readonly Leg[]) {
    const waiting = new Waiting(fronts);
    let crowdedUntil = Number.NEGATIVE_INFINITY;
    for (const back of backs) {
      const {start} = back.summary;
      waiting.advance(start, start + back.slack);
      while (waiting.count > MOST_WAITING) crowdedUntil = Math.max(crowdedUntil, waiting.crowdOut());
      back.isCrowded = start <= crowdedUntil;
      if (back.isCrowded) waiting.crowdAll();
      else for (const front of waiting.all()) if (mayRelay(front, back)) this.join(front, back);
    }
    this.skipOverMiddleLegs(fronts.filter(front => this.partners.has(front)));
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
