import {wasIgnored} from '../../analysis/explain/unsent.ts';
import {formatEnd} from '../../base/address.ts';
import {Proto} from '../../base/protocols.ts';
import {counted} from '../../base/words.ts';
import {countOf} from '../claims.ts';
import type {Definition} from '../definition.ts';
import {listenersFor} from './port-closed.ts';

/** Linux ignores a SYN while more connections wait to be accepted than the listener's backlog. */
export const backlogFull: Definition = {
  code: 'backlog-full',
  isAboutTarget: true,
  supersedes: ['unanswered'],

  ofFailure(failure, connection) {
    if (connection.summary.protocol !== Proto.Tcp || !wasIgnored(failure, connection)) return undefined;
    const {visit} = failure.fate;
    // netstat prints 0 for every backlog.
    const full = listenersFor(connection, visit.node).find(
      ({receiveQueue, sendQueue}) => sendQueue > 0 && receiveQueue > sendQueue,
    );
    if (!full) return undefined;
    const overflows = countOf(connection.topology, visit.node, 'TcpExtListenOverflows');
    return {
      node: visit.node,
      message: `${full.process ?? 'The server'} does not take up its connections on ${formatEnd(connection.final, 'dst')}: ${counted(full.receiveQueue, 'connection')} wait for it, with a backlog of ${full.sendQueue}, so the kernel ignores further ones.${overflows ? ` ${visit.node} has counted ${counted(Number(overflows.value), 'such overflow')}.` : ''}`,
      restsOn: [
        {reached: visit},
        !overflows && {
          unless: 'That was so when the sockets were listed; TcpExtListenOverflows in `nstat -as` would confirm it.',
        },
      ],
      fix: 'See whether the program hangs, or has run out of workers or file descriptors. A larger backlog, in the program and in net.core.somaxconn, only helps with bursts.',
      evidence: [full.place, overflows?.place],
    };
  },
};
