import {counted, duration, grouped} from '../../base/words.ts';
import type {Report} from '../report.ts';
import {timeOfDay} from '../time-of-day.ts';
import {type Span, spanOf} from './span.ts';
import {verdictOf} from './verdict.ts';

export type Period = Span & {
  /** Those that began in it. */
  readonly connections: number;
  /** Those with a fault, at the time that they failed; if they did not, when they began. */
  readonly faults: number;
  /** Microseconds: over the connections that began in it, the median and the greatest of each one's longest wait for an answer. */
  readonly latency: {readonly median: number; readonly max: number} | null;
  /** All of that in words. */
  readonly text: string;
};

/** Faults and latency over time, in periods of one length. What is folded is left out. */
export type History = {
  readonly periods: readonly Period[];
  /** The times of day at its two ends. */
  readonly from: string;
  readonly to: string;
  /** "5 s" */
  readonly step: string;
};

const SECONDS = [0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600];
const HOUR = 3600e6;
const LEAST_PERIODS = 4;

const stepName = (step: number): string =>
  step >= HOUR
    ? `${step / HOUR} h`
    : step >= 60e6
      ? `${step / 60e6} min`
      : step >= 1e6
        ? `${step / 1e6} s`
        : `${step / 1e3} ms`;

/** Undefined where the captures have no times, or last too short a time to divide. */
export function historyOf(report: Report, mostPeriods: number): History | undefined {
  const span = spanOf(report);
  if (!span || mostPeriods <= LEAST_PERIODS) return undefined;
  const shortest = (span.to - span.from) / (mostPeriods - 1);
  const step = SECONDS.map(seconds => seconds * 1e6).find(one => one > shortest) ?? Math.ceil(shortest / HOUR) * HOUR;
  const origin = Math.floor(span.from / step) * step;
  const length = Math.floor((span.to - origin) / step) + 1;
  if (length < LEAST_PERIODS) return undefined;

  const counts = Array.from({length}, () => ({connections: 0, faults: 0, waits: [] as number[]}));
  const at = (time: number): (typeof counts)[number] | undefined => counts[Math.floor((time - origin) / step)];
  const folded = new Set(verdictOf(report).folds.flatMap(({stories}) => stories));
  for (const story of report.stories.filter(one => !folded.has(one))) {
    for (const {start, failedAt = start, hasFault, longestWait} of story.figures) {
      const [begun, failed] = [at(start), hasFault && at(failedAt)];
      if (begun) begun.connections++;
      if (longestWait >= 0) begun?.waits.push(longestWait);
      if (failed) failed.faults++;
    }
  }

  const clock = timeOfDay(report.traffic);
  const named = (time: number): string => clock.time(time, step < 1e6);
  const periods = counts.map(({connections, faults, waits}, index): Period => {
    const [from, sorted] = [origin + index * step, Float64Array.from(waits).sort()];
    const latency = waits.length > 0 ? {median: sorted[(waits.length - 1) >> 1], max: sorted[waits.length - 1]} : null;
    const wait = latency ? `; latency ${duration(latency.median)}, at most ${duration(latency.max)}` : '';
    const text = `${named(from)}: ${counted(connections, 'new connection')}, ${grouped(faults)} with a fault${wait}`;
    return {from, to: from + step, connections, faults, latency, text};
  });
  return {periods, from: named(origin), to: named(origin + length * step), step: stepName(step)};
}
