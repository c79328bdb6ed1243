import {hasPorts, isIcmp, Proto, TcpFlag} from '../../../base/protocols.ts';
import {Flag} from '../../../packet/row.ts';
import {type Fields, ipHeaderOf, UDP_OR_ICMP_HEADER} from '../listed/listed.ts';

/** What a rule or a chain's policy did with a packet, as a trace tells it. */
export type Step = {
  /** `filter`, or with nft's family `inet guard`. */
  readonly table: string;
  readonly chain: string;
  /** Absent for the chain's end or its policy. */
  readonly rule?: {readonly text?: string; readonly number?: number};
  /** iptables-legacy traces no verdicts. */
  readonly verdict?: 'drop' | 'reject' | 'other';
};

/** A packet as one hook saw it. */
export type Glimpse = {
  readonly fields: Fields;
  readonly in?: string;
  readonly out?: string;
  /** The ports of a bridge. */
  readonly physIn?: string;
  readonly physOut?: string;
};

/** `log`: the LOG target or nft's `log`. `trace`: TRACE under iptables-legacy. `monitor`: nft's tracing, by either tool. */
export type LogForm = 'log' | 'trace' | 'monitor';

/** One line, with the packet, a step, or both. */
export type LogLine = {
  readonly form: LogForm;
  /** Ties a step to the glimpse before it. The kernel may change it from hook to hook, and use it again. */
  readonly traceId?: string;
  /** Null for a packet that is of no use, such as one that is not IP. */
  readonly glimpse?: Glimpse | null;
  readonly step?: Step;
  /** Of a logging rule. */
  readonly prefix?: string;
  /** Where in the rules the line was written; the same for two packets that go the same way. xtables-monitor does not tell. */
  readonly station?: string;
  readonly host?: string;
  /** The kernel's own stamp: microseconds since it started. */
  readonly uptime?: number;
  /** Any other: microseconds of the day, good to a second. */
  readonly roughTime?: number;
};

const TCP_HEADER = {bare: 20, withTimestamps: 32, longest: 60};

/** Works out the payload from the IP length. `optionBytes` are TCP's, where they are printed. */
export function withPayload(fields: Fields, optionBytes?: number): Fields {
  const {protocol, length, kind = 0, flags} = fields;
  if (length === undefined || fields.payload !== undefined || flags & Flag.LaterFragment) return fields;
  const carried = length - ipHeaderOf(fields);
  if (protocol !== Proto.Tcp) {
    const header = protocol === Proto.Sctp ? 12 : hasPorts(protocol) || isIcmp(protocol) ? UDP_OR_ICMP_HEADER : 0;
    return {...fields, likelyPayload: Math.max(0, carried - header)};
  }
  if (optionBytes !== undefined) return {...fields, payload: Math.max(0, carried - TCP_HEADER.bare - optionBytes)};
  const isBare = kind & (TcpFlag.Syn | TcpFlag.Rst) || (!(kind & TcpFlag.Psh) && carried <= TCP_HEADER.longest);
  const header = carried > TCP_HEADER.withTimestamps ? TCP_HEADER.withTimestamps : TCP_HEADER.bare;
  return {...fields, likelyPayload: isBare ? 0 : Math.max(0, carried - header)};
}
