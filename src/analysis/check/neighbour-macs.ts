// Fixed neighbour entries against the MACs that their addresses really have. It needs no route, so two pasted lines will do.

import {type Address, addressAt, familyOf} from '../../base/address.ts';
import {groupBy} from '../../base/maps.ts';
import type {Place} from '../../base/problem.ts';
import type {Cluster} from '../../model/cluster.ts';
import type {Neighbour, NodeState} from '../../model/node.ts';

/** `device` is undefined where flannel's annotation on the Node gives the MAC. */
type Owner = {
  readonly address: Address;
  readonly node: string;
  readonly device?: string;
  readonly mac: string;
  readonly place: Place;
};

function ownersIn({nodes, objects}: Cluster): Map<Address, Owner[]> {
  const dumped = [...nodes.values()].flatMap(({name: node, interfaces}) =>
    [...interfaces.values()].flatMap(({name: device, kind, mac, addresses, place}) =>
      mac && kind !== 'dummy'
        ? addresses.map(({prefix: {address}}): Owner => ({address, node, device, mac, place}))
        : [],
    ),
  );
  // flannel gives its device the first address of the node's range.
  const annotated = objects.nodes.flatMap(({name: node, vtepMac: mac, podRanges, place}) =>
    podRanges.flatMap(({address, low}) =>
      mac && familyOf(address) === 4 ? {address: addressAt(low), node, mac, place} : [],
    ),
  );
  const byAddress = ({address}: Owner): Address => address;
  return new Map([...groupBy(annotated, byAddress), ...groupBy(dumped, byAddress)]);
}

/** Entries that are learned are left out: they mend themselves, and in a cloud the fabric answers with a MAC of its own. */
export function wrongMacsIn(cluster: Cluster): {node: NodeState; entry: Neighbour; owner: Owner}[] {
  const isFixed = ({state, mac}: Neighbour): boolean => state === 'PERMANENT' && mac !== undefined;
  const entries = [...cluster.nodes.values()].flatMap(node =>
    (node.neighbours ?? []).filter(isFixed).map(entry => ({node, entry})),
  );
  const owners = entries.length > 0 ? ownersIn(cluster) : undefined;
  return entries.flatMap(({node, entry}) => {
    const [owner, ...others] = owners?.get(entry.address) ?? [];
    if (!owner || others.length > 0) return [];
    // A host takes packets for any of its addresses on any of its devices.
    const devices = [...(cluster.nodes.get(owner.node)?.interfaces.values() ?? [])];
    const isOwners = owner.mac === entry.mac || devices.some(({mac}) => mac === entry.mac);
    // Where several nodes' devices of one name have been read as one, nothing tells which address goes with the MAC.
    const alike = node.interfaces
      .get(owner.device ?? '')
      ?.addresses.filter(({prefix}) => familyOf(prefix.address) === familyOf(entry.address));
    const isBlurred = owner.node === node.name && (alike?.length ?? 0) > 1;
    return isOwners || isBlurred ? [] : {node, entry, owner};
  });
}
