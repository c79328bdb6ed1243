// The primitives of pcap-filter(7), as libpcap compiles them.

import {addressValue, FAMILIES, type Family, familyOf, PORT_OF, parsePrefix, type Side} from '../../base/address.ts';
import {portNumber} from '../../base/port-names.ts';
import {hasPorts, Proto, protocolNumber} from '../../base/protocols.ts';
import {all, any, may, never, type Test, unknown} from './logic.ts';
import {NotUnderstood, numberOf, type Tokens} from './tokens.ts';

/** A test of either end of a packet. */
type EndTest = (side: Side) => Test;
/** The words before a value: `tcp`, `dst`, `port`. */
export type Qualifiers = {readonly protocol?: string; readonly direction?: string; readonly kind: string};

const FRAGMENT_HEADER = 44;
const ETHERTYPES: Readonly<Record<Family, readonly (number | string)[]>> = {4: [0x800, 'ip'], 6: [0x86dd, 'ip6']};
/** A port's name stands for the protocols that /etc/services lists it under. Distributions agree on these. */
const NAMED_UNDER: Readonly<Record<number, RegExp>> = {
  [Proto.Tcp]: /^(?:ftp|ssh|telnet|smtp|domain|http|https|bgp|ldap|mysql)$/,
  [Proto.Udp]: /^(?:domain|bootps|bootpc|tftp|ntp|snmp|isakmp|mdns)$/,
};

export function isFamily(family: Family): Test {
  return ({src, dst}) => {
    const address = [dst, src].find(each => addressValue(each) >= 0n);
    return may(address === undefined ? undefined : familyOf(address) === family);
  };
}

export const isWholeOrFirst: Test = ({fragment}) => may(fragment !== 'later');
/** libpcap looks for ports right after the IPv6 header, so it finds none in any fragment. */
export const isWhole: Test = ({fragment}) => may(fragment === undefined);

/** Under IPv6 it looks behind a fragment header, and behind no other. */
function carries(protocol: number, family?: Family): Test {
  const isIt: Test = packet => may(packet.protocol === protocol);
  if (family === 4) return all(isFamily(4), isIt);
  const test = protocol === FRAGMENT_HEADER ? all(isFamily(6), ({fragment}) => may(fragment !== undefined)) : isIt;
  return family === 6 ? all(isFamily(6), test) : test;
}

export const PROTOCOLS: ReadonlyMap<string, Test> = new Map([
  ...'arp rarp stp atalk aarp decnet ipx iso isis netbeui'.split(' ').map(name => [name, never] as const),
  ...Object.entries({
    ether: unknown,
    ip: isFamily(4),
    ip6: isFamily(6),
    tcp: carries(Proto.Tcp),
    udp: carries(Proto.Udp),
    sctp: carries(Proto.Sctp),
    esp: carries(50),
    ah: carries(51),
    pim: carries(103),
    icmp: carries(Proto.Icmp, 4),
    igmp: carries(2, 4),
    vrrp: carries(112, 4),
    icmp6: carries(Proto.Icmp6, 6),
  }),
]);

/** `broadcast` and `multicast`. Only the IP forms of the second depend on nothing but the IP header. */
export function group(protocol: string | undefined, word: string): Test {
  if (word === 'broadcast' || (protocol !== 'ip' && protocol !== 'ip6')) return unknown;
  const [family, prefix] = protocol === 'ip' ? ([4, '224.0.0.0/3'] as const) : ([6, 'ff00::/8'] as const);
  return all(isFamily(family), inPrefix(prefix)('dst'));
}

/** Takes one value from the tokens, and gives it the meaning that its qualifiers do. */
export function primitive(tokens: Tokens, {protocol, direction, kind}: Qualifiers): Test {
  const value = tokens.next().replace(/^\\/, '');
  if (!/^[\w:]/.test(value)) throw new NotUnderstood();
  const onSides = (test: EndTest): Test => {
    if (direction === 'src' || direction === 'dst') return test(direction);
    return (direction === 'and' ? all : any)(test('src'), test('dst'));
  };
  if (kind === 'proto') return protocolTest(protocol, value);
  if (kind === 'port' || kind === 'portrange')
    return all(hasSuchPorts(protocol), onSides(ports(kind, value)), protocol ? all() : isListed(value));
  if (kind !== 'host' && kind !== 'net') return unknown;
  const length = tokens.take('/') ? tokens.number() : undefined;
  const mask = tokens.take('mask') && tokens.next();
  const address = onSides(addresses(kind, value, length, mask));
  if (protocol === 'ether') return unknown;
  return protocol === undefined ? address : all(PROTOCOLS.get(protocol) as Test, address);
}

function protocolTest(layer: string | undefined, value: string): Test {
  if (layer === 'ether') {
    const type = numberOf(value) ?? value;
    const family = FAMILIES.find(each => ETHERTYPES[each].includes(type));
    return family ? isFamily(family) : type === 'arp' || type === 0x806 ? never : unknown;
  }
  const number = numberOf(value) ?? protocolNumber(value);
  if (number === undefined || (layer !== undefined && layer !== 'ip' && layer !== 'ip6')) return unknown;
  return carries(number, layer === undefined ? undefined : layer === 'ip' ? 4 : 6);
}

function hasSuchPorts(protocol: string | undefined): Test {
  const isPorted: Test = packet => may(hasPorts(packet.protocol));
  return all(PROTOCOLS.get(protocol ?? '') ?? isPorted, any(isWhole, all(isFamily(4), isWholeOrFirst)));
}

function ports(kind: string, value: string): EndTest {
  const range = kind === 'portrange' ? /^(\d+)-(\d+)$/.exec(value)?.slice(1).map(Number) : undefined;
  const ends = range ?? [numberOf(value) ?? portNumber(value) ?? []].flat();
  return side => packet => {
    const port = packet[PORT_OF[side]];
    return may(port === null || ends.length === 0 ? undefined : Math.min(...ends) <= port && port <= Math.max(...ends));
  };
}

function isListed(port: string): Test {
  const isNumeric = /^\d+-\d+$/.test(port) || numberOf(port) !== undefined;
  return packet => may(isNumeric || NAMED_UNDER[packet.protocol]?.test(port) || undefined);
}

function addresses(kind: string, value: string, length: number | undefined, mask: string | undefined): EndTest {
  if (value.includes(':')) return inPrefix(`${value}/${length ?? 128}`);
  const dotted = leftAligned(value);
  if (dotted) {
    const bits = mask ? leftAligned(mask)?.value : leadingOnes(length ?? dotted.bits);
    return bits === undefined ? () => unknown : masked(dotted.value, bits);
  }
  const number = numberOf(value);
  // A host's name was resolved on another machine.
  if (number === undefined) return () => unknown;
  // `net 10` is 10.0.0.0/8.
  const shift = kind === 'net' && number > 0 ? Math.clz32(number) & ~7 : 0;
  return masked(number << shift, leadingOnes(32 - shift));
}

const leadingOnes = (count: number): number => (count === 0 ? 0 : -1 << (32 - count));

/** `10.1` is 10.1.0.0, of which 16 bits count. */
function leftAligned(text: string): {value: number; bits: number} | undefined {
  if (!/^\d{1,3}(?:\.\d{1,3}){1,3}$/.test(text)) return undefined;
  const parts = text.split('.').map(Number);
  return {value: parts.reduce((sum, part, index) => sum | (part << (24 - 8 * index)), 0), bits: 8 * parts.length};
}

function onAddress(family: Family, holds: (value: bigint) => boolean): EndTest {
  return side =>
    all(isFamily(family), packet => {
      const value = addressValue(packet[side]);
      return may(value < 0n ? undefined : holds(value));
    });
}

const masked = (network: number, mask: number): EndTest =>
  onAddress(4, value => (Number(value) & mask) === (network | 0));

function inPrefix(text: string): EndTest {
  const prefix = parsePrefix(text);
  if (!prefix) return () => unknown;
  return onAddress(familyOf(prefix.address), value => prefix.low <= value && value <= prefix.high);
}
