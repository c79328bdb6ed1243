// Frames built byte by byte from the specifications. Numbers are big-endian unless said.
export const join = (...parts) => Buffer.concat(parts.map(part => Buffer.from(part)));
export const u16 = value => [value >> 8, value];
export const u32 = value => [value >>> 24, value >> 16, value >> 8, value];
const v4 = address => address.split('.').map(Number);
/** fd00::N */
export const v6 = last => [0xfd, ...Array(14).fill(0), last];

export const ethernet = (type, body, dst = [2, 0, 0, 0, 0, 0xb2]) => join(dst, [2, 0, 0, 0, 0, 0xa1], u16(type), body);
export const vlan = (id, type, body) => join(u16(id), u16(type), body);
export const mpls = (label, body, bottom = 1) => join(u32((label << 12) | (bottom << 8) | 64), body);
export const cooked = (direction, body) => join([0, direction, 0, 1, 0, 6, 2, 0, 0, 0, 0, 0xa1, 0, 0, 8, 0], body);
export const cooked2 = (index, direction, body) =>
  join([8, 0, 0, 0], u32(index), [0, 1, direction, 6, 2, 0, 0, 0, 0, 0xa1, 0, 0], body);

export function ipv4(
  protocol,
  body,
  {src = '10.0.0.1', dst = '10.0.0.2', fragment = 0x4000, options = [], length} = {},
) {
  const size = 20 + options.length;
  const start = join([0x40 | (size / 4), 0], u16(length ?? size + body.length), u16(4711), u16(fragment), [
    63,
    protocol,
  ]);
  const rest = join(v4(src), v4(dst), options);
  return join(start, u16(~sum(join(start, rest))), rest, body);
}

export const ipv6 = (next, body, length = body.length) =>
  join(u32(0x60012345), u16(length), [next, 63], v6(1), v6(2), body);

export function tcp({flags = 0x18, seq = 3e9, ack = 2e9, payload = '', ports = [41000, 80], checksum = 0} = {}) {
  const options = [2, 4, ...u16(1410), 1, 1, 8, 10, ...u32(100), ...u32(200)];
  const fixed = [...ports.flatMap(u16), ...u32(seq), ...u32(ack), 0x90, flags, ...u16(502), ...u16(checksum), 0, 0];
  return join(fixed, options, payload);
}

export const udp = (port, body, checksum = 0) => join(u16(50000), u16(port), u16(8 + body.length), u16(checksum), body);
export const icmp = (type, code, rest, body) => join([type, code, 0, 0], u32(rest), body);
export const arp = operation =>
  join([0, 1, 8, 0, 6, 4, 0, operation, 2, 0, 0, 0, 0, 1], v4('10.0.0.1'), Array(6).fill(0), v4('10.0.0.2'));
export const vxlan = (body, first = 0x08000000) => join(u32(first), u32(7 << 8), body);
export const outer = (protocol, body, more) => ipv4(protocol, body, {src: '192.0.2.1', dst: '192.0.2.2', ...more});

export function dns(flags, answers = []) {
  const question = join([3], 'web', [4], 'test', [0, 0, 1, 0, 1]);
  const records = answers.map(address => join([0xc0, 12, 0, 1, 0, 1], u32(30), u16(4), v4(address)));
  return join(u16(321), u16(flags), u16(1), u16(answers.length), u32(0), question, ...records);
}

/** The ones' complement sum of RFC 1071. */
export function sum(bytes) {
  let total = bytes.reduce((sofar, byte, at) => sofar + (at % 2 ? byte : byte << 8), 0);
  while (total > 0xffff) total = (total >> 16) + (total & 0xffff);
  return total;
}

export const pseudoHeader = (src, dst, protocol, length) => join(v4(src), v4(dst), u16(protocol), u16(length));

const SEGMENT = ipv4(6, tcp({payload: 'GET /a HTTP/1.1\r\n\r\n'}));
const INNER = ethernet(0x800, SEGMENT);
const gre = (flags, type, ...rest) => outer(47, join(u16(flags), u16(type), ...rest));

/** The same TCP segment in every tunnel: the packet, and the kind and number that its row should show. */
export const TUNNELS = {
  'VXLAN on 4789': [outer(17, udp(4789, vxlan(INNER))), 'vxlan', 7],
  'VXLAN on 8472': [outer(17, udp(8472, vxlan(INNER))), 'vxlan', 7],
  'VXLAN with a group policy': [outer(17, udp(8472, vxlan(INNER, 0x88000123))), 'vxlan', 7],
  'OTV with an overlay ID': [outer(17, udp(8472, vxlan(INNER, 0x08000005))), 'otv', 7],
  'OTV over GRE': [gre(0, 0x8847, mpls(42, INNER)), 'otv', 42],
  'OTV over GRE, to a MAC that starts like IPv4': [
    gre(0, 0x8847, mpls(42, ethernet(0x800, SEGMENT, [0x45, 0, 9, 9, 9, 9]))),
    'otv',
    42,
  ],
  'VXLAN-GPE': [outer(17, udp(4790, vxlan(SEGMENT, 0x0c000001))), 'vxlan-gpe', 7],
  'NSH in VXLAN-GPE': [
    outer(17, udp(4790, vxlan(join([0, 2, 2, 1], u32(0x1ff), SEGMENT), 0x0c000004))),
    'vxlan-gpe',
    7,
  ],
  Geneve: [outer(17, udp(6081, join([2, 0, 0x65, 0x58], u32(7 << 8), [1, 2, 3, 1], u32(0), INNER))), 'geneve', 7],
  'IP in IP': [outer(4, SEGMENT), 'ipip', 0],
  'IP in IP in VXLAN': [outer(17, udp(4789, vxlan(ethernet(0x800, ipv4(4, SEGMENT))))), 'vxlan', 7],
  'GRE with a checksum, a key and a sequence number': [gre(0xb000, 0x800, u32(0), u32(9), u32(1), SEGMENT), 'gre', 9],
  'Ethernet in GRE': [gre(0, 0x6558, INNER), 'gre', 0],
  'ERSPAN I': [gre(0, 0x88be, INNER), 'erspan', 0],
  'ERSPAN II': [gre(0x1000, 0x88be, u32(1), u32(0x10000003), u32(0), INNER), 'erspan', 3],
  'ERSPAN III': [gre(0x1000, 0x22eb, u32(1), u32(0x20000003), u32(0), u32(1), Array(8).fill(0), INNER), 'erspan', 3],
};

const UNREACHABLE_CODES = [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15];

/** Ethernet frames of every kind that tcpdump prints in its own way. */
export const ZOO = [
  ...Object.entries(TUNNELS).flatMap(([name, [packet]]) => (/ERSPAN|OTV over/.test(name) ? [] : [packet])),
  ...UNREACHABLE_CODES.map(code =>
    outer(1, icmp(3, code, code === 4 ? 1400 : 0, ipv4(17, udp(53, dns(0x100)), {src: '192.0.2.2'}))),
  ),
  outer(1, icmp(11, 0, 0, ipv4(6, tcp({flags: 2}), {src: '192.0.2.2'}))),
  outer(1, icmp(3, 4, 1400, ipv4(17, udp(4789, vxlan(INNER)), {src: '192.0.2.2'}))),
  ipv4(1, icmp(8, 0, 0x90001, 'ping')),
  ipv4(17, udp(53, dns(0x100))),
  ipv4(17, udp(9999, join('x'.repeat(100))).subarray(0, 48), {fragment: 0x2000}),
  ipv4(17, join('x'.repeat(60)), {fragment: 6}),
  ipv4(132, join(u16(1), u16(2), u32(5), u32(0), [11, 0, 0, 4])),
  ipv4(6, tcp({flags: 0xc2, ports: [1, 2]}), {options: [1, 1, 1, 0]}),
]
  .map(packet => ethernet(0x800, packet))
  .concat(
    [
      ipv6(6, tcp()),
      ipv6(0, join([17, 0, 1, 4, 0, 0, 0, 0], udp(9999, join('data')))),
      ipv6(58, icmp(128, 0, 0x90001, 'ping')),
      ipv6(58, icmp(135, 0, 0, v6(9))),
      ipv6(58, icmp(2, 0, 1280, ipv6(6, tcp()))),
    ].map(packet => ethernet(0x86dd, packet)),
    ethernet(0x806, arp(1)),
    ethernet(0x806, arp(2)),
    ethernet(0x800, outer(17, udp(4789, vxlan(ethernet(0x806, arp(1)))))),
    ethernet(0x88a8, vlan(5, 0x8100, vlan(6, 0x800, ipv4(17, udp(9999, join('tagged')))))),
    ethernet(0x8847, mpls(16, mpls(17, ipv4(17, udp(9999, join('labelled')))), 0)),
    ethernet(0x88b5, join('neither IP nor ARP')),
  );

const ordered = (little, bytes) => (little ? bytes.toReversed() : bytes);

export function pcap(frames, {linkType = 1, little = true, magic = 0xa1b2c3d4, snap = 2 ** 18, extra = []} = {}) {
  const word = value => ordered(little, u32(value));
  const header = join(
    word(magic),
    ordered(little, u16(2)),
    ordered(little, u16(4)),
    ...[0, 0, snap, linkType].map(word),
  );
  const records = frames.map((frame, index) => {
    const kept = frame.subarray(0, snap);
    return join(...[1700000000 + index, 250, kept.length, frame.length].map(word), extra, kept);
  });
  return Buffer.concat([header, ...records]);
}

/** The blocks of pcapng, in one byte order. */
export function pcapng(little) {
  const half = value => ordered(little, u16(value));
  const word = value => ordered(little, u32(value));
  const long = value => ordered(little, [...u32(Number(value >> 32n)), ...u32(Number(value & 0xffffffffn))]);
  const pad = bytes => join(bytes, Array(-bytes.length & 3).fill(0));
  const block = (type, ...parts) => {
    const length = word(12 + join(...parts).length);
    return join(word(type), length, ...parts, length);
  };
  const options = values =>
    Object.entries(values).map(([code, value]) => join(half(Number(code)), half(value.length), pad(value)));
  return {
    word,
    long,
    section: () => block(0x0a0d0d0a, word(0x1a2b3c4d), half(1), half(0), long(-1n)),
    interface: (linkType, values = {}) => block(1, half(linkType), half(0), word(0), ...options(values)),
    packet(id, ticks, frame, values = {}) {
      const fields = [id, Number(ticks >> 32n), Number(ticks & 0xffffffffn), frame.length, frame.length];
      return block(6, ...fields.map(word), pad(frame), ...options(values));
    },
    simple: frame => block(3, word(frame.length), pad(frame)),
    statistics: (id, values) => block(5, word(id), long(0n), ...options(values)),
  };
}
