import {type Address, familyOf} from '../../base/address.ts';
import {UserError} from '../../base/problem.ts';
import {hasPorts, isIcmp, Proto, protocolNumber, TcpFlag} from '../../base/protocols.ts';
import {suggest} from '../../base/suggest.ts';
import {entranceOf} from '../../dataplane/planes.ts';
import type {Arrival, Header} from '../../dataplane/walk.ts';
import {hasAddress} from '../../model/addresses.ts';
import {requireState} from '../../model/cluster.ts';
import {isBridge, portOf} from '../../model/devices.ts';
import type {NodeState} from '../../model/node.ts';
import {containerAt} from '../../model/topology/containers.ts';
import {machinesOf} from '../../model/topology/pod-network.ts';
import type {Topology} from '../../model/topology/topology.ts';
import {type End, onSharedNetwork, portNumber, resolveEnd, servicePortOf, targetsOf} from './ends.ts';

export type TraceQuery = {
  /** An address, a pod or a node, with or without `:PORT`. */
  readonly from: string;
  /** An address, a Service, a pod or a node, with `:PORT` unless a Service has only one. */
  readonly to: string;
  /** A name or a number. Left out, it is that of the Service's port, or TCP. */
  readonly protocol?: string;
  /** Where the packet starts or first comes in. Both are inferred when left out. */
  readonly node?: string;
  readonly interface?: string;
  /** Also list the rules that do not match. */
  readonly misses?: boolean;
};

export type Start = {
  readonly from: End;
  readonly to: End;
  readonly node: NodeState;
  /** Why that node, if the query names none. */
  readonly reason?: string;
  /** One for each address that `to` stands for. */
  readonly arrivals: readonly Arrival[];
};

export function unknownName(what: string, typed: string, known: readonly string[]): UserError {
  const near = suggest(typed, known);
  const list = `there are ${known.slice(0, 8).join(', ')}${known.length > 8 ? ', …' : ''}`;
  return new UserError(`${what} "${typed}"; ${near ? `did you mean "${near}"?` : list}`);
}

function chooseNode(topology: Topology, from: End, to: End, {src, dst}: Header): Pick<Start, 'node' | 'reason'> {
  const {cluster} = topology;
  // A pod's own rules come first, if its namespace has dumps that lead on from there.
  const owner = cluster.nodes.get(topology.ownerOf(src) ?? '');
  const inner = owner?.routes && [...owner.interfaces.values()].some(({peer}) => peer) ? owner.name : undefined;
  const server = topology.ownerOf(dst);
  const [first] = [...machinesOf(cluster), ...cluster.nodes.values()];
  const home = from.node ?? inner ?? from.home ?? topology.podHomeOf(src) ?? topology.ownerOf(src);
  const choices = [
    [home, 'where the client is'],
    [server && topology.isInner(server) ? topology.stateOf(server).host : undefined, 'where the server is'],
    [server, 'which has the destination address'],
    [cluster.nodes.size === 1 ? [...cluster.nodes.keys()][0] : undefined, 'the only node with dumps'],
    [to.home ?? topology.podHomeOf(dst), 'where the server is'],
    [home ? undefined : first.name, 'the first node; --node chooses another'],
  ];
  for (const [name, reason] of choices) {
    const node = cluster.nodes.get(name ?? '');
    if (node) return {node, reason};
  }
  throw new UserError(
    `the client is on ${home}, of which there is no dump; add its state, or start elsewhere with --node`,
  );
}

/** The first device that a packet from that address crosses. */
export function entranceFor(node: NodeState, src: Address): string | undefined {
  const device = entranceOf(node, src);
  return (isBridge(node, device) && portOf(node, device, src)) || device;
}

function chooseInterface(node: NodeState, topology: Topology, from: End, src: Address): string | null | undefined {
  if (from.node === node.name || hasAddress(node, src) || topology.ownerOf(src) === node.name) return null;
  return entranceFor(node, src);
}

function protocolOf({protocol}: TraceQuery): number | undefined {
  if (protocol === undefined) return undefined;
  const number = protocolNumber(protocol);
  if (number === undefined || number > 0xff)
    throw new UserError(`--proto ${protocol} is no protocol; use tcp, udp, sctp, icmp or a number`);
  return number;
}

/** Turns what the user typed into packets at a node. */
export function startOf(topology: Topology, query: TraceQuery): Start {
  const {cluster} = topology;
  requireState(cluster);
  const client = resolveEnd(cluster, '--from', query.from);
  const server = resolveEnd(cluster, '--to', query.to, client.namespace);
  const [from, to] = [onSharedNetwork(cluster, client, server), onSharedNetwork(cluster, server, client)];
  const typed = protocolOf(query);
  const servicePort = servicePortOf(to, typed);
  const protocol = typed ?? servicePort?.protocol ?? Proto.Tcp;
  const families = new Set(from.addresses.map(familyOf));
  const onlyFamily = families.size === 1 && !from.node ? [...families][0] : undefined;
  const targets = targetsOf(to, protocol, servicePort, onlyFamily);
  const family = familyOf(targets[0].address);
  const meant = from.home && to.home && containerAt(cluster, targets[0].address, from.home);
  if (meant && meant.home.name !== to.home)
    throw new UserError(
      `on ${from.home}, ${targets[0].address} is container ${meant.container.name}; give --to a port that ${to.home} publishes`,
    );
  const src = from.addresses.find(address => familyOf(address) === family) ?? '';
  const headers = targets.map(
    ({address, port}): Header => ({
      protocol: isIcmp(protocol) ? {4: Proto.Icmp, 6: Proto.Icmp6}[family] : protocol,
      src,
      sport: hasPorts(protocol) ? portNumber('--from', from.port) : null,
      dst: address,
      dport: port,
      tcpFlags: protocol === Proto.Tcp ? TcpFlag.Syn : undefined,
      ttl: 64,
    }),
  );

  const named = query.node === undefined ? undefined : cluster.nodes.get(query.node);
  if (query.node !== undefined && !named)
    throw unknownName('--node: there is no dump of', query.node, [...cluster.nodes.keys()]);
  const {node, reason} = named ? {node: named, reason: undefined} : chooseNode(topology, from, to, headers[0]);
  if (query.interface !== undefined && node.allAddressesKnown && !node.interfaces.has(query.interface))
    throw unknownName(`--in: ${node.name} has no interface`, query.interface, [...node.interfaces.keys()]);
  const device = query.interface ?? chooseInterface(node, topology, from, src);
  // A node chooses the source of its own packet by the route.
  const source = device === null && from.node ? '' : src;
  const arrivals = headers.map(header => ({header: {...header, src: source}, interface: device}));
  return {from, to, node, reason, arrivals};
}
