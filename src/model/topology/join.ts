// Which namespaces are on one host, and which of their devices are joined. No name counts as evidence.

import {groupBy} from '../../base/maps.ts';
import {Proto} from '../../base/protocols.ts';
import type {Interface, NodeState} from '../node.ts';
import {type Device, globalAddresses, linkIndexOf, vethPairs} from './veth-pairs.ts';

type Joint = readonly [NodeState, NodeState];

const CHILD_KINDS: readonly string[] = ['macvlan', 'macvtap', 'ipvlan'];

const devicesOf = (node: NodeState): Interface[] => [...node.interfaces.values()];

/** `ip` shows a tunnel that was moved from the namespace that keeps its socket with that namespace's id. */
export const isMovedTunnel = (device: Interface | undefined): boolean =>
  !!device?.tunnel && (device.linkNamespace !== undefined || linkIndexOf(device) !== undefined);

/** Fills in `peer` and `lower` of devices, and `guests` and `host` of nodes. */
export function joinNamespaces(byName: ReadonlyMap<string, NodeState>): void {
  const nodes = [...byName.values()];
  const machines = new Set(nodes.flatMap(({name, host}) => (name === host ? [] : host)));
  const mayShareHost = (a: NodeState, b: NodeState): boolean =>
    a.host === b.host || !machines.has(a.host) || !machines.has(b.host);
  const joints: Joint[] = nodes.flatMap(node => {
    const host = byName.get(node.host);
    return host && host !== node ? [[node, host] as const] : [];
  });
  for (const [a, b] of vethPairs(nodes, mayShareHost)) {
    connect(a, b);
    connect(b, a);
    joints.push([a.node, b.node]);
  }
  settleHosts(nodes, joints, machines);
  const borrowed = nodes.flatMap(node =>
    devicesOf(node).flatMap(device =>
      isMovedTunnel(device) || (CHILD_KINDS.includes(device.kind ?? '') && linkIndexOf(device)) ? {node, device} : [],
    ),
  );
  if (borrowed.length === 0) return;
  const byIndex = groupBy(
    nodes.flatMap(node => devicesOf(node).map(device => ({node, device}))),
    ({device}) => device.index,
  );
  const hosts = nodes.filter(({name, host}) => name === host);
  for (const guest of borrowed) {
    const parents = guest.device.tunnel ? [] : (byIndex.get(linkIndexOf(guest.device)) ?? []);
    const parent = parentOf(guest, parents);
    const owner = guest.device.tunnel ? socketOwner(guest, byName, hosts) : parent?.node;
    if (!owner || !mayShareHost(owner, guest.node)) continue;
    guest.device.lower = {
      node: owner.name,
      interface: parent?.device.name,
      addresses: parent && globalAddresses(parent.device),
    };
    owner.guests ??= [];
    owner.guests.push({node: guest.node.name, device: guest.device});
    joints.push([guest.node, owner]);
  }
  settleHosts(nodes, joints, machines);
}

function connect({device}: Device, other: Device): void {
  const {name, mac} = other.device;
  device.kind ??= 'veth';
  device.peer = {node: other.node.name, interface: name, mac, addresses: globalAddresses(other.device)};
}

/** A machine's own namespace reaches the world by a device of its own, and holds the others' ports. */
function rankAsHost(node: NodeState, machines: ReadonlySet<string>): number[] {
  const isOwn = (device: Interface | undefined): boolean => !!device && !device.peer && !device.lower;
  const ways = (node.routes ?? []).filter(({prefix}) => prefix.length === 0).flatMap(({nextHops}) => nextHops);
  const devices = devicesOf(node);
  const isUplink = (device: Interface): boolean =>
    isOwn(device) && !device.tunnel && device.kind !== 'bridge' && globalAddresses(device).length > 0;
  return [
    Number(machines.has(node.host)),
    Number(machines.has(node.name)),
    node.guests?.length ?? 0,
    Number(ways.some(({device = ''}) => isOwn(node.interfaces.get(device)))),
    Number(devices.some(isUplink)),
    devices.filter(device => device.peer && globalAddresses(device).length === 0).length,
    -ways.length,
  ];
}

function settleHosts(nodes: readonly NodeState[], joints: readonly Joint[], machines: ReadonlySet<string>): void {
  const next = groupBy([...joints, ...joints.map(([a, b]) => [b, a])], ([node]) => node);
  const settled = new Set<NodeState>();
  for (const start of nodes) {
    if (settled.has(start) || !next.has(start)) continue;
    const group = new Set([start]);
    for (const node of group) for (const [, other] of next.get(node) ?? []) group.add(other);
    const [{node: first}] = [...group]
      .map(node => ({node, rank: rankAsHost(node, machines)}))
      .sort((a, b) => b.rank.map((own, at) => own - a.rank[at]).find(Boolean) ?? (a.node.name < b.node.name ? -1 : 1));
    const host = machines.has(first.host) ? first.host : first.name;
    for (const node of group) {
      node.host = host;
      settled.add(node);
    }
  }
}

/** By the id that a namespace has in another, which is one for all devices that lead there. */
const namespacesKnownTo = (node: NodeState): Map<string | undefined, string> =>
  new Map(
    devicesOf(node).flatMap(({peer, linkNamespace}) => (peer && linkNamespace ? [[linkNamespace, peer.node]] : [])),
  );

const listsMac = ({containers}: NodeState, mac: string | undefined): boolean =>
  !!mac && !!containers?.containers.some(({attachments}) => attachments.some(each => each.mac === mac));

/** An ipvlan has its parent's MAC, and a macvlan's is in its parent's address filter. */
function parentOf({node, device}: Device, withIndex: readonly Device[]): Device | undefined {
  const named = namespacesKnownTo(node).get(device.linkNamespace);
  const [parent, second] = withIndex.filter(other => {
    if (other.node === node || (named ?? other.node.name) !== other.node.name) return false;
    if (named || other.node.name === node.host || listsMac(other.node, device.mac)) return true;
    return device.kind === 'ipvlan'
      ? !!device.mac && other.device.mac === device.mac && other.device.kind !== 'ipvlan'
      : other.node.fdb?.some(entry => entry.mac === device.mac && entry.device === other.device.name && !entry.master);
  });
  return second ? undefined : parent;
}

/** The kernel's socket for a tunnel belongs to no process. Undefined if no dump lists the sockets. */
export const hasTunnelSocket = ({sockets}: NodeState, port: number | null | undefined): boolean | undefined =>
  sockets?.some(({protocol = Proto.Udp, local, process}) => protocol === Proto.Udp && local.port === port && !process);

function socketOwner(
  {node, device}: Device,
  byName: ReadonlyMap<string, NodeState>,
  hosts: readonly NodeState[],
): NodeState | undefined {
  const known = namespacesKnownTo(node);
  if (known.has(device.linkNamespace)) return byName.get(known.get(device.linkNamespace) as string);
  const {local, remote, port} = device.tunnel ?? {};
  const remotes = new Set([remote, ...(node.fdb ?? []).map(entry => entry.device === device.name && entry.remote)]);
  const addressesOf = (host: NodeState) => devicesOf(host).flatMap(globalAddresses);
  const mayBe = (host: NodeState): boolean =>
    host !== node &&
    !(device.linkNamespace && [...known.values()].includes(host.name)) &&
    !addressesOf(host).some(address => remotes.has(address)) &&
    (!local || addressesOf(host).includes(local));
  const own = byName.get(node.host);
  // A namespace that is taken for the host only because the real one has no dump lacks the socket.
  if (own && mayBe(own) && (!port || !own.sockets?.some(isUdp) || hasTunnelSocket(own, port))) return own;
  const isSpare = (host: NodeState): boolean =>
    !!port && !!hasTunnelSocket(host, port) && !devicesOf(host).some(({tunnel}) => tunnel?.port === port);
  const [only, second] = hosts.filter(host => (local || isSpare(host)) && mayBe(host));
  return second ? undefined : only;
}

const isUdp = ({protocol}: {protocol?: number}): boolean => protocol === Proto.Udp;
