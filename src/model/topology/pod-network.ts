import {type Address, addressAt, type Family, familyOf} from '../../base/address.ts';
import {memo} from '../../base/maps.ts';
import {subnetOf} from '../addresses.ts';
import type {Cluster} from '../cluster.ts';
import {isBridge, tunnelOf} from '../devices.ts';
import type {Interface, NodeState} from '../node.ts';
import {hasTable, isWholeTable, longestMatch} from '../route-table.ts';

const MOST_PODS_TRIED = 64;

/** The machines' own namespaces, without those of pods and containers. */
export const machinesOf = memo(({nodes}: Cluster): NodeState[] =>
  [...nodes.values()].filter(({name, host}) => name === host),
);

/** For each node, an address in each of its pod ranges: of a pod if there is one, as plugins may ignore podCIDR. */
export const podAddressesOf = memo((cluster: Cluster): Map<string, Address[]> => {
  const {objects, nodes} = cluster;
  const found = new Map<string, Address[]>();
  const own = new Set(objects.nodes.flatMap(node => node.addresses));
  for (const {node, hostNetwork, addresses} of objects.pods) {
    if (!node || hostNetwork) continue;
    const known = found.get(node) ?? [];
    if (known.length < MOST_PODS_TRIED) found.set(node, [...known, ...addresses.filter(address => !own.has(address))]);
  }
  for (const {name, podRanges} of objects.nodes)
    if (!found.get(name)?.length && objects.pods.length === 0)
      found.set(
        name,
        podRanges.map(({low}) => addressAt(low + 2n)),
      );
  if (found.size > 0) return found;
  for (const node of machinesOf(cluster)) {
    const bridges = [...node.interfaces.values()].filter(({name}) => isBridge(node, name));
    const used = bridges.filter(({name}) =>
      [...node.interfaces.values()].some(({master, kind}) => master === name && kind === 'veth'),
    );
    const own = used.flatMap(({addresses}) => addresses.filter(({scope}) => scope === 'global'));
    const alone = own.filter(({prefix}) =>
      [...nodes.values()].every(other => other.host === node.host || !subnetOf(other, prefix.address)),
    );
    found.set(
      node.name,
      alone.map(({prefix}) => addressAt(prefix.high - 1n)),
    );
  }
  return found;
});

const routedFamiliesOf = memo((cluster: Cluster): Set<Family> => {
  const families = new Set<Family>();
  for (const [owner, addresses] of podAddressesOf(cluster)) {
    for (const node of machinesOf(cluster)) {
      for (const address of node.name === owner ? [] : addresses) {
        const route = families.has(familyOf(address)) ? undefined : longestMatch(node, 'main', address);
        if (route?.prefix.length && route.nextHops[0]?.via) families.add(familyOf(address));
      }
    }
  }
  return families;
});

export const podsOn = (cluster: Cluster, {name}: NodeState, family: Family): Address[] =>
  (podAddressesOf(cluster).get(name) ?? []).filter(address => familyOf(address) === family);

export const overlayOf = (node: NodeState): Interface | undefined =>
  [...node.interfaces.values()].find(
    ({name, addresses}) => addresses.some(({scope}) => scope === 'global') && tunnelOf(node, name),
  );

/**
 * Who knows the way to each node's pods: the nodes, or the network between them, as a cloud's does, so that the default
 * route is right. Undefined if the dumps do not tell.
 */
export function podRouting(cluster: Cluster, like: Address): 'nodes' | 'network' | undefined {
  const [nodes, family] = [machinesOf(cluster), familyOf(like)];
  if (routedFamiliesOf(cluster).has(family) || nodes.some(overlayOf)) return 'nodes';
  return nodes.filter(node => hasTable(node, 'main', family) && isWholeTable(node, 'main', family)).length > 1
    ? 'network'
    : undefined;
}
