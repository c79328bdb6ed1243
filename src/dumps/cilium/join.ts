// Joins what Cilium's dumps and objects say of the same things, once all have been read.

import {groupBy} from '../../base/maps.ts';
import {identitiesOf, RESERVED_NAMES, Reserved} from '../../model/cilium/identities.ts';
import type {CiliumState, LocalAddress} from '../../model/cilium/state.ts';
import {type Cluster, objectName} from '../../model/cluster.ts';
import type {NodeState} from '../../model/node.ts';
import {endpointOf} from './endpoints.ts';

function joinEndpoints(node: NodeState, cilium: CiliumState, {objects}: Cluster): void {
  const devices = [...node.interfaces.values()];
  const [byIndex, byMac] = [groupBy(devices, ({index}) => index), groupBy(devices, ({mac}) => mac)];
  // An index alone may by now be another device's. netkit devices all have the same MAC.
  const deviceOf = ({ifindex, nodeMac}: LocalAddress): string | undefined => {
    const [indexed] = byIndex.get(ifindex) ?? [];
    if (indexed && ifindex && (!indexed.mac || !nodeMac || indexed.mac === nodeMac)) return indexed.name;
    const alike = (nodeMac && byMac.get(nodeMac)) || [];
    return alike.length === 1 ? alike[0].name : undefined;
  };
  for (const local of cilium.localAddresses?.all ?? []) {
    if (local.id === undefined) continue;
    const endpoint = endpointOf(cilium, local.id, local.place);
    if (!endpoint.addresses.includes(local.address)) endpoint.addresses.push(local.address);
    endpoint.identity ??= local.identity;
    endpoint.device ??= deviceOf(local);
  }
  if (cilium.endpoints.size === 0) return;
  const described = groupBy(objects.cilium?.endpoints ?? [], ({id}) => id);
  for (const endpoint of cilium.endpoints.values()) {
    const {id, addresses, identity, labels, place} = endpoint;
    const object = described.get(id)?.find(each => each.addresses.some(address => addresses.includes(address)));
    endpoint.pod ??= cilium.podNames.get(addresses[0]) ?? (object && objectName(object));
    if (identity && labels?.length && !cilium.identities.has(identity))
      cilium.identities.set(identity, {id: identity, labels: [...labels], place});
  }
}

function reservedBy(labels: readonly string[]): number | undefined {
  const numbers = labels.map(label => RESERVED_NAMES.indexOf(label.replace(/^reserved:/, '')));
  if (numbers.includes(Reserved.Host)) return Reserved.Host;
  if (numbers.includes(-1)) return undefined;
  return numbers.includes(Reserved.KubeApiserver) ? Reserved.KubeApiserver : numbers[0];
}

/** For the rows of a map that was printed without -n. */
function numberPeers(cluster: Cluster, node: string, {policies}: CiliumState): void {
  const rows = [...policies.values()].flatMap(({all}) => all.filter(row => row.identity === undefined));
  if (rows.length === 0) return;
  const keyOf = (labels: readonly string[]): string => labels.toSorted().join(' ');
  const byLabels = groupBy(identitiesOf(cluster, node), ({labels}) => keyOf(labels));
  for (const row of rows) {
    const [only, second] = byLabels.get(keyOf(row.labels ?? [])) ?? [];
    row.identity = reservedBy(row.labels ?? []) ?? (second ? undefined : only?.id);
  }
}

/** Where no policy is enforced the map admits all, so one that does not is cut short, or of another moment. */
function checkOpenDirections({endpoints, policies}: CiliumState): void {
  for (const [id, table] of policies) {
    const {enforcement = {}, identity} = endpoints.get(id) ?? {};
    const isOpen = (way: string): boolean =>
      table.all.some(row => row.direction === way && !row.deny && row.identity === Reserved.Any && row.protocol === 0);
    const lacksRow = Object.entries(enforcement).some(([way, how]) => how === 'disabled' && !isOpen(way));
    if (lacksRow && identity !== Reserved.Host) table.whole = false;
  }
}

export function joinCilium(cluster: Cluster, nodes: readonly NodeState[]): void {
  for (const node of nodes) {
    if (!node.cilium) continue;
    node.cilium.configMap = cluster.objects.cilium?.config;
    joinEndpoints(node, node.cilium, cluster);
    checkOpenDirections(node.cilium);
  }
  for (const {name, cilium} of nodes) if (cilium) numberPeers(cluster, name, cilium);
}
