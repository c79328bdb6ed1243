// Which veths are each other's ends. Indexes repeat from host to host, so other dumps must bear a pair out.

import {type Address, inRange} from '../../base/address.ts';
import {groupBy} from '../../base/maps.ts';
import type {FdbEntry, Interface, Neighbour, NodeState, Route} from '../node.ts';

export type Device = {readonly node: NodeState; readonly device: Interface};

/** Not the model's own indexes, which must not be built before proposed changes are applied. */
type Tables = {
  readonly learned: ReadonlyMap<string | undefined, readonly FdbEntry[]>;
  readonly neighbours: ReadonlyMap<Address, readonly Neighbour[]>;
  readonly routes: ReadonlyMap<string | undefined, readonly Route[]>;
};

/** A MAC that the kernel drew at random tells more than an address, which Docker gives out alike on every host. */
const WEIGHT = {mac: 2, address: 1};

/** The index that follows `@if`, which `ip` prints only for a device of another namespace. */
export const linkIndexOf = ({parent}: Interface): number | undefined =>
  parent && /^if\d+$/.test(parent) ? Number(parent.slice(2)) : undefined;

export const globalAddresses = ({addresses}: Interface): Address[] =>
  addresses.flatMap(({scope, prefix}) => (scope === 'global' ? prefix.address : []));

function tablesOf({fdb = [], neighbours = [], routes = []}: NodeState): Tables {
  const resolved = neighbours.filter(({mac}) => mac);
  const learned = fdb.filter(({permanent, master}) => master && !permanent);
  const direct = routes.filter(({type, prefix, nextHops}) => type === 'unicast' && prefix.length && !nextHops[0]?.via);
  return {
    learned: groupBy(learned, ({device}) => device),
    neighbours: groupBy(resolved, ({address}) => address),
    routes: groupBy(direct, ({nextHops}) => nextHops[0]?.device),
  };
}

/** The device that has the addresses for this one: its bridge, or itself. */
const headOf = ({node, device}: Device): Interface => node.interfaces.get(device.master ?? '') ?? device;

/** How far the dumps of one end speak for the other being its peer, or against. */
function testimony(own: Device, {learned, neighbours, routes}: Tables, other: Device): number {
  const [head, far] = [headOf(own), headOf(other)];
  const vote = (weight: number, clues: readonly boolean[]): number =>
    clues.length === 0 ? 0 : clues.includes(true) ? weight : -weight;
  const addresses = globalAddresses(far);
  const entries = addresses.flatMap(address => neighbours.get(address) ?? []);
  const here = entries.filter(({device}) => far.mac && (device === head.name || device === own.device.name));
  const isAtAnotherPort = ({device = ''}: Neighbour): boolean =>
    device !== own.device.name && own.node.interfaces.get(device)?.master === head.name;
  const ranges = [...head.addresses.filter(({scope}) => scope === 'global'), ...(routes.get(head.name) ?? [])];
  const subnets = addresses.length > 0 ? ranges : [];
  const macs = far.mac && !other.device.master ? (learned.get(own.device.name) ?? []) : [];
  const isInReach = subnets.some(({prefix}) => addresses.some(address => inRange(prefix, address)));
  return (
    vote(
      WEIGHT.mac,
      [...here, ...macs].map(({mac}) => mac === far.mac),
    ) +
    (isInReach ? WEIGHT.address : 0) -
    (entries.some(isAtAnotherPort) ? 2 * WEIGHT.mac : 0)
  );
}

/** The pairs in which each end is the other's one best candidate. `mayShareHost` rules out what the input says is apart. */
export function vethPairs(
  nodes: readonly NodeState[],
  mayShareHost: (a: NodeState, b: NodeState) => boolean,
): [Device, Device][] {
  const ends = nodes.flatMap(node =>
    [...node.interfaces.values()].flatMap(device =>
      linkIndexOf(device) && ['veth', 'netkit'].includes(device.kind ?? 'veth') ? {node, device} : [],
    ),
  );
  const byIndexes = groupBy(ends, ({device}) => `${device.index} ${linkIndexOf(device)}`);
  const tables = new Map<NodeState, Tables>();
  const says = (own: Device, other: Device): number => {
    if (!tables.has(own.node)) tables.set(own.node, tablesOf(own.node));
    return testimony(own, tables.get(own.node) as Tables, other);
  };
  // That the input puts both on one host is enough where the dumps say nothing.
  const support = (a: Device, b: Device): number => says(a, b) + says(b, a) + Number(a.node.host === b.node.host);
  const best = new Map<Device, Device>();
  for (const end of ends) {
    const [first, second] = (byIndexes.get(`${linkIndexOf(end.device)} ${end.device.index}`) ?? [])
      .filter(({node}) => node !== end.node && mayShareHost(node, end.node))
      .map(other => ({other, support: support(end, other)}))
      .sort((a, b) => b.support - a.support);
    if (first && first.support > Math.max(0, second?.support ?? 0)) best.set(end, first.other);
  }
  return [...best].filter(([end, other]) => best.get(other) === end && end.node.name < other.node.name);
}
