// Whose an address is among the containers. Each host hands out the same addresses on its bridges.

import {type Address, inRange} from '../../base/address.ts';
import {groupBy, memo} from '../../base/maps.ts';
import {interfaceTowards, isLoopback} from '../addresses.ts';
import type {Cluster} from '../cluster.ts';
import {
  type Container,
  type ContainerNetwork,
  coversAddress,
  coversPort,
  type Published,
  type SwarmService,
} from '../containers.ts';
import type {NodeState} from '../node.ts';
import {localLinksOf, ownAddresses} from './owners.ts';

/** A container, with the node whose dumps list it. */
export type Housed = {readonly container: Container; readonly home: NodeState};

/** One address of a container. `spansHosts`: it means the same on every host. */
export type Tenant = Housed & {readonly address: Address; readonly spansHosts: boolean};

const SPANNING_DRIVERS = ['overlay', 'macvlan', 'ipvlan'];

const homesIn = memo(({nodes}: Cluster) => [...nodes.values()].filter(node => node.containers));

export const containersIn = memo((cluster: Cluster): Housed[] =>
  homesIn(cluster).flatMap(home => home.containers?.containers.map(container => ({container, home})) ?? []),
);

const tenantsIn = memo((cluster: Cluster) => {
  const tenants = containersIn(cluster).flatMap(({container, home}) =>
    container.attachments.flatMap(({network, addresses}): Tenant[] => {
      const driver = home.containers?.networks.find(({name}) => name === network)?.driver ?? '';
      return addresses.map(address => ({container, home, address, spansHosts: SPANNING_DRIVERS.includes(driver)}));
    }),
  );
  return groupBy(tenants, ({address}) => address);
});

const hostOf = ({nodes}: Cluster, node: string): string => nodes.get(node)?.host ?? node;

const mayHouse = (node: NodeState, address: Address): boolean =>
  !node.allAddressesKnown || [...localLinksOf(node).values()].flat().some(({prefix}) => inRange(prefix, address));

/** `at` is the node where the address was seen. Without it, no other host may be able to have the address. */
export function containerAt(cluster: Cluster, address: Address, at?: string): Tenant | undefined {
  const all = tenantsIn(cluster).get(address);
  if (!all) return undefined;
  const hosts = [...cluster.nodes.values()].filter(({name, host}) => name === host);
  const isMeant = ({home, container}: Tenant): boolean =>
    at === undefined
      ? hosts.every(({host}, index) => host === home.host || !mayHouse(hosts[index], address))
      : // A container's own dumps may not show which host it is on.
        home.host === hostOf(cluster, at) || (container.name === at && hostOf(cluster, at) === at);
  const near = all.filter(isMeant);
  const [first, ...rivals] = near.length > 0 ? near : all.filter(({spansHosts}) => spansHosts);
  return rivals.every(({container}) => container === first.container) ? first : undefined;
}

/** The network of this node's engine that an address lies in. */
export function networkAt(node: NodeState, address: Address): ContainerNetwork | undefined {
  const networks = node.containers?.networks ?? [];
  return (
    networks.find(({subnets}) => subnets.some(subnet => inRange(subnet, address))) ??
    networks.find(({bridge, subnets}) => bridge && subnets.length === 0 && bridge === interfaceTowards(node, address))
  );
}

export type Publication = {readonly published: Published} & (
  | {readonly container: Container; readonly service?: undefined}
  | {readonly service: SwarmService; readonly container?: undefined}
);

export const publicationsOf = memo(({containers}: NodeState): Publication[] => [
  ...(containers?.containers ?? []).flatMap(container =>
    container.published.map(published => ({container, published})),
  ),
  ...(containers?.services ?? []).flatMap(service => service.published.map(published => ({service, published}))),
]);

const addressesOf = memo((node: NodeState) => new Set(ownAddresses(node)));

/** What a host publishes at one of its own addresses. */
export function publicationAt(
  cluster: Cluster,
  {protocol, address, port}: {readonly protocol: number; readonly address: Address; readonly port: number | null},
  at?: string,
): (Publication & {readonly home: NodeState}) | undefined {
  if (port === null) return undefined;
  const homes = homesIn(cluster);
  const owning = homes.filter(home => (isLoopback(address) ? home.name === at : addressesOf(home).has(address)));
  const home = owning.length > 1 ? owning.find(({host}) => at && host === hostOf(cluster, at)) : owning[0];
  const found =
    home &&
    publicationsOf(home).find(
      ({published}) =>
        published.protocol === protocol && coversPort(published, port) && coversAddress(published, address),
    );
  return found && {...found, home};
}

/** By its name, the start of its ID, or the Swarm service or the task that it runs for. */
export function containersCalled(cluster: Cluster, typed: string): Housed[] {
  const [, host, name] = /^(?:([^/]+)\/)?(.*)$/s.exec(typed) ?? [];
  const all = containersIn(cluster).filter(({home}) => host === undefined || home.host === host);
  const exact = all.filter(({container}) => container.name === name);
  const isId = /^[\da-f]{12,}$/.test(name);
  return exact.length > 0
    ? exact
    : all.filter(({container}) => container.name.startsWith(`${name}.`) || (isId && container.id?.startsWith(name)));
}
