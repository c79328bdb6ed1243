// What Cilium's agent shows of one node. A part is undefined when no dump shows it: unknown, which is not empty.

import type {Address, Prefix} from '../../base/address.ts';
import type {Place} from '../../base/problem.ts';
import type {CiliumRule} from '../cilium-policy.ts';
import type {PolicyDirection} from '../network-policy.ts';
import type {Setting, Tuple} from '../node.ts';

/** One map or list. If it is `whole`, what it lacks does not exist. `place` is where its dump begins. */
export type Table<Row> = {readonly all: Row[]; whole: boolean; readonly place: Place};

/** `protocol` is 0 for any, as in all versions before 1.17. */
export type ServiceAddress = {readonly address: Address; readonly port: number; readonly protocol: number};

export type Slot = {
  /** From 1. */
  readonly slot: number;
  /** Undefined where the slot names a backend that the map of backends lacks. */
  readonly backend?: {readonly address: Address; readonly port: number};
  /** Where the dump shows it: `active`, `terminating`, `quarantined` or `maintenance`. */
  readonly state?: string;
  readonly place: Place;
};

/** A frontend of `bpf lb list`, or of `service list`. A NodePort on every address has `0.0.0.0` or `::`. */
export type Frontend = ServiceAddress & {
  /** `/i`: the view from inside the cluster, of a Service with a Local policy. */
  readonly internal: boolean;
  /** The Service's ID, which is also its RevNAT id. */
  id: number;
  /** As printed: the type (`ClusterIP`, `NodePort`, …), `Local`, `InternalLocal`, `two-scopes`, `non-routable`, `dsr`, … */
  flags: readonly string[];
  /** How many slots are in use, from `--frontends`. Those beyond it are quarantined or left over. */
  count?: number;
  /** `namespace/name`, which only the JSON of `service list` shows. */
  service?: string;
  /** In the order of their numbers. */
  readonly slots: Slot[];
  /** Of slot 0, which has the flags. If that line is missing, of another, and `flags` is empty. */
  place: Place;
};

/** From `bpf lb list --backends`, which prints no port. */
export type BackendEntry = {
  readonly id: number;
  readonly address: Address;
  readonly port?: number;
  readonly place: Place;
};

export type ReverseNat = {readonly id: number; readonly address: Address; readonly port: number; readonly place: Place};

export type SourceRange = {readonly id: number; readonly prefix: Prefix; readonly place: Place};

/** `tuple` runs from the client, whatever the kind. That of `SVC` ends at the frontend, the others at the backend. */
export type CtEntry = {
  readonly protocol: number;
  readonly kind: 'SVC' | 'OUT' | 'IN';
  readonly tuple: Tuple;
  /** It only lets ICMP errors through. */
  readonly related: boolean;
  /** `RxClosing`, `TxClosing`, `SeenNonSyn`, `NodePort`, `LBLoopback`, `DSRInternal`, `FromTunnel`, `ProxyRedirect`, … */
  readonly flags: readonly string[];
  /** TCP's flags, of all packets so far. */
  readonly rxFlags: number;
  readonly txFlags: number;
  /** These three are 0 for none. */
  readonly revNat: number;
  readonly sourceIdentity: number;
  readonly backendId: number;
  readonly place: Place;
};

/** `OUT` gives a packet the source `to`; `IN` gives it that destination. */
export type NatEntry = {
  readonly protocol: number;
  readonly kind: 'OUT' | 'IN';
  readonly tuple: Tuple;
  readonly to: {readonly address: Address; readonly port: number};
  readonly place: Place;
};

export type IpcacheEntry = {
  readonly prefix: Prefix;
  readonly identity: number;
  /** The node that has it. Undefined for `0.0.0.0`. */
  readonly tunnelEndpoint?: Address;
  /** 0 for none. */
  readonly encryptKey: number;
  /** `hastunnel`, `skiptunnel`, `ipv6tunnel`, `remotecluster` */
  readonly flags: readonly string[];
  readonly place: Place;
};

/** `range` is the first address of a node's pod range. The map does not say how long that is. */
export type TunnelEntry = {readonly range: Address; readonly node: Address; readonly place: Place};

/** A line of `bpf endpoint list`: an address to which the node delivers. One of the node's own has no `id`. */
export type LocalAddress = {
  readonly address: Address;
  readonly id?: number;
  readonly identity?: number;
  readonly ifindex?: number;
  /** The pod's, and that of its `lxc*` device. */
  readonly mac?: string;
  readonly nodeMac?: string;
  readonly place: Place;
};

/** `audit` reports what it would drop, and lets it pass. */
export type Enforcement = 'enabled' | 'disabled' | 'audit';

/** What all dumps say of an endpoint: a pod, the node itself (identity 1), or the health check's (4). */
export type CiliumEndpoint = {
  readonly id: number;
  readonly addresses: Address[];
  identity?: number;
  labels?: readonly string[];
  enforcement?: Readonly<Record<PolicyDirection, Enforcement>>;
  /** `ready`, `regenerating`, `waiting-for-identity`, … */
  state?: string;
  /** The node's end of its veth, as `lxc936ab28103ec`. */
  device?: string;
  /** `namespace/name` */
  pod?: string;
  place: Place;
};

export type PolicyRow = {
  readonly deny: boolean;
  readonly direction: PolicyDirection;
  /** 0 is any. Undefined where the dump has only `labels`, and no one known identity has just those. */
  identity?: number;
  labels?: string[];
  /** 0 is any. */
  readonly protocol: number;
  /** 0 to 65535 for any. Of ICMP, the type. */
  readonly ports: {readonly from: number; readonly to: number};
  /** How many bits of protocol and port it fixes, from 0 to 24. */
  readonly prefixLength: number;
  /** 0 unless it hands the packet to a proxy. */
  readonly proxyPort: number;
  /** The kind of mutual authentication that it asks for. */
  readonly auth?: string;
  readonly packets?: number;
  readonly place: Place;
};

/** Labels are as printed: `k8s:app=web`, `reserved:world`, `cidr:10.0.0.0/8`. */
export type Identity = {readonly id: number; readonly labels: string[]; readonly place: Place};

/** Totals since the map was made. */
export type Metric = {
  readonly reason: string;
  readonly isDrop: boolean;
  readonly direction: PolicyDirection | 'service' | 'unknown';
  readonly packets: number;
  readonly place: Place;
};

/** A line of `node list`. */
export type KnownNode = {
  readonly name: string;
  readonly addresses: readonly Address[];
  readonly podRanges: readonly Prefix[];
  readonly isLocal: boolean;
  readonly place: Place;
};

/** Hubble's text names a pod or a Service in place of its address, and `monitor` shows no client of a socket. */
export type EventEnd = {
  readonly address?: Address;
  /** `namespace/name`, or a DNS name. */
  readonly name?: string;
  readonly port?: number;
  readonly identity?: number;
};

/** What `monitor` or Hubble saw of one packet or socket call. Addresses are those after DNAT. */
export type CiliumEvent = {
  readonly from: 'monitor' | 'hubble';
  /** `verdict` is a policy's; `pre-xlate` has the address that a socket asked for, and `post-xlate` the backend. */
  readonly kind: 'drop' | 'verdict' | 'forward' | 'pre-xlate' | 'post-xlate' | 'socket';
  /** Of a drop, as `Policy denied`; of a verdict, `allow`, `deny`, `audit` or `redirect`; else the point, as `to-overlay`. */
  readonly detail: string;
  /** Where Hubble names the node that saw it, which may be another than the one whose file it is. */
  readonly node?: string;
  readonly direction?: PolicyDirection;
  readonly endpoint?: number;
  readonly protocol?: number;
  /** Of the packet, even if that is a reply. */
  readonly src: EventEnd;
  readonly dst: EventEnd;
  readonly isReply?: boolean;
  /** The same for the events of one socket. */
  readonly cookie?: string;
  readonly place: Place;
};

export type CiliumState = {
  /** The first line that shows Cilium to be there. */
  readonly place: Place;
  /** Read these two through `modeOf`. By the labels of `status`, and by the names of `config --all`. */
  readonly status: Map<string, Setting>;
  readonly config: Map<string, Setting>;
  /** The cluster's `cilium-config`, which an agent reads only when it starts. */
  configMap?: ReadonlyMap<string, Setting>;
  /** What the data plane does. */
  lb?: Table<Frontend>;
  /** What the agent means it to do. */
  services?: Table<Frontend>;
  backends?: Table<BackendEntry>;
  reverseNat?: Table<ReverseNat>;
  /** By the `id` of the frontends that have the flag `check source-range`. */
  sourceRanges?: Table<SourceRange>;
  ct?: Table<CtEntry>;
  nat?: Table<NatEntry>;
  ipcache?: Table<IpcacheEntry>;
  tunnels?: Table<TunnelEntry>;
  localAddresses?: Table<LocalAddress>;
  /** By id. */
  readonly endpoints: Map<number, CiliumEndpoint>;
  /** `namespace/name`, from `status --verbose`. */
  readonly podNames: Map<Address, string>;
  /** A dump lists all endpoints. */
  endpointsKnown: boolean;
  /** By the endpoint's id. The host's is empty, and not looked up, unless the host firewall is on. */
  readonly policies: Map<number, Table<PolicyRow>>;
  /** Read it through `identityOf`. */
  readonly identities: Map<number, Identity>;
  /** From `policy get`. */
  rules?: CiliumRule[];
  metrics?: Table<Metric>;
  /** A row of `bpf egress list`. */
  egressGateway?: Place;
  nodes?: Table<KnownNode>;
  /** In the order of each file. Several files may tell of the same packet. */
  events?: CiliumEvent[];
};

export const emptyCilium = (place: Place): CiliumState => ({
  place,
  status: new Map(),
  config: new Map(),
  endpoints: new Map(),
  podNames: new Map(),
  endpointsKnown: false,
  policies: new Map(),
  identities: new Map(),
});
