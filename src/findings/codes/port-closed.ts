import type {Connection} from '../../analysis/explain/connection.ts';
import {type Address, familyOf, formatEnd, formatEndpoint} from '../../base/address.ts';
import {icmpError} from '../../base/icmp.ts';
import {Proto, protocolName} from '../../base/protocols.ts';
import {listOf} from '../../base/words.ts';
import {vrfsWith} from '../../dataplane/linux/vrf.ts';
import {isLoopback} from '../../model/addresses.ts';
import type {Socket} from '../../model/node.ts';
import {type Comparison, comparedWithSiblings} from '../advice/backends.ts';
import {quoted} from '../advice/command.ts';
import {holds} from '../advice/dumps.ts';
import type {Definition} from '../definition.ts';

/** What `ss` shows on that port, if the server is in a namespace that has that dump. Undefined if none does. */
function listenersOf({topology, final: {dst, dport}, summary}: Connection): Socket[] | undefined {
  const owner = isLoopback(dst) ? undefined : topology.ownerOf(dst);
  const state = owner === undefined ? undefined : topology.stateOf(owner);
  if (!state || !holds(state, 'sockets', dst)) return undefined;
  return state.sockets?.filter(
    ({protocol = summary.protocol, local, peer}) =>
      protocol === summary.protocol && local.port === dport && peer.port === null,
  );
}

const coversAddress = ({local: {address}}: Socket, dst: Address): boolean =>
  ['*', dst, familyOf(dst) === 4 ? '0.0.0.0' : '::'].includes(address);

const vrfAt = ({topology, final: {dst}}: Connection): string | undefined =>
  vrfsWith(topology.stateOf(topology.ownerOf(dst) ?? ''), dst).find(Boolean);

/** By default, only a socket that is bound to a VRF gets the packets that arrive in it. */
const takes = (socket: Socket, connection: Connection): boolean =>
  coversAddress(socket, connection.final.dst) && socket.local.device === vrfAt(connection);

const socketName = ({local, process}: Socket): string =>
  `${formatEndpoint(local.address, local.port)}${local.device ? ` of ${local.device}` : ''}${process ? ` (${process})` : ''}`;

function adviceFor(connection: Connection, listeners: Socket[] | undefined, {blamed}: Comparison): string {
  const {topology, final, original, summary} = connection;
  const [pod, service] = [topology.podAt(final.dst), topology.serviceAt(summary.protocol, original)?.service];
  const look = listeners
    ? ''
    : ` (\`ss -lntup\` ${pod ? `in pod ${quoted(pod.name)}` : "in the server's network namespace"})`;
  if (listeners?.some(socket => takes(socket, connection)))
    return 'See in its log whether the server was starting or restarting then.';
  const vrf = listeners?.some(socket => coversAddress(socket, final.dst)) && vrfAt(connection);
  if (vrf) return `That address is in the VRF ${quoted(vrf)}, so bind the server to that.`;
  if (listeners?.length)
    return `Have the server listen on ${final.dst} too. Others who can reach that address can then connect as well.`;
  if (blamed)
    return `The port is right, so look at ${blamed}: whether its program runs and listens${look}. A readiness probe on that port keeps clients from it meanwhile.`;
  return service
    ? `Compare the targetPort of Service ${service.name} with the port that the program listens on${look}.`
    : `Start the server, and see that it listens on this address and port, not only on loopback${look}.`;
}

export const portClosed: Definition = {
  code: 'port-closed',
  isAboutTarget: true,

  ofFailure({fate}, connection) {
    const {
      topology,
      refusal,
      final,
      summary: {protocol},
      opening,
    } = connection;
    const [sent] = refusal ?? [];
    const isReset = sent?.protocol === Proto.Tcp || sent?.protocol === Proto.Sctp;
    const isPortUnreachable =
      sent && protocol !== Proto.Tcp && icmpError(sent.protocol, sent.kind ?? 0) === 'port-unreachable';
    if (!isReset && !isPortUnreachable) return undefined;
    const [pod, listeners, comparison] = [
      topology.podAt(final.dst),
      listenersOf(connection),
      comparedWithSiblings(connection),
    ];
    const taker = listeners?.find(socket => takes(socket, connection));
    const elsewhere =
      listeners?.length && !taker
        ? ` That port is open only at ${listOf(listeners.map(socketName))}${vrfAt(connection) ? ', outside the VRF of that address' : ''}.`
        : '';
    return {
      node: fate.kind === 'arrived' ? fate.visit.node : (topology.homeOf(final.dst) ?? null),
      message: `Nothing listens on ${protocolName(protocol)} ${formatEnd(final, 'dst')}${pod ? ` in pod ${pod.name}` : ''}: it answers with ${isReset ? 'a reset' : 'ICMP "port unreachable"'}.${elsewhere}${comparison.told}`,
      restsOn: [
        fate.kind !== 'arrived' && {unless: 'A firewall that rejects it would look the same.'},
        taker && {unless: `When the sockets were listed, ${socketName(taker)} did listen.`},
      ],
      fix: adviceFor(connection, listeners, comparison),
      evidence: [
        ...opening.visits.flatMap(({changes}) => changes.map(({side, step}) => (side === 'dst' ? step?.place : null))),
        ...(listeners ?? []).map(({place}) => place),
      ],
    };
  },
};
