// One pair of connections. `mayRelay` is lenient, since a true partner must never be missed as a rival; `groundsOf` is strict.

import {Gap} from '../../correlate/stream/timing-exchanges.ts';
import {isLoopback} from '../../model/addresses.ts';
import type {Leg} from './leg.ts';
import {isProxy} from './programs.ts';
import type {RelayGround} from './relay.ts';

export type Link = {readonly front: Leg; readonly back: Leg; readonly grounds: readonly RelayGround[]};

/** Who has the front leg's listening socket, and the back leg's own. */
export type Programs = {readonly acceptor: string | undefined; readonly opener: string | undefined};

/** Microseconds that a proxy may take to begin its connection, and to pass on how that went. */
const REACTION = 2e6;
const PROMPT_REACTION = 5 * Gap.Prompt;

/** Nothing was passed on before it came. A comparison with NaN, which is what never happened, is false. */
function isInOrder(front: Leg, back: Leg): boolean {
  const {start} = back.summary;
  if (front.summary === back.summary || !(front.accepted <= start + back.slack) || start > front.waitedUntil)
    return false;
  if (front.asked > back.asked + back.slack) return false;
  return !(back.answered > front.answered + front.slack) || front.isGatewayError;
}

/** A proxy may take a prefix off the path or add one. */
function mayBeSameRequest(one: string, other: string): boolean {
  const [short, long] = one.length < other.length ? [one, other] : [other, one];
  const path = short.indexOf(' ') + 1;
  return short === '' || short === long || (long.startsWith(short.slice(0, path)) && long.endsWith(short.slice(path)));
}

/** No proxy calls its own socket. A sidecar calls the address that it was called at, but in the client's name or from loopback. */
function callsItself(front: Leg, back: Leg): boolean {
  if (front.listener !== back.listener) return false;
  const [client, source] = [front.batch.outline.final.src, back.batch.outline.original.src];
  const isFromOutside = front.batch.openedAt !== front.batch.acceptedAt;
  return !(isFromOutside && (source === client || isLoopback(source)));
}

export const mayRelay = (front: Leg, back: Leg): boolean =>
  front.summary.protocol === back.summary.protocol &&
  !front.hasFailed &&
  isInOrder(front, back) &&
  mayBeSameRequest(front.request, back.request) &&
  !callsItself(front, back);

export const isOverdue = (front: Leg, back: Leg): boolean =>
  back.summary.start - (front.asked || front.accepted) > REACTION;

export const haveSameBytes = (front: Leg, back: Leg): boolean =>
  !front.hasGaps &&
  !back.hasGaps &&
  front.summary.server.bytes === back.summary.server.bytes &&
  front.sent === back.sent &&
  front.sent + front.summary.server.bytes > 0;

/** It was seen from its start to an orderly end, so its counts of bytes are final. */
export const isComplete = ({isWhole, hasGaps, summary: {client, server, reset}}: Leg): boolean =>
  isWhole && !hasGaps && (client.finished || server.finished) && (!reset || (client.finished && server.finished));

function haveSameRequest(front: Leg, back: Leg): boolean {
  if (front.request === '' || front.request !== back.request) return false;
  if (back.requests > 1 && back.requests !== front.requests) return false;
  if (back.summary.server.bytes === 0) return front.summary.server.bytes === 0 || front.isGatewayError;
  return front.status === back.status || front.status === undefined || back.status === undefined;
}

function failsWith(front: Leg, back: Leg, relays: boolean, {acceptor}: Programs): boolean {
  if (!back.hasFailed || back.summary.start - (front.asked || front.accepted) > PROMPT_REACTION) return false;
  // Any application may say 503, or hang up, for want of its database.
  if (front.isGatewayError) return front.status !== 503 || relays || !acceptor;
  if (front.summary.server.bytes > 0 || front.hasGaps) return false;
  return relays || (!acceptor && front.isHungUp && front.summary.last - back.summary.last < PROMPT_REACTION);
}

/** One exchange within another, with little time around it. */
const isNested = (front: Leg, back: Leg): boolean =>
  !front.isReused &&
  !back.isReused &&
  (front.status ?? back.status) === (back.status ?? front.status) &&
  back.summary.start - front.asked < Gap.Prompt &&
  front.answered - back.answered < Gap.Prompt;

/** What speaks for the link. Empty if that is too little, even with no rival. */
export function groundsOf(front: Leg, back: Leg, programs: Programs): RelayGround[] {
  const {acceptor, opener} = programs;
  if (!front.isWhole || !back.isWhole || (acceptor && opener && acceptor !== opener)) return [];
  if (isOverdue(front, back)) return [];
  const {isRedirected} = front.batch;
  const relays = isProxy(acceptor) || (isRedirected && !acceptor);
  const request = haveSameRequest(front, back);
  // Heartbeats of one size come and go on any host, so bytes that went one way only prove little.
  const bytes = haveSameBytes(front, back) && (relays || request || (front.sent > 0 && front.summary.server.bytes > 0));
  const failure = failsWith(front, back, relays, programs);
  if (!bytes && !request && !failure && !(isProxy(acceptor) && isNested(front, back))) return [];
  const owner = isProxy(acceptor) || (!!acceptor && acceptor === opener);
  const grounds = {request, bytes, failure, owner, redirect: isRedirected, timing: true};
  return (Object.keys(grounds) as (keyof typeof grounds)[]).filter(ground => grounds[ground]);
}
