// The few numbers of a connection that are added up over many. Times are in microseconds, and NaN where unknown.

import type {Summary} from '../../correlate/traffic.ts';
import type {Outcome} from '../explain/outcome.ts';
import type {Loss} from './loss.ts';

/** What some connections suffered, in all. */
export type Toll = {
  readonly packets: number;
  readonly lost: number;
  /** Standing still for what was lost. */
  readonly waited: number;
  /** HTTP answers, and those of them with a 5xx. */
  readonly answers: number;
  readonly serverErrors: number;
  /** The server's time for an exchange, in the median connection. */
  readonly inServer: number;
  /** The longest wait for an answer. */
  readonly longestWait: number;
};

export const costOf = (losses: readonly Loss[]): Pick<Toll, 'lost' | 'waited'> => ({
  lost: losses.reduce((sum, {packets}) => sum + packets, 0),
  waited: losses.reduce((sum, {waited}) => sum + waited, 0),
});

export function tollOf(all: readonly Toll[]): Toll {
  const toll = {packets: 0, lost: 0, waited: 0, answers: 0, serverErrors: 0, longestWait: Number.NaN};
  const times: number[] = [];
  for (const one of all) {
    toll.packets += one.packets;
    toll.lost += one.lost;
    toll.waited += one.waited;
    toll.answers += one.answers;
    toll.serverErrors += one.serverErrors;
    if (one.longestWait > toll.longestWait || Number.isNaN(toll.longestWait)) toll.longestWait = one.longestWait;
    if (one.inServer >= 0) times.push(one.inServer);
  }
  return {...toll, inServer: Float64Array.from(times).sort()[(times.length - 1) >> 1] ?? Number.NaN};
}

/** When it failed, which in a long connection is far from its start. Undefined if it did not. */
export function failureTimeOf({start, last, closing}: Summary, outcome: Outcome): number | undefined {
  if (outcome === 'lost' || outcome === 'refused') return start;
  if (outcome === 'reset') return closing.abort?.time ?? last;
  return outcome === 'stalled' ? (closing.retry?.since ?? closing.silence?.end ?? last) : undefined;
}
