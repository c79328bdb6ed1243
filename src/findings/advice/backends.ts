// What a failing backend's siblings say about where to look.

import type {Connection} from '../../analysis/explain/connection.ts';
import {siblingsOf, type Tally} from '../../analysis/explain/siblings.ts';
import {counted, listOf} from '../../base/words.ts';
import {quoted} from './command.ts';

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
