import type {Address} from '../../base/address.ts';
import type {Place} from '../../base/problem.ts';
import type {Field, Slice} from './fields.ts';

/** A number, or the name that `--names` prints in its place. */
export type TableId = number | string;
/** The same for a port. A name may be cut to 15 characters. Reserved ports, such as LOCAL, are numbers. */
export type PortId = number | string;

export const PORTS = {
  UNSET: 0xfff7,
  IN_PORT: 0xfff8,
  TABLE: 0xfff9,
  NORMAL: 0xfffa,
  FLOOD: 0xfffb,
  ALL: 0xfffc,
  CONTROLLER: 0xfffd,
  LOCAL: 0xfffe,
  NONE: 0xffff,
} as const;

/** The bits of `mask` have these values. `value` has no others. */
export type Bits = {readonly value: bigint; readonly mask: bigint};

/** One condition of a flow. `text` is the word of the dump that it comes from. */
export type Test = {readonly text: string} & (
  | ({readonly kind: 'bits'; readonly field: Field} & Bits)
  | {readonly kind: 'port'; readonly field: Field; readonly name: string}
  | {readonly kind: 'unknown'}
);

export type Nat = {
  /** Absent in a bare `nat`, which only repeats what the connection's entry says. */
  readonly side?: 'src' | 'dst';
  readonly addresses?: readonly [Address, Address];
  readonly ports?: readonly [number, number];
  readonly flags: readonly string[];
};

/** A part of the flow that `learn` adds, taken from the packet or given. */
export type Lesson =
  | {readonly kind: 'match' | 'load'; readonly from: Slice | bigint; readonly to: Slice}
  | {readonly kind: 'output'; readonly from: Slice};

export type Actions = {
  output: {port: PortId};
  'output-field': {from: Slice};
  controller: {userdata: readonly number[]; pause: boolean};
  group: {id: number};
  resubmit: {port?: PortId; table?: TableId; withOriginal: boolean};
  goto: {table: TableId};
  /** The bits are counted within the slice. */
  set: {to: Slice} & Bits;
  'set-port': {to: Slice; name: string};
  move: {from: Slice; to: Slice};
  push: {from: Slice};
  pop: {to: Slice};
  clone: {actions: readonly Action[]};
  conjunction: {id: number; clause: number; clauses: number};
  ct: {commit: boolean; force: boolean; table?: TableId; zone: number | Slice; nat?: Nat; exec: readonly Action[]};
  'ct-clear': object;
  'dec-ttl': object;
  'push-vlan': object;
  'pop-vlan': object;
  /** Sets a part of the VLAN tag, and adds a tag if there is none. */
  'set-vlan': Bits;
  'check-length': {length: number; to: Slice};
  /** `multipath` and `bundle`: a hash picks one of the values for a field or, without `to`, one of the ports. */
  hash: {among: readonly PortId[]; to?: Slice};
  meter: {id: number};
  /** `lessons` is absent if one of them is not understood. */
  learn: {table: TableId; priority: number; result?: Slice; lessons?: readonly Lesson[]};
  'write-actions': {actions: readonly Action[]};
  'clear-actions': object;
  exit: object;
  /** It has no bearing on where the packet goes: a note, a sample, a queue. */
  aside: object;
  unknown: object;
};

export type Action<Kind extends keyof Actions = keyof Actions> = {
  [Each in Kind]: {readonly kind: Each; readonly text: string} & Readonly<Actions[Each]>;
}[Kind];

export const DEFAULT_PRIORITY = 32768;

export type Flow = {
  readonly place: Place;
  readonly table: TableId;
  readonly priority: number;
  /** 0 also where the dump has none. */
  readonly cookie: bigint;
  /** Absent in a dump without counters. */
  readonly packets: number | undefined;
  /** It has a timeout, as the flows that `learn` makes do. */
  readonly expires: boolean;
  /** As printed, without the priority. */
  readonly matchText: string;
  readonly actionsText: string;
  /** Its actions are `conjunction`s, so that it never wins a lookup itself. */
  readonly isClause: boolean;
  /** `nw_src=` or `nw_dst=` and the one IPv4 address that it is for, if there is one. It is found without parsing. */
  readonly address: string | undefined;
  /** These two are parsed on first use. */
  readonly tests: readonly Test[];
  readonly actions: readonly Action[];
};

export type Bucket = {
  readonly weight: number;
  readonly watchPort?: PortId;
  readonly watchGroup?: number;
  readonly actionsText: string;
  readonly actions: readonly Action[];
};

export type Group = {
  readonly place: Place;
  readonly id: number;
  readonly type: 'all' | 'select' | 'indirect' | 'ff';
  /** From `group_id=` on. */
  readonly text: string;
  /** Parsed on first use. */
  readonly buckets: readonly Bucket[];
};

/** What the interpreter needs to know of a port. */
export type FlowPort = {
  readonly number?: number;
  readonly name?: string;
  /** Of a patch port: the name of the port at its other end. */
  readonly peer?: string;
  readonly noFlood?: boolean;
  /** Buckets that watch it are passed over. */
  readonly isDown?: boolean;
};

/** What it needs to know of a bridge. Lookups are indexed by the array of flows, which must not change afterwards. */
export type FlowBridge = {
  readonly name: string;
  readonly ports: readonly FlowPort[];
  readonly hasUnlistedPorts?: boolean;
  /** In the order of the dump. */
  readonly flows: readonly Flow[];
  readonly groups: ReadonlyMap<number, Group>;
};

const LONGEST_PORT_NAME = 15;

export const isNamed = ({name = ''}: FlowPort, printed: string): boolean =>
  name === printed || (printed.length === LONGEST_PORT_NAME && name.startsWith(printed));
