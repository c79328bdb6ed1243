import {failureTimeOf, type Toll} from '../analysis/stream/figures.ts';
import {statusesOf} from '../analysis/stream/said.ts';
import {exchangesOf} from '../analysis/stream/time.ts';
import type {Address, Ends} from '../base/address.ts';
import {isServerError} from '../correlate/stream/messages.ts';
import type {Survey} from './survey.ts';

/** One connection, as the first screen counts it. Times are on the common clock. */
export type Member = Toll & {
  readonly client: Address;
  readonly backend: Ends;
  /** A node handed it to a proxy of its own, which is no backend. */
  readonly isIntercepted: boolean;
  readonly hasFault: boolean;
  readonly start: number;
  readonly end: number;
  /** Undefined unless it was refused, lost, stalled or reset. */
  readonly failedAt: number | undefined;
};

export function memberOf(survey: Survey, id: number): Member {
  const summary = survey.scene.traffic.summaries[id];
  const {outline, outcome, backend, hasFault} = survey.kinds[id];
  const exchanges = exchangesOf(summary);
  const cost = survey.costs.get(id);
  const opening = outcome === 'refused' ? undefined : survey.latencyOf(id);
  let [answers, serverErrors] = [0, 0];
  for (const [status, count] of statusesOf(summary)) {
    if (status >= 200) answers += count;
    if (isServerError(status)) serverErrors += count;
  }
  return {
    client: outline.original.src,
    backend,
    isIntercepted: survey.relays.get(id)?.grounds.includes('redirect') ?? false,
    hasFault,
    start: summary.start,
    end: summary.last,
    failedAt: failureTimeOf(summary, outcome),
    packets: summary.client.packets + summary.server.packets,
    lost: cost?.lost ?? 0,
    waited: cost?.waited ?? 0,
    answers,
    serverErrors,
    inServer: exchanges ? exchanges.server / exchanges.count : Number.NaN,
    longestWait: exchanges ? Math.max(exchanges.slowest, opening ?? 0) : (opening ?? Number.NaN),
  };
}
