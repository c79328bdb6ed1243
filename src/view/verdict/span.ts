import {memo} from '../../base/maps.ts';
import type {Report} from '../report.ts';
import {type TimeOfDay, timeOfDay} from '../time-of-day.ts';

/** Microseconds on the common clock. */
export type Span = {readonly from: number; readonly to: number};

/** From the first of some times to the last. Undefined if none is on that clock. */
export function spanOver(times: Iterable<number>, clock: TimeOfDay): Span | undefined {
  let [from, to] = [Number.POSITIVE_INFINITY, Number.NEGATIVE_INFINITY];
  for (const time of times) {
    if (!clock.tells(time)) continue;
    if (time < from) from = time;
    if (time > to) to = time;
  }
  return from <= to ? {from, to} : undefined;
}

export const spanOf = memo(({stories, traffic}: Report): Span | undefined => {
  const times: number[] = [];
  for (const story of stories) for (const {start, end} of story.figures) times.push(start, end);
  return spanOver(times, timeOfDay(traffic));
});
