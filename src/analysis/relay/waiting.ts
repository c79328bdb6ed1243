import type {Leg} from './leg.ts';

/** The front legs that a back leg may be for, as time goes on. */
export class Waiting {
  /** From `first` on, in order of their start. */
  private readonly legs: Leg[] = [];
  private readonly untils: number[] = [];
  private first = 0;
  /** The next of the `fronts` to begin. */
  private next = 0;
  /** None stops waiting before this. */
  private soonest = Number.POSITIVE_INFINITY;

  constructor(private readonly fronts: readonly Leg[]) {}

  get count(): number {
    return this.legs.length - this.first;
  }

  all(): readonly Leg[] {
    return this.first === 0 ? this.legs : this.legs.slice(this.first);
  }

  /** Takes in those that have begun by the one time, and lets go of those that do not wait until `now`. */
  advance(now: number, begunBy: number): void {
    const {fronts, legs, untils} = this;
    for (; this.next < fronts.length && fronts[this.next].summary.start <= begunBy; this.next++) {
      const {waitedUntil} = fronts[this.next];
      legs.push(fronts[this.next]);
      untils.push(waitedUntil);
      this.soonest = Math.min(this.soonest, waitedUntil);
    }
    if (this.soonest >= now) return;
    let count = 0;
    this.soonest = Number.POSITIVE_INFINITY;
    for (let at = this.first; at < legs.length; at++) {
      if (!(untils[at] >= now)) continue;
      this.soonest = Math.min(this.soonest, untils[at]);
      legs[count] = legs[at];
      untils[count++] = untils[at];
    }
    legs.length = untils.length = count;
    this.first = 0;
  }

  /** Lets go of the oldest, and returns until when it waits. */
  crowdOut(): number {
    this.legs[this.first].isCrowded = true;
    return this.untils[this.first++];
  }

  /** Those before one that is crowded are so too. */
  crowdAll(): void {
    const {legs} = this;
    for (let at = legs.length - 1; at >= this.first && !legs[at].isCrowded; at--) legs[at].isCrowded = true;
  }
}
