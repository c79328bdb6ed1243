import chalk from 'chalk';
import {counted, grouped} from '../base/words.ts';
import type {ListedPacket} from '../view/packets.ts';
import type {Explanation, Report, Story} from '../view/report.ts';
import {tallyOf} from '../view/stories.ts';
import {caveatsOf} from '../view/verdict/caveats.ts';
import {isSmall, periodOf, verdictOf} from '../view/verdict/verdict.ts';
import {paragraph} from './finding-text.ts';
import {connectionText} from './timeline-text.ts';
import {verdictText} from './verdict-text.ts';

export type TextOptions = {
  readonly width: number;
  /** Print every connection, however many there are. */
  readonly all?: boolean;
  readonly packets?: (id: number) => ListedPacket[];
};

/** With more connections than this, those that share a story are printed as one. */
const FEW = 40;
const MOST_STORIES = 100;

const labelled = (label: string, text: string, width: number): string =>
  `${paragraph(label.padEnd(9), text, width).join('\n')}\n`;

const ruleOf = (width: number, title = ''): string => `\n${chalk.dim((title && `── ${title} `).padEnd(width, '─'))}\n`;

/** Each story as a list of timelines: one for all its connections, or one for each. */
function* timelines(report: Report, story: Story, {width, all, packets}: TextOptions): Generator<string> {
  const layout = {width, paths: report.evidence.paths};
  if (isTold(report, {all, packets})) yield connectionText(story.example, layout, story);
  else
    for (const id of story.members) {
      const connection = report.connection(id);
      if (!all && !packets && isToldWithFront(report, connection)) continue;
      const further = packets?.(id).map(packet => report.section(connection, packet));
      yield connectionText(connection, layout, undefined, further);
    }
}

/** A proxy's own connection is part of its client's timeline, and needs none of its own if that says all. */
function isToldWithFront(report: Report, {frontId, findings, open}: Explanation): boolean {
  if (frontId === undefined || !report.ids.includes(frontId)) return false;
  const front = report.connection(frontId);
  const isPassedOn = findings.length === 1 && front.findings[0]?.code === 'upstream-failed';
  return (findings.length === 0 || isPassedOn) && open.every(question => front.open.includes(question));
}

/** Connections that are alike are told once. */
const isTold = ({ids}: Report, {all, packets}: Omit<TextOptions, 'width'>): boolean =>
  !all && !packets && ids.length > FEW;

function untoldLine(count: number, width: number): string {
  const cure = 'narrow them with --filter, or print each connection with --all';
  return count > 0 ? labelled('more', `${counted(count, 'further group')} not shown: ${cure}`, width) : '';
}

/** The connections alone. Faults come first. */
export function* storiesText(report: Report, options: TextOptions): Generator<string> {
  const stories = isTold(report, options) ? report.stories.slice(0, MOST_STORIES) : report.stories;
  for (const story of stories) for (const text of timelines(report, story, options)) yield text + ruleOf(options.width);
  yield untoldLine(report.stories.length - stories.length, options.width);
}

/** What is folded stays so, unless it was asked for or is all there is. Past the limit, each cause keeps its first stories. */
function storiesToTell(report: Report, options: TextOptions): readonly Story[] {
  const {stories, causes, folds} = verdictOf(report);
  if (options.all || options.packets) return stories;
  const folded = new Set(folds.flatMap(fold => fold.stories));
  const wanted =
    report.filter || folded.size === stories.length ? stories : stories.filter(story => !folded.has(story));
  if (wanted.length <= MOST_STORIES) return wanted;
  const leading = [0, 1, 2].flatMap(index => causes.flatMap(cause => cause.stories[index] ?? []));
  const healthy = wanted.filter(story => story.findings.length === 0);
  const chosen = new Set([...new Set([...leading, ...healthy])].slice(0, MOST_STORIES));
  return wanted.filter(story => chosen.has(story));
}

function* rankedText(report: Report, options: TextOptions): Generator<string> {
  const {width} = options;
  const verdict = verdictOf(report);
  const ranks = new Map(
    verdict.causes.flatMap(({stories}, index) => stories.map(story => [story, index + 1] as const)).reverse(),
  );
  const stories = storiesToTell(report, options);
  yield verdictText(verdict, {width, paths: report.evidence.paths});
  for (const story of stories)
    for (const text of timelines(report, story, options))
      yield ruleOf(width, ranks.has(story) ? `cause ${ranks.get(story)}` : '') + text;
  yield ruleOf(width) + untoldLine(report.stories.length - stories.length, width);
}

/** The printed report, a connection at a time. */
export function* reportText(report: Report, options: TextOptions): Generator<string> {
  const {traffic, stories, evidence, filter} = report;
  yield* isSmall(report) ? storiesText(report, options) : rankedText(report, options);
  for (const [label, text] of caveatsOf(report)) yield labelled(label, text, options.width);
  const period = isSmall(report) && periodOf(report.whole ?? report);
  if (period) yield labelled('period', period, options.width);
  if (evidence.paths.folder) yield labelled('files', `are in ${evidence.paths.folder}`, options.width);
  const frames = traffic.points.reduce((sum, point) => sum + traffic.framesAt(point), 0);
  const selected = filter ? `, of ${grouped(report.whole?.ids.length ?? 0)} before the filter` : '';
  const seen = `${counted(frames, 'frame')} at ${counted(traffic.points.length, 'point')}`;
  yield labelled('total', `${tallyOf(stories)}${selected}; ${seen}`, options.width);
}
