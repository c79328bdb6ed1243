import type {Connection} from '../../analysis/explain/connection.ts';
import {isSeenAtServer, siblingsOf, slownessOf, waitedInVain} from '../../analysis/stream/time.ts';
import {type Ends, formatEnd} from '../../base/address.ts';
import {Proto} from '../../base/protocols.ts';
import {counted, duration, grouped, listOf} from '../../base/words.ts';
import {Gap, type Wait} from '../../correlate/stream/timing-exchanges.ts';
import {objectName} from '../../model/cluster.ts';
import {longestWaitIn, pointName} from '../claims.ts';
import type {Claim, Definition} from '../definition.ts';

/** A sibling that is so many times quicker does not share the trouble. */
const QUICKER = 4;

function nameOf({topology}: Connection, end: Ends): string {
  const pod = topology.podAt(end.dst);
  return pod ? `pod ${objectName(pod)} (${formatEnd(end, 'dst')})` : formatEnd(end, 'dst');
}

/** What else the same packets could mean. */
function rivalOf(connection: Connection, {isAskedFor, isAcknowledged, length}: Wait): string | false {
  const {summary, request} = connection;
  if (!isAcknowledged && !isSeenAtServer(connection))
    return `The time may have gone on the way beyond ${pointName(request[request.length - 1])}; a capture at the server would tell.`;
  if (summary.protocol === Proto.Tcp && !summary.opened)
    return 'The captures begin in mid-connection, so which end asks and which answers is a guess.';
  if (!isAskedFor)
    return 'What came late may have been no answer, but something that the server sent of its own accord.';
  return length >= Gap.Timer && !summary.timing.asked && 'A long poll or a heartbeat would look the same.';
}

const lookAtServer = (waitsFor: string): string =>
  `Look at the server's log and load, and at what it waits for, such as ${waitsFor}.`;

function neverAnswered(connection: Connection): Claim | undefined {
  const waited = waitedInVain(connection.summary);
  if (waited === undefined || connection.outcome !== 'answered') return undefined;
  const {final} = connection.outline;
  return {
    node: connection.topology.homeOf(final.dst) ?? null,
    isNote: true,
    message: `The server, ${nameOf(connection, final)}, acknowledged an HTTP request and had not answered it when the client closed, ${duration(waited)} later.`,
    restsOn: [
      !isSeenAtServer(connection) && {
        unless:
          'An answer that is lost on its way, as to too small an MTU, looks the same; a capture at the server would tell.',
      },
    ],
    fix: lookAtServer('a database or DNS'),
  };
}

export const slowServer: Definition = {
  code: 'slow-server',
  isAboutTarget: true,
  harm: longestWaitIn,

  ofConnection(connection) {
    const slowness = slownessOf(connection);
    if (!slowness) return neverAnswered(connection);
    const {count, exchanges, longest} = slowness;
    const {summary, topology, outline} = connection;
    const siblings = siblingsOf(connection).sort((a, b) => a.slowest - b.slowest);
    const standsOut = siblings.some(({slowest}) => QUICKER * slowest < longest.length);
    const rival = rivalOf(connection, longest);
    const share =
      exchanges > 1
        ? ` ${grouped(count)} of ${counted(exchanges, 'exchange')} ${count > 1 ? 'were' : 'was'} slow.`
        : '';
    const others = siblings.map(({end, slowest}) => `${duration(slowest)} at ${nameOf(connection, end)}`);
    const comparison =
      others.length > 0
        ? ` At the target's other servers, a typical connection's slowest exchange takes ${listOf(others, 3)}.`
        : '';
    const where = standsOut
      ? "Compare this server's log, load and CPU throttling with those of a quick one."
      : lookAtServer(summary.timing.asked ? 'its upstream resolvers' : 'a database or DNS');
    return {
      node: topology.homeOf(outline.final.dst) ?? null,
      isNote: true,
      message: `The server, ${nameOf(connection, outline.final)}, took ${duration(longest.length)} to answer a request made ${duration(longest.at - summary.start)} into the connection.${share}${comparison}`,
      restsOn: [rival !== false && {unless: rival}],
      fix: where,
    };
  },
};
