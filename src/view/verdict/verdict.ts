// The first screen: what is broken, for whom, since when and why. Its text is not yet printable.

import {groupBy, memo} from '../../base/maps.ts';
import {counted, grouped, listOf} from '../../base/words.ts';
import type {Report, Story} from '../report.ts';
import {judgementOf, membersIn} from '../stories.ts';
import {timeOfDay} from '../time-of-day.ts';
import {type BackendTable, backendTables} from './backends.ts';
import {type Cause, causesOf} from './causes.ts';
import {type Fold, scansIn} from './scans.ts';
import {spanOf} from './span.ts';

export type Verdict = {
  /** "3,591 connections at 14 points on 3 nodes, 2024-05-01 11:02:10–11:12:10 UTC" */
  readonly scope: string;
  /** "37 with a fault, 3 could not be judged" */
  readonly tally: string;
  /** Says that connections are left out, and by which filter. */
  readonly selection?: string;
  /** The most harmful first. */
  readonly causes: readonly Cause[];
  /** Scans, and then chatter. Their stories are in no cause. */
  readonly folds: readonly Fold[];
  /** Those with an odd backend first. */
  readonly backends: readonly BackendTable[];
  /** All of the report's: by the rank of their causes, then the healthy ones, then the folded. */
  readonly stories: readonly Story[];
};

/** So few connections are read as quickly as a summary of them. */
export const isSmall = ({ids, whole}: Report): boolean =>
  ids.length <= 3 && (whole?.ids.length ?? 0) - ids.length <= 40;

export const verdictOf = memo((report: Report): Verdict => {
  const {filter, ids, whole = report} = report;
  const scans = scansIn(report);
  const scanned = new Set(scans.flatMap(({stories}) => stories));
  const causes = causesOf(
    report,
    report.stories.filter(story => !scanned.has(story)),
  );
  const blamed = new Set(causes.flatMap(({stories}) => stories));
  const folds = [...scans, ...chatterAmong(report.stories.filter(story => !scanned.has(story) && !blamed.has(story)))];
  const folded = new Set(folds.flatMap(({stories}) => stories));
  const selected = `${grouped(ids.length)} of ${counted(whole.ids.length, 'connection')}`;
  return {
    scope: scopeOf(whole),
    tally: `${filter ? 'of those, ' : ''}${judgementOf(report.stories, membersIn([...scanned].filter(({hasFault}) => hasFault)))}`,
    selection: filter ? `filtered by "${filter}", which leaves ${selected}` : undefined,
    causes,
    folds,
    backends: backendTables(report),
    stories: [...new Set([...blamed, ...report.stories.filter(story => !folded.has(story)), ...folded])],
  };
});

function scopeOf(report: Report): string {
  const {points} = report.traffic;
  const where = `${counted(points.length, 'point')} on ${counted(new Set(points.map(({node}) => node)).size, 'node')}`;
  return [`${counted(report.ids.length, 'connection')} at ${where}`, periodOf(report)].filter(Boolean).join(', ');
}

/** "2024-05-01 11:02:10–11:12:10 UTC" */
export function periodOf(report: Report): string | undefined {
  const span = spanOf(report);
  return span && timeOfDay(report.traffic).spanInFull(span.from, span.to);
}

function chatterAmong(all: readonly Story[]): Fold[] {
  const stories = all.filter(story => story.chatter);
  const kinds = [...groupBy(stories, story => story.chatter)]
    .map(([name, own]) => ({name, count: membersIn(own)}))
    .sort((a, b) => b.count - a.count);
  const text = `with no fault: ${listOf(
    kinds.map(({name, count}) => `${name} (${grouped(count)})`),
    6,
  )}`;
  return stories.length > 0 ? [{label: 'chatter', text, stories}] : [];
}
