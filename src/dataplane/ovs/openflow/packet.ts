import {type Ends, type Family, familyOf} from '../../../base/address.ts';
import {Proto} from '../../../base/protocols.ts';
import {
  ETH_TYPES,
  type Field,
  fieldNamed,
  ipText,
  ipValue,
  type Layer,
  maskOf,
  ones,
  type Slice,
  VLAN_PRESENT,
} from '../../../model/openflow/fields.ts';
import type {Bits} from '../../../model/openflow/flow.ts';
import type {Header} from '../../walk.ts';
import type {Packet} from './passage.ts';

export {ipText, ipValue, macText, macValue} from '../../../model/openflow/fields.ts';

/** By any name of a field. Undefined and null: not known. */
export type Values = Readonly<Record<string, bigint | number | null | undefined>>;

export const ZERO: Bits = {value: 0n, mask: 0n};
export const known = (value: bigint | number): Bits => ({value: BigInt(value), mask: 0n});
export const sliceOf = (name: string): Slice => fieldNamed(name) as Slice;

/** As in a packet, `mask` has the bits that are not known. */
export function read(packet: Packet, {field, offset, bits}: Slice): Bits {
  const {value, mask} = packet.get(field) ?? ZERO;
  return {value: (value >> BigInt(offset)) & ones(bits), mask: (mask >> BigInt(offset)) & ones(bits)};
}

/** `old` with the bits of `mask` taken from `bits`. */
export const merged = (old: Bits = ZERO, mask: bigint, bits: Bits): Bits => ({
  value: (old.value & ~mask) | (bits.value & mask),
  mask: (old.mask & ~mask) | (bits.mask & mask),
});

export const shifted = ({value, mask}: Bits, by: number): Bits => ({
  value: value << BigInt(by),
  mask: mask << BigInt(by),
});

/** Undefined if any of its bits is not known. */
export function valueIn(packet: Packet, name: string): bigint | undefined {
  const {value, mask} = read(packet, sliceOf(name));
  return mask === 0n ? value : undefined;
}

export function numberIn(packet: Packet, name: string): number | undefined {
  const value = valueIn(packet, name);
  return value === undefined ? undefined : Number(value);
}

export function withValues(packet: Packet, values: Values): Packet {
  const changed = new Map(packet);
  for (const [name, value] of Object.entries(values)) {
    const slice = sliceOf(name);
    const bits = value === undefined || value === null ? {value: 0n, mask: ones(slice.bits)} : known(value);
    changed.set(slice.field, merged(changed.get(slice.field), maskOf(slice), shifted(bits, slice.offset)));
  }
  return changed;
}

export const without = (packet: Packet, fields: RegExp): Packet =>
  new Map([...packet].filter(([field]) => !fields.test(field)));

export const familyIn = (packet: Packet): Family => (packet.get('eth_type')?.value === ETH_TYPES.ipv6 ? 6 : 4);

export function hasLayer(packet: Packet, layer: Layer | undefined): boolean {
  if (layer === undefined) return true;
  const of = (field: Field): bigint => (packet.get(field) ?? ZERO).value;
  const type = of('eth_type');
  const isIp = type === ETH_TYPES.ipv4 || type === ETH_TYPES.ipv6;
  const protocol = isIp ? Number(of('nw_proto')) : undefined;
  switch (layer) {
    case 'ip':
      return isIp;
    case 'ipv4':
    case 'ipv6':
      return type === ETH_TYPES[layer];
    case 'arp':
      return type === ETH_TYPES.arp || type === ETH_TYPES.rarp;
    case 'vlan':
      return (of('vlan_tci') & VLAN_PRESENT) !== 0n;
    case 'tcp':
      return protocol === Proto.Tcp;
    case 'udp':
      return protocol === Proto.Udp;
    case 'sctp':
      return protocol === Proto.Sctp;
    case 'ports':
      return protocol === Proto.Tcp || protocol === Proto.Udp || protocol === Proto.Sctp;
    case 'icmp':
      return protocol === (type === ETH_TYPES.ipv4 ? Proto.Icmp : Proto.Icmp6);
    case 'nd':
      return protocol === Proto.Icmp6 && (of('icmp_type') === 135n || of('icmp_type') === 136n);
  }
}

const addressPrefix = (packet: Packet): string => (familyIn(packet) === 4 ? 'nw' : 'ipv6');

/** An address that is not known is empty. */
export function endsIn(packet: Packet): Ends {
  const address = (side: string): string => {
    const value = valueIn(packet, `${addressPrefix(packet)}_${side}`);
    return value === undefined ? '' : ipText(value, familyIn(packet));
  };
  const port = (name: string): number | null => (hasLayer(packet, 'ports') ? (numberIn(packet, name) ?? null) : null);
  return {src: address('src'), sport: port('tp_src'), dst: address('dst'), dport: port('tp_dst')};
}

/** With the prefix `ct_`, it sets conntrack's original tuple. */
export function withEnds(packet: Packet, {src, sport, dst, dport}: Ends, prefix: '' | 'ct_' = ''): Packet {
  const addresses = prefix + addressPrefix(packet);
  const ports = hasLayer(packet, 'ports') ? {[`${prefix}tp_src`]: sport, [`${prefix}tp_dst`]: dport} : {};
  return withValues(packet, {[`${addresses}_src`]: ipValue(src), [`${addresses}_dst`]: ipValue(dst), ...ports});
}

const ETHERNET_BYTES = 14;
const MULTICAST_BIT = 1n << 40n;

/** What neither the header nor `more` tells is not known, but that MACs are unicast. Metadata is 0. */
export function packetOf(header: Header, more: Values = {}): Packet {
  const {protocol, tos = 0, length} = header;
  const family = familyOf(header.dst || header.src);
  const unicast = {value: 0n, mask: ones(48) ^ MULTICAST_BIT};
  let packet = withValues(
    new Map([
      ['eth_src', unicast],
      ['eth_dst', unicast],
    ]),
    {
      eth_type: family === 4 ? ETH_TYPES.ipv4 : ETH_TYPES.ipv6,
      nw_proto: protocol,
      nw_ttl: header.ttl,
      nw_tos: tos & 0xfc,
      nw_ecn: tos & 3,
      frame_length: length && length + ETHERNET_BYTES,
    },
  );
  if (family === 6) packet = withValues(packet, {ipv6_label: undefined});
  if (hasLayer(packet, 'tcp')) packet = withValues(packet, {tcp_flags: header.tcpFlags});
  if (hasLayer(packet, 'icmp'))
    packet = withValues(packet, {icmp_type: header.icmpType, icmp_code: header.icmpCode ?? 0});
  if (hasLayer(packet, 'nd')) packet = withValues(packet, {nd_target: undefined, nd_sll: undefined, nd_tll: undefined});
  const told = Object.entries(more).filter(
    ([name, value]) => (value ?? undefined) !== undefined || !name.startsWith('eth_'),
  );
  return withValues(withEnds(packet, header), Object.fromEntries(told));
}

/** `base` with what flows can change taken from the packet. */
export function headerOf(packet: Packet, base: Header): Header {
  const tos = (numberIn(packet, 'nw_tos') ?? 0) | (numberIn(packet, 'nw_ecn') ?? 0);
  const icmp = hasLayer(packet, 'icmp') && {
    icmpType: numberIn(packet, 'icmp_type'),
    icmpCode: numberIn(packet, 'icmp_code'),
  };
  const ends = endsIn(packet);
  const ports = hasLayer(packet, 'ports') ? ends : base;
  return {
    ...base,
    ...ends,
    sport: ports.sport,
    dport: ports.dport,
    ttl: numberIn(packet, 'nw_ttl'),
    tos: tos || (base.tos && 0),
    ...icmp,
  };
}
