// The addresses that a node has dealings with.

import {type Address, type AddressRange, addressAt, FAMILIES, type Family, familyOf} from '../../base/address.ts';
import {groupBy, memo} from '../../base/maps.ts';
import {groupType, hasAddress} from '../../model/addresses.ts';
import type {Cluster} from '../../model/cluster.ts';
import {backendsOf, type Frontend, frontendsOf} from '../../model/frontends.ts';
import type {NodeState} from '../../model/node.ts';
import {hasTable} from '../../model/route-table.ts';
import {ownAddresses} from '../../model/topology/owners.ts';
import type {Topology} from '../../model/topology/topology.ts';
import {clientIn, hasAddressIn, STRANGERS, uplinkOf} from '../check/probes.ts';
import {podsAt, servicesByAddress} from './counterparts.ts';
import {spread} from './dice.ts';
import type {Door} from './lines/line.ts';
import {SOURCES} from './lines/sources.ts';
import {type Aim, need} from './needs.ts';

export type Surroundings = {
  /** That of its uplink first. */
  readonly own: readonly Address[];
  /** Its pods and containers. */
  readonly guests: readonly Address[];
  /** A stranger, other nodes and their pods, and a host on each link and behind each route. */
  readonly others: readonly Address[];
};

const MOST_OF_A_KIND = 24;

/** One that a host may have, on the far side of a link. */
export const isHostAddress = (node: NodeState, address: Address): boolean =>
  !groupType(node, address) && !/^(?:0\.|127\.|2[4-5]\d\.|fe80:|::1?$)/.test(address);

function survey(topology: Topology, node: NodeState, family: Family): Surroundings {
  const {cluster} = topology;
  const some = (addresses: readonly (Address | undefined)[]): readonly Address[] => {
    const usable = (each?: Address): each is Address =>
      !!each && familyOf(each) === family && isHostAddress(node, each) && !servicesByAddress(cluster).has(each);
    return spread([...new Set(spread(addresses, 16 * MOST_OF_A_KIND))].filter(usable), MOST_OF_A_KIND);
  };
  const podsOn = (name?: string) =>
    spread(podsAt(cluster).get(name) ?? [], MOST_OF_A_KIND).flatMap(({addresses}) => addresses);
  const uplink = uplinkOf(cluster, node, family).address;
  const own = some([uplink, ...ownAddresses(node)].filter(each => hasAddress(node, each) || topology.ownerOf(each)));

  const subnets = [...node.interfaces.values()].flatMap(({addresses}) => addresses.map(({prefix}) => prefix));
  const routed = (node.routes ?? []).filter(({table}) => table !== 'local').map(({prefix}) => prefix);
  const neighbours = (node.neighbours ?? []).filter(({mac}) => mac).map(({address}) => address);
  const hosts = [
    ...some(neighbours),
    ...some(spread([...subnets, ...routed], 16 * MOST_OF_A_KIND).map(clientIn)),
  ].filter(each => !hasAddress(node, each) && !isVacant(topology, each));
  const isGuest = (address: Address): boolean => topology.podHomeOf(address) === node.name;
  const peers = [...cluster.nodes.values()].filter(({name}) => name !== node.name);
  const others = [
    STRANGERS[family],
    ...some(peers.map(peer => uplinkOf(cluster, peer, family).address).filter(each => topology.ownerOf(each))),
    ...some([...podsAt(cluster).keys()].flatMap(name => (name === node.name ? [] : podsOn(name)))),
    ...hosts.filter(each => !isGuest(each)),
  ];
  return {own, guests: some([...podsOn(node.name), ...hosts.filter(isGuest)]), others: [...new Set(others)]};
}

/** It lies among the pods' addresses, and the list of pods has none with it. */
export const isVacant = (topology: Topology, address: Address): boolean =>
  topology.cluster.objects.pods.length > 0 &&
  !!topology.podHomeOf(address) &&
  !topology.podAt(address) &&
  !topology.ownerOf(address);

const surveyed = memo((topology: Topology) =>
  memo((node: NodeState) => ({4: survey(topology, node, 4), 6: survey(topology, node, 6)})),
);

export const surroundingsOf = (topology: Topology, node: NodeState, family: Family): Surroundings =>
  surveyed(topology)(node)[family];

/** Those that the node is seen to use. One of which no address is known may use any that it has rules or routes for. */
export const familiesOf = memo((node: NodeState): Family[] => {
  const used = FAMILIES.filter(family => hasAddressIn(node, family));
  const isShown = (family: Family): boolean =>
    hasTable(node, 'main', family) || node.rules.tables.some(({families}) => families.includes(family));
  return [used, FAMILIES.filter(isShown), [4 as const]].find(({length}) => length > 0) as Family[];
});

export const aimAtFrontend = ({address, family, port, number}: Frontend): Aim => [
  ...need('family', family),
  ...(address ? need('daddr', address) : need('daddrType', 'local')),
  ...need('protocol', port.protocol),
  ...need('dport', number),
];

function indexed(doors: readonly Door[]) {
  return {all: doors, byAddress: groupBy(doors, ({address}) => address), byPort: groupBy(doors, ({port}) => port)};
}

/** The ways to an address or port through a translation: by the Services, and by the node's own state. */
export const serviceDoors = memo(({objects}: Cluster) =>
  indexed(
    frontendsOf(objects).flatMap(frontend => {
      const aim = () => aimAtFrontend(frontend);
      return backendsOf(frontend).map(({address, port}) => ({address, port, aim}));
    }),
  ),
);

export const nodeDoors = memo((node: NodeState) => indexed(SOURCES.flatMap(source => source.doors?.(node) ?? [])));

export const hostsIn = ({low, high}: AddressRange): Address[] =>
  (high - low > 2n ? [low + 2n, (low + high) / 2n, high - 1n] : [low, high]).map(addressAt);
