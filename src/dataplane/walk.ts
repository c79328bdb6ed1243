import type {Address} from '../base/address.ts';
import type {Place} from '../base/problem.ts';
import type {Cipher, XfrmPolicy} from '../model/ciphers.ts';
import type {RealServer, Route, TunnelDevice, VirtualService} from '../model/node.ts';
import type {Effect, Field, Hook, Match, Operand, Rule, Verdict} from '../model/rule.ts';
import type {BpfNat, CiliumStep} from './cilium/facts.ts';
import type {Drop} from './drops.ts';
import type {Scalar} from './netfilter/fields.ts';
import type {SwitchStep} from './ovs/facts.ts';
import type {Lookup} from './ovs/openflow/passage.ts';
import type {Assumption} from './premises.ts';

/** A packet, as far as rules and routes can tell one from another. */
export type Header = {
  readonly protocol: number;
  /** Empty where no dump tells it. In an Arrival, that asks for the address that the node would choose. */
  readonly src: Address;
  /** Empty only for a tunnel packet whose peer no dump names. */
  readonly dst: Address;
  /** Null when the protocol has none, or when the kernel draws it at random. */
  readonly sport: number | null;
  readonly dport: number | null;
  readonly tcpFlags?: number;
  readonly icmpType?: number;
  readonly icmpCode?: number;
  readonly ttl?: number;
  readonly tos?: number;
  readonly length?: number;
  readonly dontFragment?: boolean;
  /** In an option, a balancer has told the server's node of this translation, for it to undo. */
  readonly directReturn?: NatStep;
};

/** A frame's MACs and VLAN, as far as they are known. */
export type Link = {readonly src?: string; readonly dst?: string; readonly vlan?: number};

/** A Geneve option. Its class and type are missing where no dump of the sender tells them. */
export type TunnelOption = {readonly optionClass?: number; readonly type?: number; readonly value: bigint};

/** The tunnel packet around another. */
export type Envelope = {
  readonly kind: TunnelDevice['kind'] | Cipher;
  readonly outer: Header;
  readonly vni?: number;
  /** No dump of the sender shows the port in `outer`. */
  readonly portAssumed?: boolean;
  /** Of the frame inside, and the options, for a switch that steers by them. */
  readonly link?: Link;
  readonly options?: readonly TunnelOption[];
  readonly innerMac?: string;
  /** The sender's neighbour entry that gave `innerMac`. */
  readonly innerMacFrom?: Place;
  /** Of a cipher: the tunnel packet that it has encrypted, if the packet was in one. */
  readonly holds?: Envelope;
  readonly spi?: number;
  readonly mode?: string;
  /** WireGuard's public keys as the sender has them, which are never shown. */
  readonly keys?: {readonly sender?: string; readonly receiver?: string};
};

/** How a packet comes to a node. */
export type Arrival = {
  readonly header: Header;
  /** The first device it crosses: a bridge's port if known, else the bridge. Null: the node's own. Undefined: to be inferred. */
  readonly interface?: string | null;
  readonly envelope?: Envelope;
  /** Of the outermost frame at `interface`, if a capture shows it and a plane reads it. */
  readonly link?: Link;
  /** A tunnel device of another namespace has made the `envelope`, and this node's socket sends it. */
  readonly bySocket?: boolean;
  /** The gateway that the frame is addressed to, which a bridge on the way switches by. */
  readonly gateway?: Address;
  /** The node before is known not to have given it to IPsec. */
  readonly inClear?: boolean;
  /** Absent for the first packet of a new connection. */
  readonly flow?: {
    readonly state: 'established' | 'related' | 'invalid';
    readonly direction: 'original' | 'reply';
    /** How the first packet went through this node, which fixes the NAT, the IPVS server and the connection mark. */
    readonly opening?: Walk;
  };
};

/** Why a match held or failed. */
export type Reason =
  | {readonly kind: 'match'; readonly match: Match; readonly holds: boolean; readonly assumed: boolean}
  | {
      readonly kind: 'value';
      readonly match: Match & {kind: 'is'};
      readonly holds: boolean;
      readonly field: Field;
      readonly actual: Scalar;
      readonly header: Header;
    }
  | {
      readonly kind: 'lookup';
      readonly table: 'set' | 'map';
      readonly name: string;
      readonly key: readonly Operand[];
      readonly values: readonly (Scalar | null | undefined)[];
      /** Without an `entry`, that is assumed. */
      readonly isIn: boolean;
      readonly entry?: Place;
    };

/** `value` is the mark, TTL, TOS or port that came of it. */
export type Done = {readonly effect: Effect; readonly value?: number | null};

/** A rule that the packet matched, or with `explainMisses` one that it did not. */
export type RuleStep = {
  readonly kind: 'rule';
  readonly hook: Hook;
  readonly table: string;
  /** The chains that it came through, the base chain first and the rule's own last. */
  readonly chains: readonly string[];
  readonly rule: Rule;
  readonly matched: boolean;
  readonly reasons: readonly Reason[];
  readonly failed?: Match;
  readonly effects: readonly Done[];
  readonly verdict?: Verdict;
  /** It leads to a chain that is in no dump. */
  readonly leadsToUnseen: boolean;
  /** The packet's mark afterwards. */
  readonly mark: number;
};

/** A rule, and the way to it as far as that is known. */
export type PlacedRule = Pick<RuleStep, 'table' | 'chains' | 'rule'>;

/** Where NAT takes an address that its rule does not give. `instead` is the device that has none of its own. */
export type AddressChoice =
  {readonly from: 'device'; readonly device?: string; readonly instead?: string} | {readonly from: 'network'};

export type NatStep = {
  readonly kind: 'nat';
  /** None outside netfilter. */
  readonly hook?: Hook;
  readonly type: 'DNAT' | 'SNAT' | 'MASQUERADE' | 'REDIRECT';
  /** A `map` is an eBPF program's, and a `flow` a switch's. */
  readonly by: 'rule' | 'ipvs' | 'map' | 'flow';
  readonly before: Header;
  readonly after: Header;
  /** False if the dumps do not tell which address the kernel takes; `after` then still has the old one. */
  readonly addressKnown: boolean;
  /** The ports or addresses that the kernel draws from, if the rule gives a range. */
  readonly ports?: {readonly from: number; readonly to: number};
  readonly lastAddress?: Address;
  /** The rule, the IPVS real server, or the line of a map or flow table. */
  readonly place: Place;
  /** The lines that led to `place`, where those are no rules. */
  readonly path?: readonly Place[];
  /** Of a switch: the lookups behind `path`, and last the one behind `place`. */
  readonly lookups?: readonly Lookup[];
  /** The jumps that led to the rule, and the rule itself. Empty unless a rule did it. */
  readonly via: readonly RuleStep[];
  /** The jumps that led to each rule that set a mark bit which `via` needed, and that rule itself. */
  readonly markedBy: readonly RuleStep[];
  readonly choice?: AddressChoice;
  readonly bpf?: BpfNat;
  readonly service?: VirtualService;
  /** Which of how many real servers, counted from 1. */
  readonly turn?: readonly [number, number];
};

/** Where a capture on that interface would see the packet, and how it would look there. */
export type TapStep = {
  readonly kind: 'tap';
  readonly interface: string;
  readonly direction: 'in' | 'out';
  readonly header: Header;
  readonly envelope?: Envelope;
  /** A capture there may miss it, as on a bridge that is not promiscuous. */
  readonly optional?: boolean;
};

/** `route` is undefined for a local address, and when no dump shows the routes. */
export type RouteStep = {
  readonly kind: 'route';
  readonly route?: Route;
  readonly device?: string;
  readonly via?: Address;
  readonly rule?: Place;
  /** The VRF that the device is in. */
  readonly vrf?: string;
  readonly local: boolean;
  /** The dumps show only some routes, and a better one may be among the rest. */
  readonly assumed?: boolean;
};

/** IPVS chose a server that it reaches without NAT: by direct routing, or through a tunnel. */
export type DispatchStep = {readonly kind: 'dispatch'; readonly service: VirtualService; readonly server: RealServer};

export type Step = (
  | RuleStep
  | NatStep
  | TapStep
  | RouteStep
  | {readonly kind: 'hook'; readonly hook: Hook}
  /** A binding of `flow.opening` applied again: to a later request, or backwards to a reply. */
  | {
      readonly kind: 'rebind';
      readonly hook?: Hook;
      readonly of: NatStep;
      readonly before: Header;
      readonly after: Header;
    }
  | DispatchStep
  | SwitchStep
  | CiliumStep
  | {readonly kind: 'bridge'; readonly bridge: string; readonly port?: string}
  | {
      readonly kind: 'encapsulate' | 'decapsulate';
      readonly device: string;
      readonly envelope: Envelope;
      readonly evidence: readonly Place[];
    }
  | {
      readonly kind: 'encrypt' | 'decrypt';
      /** None where an IPsec policy does it. */
      readonly device?: string;
      readonly envelope: Envelope;
      readonly evidence: readonly Place[];
    }
  /** NAT has changed a packet that this IPsec policy had taken, and no policy takes it now. */
  | {readonly kind: 'bypass'; readonly policy: XfrmPolicy; readonly before: Header}
) & {
  /** The step happened to the tunnel packet, not to the one inside. */
  readonly outer?: boolean;
};

/** The packet passes to another namespace of the host, and crosses no wire. */
export type Handover = {
  /** What takes it there: the socket of a tunnel `device` of this node, a tunnel device, or a macvlan or ipvlan on `device`. */
  readonly as: 'socket' | 'tunnel' | 'child';
  readonly device?: string;
  /** Undefined if that namespace has no dump. */
  readonly to?: {readonly node: string; readonly interface?: string};
};

/** `interface` is the last device that it crosses, undefined if no dump tells. */
export type Sent = {
  readonly kind: 'sent';
  readonly interface?: string;
  readonly nextHop?: Address;
  readonly envelope?: Envelope;
  readonly handover?: Handover;
};

export type Ending =
  /** To a socket of the node itself. */
  {readonly kind: 'delivered'} | Sent | Drop;

/** A conntrack zone, which may differ by direction, and the rule that chose it. */
export type Zone = {readonly original: number; readonly reply: number; readonly place?: Place};

/** Why conntrack does not tie a later packet to the first, and so applies none of its NAT. */
export type MissedEntry = {readonly evidence: readonly Place[]} & (
  | {readonly cause: 'untracked'; readonly which: 'first' | 'this'}
  /** With `mayClash` the zones differ in one direction only, so conntrack may refuse a second entry, or move its port. */
  | {readonly cause: 'zone'; readonly own: number; readonly entry: number; readonly mayClash: boolean}
);

/** Where conntrack keeps a packet's connection, or the rule that keeps it from doing so. */
export type Tracking = {readonly zone: Zone} | {readonly untrackedBy: Place};

/** One of the ways that one packet can take through one node. */
export type Walk = {
  readonly node: string;
  /** 0 for the less likely reading of something unknown. Those of one arrival add up to 1. */
  readonly probability: number;
  readonly steps: readonly Step[];
  /** The packet at the end; inside the tunnel, if there is one. */
  readonly header: Header;
  readonly ending: Ending;
  readonly ctMark: number;
  /** Undefined if the packet did not reach conntrack. */
  readonly tracking?: Tracking;
  readonly missedEntry?: MissedEntry;
  /** Those that matter to how it ends. */
  readonly assumptions: readonly Assumption[];
  /** How many of them go against the usual reading. */
  readonly unusual: number;
  /** It holds as well for any client port in this range: no test on any of the arrival's walks tells them apart. */
  readonly clientPorts: PortRange;
  /** It passed a place where the dumps lack rules. */
  readonly blind?: boolean;
};

export type PortRange = {from: number; to: number};

export type WalkOptions = {
  /** Also record the rules that did not match. */
  readonly explainMisses?: boolean;
  /** Where captures show the destination that was chosen: walks that translate it to another are cut short and left out. */
  readonly acceptsDestination?: (address: Address, port: number | null) => boolean;
  /** Bridges that are promiscuous although the dumps do not say so, as a capture on them makes them. */
  readonly promiscuous?: ReadonlySet<string>;
  /** Addresses that the caller knows to be the node's own, whether or not a dump lists them. */
  readonly localAddresses?: ReadonlySet<Address>;
  /** The UDP port of VXLAN as captures show it, for devices whose dump does not. */
  readonly vxlanPort?: number;
  /** A capture shows the frame come in and go no further, so it need not have been for the node. */
  readonly mayBeOverheard?: boolean;
  /** A capture shows ESP leave that may hold the packet. It counts where no dump shows the policies. */
  readonly leavesInEsp?: boolean;
  /** The packet is one that a capture shows, so whatever acts on a socket's calls has had its turn. */
  readonly pastSocket?: boolean;
  /** Leave out every chain but those of NAT, and the check of the source, to see where a packet would be sent. */
  readonly unfiltered?: boolean;
};
