import type {Address, Family, Prefix} from '../base/address.ts';
import type {Place} from '../base/problem.ts';
import type {CiliumState} from './cilium/state.ts';
import type {Listing, WireGuardDevice, XfrmPolicy, XfrmState} from './ciphers.ts';
import type {ConntrackTable} from './conntrack.ts';
import type {Containers} from './containers.ts';
import type {FirewalldZone, UfwRule} from './firewall.ts';
import type {Ovn} from './ovn/rows.ts';
import type {Ovs} from './ovs.ts';
import type {Ruleset} from './rule.ts';

// Whatever is optional here is undefined when no dump shows it: unknown, which is not the same as empty or off.

export type InterfaceAddress = {
  readonly prefix: Prefix;
  readonly scope: 'global' | 'link' | 'host';
  readonly secondary: boolean;
  /** The kernel makes no route to its subnet. */
  readonly noPrefixRoute?: boolean;
  readonly place: Place;
};

export type TunnelDevice = {
  readonly kind: 'vxlan' | 'geneve' | 'ipip' | 'gre';
  readonly vni?: number;
  readonly port?: number;
  readonly local?: Address;
  readonly remote?: Address;
  /** The interface that it is bound to. */
  readonly device?: string;
  readonly ttl?: number;
};

export type Switch = {readonly on: boolean; readonly place: Place};

/** The options of a bridge's port, from `ip -d link` or `bridge -d link`. */
export type BridgePort = {
  /** `forwarding`, `disabled`, `blocking`, `listening` or `learning`. */
  state?: Setting;
  isolated?: Switch;
  locked?: Switch;
  /** It gets no broadcasts, or no frames for a MAC that the bridge has not learned. */
  unflooded?: Switch;
};

/** A qdisc. Its counts are of packets, since it was made, and only `tc -s` shows them. */
export type Queue = {
  readonly kind: string;
  /** `root`, or as in `parent 1:10`. */
  readonly parent: string;
  /** As tc prints them: `limit 1000 delay 20ms loss 1%`. */
  readonly options: string;
  /** The share that netem drops at random, from 0 to 1. Its other models of loss are only in `options`. */
  readonly loss?: number;
  readonly delayMs?: number;
  sent?: number;
  dropped?: number;
  overlimits?: number;
  backlog?: number;
  readonly place: Place;
};

/** Packets since the device was made. `place` is the first line with a count above 0, if there is one. */
export type LinkCounters = {
  readonly rxDropped: number;
  readonly txDropped: number;
  readonly rxErrors: number;
  readonly txErrors: number;
  readonly place: Place;
};

export type Interface = {
  readonly name: string;
  readonly place: Place;
  index?: number;
  mac?: string;
  mtu?: number;
  up?: boolean;
  carrier?: boolean;
  qdisc?: string;
  queues?: Queue[];
  counters?: LinkCounters;
  promiscuous?: boolean;
  /** As `ip -d` names it (`bridge`, `veth`, `dummy`, `vxlan`, `wireguard`), or as the other dumps imply. */
  kind?: string;
  /** The bridge, bond or VRF that it is a port of. */
  master?: string;
  /** What follows the `@` of its name: for a VLAN, the device that carries it. */
  parent?: string;
  /** `link-netnsid` or `link-netns`: what the node calls the namespace that holds the device's other end. */
  linkNamespace?: string;
  /** The other end of a veth, where the dumps of both namespaces agree on it. */
  peer?: {readonly node: string; readonly interface: string; readonly mac?: string; readonly addresses: Address[]};
  /** The other namespace that has a tunnel's socket, or the parent of a macvlan or ipvlan. */
  lower?: {readonly node: string; readonly interface?: string; readonly addresses?: readonly Address[]};
  hairpin?: Switch;
  bridgePort?: BridgePort;
  filtersVlans?: boolean;
  /** The `if_id` of an xfrm interface. */
  interfaceId?: number;
  /** The tag of a VLAN's frames. */
  vlan?: number;
  /** The line which shows that this port of a bond only stands by. */
  standby?: Place;
  /** A bond's `all_slaves_active`. */
  hearsAllPorts?: boolean;
  /** The routing table of a VRF. */
  vrfTable?: string;
  /** A bridge's own `nf_call_iptables` and `nf_call_ip6tables`. */
  callsNetfilter?: Readonly<Record<Family, Switch>>;
  /** From `ip -d`, or implied by `link/ipip` or an FDB entry with `dst`. */
  tunnel?: TunnelDevice;
  readonly addresses: InterfaceAddress[];
};

/** A device of another namespace, whose `lower` is this one. */
export type Guest = {readonly node: string; readonly device: Interface};

export type NextHop = {
  readonly via?: Address;
  readonly device?: string;
  readonly weight: number;
  /** Routing passes over a dead hop. It still takes one whose link is down. */
  readonly dead?: boolean;
  readonly linkDown?: boolean;
  /** The kind of its lightweight tunnel: `ip`, `mpls`, `seg6`, … */
  readonly encap?: string;
};

/** `disputedBy` is the line of another dump of the node that says otherwise. */
export type Disputable = {readonly place: Place; disputedBy?: Place};

export type Route = Disputable & {
  readonly prefix: Prefix;
  /** `main`, `local`, `default`, or another name or number. */
  readonly table: string;
  /** `unicast`, `local`, `broadcast`, `multicast`, `anycast`, `blackhole`, `unreachable`, `prohibit` or `throw`. */
  readonly type: string;
  readonly nextHops: readonly NextHop[];
  readonly source?: Address;
  readonly metric: number;
  /** Who made it, if not a plain `ip route add`: `kernel`, `bird`, `ra`, … */
  readonly protocol?: string;
  /** Among IPv6 routes of one metric: 1 for high, -1 for low. */
  readonly preference?: number;
  /** It is only for packets from this prefix, or with this type of service. */
  readonly from?: Prefix;
  readonly tos?: number;
  readonly mtu?: number;
};

/** A line of `ip rule`. */
export type RoutingRule = Disputable & {
  readonly priority: number;
  /** Undefined when the dump does not tell. */
  readonly family?: Family;
  readonly not: boolean;
  readonly from?: Prefix;
  readonly to?: Prefix;
  readonly mark?: {readonly value: number; readonly mask: number};
  readonly iif?: string;
  readonly oif?: string;
  readonly protocol?: number;
  readonly tos?: number;
  readonly uids?: {readonly from: number; readonly to: number};
  /** It is for packets in a VRF, and leads to that VRF's table. */
  readonly forVrf?: boolean;
  readonly sport?: {readonly from: number; readonly to: number};
  readonly dport?: {readonly from: number; readonly to: number};
  /** Selectors that are not modelled, such as `tun_id`. */
  readonly unmodelled?: string;
  readonly action: 'lookup' | 'goto' | 'nop' | 'blackhole' | 'unreachable' | 'prohibit';
  /** The table, or the priority to go to. */
  readonly target?: string;
  readonly suppressPrefixLength?: number;
};

export type Neighbour = {
  readonly address: Address;
  readonly device?: string;
  readonly mac?: string;
  /** `REACHABLE`, `PERMANENT`, `FAILED`, … */
  readonly state: string;
  readonly place: Place;
};

export type FdbEntry = {
  readonly mac: string;
  readonly device?: string;
  /** The other end of a tunnel. */
  readonly remote?: Address;
  readonly master?: string;
  readonly permanent: boolean;
  readonly place: Place;
};

export type RealServer = {
  readonly address: Address;
  readonly port: number;
  readonly method: 'nat' | 'route' | 'tunnel';
  readonly weight: number;
  readonly place: Place;
};

export type VirtualService = Disputable & {
  readonly protocol: number;
  /** Where `ipvsadm` printed a name that nothing resolves, `named` is set and this is the name. */
  readonly address: Address;
  readonly named?: boolean;
  readonly port: number;
  readonly firewallMark?: number;
  readonly scheduler: string;
  readonly persistentSeconds?: number;
  readonly servers: RealServer[];
};

/** The ports of an ICMP echo are both its identifier. */
export type Tuple = {readonly src: Address; readonly sport: number; readonly dst: Address; readonly dport: number};

export type IpvsConnection = {
  readonly protocol: number;
  readonly state: string;
  /** From the client to the virtual address. */
  readonly original: Tuple;
  readonly server: {readonly address: Address; readonly port: number};
  readonly place: Place;
};

/** `address` is `*` for any of either family, and `port` null for any. */
export type SocketEnd = {readonly address: Address; readonly port: number | null; readonly device?: string};

export type Socket = {
  readonly protocol?: number;
  /** As ss prints it: `LISTEN`, `UNCONN`, `ESTAB`, … */
  readonly state?: string;
  readonly local: SocketEnd;
  readonly peer: SocketEnd;
  /** In bytes. Of a TCP listener: the connections that wait to be accepted, and how many may. */
  readonly receiveQueue: number;
  readonly sendQueue: number;
  process?: string;
  /** Packets that it had no room for, from `ss -m`. */
  dropped?: number;
  readonly place: Place;
};

export type Setting = {readonly value: string; readonly place: Place};

/** A packet that the kernel's log tells of. */
export type KernelMessage = {
  readonly kind: 'martian' | 'bad-checksum' | 'conntrack-full' | 'trace';
  readonly src?: Address;
  readonly dst?: Address;
  readonly text: string;
  readonly place: Place;
};

/** An eBPF program or a tc action. Without a `device` or `side` it may be on any. */
export type Program = {
  readonly name?: string;
  readonly device?: string;
  readonly side?: 'in' | 'out';
  readonly place: Place;
};

/** One network namespace: a machine's own, or that of a pod or container on it. */
export type NodeState = {
  readonly name: string;
  /** The machine, whose clock it shares. Its own namespace has the same name. */
  host: string;
  guests?: Guest[];
  /** `collect` or `live` asked it for every dump. That only spares advice: no verdict rests on it. */
  collected?: boolean;
  readonly interfaces: Map<string, Interface>;
  /** The dump listed every interface with its addresses, so an address that is not there is not the node's. */
  allAddressesKnown: boolean;
  routes?: Route[];
  /** `all` after `ip route show table all`; `main` after `ip route` or `route`; `some` if that was cut. */
  routesKnown?: 'all' | 'main' | 'some';
  /** The tables that a dump shows in full, as `4 main` or `6 100`; `4 all` stands for every IPv4 table. */
  readonly wholeRouteTables: Set<string>;
  routingRules?: RoutingRule[];
  neighbours?: Neighbour[];
  fdb?: FdbEntry[];
  /** A dump lists them all, so an entry that is not there does not exist. */
  neighboursKnown?: boolean;
  fdbKnown?: boolean;
  /** By the name that `sysctl` prints: `net.ipv4.conf.flannel/1.rp_filter`. */
  readonly sysctls: Map<string, Setting>;
  /** A listing that would have shown the `net.bridge` settings has none, so br_netfilter is not loaded. */
  bridgeNetfilterAbsent?: Place;
  /** Sums over all CPUs from `conntrack -S`, as `conntrack.insert_failed`, and `nstat` counters by their own names. */
  readonly counters: Map<string, Setting>;
  rules: Ruleset;
  ipvs?: VirtualService[];
  ipvsPartial?: boolean;
  ipvsConnections?: IpvsConnection[];
  ipvsTimeouts?: {readonly tcp: number; readonly tcpFin: number; readonly udp: number; readonly place: Place};
  wireguard?: WireGuardDevice[];
  xfrmPolicies?: Listing<XfrmPolicy>;
  xfrmStates?: Listing<XfrmState>;
  cilium?: CiliumState;
  conntrack?: ConntrackTable;
  sockets?: Socket[];
  containers?: Containers;
  /** All of the input's, since their dumps may be taken anywhere. */
  ovn?: Ovn;
  ovs?: Ovs;
  ufwRules?: UfwRule[];
  firewalldZones?: FirewalldZone[];
  readonly programs: Program[];
  readonly kernelLog: KernelMessage[];
};

export const emptyNode = (name: string, host = name): NodeState => ({
  name,
  host,
  interfaces: new Map(),
  allAddressesKnown: false,
  wholeRouteTables: new Set(),
  sysctls: new Map(),
  counters: new Map(),
  rules: {tables: [], ipsets: new Map(), completeFamilies: []},
  programs: [],
  kernelLog: [],
});
