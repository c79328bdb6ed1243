import {reversed, sameEnds} from '../../base/address.ts';
import {DNS_PORT, Proto, TcpFlag} from '../../base/protocols.ts';
import type {Watch} from '../../correlate/coverage.ts';
import type {Sighting} from '../../correlate/sighting.ts';
import {NONE, type Sender, type Summary} from '../../correlate/traffic.ts';
import {isBypassed} from '../../dataplane/planes.ts';
import {isAnsweredPast} from '../../dataplane/steps.ts';
import {groupType} from '../../model/addresses.ts';
import {Facing, type Topology} from '../../model/topology/topology.ts';
import {Flag} from '../../packet/row.ts';
import {cutShort, endsHandshake} from '../stream/aborts.ts';
import {forgeryOf} from '../stream/forgery.ts';
import {forgottenDatagram, isStrayReset} from '../stream/forgetting.ts';
import {diedOut} from '../stream/loss.ts';
import {stallOf} from '../stream/stall.ts';
import {doubted, isPatchy} from '../stream/ways.ts';
import {type Connection, type Failure, replyOf} from './connection.ts';
import {isLoss, mayBeUndoneUnseen} from './fate.ts';
import {judgeByLogs} from './logged.ts';
import {seemsAnswered} from './missed-answer.ts';

export type Outcome = 'answered' | 'refused' | 'lost' | 'stalled' | 'reset' | 'unknown';

export const wasOpen = (outcome: Outcome): boolean => ['answered', 'stalled', 'reset'].includes(outcome);

export type Judgement = {readonly outcome: Outcome; readonly failure?: Failure};

const ANSWERED: Judgement = {outcome: 'answered'};
const RESET: Judgement = {outcome: 'reset'};
const UNKNOWN: Judgement = {outcome: 'unknown'};

/** Microseconds after which an answer would have come, or the request would have been sent again. */
export const PATIENCE = 1e6;

export const isForMany = (topology: Topology, {point, dst, flags, protocol}: Sighting): boolean =>
  groupType(topology.stateOf(point.node), dst) !== undefined ||
  (protocol !== Proto.Tcp && (flags & Flag.ToGroup) !== 0);

const repeatsOpening = ({repeats}: Sender): boolean => (repeats?.openings ?? 0) > 0;

/** The snap length has left too little of its segments to tell a SYN or a reset from data. */
export const isUnreadable = ({unreadable, proceeded, client}: Summary): boolean =>
  unreadable > 0 && !proceeded && !repeatsOpening(client);

export function judge(connection: Connection): Judgement {
  const {client, server} = connection.summary;
  if (client.packets === 0 || isUnreadable(connection.summary)) return UNKNOWN;
  const settled = judgeByLogs(connection) ?? judgeRefusal(connection) ?? judgeBreak(connection);
  return settled ?? (server.packets === 0 ? judgeSilence(connection) : judgeAnswer(connection));
}

export const failedRequest = (connection: Connection): Failure =>
  connection.follow('request', true, connection.opening.hops);

const judgeRefusal = (connection: Connection): Judgement | undefined =>
  connection.refusal && {outcome: 'refused', failure: failedRequest(connection)};

/** Of a reset and a stall, the one that came first is the cause of the other. */
function judgeBreak(connection: Connection): Judgement | undefined {
  const {closing, server} = connection.summary;
  const isReset = isAborted(connection);
  if (isReset && !closing.abort?.followsStall) return RESET;
  const failure = stallOf(connection) ?? forgottenDatagram(connection) ?? diedOut(connection);
  if (failure) return {outcome: server.packets > 0 ? 'stalled' : 'lost', failure};
  return isReset ? RESET : undefined;
}

/** A reset cut something short, or ended a connection that neither end was done with. */
function isAborted(connection: Connection): boolean {
  const {abort} = connection.summary.closing;
  if (!abort) return false;
  return !!cutShort(connection) || isStrayReset(connection) || forgeryOf(connection)?.isPlaced === true;
}

/** The capture that would have shown an answer to the request, where that was first seen. A real server answers past its director. */
export function watchForAnswer(
  {scene, traffic, topology, opening}: Connection,
  request: readonly Sighting[],
): Watch | undefined {
  const directors = opening.visits.flatMap(({node, walk}) => (isAnsweredPast(walk) ? node : []));
  const seesAnswer = ({point, direction}: Sighting): boolean =>
    !directors.includes(point.node) &&
    (direction === 'out' || !isBypassed(topology.stateOf(point.node), point.interface));
  const first = request.find(seesAnswer);
  if (!first) return undefined;
  const answer = {protocol: first.protocol, ...reversed(first.tunnel ?? first)};
  const watch = traffic.coverage.watch(first.point, first, answer, !!first.tunnel);
  // One sound capture on the way is enough to show that no answer passed.
  return request.filter(seesAnswer).every(hop => isPatchy(scene, hop)) ? doubted(scene, watch) : watch;
}

/** No capture shows a packet from the server. */
function judgeSilence(connection: Connection): Judgement {
  const {protocol, opened, proceeded, client} = connection.summary;
  if (protocol === Proto.Tcp && (proceeded || !opened)) return opened ? ANSWERED : UNKNOWN;
  const {original, final, mayBeLost} = connection.outline;
  const expectsAnswer = opened || final.dport === DNS_PORT;
  const hasNoPorts = original.dport === null && !opened;
  if (hasNoPorts || !(expectsAnswer || mayBeLost)) return UNKNOWN;
  const {request, traffic, topology} = connection;
  // The members of a group answer from their own addresses, if at all.
  if (request.some(hop => isForMany(topology, hop))) return UNKNOWN;
  const failure = failedRequest(connection);
  const waitedInVain = (): boolean => {
    const watch = watchForAnswer(connection, request);
    if (!watch || !traffic.coverage.waited(request[0], PATIENCE)) return false;
    return watch.weakness !== 'patchy' || !seemsAnswered(connection);
  };
  return repeatsOpening(client) || isLoss(failure.fate) || (expectsAnswer && waitedInVain())
    ? {outcome: 'lost', failure}
    : UNKNOWN;
}

/** Every datagram went the way of the first, and the answers as far back. */
const isUneventful = ({client, server, errors}: Summary): boolean =>
  !errors && client.odd === NONE && client.widest === NONE && client.points === server.points;

/** The server was seen to answer. Did the client get that? */
function judgeAnswer(connection: Connection): Judgement {
  const {summary} = connection;
  const isTaken =
    summary.protocol === Proto.Tcp
      ? summary.proceeded || !summary.opened
      : isUneventful(summary) && !connection.outline.replyUntranslated;
  if (isTaken || replyOf(summary) === NONE) return ANSWERED;
  if (!askedAgain(connection) && (summary.server.widest !== NONE || cameHome(connection))) return ANSWERED;
  const failure = connection.follow('reply', false, connection.reply);
  const isRepeated = repeatsOpening(summary.client) || repeatsOpening(summary.server);
  const isUseless =
    connection.outline.replyUntranslated &&
    !mayBeUndoneUnseen(failure.fate) &&
    (isDisowned(connection) || wentAstray(connection, failure));
  const {fate} = failure;
  // A client that resets the SYN-ACK got it, and a capture that is known to lack frames may lack this one.
  const mayBeMissed =
    'absent' in fate && (endsHandshake(summary) || doubted(connection.scene, fate.absent)?.weakness === 'patchy');
  return (isLoss(fate) && !mayBeMissed) || isRepeated || isUseless ? {outcome: 'lost', failure} : ANSWERED;
}

/** A client that asks again after its reply was seen never got that, however far the captures follow it. */
function askedAgain({summary: {client}, traffic, reply}: Connection): boolean {
  const retry = client.repeats?.lastOpening ?? NONE;
  return retry !== NONE && traffic.timeOf(retry) > traffic.clocks.commonTime(reply[0]) + PATIENCE / 2;
}

const atClient = ({request: [first], reply}: Connection): Sighting[] =>
  reply.filter(hop => hop.point === first.point && hop.direction !== first.direction);

function cameHome(connection: Connection): boolean {
  const {request, reply} = connection;
  const endsThere = reply[reply.length - 1].point.node === request[0].point.node;
  return endsThere && atClient(connection).some(hop => sameEnds(hop, reversed(request[0])));
}

/** A host resets a SYN-ACK that it has no socket for without acknowledging it. A health check's reset does acknowledge. */
const isDisowned = ({summary: {reset, opened}, traffic}: Connection): boolean =>
  opened && reset?.byClient === true && !((traffic.sightings(reset.packet)[0].kind ?? 0) & TcpFlag.Ack);

/** It is past every place where its NAT could yet be undone. */
function wentAstray(connection: Connection, {fate, last}: Failure): boolean {
  const isAtClient =
    atClient(connection).length > 0 && connection.topology.facing(connection.request[0].point) !== Facing.Bridge;
  return fate.opaque.length === 0 && (isAtClient || (fate.kind === 'left' && !last.tunnel && last.direction === 'out'));
}
