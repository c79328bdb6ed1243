// Which address is to one node what another is to a second node.

import {type Address, addressAt, addressValue, FAMILIES, familyOf, inRange, type Prefix} from '../../base/address.ts';
import {hasAddress} from '../../model/addresses.ts';
import type {Cluster} from '../../model/cluster.ts';
import type {NodeState} from '../../model/node.ts';
import {uplinkOf} from '../check/probes.ts';
import {type Both, both, other, WHENS} from './both.ts';

/** Addresses with their subnets, and ranges of pods, in lists that the two nodes have alike. */
function listsOf(clusters: Both<Cluster>, pair: Both<NodeState>): Both<readonly Prefix[]>[] {
  const onDevices = (names: Both<string | undefined>) =>
    both(when =>
      (pair[when].interfaces.get(names[when] ?? '')?.addresses ?? [])
        .filter(({scope, prefix}) => scope === 'global' && !hasAddress(pair[other(when)], prefix.address))
        .map(({prefix}) => prefix),
    );
  return [
    ...FAMILIES.map(family => onDevices(both(when => uplinkOf(clusters[when], pair[when], family).device))),
    ...[...pair[0].interfaces.keys()].map(name => onDevices([name, name])),
    both(when => clusters[when].objects.nodes.find(({name}) => name === pair[when].name)?.podRanges ?? []),
    // Calico keeps a node's own blocks from leaving by the default route.
    both(when => (pair[when].routes ?? []).flatMap(({type, prefix}) => (type === 'blackhole' ? prefix : []))),
  ];
}

/** Swaps the nodes' own addresses, and the ranges that lie behind each. Any other address is its own image. */
export function mirrorOf(clusters: Both<Cluster>, pair: Both<NodeState>): (address: Address) => Address {
  const images = new Map<Address, Address>();
  const ranges: Both<Prefix>[] = [];
  for (const lists of listsOf(clusters, pair)) {
    for (const family of FAMILIES) {
      const [own, theirs] = lists.map(list => list.filter(({address}) => familyOf(address) === family));
      for (const [at, one] of own.slice(0, theirs.length).entries()) {
        const twins = [one, theirs[at]] as const;
        if (twins.every(({address}) => !images.has(address)))
          for (const when of WHENS) images.set(twins[when].address, twins[other(when)].address);
        if (one.length === twins[1].length && one.low !== twins[1].low) ranges.push(twins, [twins[1], one]);
      }
    }
  }
  return address => {
    const [from, to] = ranges.find(([range]) => inRange(range, address)) ?? [];
    return images.get(address) ?? (from && to ? addressAt(addressValue(address) - from.low + to.low) : address);
  };
}
