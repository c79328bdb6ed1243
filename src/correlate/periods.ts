import {groupBy} from '../base/maps.ts';
import type {Clock, Clocks} from './clocks/clocks.ts';
import type {Recorded} from './recorded.ts';

/** From the first frame to the last, on the common clock, of the captures whose times count from the same thing. */
export type Period = {
  readonly base: Clock['base'];
  readonly first: number;
  readonly last: number;
  readonly isLive: boolean;
};

/** There is one, unless text and binary captures share no packet, or nothing has times. */
export function periodsOf({points, activity, running}: Recorded, clocks: Clocks): Period[] {
  if (running) return [{base: 'epoch', ...running, isLive: true}];
  const timed = points.all.flatMap(point => {
    const [clock, own] = [clocks.of(point), activity[point.index]];
    return clock && own && !Number.isNaN(own.first + own.last) ? {base: clock.base, ...own} : [];
  });
  return [...groupBy(timed, ({base}) => base)].map(([base, all]) => ({
    base,
    first: Math.min(...all.map(({first}) => first)),
    last: Math.max(...all.map(({last}) => last)),
    isLive: false,
  }));
}
