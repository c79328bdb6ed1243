import {type Address, addressAt, type Family, familyOf, type Prefix} from '../../base/address.ts';
import {memo} from '../../base/maps.ts';
import {addressOfNode} from '../../dataplane/next-stop.ts';
import type {Arrival, RuleStep} from '../../dataplane/walk.ts';
import {type Destinations, destinationsOf} from '../../dataplane/walk-node.ts';
import {hasAddress, interfaceTowards} from '../../model/addresses.ts';
import type {Cluster} from '../../model/cluster.ts';
import {type Frontend, frontendsAt, frontendsOf, rangesOf} from '../../model/frontends.ts';
import type {NodeState} from '../../model/node.ts';
import type {Chain} from '../../model/rule.ts';
import {ownAddresses} from '../../model/topology/owners.ts';
import {entrancesOf} from './entrances.ts';

/** From the ranges for benchmarks (RFC 2544, RFC 5180), which no cluster should use. */
export const STRANGERS: Readonly<Record<Family, Address>> = {4: '198.19.255.9', 6: '2001:2::9'};

/** One at which other hosts can reach it. */
export const hasAddressIn = (node: NodeState, family: Family): boolean =>
  ownAddresses(node).some(address => familyOf(address) === family && !address.startsWith('fe80:'));

export type Uplink = {
  readonly address: Address;
  readonly device: string | undefined;
  readonly own: ReadonlySet<Address>;
};

const uplinksOf = memo((_node: NodeState): Partial<Record<Family, Uplink>> => ({}));

/** Where clients from outside reach a node. Where no dump shows its address, a made-up one stands for it. */
export function uplinkOf(cluster: Cluster, node: NodeState, family: Family): Uplink {
  const uplinks = uplinksOf(node);
  if (uplinks[family]) return uplinks[family];
  const address = addressOfNode(cluster, node, STRANGERS[family]) || STRANGERS[family].replace(/9$/, '1');
  const device = interfaceTowards(node, STRANGERS[family]) ?? interfaceTowards(node, address);
  uplinks[family] = {address, device, own: new Set([address])};
  return uplinks[family];
}

export const arrivalBy = (
  uplink: Uplink,
  protocol: number,
  dst: Address,
  dport: number,
  src = STRANGERS[familyOf(dst)],
): Arrival => ({
  header: {protocol, src, sport: null, dst, dport},
  interface: uplink.device,
});

/** Undefined for a range that holds everyone. */
export const clientIn = ({low, high, length}: Prefix): Address | undefined =>
  length > 0 ? addressAt(high > low + 1n ? high - 1n : low) : undefined;

/** Where a node sends a client of the frontend: by default, one that the source ranges admit. */
export function probe(node: NodeState, uplink: Uplink, frontend: Frontend, client?: Address): Destinations {
  const {port, address = uplink.address, number} = frontend;
  const [range] = rangesOf(frontend);
  return destinationsOf(
    node,
    arrivalBy(uplink, port.protocol, address, number, client ?? (range && clientIn(range))),
    uplink.own,
  );
}

/** The table that a step's rule is in, and its chain there. */
export function tableAndChainOf(node: NodeState, {table: name, chains, rule}: RuleStep) {
  for (const table of node.rules.tables) {
    const chain: Chain | undefined = table.name === name ? table.chains.get(chains[chains.length - 1]) : undefined;
    if (chain?.rules.includes(rule)) return {table, chain};
  }
  return undefined;
}

// At which of its addresses a node serves node ports. --nodeport-addresses decides that, and by default nftables mode
// takes the Node's primary address and the other modes all. No dump shows the flag, so the rules are asked.

const MOST_TRIED = 32;

const knownUplinks = memo((_node: NodeState): Partial<Record<Family, Uplink[]>> => ({}));

function findUplinks(cluster: Cluster, node: NodeState, family: Family): Uplink[] {
  const nodePorts = frontendsOf(cluster.objects).filter(each => each.as === 'NodePort' && each.family === family);
  const numbers = new Set(nodePorts.map(({number}) => number));
  if (numbers.size === 0) return [];
  const usual = uplinkOf(cluster, node, family);
  const uplinkAt = (address: Address): Uplink => ({...usual, address, own: new Set([address])});
  const mayBeOwn = (address: Address): boolean =>
    familyOf(address) === family && (!node.allAddressesKnown || hasAddress(node, address));

  // IPVS has a table entry for each address, and any of them may be out of date.
  const virtual = (node.ipvs ?? []).filter(
    ({protocol, address, port, named}) =>
      !named && numbers.has(port) && frontendsAt(cluster.objects, protocol, address, port).length === 0,
  );
  const inIpvs = [...new Set(virtual.map(({address}) => address))].filter(mayBeOwn);
  if (inIpvs.length > 0) return inIpvs.map(uplinkAt);

  // Rules lead from all addresses to one list, so one address will do.
  const serves = (uplink: Uplink, some = nodePorts): boolean =>
    some.some(each => probe(node, uplink, each).steps.length > 0);
  if (serves(usual, nodePorts.slice(0, MOST_TRIED))) return [usual];
  const entrances = entrancesOf(node).flat();
  const inRules = new Set(entrances.flatMap(({address, ports}) => (address ? [] : ports[0])));
  const sample = nodePorts.filter(({number}) => inRules.has(number)).slice(0, MOST_TRIED);
  const named = entrances.flatMap(({address, onlyAt}) => (address ? [] : onlyAt));
  const candidates = [...new Set([usual.address, ...[...ownAddresses(node), ...named].filter(mayBeOwn)])].map(uplinkAt);
  return [candidates.find(uplink => serves(uplink, sample)) ?? []].flat();
}

/** Empty if it serves none anywhere. */
export function nodePortUplinks(cluster: Cluster, node: NodeState, family: Family): Uplink[] {
  const uplinks = knownUplinks(node);
  uplinks[family] ??= findUplinks(cluster, node, family);
  return uplinks[family];
}
