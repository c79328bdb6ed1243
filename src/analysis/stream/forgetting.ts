// A silence in which something on the way forgot the connection, and what became of the packet that ended it.

import {reversed, sameEnd, sameEnds} from '../../base/address.ts';
import {memo} from '../../base/maps.ts';
import {hasPorts, Proto, SMALLEST_MTU} from '../../base/protocols.ts';
import type {Sighting} from '../../correlate/sighting.ts';
import {NONE, type Summary, type Traffic} from '../../correlate/traffic.ts';
import {dropOf, natOf} from '../../dataplane/steps.ts';
import type {Walk} from '../../dataplane/walk.ts';
import type {NodeState, Setting} from '../../model/node.ts';
import {Facing} from '../../model/topology/topology.ts';
import {Connection, type Failure} from '../explain/connection.ts';
import {isLoss} from '../explain/fate.ts';
import {PATIENCE} from '../explain/outcome.ts';
import type {Visit} from '../explain/replay.ts';
import {whatIf} from '../explain/scene.ts';
import {forgeryOf, isSamePlace, wayOf} from './forgery.ts';
import {counterOf} from './loss-causes.ts';
import {isDeadForAll} from './stall.ts';

type Silent = NonNullable<Summary['closing']['silence']>;

/** How long a node's conntrack keeps such a connection. `setting` is undefined where that is the kernel's default. */
export type Timeout = {readonly name: string; readonly seconds: number; readonly setting?: Setting};

/** A packet that has other addresses, at the same point, than its like had before. */
export type Stray = {readonly hop: Sighting; readonly usual: Sighting; readonly isTranslatedAnew: boolean};

export type Forgetting = {
  /** Microseconds. */
  readonly length: number;
  readonly byClient: boolean;
  /** Undefined for something outside the captures and dumps. */
  readonly at?: {readonly node: string; readonly timeout: Timeout; readonly hasRunOut: boolean};
  readonly stray?: Stray;
  /** The walk that drops a packet for which conntrack has no entry. */
  readonly walk?: Walk;
};

/** The kernel's, in seconds. */
const DEFAULTS = {
  tcp_timeout_established: 432_000,
  tcp_timeout_close_wait: 60,
  sctp_timeout_established: 210,
  udp_timeout: 30,
  udp_timeout_stream: 120,
};
/** Microseconds. Conntrack takes a UDP flow for a stream if it is answered and still in use after this. */
const STREAM = 2e6;
/** Microseconds. Hardly a firewall or load balancer forgets sooner. */
const MIDDLEBOX = 30e6;

export const ipvsSeconds = ({ipvsTimeouts}: NodeState): number => ipvsTimeouts?.tcp ?? 900;

function timeoutOn({topology, summary: {protocol, start}}: Connection, node: string, silence: Silent): Timeout {
  const isStream = silence.wasAnswered && silence.end - silence.length - start > STREAM;
  const tcp = silence.wasHalfClosed ? 'tcp_timeout_close_wait' : 'tcp_timeout_established';
  const udp = isStream ? 'udp_timeout_stream' : 'udp_timeout';
  const key = protocol === Proto.Tcp ? tcp : protocol === Proto.Sctp ? 'sctp_timeout_established' : udp;
  const name = `net.netfilter.nf_conntrack_${key}`;
  const setting = topology.stateOf(node).sysctls.get(name);
  return {name, setting, seconds: setting ? Number(setting.value) : DEFAULTS[key]};
}

function strayIn(connection: Connection, {packet, byClient, wasAnswered}: Silent): Stray | undefined {
  const hops = connection.hops(packet);
  const back = (hop: Sighting): Sighting => ({
    ...hop,
    ...reversed(hop),
    direction: hop.direction === 'in' ? 'out' : 'in',
  });
  const before = byClient || wasAnswered ? wayOf(connection, byClient) : connection.request.map(back);
  for (const hop of hops.toReversed()) {
    const there = before.filter(other => other.point === hop.point);
    if (there.length === 0 || there.some(other => isSamePlace(other, hop) && sameEnds(other, hop))) continue;
    const usual = there.find(other => isSamePlace(other, hop));
    // A bridge shows a packet before or after its NAT, as the way that it goes on has it.
    if (usual && (connection.topology.facing(hop.point) !== Facing.Bridge || hop.direction === 'out'))
      return {hop, usual, isTranslatedAnew: byClient && !sameEnds(hop, connection.original)};
  }
  return undefined;
}

const byNextNumber = memo(({summaries}: Traffic) => {
  const found = new Map<number, {summary: Summary; byClient: boolean}>();
  for (const summary of summaries.filter(({protocol, proceeded}) => protocol === Proto.Tcp && proceeded))
    for (const byClient of [true, false]) {
      const {counting, next, packets} = byClient ? summary.client : summary.server;
      if (counting && packets > 1 && !found.has(next)) found.set(next, {summary, byClient});
    }
  return found;
});

/**
 * Where no point sees a segment under its old addresses, it passes for a connection of its own, which is never answered.
 * Its number still goes on where the real one stopped.
 */
function continued(connection: Connection): {earlier: Connection; silence: Silent; stray: Stray} | undefined {
  const {summary, traffic, scene} = connection;
  const {protocol, opened, clientFirst, client, server, closing, start} = summary;
  const [sender, peer] = clientFirst ? [client, server] : [server, client];
  const isUnanswered =
    peer.packets === 0 ? !!sender.repeats : closing.abort?.byClient === !clientFirst && peer.bytes === 0;
  if (protocol !== Proto.Tcp || opened || !isUnanswered || !sender.counting) return undefined;
  // A keep-alive repeats the last number.
  const found = byNextNumber(traffic).get(sender.start) ?? byNextNumber(traffic).get((sender.start + 1) | 0);
  if (!found || found.summary === summary || !(found.summary.start < start)) return undefined;
  const {byClient, summary: real} = found;
  const [earlier, hop] = [new Connection(scene, real), connection.hops(sender.first).at(-1) as Sighting];
  const usual = wayOf(earlier, byClient).findLast(other => other.point === hop.point);
  if (!usual || !(sameEnd('src', usual, hop) || sameEnd('dst', usual, hop) || usual.src === hop.src)) return undefined;
  const {silence: own} = real.closing;
  const length = start - (real.last < start ? real.last : own ? own.end - own.length : real.moved);
  const facts = {packet: NONE, upTo: 0, isInOrder: true, isFarewell: false, wasHalfClosed: false, wasAnswered: true};
  const stray = {hop, usual, isTranslatedAnew: byClient && !sameEnds(hop, earlier.original)};
  return length > PATIENCE ? {earlier, silence: {...facts, byClient, length, end: start}, stray} : undefined;
}

function walkWithoutEntry(connection: Connection, visit: Visit, {byClient, last}: Failure): Walk | undefined {
  const direction = byClient ? 'original' : 'reply';
  // Where no capture shows it come in, the routes tell by which interface it does.
  const [first] = visit.hops;
  const unnamed = {...last, tunnel: null, point: {...last.point, mixed: true}};
  const hops: Sighting[] = [{...(first && first.direction !== 'out' ? first : unnamed), direction: 'in'}];
  // Conntrack either calls it INVALID, or takes it for the first of a new connection.
  const walks = [{state: 'invalid', direction} as const, undefined].flatMap(flow =>
    whatIf(connection.scene, {...visit, hops}, visit.before, flow),
  );
  const dropping = walks.filter(walk => ['rule', 'policy'].includes(dropOf(walk)?.cause ?? ''));
  return dropping.find(counterOf) ?? dropping.find(walk => counterOf(walk) !== 0);
}

/** What followed a silence: a packet with other addresses, one that never got through, or with neither a reset. */
type Aftermath = {readonly silence: Silent; readonly stray?: Stray; readonly failure?: Failure};

function forgottenAt(
  connection: Connection,
  opening: Visit,
  {silence, stray, failure}: Aftermath,
): Forgetting | undefined {
  const {node, changes} = opening;
  const diedThere = failure?.fate.kind === 'vanished' && failure.fate.visit.node === node;
  const diedElsewhere = !!failure && isLoss(failure.fate) && !diedThere;
  if (stray ? changes.length === 0 : diedElsewhere) return undefined;
  const visit = stray ? undefined : failure?.replay.visits.find(one => one.node === node);
  const walk = failure && visit && walkWithoutEntry(connection, visit, failure);
  const needsEntry = changes.length > 0 || !!walk || (diedThere && opening.walk.blind);
  const timeout = timeoutOn(connection, node, silence);
  const hasRunOut = silence.length > timeout.seconds * 1e6;
  // What a segment met tells of a lost entry by itself, unless a dump shows that no timeout took it.
  const isTold = stray?.isTranslatedAnew || (!timeout.setting && (stray || (diedThere && walk)));
  const isForgotten = hasRunOut || (isTold && connection.summary.protocol === Proto.Tcp && !isByIpvs(opening));
  const {length, byClient} = silence;
  return needsEntry && isForgotten ? {length, byClient, stray, walk, at: {node, timeout, hasRunOut}} : undefined;
}

const isByIpvs = ({walk}: Visit): boolean => natOf(walk, 'dst')?.by === 'ipvs';

/** The packet was lost, rewritten or reset where nothing was captured, and no other cause is at hand. */
function isForgottenOutside(connection: Connection, {silence: {length}, stray, failure}: Aftermath): boolean {
  const {summary, opening, topology} = connection;
  const outlastsIpvs = (visit: Visit): boolean =>
    isByIpvs(visit) && length > ipvsSeconds(topology.stateOf(visit.node)) * 1e6;
  if (length < MIDDLEBOX || summary.protocol !== Proto.Tcp || opening.visits.some(outlastsIpvs)) return false;
  if (stray) return true;
  if (failure) {
    const mayBeSize = failure.last.payload > SMALLEST_MTU && !isDeadForAll(connection, failure);
    return ['lost', 'left'].includes(failure.fate.kind) && !mayBeSize;
  }
  const forgery = forgeryOf(connection);
  return !!forgery && !forgery.walk && forgery.missed?.node !== forgery.first.point.node;
}

function forgetterOf(connection: Connection, aftermath: Aftermath): Forgetting | undefined {
  const {
    silence: {length, byClient},
    stray,
  } = aftermath;
  const nodes = connection.opening.visits.flatMap(visit => forgottenAt(connection, visit, aftermath) ?? []);
  const found = nodes.find(({at}) => at?.hasRunOut) ?? nodes[0];
  return found ?? (isForgottenOutside(connection, aftermath) ? {length, byClient, stray} : undefined);
}

/** `failure` is the packet that never got through, if the connection did not end in a reset. */
export function forgettingOf(connection: Connection, failure?: Failure): Forgetting | undefined {
  const {closing, protocol, opened, proceeded} = connection.summary;
  const {silence, abort} = closing;
  const orphan = !opened && continued(connection);
  if (orphan) return forgetterOf(orphan.earlier, orphan);
  const isHandshake = protocol === Proto.Tcp && opened && !proceeded;
  if (!silence?.isInOrder || isHandshake || !hasPorts(protocol) || silence.isFarewell) return undefined;
  // A rule that drops it even with an entry needs no other explanation.
  if (!(failure || abort) || failure?.what === 'request' || failure?.fate.kind === 'dropped') return undefined;
  const stray = strayIn(connection, silence);
  // Where the packet is seen to go through every translation as ever, the reset is the other end's own doing.
  const isUnseen = ({changes}: Visit): boolean => changes.some(({isSeen}) => !isSeen);
  const isPeers = !failure && !stray && !forgeryOf(connection) && !connection.opening.visits.some(isUnseen);
  return isPeers ? undefined : forgetterOf(connection, {silence, stray, failure});
}

/** The reset answers a packet that came with other addresses, since a node had forgotten the connection. */
export const isStrayReset = (connection: Connection): boolean => !!forgettingOf(connection)?.stray;

/** The server's datagram after a silence, if a node had forgotten whom it is for. A client's only opens the flow anew. */
export function forgottenDatagram(connection: Connection): Failure | undefined {
  const {
    protocol,
    closing: {silence},
  } = connection.summary;
  if (protocol === Proto.Tcp || !silence?.wasAnswered || silence.byClient || silence.packet === NONE) return undefined;
  const failure = connection.follow('data', false, connection.hops(silence.packet));
  const found = forgettingOf(connection, failure);
  return found && (found.stray || isLoss(failure.fate)) ? failure : undefined;
}
