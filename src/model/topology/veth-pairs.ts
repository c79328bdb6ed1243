// Which veths are each other's ends. Indexes repeat from host to host, so other dumps must bear a pair out.

import {type Address, inRange} from '../../base/address.ts';
import {groupBy, memo} from '../../base/maps.ts';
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

/** As Docker makes them, so that they repeat on other hosts too. */
const isMadeOfAddress = (device: Interface): boolean =>
  globalAddresses(device).includes(
    (device.mac ?? '')
      .split(':')
      .slice(2)
      .map(byte => Number.parseInt(byte, 16))
      .join('.'),
  );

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

/** How far the MACs that one end knows speak for the other being its peer, or against. */
function byMacs(own: Device, {learned, neighbours}: Tables, other: Device): number {
  const [head, far] = [headOf(own), headOf(other)];
  const entries = globalAddresses(far).flatMap(address => neighbours.get(address) ?? []);
  const isAtAnotherPort = ({device = ''}: Neighbour): boolean =>
    device !== own.device.name && own.node.interfaces.get(device)?.master === head.name;
  if (entries.some(isAtAnotherPort)) return -2 * WEIGHT.mac;
  const resolved = entries.filter(({device}) => device === head.name || device === own.device.name);
  const seen = [...resolved, ...(other.device.master ? [] : (learned.get(own.device.name) ?? []))];
  if (seen.length === 0 || !far.mac) return 0;
  if (!seen.some(({mac}) => mac === far.mac)) return -WEIGHT.mac;
  return isMadeOfAddress(far) ? 0 : WEIGHT.mac;
}

/** An address of the other end lies in a range that this end leads to. */
function reaches(own: Device, {routes}: Tables, other: Device): boolean {
  const head = headOf(own);
  const ranges = [...head.addresses.filter(({scope}) => scope === 'global'), ...(routes.get(head.name) ?? [])];
  return globalAddresses(headOf(other)).some(address => ranges.some(({prefix}) => inRange(prefix, address)));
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
  const tables = memo(tablesOf);
  const support = (a: Device, b: Device): number =>
    byMacs(a, tables(a.node), b) +
    byMacs(b, tables(b.node), a) +
    (reaches(a, tables(a.node), b) || reaches(b, tables(b.node), a) ? WEIGHT.address : 0) +
    // That the input puts both on one host outweighs a stale neighbour entry.
    (a.node.host === b.node.host ? WEIGHT.mac : 0);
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
