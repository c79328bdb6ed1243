import chalk from 'chalk';
import {groupBy} from '../base/maps.ts';
import {counted} from '../base/words.ts';
import {pointLabel} from '../capture/points.ts';
import type {Packet} from '../correlate/traffic.ts';
import type {Evidence} from '../input/evidence.ts';
import type {Report} from '../view/report.ts';
import {tallyOf} from '../view/stories.ts';
import {clockSentence, isReference, stepSentences} from '../view/times.ts';
import {paragraph} from './finding-text.ts';
import {connectionText} from './timeline-text.ts';

export type TextOptions = {
  readonly width: number;
  /** Print every connection, however many there are. */
  readonly all?: boolean;
  readonly packets?: (id: number) => Packet[];
};

/** With more connections than this, those that share a story are printed as one. */
const FEW = 40;
const MOST_STORIES = 100;
const NOTHING_CAPTURED =
  'no packet was captured. Capture again with `tcpdump -i any`, and filter by the client or not at all: NAT and tunnels change the address and port that it calls';

const labelled = (label: string, text: string, width: number): string =>
  `${paragraph(label.padEnd(9), text, width).join('\n')}\n`;

/** One for each node and reason, however many files that covers. */
function placementSentences(placements: Evidence['placements']): string[] {
  return [...groupBy(placements, ({node, reason}) => `${node} ${reason}`).values()].map(group => {
    const [{node, reason}] = group;
    const files = [...new Set(group.map(({file}) => file))];
    if (group.length === 1) return `${files[0]} on ${pointLabel(group[0])}: ${reason}`;
    const interfaces = [...new Set(group.flatMap(placement => placement.interface ?? []))];
    const others = files.length > 1 ? ` and ${counted(files.length - 1, 'other file')}` : '';
    return `${files[0]}${others} on ${node}${interfaces.length > 0 ? ` (${interfaces.join(', ')})` : ''}: ${reason}`;
  });
}

function* footer({traffic, missing, evidence, stories}: Report): Generator<[label: string, text: string]> {
  const {points, clocks} = traffic;
  const estimated = clocks.all.filter(clock => !isReference(clock));
  const references = clocks.all.filter(isReference).map(clock => clock.reference);
  const sentences = [...estimated.map(clockSentence), ...clocks.all.flatMap(stepSentences)];
  if (estimated.length > 0) sentences.push('~ marks times that rest on this');
  if (references.length > 1)
    sentences.push(
      `${references.slice(0, -1).join(', ')} and ${references.at(-1)} saw no packet in common, so their times cannot be compared, and their captures may not overlap`,
    );
  if (sentences.length > 0) yield ['clocks', sentences.join('; ')];
  for (const sentence of placementSentences(evidence.placements)) yield ['placed', sentence];
  for (const {file, facts} of evidence.captures.map(({capture}) => capture)) {
    const dropped = facts.droppedByKernel && counted(facts.droppedByKernel, 'packet');
    if (dropped) yield ['capture', `${file} missed ${dropped}, so nothing is called lost for being absent from it`];
    if (facts.filter && !facts.filterKeeps)
      yield ['capture', `${file} was filtered by "${facts.filter}", which may hide packets after NAT or in a tunnel`];
  }
  const frames = points.reduce((sum, point) => sum + traffic.framesAt(point), 0);
  if (frames === 0) yield ['empty', NOTHING_CAPTURED];
  for (const [commands, group] of groupBy(missing, ({commands}) => commands.join('`, `')))
    yield ['missing', `the output of \`${commands}\` on ${group.map(({node}) => node).join(', ')} would tell more`];
  yield ['total', `${tallyOf(stories)}; ${counted(frames, 'frame')} at ${counted(points.length, 'point')}`];
}

/** The connections alone. Faults come first. */
export function* storiesText(report: Report, {width, all, packets}: TextOptions): Generator<string> {
  const layout = {width, paths: report.evidence.paths};
  const rule = `\n${chalk.dim('─'.repeat(width))}\n`;
  const asStories = !all && !packets && report.ids.length > FEW;
  for (const story of asStories ? report.stories.slice(0, MOST_STORIES) : report.stories) {
    if (asStories) yield connectionText(story.example, layout, story) + rule;
    for (const id of asStories ? [] : story.members) {
      const connection = report.connection(id);
      const further = packets?.(id).map(packet => report.section(connection, packet));
      yield connectionText(connection, layout, undefined, further) + rule;
    }
  }
  const untold = asStories ? report.stories.length - MOST_STORIES : 0;
  const cure = 'narrow them with --filter, or print each connection with --all';
  if (untold > 0) yield labelled('more', `${counted(untold, 'further group')} not shown: ${cure}`, width);
}

/** The printed timeline, a connection at a time. */
export function* reportText(report: Report, options: TextOptions): Generator<string> {
  yield* storiesText(report, options);
  for (const [label, text] of footer(report)) yield labelled(label, text, options.width);
}
