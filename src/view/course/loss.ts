import type {Connection} from '../../analysis/explain/connection.ts';
import {lossesOf, nodeOf, resentBy} from '../../analysis/stream/loss.ts';
import {type Stretch, withoutMergedPieces} from '../../analysis/stream/ways.ts';
import {grouped} from '../../base/words.ts';
import type {Sighting} from '../../correlate/sighting.ts';
import type {CourseLine} from '../report.ts';
import {inMs} from './time.ts';

type PointAnswer = {node: string; interface: string};

/** Of one end's packets. */
type Irregular = {
  /** All that were sent again, and those of them whose data had arrived. */
  resent: number;
  needless: number;
  reordered: number;
  duplicated: number;
  /** Absent from a capture, but acknowledged or answered without being sent again. */
  missedByCapture: number;
};

export type LossPlace = {
  /** The last point that saw them; null if they were lost before the first. */
  after: PointAnswer | null;
  /** The first point that did not; null if they were lost after the last. */
  before: PointAnswer | null;
  /** The node inside which both points lie. */
  node: string | null;
};

export type LossAnswer = {
  /** The packets that vanished, by sender and place. */
  losses?: (LossPlace & {
    by: 'client' | 'server';
    packets: number;
    /** The captures do not give the exact number. */
    approximate?: true;
    /** How long the connection stood still until they were sent again. */
    waitedMs: number;
  })[];
  /** What looks like loss in a single capture, and need not be. */
  irregular?: {client?: Irregular; server?: Irregular};
};

function irregularOf(connection: Connection, end: 'client' | 'server'): Irregular | undefined {
  const {delivery, packets} = connection.summary[end];
  if (!delivery) return undefined;
  const {needless, reordered, duplicated, unseen} = delivery;
  const tallies = withoutMergedPieces(connection.summary[end]);
  // A way that most packets take is no gap in a capture.
  const missedByCapture = tallies.reduce((sum, {arrived}) => sum + (4 * arrived < packets ? arrived : 0), unseen);
  const counts = {resent: resentBy(connection, end), needless, reordered, duplicated, missedByCapture};
  return Object.values(counts).some(count => count > 0) ? counts : undefined;
}

const pointAnswer = (hop: Sighting | undefined): PointAnswer | null =>
  hop ? {node: hop.point.node, interface: hop.point.interface} : null;

export const placeOfLoss = (stretch: Stretch): LossPlace => ({
  after: pointAnswer(stretch.after),
  before: pointAnswer(stretch.before),
  node: nodeOf(stretch),
});

export function lossAnswer(connection: Connection): LossAnswer {
  const [client, server] = [irregularOf(connection, 'client'), irregularOf(connection, 'server')];
  const losses = lossesOf(connection)
    .filter(({packets}) => packets > 0)
    .map(loss => ({
      by: loss.byClient ? ('client' as const) : ('server' as const),
      packets: loss.packets,
      ...(!loss.isExact && {approximate: true as const}),
      ...placeOfLoss(loss),
      waitedMs: inMs(loss.waited),
    }));
  return {
    ...(losses.length > 0 && {losses}),
    ...((client || server) && {irregular: {...(client && {client}), ...(server && {server})}}),
  };
}

const WORDS = {
  needless: 'sent again needlessly',
  reordered: 'out of order',
  duplicated: 'duplicated on the way',
  missedByCapture: 'arrived but missing from a capture',
} as const;

export function lossLines(connection: Connection): CourseLine[] {
  return (['client', 'server'] as const).flatMap(end => {
    const counts = irregularOf(connection, end);
    const losses = lossesOf(connection).filter(({byClient}) => byClient === (end === 'client'));
    const [lost, doubtful] = (['packets', 'doubtful'] as const).map(key =>
      losses.reduce((sum, loss) => sum + loss[key], 0),
    );
    const about = losses.some(({packets, isExact}) => packets > 0 && !isExact) ? 'about ' : '';
    const parts = [
      ...(lost > 0 ? [`${about}${grouped(lost)} lost`] : []),
      ...(doubtful > 0 ? [`${grouped(doubtful)} either lost or missed by a capture`] : []),
      ...Object.entries(WORDS).flatMap(([key, words]) => {
        const count = counts?.[key as keyof typeof WORDS];
        return count ? `${grouped(count)} ${words}` : [];
      }),
    ];
    const text = `${grouped(connection.summary[end].packets)} from the ${end}: ${parts.join(', ')}`;
    return parts.length > 0 ? {label: 'packets', text} : [];
  });
}
