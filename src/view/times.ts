import {duration} from '../base/words.ts';
import type {Clock} from '../correlate/traffic.ts';
import type {HopLine} from './section.ts';

/** Milliseconds since the first sighting; `~` if they rest on an estimated clock. */
export const hopTime = ({ms, estimated}: HopLine): string =>
  ms === null ? '' : `${estimated ? '~' : ''}${ms.toFixed(3)}`;

export const isReference = ({nodes, reference}: Clock): boolean => nodes.includes(reference);

export const stepSentences = ({nodes, steps}: Clock): string[] =>
  steps.map(
    ({by}) =>
      `the clock of ${nodes[0]} jumped ${by < 0 ? 'back' : 'ahead'} by ${duration(Math.abs(by))}, and times are given as if it had not`,
  );

/** For a table that has a row for each node. */
export function clockOfNode(node: string, clocks: readonly Clock[]): string {
  const clock = clocks.find(({nodes}) => nodes.includes(node));
  if (!clock) return 'no times';
  const isUsed = clocks.length === 1 || clocks.some(other => other !== clock && other.reference === clock.reference);
  const own = isReference(clock)
    ? isUsed
      ? 'the reference'
      : 'no packet ties it to another node'
    : clockSentence(clock);
  return [own, ...stepSentences(clock)].join('; ');
}

export function clockSentence({nodes: [node], reference, offset, low, high, drift}: Clock): string {
  const sign = offset < 0 ? -1 : 1;
  const [least, most] = sign < 0 ? [-high, -low] : [low, high];
  const bounds = !Number.isFinite(least)
    ? 'or less: packets were seen one way only'
    : !Number.isFinite(most)
      ? 'or more: packets were seen one way only'
      : `± ${duration((most - least) / 2)}`;
  const drifting =
    drift === 0 ? '' : `, and ${drift > 0 ? 'gains' : 'loses'} ${Math.abs(drift * 1e6).toFixed(1)} µs a second`;
  return `${node} is ${duration(sign * offset)} ${sign < 0 ? 'behind' : 'ahead of'} ${reference} (${bounds})${drifting}`;
}
