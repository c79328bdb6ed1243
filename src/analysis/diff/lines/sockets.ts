// The ports that programs listen on.

import {type Address, familyOf} from '../../../base/address.ts';
import {memo} from '../../../base/maps.ts';
import {Proto} from '../../../base/protocols.ts';
import type {Header} from '../../../dataplane/walk.ts';
import type {NodeState, Socket} from '../../../model/node.ts';
import {both} from '../both.ts';
import {type Aim, need} from '../needs.ts';
import {type Line, type LineSource, unmatched} from './line.ts';

/** From here on, the kernel hands out ports to programs that take any, and to unconnected UDP clients. */
export const FIRST_EPHEMERAL = 32768;

const WILDCARDS = ['*', '0.0.0.0', '::'];

export const listenersOf = memo(({sockets = []}: NodeState): Socket[] =>
  sockets.filter(({protocol, local, peer}) => protocol && peer.port === null && local.port),
);

/** A socket on `::` may take IPv4 too. */
const takes = ({protocol, local: {address, port}}: Socket, header: Header): boolean =>
  protocol === header.protocol &&
  port === header.dport &&
  ['*', '::', header.dst, familyOf(header.dst) === 4 && '0.0.0.0'].includes(address);

/** A dump made by hand may be of another protocol alone, while a collection lists TCP and UDP even if nothing listens. */
export const listsSockets = (node: NodeState, protocol: number | undefined): boolean =>
  listenersOf(node).some(socket => socket.protocol === protocol) ||
  (!!node.collected && !!node.sockets && (protocol === Proto.Tcp || protocol === Proto.Udp));

/** Undefined if the dumps do not tell. */
export function listens(node: NodeState, header: Header): boolean | undefined {
  const listeners = listenersOf(node);
  if (listeners.some(socket => takes(socket, header))) return true;
  return listsSockets(node, header.protocol) && (header.dport ?? FIRST_EPHEMERAL) < FIRST_EPHEMERAL ? false : undefined;
}

const atAddress = (address: Address): Aim => (WILDCARDS.includes(address) ? [] : need('daddr', address));

export const aimAtSocket = ({protocol = Proto.Tcp, local}: Socket): Aim => [
  ...atAddress(local.address),
  ...need('daddrType', 'local'),
  ...need('protocol', protocol),
  ...need('dport', local.port ?? undefined),
];

const linesOf = (node: NodeState): Line[] =>
  listenersOf(node)
    .filter(({local}) => (local.port ?? 0) < FIRST_EPHEMERAL)
    .map(socket => ({
      place: socket.place,
      list: 'sockets',
      key: `${socket.protocol} ${socket.local.address} ${socket.local.port}`,
      aim: () => aimAtSocket(socket),
      bearsOn: ({ending, header}) => ending.kind === 'delivered' && header.dport === socket.local.port,
    }));

export const socketLines: LineSource = {
  changes: (pair, reword) =>
    unmatched(
      both(when => linesOf(pair[when])),
      ({key}) => key,
      reword,
    ),
  anyAim: (node, dice) => (listenersOf(node).length > 0 ? aimAtSocket(dice.pick(listenersOf(node))) : []),
};
