import {type Address, addressAt, type Family, familyOf, formatEndpoint} from '../base/address.ts';
import {memo} from '../base/memo.ts';
import {protocolName} from '../base/protocols.ts';
import {objectName} from '../kernel/drop-finding.ts';
import type {Backend, Cluster, Service} from '../state/cluster.ts';
import type {ServiceMatch} from '../state/names.ts';

/** One address and port at which a Service is offered. A NodePort has no address. */
export type Frontend = ServiceMatch & {
  readonly family: Family;
  readonly address: Address | undefined;
  readonly number: number;
};

export const keyOf = (protocol: number, address: Address | undefined, port: number): string =>
  `${protocol} ${address ?? ''} ${port}`;

function frontendsOfService(service: Service): Frontend[] {
  const families = new Set(service.clusterIps.map(familyOf));
  const ways = [
    ['ClusterIP', service.clusterIps],
    ['external IP', service.externalIps],
    ['LoadBalancer', service.loadBalancerIps],
  ] as const;
  const found: Frontend[] = [];
  for (const port of service.ports) {
    for (const [as, addresses] of ways)
      for (const address of addresses)
        if (families.has(familyOf(address)))
          found.push({service, port, as, family: familyOf(address), address, number: port.port});
    if (port.nodePort)
      for (const family of families)
        found.push({service, port, as: 'NodePort', family, address: undefined, number: port.nodePort});
  }
  return found;
}

export const frontendsOf = memo((cluster: Cluster) => cluster.objects.services.flatMap(frontendsOfService));

export const frontendKeysOf = memo(
  (cluster: Cluster) =>
    new Set(frontendsOf(cluster).map(({port, address, number}) => keyOf(port.protocol, address, number))),
);

export const placeName = (protocol: number, address: Address | undefined, port: number): string =>
  `${protocolName(protocol)} ${address ? formatEndpoint(address, port) : `port ${port}`}`;

export const describeFrontend = ({service, port, as, address, number}: Frontend): string =>
  `${placeName(port.protocol, address, number)} (${as} of Service ${objectName(service)})`;

export const backendsOf = ({service, port, family}: Frontend): Backend[] | undefined =>
  service.backends?.filter(
    ({portName, protocol, address}) =>
      portName === port.name && protocol === port.protocol && familyOf(address) === family,
  );

/** Those that are ready or, failing that, those that still serve while they terminate. */
export function inService(backends: readonly Backend[]): Backend[] {
  const ready = backends.filter(backend => backend.ready);
  return ready.length > 0 ? ready : backends.filter(backend => backend.draining);
}

export const rangesOf = ({service, as, family}: Frontend) =>
  as === 'LoadBalancer' ? service.sourceRanges.filter(range => familyOf(range.address) === family) : [];

/** A client that the source ranges admit, if there are any. */
export function admittedClient(frontend: Frontend): Address | undefined {
  const [range] = rangesOf(frontend);
  return range?.length ? addressAt(range.high > range.low + 1n ? range.high - 1n : range.low) : undefined;
}

/** A listing of one namespace says nothing about the Services of the others. */
export const hasAllServices = memo(
  ({objects}: Cluster) => new Set(objects.services.map(({namespace}) => namespace)).size > 1,
);

export const KUBECTL = '`kubectl get nodes,pods,svc,endpointslices -A -o json`';

export const resync = (node: string): string =>
  `If a second look shows the same, read the log of kube-proxy on ${node} and restart it.`;
