// What the state holds, in the stretch where packets were lost, that drops some and spares others.

import {formatEnd} from '../../base/address.ts';
import {groupBy, memo} from '../../base/maps.ts';
import type {Place} from '../../base/problem.ts';
import {Proto, TcpFlag} from '../../base/protocols.ts';
import type {Sighting} from '../../correlate/sighting.ts';
import {NONE} from '../../correlate/traffic.ts';
import {type Drop, isByRules} from '../../dataplane/drops.ts';
import {dropOf} from '../../dataplane/steps.ts';
import type {TapStep, Walk} from '../../dataplane/walk.ts';
import type {Connection} from '../explain/connection.ts';
import {align} from '../explain/fit.ts';
import {seenLeaving, type Visit} from '../explain/replay.ts';
import {type Scene, whatIf} from '../explain/scene.ts';
import type {Loss} from './loss.ts';

export type LossCause = {readonly node: string} & (
  | {readonly kind: 'rule'; readonly walk: Walk; readonly counter?: number}
  /** Conntrack calls a segment INVALID, and a rule that has counted some drops those. */
  | {readonly kind: 'invalid'; readonly walk: Walk}
  | {readonly kind: 'mtu'; readonly walk: Walk}
  | {readonly kind: 'meter'; readonly text: string; readonly place?: Place}
  | {readonly kind: 'device'; readonly device: string; readonly direction: 'in' | 'out'}
);

const MOST_CACHED = 4096;

/** Walks, for the connections between the same ends. */
const causesKnown = memo((_scene: Scene) => new Map<string, LossCause[]>());

export const counterOf = (walk: Walk): number | undefined => dropOf(walk)?.via.at(-1)?.rule.packets;

/** Conntrack has no entry for it yet, or none that has seen an answer. */
export function isOpening({traffic, summary}: Connection, {byClient, hops: [hop]}: Loss): boolean {
  if (!byClient || !hop) return false;
  if (hop.protocol === Proto.Tcp) return ((hop.kind ?? 0) & TcpFlag.Syn) !== 0;
  return summary.server.first === NONE || traffic.clocks.commonTime(hop) < traffic.timeOf(summary.server.first);
}

const isAt = (tap: TapStep, node: string, hop: Sighting | undefined): boolean =>
  hop?.point.node === node &&
  !tap.envelope === !hop.tunnel &&
  (hop.point.mixed ? tap.direction === hop.direction : tap.interface === hop.point.interface);

/** A guess about a rule's hidden state is a cause. One about rules that no dump shows is not. */
export const isByItsMatches = ({assumptions}: Walk): boolean =>
  assumptions.every(({unusual, premise}) => !unusual || premise.about === 'match');

function dropsIn({scene}: Connection, visit: Visit, {before, byClient}: Loss): LossCause[] {
  const {node, hops} = visit;
  const stopsShort = (walk: Walk): boolean => !align(walk, hops).ahead.some(tap => isAt(tap, node, before));
  const walks = visit.allowed.filter(walk => dropOf(walk) && isByItsMatches(walk) && stopsShort(walk));
  const causes = walks.flatMap((walk): LossCause[] => {
    const [drop, counter] = [dropOf(walk) as Drop, counterOf(walk)];
    if (drop.cause === 'mtu') return [{kind: 'mtu', node, walk}];
    if (drop.cause === 'flow') {
      const {packets} = drop.verdict.flow ?? {};
      return walk.probability > 0 && packets !== 0 ? [{kind: 'rule', node, walk, counter: packets}] : [];
    }
    // A counter may be older than the capture, so 0 rules out only what was a guess anyway.
    return isByRules(drop) && (counter !== 0 || walk.probability > 0) ? [{kind: 'rule', node, walk, counter}] : [];
  });
  if (causes.length > 0 || hops[0]?.protocol !== Proto.Tcp) return causes;
  const flow = {state: 'invalid', direction: byClient ? 'original' : 'reply', opening: visit.walk} as const;
  const walk = whatIf(scene, visit, visit.before, flow).find(one => counterOf(one) && stopsShort(one));
  return walk ? [{kind: 'invalid', node, walk}] : [];
}

/** A capture sees a packet after the queue that it leaves by, and before all that drops one which comes in. */
function devicesIn(visit: Visit, {before}: Loss): LossCause[] {
  const {node, ahead} = visit;
  const end = ahead.findIndex(tap => isAt(tap, node, before));
  const taps = ahead.slice(0, end < 0 ? undefined : end + 1);
  return taps.map(tap => ({kind: 'device', node, device: tap.interface, direction: tap.direction}));
}

const metersIn = (visit: Visit): LossCause[] =>
  (seenLeaving(visit) ? [] : visit.walk.assumptions).flatMap(({node, premise}) =>
    premise.about === 'flow-doubt' && premise.doubt === 'meter'
      ? {kind: 'meter', node, text: premise.text, place: premise.place}
      : [],
  );

function causesOf(connection: Connection, loss: Loss): LossCause[] {
  const {byClient, hops, after, before} = loss;
  const {visits} = connection.follow(isOpening(connection, loss) ? 'request' : 'data', byClient, hops).replay;
  const start = visits.findLastIndex(visit => visit.hops.length > 0);
  const end = visits.findIndex(({node}, index) => index >= start && node === before?.point.node);
  const within = visits.slice(start, end < 0 ? (before ? start + 1 : undefined) : end + 1);
  // A port's driver, or the other end of a veth, counts what it could not pass on.
  const ends = [after, before].flatMap((hop): LossCause[] => {
    const isBetween = hop && !hop.point.mixed && hop.direction === (hop === after ? 'out' : 'in');
    return isBetween
      ? [{kind: 'device', node: hop.point.node, device: hop.point.interface, direction: hop.direction ?? 'in'}]
      : [];
  });
  const drops = within.flatMap(visit => dropsIn(connection, visit, loss));
  const distinct = groupBy(drops, cause => 'walk' in cause && dropOf(cause.walk)?.evidence[0]);
  return [
    ...[...distinct.values()].map(([first]) => first),
    ...within.flatMap(visit => devicesIn(visit, loss)),
    ...within.flatMap(metersIn),
    ...ends,
  ];
}

/** All that could have done it. Whether a device did is for its counters to say. */
export function suspectsOfLoss(connection: Connection, loss: Loss): readonly LossCause[] {
  const {byClient, after, before} = loss;
  if (!after) return [];
  const {original, final, clientPorts} = connection.outline;
  // The client's port counts only as far as some rule on the way looks at it.
  const ports = clientPorts ? [clientPorts] : connection.opening.visits.map(({walk}) => walk.clientPorts);
  const ends = `${original.src} ${formatEnd(original, 'dst')} ${final.src} ${formatEnd(final, 'dst')} ${ports.map(({from}) => from)}`;
  const packet = `${after.protocol} ${after.kind} ${after.length} ${byClient} ${isOpening(connection, loss)}`;
  const key = `${ends} ${packet} ${after.point.index} ${after.direction} ${!after.tunnel} ${before?.point.index}`;
  const known = causesKnown(connection.scene);
  if (known.size === MOST_CACHED) known.clear();
  if (!known.has(key)) known.set(key, causesOf(connection, loss));
  return known.get(key) ?? [];
}
