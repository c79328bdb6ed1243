import type {Connection} from '../../analysis/explain/connection.ts';
import {type Address, familyOf, formatEnd, formatEndpoint, sameEnd} from '../../base/address.ts';
import {icmpError} from '../../base/icmp.ts';
import {Proto, protocolName} from '../../base/protocols.ts';
import {listOf} from '../../base/words.ts';
import {vrfsWith} from '../../dataplane/linux/vrf.ts';
import {hasAddress, isLoopback} from '../../model/addresses.ts';
import type {Container, Published} from '../../model/containers.ts';
import type {NodeState, Socket} from '../../model/node.ts';
import {containerAt} from '../../model/topology/containers.ts';
import {type Comparison, comparedWithSiblings} from '../advice/backends.ts';
import {quoted} from '../advice/command.ts';
import {publishOption, showSockets} from '../advice/containers.ts';
import {holds} from '../advice/dumps.ts';
import {type Hint, hintAtContainer, hintAtHost, publishingOf, republish} from '../advice/published.ts';
import type {Definition} from '../definition.ts';

const ANY = {4: '0.0.0.0', 6: '::'};
const DOCKER_DNS = '127.0.0.11';

/** The namespace in which the server would have to listen, if the input has it. */
function serverOf({topology, final: {dst}}: Connection, arrivedAt: string | undefined): NodeState | undefined {
  // Several namespaces may have the address, as all have loopback.
  const there = arrivedAt === undefined ? undefined : topology.stateOf(arrivedAt);
  if (there && hasAddress(there, dst)) return there;
  const owner = isLoopback(dst) ? undefined : topology.ownerOf(dst);
  return owner === undefined ? undefined : topology.stateOf(owner);
}

/** Undefined without its `ss`. Docker's resolver in each container is not the container's program. */
function listenersIn(server: NodeState | undefined, {final, summary}: Connection): Socket[] | undefined {
  if (!server || !holds(server, 'sockets', final.dst)) return undefined;
  return server.sockets?.filter(
    ({protocol = summary.protocol, local, peer}) =>
      protocol === summary.protocol && peer.port === null && (local.address !== DOCKER_DNS || final.dst === DOCKER_DNS),
  );
}

const coversAddress = ({local: {address}}: Socket, dst: Address): boolean =>
  ['*', dst, ANY[familyOf(dst)]].includes(address);

const vrfAt = ({topology, final: {dst}}: Connection): string | undefined =>
  vrfsWith(topology.stateOf(topology.ownerOf(dst) ?? ''), dst).find(Boolean);

/** By default, only a socket that is bound to a VRF gets the packets that arrive in it. */
const takes = (socket: Socket, connection: Connection): boolean =>
  coversAddress(socket, connection.final.dst) && socket.local.device === vrfAt(connection);

/** The sockets of the node that would take the connection. */
export const listenersFor = (connection: Connection, node: string): Socket[] =>
  (listenersIn(serverOf(connection, node), connection) ?? []).filter(
    socket => socket.local.port === connection.final.dport && takes(socket, connection),
  );

const socketName = ({local, process}: Socket): string =>
  `${formatEndpoint(local.address, local.port)}${local.device ? ` of ${local.device}` : ''}${process ? ` (${process})` : ''}`;

/** What is known around the closed port. */
type Sight = {
  readonly container?: Container;
  readonly published?: Published;
  /** The sockets on that port, and in a container or pod those on others. Undefined without `ss`. */
  readonly listeners?: readonly Socket[];
  readonly others?: readonly Socket[];
  readonly hint?: Hint;
};

function sightOf(connection: Connection, arrivedAt: string | undefined): Sight {
  const {topology, original, final, summary, request} = connection;
  const server = serverOf(connection, arrivedAt);
  const container = containerAt(topology.cluster, final.dst, arrivedAt ?? request.at(-1)?.point.node)?.container;
  const sockets = listenersIn(server, connection);
  const isGuest = container || topology.podAt(final.dst) || server?.host !== server?.name;
  const published = container && publishingOf(container, summary.protocol, final.dport, original.dport);
  const atContainer = container && !published && sameEnd('dst', original, final);
  return {
    container,
    published,
    listeners: sockets?.filter(({local}) => local.port === final.dport),
    others: isGuest ? sockets?.filter(({local}) => local.port !== final.dport) : undefined,
    hint: atContainer
      ? hintAtContainer(container, summary.protocol, final.dport)
      : server && hintAtHost(server, summary.protocol, final),
  };
}

function whatListens(connection: Connection, {listeners, others, published, hint}: Sight): string {
  const {final, summary} = connection;
  const how = published
    ? ` The host's port ${published.port + (final.dport ?? 0) - published.target} leads there.`
    : '';
  if (listeners?.some(socket => takes(socket, connection))) return how;
  if (hint) return ` ${hint.told}`;
  if (listeners?.length) {
    const isOtherFamily = listeners.every(
      ({local}) => local.address !== '*' && familyOf(local.address) !== familyOf(final.dst),
    );
    const why = vrfAt(connection)
      ? ', outside the VRF of that address'
      : isOtherFamily
        ? `, so not for IPv${familyOf(final.dst)}`
        : '';
    return ` That port is open only at ${listOf(listeners.map(socketName))}${why}.`;
  }
  if (!others) return how;
  return `${how} ${others.length > 0 ? `What listens there is at ${listOf(others.map(socketName))}` : `No ${protocolName(summary.protocol)} port is open there`}.`;
}

function adviceFor(connection: Connection, sight: Sight, {blamed}: Comparison): string {
  const {topology, final, original, summary} = connection;
  const {container, published, listeners, others = [], hint} = sight;
  const [pod, service] = [topology.podAt(final.dst), topology.serviceAt(summary.protocol, original)?.service];
  const where = pod ? `in pod ${quoted(pod.name)}` : "in the server's network namespace";
  const look = listeners ? '' : ` (${container ? showSockets(container) : `\`ss -lntup\` ${where}`})`;
  if (listeners?.some(socket => takes(socket, connection)))
    return 'See in its log whether the server was starting or restarting then.';
  if (hint) return hint.fix;
  const vrf = listeners?.some(socket => coversAddress(socket, final.dst)) && vrfAt(connection);
  if (vrf) return `That address is in the VRF ${quoted(vrf)}, so bind the server to that.`;
  // A container's address changes when it is made anew.
  if (listeners?.length)
    return `Have the server listen on ${container ? ANY[familyOf(final.dst)] : `${final.dst} too`}. Others who can reach that address can then connect as well.`;
  const changes = connection.opening.visits.flatMap(visit => visit.changes);
  if (changes.some(({step}) => step?.type === 'REDIRECT'))
    return `A rule redirects it to port ${final.dport}, so see whether the proxy that belongs there runs${look}.`;
  if (isLoopback(final.dst)) return `Start the server, and see that it listens on this port${look}.`;
  if (blamed)
    return `The port is right, so look at ${blamed}: whether its program runs and listens${look}. A readiness probe on that port keeps clients from it meanwhile.`;
  if (service)
    return `Compare the targetPort of Service ${service.name} with the port that the program listens on${look}.`;
  if (!container || !published)
    return `Start the server, and see that it listens on this address and port, not only on loopback${look}.`;
  const [target, ...more] = new Set(
    others.flatMap(socket => (coversAddress(socket, final.dst) && socket.local.port) || []),
  );
  return target && more.length === 0
    ? `If that is the server, ${republish(container, {...published, target})} instead.`
    : `Compare the second port of ${publishOption(published)} with the one that the container's program listens on, which must not be on loopback alone${look}.`;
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
    const arrivedAt = fate.kind === 'arrived' ? fate.visit.node : undefined;
    const [sight, comparison] = [sightOf(connection, arrivedAt), comparedWithSiblings(connection)];
    const {container, published, listeners = [], others = [], hint} = sight;
    const pod = topology.podAt(final.dst);
    const within = pod ? ` in pod ${pod.name}` : container ? ` in container ${container.name}` : '';
    const taker = listeners.find(socket => takes(socket, connection));
    return {
      mayBeRule: !!taker,
      node: arrivedAt ?? topology.homeOf(final.dst) ?? null,
      message: `Nothing listens on ${protocolName(protocol)} ${formatEnd(final, 'dst')}${within}: it answers with ${isReset ? 'a reset' : 'ICMP "port unreachable"'}.${whatListens(connection, sight)}${comparison.told}`,
      restsOn: [
        fate.kind !== 'arrived' && {unless: 'A firewall that rejects it would look the same.'},
        taker && {unless: `When the sockets were listed, ${socketName(taker)} did listen.`},
      ],
      fix: adviceFor(connection, sight, comparison),
      evidence: [
        ...opening.visits.flatMap(({changes}) => changes.map(({side, step}) => (side === 'dst' ? step?.place : null))),
        ...(listeners.length > 0 ? listeners : others.slice(0, 4)).map(({place}) => place),
        (hint ?? published)?.place,
      ],
    };
  },
};
