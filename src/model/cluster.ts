import type {Address, Family, Prefix} from '../base/address.ts';
import {type Place, UserError} from '../base/problem.ts';
import type {CiliumObjects} from './cilium/objects.ts';
import type {CiliumRule} from './cilium-policy.ts';
import type {KubeNamespace, Labels, NetworkPolicy} from './network-policy.ts';
import type {NodeState} from './node.ts';

export type Pod = {
  /** Undefined in a table printed without -A. */
  readonly namespace?: string;
  readonly name: string;
  readonly node?: string;
  readonly addresses: readonly Address[];
  readonly hostNetwork: boolean;
  readonly terminating?: boolean;
  /** A kube-proxy that has not ended and is not being deleted. */
  readonly kubeProxy?: boolean;
  /** Undefined if the input does not show them. */
  readonly labels?: Labels;
  readonly namedPorts?: readonly Pick<ServicePort, 'name' | 'protocol' | 'port'>[];
  readonly place: Place;
};

export type ServicePort = {
  readonly name: string;
  readonly protocol: number;
  readonly port: number;
  readonly nodePort?: number;
};

/** One address and port behind a Service, from its Endpoints or EndpointSlices. */
export type Backend = {
  readonly address: Address;
  readonly port: number;
  readonly portName: string;
  readonly protocol: number;
  readonly ready: boolean;
  /** Terminating but still serving: kube-proxy falls back on these when none is ready. */
  readonly draining: boolean;
  readonly node?: string;
  readonly pod?: string;
  /** Whose traffic topology-aware routing gives it. Only an EndpointSlice has these. */
  readonly hints?: {readonly zones: readonly string[]; readonly nodes: readonly string[]};
  /** The label of its slice that keeps kube-proxy from watching it. */
  readonly ignoredFor?: IgnoringLabel;
  readonly place: Place;
};

/** `service.kubernetes.io/service-proxy-name` and `service.kubernetes.io/headless`. */
export type IgnoringLabel = 'proxy-name' | 'headless';

/** What a table of Services leaves out. Of `addresses`, it may be some or all. */
export const NOT_IN_SERVICE_ROW = [
  'labels',
  'addresses',
  'ipMode',
  'externalPolicy',
  'internalPolicy',
  'sourceRanges',
  'affinity',
  'healthCheckPort',
  'prefersNear',
] as const;
type HiddenOfEndpoints = 'readiness' | 'draining' | 'nodes' | 'hints';

/** What the form in which an object was given leaves out. The field then has its default, which may be wrong. */
export type Hidden = (typeof NOT_IN_SERVICE_ROW)[number] | HiddenOfEndpoints;

export type Service = {
  readonly namespace?: string;
  readonly name: string;
  readonly type: string;
  readonly headless: boolean;
  /** Empty if it is headless or an ExternalName, and in a manifest, since the API server picks them. */
  readonly clusterIps: readonly Address[];
  readonly externalIps: readonly Address[];
  /** Those that packets still have when they reach a node. */
  readonly loadBalancerIps: readonly Address[];
  /** Of both families; see `rangesOf`. */
  readonly sourceRanges: readonly Prefix[];
  /** From the annotation, which only a load balancer reads. */
  readonly annotatedRanges: readonly Prefix[];
  readonly ports: readonly ServicePort[];
  readonly healthCheckPort?: number;
  readonly externalPolicy: 'Cluster' | 'Local';
  readonly internalPolicy: 'Cluster' | 'Local';
  /** For how long a client keeps its endpoint. Undefined without session affinity. */
  readonly affinitySeconds?: number;
  /** It asks for topology-aware routing, by a field or an annotation. */
  readonly prefersNear: boolean;
  /** The label that keeps kube-proxy from watching it. Another proxy may serve it. */
  readonly ignoredFor?: IgnoringLabel;
  readonly hasSelector: boolean;
  readonly hidden: readonly Hidden[];
  /** The input has copies of it, or of its endpoints, that differ. */
  readonly disputed: boolean;
  /** It is from a list of all the cluster's Services. */
  readonly amongAll: boolean;
  /** Undefined if the input does not show them all. What kube-proxy makes of them is `endpointsUsed`. */
  readonly backends?: readonly Backend[];
  /** The families of which `backends` has all. */
  readonly backendFamilies: readonly Family[];
  readonly place: Place;
};

export type KubeNode = {
  readonly name: string;
  readonly addresses: readonly Address[];
  readonly podRanges: readonly Prefix[];
  /** Empty if it has none; undefined if the input does not show its labels. */
  readonly zone?: string;
  /** `linux` or `windows`. */
  readonly os?: string;
  /** From flannel's annotation. */
  readonly vtepMac?: string;
  readonly place: Place;
};

export type KubeObjects = {
  readonly pods: Pod[];
  readonly services: Service[];
  readonly nodes: KubeNode[];
  /** Undefined if the input has none, which does not say that the cluster has none. */
  readonly policies?: readonly NetworkPolicy[];
  /** Of CiliumNetworkPolicy and CiliumClusterwideNetworkPolicy objects. */
  readonly ciliumRules?: readonly CiliumRule[];
  readonly namespaces?: readonly KubeNamespace[];
  readonly cilium?: CiliumObjects;
  /** From ServiceCIDR objects, if the input has any. */
  readonly serviceRanges?: readonly {readonly range: Prefix; readonly place: Place}[];
};

/** Everything that the dumps say. Every node with a capture or a dump has an entry, if an empty one. */
export type Cluster = {readonly nodes: ReadonlyMap<string, NodeState>; readonly objects: KubeObjects};

export const objectName = ({namespace, name}: {namespace?: string; name: string}): string =>
  namespace ? `${namespace}/${name}` : name;

export function requireState({nodes}: Pick<Cluster, 'nodes'>): void {
  if (nodes.size === 0)
    throw new UserError('found no state of a node; save at least `iptables-save`, `ip -d addr` and `ip route`');
}
