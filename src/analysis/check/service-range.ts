// Whether an address lies among the Services' and belongs to none. Few dumps state the range, so it is mostly inferred.

import {
  type Address,
  addressValue,
  type Ends,
  type Family,
  familyOf,
  inRange,
  type Prefix,
  parsePrefix,
} from '../../base/address.ts';
import {groupBy, memo} from '../../base/maps.ts';
import type {Place} from '../../base/problem.ts';
import {hasPorts} from '../../base/protocols.ts';
import {hasAddress, subnetOf} from '../../model/addresses.ts';
import type {KubeObjects, Service} from '../../model/cluster.ts';
import {frontendsOf} from '../../model/frontends.ts';
import type {NodeState} from '../../model/node.ts';
import {extentOfNat} from '../../model/rule-parts.ts';
import type {Topology} from '../../model/topology/topology.ts';
import {type Entrance, entrancesOf} from './entrances.ts';

export type Vacancy =
  /** The address is this Service's, which has no such port. */
  | {readonly service: Service}
  | {
      readonly range: Prefix;
      /** `stated` by a ServiceCIDR; the `span` of the ClusterIPs; or only `near` one of them. */
      readonly known: 'stated' | 'span' | 'near';
      /** The input lists every Service. Otherwise only the node is known not to serve the address. */
      readonly isListed: boolean;
      readonly place: Place;
    };

type Taken = {readonly address: Address; readonly place: Place; readonly service?: Service};
type Allocation = {
  readonly taken: ReadonlyMap<Address, Taken>;
  readonly span?: Prefix;
  readonly near: Map<bigint, Taken>;
};

const BITS = {4: 32, 6: 128};
/** One range holds at most 2^20 addresses, so a wider span is that of several. */
const MOST_HOST_BITS = 20;
const NEAR_HOST_BITS = 8;

const around = (address: Address, hostBits: number): Prefix =>
  parsePrefix(`${address}/${BITS[familyOf(address)] - hostBits}`) as Prefix;

function allocationOf(all: readonly Taken[]): Allocation {
  const values = all.map(({address}) => addressValue(address));
  const hostBits = values.reduce((bits, value) => bits | (value ^ values[0]), 0n).toString(2).length;
  return {
    taken: new Map(all.map(each => [each.address, each])),
    span: all.length > 1 && hostBits <= MOST_HOST_BITS ? around(all[0].address, hostBits) : undefined,
    near: new Map(all.map(each => [around(each.address, NEAR_HOST_BITS).low, each])),
  };
}

const byFamily = (all: readonly Taken[]): Map<Family, Allocation> =>
  new Map([...groupBy(all, ({address}) => familyOf(address))].map(([family, some]) => [family, allocationOf(some)]));

const inObjects = memo(({services}: KubeObjects) =>
  byFamily(services.flatMap(service => service.clusterIps.map(address => ({address, place: service.place, service})))),
);

const isForClusterIp = ({rule, action}: Entrance): boolean =>
  /\bcluster IP$/.test(rule.comment ?? '') || ('chain' in action && /^service-[A-Z\d]{8}-/.test(action.chain));

const inRules = memo((node: NodeState) =>
  byFamily([
    ...entrancesOf(node)
      .flat()
      .flatMap(each => (each.address && isForClusterIp(each) ? {address: each.address, place: each.place} : [])),
    ...['KUBE-CLUSTER-IP', 'KUBE-6-CLUSTER-IP']
      .flatMap(name => node.rules.ipsets.get(name)?.entries ?? [])
      .flatMap(({key: [address], place}) => (typeof address === 'string' ? {address, place} : [])),
  ]),
);

/** A span with pods or nodes in it is that of several ranges. */
const isOneRange = memo(({nodes, pods}: KubeObjects) =>
  memo((span: Prefix) => ![...nodes, ...pods].some(({addresses}) => addresses.some(each => inRange(span, each)))),
);

/** Such as the rest of the subnet, where the Services have a small part of it. */
const isSomeonesElse = (topology: Topology, node: NodeState, address: Address): boolean =>
  !!topology.homeOf(address) || !!subnetOf(node, address) || hasAddress(node, address);

/** For a packet that `node` did not translate. Without all Services or all rules, only a capture can show that. */
export function vacancyAt(
  topology: Topology,
  node: NodeState,
  protocol: number,
  target: Target,
  isSeenLeaving: boolean,
): Vacancy | undefined {
  const {objects} = topology.cluster;
  const [{dst, dport}, family] = [target, familyOf(target.dst)];
  if (topology.serviceAt(protocol, target) || (hasPorts(protocol) && dport === null)) return undefined;
  const listed = inObjects(objects).get(family);
  const service = listed?.taken.get(dst)?.service;
  if (service) return service.disputed || service.ports.length === 0 ? undefined : {service};
  if (isSomeonesElse(topology, node, dst) || frontendAddresses(objects).has(dst)) return undefined;
  const isListed = !!listed && objects.services.some(({amongAll}) => amongAll);
  const served = isListed || extentOfNat(node, family) !== 'whole' ? undefined : inRules(node).get(family);
  const allocation = isListed ? listed : (served ?? (isSeenLeaving ? listed : undefined));
  if (!allocation || allocation.taken.has(dst)) return undefined;
  const {span, near, taken} = allocation;
  if (objects.serviceRanges) {
    const stated = objects.serviceRanges.find(({range}) => inRange(range, dst));
    return stated && {...stated, known: 'stated', isListed};
  }
  const block = around(dst, NEAR_HOST_BITS);
  const neighbour = near.get(block.low);
  const [first] = taken.values();
  if (span && inRange(span, dst) && isOneRange(objects)(span))
    return {range: span, known: 'span', isListed, place: (neighbour ?? first).place};
  return neighbour && {range: block, known: 'near', isListed, place: neighbour.place};
}

type Target = Pick<Ends, 'dst' | 'dport'>;

const frontendAddresses = memo((objects: KubeObjects) => new Set(frontendsOf(objects).map(({address}) => address)));
