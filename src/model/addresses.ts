import {type Address, addressValue, type Family, familyOf, inRange} from '../base/address.ts';
import {extended} from '../base/extended.ts';
import {groupBy, memo} from '../base/maps.ts';
import type {Interface, InterfaceAddress, NodeState} from './node.ts';
import {hasTable, isWholeTable, longestMatch} from './route-table.ts';

type Owned = InterfaceAddress & {readonly device: Interface};

const ownedBy = memo((node: NodeState): Owned[] =>
  [...node.interfaces.values()].flatMap(device => device.addresses.map(address => extended(address, {device}))),
);
const byAddress = memo((node: NodeState) => groupBy(ownedBy(node), owned => owned.prefix.address));
const subnetsOf = memo((node: NodeState) => ownedBy(node).filter(({prefix}) => prefix.low !== prefix.high));

export const isLoopback = (address: Address): boolean => address.startsWith('127.') || address === '::1';

export const isMulticast = (address: Address): boolean => /^(2(2[4-9]|3\d)\.|ff[\da-f]{2}:)/.test(address);

/** The interfaces that have an address, by the dumps. */
export function devicesWith(node: NodeState, address: Address): string[] {
  const listed = byAddress(node).get(address);
  if (listed) return listed.map(owned => owned.device.name);
  if (isLoopback(address)) return ['lo'];
  const route = longestMatch(node, 'local', address);
  return route?.type === 'local' ? [route.nextHops[0]?.device ?? 'lo'] : [];
}

/** Cilium's map of endpoints names the node's addresses, but not their devices. */
export const hasAddress = (node: NodeState, address: Address): boolean =>
  devicesWith(node, address).length > 0 ||
  (!node.allAddressesKnown && !!node.cilium?.localAddresses?.all.some(each => each.address === address && !each.id));

/** The node's own address on the subnet that holds another. */
export const subnetOf = (node: NodeState, address: Address): Owned | undefined =>
  subnetsOf(node).find(owned => inRange(owned.prefix, address));

const showsIpv6 = memo((node: NodeState) => ownedBy(node).some(({prefix}) => familyOf(prefix.address) === 6));

/** A listing without a single IPv6 address may be that of `ip -4`. */
export const knowsAddresses = (node: NodeState, family: Family): boolean =>
  (node.allAddressesKnown && (family === 4 || showsIpv6(node))) ||
  (hasTable(node, 'local', family) && isWholeTable(node, 'local', family));

/** `multicast` or `broadcast`, if the address is for more than one host. */
export function groupType(node: NodeState, address: Address): string | undefined {
  if (isMulticast(address)) return 'multicast';
  if (familyOf(address) === 6) return undefined;
  const subnet = subnetOf(node, address)?.prefix;
  const last = subnet && subnet.length < 31 && addressValue(address) === subnet.high;
  return last || address === '255.255.255.255' ? 'broadcast' : undefined;
}

type Source = {readonly address: Address; readonly device: string};

/** RFC 6724: the destination itself, else the address that shares most with it, of the interface if that has any. */
function selectIpv6(node: NodeState, own: Interface, destination: Address): Source | undefined {
  const usable = ownedBy(node).filter(({scope, prefix}) => scope === 'global' && familyOf(prefix.address) === 6);
  const onDevice = usable.filter(({device}) => device === own);
  const unshared = ({prefix}: Owned): number =>
    Math.max((addressValue(prefix.address) ^ addressValue(destination)).toString(2).length, 128 - prefix.length);
  const candidates = onDevice.length > 0 || !node.allAddressesKnown ? onDevice : usable;
  if (isLoopback(destination)) return {address: destination, device: 'lo'};
  const best =
    usable.find(({prefix}) => prefix.address === destination) ??
    candidates.reduce<Owned | undefined>((a, b) => (a && unshared(a) <= unshared(b) ? a : b), undefined);
  return best && {address: best.prefix.address, device: best.device.name};
}

/** The kernel's inet_select_addr: what MASQUERADE takes, and the node's own packets where the route names no source. */
export function selectAddress(
  node: NodeState,
  device: string | undefined,
  destination: Address,
  nextHop = destination,
): Source | undefined {
  const own = device === undefined ? undefined : node.interfaces.get(device);
  if (!own) return undefined;
  if (familyOf(destination) === 6) return selectIpv6(node, own, destination);
  const usable = ({scope, secondary, prefix}: InterfaceAddress): boolean =>
    scope === 'global' && !secondary && familyOf(prefix.address) === 4;
  const candidates = own.addresses.filter(usable);
  const best = candidates.find(({prefix}) => inRange(prefix, nextHop)) ?? candidates[0];
  if (best) return {address: best.prefix.address, device: own.name};
  const other = node.allAddressesKnown ? ownedBy(node).find(usable) : undefined;
  return other && {address: other.prefix.address, device: other.device.name};
}

const vrfTablesOf = memo((node: NodeState) => [...node.interfaces.values()].flatMap(({vrfTable}) => vrfTable ?? []));

/** The interface that leads to an address, and so the one that its packets should come in by. A VRF counts where it knows better. */
export function interfaceTowards(node: NodeState, address: Address): string | undefined {
  let best = longestMatch(node, 'main', address);
  for (const table of vrfTablesOf(node)) {
    const route = longestMatch(node, table, address);
    if (route?.type === 'unicast' && route.prefix.length > (best?.prefix.length ?? -1)) best = route;
  }
  return best?.nextHops[0]?.device ?? subnetOf(node, address)?.device.name;
}
