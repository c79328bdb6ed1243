// How the other backends behind a connection's target fared in the same captures.

import {type Ends, formatEnd, sameEnd} from '../../base/address.ts';
import {memo} from '../../base/maps.ts';
import {Proto} from '../../base/protocols.ts';
import {Connection} from './connection.ts';
import type {Scene} from './scene.ts';

/** Counts of the connections that were opened to one backend. */
export type Tally = {readonly server: string; readonly port: number | null; answered: number; failed: number};

/** The other backends on the same port: those that answered every time, and those that never did. */
export type Siblings = {
  readonly own: Tally;
  readonly answering: readonly Tally[];
  readonly failing: readonly Tally[];
  readonly count: number;
};

const targetOf = (protocol: number, original: Ends): string => `${protocol} ${formatEnd(original, 'dst')}`;

const talliesIn = memo((scene: Scene) => {
  const byTarget = new Map<string, Map<string, Tally>>();
  for (const summary of scene.traffic.summaries) {
    const {protocol, opened, client, server} = summary;
    if (client.packets === 0 || (protocol === Proto.Tcp && !opened)) continue;
    const connection = new Connection(scene, summary);
    const {original, final} = connection.outline;
    if (sameEnd('dst', original, final)) continue;
    const isAnswered = server.packets > 0 && !connection.refusal;
    if (!isAnswered && !connection.failure) continue;
    const [target, backend] = [targetOf(protocol, original), formatEnd(final, 'dst')];
    const tallies = byTarget.get(target) ?? new Map<string, Tally>();
    const tally = tallies.get(backend) ?? {server: backend, port: final.dport, answered: 0, failed: 0};
    tally[isAnswered ? 'answered' : 'failed']++;
    byTarget.set(target, tallies.set(backend, tally));
  }
  return byTarget;
});

const comparisons = memo((_own: Tally): {siblings?: Siblings} => ({}));

/** Undefined unless the connection's destination was translated. */
export function siblingsOf({scene, summary, outline: {original, final}}: Connection): Siblings | undefined {
  const tallies = sameEnd('dst', original, final)
    ? undefined
    : talliesIn(scene).get(targetOf(summary.protocol, original));
  const own = tallies?.get(formatEnd(final, 'dst'));
  if (!tallies || !own) return undefined;
  const known = comparisons(own);
  if (!known.siblings) {
    const others = [...tallies.values()].filter(other => other !== own && other.port === own.port);
    const [answering, failing] = [others.filter(one => one.failed === 0), others.filter(one => one.answered === 0)];
    known.siblings = {own, answering, failing, count: others.length};
  }
  return known.siblings;
}
