import {Proto} from '../../base/protocols.ts';
import {CtState, type Field, type Match, type Operand} from '../../model/rule.ts';
import {hasAnyBit, is, toMatch, Unreadable} from '../rules/steps.ts';
import {readAddresses, readNumber, readProtocol} from '../rules/values.ts';
import {type Datatype, packetType, presence, TYPES} from './datatypes.ts';
import type {Tokens} from './tokens.ts';

/** An expression that reads something from the packet. */
export type Selector = {
  readonly operand: Operand;
  readonly type: Datatype;
  /** What nft tests first without printing it: `tcp dport` is of TCP packets only. */
  readonly needs: readonly Match[];
  /** Without an operator, a value means "any of these bits". */
  readonly bits?: boolean;
};

export const IPV4 = toMatch(is('family', 4), 'meta nfproto ipv4');
export const IPV6 = toMatch(is('family', 6), 'meta nfproto ipv6');
const over = (name: string, protocol: number): Match => toMatch(is('protocol', protocol), `meta l4proto ${name}`);
export const TCP = over('tcp', Proto.Tcp);
const WITH_ENTRY = CtState.New | CtState.Established | CtState.Related;
const TRACKED = toMatch(hasAnyBit('ctState', WITH_ENTRY), 'ct state new,established,related');

const SELECTORS = new Map<string, Selector>();

function define(words: string, field: Field, type: Datatype, needs: Match[] = [], mask?: number): void {
  const bits = field === 'tcpFlags' || field === 'ctState' || field === 'ctStatus';
  for (const name of words.split(', '))
    SELECTORS.set(name, {operand: mask ? {field, mask} : {field}, type, needs, bits});
}

for (const [ip, family] of [['ip', IPV4] as const, ['ip6', IPV6] as const]) {
  define(`${ip} saddr`, 'saddr', readAddresses, [family]);
  define(`${ip} daddr`, 'daddr', readAddresses, [family]);
  define(`${ip} dscp`, 'tos', TYPES.dscp, [family], 0xfc);
}
define('ip protocol', 'protocol', TYPES.inet_proto, [IPV4]);
define('ip6 nexthdr', 'protocol', TYPES.inet_proto, [IPV6]);
define('ip ttl', 'ttl', TYPES.integer, [IPV4]);
define('ip6 hoplimit', 'ttl', TYPES.integer, [IPV6]);
define('ip length', 'length', TYPES.integer, [IPV4]);
define('ip frag-off & 8191, ip frag-off & 0x1fff', 'laterFragment', presence, [IPV4]);

for (const name of ['tcp', 'udp', 'sctp', 'dccp', 'udplite', 'th']) {
  const needs = name === 'th' ? [] : [name === 'tcp' ? TCP : over(name, readProtocol(name))];
  define(`${name} sport`, 'sport', TYPES.inet_service, needs);
  define(`${name} dport`, 'dport', TYPES.inet_service, needs);
}
define('tcp flags', 'tcpFlags', TYPES.tcp_flag, [TCP]);
for (const [name, protocol] of [['icmp', Proto.Icmp] as const, ['icmpv6', Proto.Icmp6] as const]) {
  const needs = [over(name, protocol)];
  define(`${name} type`, 'icmpType', TYPES[`${name}_type`], needs);
  define(`${name} code`, 'icmpCode', TYPES[`${name}_code`], needs);
}

define('meta l4proto', 'protocol', TYPES.inet_proto);
define('meta nfproto, meta protocol', 'family', TYPES.nf_proto);
define('meta pkttype, pkttype', 'daddrType', packetType);
define('meta length', 'length', TYPES.integer);
define('meta mark, mark', 'mark', TYPES.mark);
define('iif, iifname, meta iif, meta iifname', 'iif', TYPES.ifname);
define('oif, oifname, meta oif, meta oifname', 'oif', TYPES.ifname);

define('ct state', 'ctState', TYPES.ct_state, [], WITH_ENTRY | CtState.Invalid | CtState.Untracked);
define('ct status', 'ctStatus', TYPES.ct_status, [TRACKED]);
define('ct mark', 'ctMark', TYPES.mark, [TRACKED]);
define('ct direction', 'ctDirection', TYPES.ct_dir, [TRACKED]);
define('ct protocol, ct original protocol, ct reply protocol', 'protocol', TYPES.inet_proto, [TRACKED]);
define('ct l3proto, ct original l3proto, ct reply l3proto', 'family', TYPES.nf_proto, [TRACKED]);
for (const direction of ['Original', 'Reply'] as const) {
  const ct = `ct ${direction.toLowerCase()}`;
  for (const [side, end] of [['S', 'src'] as const, ['D', 'dst'] as const]) {
    const word = `${side.toLowerCase()}addr`;
    define(`${ct} ${word}`, `ct${direction}${side}addr`, readAddresses, [TRACKED]);
    define(`${ct} ip ${word}`, `ct${direction}${side}addr`, readAddresses, [IPV4, TRACKED]);
    define(`${ct} ip6 ${word}`, `ct${direction}${side}addr`, readAddresses, [IPV6, TRACKED]);
    define(`${ct} proto-${end}`, `ct${direction}${side}port`, TYPES.inet_service, [TRACKED]);
  }
}

for (const mark of ['', ' . mark']) {
  for (const side of ['saddr', 'daddr'] as const) {
    define(`fib ${side}${mark} type`, `${side}Type`, TYPES.fib_addrtype);
    define(`fib ${side}${mark} . iif type`, `${side}TypeOnIif`, TYPES.fib_addrtype);
    define(`fib ${side}${mark} . oif type`, `${side}TypeOnOif`, TYPES.fib_addrtype);
  }
  const byMark = mark ? 'ByMark' : '';
  define(`fib saddr${mark} . iif oif, fib saddr${mark} . iif check`, `reversePath${byMark}OfNft`, presence);
  define(`fib saddr${mark} oif, fib saddr${mark} check`, `reversePathLoose${byMark}OfNft`, presence);
}

define('meta ipsec, meta secpath', 'ipsecIn', presence);
define('rt ipsec', 'ipsecOut', presence);
for (const direction of ['In', 'Out'] as const) {
  const ipsec = `ipsec ${direction.toLowerCase()}`;
  define(`${ipsec} reqid`, `ipsec${direction}Reqid`, TYPES.integer);
  define(`${ipsec} spi`, `ipsec${direction}Spi`, TYPES.integer);
  define(`${ipsec} ip saddr, ${ipsec} ip6 saddr`, `ipsec${direction}Saddr`, readAddresses);
  define(`${ipsec} ip daddr, ${ipsec} ip6 daddr`, `ipsec${direction}Daddr`, readAddresses);
}

const MOST_WORDS = 7;

/** `numgen` counts or draws, and a hash has a secret seed: to a new client, all are a draw. */
function readDraw(tokens: Tokens): Selector {
  const isHash = tokens.next() === 'jhash';
  const needs = isHash ? readKey(tokens).flatMap(selector => selector.needs) : [];
  if (!tokens.take('random')) tokens.take('inc');
  const modulus = readNumber(tokens.option('mod') ?? '');
  if (modulus === 0) throw new Unreadable('its modulus is 0');
  tokens.option('seed');
  return {operand: {modulus, offset: readNumber(tokens.option('offset') ?? '0')}, type: TYPES.integer, needs};
}

export function readSelector(tokens: Tokens): Selector {
  let name = tokens.peek();
  if (name === 'numgen' || name === 'symhash' || (name === 'jhash' && tokens.peek(1) !== name)) return readDraw(tokens);
  for (let words = 1; words <= MOST_WORDS; words++) {
    const selector = SELECTORS.get(name);
    if (selector) {
      tokens.at += words;
      return selector;
    }
    name += ` ${tokens.peek(words)}`;
  }
  throw new Unreadable('it is not modelled');
}

/** `a`, `a | b` or `( a | b )` */
export function readBitsOf(tokens: Tokens, type: Datatype): number {
  const bracketed = tokens.take('(');
  let bits = 0;
  do {
    for (const word of tokens.next().split('|')) {
      const value = type(word);
      if (typeof value !== 'number') throw new Unreadable('only numbers are masked');
      bits |= value;
    }
  } while (bracketed && tokens.take('|'));
  if (bracketed) tokens.take(')');
  return bits >>> 0;
}

export function masked(selector: Selector, bits: number): Selector {
  const {operand} = selector;
  if (!('field' in operand)) throw new Unreadable('a masked draw is not modelled');
  return {...selector, operand: {field: operand.field, mask: (bits & (operand.mask ?? bits)) >>> 0}};
}

/** Selectors joined by dots, each with its mask. */
export function readKey(tokens: Tokens): Selector[] {
  const key: Selector[] = [];
  do {
    const selector = readSelector(tokens);
    const hasMask = tokens.take('&') || tokens.take('and');
    key.push(hasMask ? {...masked(selector, readBitsOf(tokens, selector.type)), bits: false} : selector);
  } while (tokens.take('.'));
  return key;
}
