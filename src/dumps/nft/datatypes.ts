import type {Family} from '../../base/address.ts';
import type {Value} from '../../model/rule.ts';
import {
  CT_DIRECTIONS,
  CT_STATES,
  CT_STATUSES,
  type Names,
  readDscp,
  readIcmp,
  readNamed,
  TCP_FLAGS,
} from '../rules/names.ts';
import {Unreadable} from '../rules/steps.ts';
import {known, numberRange, readAddresses, readNumber, readPort, readProtocol} from '../rules/values.ts';
import {byWord} from '../words.ts';
import {unquote} from './tokens.ts';

/** Reads one literal, by name or as `nft -n` prints it. */
export type Datatype = (text: string) => Value;

const ranged =
  (read: (text: string) => number): Datatype =>
  text => {
    const range = /^(\w+)-(\d\w*)$/.exec(text) ?? /^(tcp|udp|icmp)-(\w+)$/.exec(text);
    return range ? numberRange(read(range[1]), read(range[2])) : read(unquote(text));
  };

const named = (table: Names): Datatype => ranged(text => readNamed(text, table));

const integer = ranged(readNumber);

/** nft prints a mask of leading ones as a prefix length. */
const mark: Datatype = text => {
  const [value, length] = text.split('/');
  if (length === undefined) return integer(value);
  return numberRange(readNumber(value), readNumber(value) + 2 ** (32 - readNumber(length)) - 1);
};

const interfaceName: Datatype = text => {
  const name = unquote(text);
  if (name.endsWith('\\*')) return `${name.slice(0, -2)}*`;
  return name.endsWith('*') ? {startsWith: name.slice(0, -1)} : name;
};

const FAMILIES = byWord({'ipv4 ip 2 0x0800': 4, 'ipv6 ip6 10 0x86dd': 6});
const family: Datatype = text => FAMILIES.get(text) ?? 0;

const icmpType = (of: Family): Datatype => ranged(text => readIcmp(text, of)[0]);

export const ICMP_CODES: Record<Family, Names> = {
  4: byWord({
    'net-unreachable': 0,
    'host-unreachable': 1,
    'prot-unreachable': 2,
    'port-unreachable': 3,
    'frag-needed': 4,
    'net-prohibited': 9,
    'host-prohibited': 10,
    'admin-prohibited': 13,
  }),
  6: byWord({
    'no-route': 0,
    'admin-prohibited': 1,
    'addr-unreachable': 3,
    'port-unreachable': 4,
    'policy-fail': 5,
    'reject-route': 6,
  }),
};

/** In the order of the kernel's RTN_* numbers. */
const ADDRESS_TYPES = 'unspec unicast local broadcast anycast multicast blackhole unreachable prohibit'.split(' ');
const addressType: Datatype = text =>
  known(ADDRESS_TYPES.includes(text) ? text : ADDRESS_TYPES[readNumber(text)], text, 'an address type');

const PACKET_TYPES = byWord({'broadcast 1': 'broadcast', 'multicast 2': 'multicast'});
/** The link layer's kind of destination follows that of the IP address. Which unicast frames are the host's is open. */
export const packetType: Datatype = text => known(PACKET_TYPES.get(text), text, 'a packet type');

export const presence: Datatype = text => {
  if (!/^(missing|exists|0|1)$/.test(text)) throw new Unreadable(`${text} is neither "missing" nor "exists"`);
  return text === 'exists' || text === '1' ? 1 : 0;
};

/** By nft's names for them. */
export const TYPES = {
  ipv4_addr: readAddresses,
  ipv6_addr: readAddresses,
  inet_proto: ranged(readProtocol),
  inet_service: ranged(readPort),
  mark,
  integer,
  ifname: interfaceName,
  iface_index: interfaceName,
  nf_proto: family,
  ether_type: family,
  tcp_flag: named(TCP_FLAGS),
  ct_state: named(CT_STATES),
  ct_status: named(CT_STATUSES),
  ct_dir: named(CT_DIRECTIONS),
  icmp_type: icmpType(4),
  icmpv6_type: icmpType(6),
  icmp_code: named(ICMP_CODES[4]),
  icmpv6_code: named(ICMP_CODES[6]),
  dscp: ranged(readDscp),
  fib_addrtype: addressType,
};
const BY_NAME = byWord<Datatype>(TYPES);

/** No rule that hopline can evaluate looks up a value of another type, so those stay text. */
export const datatypeNamed = (name: string): Datatype => BY_NAME.get(name) ?? unquote;
