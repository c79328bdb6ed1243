import {type Address, type Prefix, parseAddress, parsePrefix} from '../../base/address.ts';
import type {Place} from '../../base/place.ts';
import {Proto, protocolNumber} from '../../base/protocols.ts';
import type {KubeNode, KubeObjects, Pod, Service} from '../cluster.ts';
import {type Json, type JsonItem, objectOf, objectsOf, portOf, textOf} from '../json.ts';
import {backendsOf} from './backends.ts';

/** An object in the API's shape. One made from a table or `describe` is flagged `abridged`, and maybe `cut` or `unnamedPorts`. */
export type KubeItem = JsonItem;

type Named = {readonly namespace?: string; readonly name: string; readonly place: Place};

const SERVICE_NAME = 'kubernetes.io/service-name';
const TOPOLOGY_MODE = 'service.kubernetes.io/topology-mode';
const FORMER_TOPOLOGY_MODE = 'service.kubernetes.io/topology-aware-hints';

export const isKubeObject = (item: Json): boolean => 'kind' in item && 'metadata' in item;

/** Joins the objects of all dumps. An object given twice is taken from the fuller dump. */
export function readKubeObjects(items: readonly KubeItem[]): KubeObjects {
  const pods = new Map<string, Pod>();
  const services = new Map<string, Service>();
  const nodes = new Map<string, KubeNode>();
  const endpoints = new Map<string, KubeItem>();
  const slices = new Map<string, Map<string, KubeItem>>();
  const fullestLast = [...items.filter(item => item.value.abridged), ...items.filter(item => !item.value.abridged)];
  for (const item of fullestLast) {
    const {value, place} = item;
    const metadata = objectOf(value.metadata);
    const name = textOf(metadata.name);
    if (name === undefined) continue;
    const named = {namespace: textOf(metadata.namespace), name, place};
    const key = keyOf(named);
    if (value.kind === 'Pod') pods.set(key, readPod(value, named));
    else if (value.kind === 'Service') services.set(key, readService(value, named));
    else if (value.kind === 'Node') nodes.set(name, readNode(value, named));
    else if (value.kind === 'Endpoints') endpoints.set(key, item);
    else if (value.kind === 'EndpointSlice') {
      const owner = keyOf({...named, name: textOf(objectOf(metadata.labels)[SERVICE_NAME]) ?? name});
      slices.set(owner, (slices.get(owner) ?? new Map()).set(name, item));
    }
  }
  for (const table of [pods, services] as Map<string, Named>[]) dropUnqualifiedTwins(table);
  for (const [key, service] of services) {
    const sliced = [...((slices.get(key) ?? slices.get(`/${service.name}`))?.values() ?? [])];
    service.backends = backendsOf(service, sliced, endpoints.get(key) ?? endpoints.get(`/${service.name}`));
  }
  const nodeList = [...nodes.values()];
  return {pods: markHostNetwork([...pods.values()], nodeList), services: [...services.values()], nodes: nodeList};
}

const keyOf = ({namespace, name}: Named): string => `${namespace ?? ''}/${name}`;

/** A table without -A names no namespace, and may repeat an object of another dump. */
function dropUnqualifiedTwins(table: Map<string, Named>): void {
  const all = [...table.values()];
  if (all.every(({namespace}) => namespace)) return;
  for (const {namespace, name} of all) if (namespace) table.delete(`/${name}`);
}

/** A table does not say hostNetwork, but shows the node's address, which all such pods of the node share. */
function markHostNetwork(pods: readonly Pod[], nodes: readonly KubeNode[]): Pod[] {
  const ofNodes = new Set(nodes.flatMap(node => node.addresses));
  return pods.map(pod => (!pod.hostNetwork && ofNodes.has(pod.addresses[0]) ? {...pod, hostNetwork: true} : pod));
}

function parseEach<T>(parse: (text: string) => T | undefined, values: unknown): T[] {
  const parsed: T[] = [];
  for (const value of Array.isArray(values) ? values : [values]) {
    const each = typeof value === 'string' ? parse(value.trim()) : undefined;
    if (each !== undefined) parsed.push(each);
  }
  return parsed;
}
const addressesOf = (values: unknown): Address[] => parseEach(parseAddress, values);
const prefixesOf = (values: unknown): Prefix[] => parseEach(parsePrefix, values);

function readPod(value: Json, {namespace, name, place}: Named): Pod {
  const spec = objectOf(value.spec);
  const status = objectOf(value.status);
  // A finished pod still shows its address, which may be another's by now.
  const finished = status.phase === 'Succeeded' || status.phase === 'Failed';
  const addresses = finished
    ? []
    : addressesOf(status.podIPs ? objectsOf(status.podIPs).map(each => each.ip) : status.podIP);
  return {namespace, name, node: textOf(spec.nodeName), addresses, hostNetwork: spec.hostNetwork === true, place};
}

function readService(value: Json, {namespace, name, place}: Named): Service {
  const spec = objectOf(value.spec);
  const ingress = objectsOf(objectOf(objectOf(value.status).loadBalancer).ingress);
  const annotations = objectOf(objectOf(value.metadata).annotations);
  const annotated = annotations['service.beta.kubernetes.io/load-balancer-source-ranges'];
  const mode = annotations[TOPOLOGY_MODE] ?? annotations[FORMER_TOPOLOGY_MODE];
  return {
    namespace,
    name,
    type: textOf(spec.type) ?? 'ClusterIP',
    clusterIps: addressesOf(spec.clusterIPs ?? spec.clusterIP),
    externalIps: addressesOf(spec.externalIPs),
    // A balancer in Proxy mode sends to the node's address, so kube-proxy writes no rule for its own.
    loadBalancerIps: addressesOf(ingress.filter(each => each.ipMode !== 'Proxy').map(each => each.ip)),
    sourceRanges: prefixesOf(spec.loadBalancerSourceRanges ?? textOf(annotated)?.split(',')),
    ports: objectsOf(spec.ports).flatMap(each => {
      const port = portOf(each.port);
      const protocol = protocolNumber(textOf(each.protocol) ?? '') ?? Proto.Tcp;
      return port ? {name: textOf(each.name) ?? '', protocol, port, nodePort: portOf(each.nodePort)} : [];
    }),
    externalPolicy: spec.externalTrafficPolicy === 'Local' ? 'Local' : 'Cluster',
    internalPolicy: spec.internalTrafficPolicy === 'Local' ? 'Local' : 'Cluster',
    prefersNear: typeof spec.trafficDistribution === 'string' || /^auto$/i.test(textOf(mode) ?? ''),
    hasSelector: spec.selector !== undefined && spec.selector !== null,
    abridged: value.abridged === true,
    backends: undefined,
    place,
  };
}

function readNode(value: Json, {name, place}: Named): KubeNode {
  const spec = objectOf(value.spec);
  const backend = textOf(objectOf(objectOf(value.metadata).annotations)['flannel.alpha.coreos.com/backend-data']);
  const listed = objectsOf(objectOf(value.status).addresses);
  const internalFirst = listed.toSorted((a, b) => Number(b.type === 'InternalIP') - Number(a.type === 'InternalIP'));
  return {
    name,
    addresses: [...new Set(addressesOf(internalFirst.map(each => each.address)))],
    podRanges: prefixesOf(spec.podCIDRs ?? spec.podCIDR),
    zone: textOf(objectOf(objectOf(value.metadata).labels)['topology.kubernetes.io/zone']),
    vtepMac: /"VtepMAC": ?"([\da-f:]{17})"/.exec(backend ?? '')?.[1],
    place,
  };
}
