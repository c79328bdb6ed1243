import {setImmediate} from 'node:timers/promises';
import type {TraceQuery} from './analysis/trace/start.ts';
import {formatProblem} from './base/problem.ts';
import {gatherEvidence} from './input/gather.ts';
import {type DiffQuery, gatherSides, gatherState} from './input/saved-state.ts';
import {
  type ClockAnswer,
  type ConnectionAnswer,
  clockAnswers,
  connectionAnswer,
  type ExplainAnswer,
} from './output/answers.ts';
import {filterOf, type Selection} from './survey/selection.ts';
import {type Audit, auditOf} from './view/audit.ts';
import {type Diff, diffOf} from './view/diff.ts';
import {explainEvidence} from './view/explain.ts';
import {type Trace, traceOf} from './view/trace.ts';

export type {Place} from './base/problem.ts';
export {UserError} from './base/problem.ts';
export type {AppliedChange} from './input/evidence.ts';
export type {ClockAnswer, ConnectionAnswer, HopAnswer, PacketAnswer} from './output/answers.ts';
export type {Example, Result} from './view/diff-example.ts';
export type {Affected, ChangedLine, Difference} from './view/difference.ts';
export type {Finding, Translation} from './view/finding.ts';
export type {Branch} from './view/trace.ts';
export type {TraceStep} from './view/walk-lines.ts';
export type {Audit, Diff, DiffQuery, ExplainAnswer, Trace, TraceQuery};

/** Between them, the caller's timers and sockets get their turn. */
const CONNECTIONS_A_TURN = 256;

/** What the command would print on standard error: files and lines that could not be read. */
export type Warnings = {warnings: string[]};

export type ExplainQuery = Selection & {packets?: boolean; signal?: AbortSignal};

/** As `explain`, but each connection's answer is made when it is asked for, so that they need not all be held. */
export async function explainEach(
  paths: readonly string[],
  options: ExplainQuery = {},
): Promise<{clocks: ClockAnswer[]; count: number; connections: AsyncIterable<ConnectionAnswer>} & Warnings> {
  const evidence = await gatherEvidence(paths);
  const report = await explainEvidence(evidence, {filter: filterOf(options), signal: options.signal});
  const packets = options.packets ? await report.packets(report.ids) : undefined;
  async function* answers(): AsyncGenerator<ConnectionAnswer> {
    for (const [index, id] of report.ids.entries()) {
      if (index % CONNECTIONS_A_TURN === 0) await setImmediate();
      options.signal?.throwIfAborted();
      yield connectionAnswer(report, report.connection(id), packets?.(id));
    }
  }
  return {
    clocks: clockAnswers(report.traffic.clocks),
    count: report.ids.length,
    connections: {[Symbol.asyncIterator]: answers},
    warnings: evidence.problems.map(formatProblem),
  };
}

/** As `hopline explain --json`. It rejects with a UserError if no input is usable or the filter is wrong. */
export async function explain(paths: readonly string[], options: ExplainQuery = {}): Promise<ExplainAnswer & Warnings> {
  const {clocks, connections: each, warnings} = await explainEach(paths, options);
  const connections: ConnectionAnswer[] = [];
  for await (const connection of each) connections.push(connection);
  return {clocks, connections, warnings};
}

/** Commands, or files of them, to try on the state first, as `--change` takes them. */
export type Changes = {changes?: readonly string[]};

/** As `hopline trace --json`. */
export async function trace(paths: readonly string[], query: TraceQuery & Changes): Promise<Trace & Warnings> {
  const {cluster, problems, changes} = await gatherState(paths, query.changes);
  return {...traceOf(cluster, query), ...(changes && {changes}), warnings: problems.map(formatProblem)};
}

/** As `hopline check --json`. */
export async function check(paths: readonly string[], options: Changes = {}): Promise<Audit & Warnings> {
  const {cluster, problems, changes} = await gatherState(paths, options.changes);
  return {...auditOf(cluster), ...(changes && {changes}), warnings: problems.map(formatProblem)};
}

/** As `hopline diff --json`. Without `after`, the `nodes` or the `changes` make the second side. */
export async function diff(before: readonly string[], query: DiffQuery): Promise<Diff & Warnings> {
  const states = await gatherSides(before, query);
  const result = diffOf(states, query);
  return {...result, warnings: [...new Set(states.flatMap(({problems}) => problems.map(formatProblem)))]};
}
