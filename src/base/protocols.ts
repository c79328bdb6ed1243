/** IP protocol numbers (IANA). ARP is no IP protocol, and takes a number that none uses. */
export const enum Proto {
  Icmp = 1,
  Ipip = 4,
  Tcp = 6,
  Udp = 17,
  Ipv6 = 41,
  Gre = 47,
  Icmp6 = 58,
  Sctp = 132,
  Arp = 255,
}

export const enum TcpFlag {
  Fin = 1,
  Syn = 2,
  Rst = 4,
  Psh = 8,
  Ack = 16,
  Urg = 32,
  Ece = 64,
  Cwr = 128,
}

export const enum IcmpType {
  EchoReply = 0,
  Unreachable = 3,
  SourceQuench = 4,
  Redirect = 5,
  Echo = 8,
  TimeExceeded = 11,
  ParameterProblem = 12,
}

export const enum Icmp6Type {
  Unreachable = 1,
  TooBig = 2,
  TimeExceeded = 3,
  ParameterProblem = 4,
  Echo = 128,
  EchoReply = 129,
  RouterSolicitation = 133,
  RouterAdvertisement = 134,
  NeighbourSolicitation = 135,
  NeighbourAdvertisement = 136,
}

export const DNS_PORT = 53;

/** The first name of each number is the one that is printed. In /etc/protocols, `ipip` is 94, not 4. */
const NAMES: readonly (readonly [number, ...string[]])[] = [
  [1, 'icmp'],
  [2, 'igmp'],
  [4, 'ipencap', 'ipv4', 'ip-encap'],
  [6, 'tcp'],
  [17, 'udp'],
  [33, 'dccp'],
  [41, 'ipv6'],
  [47, 'gre'],
  [50, 'esp', 'ipv6-crypt'],
  [51, 'ah', 'ipv6-auth'],
  [58, 'icmp', 'icmpv6', 'ipv6-icmp', 'icmp6'],
  [89, 'ospf', 'ospfigp'],
  [94, 'ipip'],
  [103, 'pim'],
  [112, 'vrrp'],
  [115, 'l2tp'],
  [132, 'sctp'],
  [135, 'mh', 'mobility-header'],
  [136, 'udplite'],
];
const BY_NUMBER = new Map(NAMES.map(([number, name]) => [number, name]));
const BY_NAME = new Map(NAMES.toReversed().flatMap(([number, ...names]) => names.map(name => [name, number] as const)));

export const protocolName = (protocol: number): string => BY_NUMBER.get(protocol) ?? String(protocol);

export const protocolNumber = (text: string): number | undefined =>
  /^\d+$/.test(text) ? Number(text) : BY_NAME.get(text.toLowerCase());

export const hasPorts = (protocol: number): boolean =>
  protocol === Proto.Tcp || protocol === Proto.Udp || protocol === Proto.Sctp;

export const isIcmp = (protocol: number): boolean => protocol === Proto.Icmp || protocol === Proto.Icmp6;

/** RFC 9260. */
export const enum SctpChunk {
  Data = 0,
  Init = 1,
  InitAck = 2,
  Sack = 3,
  Abort = 6,
  Shutdown = 7,
  CookieEcho = 10,
  CookieAck = 11,
}

/** The least that any link carries: a packet this small is not lost for its size. */
export const SMALLEST_MTU = 576;
