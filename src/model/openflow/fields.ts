import {type Address, addressAt, addressValue, type Family} from '../../base/address.ts';

// The fields of ovs-fields(7). Those that overlap, or have several names, are slices of one stored field.

/** The name of a stored field: one of STORED, or `tun_metadata0` and so on. Registers are stored as `xxreg0`… */
export type Field = string;

/** The header that a packet must have for a field to exist. */
export type Layer = 'ip' | 'ipv4' | 'ipv6' | 'arp' | 'tcp' | 'udp' | 'sctp' | 'ports' | 'icmp' | 'nd' | 'vlan';

export type Slice = {readonly field: Field; readonly offset: number; readonly bits: number; readonly needs?: Layer};

const ONES: bigint[] = [];
export function ones(bits: number): bigint {
  ONES[bits] ??= (1n << BigInt(bits)) - 1n;
  return ONES[bits];
}

export const maskOf = ({offset, bits}: Slice): bigint => ones(bits) << BigInt(offset);

export const CT_STATES = {new: 1, est: 2, rel: 4, rpl: 8, inv: 16, trk: 32, snat: 64, dnat: 128} as const;
export const VLAN_PRESENT = 0x1000n;
export const ETH_TYPES = {ipv4: 0x800n, arp: 0x806n, rarp: 0x8035n, ipv6: 0x86ddn} as const;

export const macValue = (mac: string): bigint => BigInt(`0x${mac.replaceAll(':', '')}`);
export const macText = (value: bigint): string =>
  value
    .toString(16)
    .padStart(12, '0')
    .replace(/..(?!$)/g, '$&:');

/** Undefined for what is no address. */
export function ipValue(address: Address): bigint | undefined {
  const value = addressValue(address);
  return value < 0n ? undefined : value & ones(128);
}

export function ipText(value: bigint, family: Family): Address {
  if (family === 6) return addressAt(value + ones(128) + 1n);
  const number = Number(value);
  return `${number >>> 24}.${(number >>> 16) & 255}.${(number >>> 8) & 255}.${number & 255}`;
}

type Entry = readonly [bits: number, otherNames?: string, needs?: Layer];

const STORED: Readonly<Record<Field, Entry>> = {
  in_port: [16, 'in_port_oxm'],
  actset_output: [16],
  metadata: [64],
  conj_id: [32],
  pkt_mark: [32],
  skb_priority: [32],
  dp_hash: [32],
  recirc_id: [32],
  packet_type: [32],
  tun_id: [64, 'tunnel_id'],
  tun_src: [32, 'tun_ipv4_src'],
  tun_dst: [32, 'tun_ipv4_dst'],
  tun_ipv6_src: [128],
  tun_ipv6_dst: [128],
  tun_flags: [16],
  tun_tos: [8],
  tun_ttl: [8],
  tun_gbp_id: [16],
  tun_gbp_flags: [8],
  ct_state: [32],
  ct_zone: [16],
  ct_mark: [32],
  ct_label: [128],
  ct_nw_src: [32],
  ct_nw_dst: [32],
  ct_ipv6_src: [128],
  ct_ipv6_dst: [128],
  ct_nw_proto: [8],
  ct_tp_src: [16],
  ct_tp_dst: [16],
  eth_src: [48, 'dl_src'],
  eth_dst: [48, 'dl_dst'],
  eth_type: [16, 'dl_type'],
  vlan_tci: [16],
  /** The tag under the outermost. */
  vlan_tci1: [16],
  nw_src: [32, 'ip_src ipv4_src', 'ipv4'],
  nw_dst: [32, 'ip_dst ipv4_dst', 'ipv4'],
  ipv6_src: [128, '', 'ipv6'],
  ipv6_dst: [128, '', 'ipv6'],
  ipv6_label: [20, 'ipv6_flabel', 'ipv6'],
  nw_proto: [8, 'ip_proto', 'ip'],
  /** Its two lowest bits are always 0. */
  nw_tos: [8, 'ip_tos', 'ip'],
  nw_ecn: [2, 'ip_ecn', 'ip'],
  nw_ttl: [8, 'ip_ttl', 'ip'],
  nw_frag: [2, 'ip_frag', 'ip'],
  arp_op: [16, '', 'arp'],
  arp_spa: [32, '', 'arp'],
  arp_tpa: [32, '', 'arp'],
  arp_sha: [48, '', 'arp'],
  arp_tha: [48, '', 'arp'],
  tp_src: [16, '', 'ports'],
  tp_dst: [16, '', 'ports'],
  tcp_flags: [12, '', 'tcp'],
  icmp_type: [8, 'icmpv4_type icmpv6_type', 'icmp'],
  icmp_code: [8, 'icmpv4_code icmpv6_code', 'icmp'],
  nd_target: [128, 'ipv6_nd_target', 'nd'],
  nd_sll: [48, 'ipv6_nd_sll', 'nd'],
  nd_tll: [48, 'ipv6_nd_tll', 'nd'],
  /** No field of OpenFlow: the bytes of the frame, which `check_pkt_larger` reads. */
  frame_length: [32],
};

const PARTS: Readonly<Record<string, Slice>> = {
  ip_dscp: {field: 'nw_tos', offset: 2, bits: 6, needs: 'ip'},
  vlan_vid: {field: 'vlan_tci', offset: 0, bits: 13},
  vlan_pcp: {field: 'vlan_tci', offset: 13, bits: 3, needs: 'vlan'},
};

const REGISTER_BITS: Readonly<Record<string, number>> = {reg: 32, xreg: 64, pkt_reg: 64, xxreg: 128};
const TUNNEL_OPTION_BITS = 992;

function find(name: string): Slice | undefined {
  const [, kind, number] = /^(\D+)(\d\d?)$/.exec(name) ?? [];
  if (kind === 'tun_metadata') return {field: name, offset: 0, bits: TUNNEL_OPTION_BITS};
  if (Object.hasOwn(REGISTER_BITS, kind)) {
    // The first register is the highest word of the wider ones.
    const bits = REGISTER_BITS[kind];
    const start = Number(number) * bits;
    return {field: `xxreg${start >> 7}`, offset: 128 - bits - (start % 128), bits};
  }
  const [, protocol, side] = /^(tcp|udp|sctp)_(src|dst)$/.exec(name) ?? [];
  if (protocol) return {field: `tp_${side}`, offset: 0, bits: 16, needs: protocol as Layer};
  for (const [field, [bits, otherNames = '', needs]] of Object.entries(STORED))
    if (field === name || (name && otherNames.split(' ').includes(name))) return {field, offset: 0, bits, needs};
  return Object.hasOwn(PARTS, name) ? PARTS[name] : undefined;
}

const found = new Map<string, Slice | undefined>();

/** By any of its names: `reg0`, `NXM_NX_REG0`, `dl_src`, `OXM_OF_ETH_SRC`. */
export function fieldNamed(name: string): Slice | undefined {
  if (!found.has(name))
    found.set(name, find(name.toLowerCase().replace(/^(?:nxm|oxm|nxoxm|onfoxm)_(?:of|nx|et)_/, '')));
  return found.get(name);
}
