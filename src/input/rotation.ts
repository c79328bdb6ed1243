// Files of one interface that follow each other in time are one capture, whatever their names and their order by name.
// The names only tell whether something is missing between two of them.
import type {ReportProblem} from '../base/problem.ts';
import type {Capture, Gap, Span} from '../capture/capture.ts';
import {joinedCapture} from '../capture/joined.ts';
import {type PartName, parsePartName} from './part-name.ts';

type Part = PartName & Span & {readonly capture: Capture};

/** Microseconds. Frames of several processors or interfaces reach a file a little out of order. */
const DISORDER = {least: 1000, most: 1e6};
const BUSY_FRAMES = 200;

const lengthOf = ({first, last}: Span): number => last - first;

/** The captures of one interface, with each series made one. Those that ran at the same time stay apart. */
export function joinRotated(captures: readonly Capture[], report: ReportProblem): Capture[] {
  if (captures.length === 1 && !parsePartName(captures[0].file).followsOthers) return [...captures];
  const parts = captures.flatMap(capture =>
    capture.span ? {capture, ...parsePartName(capture.file), ...capture.span()} : [],
  );
  const empty = parts.filter(({frames}) => frames === 0);
  const timed = parts.filter(({first}) => !Number.isNaN(first));
  const series: Part[][] = [];
  for (const part of timed.sort((a, b) => a.first - b.first || a.last - b.last || (a.number ?? 0) - (b.number ?? 0))) {
    const earlier = series.find(each => follows(part, each[each.length - 1]));
    if (earlier) earlier.push(part);
    else series.push([part]);
  }
  if (series.length === 0 && empty.length > 0) series.push([]);
  const used = new Set([...timed, ...empty].map(({capture}) => capture));
  const joined = series.map((filled, index) => {
    // An empty file may still be a cut one, or hold the count of dropped frames.
    const all = index === 0 ? [...filled, ...empty] : filled;
    const gaps = filled.length > 0 ? gapsIn(filled, all, report) : [];
    const incomplete = all.slice(Math.max(0, filled.length - 1)).some(({cut}) => cut);
    const files = all.map(({capture}) => capture);
    return joinedCapture(files, {gaps, ...(incomplete && {incomplete})});
  });
  return [...joined, ...captures.filter(capture => !used.has(capture))];
}

function follows(part: Span, before: Span): boolean {
  const halfTheShorter = Math.min(lengthOf(part), lengthOf(before)) / 2;
  return before.last - part.first <= Math.max(DISORDER.least, Math.min(DISORDER.most, halfTheShorter));
}

function gapsIn(filled: readonly Part[], all: readonly Part[], report: ReportProblem): Gap[] {
  const numbers = new Set(all.flatMap(({number}) => number ?? []));
  const [lowest, highest] = [Math.min(...numbers), Math.max(...numbers)];
  const idle = new Set(all.flatMap(({number, frames, cut}) => (frames === 0 && !cut ? number : [])));
  const seams = filled.slice(1).map((after, index) => ({before: filled[index], after}));
  const period = Math.min(...seams.map(({before, after}) => stepOf(before, after) || Number.POSITIVE_INFINITY));
  const usualSilence = filled.reduce((longest, {longestSilence}) => Math.max(longest, longestSilence), 0);

  /** Whether frames are missing between two files; undefined if their names do not tell. */
  function isMissing(before: Part, after: Part): boolean | undefined {
    if (before.cut) return true;
    const step = stepOf(before, after);
    // tcpdump -G starts a file with the first frame after the period, so an idle time is no exact multiple of it.
    if (step > 0) return period > 1e6 && step > period && step % period === 0 ? true : undefined;
    if (before.number === undefined || after.number === undefined) return undefined;
    let next = before.number + 1;
    while (idle.has(next)) next++;
    // logrotate counts backwards.
    if (after.number === next || after.number === before.number - 1) return false;
    const wraps = before.number === highest && after.number === lowest;
    // The ring may have had higher numbers still, which only a silence in busy traffic would show.
    return wraps && before.frames >= BUSY_FRAMES ? undefined : !wraps;
  }

  const gaps: Gap[] = filled[0].followsOthers ? [{from: -Infinity, to: filled[0].first, certain: true}] : [];
  for (const {before, after} of seams) {
    const missing = isMissing(before, after);
    const hasRoomForPart = after.first - before.last > Math.max(usualSilence, stepOf(before, after) / 2);
    if (!(missing ?? hasRoomForPart)) continue;
    gaps.push({from: before.last, to: after.first, certain: missing === true});
    if (missing && !before.cut) {
      const message = `a part is missing between ${before.capture.file} and this one, so nothing is called lost for being absent then`;
      report({file: after.capture.file, message});
    }
  }
  return gaps;
}

/** Microseconds between the times in two names; 0 if they have none. */
const stepOf = (before: PartName, after: PartName): number =>
  (after.stamp ?? Number.NaN) - (before.stamp ?? Number.NaN) || 0;
