// The fields of each kind that hopline reads. `collect` saves no others, so no environment variable, argument or
// annotation that may hold a secret. A test fails if a reader touches a field that is not here.
import {CONFIG_KEYS} from '../../model/cilium/mode.ts';
import type {Json} from '../json.ts';
import {OVER_CAPACITY} from './backends.ts';
import {HEADLESS, PROXY_NAME, SERVICE_NAME} from './item.ts';
import {FLANNEL_DATA, OS, ZONE} from './node-and-pod.ts';
import {SOURCE_RANGES, TOPOLOGY_MODES} from './service.ts';

/** A whole value, or some of an object's. It applies to each element of a list. */
export type Fields = true | {readonly [name: string]: Fields};

const whole = (...names: string[]): Record<string, Fields> => Object.fromEntries(names.map(name => [name, true]));
const NAME = whole('name', 'namespace');
const IDENTITY = {...NAME, resourceVersion: true} as const;
const TARGET = {kind: true, ...NAME} as const;
const ADDRESS = {...whole('ip', 'nodeName'), targetRef: TARGET};

/** A rule for HTTP may hold a header's secret value, so of `toPorts` only the ports are kept. */
const CILIUM_RULE = {
  ...whole(
    ...['Endpoints', 'Entities', 'CIDR', 'CIDRSet', 'Requires', 'Nodes', 'Groups'].flatMap(peers => [
      `from${peers}`,
      `to${peers}`,
    ]),
    ...['toFQDNs', 'toServices', 'icmps'],
  ),
  toPorts: whole('ports'),
};
const CILIUM_SPEC = {
  ...whole('endpointSelector', 'enableDefaultDeny'),
  ...Object.fromEntries(['ingress', 'ingressDeny', 'egress', 'egressDeny'].map(list => [list, CILIUM_RULE])),
};
const CILIUM_POLICY = {metadata: IDENTITY, spec: CILIUM_SPEC, specs: CILIUM_SPEC};

export const FIELDS = {
  Node: {
    metadata: {...IDENTITY, labels: whole(ZONE, OS), annotations: whole(FLANNEL_DATA)},
    spec: whole('podCIDR', 'podCIDRs'),
    status: {addresses: true, nodeInfo: whole('operatingSystem')},
  },
  Service: {
    metadata: {...IDENTITY, labels: whole(PROXY_NAME, HEADLESS), annotations: whole(SOURCE_RANGES, ...TOPOLOGY_MODES)},
    spec: whole(
      ...['type', 'clusterIP', 'clusterIPs', 'externalIPs', 'ports', 'healthCheckNodePort', 'selector'],
      ...['externalTrafficPolicy', 'internalTrafficPolicy', 'trafficDistribution', 'topologyKeys'],
      ...['sessionAffinity', 'sessionAffinityConfig', 'loadBalancerSourceRanges'],
    ),
    status: {loadBalancer: {ingress: whole('ip', 'ipMode')}},
  },
  EndpointSlice: {
    metadata: {...IDENTITY, labels: whole(SERVICE_NAME, PROXY_NAME, HEADLESS)},
    ...whole('addressType', 'ports'),
    endpoints: {...whole('addresses', 'conditions', 'hints', 'nodeName', 'topology'), targetRef: TARGET},
  },
  Endpoints: {
    metadata: {...IDENTITY, annotations: whole(OVER_CAPACITY)},
    subsets: {addresses: ADDRESS, notReadyAddresses: ADDRESS, ports: true},
  },
  Pod: {
    metadata: {...IDENTITY, deletionTimestamp: true, labels: true},
    spec: {...whole('nodeName', 'hostNetwork'), containers: {ports: whole('name', 'containerPort', 'protocol')}},
    status: whole('phase', 'podIP', 'podIPs'),
  },
  NetworkPolicy: {metadata: IDENTITY, spec: whole('podSelector', 'policyTypes', 'ingress', 'egress')},
  CiliumNetworkPolicy: CILIUM_POLICY,
  CiliumClusterwideNetworkPolicy: CILIUM_POLICY,
  CiliumEndpoint: {
    metadata: IDENTITY,
    status: {id: true, identity: whole('id', 'labels'), networking: whole('addressing', 'node')},
  },
  CiliumIdentity: {metadata: IDENTITY, 'security-labels': true},
  CiliumNode: {metadata: IDENTITY, spec: {addresses: true, ipam: {podCIDRs: true, pools: whole('allocated')}}},
  /** Only the one named `cilium-config`. */
  ConfigMap: {metadata: IDENTITY, data: whole(...CONFIG_KEYS)},
  Namespace: {metadata: {...IDENTITY, labels: true}},
  ServiceCIDR: {metadata: IDENTITY, spec: whole('cidrs')},
} as const satisfies Record<string, Fields>;

export type Kind = keyof typeof FIELDS;

export const isKind = (kind: unknown): kind is Kind => typeof kind === 'string' && Object.hasOwn(FIELDS, kind);

function keep(value: unknown, fields: Fields): unknown {
  if (fields === true || typeof value !== 'object') return value;
  if (value === null) return undefined;
  if (Array.isArray(value)) return value.map(element => keep(element, fields) ?? {});
  const kept = Object.entries(fields).map(([name, inner]) => [name, keep(Reflect.get(value, name), inner)]);
  const present = kept.filter(([, each]) => each !== undefined);
  return present.length > 0 ? Object.fromEntries(present) : undefined;
}

export const fieldsRead = (kind: Kind, value: Json): Json => keep(value, FIELDS[kind]) as Json;
