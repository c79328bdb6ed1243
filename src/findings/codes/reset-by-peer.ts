import {type Aborted, cutShort, endsHandshake, type Harm} from '../../analysis/stream/aborts.ts';
import {Proto} from '../../base/protocols.ts';
import {duration} from '../../base/words.ts';
import {pointName} from '../claims.ts';
import type {Claim, Definition} from '../definition.ts';

export const endName = (byClient: boolean): 'client' | 'server' => (byClient ? 'client' : 'server');

export function harmClause({what, bytes}: Harm): string {
  const size = `${bytes.toLocaleString('en')} bytes`;
  return what === 'request'
    ? `with a request of ${size} unanswered`
    : `${size} into ${what === 'upload' ? 'an' : 'a'} ${what}`;
}

const HANDSHAKE: Claim = {
  node: null,
  isNote: true,
  message:
    'The client answered the SYN-ACK with a reset, so the connection never opened. Health checks and port scans do that. So does a client that had given up, or that got the SYN-ACK from another address than it called.',
};

function adviceOn({byClient, senderHadFinished, waited}: Aborted, {what}: Harm): string {
  if (senderHadFinished)
    return 'The request crossed the FIN by which the server closed an idle connection. Make the client drop idle connections sooner than the server does.';
  if (byClient && what === 'request')
    return `The client gave up after ${duration(waited)}. Look at its timeout, and at what kept the server.`;
  return `Read the ${endName(byClient)}'s log for that moment: a crash, a kill, a limit, or a close with data unread.`;
}

export const resetByPeer: Definition = {
  code: 'reset-by-peer',
  ofConnection(connection) {
    const {summary, topology} = connection;
    const {abort} = summary.closing;
    if (!abort) return undefined;
    if (endsHandshake(summary)) return connection.outcome === 'answered' && HANDSHAKE;
    const harm = connection.outcome === 'reset' && cutShort(connection);
    if (!harm) return undefined;
    const [first] = connection.hops(abort.packet);
    const end = endName(abort.byClient);
    const address = abort.byClient ? connection.original.src : connection.final.dst;
    const node = topology.homeOf(address) ?? null;
    const isFromThere = first.point.node === node || first.ttl !== null;
    return {
      node,
      message: `The ${end}, ${address}, aborted the connection ${harmClause(harm)}. Its ${summary.protocol === Proto.Sctp ? 'ABORT' : 'reset'} is frame ${first.frame} at ${pointName(first)}.`,
      restsOn: [!isFromThere && {unless: `Something on the way may have sent it; a capture at the ${end} would tell.`}],
      fix: adviceOn(abort, harm),
    };
  },
};
