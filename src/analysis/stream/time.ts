// Where a connection's time went. Times are in microseconds.

import {type Ends, formatEnd} from '../../base/address.ts';
import {groupBy, memo} from '../../base/maps.ts';
import {Proto} from '../../base/protocols.ts';
import type {Sighting} from '../../correlate/sighting.ts';
import {noSetbacks, QUEUED, type Timing} from '../../correlate/stream/timing.ts';
import {Gap, type Wait} from '../../correlate/stream/timing-exchanges.ts';
import {endExchange} from '../../correlate/stream/timing-turns.ts';
import {bestSeen, NONE, type Sender, type Summary} from '../../correlate/traffic.ts';
import {Facing} from '../../model/topology/topology.ts';
import {Connection} from '../explain/connection.ts';
import type {Scene} from '../explain/scene.ts';

export type Split = Record<
  'handshake' | 'network' | 'server' | 'client' | 'resend' | 'window' | 'queue' | 'idle',
  number
>;

/** The way between two neighbouring sightings of a packet. */
export type Stretch = {readonly from: Sighting; readonly to: Sighting; readonly time: number};

const LONG_UNASKED = 500_000;
/** Bytes. A ClientHello takes more. */
const LEAST_HELLO = 150;

/**
 * What no clear request preceded may still be an answer, behind session tickets or SETTINGS. Where there
 * can be none, the server had answered, and then pushed something.
 */
const isPush = ({client, messages}: Summary, {isAskedFor, length}: Wait): boolean =>
  !isAskedFor && (messages?.kind === 'http' || (length >= Gap.Timer && client.bytes < LEAST_HELLO));

/** As if the exchange in progress had ended. */
function concluded(summary: Summary): Summary['timing'] {
  const {timing, server} = summary;
  if (timing.took < 0 && !timing.late) return timing;
  const copy = {...timing, sample: timing.sample && [...timing.sample]} as Timing;
  if (timing.late && isPush(summary, timing.late)) copy.late = null;
  endExchange(copy, server.finished);
  return copy;
}

const medianOf = (times: readonly number[]): number => times.toSorted((a, b) => a - b)[(times.length - 1) >> 1];

/** From the summary alone. `server` is the time in the server over all exchanges. Undefined if there was none. */
export function exchangesOf(summary: Summary): Record<'count' | 'median' | 'slowest' | 'server', number> | undefined {
  const {exchanges: count, sample, slowest, server} = concluded(summary);
  return count > 0 ? {count, median: sample ? medianOf(sample) : slowest, slowest, server} : undefined;
}

/** The parts add up to the connection's length. Undefined for text without times. */
export function splitOf(connection: Connection): (Split & {total: number}) | undefined {
  const {summary} = connection;
  const {cursor, handshake, network, server, client, setbacks} = concluded(summary);
  const {resend: waited, window, queue: excess} = setbacks ?? noSetbacks();
  const total = Math.max(cursor, summary.last) - summary.start;
  if (Number.isNaN(total)) return undefined;
  // The drift of a clock looks like a queue until the hops are compared.
  const queue = excess > 0 && queueOf(connection) ? excess : 0;
  // What was sent again may turn out to have arrived, with its acknowledgement still on the way.
  const resend = summary.timing.isRetried || hasLost(summary.client) || hasLost(summary.server) ? waited : 0;
  const idle = Math.max(0, total - handshake - network - server - client - waited - window - excess);
  const rest = excess - queue + waited - resend;
  return {total, handshake, network: network + rest, server, client, resend, window, queue, idle};
}

const hasLost = ({delivery}: Sender): boolean => !!delivery && delivery.resent > delivery.needless;

export function stretchesOf({traffic: {clocks}}: Connection, hops: readonly Sighting[]): Stretch[] {
  const timeOf = (hop: Sighting): number => clocks.timeOf(hop) ?? Number.NaN;
  return hops.slice(1).map((to, index) => ({from: hops[index], to, time: timeOf(to) - timeOf(hops[index])}));
}

/** Shares out the time on the network as the first packets spent theirs. Null stands for all beyond the outermost points. */
export function networkShares(connection: Connection, network: number): {stretch: Stretch | null; time: number}[] {
  const {client, server, timing} = connection.summary;
  const legs = [client, server].flatMap(sender => stretchesOf(connection, connection.hops(bestSeen(sender))));
  const bothWays = groupBy(
    legs.filter(({from, to, time}) => time > 0 && from.point !== to.point),
    ({from, to}) => `${Math.min(from.point.index, to.point.index)} ${Math.max(from.point.index, to.point.index)}`,
  );
  const weights = [
    ...[...bothWays.values()].map(([stretch, back]) => ({stretch, time: stretch.time + (back?.time ?? 0)})),
    {stretch: null, time: timing.beyondClient + timing.beyondServer},
  ].filter(({time}) => time > 0);
  const sum = weights.reduce((all, {time}) => all + time, 0);
  return weights.map(({stretch, time}) => ({stretch, time: (network * time) / sum}));
}

/** One slow packet may be the scheduler's doing. */
const LEAST_QUEUED = 3;

/** The stretch in which the slowest packet lost most against the first. Its `time` is that loss. */
export function queueOf(connection: Connection): (Stretch & {byClient: boolean; packets: number}) | undefined {
  const {summary} = connection;
  const {delays} = summary.timing;
  if (!delays) return undefined;
  const found = [true, false].flatMap(byClient => {
    const {packet, queued} = byClient ? delays.client : delays.server;
    if (packet === NONE || queued < LEAST_QUEUED) return [];
    const first = connection.hops((byClient ? summary.client : summary.server).first);
    const timeAt = ({point}: Sighting): number => {
      const hop = first.find(one => one.point === point);
      return (hop && connection.traffic.clocks.timeOf(hop)) ?? Number.NaN;
    };
    return stretchesOf(connection, connection.hops(packet)).map(({from, to, time}) => {
      // Crossing a node takes no time to speak of, even if the first packet too had to queue.
      const usual = from.point.node === to.point.node ? 0 : timeAt(to) - timeAt(from);
      return {from, to, time: time - usual, byClient, packets: queued};
    });
  });
  return found.filter(({time}) => time >= QUEUED).sort((a, b) => b.time - a.time)[0];
}

/** The last point on the way to the server is on the server's own node. */
export function isSeenAtServer({request, topology, outline: {final}}: Connection): boolean {
  const last = request.at(-1);
  if (!last) return false;
  const home = topology.homeOf(final.dst);
  if (home) return home === last.point.node;
  return last.direction === 'out' && topology.facing(last.point) === Facing.Pod;
}

/** Turns a healthy connection down by its summary. */
export function slownessOf(connection: Connection): {count: number; exchanges: number; longest: Wait} | undefined {
  const {summary} = connection;
  const {timing, protocol, client, server} = summary;
  if (!timing.slow && !timing.late) return undefined;
  const {slow, exchanges} = concluded(summary);
  if (!slow || client.bytes === 0 || isPush(summary, slow.longest)) return undefined;
  // Watches and other streams are common, so what no clear request preceded needs more to speak for it.
  if (!slow.longest.isAskedFor && !(summary.opened && slow.longest.length >= LONG_UNASKED)) return undefined;
  if (protocol !== Proto.Tcp && protocol !== Proto.Sctp) {
    // Two streams of datagrams also take turns, with a wait in every one.
    const isDialogue = server.packets === exchanges && (exchanges === 1 || 2 * slow.count <= exchanges);
    if (!timing.asked && !(protocol === Proto.Udp && isDialogue)) return undefined;
    // With one answer from afar, nothing tells the server from the way to it.
    if (exchanges === 1 && !isSeenAtServer(connection)) return undefined;
  }
  return {...slow, exchanges};
}

/** How long a client waited for the answer to an HTTP request before it closed. In other protocols none may be due. */
export function waitedInVain({messages, closing, client, server, start, timing}: Summary): number | undefined {
  if (messages?.kind !== 'http' || messages.pending === 0 || closing.closedBy !== 'client') return undefined;
  const hasArrived = server.packets > 0 && ((client.acknowledged - client.next) | 0) >= 0;
  // The client's acknowledgements tell of an answer that the captures missed.
  const isUnanswered = closing.turn > 0 && ((server.acknowledged - (messages.latestAck ?? server.next)) | 0) <= 1;
  const waited = start + closing.closedAfter - timing.askedAt;
  return hasArrived && isUnanswered && waited >= Gap.Long ? waited : undefined;
}

/** The server took an HTTP request and closed, having sent not a byte. */
export const closedInSilence = ({messages, closing, opened, client, server}: Summary): boolean =>
  messages?.kind === 'http' &&
  opened &&
  messages.pending > 0 &&
  closing.closedBy === 'server' &&
  server.bytes === 0 &&
  client.bytes > 0 &&
  // The client's acknowledgements would tell of an answer that the captures missed.
  ((server.acknowledged - (messages.latestAck ?? server.next)) | 0) <= 1;

export type Backend = {readonly end: Ends; readonly slowest: number};

/** By target, its servers, each with the slowest exchange of its median connection. */
const backendsIn = memo((scene: Scene) => {
  const timed = scene.traffic.summaries.flatMap(summary => {
    const slowest = exchangesOf(summary)?.slowest;
    if (slowest === undefined) return [];
    const {original, final} = new Connection(scene, summary).outline;
    return {target: targetOf(summary, original), end: final, slowest};
  });
  const backendsOf = (all: readonly Backend[]): Backend[] =>
    [...groupBy(all, ({end}) => formatEnd(end, 'dst')).values()].map(own => ({
      end: own[0].end,
      slowest: medianOf(own.map(({slowest}) => slowest)),
    }));
  return new Map([...groupBy(timed, ({target}) => target)].map(([target, all]) => [target, backendsOf(all)]));
});

const targetOf = ({protocol}: Summary, original: Ends): string => `${protocol} ${formatEnd(original, 'dst')}`;

/** The other servers that the captures show for the same target. */
export const siblingsOf = ({scene, summary, outline: {original, final}}: Connection): Backend[] =>
  (backendsIn(scene).get(targetOf(summary, original)) ?? []).filter(
    ({end}) => end.dst !== final.dst || end.dport !== final.dport,
  );
