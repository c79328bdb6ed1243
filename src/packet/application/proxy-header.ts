// The PROXY protocol, versions 1 and 2 (HAProxy's doc/proxy-protocol.txt, sections 2.1 and 2.2).
import {type Ends, parseAddress} from '../../base/address.ts';
import {bytesAt, ipv4At, ipv6At} from '../frame.ts';

/** `ends` are those of the connection that the proxy accepted: null if it speaks for itself, undefined if the capture cut them off. */
export type ProxyHeader = {readonly version: 1 | 2; readonly size: number; readonly ends: Ends | null | undefined};

const LONGEST_LINE = 107;
const LINE = /^PROXY (?:TCP[46] (\S+) (\S+) (\d{1,5}) (\d{1,5})|UNKNOWN[^\r]*)\r\n/;
const SIGNATURE = '\r\n\r\n\0\r\nQUIT\n';

const enum At {
  Command = 12,
  Family = 13,
  Length = 14,
  Addresses = 16,
}
const enum Command {
  Local = 0x20,
  Proxy = 0x21,
}
const FAMILIES: Readonly<Record<number, {size: number; addressAt: typeof ipv4At}>> = {
  1: {size: 4, addressAt: ipv4At},
  2: {size: 16, addressAt: ipv6At},
};

/** A socket that listens on both families gives an IPv4 client in this form. */
function unmapped(text: string): string | undefined {
  const address = parseAddress(text.replace(/^::ffff:(?=\d+\.)/i, ''));
  const [, ...halves] = /^::ffff:([\da-f]{1,4}):([\da-f]{1,4})$/.exec(address ?? '') ?? [];
  const words = halves.map(half => Number.parseInt(half, 16));
  return words.length > 0 ? words.flatMap(word => [word >> 8, word & 255]).join('.') : address;
}

function endsOf(from: string, to: string, sport: number, dport: number): Ends | null {
  const [src, dst] = [unmapped(from), unmapped(to)];
  return src && dst ? {src, sport, dst, dport} : null;
}

export function readProxyHeader(view: DataView, at: number, end: number): ProxyHeader | undefined {
  if (at >= end) return undefined;
  const text = bytesAt(view, at, Math.min(end, at + LONGEST_LINE)).toString('latin1');
  const [line, from, to, sport, dport] = LINE.exec(text) ?? [];
  if (line) return {version: 1, size: line.length, ends: from ? endsOf(from, to, Number(sport), Number(dport)) : null};
  if (!text.startsWith(SIGNATURE) || at + At.Addresses > end) return undefined;

  const [command, length] = [view.getUint8(at + At.Command), view.getUint16(at + At.Length)];
  if (command !== Command.Local && command !== Command.Proxy) return undefined;
  const header = {version: 2, size: At.Addresses + length} as const;
  const family = FAMILIES[view.getUint8(at + At.Family) >> 4];
  if (command === Command.Local || !family || length < 2 * family.size + 4) return {...header, ends: null};
  const [first, ports] = [at + At.Addresses, at + At.Addresses + 2 * family.size];
  if (ports + 4 > end) return {...header, ends: undefined};
  const [src, dst] = [family.addressAt(view, first), family.addressAt(view, first + family.size)];
  return {...header, ends: endsOf(src, dst, view.getUint16(ports), view.getUint16(ports + 2))};
}
