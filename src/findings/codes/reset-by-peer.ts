import type {Connection} from '../../analysis/explain/connection.ts';
import {
  type Aborted,
  cutShort,
  endName,
  endsHandshake,
  type Harm,
  mayBeFarewell,
  mayCutAnswer,
} from '../../analysis/stream/aborts.ts';
import {forgeryOf} from '../../analysis/stream/forgery.ts';
import {Proto} from '../../base/protocols.ts';
import {counted, duration} from '../../base/words.ts';
import type {Sighting} from '../../correlate/sighting.ts';
import {pointName} from '../claims.ts';
import type {Claim, Definition} from '../definition.ts';

export function harmClause({what, bytes}: Harm): string {
  const size = counted(bytes, 'byte');
  return {
    request: `with a request of ${size} unanswered`,
    upload: `${size} into an upload`,
    download: `${size} into a download`,
    late: `when the server sent ${size} after a silence`,
  }[what];
}

const HANDSHAKE: Claim = {
  node: null,
  isNote: true,
  message:
    'The client answered the SYN-ACK with a reset, so the connection never opened. Health checks and port scans do that. So does a client that had given up, or that got the SYN-ACK from another address than it called.',
};

const readLog = (byClient: boolean): string =>
  `Read the ${endName(byClient)}'s log for that moment: a crash, a kill, a limit, or a close with data unread.`;

function adviceOn({byClient, senderHadFinished, waited}: Aborted, {what}: Harm): string {
  if (senderHadFinished)
    return 'The request crossed the FIN by which the server closed an idle connection. Make the client drop idle connections sooner than the server does.';
  if (byClient && what === 'request')
    return `The client gave up after ${duration(waited)}. Look at its timeout, and at what kept the server.`;
  if (what === 'late')
    return 'See whether the client restarted meanwhile. If not, a NAT or firewall forgot the connection: send keepalives.';
  return readLog(byClient);
}

/** What else may have sent the reset. `node` is that end's. */
function rivalOf({summary}: Connection, {byClient}: Aborted, first: Sighting, node: string | null): string | false {
  const end = endName(byClient);
  if ((byClient ? summary.client : summary.server).packets === 1)
    return `Nothing else is seen from the ${end}, so a firewall, or another host with its address, may have sent it.`;
  if (first.point.node === node) return false;
  const {silence} = summary.closing;
  if (silence && silence.byClient !== byClient)
    return `A NAT that forgot the connection in the ${duration(silence.length)} of silence before it would look the same; a capture at the ${end} would tell.`;
  return first.ttl === null && `Something on the way may have sent it; a capture at the ${end} would tell.`;
}

export const resetByPeer: Definition = {
  code: 'reset-by-peer',
  isAboutTarget: true,
  ofConnection(connection) {
    const {summary, topology} = connection;
    const {abort} = summary.closing;
    if (!abort) return undefined;
    if (endsHandshake(summary)) return connection.outcome === 'answered' && HANDSHAKE;
    const harm = connection.outcome === 'reset' && cutShort(connection);
    const isUnclear = connection.outcome === 'answered' && mayCutAnswer(connection, abort) && !forgeryOf(connection);
    if (!harm && !isUnclear) return undefined;
    const [first] = connection.hops(abort.packet);
    const end = endName(abort.byClient);
    const address = abort.byClient ? connection.original.src : connection.final.dst;
    const node = topology.homeOf(address) ?? null;
    const where = `Its ${summary.protocol === Proto.Sctp ? 'ABORT' : 'reset'} is frame ${first.frame} at ${pointName(first)}.`;
    if (!harm)
      return {
        node,
        isNote: true,
        message: `The server, ${address}, sent ${counted(-abort.turn, 'byte')} and then aborted the connection instead of closing it. The packets do not tell whether its answer was complete. ${where}`,
        fix: `If the client reported an error, the answer was cut short. ${readLog(false)}`,
      };
    const rival = rivalOf(connection, abort, first, node);
    return {
      node,
      message: `The ${end}, ${address}, aborted the connection ${harmClause(harm)}. ${where}`,
      restsOn: [
        rival !== false && {unless: rival},
        mayBeFarewell(summary, abort) && {unless: 'So few bytes may have been a goodbye or a keep-alive.'},
      ],
      fix: adviceOn(abort, harm),
    };
  },
};
