import {
  type Address,
  addressValue,
  FAMILIES,
  familyOf,
  formatPrefix,
  type Prefix,
  parsePrefix,
} from '../../base/address.ts';

/** A TCP connection through which hopline reaches a node. */
export type Stream = {readonly client: Address; readonly clientPort: number; readonly serverPort: number};

/** A packet is wanted if its innermost header has one of the addresses or ports. */
export type Wanted = {
  readonly addresses: readonly Address[];
  readonly ports: readonly number[];
  /** Of VXLAN and Geneve. */
  readonly tunnelPorts: readonly number[];
};

// The kernel takes only a few thousand instructions, so past these the filter gets coarser instead of longer.
const MOST_PREFIXES = 16;
const MOST_PORTS = 8;
const MOST_STREAMS = 24;

const UDP_TO_INNER_IP = 8 + 8 + 14;
const IPV6_HEADER = 40;
const IPSEC_PORT = 4500;
/** With its UDP header. */
const SHORTEST_WIREGUARD = 40;

const any = (terms: readonly string[]): string => `(${terms.join(' or ')})`;
const all = (...terms: string[]): string => `(${terms.join(' and ')})`;

/** Empty if there are no streams. */
export function withoutStreams(streams: readonly Stream[]): string {
  const terms = streams.map(({client, clientPort, serverPort}) =>
    streams.length > MOST_STREAMS
      ? all(`host ${client}`, `tcp port ${serverPort}`)
      : all(`host ${client}`, `tcp port ${clientPort}`, `tcp port ${serverPort}`),
  );
  return terms.length === 0 ? '' : `not ${any([...new Set(terms)])}`;
}

/**
 * Passes every wanted packet, bare or in a tunnel, and what may explain its fate: ARP, ICMP errors and neighbour
 * discovery. Whatever BPF cannot look into passes too.
 */
export function passing({addresses, ports, tunnelPorts}: Wanted): string {
  const prefixes = FAMILIES.flatMap(family => cover(addresses.filter(one => familyOf(one) === family)));
  const ranges =
    ports.length > MOST_PORTS ? [[Math.min(...ports), Math.max(...ports)]] : ports.map(port => [port, port]);

  /** `read(offset, size)` is the BPF for bytes of the inner IP packet. */
  const inner = (family: 4 | 6, read: (offset: number, size: number) => string): string => {
    const [protocol, icmp, source, destination, transport] = family === 4 ? [9, 1, 12, 16, 20] : [6, 58, 8, 24, 40];
    return any([
      `${read(protocol, 1)} = ${icmp}`,
      ...[source, destination].flatMap(at =>
        prefixes.filter(prefix => familyOf(prefix.address) === family).map(prefix => lastWordTest(prefix, at, read)),
      ),
      ...[transport, transport + 2].flatMap(at =>
        ranges.map(([low, high]) => all(`${read(at, 2)} >= ${low}`, `${read(at, 2)} <= ${high}`)),
      ),
    ]);
  };

  const overUdp = (layer: string, start: number): string => {
    const read = (offset: number, size: number): string => `${layer}[${start + offset}:${size}]`;
    const isV4 = all(`${read(-2, 2)} = 0x0800`, `${read(0, 1)} = 0x45`);
    const isV6 = all(`${read(-2, 2)} = 0x86dd`, `${read(0, 1)} & 0xf0 = 0x60`);
    return any([all(`not ${isV4}`, `not ${isV6}`), all(isV4, inner(4, read)), all(isV6, inner(6, read))]);
  };

  const udpTunnel = any(tunnelPorts.map(port => `udp dst port ${port}`));
  const ipip = 'ip proto 4';
  const bare = any([
    ...prefixes.map(prefix => `net ${formatPrefix(prefix)}`),
    ...ranges.map(([low, high]) => `portrange ${low}-${high}`),
  ]);
  // A read past a packet's end rejects it at once, so the tests that read furthest come last.
  return any([
    'arp',
    all('icmp', 'icmp[0] != 0', 'icmp[0] != 8'),
    all('icmp6', 'ip6[40] != 128', 'ip6[40] != 129'),
    all('ip', 'ip[6:2] & 0x1fff != 0'),
    ...['proto 47', 'proto 41', 'proto 50', 'proto 51', `udp port ${IPSEC_PORT}`, 'ip6 proto 4', 'ip6 proto 44'],
    wireGuard('ip', (offset, size) => `udp[${offset}:${size}]`),
    wireGuard('ip6', (offset, size) => `ip6[${IPV6_HEADER + offset}:${size}]`),
    all(`not ${udpTunnel}`, `not ${ipip}`, bare),
    all(ipip, any(['ip[0] != 0x45', 'ip[20] != 0x45', inner(4, (offset, size) => `ip[${20 + offset}:${size}]`)])),
    all('ip', udpTunnel, overUdp('udp', UDP_TO_INNER_IP)),
    all('ip6', udpTunnel, overUdp('ip6', IPV6_HEADER + UDP_TO_INNER_IP)),
  ]);
}

/** On any port: a message type from 1 to 4, and three zero bytes. */
function wireGuard(family: string, read: (offset: number, size: number) => string): string {
  const isLongEnough = `${read(4, 2)} >= ${SHORTEST_WIREGUARD}`;
  return all(family, 'udp', isLongEnough, `${read(8, 1)} >= 1`, `${read(8, 1)} <= 4`, `${read(8, 4)} & 0xffffff = 0`);
}

/** Compares only the last 32-bit word that the prefix reaches into, which is what tells a cluster's addresses apart. */
function lastWordTest({address, length}: Prefix, at: number, read: (offset: number, size: number) => string): string {
  const word = Math.floor((length - 1) / 32);
  const bitsAfter = (familyOf(address) === 4 ? 0 : 96) - word * 32;
  const mask = (-1 << (32 * (word + 1) - length)) >>> 0;
  const value = (Number(BigInt.asUintN(32, addressValue(address) >> BigInt(bitsAfter))) & mask) >>> 0;
  return `${read(at + word * 4, 4)} & 0x${mask.toString(16)} = 0x${value.toString(16)}`;
}

/** The longest prefixes, all of one length, of which few enough hold all the addresses. */
function cover(addresses: readonly Address[]): Prefix[] {
  let prefixes = addresses.map(address => parsePrefix(address) as Prefix);
  for (;;) {
    prefixes = [...new Map(prefixes.map(prefix => [prefix.low, prefix])).values()];
    if (prefixes.length <= MOST_PREFIXES) return prefixes;
    prefixes = prefixes.map(({address, length}) => parsePrefix(`${address}/${length - 1}`) as Prefix);
  }
}
