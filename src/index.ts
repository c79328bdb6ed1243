import type {TraceQuery} from './analysis/trace/start.ts';
import {formatProblem} from './base/problem.ts';
import {gatherEvidence} from './input/gather.ts';
import {clockAnswers, connectionAnswer, type ExplainAnswer} from './output/answers.ts';
import {filterOf, type Selection} from './survey/selection.ts';
import {type Audit, auditOf} from './view/audit.ts';
import {explainEvidence} from './view/explain.ts';
import {type Trace, traceOf} from './view/trace.ts';

export type {Place} from './base/problem.ts';
export {UserError} from './base/problem.ts';
export type {ClockAnswer, ConnectionAnswer, HopAnswer, PacketAnswer} from './output/answers.ts';
export type {Finding, Translation} from './view/finding.ts';
export type {Branch} from './view/trace.ts';
export type {TraceStep} from './view/walk-lines.ts';
export type {Audit, ExplainAnswer, Trace, TraceQuery};

/** What the command would print on standard error: files and lines that could not be read. */
export type Warnings = {warnings: string[]};

/** As `hopline explain --json`. It rejects with a UserError if no input is usable or the filter is wrong. */
export async function explain(
  paths: readonly string[],
  options: Selection & {packets?: boolean; signal?: AbortSignal} = {},
): Promise<ExplainAnswer & Warnings> {
  const evidence = await gatherEvidence(paths);
  const report = await explainEvidence(evidence, {filter: filterOf(options), signal: options.signal});
  const packets = options.packets ? await report.packets(report.ids) : undefined;
  const connections = report.ids.map(id => connectionAnswer(report, report.connection(id), packets?.(id)));
  return {clocks: clockAnswers(report.traffic.clocks), connections, warnings: evidence.problems.map(formatProblem)};
}

/** As `hopline trace --json`. */
export async function trace(paths: readonly string[], query: TraceQuery): Promise<Trace & Warnings> {
  const {cluster, problems} = await gatherEvidence(paths, {captures: false});
  return {...traceOf(cluster, query), warnings: problems.map(formatProblem)};
}

/** As `hopline check --json`. */
export async function check(paths: readonly string[]): Promise<Audit & Warnings> {
  const {cluster, problems} = await gatherEvidence(paths, {captures: false});
  return {...auditOf(cluster), warnings: problems.map(formatProblem)};
}
