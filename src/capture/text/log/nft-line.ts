// The lines of `nft monitor trace`.
import {Icmp6Type, IcmpType, isIcmp, Proto, protocolNumber} from '../../../base/protocols.ts';
import {type Fields, tcpFlagsNamed} from '../listed/listed.ts';
import {portOf} from '../names.ts';
import {type LogLine, withPayload} from './log-line.ts';

const LINE = /^trace id ([\da-f]+) (\w+ \S+) (\S+) (packet:|rule|unknown rule|policy|verdict|conntrack:|mark) ?(.*)/;
const RULE = /^(.*) \(verdict (\w+)[^()]*\)/;
const TRANSPORT = / (tcp|udp|sctp|icmp|icmpv6) (?:sport|type) /;

const ICMP_TYPES = new Map<string, readonly [v4?: IcmpType, v6?: Icmp6Type]>([
  ['echo-request', [IcmpType.Echo, Icmp6Type.Echo]],
  ['echo-reply', [IcmpType.EchoReply, Icmp6Type.EchoReply]],
  ['destination-unreachable', [IcmpType.Unreachable, Icmp6Type.Unreachable]],
  ['time-exceeded', [IcmpType.TimeExceeded, Icmp6Type.TimeExceeded]],
  ['redirect', [IcmpType.Redirect]],
  ['packet-too-big', [undefined, Icmp6Type.TooBig]],
]);
/** nft names a code as that of "unreachable", whatever the type. */
const ICMP_CODES: Readonly<Record<number, string>> = {
  [Proto.Icmp]:
    'net-unreachable host-unreachable prot-unreachable port-unreachable frag-needed 5 6 7 8 net-prohibited host-prohibited 11 12 admin-prohibited',
  [Proto.Icmp6]: 'no-route admin-prohibited 2 addr-unreachable port-unreachable policy-fail reject-route',
};

export function readNftLine(line: string): LogLine | undefined {
  const [, traceId, table, chain, kind, rest] = LINE.exec(line) ?? [];
  if (!traceId) return undefined;
  const common = {form: 'monitor', traceId} as const;
  if (kind === 'packet:') {
    const device = (key: string): string | undefined => new RegExp(`\\b${key} "?([^"\\s]+)`).exec(rest)?.[1];
    // nft goes on after the ports, so the line was cut, perhaps inside a number.
    if (/(?:addr|port)(?: \S*)?$/.test(rest.slice(-60)) && !rest.includes('arp ')) return undefined;
    const fields = fieldsOf(` ${rest}`);
    const glimpse = fields ? {fields, in: device('iif'), out: device('oif')} : null;
    return {...common, glimpse, station: `${table} ${chain}`};
  }
  if (kind === 'conntrack:' || kind === 'mark') return common;
  const isRule = kind.endsWith('rule');
  const [, text = '', verdict] = (isRule ? RULE : /^()(\w+)/).exec(rest) ?? [];
  const rejects = /\breject\b|\bREJECT\b/.test(text.replace(/(?:comment|prefix) "[^"]*"/g, ''));
  const rule = isRule ? {text: kind === 'rule' ? text : undefined} : undefined;
  return {...common, step: {table, chain, rule, verdict: verdict === 'drop' ? (rejects ? 'reject' : 'drop') : 'other'}};
}

/** Undefined for a packet that is not IP. */
function fieldsOf(text: string): Fields | undefined {
  const word = (key: string): string | undefined => new RegExp(` ${key} (?:== )?(\\S+)`).exec(text)?.[1];
  const number = (key: string): number | undefined =>
    /^(?:0x[\da-f]+|\d+)$/.test(word(key) ?? '') ? Number(word(key)) : undefined;
  const [src, dst] = [word('ip6? saddr'), word('ip6? daddr')];
  const protocol = protocolNumber(TRANSPORT.exec(text)?.[1] ?? word('(?:ip protocol|ip6 nexthdr)') ?? '0');
  if (!src || !dst || protocol === undefined) return undefined;
  const carried = number('ip6 length');
  const fields: Fields = {
    src,
    dst,
    protocol: protocol % Proto.Arp,
    flags: 0,
    ttl: number('(?:ip ttl|ip6 hoplimit)'),
    id: number('(?:ip id|ip6 flowlabel)'),
    length: carried === undefined ? number('ip length') : carried + 40,
    sport: portOf(word('(?:tcp|udp|sctp) sport')),
    dport: portOf(word('(?:tcp|udp|sctp) dport')),
  };
  if (protocol === Proto.Tcp)
    fields.kind = number('tcp flags') ?? (tcpFlagsNamed(word('tcp flags')?.split(',') ?? []) || undefined);
  const size = number('udp length');
  if (size) fields.payload = Math.max(0, size - 8);
  if (isIcmp(protocol)) {
    const name = word('icmp(?:v6)? type') ?? '';
    const type = ICMP_TYPES.get(name)?.[protocol === Proto.Icmp ? 0 : 1];
    // Neighbour discovery shows too little of its target to be of use.
    if (type === undefined) return undefined;
    const code = number('icmp(?:v6)? code') ?? ICMP_CODES[protocol].split(' ').indexOf(word('icmp(?:v6)? code') ?? '');
    fields.kind = (type << 8) | Math.max(0, code);
    // It prints the four bytes after an ICMPv6 checksum as one number, under a name of its own choice.
    const both = number('icmpv6 parameter-problem');
    const id = number('icmp(?:v6)? id') ?? (both && both >>> 16);
    if (name.startsWith('echo'))
      Object.assign(fields, {sport: id, dport: id, seq: number('icmp(?:v6)? sequence') ?? (both && both & 0xffff)});
  }
  return withPayload(fields);
}
