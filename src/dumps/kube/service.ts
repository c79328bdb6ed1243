import type {Hidden, Service} from '../../model/cluster.ts';
import {type Json, objectOf, objectsOf, portOf, textOf, textsOf} from '../json.ts';
import {annotationsOf, ignoringLabelOf, type KubeItem, nameOf, namespaceOf} from './item.ts';
import {addressesOf, prefixesOf, protocolOf} from './values.ts';

export const SOURCE_RANGES = 'service.beta.kubernetes.io/load-balancer-source-ranges';
export const TOPOLOGY_MODES = ['service.kubernetes.io/topology-mode', 'service.kubernetes.io/topology-aware-hints'];

const DEFAULT_AFFINITY_SECONDS = 10_800;

/** A Service as it is written, before the API server has filled it in. */
export function isManifest({value}: KubeItem): boolean {
  if (value.kind !== 'Service') return false;
  const {type, clusterIP, clusterIPs} = objectOf(value.spec);
  return type !== 'ExternalName' && !clusterIP && textsOf(clusterIPs).length === 0;
}

function affinityOf({sessionAffinity, sessionAffinityConfig}: Json): number | undefined {
  if (sessionAffinity !== 'ClientIP') return undefined;
  return portOf(objectOf(objectOf(sessionAffinityConfig).clientIP).timeoutSeconds) ?? DEFAULT_AFFINITY_SECONDS;
}

/** Without its endpoints. */
export function readService(item: KubeItem): Service {
  const {value, place} = item;
  const spec = objectOf(value.spec);
  const type = textOf(spec.type) ?? 'ClusterIP';
  const ingress = objectsOf(objectOf(objectOf(value.status).loadBalancer).ingress);
  const annotations = annotationsOf(value);
  const listedIps = spec.clusterIPs ? textsOf(spec.clusterIPs) : [spec.clusterIP];
  const headless = listedIps[0] === 'None';
  const hasNoAddress = headless || type === 'ExternalName';
  // Before hints, kube-proxy chose by the labels of the endpoints' nodes that topologyKeys named.
  const hasKeys = textsOf(spec.topologyKeys).length > 0;
  const hidden: Hidden[] = [...(item.hidden ?? [])].filter(field => field !== 'addresses' || !hasNoAddress);
  if (isManifest(item)) hidden.push('addresses', 'healthCheckPort');
  if (hasKeys) hidden.push('hints');
  return {
    namespace: namespaceOf(value),
    name: nameOf(value) ?? '',
    type,
    headless,
    clusterIps: hasNoAddress ? [] : addressesOf(listedIps),
    externalIps: addressesOf(spec.externalIPs),
    // A balancer in Proxy mode sends to the node's address, so kube-proxy writes no rule for its own.
    loadBalancerIps: addressesOf(ingress.filter(each => each.ipMode !== 'Proxy').map(each => each.ip)),
    sourceRanges: prefixesOf(spec.loadBalancerSourceRanges),
    annotatedRanges: prefixesOf(textOf(annotations[SOURCE_RANGES])?.split(',')),
    ports: objectsOf(spec.ports).flatMap(each => {
      const port = portOf(each.port);
      const name = textOf(each.name) ?? '';
      return port ? {name, protocol: protocolOf(each), port, nodePort: portOf(each.nodePort)} : [];
    }),
    healthCheckPort: portOf(spec.healthCheckNodePort),
    externalPolicy: spec.externalTrafficPolicy === 'Local' ? 'Local' : 'Cluster',
    internalPolicy: spec.internalTrafficPolicy === 'Local' ? 'Local' : 'Cluster',
    affinitySeconds: affinityOf(spec),
    prefersNear:
      hasKeys ||
      typeof spec.trafficDistribution === 'string' ||
      TOPOLOGY_MODES.some(key => !/^(?:disabled)?$/i.test(textOf(annotations[key]) ?? '')),
    ignoredFor: ignoringLabelOf(value),
    hasSelector: spec.selector !== undefined && spec.selector !== null,
    hidden,
    disputed: item.disputed === true,
    amongAll: Boolean(item.listing),
    backends: undefined,
    backendFamilies: [],
    place,
  };
}
