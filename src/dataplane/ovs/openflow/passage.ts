import type {Field} from '../../../model/openflow/fields.ts';
import type {
  Action,
  Bits,
  Bucket,
  Flow,
  FlowBridge,
  FlowPort,
  Group,
  TableId,
  Test,
} from '../../../model/openflow/flow.ts';

/** A packet's fields and metadata. Here `mask` has the bits that are NOT known. A field that is absent is 0. */
export type Packet = ReadonlyMap<Field, Bits>;

/** A change of some bits of a field. */
export type Write = {
  readonly field: Field;
  readonly mask: bigint;
  readonly action: Action;
  readonly by: Lookup;
  /** The write before it that this copy of the packet has had. */
  readonly previous: Write | undefined;
  /** Of a move or a pop: where the bits came from, and the last write before they were read. */
  readonly source?: {readonly field: Field; readonly shift: number; readonly after: Write | undefined};
};

/** One search of a table, or one bucket of a group. */
export type Lookup = {
  readonly bridge: FlowBridge;
  /** Of a bucket: that of the flow that called the group. */
  readonly table: TableId;
  /** Absent after a miss, and for a bucket. */
  readonly flow?: Flow;
  /** If the flow matches on `conj_id`: a flow of each clause. */
  readonly clauses?: readonly Flow[];
  /** `share` is the chance of this bucket. */
  readonly bucket?: {readonly group: Group; readonly bucket: Bucket; readonly share: number};
  /** Whose action led here, also through a patch port or conntrack. */
  readonly caller: Lookup | undefined;
  /** How it was reached. `entry`: from a port, patch ports included. `ct`: by recirculation. */
  readonly how: 'entry' | 'resubmit' | 'ct' | 'group';
  /** As it was looked up. */
  readonly packet: Packet;
  /** The last write that the packet had had by then. */
  readonly after: Write | undefined;
  /** What its own actions wrote, in order. */
  readonly writes: Write[];
  /** The flows that its `learn` actions added. */
  learned?: readonly Flow[];
};

export type CtRequest = {
  readonly action: Action<'ct'>;
  readonly by: Lookup;
  /** Undefined if it is read from bits that are not known. */
  readonly zone: number | undefined;
  readonly packet: Packet;
  /** What `exec` sets. `unknown` has the bits of `mask` whose values are not known. */
  readonly mark: Bits & {readonly unknown: bigint};
  readonly label: Bits & {readonly unknown: bigint};
};

/** Gives the packet after any NAT, with its `ct_…` fields. Undefined: conntrack drops it. */
export type Conntrack = (request: CtRequest) => Packet | undefined;

/** What OVN's controller does with a packet. `reject`: a RST for TCP, an ABORT for SCTP, else ICMP's port unreachable. */
export type ControllerReply =
  | {readonly kind: 'reject' | 'reset' | 'resolve' | 'other'}
  | {readonly kind: 'icmp'; readonly type?: number; readonly code?: number};

export type DropReason =
  /** A flow whose actions lead nowhere, be they `drop` or only writes. */
  | 'flow'
  | 'miss'
  /** Output to the port that the packet came from, which OpenFlow skips. */
  | 'same-port'
  | 'no-port'
  /** NORMAL or a flood found no port. */
  | 'nowhere'
  | 'no-group'
  | 'no-bucket'
  | 'ttl'
  | 'conntrack'
  /** Too deep, too many resubmits or recirculations, or too large a stack. */
  | 'limit';

type Events = {
  /** To a port that is no patch port. `via` is absent if the action names it. */
  output: {bridge: FlowBridge; port: FlowPort; via?: 'normal' | 'flood'};
  patch: {bridge: FlowBridge; port: FlowPort; to: FlowBridge; peer: FlowPort};
  /** `packet` is what conntrack was given. */
  ct: {action: Action<'ct'>; zone: number | undefined; result: Packet};
  /** `reply` is absent if the userdata is not OVN's. */
  controller: {action: Action<'controller'>; reply?: ControllerReply};
  /** Where a packet that left by no port and that no controller took came to its end. There is at most one. */
  drop: {reason: DropReason};
  /** Something was passed over, or taken to go well. Only after `meter` and `learn` is the rest still certain. */
  doubt: {
    about: 'action' | 'meter' | 'learn' | 'port' | 'group' | 'table' | 'overlap' | 'pause';
    text: string;
    rival?: Flow;
  };
};

export type FlowEvent<Kind extends keyof Events = keyof Events> = {
  [Each in Kind]: {
    readonly kind: Each;
    readonly by: Lookup;
    readonly packet: Packet;
    /** How many lookups came before it. */
    readonly at: number;
  } & Readonly<Events[Each]>;
}[Kind];

/** One way of a packet through a node's bridges. */
export type Passage = {readonly lookups: readonly Lookup[]; readonly events: readonly FlowEvent[]};

/** What a flow tests and no dump tells: a field that is not modelled, or bits of the packet that are not known. */
export type OpenMatch = {readonly bridge: FlowBridge; readonly flow: Flow; readonly tests: readonly Test[]};

/** All that the interpreter asks of its caller. With the same answers, it goes the same way. */
export type Surroundings = {
  readonly bridges: readonly FlowBridge[];
  readonly conntrack: Conntrack;
  /** Lookups of the connection's earlier packets, for the flows that they have added. */
  readonly earlier?: readonly Lookup[];
  /** The ports that NORMAL sends to, each with the packet as it leaves there. Patch ports are then followed. */
  readonly normal: (by: Lookup, from: FlowPort, packet: Packet) => readonly {port: FlowPort; packet: Packet}[];
  /** Picks a bucket, or another outcome of a hash. */
  readonly draw: <Outcome>(outcomes: readonly Outcome[], share: (outcome: Outcome) => number) => Outcome;
  /** Whether the tests hold. If they do, the packet is known to have those bits from then on. */
  readonly holds: (match: OpenMatch) => boolean;
  /** Told of each test of `tp_src` on which a lookup turned. */
  readonly testsSourcePort?: (test: Bits, packet: Packet) => void;
};

export type Entry = {readonly bridge: FlowBridge; readonly port: FlowPort; readonly packet: Packet};
