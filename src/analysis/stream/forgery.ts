// A reset that neither end sent, held against the other packets of the end in whose name it came.

import {Proto, TcpFlag} from '../../base/protocols.ts';
import type {Watch} from '../../correlate/coverage.ts';
import type {Sighting} from '../../correlate/sighting.ts';
import {leapsFrom, stampOf} from '../../correlate/stream/closing.ts';
import {bestSeen} from '../../correlate/traffic.ts';
import {dropOf} from '../../dataplane/steps.ts';
import type {Walk} from '../../dataplane/walk.ts';
import type {Connection} from '../explain/connection.ts';
import type {Aborted} from './aborts.ts';
import {counterOf, isByItsMatches} from './loss-causes.ts';
import {watchFor} from './ways.ts';

export type Forgery = {
  /** Where it is first seen. */
  readonly first: Sighting;
  /** The nearest point before that which the end's other packets pass, and the capture that lacks the reset. */
  readonly missed?: Watch;
  /** What the end's own packets have there, where the reset differs. */
  readonly usualTtl?: number;
  readonly usualId?: number;
  /** The walk of the other end's packet into a rule that answers with a reset. */
  readonly walk?: Walk;
  /** More than its header tells that it began on the way. */
  readonly isPlaced: boolean;
};

export const isSamePlace = (a: Sighting, b: Sighting): boolean =>
  a.point === b.point && !a.tunnel === !b.tunnel && (!a.point.mixed || a.direction === b.direction);

export const wayOf = (connection: Connection, byClient: boolean): readonly Sighting[] =>
  connection.hops(bestSeen(byClient ? connection.summary.client : connection.summary.server));

/** The hops of the packet that an answer, first seen at `first`, was provoked by. If that was not kept, those of one like it. */
function provoker(connection: Connection, byClient: boolean, first: Sighting): readonly Sighting[] {
  const {odd, acknowledged} = byClient ? connection.summary.client : connection.summary.server;
  const hops = connection.hops(odd);
  const usual = wayOf(connection, byClient);
  const isUnanswered = hops.length > 0 && (((hops[0].seq ?? 0) + hops[0].payload - acknowledged) | 0) > 0;
  if (isUnanswered && hops.length < usual.length) return hops;
  const there = usual.findIndex(hop => hop.point === first.point);
  const end = there >= 0 ? there : usual.findIndex(hop => hop.point.node === first.point.node);
  return usual.slice(0, end + 1).map(hop => ({...hop, kind: TcpFlag.Psh | TcpFlag.Ack, length: null}));
}

/** The walk by which a rule rejects that end's packet with such an answer. One that has counted nothing is no guess. */
export function rejectingWalk(connection: Connection, byClient: boolean, first: Sighting): Walk | undefined {
  const hops = provoker(connection, byClient, first);
  if (hops.length === 0) return undefined;
  const fits = (walk: Walk): boolean => {
    const answer = dropOf(walk)?.answer;
    const isItsKind = !!answer && /reset/.test(answer) === (first.protocol === Proto.Tcp);
    return isItsKind && isByItsMatches(walk) && (counterOf(walk) !== 0 || walk.probability > 0);
  };
  const walks = connection.follow('data', byClient, hops).replay.visits.flatMap(({allowed}) => allowed.filter(fits));
  return walks.find(counterOf) ?? walks[0];
}

/** The captures that lack the reset, though the end's other packets pass them first. The nearest comes first. */
const missedBy = ({scene}: Connection, earlier: readonly Sighting[], first: Sighting): Watch[] =>
  earlier
    .toReversed()
    .flatMap(hop => watchFor(scene, [first], [hop]) ?? [])
    .filter(({weakness}) => weakness !== 'patchy');

function forgeryIn(connection: Connection): Forgery | undefined {
  const {closing} = connection.summary;
  const {packet, byClient, isDisowned} = closing.abort as Aborted;
  const hops = connection.hops(packet);
  const [first] = hops;
  const usual = wayOf(connection, byClient);
  const at = usual.findIndex(hop => hops.some(own => isSamePlace(own, hop)));
  if (at < 0) return undefined;
  const own = hops.find(hop => isSamePlace(hop, usual[at])) as Sighting;
  const latest = stampOf(byClient ? closing.clientStamp : closing.serverStamp);
  const isLikeLatest = hops.some(({point, ttl}) => (point.index & 31) === latest.point && ttl === latest.ttl);
  const usualTtl =
    own.ttl !== null && own.ttl !== usual[at].ttl && !isLikeLatest ? (usual[at].ttl ?? undefined) : undefined;
  // A counter that all of a host's packets share moves on in a silence.
  const leaps = !closing.silence && leapsFrom(latest, own.id ?? 0);
  const watches = missedBy(connection, usual.slice(0, at), first);
  const [missed] = watches;
  if (usualTtl === undefined && !leaps && !missed && !isDisowned) return undefined;

  const walk = rejectingWalk(connection, !byClient, first);
  // A reset that lost as much TTL as the end's own packets came as far, and a capture has missed it.
  const cameAsFar = usualTtl === undefined && own.ttl !== null && own.ttl !== usual[0].ttl;
  const isMissedTwice = new Set(watches.filter(({weakness}) => !weakness).map(({file}) => file)).size > 1;
  const isAbsent = !!missed && (usualTtl !== undefined || isDisowned || !!walk || (isMissedTwice && !cameAsFar));
  const isPlaced = isAbsent || (!!walk && (usualTtl !== undefined || isDisowned));
  if (!isPlaced && usualTtl === undefined && !leaps) return undefined;
  return {
    first,
    missed: isAbsent ? missed : undefined,
    usualTtl,
    usualId: leaps ? latest.id : undefined,
    walk,
    isPlaced,
  };
}

/** Not asked of a reset that refuses the opening or follows a FIN: nodes send those for connections that are over. */
export function forgeryOf(connection: Connection): Forgery | undefined {
  const {closing, client, server, opened, proceeded} = connection.summary;
  const {abort} = closing;
  const wasOpen = (proceeded || !opened) && Math.min(client.packets, server.packets) > 0;
  if (!abort || !wasOpen || abort.senderHadFinished || abort.peerHadFinished) return undefined;
  return abort.isLikeOthers && !abort.isDisowned ? undefined : connection.once(forgeryIn);
}
