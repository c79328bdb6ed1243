import {inRange, parsePrefix} from '../base/address.ts';
import {type Predicate, parseExpression} from '../base/expression.ts';
import {portNumber} from '../base/port-names.ts';
import {UserError} from '../base/problem.ts';
import {protocolNumber} from '../base/protocols.ts';
import type {Header} from '../kernel/walk.ts';

/** Whether a BPF filter lets a packet through. It knows hosts, networks, ports and protocols, and cannot tell the rest. */
export function captureFilter(expression: string): Predicate<Header> {
  let kind = 'host';
  let side: string | undefined;
  const term = (words: string[]): Predicate<Header> => {
    const word = words.shift() as string;
    if (word === 'arp') return () => false;
    if (word === 'ip' || word === 'ip6') return ({dst}) => dst.includes(':') === (word === 'ip6');
    const named = ['tcp', 'udp', 'sctp', 'icmp', 'icmp6'].includes(word);
    if (named || word === 'proto') {
      const protocol = protocolNumber(named ? word : (words.shift() ?? '').replace('\\', ''));
      return header => (protocol === undefined ? undefined : header.protocol === protocol);
    }
    // A bare value takes the qualifiers of the term before it: "port 80 or 443".
    let value = word;
    if (['src', 'dst', 'host', 'net', 'port'].includes(word)) {
      side = word === 'src' || word === 'dst' ? word : undefined;
      kind = side ? (['host', 'net', 'port'].includes(words[0]) ? (words.shift() as string) : 'host') : word;
      value = words.shift() ?? '';
    }
    const sides = side ? [side] : ['src', 'dst'];
    const port = /^\d+$/.test(value) ? Number(value) : portNumber(value);
    if (kind === 'port' && port !== undefined) {
      return ({sport, dport}) => sides.some(one => (one === 'src' ? sport : dport) === port);
    }
    const prefix = kind === 'port' ? undefined : parsePrefix(value);
    if (!prefix) throw new UserError('a term that is not modelled');
    return ({src, dst}) => sides.some(one => inRange(prefix, one === 'src' ? src : dst));
  };
  try {
    return parseExpression(expression, term, true);
  } catch (error) {
    if (error instanceof UserError) return () => undefined;
    throw error;
  }
}
