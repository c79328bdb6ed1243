import {type Address, type Family, familyOf} from '../../base/address.ts';
import type {Place} from '../../base/problem.ts';
import {destinationsOf} from '../../dataplane/walk-node.ts';
import {devicesWith} from '../../model/addresses.ts';
import {type Cluster, objectName, type Service} from '../../model/cluster.ts';
import {frontendsAt} from '../../model/frontends.ts';
import type {NodeState, VirtualService} from '../../model/node.ts';
import {extentOfNat} from '../../model/rule-parts.ts';
import {type Drift, excusesAmong} from './drift.ts';
import {clientsNamedBy, type Entrance, entrancesOf, serviceNamedBy} from './entrances.ts';
import {leftInFlows} from './flow-drift.ts';
import type {Inspection} from './inspection.ts';
import {arrivalBy, uplinkOf} from './probes.ts';

export type Offer = {
  readonly protocol: number;
  readonly family: Family;
  readonly address?: Address;
  readonly port: number;
  readonly place: Place;
  readonly name?: string;
  /** It may be another program's, which --ipvs-exclude-cidrs protects. */
  readonly unbound?: boolean;
};

const USUAL_NODE_PORTS = {from: 30_000, to: 32_767};

const isOffered = ({objects}: Cluster, protocol: number, at: Address | Family, port: number): boolean =>
  frontendsAt(objects, protocol, at, port).length > 0;

/** It leads some client to a translation: a stranger, or one that source ranges admit. */
function isLive(cluster: Cluster, node: NodeState, entrance: Entrance): boolean {
  const {protocol, address, onlyAt, ports, family, table, rule, action} = entrance;
  const uplink = uplinkOf(cluster, node, family);
  const own = onlyAt[0] ?? uplink.address;
  const next = 'chain' in action ? table.chains.get(action.chain)?.rules[0] : undefined;
  return [undefined, next && clientsNamedBy(next)[0]].some(client => {
    const {steps} = destinationsOf(node, arrivalBy(uplink, protocol, address ?? own, ports[0], client), new Set([own]));
    return steps.some(({via}) => via.some(step => step.rule === rule));
  });
}

/** A rule is kube-proxy's if it names a Service, or if most rules beside it are for Services. */
function leftInRules({cluster}: Inspection, node: NodeState): Offer[] {
  const isUnclaimed = ({protocol, address, family, ports}: Entrance): boolean =>
    !isOffered(cluster, protocol, address ?? family, ports[0]);
  return entrancesOf(node).flatMap(list => {
    const unclaimed = list.filter(isUnclaimed);
    return unclaimed.flatMap(entrance => {
      const {protocol, address, ports, family, action, place} = entrance;
      const name = serviceNamedBy(entrance);
      const isProxys = name !== undefined || (unclaimed.length * 2 <= list.length && action.kind !== 'DNAT');
      return isProxys && isLive(cluster, node, entrance)
        ? {protocol, family, address, port: ports[0], place, name}
        : [];
    });
  });
}

function leftInIpvs({cluster, topology}: Inspection, node: NodeState): Offer[] {
  const mayBeProxys = ({named, firewallMark, servers}: VirtualService): boolean =>
    !named && firewallMark === undefined && servers.every(({method}) => method === 'nat');
  const services = (node.ipvs ?? []).filter(mayBeProxys);
  const isOnDummy = (address: Address): boolean[] =>
    devicesWith(node, address).map(name => node.interfaces.get(name)?.kind === 'dummy');
  const isNodes = (address: Address): boolean =>
    topology.ownerOf(address) === node.name || isOnDummy(address).includes(false);
  const dead = services.filter(
    ({protocol, address, port}) =>
      !isOffered(cluster, protocol, address, port) &&
      !(isOffered(cluster, protocol, familyOf(address), port) && (!node.allAddressesKnown || isNodes(address))),
  );
  // A table with no Service in it is some other load balancer's.
  if (dead.length === services.length) return [];
  return dead.flatMap(({protocol, address, port, place}): Offer | [] => {
    const offer = {protocol, family: familyOf(address), port, place};
    if (!isNodes(address)) return {...offer, address, unbound: !isOnDummy(address).includes(true)};
    // Such as the control plane's address, which kube-vip or keepalived puts on the node.
    return port < USUAL_NODE_PORTS.from || port > USUAL_NODE_PORTS.to ? [] : offer;
  });
}

/** A table shows one family and perhaps not every balancer's address, a manifest none, and another copy may differ. */
function mayHave(service: Service, {protocol, family, address, port, name}: Offer): boolean {
  const isNamed = name === objectName(service) || (!service.namespace && name?.endsWith(`/${service.name}`));
  if (name && !isNamed) return false;
  if (service.disputed) return true;
  if (!service.hidden.includes('addresses')) return false;
  const {clusterIps, type, ports} = service;
  const showsFamily = clusterIps.some(each => familyOf(each) === family);
  const hasPort = ports.some(
    each => each.protocol === protocol && port === (address ? each.port : (each.nodePort ?? port)),
  );
  return hasPort && (!showsFamily || (type === 'LoadBalancer' && address !== undefined));
}

/** What a node still offers although no Service does. */
export function* staleServices(
  inspection: Inspection,
  nodes: Iterable<NodeState> = inspection.cluster.nodes.values(),
): Generator<Drift> {
  const {services} = inspection.cluster.objects;
  if (services.length === 0) return;
  const listed = new Set(services.map(objectName));
  const unsure = services.filter(({disputed, hidden}) => disputed || hidden.includes('addresses'));
  for (const node of nodes) {
    yield* leftInFlows(inspection, node);
    const offers = [...leftInRules(inspection, node), ...leftInIpvs(inspection, node)];
    // Every cluster has this Service, so a list without it is a selection.
    const lacksApi = offers.some(({name}) => name === 'default/kubernetes' && !listed.has(name));
    const hasAll = services.some(({amongAll}) => amongAll) && !lacksApi;
    const distinct = new Map(offers.map(offer => [`${offer.protocol} ${offer.address} ${offer.port}`, offer]));
    for (const offer of distinct.values()) {
      const isKnownGone = (hasAll || listed.has(offer.name ?? '')) && !unsure.some(service => mayHave(service, offer));
      const excuses = excusesAmong({excluded: offer.unbound, fragment: extentOfNat(node, offer.family) !== 'whole'});
      if (isKnownGone) yield {kind: 'left-over', node: node.name, offer, excuses};
      else inspection.skip('all services', node);
    }
  }
}
