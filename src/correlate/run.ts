import type {Gap} from '../capture/capture.ts';
import type {Point} from '../capture/points.ts';
import type {Clocks} from './clocks/clocks.ts';
import type {Activity, Recorded} from './recorded.ts';

/** When some points that began and ended together were captured, on the common clock. */
export type Run = Readonly<Activity> & {readonly points: readonly Point[]; readonly gaps: readonly Gap[]};

/** By so much a packet's time at the next point may differ from its last sighting, on the common clock. */
export const SLACK = 0.1e6;

export function runOf(points: readonly Point[], recorded: Recorded, clocks: Clocks): Run {
  const [point] = points;
  const gaps = point?.placed.capture.facts.gaps ?? [];
  const common = (time: number): number => clocks.commonTime({point, time});
  const active = points.map(({index}) => recorded.activity[index]).filter(activity => activity?.frames > 0);
  // A missing file is no sign that the interface is a quiet one.
  const lacksFile = gaps.some(({from}) => Number.isFinite(from));
  const silences = active.flatMap(({longestGap}) => (longestGap > 0 && !lacksFile ? longestGap : []));
  return {
    points,
    gaps: gaps.map(({from, to, certain}) => ({from: common(from) - (certain ? SLACK : 0), to: common(to), certain})),
    frames: active.reduce((sum, {frames}) => sum + frames, 0),
    first: Math.min(...active.map(({first}) => first)),
    last: Math.max(...active.map(({last}) => last)),
    longestGap: silences.length > 0 ? Math.min(...silences) : 0,
  };
}
