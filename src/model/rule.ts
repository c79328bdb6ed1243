import type {Address, AddressRange, Family} from '../base/address.ts';
import type {Place} from '../base/problem.ts';

// The one form that iptables, in every dialect, and nftables compile to. dataplane/ evaluates it.

export const HOOKS = ['PREROUTING', 'INPUT', 'FORWARD', 'OUTPUT', 'POSTROUTING'] as const;
export type Hook = (typeof HOOKS)[number];

/** Something that a rule can read. The comments give the type of its value. */
export type Field =
  // Address
  | 'saddr'
  | 'daddr'
  | `ct${'Original' | 'Reply'}${'Saddr' | 'Daddr'}`
  // number
  | 'family' // 4 or 6
  | 'protocol'
  | 'sport'
  | 'dport'
  | `ct${'Original' | 'Reply'}${'Sport' | 'Dport'}`
  | 'tcpFlags'
  | 'icmpType'
  | 'icmpCode'
  | 'icmpTypeAndCode' // a byte each, which to an ipset is the port
  | 'ttl'
  | 'tos'
  | 'length' // of the IP packet
  | 'mark' // unsigned
  | 'ctMark'
  | 'ctState' // CtState bits
  | 'ctStatus' // CtStatus bits
  | 'ctDirection' // 0 original, 1 reply
  // string; '' where the hook has none
  | 'iif'
  | 'oif'
  | 'physdevIn'
  | 'physdevOut'
  // string: 'local', 'unicast', 'broadcast', 'multicast', 'blackhole', 'unreachable', 'prohibit'
  | `${'saddr' | 'daddr'}Type${'' | 'OnIif' | 'OnOif'}`
  // 1 or 0
  | 'bridged'
  | 'ipvs' // IPVS has handled the packet
  | 'laterFragment'
  // Whether IPsec carries it, 1 or 0; and of the state that does, its numbers, 1 for tunnel mode, and its ends.
  | `ipsec${'In' | 'Out'}${'' | 'Reqid' | 'Spi' | 'Protocol' | 'Tunnel' | 'Saddr' | 'Daddr'}`
  // The route back to the source leaves by iif or, if loose, exists. nftables has a lookup of its own.
  | `reversePath${'' | 'Loose'}${'' | 'ByMark'}${'' | 'OfNft'}`;

export const enum CtState {
  Invalid = 1,
  Established = 2,
  Related = 4,
  New = 8,
  Untracked = 64,
  Snat = 128,
  Dnat = 256,
}

/** The kernel's IPS_* bits. */
export const enum CtStatus {
  Expected = 1,
  SeenReply = 2,
  Assured = 4,
  Confirmed = 8,
  Snat = 16,
  Dnat = 32,
}

export type Operand =
  | {readonly field: Field; readonly mask?: number}
  /** nftables `numgen` and `jhash`: one of offset … offset + modulus - 1, each as likely as the others. */
  | {readonly modulus: number; readonly offset: number};

/** A single address is always a string, never a range, so that it can be found by hashing. */
export type Value =
  string | number | AddressRange | {readonly from: number; readonly to: number} | {readonly startsWith: string};

/** An ipset, or a named or anonymous nftables set or map. */
export type ValueSet<Data = unknown> = {
  readonly name: string;
  /** As the dump has it: `hash:ip,port`, `ipv4_addr . inet_service`. */
  readonly type: string;
  readonly place: Place;
  /** The dump may not show all members: it was cut, or packets add to it. */
  readonly partial: boolean;
  readonly entries: readonly SetEntry<Data>[];
  /** The entry that a key falls under, without a scan over the entries that are single values. */
  find(key: readonly (string | number)[]): SetEntry<Data> | undefined;
};

export type SetEntry<Data = unknown> = {
  /** Empty for the `*` of nftables, which every key falls under. */
  readonly key: readonly Value[];
  readonly data: Data;
  readonly text: string;
  readonly place: Place;
};

/** What an ipset's `src` or `dst` flags select, dimension by dimension. A `port` is two values of a key: protocol, port. */
export type IpsetDimension = 'address' | 'port' | 'barePort' | 'interface' | 'mark' | 'mac';
export type Ipset = ValueSet & {readonly family: Family | null; readonly dimensions: readonly IpsetDimension[]};

/** A key that nftables looks up, and the name of the set or map; empty if that is anonymous. */
type SetLookup = {readonly key: readonly Operand[]; readonly name: string};

export type Test =
  /** The operand is one of the values. */
  | {readonly kind: 'is'; readonly operand: Operand; readonly values: readonly Value[]}
  | {readonly kind: 'any'; readonly of: readonly Match[]}
  | {readonly kind: 'all'; readonly of: readonly Match[]}
  /** nftables. `set` is undefined when the dump lacks it. */
  | (SetLookup & {readonly kind: 'inSet'; readonly set: ValueSet | undefined})
  /** Looked up in the node's ipsets, which come from another dump. */
  | {readonly kind: 'inIpset'; readonly name: string; readonly sides: readonly ('src' | 'dst')[]}
  /** With `turn`, a counter decides: of each 1 / `probability` packets, the one of that number matches. */
  | {readonly kind: 'chance'; readonly probability: number; readonly turn?: number}
  /**
   * It depends on what no dump or capture shows (`recent`, `owner`, `limit`), or is not modelled. `usually` is the result,
   * before negation, that is assumed for a new client. `why` completes "assumed, because …".
   */
  | {readonly kind: 'hidden'; readonly usually: boolean; readonly why: string};

/** `text` is the match as an operator would write it, negation included: `! -s 10.0.0.0/8`. */
export type Match = Test & {readonly negated: boolean; readonly text: string};

export type NatTo = {
  /** Absent: the address stays, or MASQUERADE and REDIRECT choose it. */
  readonly address?: Address;
  readonly lastAddress?: Address;
  readonly port?: number;
  readonly lastPort?: number;
  /** The addresses are a network, in which the packet's address keeps its host part. */
  readonly keepsHost?: boolean;
};

export type NatAction = {
  /** NETMAP is DNAT or SNAT, by the hook that it is reached from. */
  readonly kind: 'DNAT' | 'SNAT' | 'MASQUERADE' | 'REDIRECT' | 'NETMAP';
  readonly to: NatTo;
  readonly randomPort: boolean;
};

/** It ends its rule. `queue` hands the packet to a program, and `synproxy` to the kernel's stand-in for a server. */
export type Verdict =
  | {readonly kind: 'accept' | 'drop' | 'return' | 'queue' | 'synproxy'}
  | {readonly kind: 'reject'; readonly with: string}
  | {readonly kind: 'jump' | 'goto'; readonly chain: string}
  | NatAction;

/** The rule goes on after it. */
export type Effect =
  /** target = (target & ~clear) ^ xor ^ (the field `from` & fromMask) */
  | {
      readonly kind: 'mark';
      readonly target: 'mark' | 'ctMark';
      readonly clear: number;
      readonly xor: number;
      readonly from?: 'mark' | 'ctMark';
      readonly fromMask?: number;
      /** A hash or a counter adds one of 0 … spread - 1 to `xor`. */
      readonly spread?: number;
    }
  | {readonly kind: 'notrack'}
  /** Chooses the conntrack zone, for one direction or both. Only that of nftables undoes an earlier `notrack`. */
  | {
      readonly kind: 'zone';
      readonly id: number | 'mark';
      readonly direction?: 'original' | 'reply';
      readonly undoesNotrack?: boolean;
    }
  | {readonly kind: 'ttl'; readonly value: number; readonly relative: boolean}
  /** tos = (tos & ~clear) ^ xor */
  | {readonly kind: 'tos'; readonly clear: number; readonly xor: number}
  | {readonly kind: 'tproxy'; readonly to: NatTo}
  /** Adds something of the packet to an ipset, or takes it out. */
  | {readonly kind: 'changeSet'; readonly name: string; readonly adds: boolean}
  /** It leaves this packet alone, and does something that is not followed. `does` completes "A rule in X …". */
  | {readonly kind: 'aside'; readonly does: string}
  /** Not modelled. The walk goes on, with `why` as an assumption. */
  | {readonly kind: 'unknown'; readonly why: string};

export type Action =
  | Verdict
  | Effect
  /** A verdict map, or NAT or a mark from a map: do the action of the key's entry. With no entry, go on to the next rule. */
  | (SetLookup & {readonly kind: 'map'; readonly map: ValueSet<Action> | undefined});

/** Steps run left to right, and a match that fails ends the rule. Counters, logs and comments are no steps. */
export type Rule = {
  readonly place: Place;
  /** The line, trimmed. */
  readonly text: string;
  readonly comment?: string;
  /** The counter, if the dump has it. */
  readonly packets?: number;
  /** The line of another dump of the node that says otherwise. */
  readonly disputedBy?: Place;
  readonly steps: readonly ({readonly match: Match} | {readonly action: Action})[];
};

export type Chain = {
  readonly name: string;
  /** Where it is declared, which is also where its policy stands. */
  readonly place: Place;
  /** Compiled on first use: a large cluster has 100,000 chains, and a walk visits a few. */
  readonly rules: readonly Rule[];
  /** The dump may not show all of its rules: a grep, or `...`. */
  readonly partial: boolean;
  readonly base?: {
    readonly hook: Hook;
    readonly type: 'filter' | 'nat' | 'route';
    /** iptables tables get the kernel's: raw -300, mangle -150, nat -100 or 100, filter 0, security 50. */
    readonly priority: number;
    /** Undefined when the dump does not show it. */
    readonly policy: 'accept' | 'drop' | undefined;
    /** The line of another dump that gives another policy. */
    readonly disputedBy?: Place;
  };
};

export type Table = {
  readonly name: string;
  /** `iptables` is a dump that does not tell which of its two back ends it read. */
  readonly backend: 'iptables' | 'iptables-legacy' | 'iptables-nft' | 'nftables';
  /** nftables `inet` has both. */
  readonly families: readonly Family[];
  readonly place: Place;
  /** A chain that is absent here is unknown, not empty, unless the table is `whole`. */
  readonly chains: ReadonlyMap<string, Chain>;
  readonly baseChains: readonly Chain[];
  readonly whole: boolean;
  /** What the dump's dialect hides, as a sentence: `iptables -L` without `-v` shows no interface matches. */
  readonly caveat?: string;
  /** Named nftables sets and maps. */
  readonly sets: ReadonlyMap<string, ValueSet>;
};

/** All the packet filtering of one node. A rule that stands in an iptables dump and in `nft list ruleset` is here once. */
export type Ruleset = {
  readonly tables: readonly Table[];
  readonly ipsets: ReadonlyMap<string, Ipset>;
  /** Families whose dump would have shown every table (`iptables-save`), so that a table it lacks is empty. */
  readonly completeFamilies: readonly Family[];
  /** The back end that plain `iptables` stands for, where the dumps show rules of the other one. */
  readonly plainBackend?: 'iptables-legacy' | 'iptables-nft';
  /** `nft list ruleset` is among the dumps, whole. */
  readonly showsNftables?: boolean;
  /** Rules that the node has, or may have, and that no dump shows: a tool warned of them, or failed to print them. */
  readonly unread?: readonly {readonly backend: Exclude<Table['backend'], 'iptables'>; readonly family: Family}[];
};
