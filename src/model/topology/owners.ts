// The indexes behind the topology, each built on first use.

import {type Address, familyOf, inRange, type Prefix, parsePrefix} from '../../base/address.ts';
import {groupBy, memo} from '../../base/maps.ts';
import type {NodeObject} from '../cilium/objects.ts';
import type {Cluster, Pod} from '../cluster.ts';
import type {NodeState} from '../node.ts';
import {guestAddresses} from '../ovs-ports.ts';

/** A key that several nodes claim has no owner. */
type Owners<Key> = Map<Key, string | undefined>;

const LINK_LOCAL = parsePrefix('fe80::/10') as Prefix;

function claim<Key>(owners: Owners<Key>, key: Key, node: string): void {
  owners.set(key, owners.has(key) && owners.get(key) !== node ? undefined : node);
}

/** The addresses that tell a node from others, as far as its own dumps show them. */
export function ownAddresses(node: NodeState): Address[] {
  const own: Address[] = [];
  for (const {kind, addresses} of node.interfaces.values()) {
    if (kind !== 'dummy') for (const {scope, prefix} of addresses) if (scope !== 'host') own.push(prefix.address);
  }
  if (node.allAddressesKnown) return own;
  for (const {id, address} of node.cilium?.localAddresses?.all ?? []) if (id === undefined) own.push(address);
  for (const {source, nextHops} of node.routes ?? []) {
    const kind = node.interfaces.get(nextHops[0]?.device ?? '')?.kind;
    if (source && kind !== 'dummy' && !source.startsWith('127.')) own.push(source);
  }
  return own;
}

type CiliumsNode = Pick<NodeObject, 'name' | 'addresses' | 'podRanges'> & {readonly routers?: readonly Address[]};

function nodesKnownToCilium({nodes, objects}: Cluster): CiliumsNode[] {
  const listed = [...nodes.values()].flatMap(({name, cilium}) =>
    (cilium?.nodes?.all ?? []).map(each => (each.isLocal ? {...each, name} : each)),
  );
  return [...listed.filter(({isLocal}) => isLocal), ...(objects.cilium?.nodes ?? []), ...listed];
}

export const ownersOf = memo(({nodes, objects}: Cluster): Owners<Address> => {
  const owners: Owners<Address> = new Map();
  for (const node of nodes.values()) for (const address of ownAddresses(node)) claim(owners, address, node.name);
  const onHosts = objects.pods.flatMap(({node, hostNetwork, addresses}) =>
    node && hostNetwork ? {name: node, addresses} : [],
  );
  for (const {name, addresses} of [...objects.nodes, ...onHosts])
    for (const address of addresses) if (!owners.has(address)) owners.set(address, name);
  for (const {name, addresses, routers = []} of nodesKnownToCilium({nodes, objects})) {
    const known = addresses.map(address => owners.get(address)).find(owner => owner !== undefined);
    for (const address of [...addresses, ...routers]) if (!owners.has(address)) owners.set(address, known ?? name);
  }
  return owners;
});

export const podsOf = memo((cluster: Cluster): Map<Address, Pod> => {
  const pods = new Map<Address, Pod>();
  for (const pod of cluster.objects.pods) {
    for (const address of pod.hostNetwork ? [] : pod.addresses) {
      // A table does not say hostNetwork.
      const isNodes = pod.node && ownersOf(cluster).get(address) === pod.node;
      const handedOn = pod.terminating && pods.has(address);
      if (!isNodes && !handedOn) pods.set(address, pod);
    }
  }
  return pods;
});

/** The bridges and veths that have no gateway behind them, each with the ranges that are there. */
export const localLinksOf = memo(({routes = [], interfaces}: NodeState): Map<string, {readonly prefix: Prefix}[]> => {
  const uplinks = new Set(routes.flatMap(route => route.nextHops.flatMap(hop => (hop.via ? hop.device : []))));
  const routed = groupBy(
    routes.filter(({type}) => type === 'unicast'),
    ({nextHops}) => nextHops[0]?.device,
  );
  const links = [...interfaces.values()].filter(
    ({name, kind}) => (kind === 'bridge' || kind === 'veth') && !uplinks.has(name),
  );
  const isForPods = ({prefix}: {prefix: Prefix}): boolean =>
    prefix.length > 0 && (familyOf(prefix.address) === 4 || prefix.low < LINK_LOCAL.low);
  return new Map(
    links.flatMap(({name, kind, addresses}) => {
      const ranges = [...(routed.get(name) ?? []), ...(kind === 'bridge' ? addresses : [])].filter(isForPods);
      return ranges.length > 0 ? [[name, ranges]] : [];
    }),
  );
});

/** The address lies behind one of the node's own bridges or veths, although other hosts may have the same range. */
export const isOnOwnLink = (node: NodeState, address: Address): boolean =>
  [...localLinksOf(node).values()].some(ranges => ranges.some(({prefix}) => inRange(prefix, address)));

/** It routes for pods of its own, as a node that runs in a container does. */
const isNested = ({routes = [], interfaces}: NodeState): boolean =>
  routes.some(({prefix}) => prefix.length === 0) &&
  [...interfaces.values()].some(
    ({kind, addresses}) => kind === 'bridge' || (kind === 'veth' && addresses.every(({scope}) => scope !== 'global')),
  );

/** By the size of a range less one, smallest first, then by its lowest address. */
export const podRangesOf = memo((cluster: Cluster): (readonly [bigint, Owners<bigint>])[] => {
  const {nodes, objects} = cluster;
  const bySize = new Map<bigint, Owners<bigint>>();
  const sized = ({low, high}: Prefix): Owners<bigint> => {
    if (!bySize.has(high - low)) bySize.set(high - low, new Map());
    return bySize.get(high - low) as Owners<bigint>;
  };
  // Routes come first: Calico and others hand out addresses with no regard to a node's podCIDR.
  // A link of an inner namespace leads out of it, or is an overlay's, which spans hosts.
  for (const node of [...nodes.values()].filter(node => node.name === node.host || isNested(node)))
    for (const {prefix} of [...localLinksOf(node).values()].flat()) claim(sized(prefix), prefix.low, node.name);
  for (const {name, cilium} of nodes.values()) {
    const addresses = [...(cilium?.endpoints.values() ?? [])].flatMap(endpoint => endpoint.addresses);
    for (const own of addresses.flatMap(address => parsePrefix(address) ?? [])) claim(sized(own), own.low, name);
  }
  for (const node of nodes.values())
    for (const own of guestAddresses(node).flatMap(address => parsePrefix(address) ?? []))
      claim(sized(own), own.low, node.name);
  // Cilium may hand out ranges of its own, too.
  const ofCilium = nodesKnownToCilium(cluster).map(({name, addresses, podRanges}) => ({
    name: ownersOf(cluster).get(addresses[0]) ?? name,
    podRanges,
  }));
  for (const {name, podRanges} of [...ofCilium, ...objects.nodes])
    for (const range of podRanges) if (!sized(range).get(range.low)) sized(range).set(range.low, name);
  return [...bySize].sort(([a], [b]) => (a < b ? -1 : 1));
});
