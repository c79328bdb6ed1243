import {isIPv4, isIPv6, SocketAddress} from 'node:net';
import {IPv4, IPv6} from 'ip-num';

/** Dotted IPv4 or RFC 5952 IPv6, so that equal addresses are equal strings. A paste may leave a host name instead. */
export type Address = string;
export type Family = 4 | 6;
export const FAMILIES: readonly Family[] = [4, 6];
/** Both families on one number line, IPv6 above IPv4, so that no range holds addresses of the other. */
export type AddressRange = {readonly low: bigint; readonly high: bigint};
export type Prefix = AddressRange & {readonly address: Address; readonly length: number};
export type Endpoint = {readonly address: Address; readonly port: number | null};

const IPV6_START = 1n << 128n;
const MOST_REMEMBERED = 2 ** 14;
const values = new Map<Address, bigint>();

export const familyOf = (address: Address): Family => (address.includes(':') ? 6 : 4);

export function parseAddress(text: string): Address | undefined {
  if (isIPv4(text)) return text;
  return isIPv6(text) ? new SocketAddress({address: text.split('%')[0], family: 'ipv6'}).address : undefined;
}

/** The address's place on the number line; -1, which no range holds, for a host name. */
export function addressValue(address: Address): bigint {
  let value = values.get(address);
  if (value === undefined) {
    if (isIPv4(address)) value = BigInt(address.split('.').reduce((sum, byte) => sum * 256 + Number(byte), 0));
    else value = isIPv6(address) ? IPV6_START + new IPv6(withoutDots(address)).value : -1n;
    if (values.size === MOST_REMEMBERED) values.clear();
    values.set(address, value);
  }
  return value;
}

/** ip-num does not read the dotted tail of ::ffff:10.0.0.1. */
const withoutDots = (address: Address): string =>
  address.includes('.') ? new URL(`http://[${address}]`).hostname.slice(1, -1) : address;

export const addressAt = (value: bigint): Address =>
  value < IPV6_START ? new IPv4(value).toString() : (parseAddress(new IPv6(value - IPV6_START).toString()) as Address);

/** Reads `10.0.0.0/8`, `10.0.0.0/255.0.0.0` or a bare address. `address` stays as written, host bits included. */
export function parsePrefix(text: string): Prefix | undefined {
  const [host, mask] = text.split('/');
  const address = parseAddress(host);
  if (address === undefined) return undefined;
  const bits = familyOf(address) === 4 ? 32 : 128;
  const length = mask === undefined ? bits : maskLength(mask, bits);
  if (length === undefined || length > bits) return undefined;
  const value = addressValue(address);
  if (length === bits) return {address, length, low: value, high: value};
  const hostBits = (1n << BigInt(bits - length)) - 1n;
  const low = value & ~hostBits;
  return {address, length, low, high: low | hostBits};
}

function maskLength(mask: string, bits: number): number | undefined {
  if (/^\d+$/.test(mask)) return Number(mask);
  const address = parseAddress(mask);
  if (address === undefined) return undefined;
  const digits = (addressValue(address) % IPV6_START).toString(2).padStart(bits, '0');
  return /^(1*)0*$/.exec(digits)?.[1].length;
}

export const formatPrefix = (prefix: Prefix): string => `${addressAt(prefix.low)}/${prefix.length}`;

export function inRange(range: AddressRange, address: Address): boolean {
  const value = addressValue(address);
  return range.low <= value && value <= range.high;
}

export function formatEndpoint(address: Address, port: number | null): string {
  if (port === null) return address;
  return address.includes(':') ? `[${address}]:${port}` : `${address}:${port}`;
}

/** Reads `10.0.0.1:80`, `[fd00::1]:80` or a bare address. */
export function parseEndpoint(text: string): Endpoint | undefined {
  const [, host, port] = /^\[(.+)](?::(\d+))?$/.exec(text) ?? /^([^:]+):(\d+)$/.exec(text) ?? [text, text];
  const address = parseAddress(host);
  if (address === undefined || Number(port) > 0xffff) return undefined;
  return {address, port: port === undefined ? null : Number(port)};
}

/** The addresses and ports of a packet. A port is null where the protocol has none, or nothing shows it. */
export type Ends = {
  readonly src: Address;
  readonly sport: number | null;
  readonly dst: Address;
  readonly dport: number | null;
};

export type Side = 'src' | 'dst';

/** In the order in which a node translates them. */
export const SIDES: readonly Side[] = ['dst', 'src'];
export const PORT_OF = {src: 'sport', dst: 'dport'} as const;

export const endsOf = ({src, sport, dst, dport}: Ends): Ends => ({src, sport, dst, dport});
export const reversed = ({src, sport, dst, dport}: Ends): Ends => ({src: dst, sport: dport, dst: src, dport: sport});

/** A port that nothing shows may be any. */
const samePort = (a: number | null, b: number | null): boolean => a === b || a === null || b === null;

export const sameEnd = (side: Side, a: Ends, b: Ends): boolean =>
  side === 'src' ? a.src === b.src && samePort(a.sport, b.sport) : a.dst === b.dst && samePort(a.dport, b.dport);
export const sameEnds = (a: Ends, b: Ends): boolean => sameEnd('src', a, b) && sameEnd('dst', a, b);

/** `ends` with that side taken from `other`. */
export const withEnd = (ends: Ends, side: Side, other: Ends): Ends =>
  side === 'src'
    ? {src: other.src, sport: other.sport, dst: ends.dst, dport: ends.dport}
    : {src: ends.src, sport: ends.sport, dst: other.dst, dport: other.dport};

export const formatEnd = (ends: Ends, side: Side): string => formatEndpoint(ends[side] || '?', ends[PORT_OF[side]]);
export const formatEnds = (ends: Ends): string => `${formatEnd(ends, 'src')} → ${formatEnd(ends, 'dst')}`;
