import {type Address, type Family, familyOf, type Prefix} from '../base/address.ts';
import {groupBy, memo} from '../base/maps.ts';
import type {Backend, Hidden, KubeObjects, Service, ServicePort} from './cluster.ts';

/** One address and port of a Service. A NodePort has no address. */
export type Frontend = {
  readonly service: Service;
  readonly port: ServicePort;
  readonly as: 'ClusterIP' | 'NodePort' | 'LoadBalancer' | 'external IP';
  readonly family: Family;
  readonly address: Address | undefined;
  readonly number: number;
};

/** A Service is offered only in the families in which it has a ClusterIP, so a headless one nowhere. */
function frontendsOfService(service: Service): Frontend[] {
  const unsure = service.hidden.includes('addresses');
  const families: Family[] = unsure && service.clusterIps.length === 0 ? [4, 6] : service.clusterIps.map(familyOf);
  const ways = [
    ['ClusterIP', service.clusterIps],
    ['external IP', service.externalIps],
    ['LoadBalancer', service.loadBalancerIps],
  ] as const;
  const found: Frontend[] = [];
  for (const port of service.ports) {
    for (const [as, addresses] of ways)
      for (const address of addresses)
        if (unsure || families.includes(familyOf(address)))
          found.push({service, port, as, family: familyOf(address), address, number: port.port});
    if (port.nodePort)
      for (const family of families)
        found.push({service, port, as: 'NodePort', family, address: undefined, number: port.nodePort});
  }
  return found;
}

export const frontendsOf = memo(({services}: KubeObjects) => services.flatMap(frontendsOfService));

const byPlace = memo((objects: KubeObjects) =>
  groupBy(frontendsOf(objects), ({port, address, family, number}) => `${port.protocol} ${address ?? family} ${number}`),
);

/** A family in place of an address asks for a node port. */
export const frontendsAt = (objects: KubeObjects, protocol: number, at: Address | Family, port: number): Frontend[] =>
  byPlace(objects).get(`${protocol} ${at} ${port}`) ?? [];

/** Nothing keeps two Services from claiming one external address and port. kube-proxy then serves either. */
export const hasRival = (objects: KubeObjects, {service, port, address, family, number}: Frontend): boolean =>
  frontendsAt(objects, port.protocol, address ?? family, number).some(other => other.service !== service);

/** The source ranges that kube-proxy enforces there. With none of the address's family, it admits everyone. */
export const rangesOf = ({service, as, family}: Frontend): Prefix[] =>
  as === 'LoadBalancer' ? service.sourceRanges.filter(range => familyOf(range.address) === family) : [];

// Which endpoints kube-proxy uses, as in its pkg/proxy/topology.go and endpointslicecache.go.

/** Where kube-proxy runs, and how it departs from what version 1.34 does with the objects as they are given. */
export type KubeProxy = {
  readonly node: string;
  readonly zone?: string;
  readonly policy?: 'Cluster' | 'Local';
  readonly ignores?: 'node hints' | 'hints' | 'draining' | 'proxy-name';
};

export type EndpointUse = {
  /** For a new client from outside the cluster's pods. Under a Local external policy, pods get those of Cluster. */
  readonly endpoints: readonly Backend[];
  readonly local: boolean;
  /** The objects show that it has no usable endpoint at all, or none on this node where it needs one. */
  readonly lacks?: 'any' | 'local';
  /** The objects show that it has some to use here. Where they hide too much, neither this nor `lacks` is set. */
  readonly hasSome: boolean;
};

export const policyFieldOf = ({as}: Frontend) => (as === 'ClusterIP' ? 'internalPolicy' : 'externalPolicy');

/** All that are listed for the port and family, whatever their state. */
export const backendsOf = ({service, port, family}: Frontend): Backend[] =>
  service.backends?.filter(
    ({portName, protocol, address}) =>
      portName === port.name && protocol === port.protocol && familyOf(address) === family,
  ) ?? [];

function inService(backends: readonly Backend[], {ignores}: KubeProxy): Backend[] {
  const ready = backends.filter(backend => backend.ready);
  return ready.length > 0 || ignores === 'draining' ? ready : backends.filter(backend => backend.draining);
}

/** Hints of a kind count only if every ready endpoint has them, and one is for this node. */
function hinted(usable: Backend[], {node, zone = '', ignores}: KubeProxy): Backend[] {
  const hintedFor = (kind: 'nodes' | 'zones', name: string): Backend[] | undefined => {
    if (!usable.every(({ready, hints}) => ready && hints?.[kind].length)) return undefined;
    const near = usable.filter(({hints}) => hints?.[kind].includes(name));
    return near.length > 0 ? near : undefined;
  };
  if (ignores === 'hints') return usable;
  return (ignores === 'node hints' ? undefined : hintedFor('nodes', node)) ?? hintedFor('zones', zone) ?? usable;
}

/** Undefined if kube-proxy does not serve the Service, or the input does not show its endpoints of that family. */
export function endpointsUsed(frontend: Frontend, proxy: KubeProxy): EndpointUse | undefined {
  const {service, family} = frontend;
  if (service.ignoredFor || !service.backendFamilies.includes(family)) return undefined;
  const hides = (field: Hidden): boolean => service.hidden.includes(field);
  const watched = backendsOf(frontend).filter(({ignoredFor}) => !ignoredFor || ignoredFor === proxy.ignores);
  const anywhere = inService(watched, proxy);
  const local = (proxy.policy ?? service[policyFieldOf(frontend)]) === 'Local';
  const onNode = ({node}: Backend): boolean => node === proxy.node;
  const endpoints = local ? inService(watched.filter(onNode), proxy) : hinted(anywhere, proxy);
  if (service.disputed) return {endpoints, local, hasSome: false};
  if (endpoints.length > 0) return {endpoints, local, hasSome: !hides('readiness') && !hides(policyFieldOf(frontend))};
  const lacks = anywhere.length === 0 ? 'any' : hides('nodes') ? undefined : 'local';
  return {endpoints, local, hasSome: false, lacks};
}
