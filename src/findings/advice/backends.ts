// Advice on a Service's backends, and what a failing one's siblings say about where to look.

import type {Connection} from '../../analysis/explain/connection.ts';
import {siblingsOf, type Tally} from '../../analysis/explain/siblings.ts';
import {counted, listOf} from '../../base/words.ts';
import type {Service} from '../../model/cluster.ts';
import {quoted} from './command.ts';

export const LOCAL_FIX =
  "Send to a node that runs one of its pods, or set the traffic policy to Cluster, which may hide the client's address from the pods.";

export const readyFix = (service: Service | undefined): string =>
  service?.hasSelector === false
    ? 'It has no selector, so it needs an EndpointSlice that you write yourself.'
    : 'Make its selector match running pods, and see that they pass their readiness probes.';

export type Comparison = {
  /** To follow the message: empty, or a sentence with a space before it. */
  readonly told: string;
  /** Its name, if what all backends share is shown to be right. */
  readonly blamed?: string;
};

const named = (tallies: readonly Tally[]): string =>
  listOf(
    tallies.map(({server}) => server),
    3,
  );

export function comparedWithSiblings(connection: Connection): Comparison {
  const siblings = connection.failure?.what === 'request' ? siblingsOf(connection) : undefined;
  if (!siblings) return {told: ''};
  const {own, answering, failing, count} = siblings;
  const pod = connection.topology.podAt(connection.outline.final.dst);
  const blamed = pod ? `pod ${quoted(pod.name)}` : quoted(connection.outline.final.dst);
  if (own.answered > 0)
    return {told: ` It answered ${counted(own.answered, 'other connection')} in these captures.`, blamed};
  if (answering.length > 0)
    return {
      told: ` ${answering.length === 1 ? 'Another backend' : 'Other backends'} of the same target answered on that port: ${named(answering)}.`,
      blamed,
    };
  if (count === 0 || failing.length < count) return {told: ''};
  return {told: ` No other backend that was tried answered either: ${named(failing)}.`};
}
