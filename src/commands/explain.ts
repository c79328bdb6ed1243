import {COMMAND} from '../base/command-name.ts';
import {UserError} from '../base/problem.ts';
import type {Evidence} from '../input/evidence.ts';
import {gatherEvidence} from '../input/gather.ts';
import {jsonOf} from '../output/answers.ts';
import {reportText} from '../output/report-text.ts';
import {filterOf, type Selection} from '../survey/selection.ts';
import {type ExplainOptions, explainEvidence} from '../view/explain.ts';
import type {Report} from '../view/report.ts';
import {TimeOfDay} from '../view/time-of-day.ts';
import {UNSEEN_AT_CLIENT} from '../view/verdict/caveats.ts';
import {print, say, signalFault, tellPlacements, tellProblems, textWidth} from './terminal.ts';

export type ExplainFlags = Selection & {
  json?: boolean;
  packets?: boolean;
  all?: boolean;
  failOnFault?: boolean;
  html?: string;
  pcapng?: string;
  oneCopy?: boolean;
  force?: boolean;
};

const QUIET_MS = 300;

export async function reportOn(evidence: Evidence, options: ExplainOptions): Promise<Report> {
  if (evidence.captures.length > 0) return explainEvidence(evidence, options);
  throw new UserError(
    `there is no capture among these files. \`${COMMAND} trace\` and \`${COMMAND} check\` work from state alone.`,
  );
}

/** Shows how far the reading has got, once it has taken long enough to wonder. */
async function withProgress<T>(work: (onProgress: (share: number) => void) => Promise<T>): Promise<T> {
  const {stderr} = process;
  let due = stderr.isTTY ? performance.now() + QUIET_MS : Number.POSITIVE_INFINITY;
  const show = (share: number): void => {
    if (performance.now() < due) return;
    due = performance.now() + QUIET_MS / 3;
    stderr.write(`\rreading captures: ${Math.floor(100 * share)}%`);
  };
  return work(show).finally(() => stderr.isTTY && stderr.write('\r\x1b[K'));
}

/** A time in the wrong zone is the usual reason, so it says when the captures ran. */
function noneSelected({filter, traffic}: Report): string {
  const [period] = /\b(since|until|during)\b/.test(filter) ? traffic.periods : [];
  const span = period ? `; the captures span ${new TimeOfDay(traffic).spanInFull(period.first, period.last)}` : '';
  return `the filter selects no connection${span}`;
}

/** `symptom` is a failure that the captures were meant to catch. */
export async function explainPaths(
  paths: readonly string[],
  flags: ExplainFlags = {},
  symptom?: string,
): Promise<void> {
  const filter = filterOf(flags);
  if (flags.oneCopy && flags.pcapng === undefined) throw new UserError('--one-copy needs --pcapng FILE');
  const evidence = await gatherEvidence(paths);
  const hasExports = (flags.html ?? flags.pcapng) !== undefined;
  const files = hasExports ? new (await import('./export-files.ts')).ExportFiles(flags, evidence) : undefined;
  try {
    const report = await withProgress(onProgress => reportOn(evidence, {filter, onProgress}));
    await files?.write(report);
    const packets = flags.packets ? await report.packets(report.ids) : undefined;
    const pieces = flags.json
      ? jsonOf(report, packets)
      : reportText(report, {width: textWidth(), all: flags.all, packets});
    if (flags.json) tellPlacements(evidence);
    await print(pieces);
    if (filter && report.ids.length === 0) say(noneSelected(report));
    if (symptom && report.ids.length > 0 && report.stories.every(story => story.findings.length === 0))
      say(`${symptom}, and no captured connection shows why, so read its own error first. ${UNSEEN_AT_CLIENT}`);
    if (flags.failOnFault && report.stories.some(story => story.hasFault)) signalFault();
  } finally {
    tellProblems(evidence);
  }
}
