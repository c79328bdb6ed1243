import type {Address, Prefix} from '../base/address.ts';
import type {Place} from '../base/place.ts';
import type {NodeState} from './node.ts';

export type Pod = {
  /** Undefined in a table printed without -A. */
  readonly namespace?: string;
  readonly name: string;
  readonly node?: string;
  readonly addresses: readonly Address[];
  readonly hostNetwork: boolean;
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
  readonly place: Place;
};

export type Service = {
  readonly namespace?: string;
  readonly name: string;
  readonly type: string;
  /** Empty for a headless Service. */
  readonly clusterIps: readonly Address[];
  readonly externalIps: readonly Address[];
  readonly loadBalancerIps: readonly Address[];
  readonly sourceRanges: readonly Prefix[];
  readonly ports: readonly ServicePort[];
  readonly externalPolicy: 'Cluster' | 'Local';
  readonly internalPolicy: 'Cluster' | 'Local';
  /** It asks for topology-aware routing, by `trafficDistribution` or an annotation. */
  readonly prefersNear: boolean;
  readonly hasSelector: boolean;
  /** From a table, which shows neither policies nor source ranges. */
  readonly abridged: boolean;
  /** Undefined when no Endpoints or EndpointSlice objects were given. */
  backends?: Backend[];
  readonly place: Place;
};

export type KubeNode = {
  readonly name: string;
  readonly addresses: readonly Address[];
  readonly podRanges: readonly Prefix[];
  readonly zone?: string;
  /** From flannel's annotation. */
  readonly vtepMac?: string;
  readonly place: Place;
};

export type KubeObjects = {readonly pods: Pod[]; readonly services: Service[]; readonly nodes: KubeNode[]};

/** Everything that the dumps say. Every node with a capture or a dump has an entry, if an empty one. */
export type Cluster = {readonly nodes: ReadonlyMap<string, NodeState>; readonly objects: KubeObjects};
