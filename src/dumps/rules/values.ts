import {type Address, addressAt, addressValue, parseAddress, parsePrefix} from '../../base/address.ts';
import {portNumber} from '../../base/port-names.ts';
import {protocolNumber} from '../../base/protocols.ts';
import type {NatTo, Value} from '../../model/rule.ts';
import {ALL_BITS, Unreadable} from './steps.ts';

// The literals that iptables, ipset and nft share. Each reader throws Unreadable.

export function known<T>(value: T | undefined, text: string, what: string): T {
  if (value === undefined) throw new Unreadable(`"${text}" is not ${what} that hopline knows`);
  return value;
}

export function readNumber(text: string): number {
  const number = /^(\d+|0x[\da-f]+)$/i.test(text) ? Number(text) : Number.NaN;
  return known(number <= ALL_BITS ? number : undefined, text, 'a number');
}

export function readPort(text: string): number {
  const port = /^\d+$/.test(text) ? Number(text) : portNumber(text.replaceAll('"', ''));
  return known(port !== undefined && port <= 0xffff ? port : undefined, text, 'a port');
}

export const readProtocol = (text: string): number => known(protocolNumber(text), text, 'a protocol');

const readAddress = (text: string): Address => known(parseAddress(text), text, 'an address');

export const numberRange = (from: number, to: number): Value => (from === to ? from : {from, to});

/** An address, a prefix, or `FIRST-LAST`. */
export function readAddresses(text: string): Value {
  const dash = text.indexOf('-');
  if (dash > 0) {
    const [first, last] = [readAddress(text.slice(0, dash)), readAddress(text.slice(dash + 1))];
    return first === last ? first : {low: addressValue(first), high: addressValue(last)};
  }
  const slash = text.indexOf('/');
  if (slash < 0) return readAddress(text);
  if (text.endsWith(text.includes(':') ? '/128' : '/32')) return readAddress(text.slice(0, slash));
  const prefix = known(parsePrefix(text), text, 'a prefix');
  return prefix.low === prefix.high ? prefix.address : prefix;
}

function readSpan<End>(text: string, read: (end: string) => End): [first?: End, last?: End] {
  const dash = text[0] === '"' ? -1 : text.indexOf('-');
  if (dash < 0) return [read(text)];
  const [first, last] = [read(text.slice(0, dash)), read(text.slice(dash + 1))];
  return first === last ? [first] : [first, last];
}

/** `A`, `A:P`, `A-B:P-Q`, `[A]:P`, `[A]-[B]:P`, `:P`, or an IPv6 address without brackets. */
export function readNatTo(text: string): NatTo {
  const colon = text.lastIndexOf(':');
  const hasPort = colon >= 0 && (text[colon - 1] === ']' || text.indexOf(':') === colon);
  const hosts = hasPort ? text.slice(0, colon) : text;
  const [address, lastAddress] = hosts
    ? readSpan(hosts[0] === '[' ? hosts.replace(/[[\]]/g, '') : hosts, readAddress)
    : [];
  const [port, lastPort] = hasPort ? readSpan(text.slice(colon + 1), readPort) : [];
  return {address, lastAddress, port, lastPort};
}

/** `10.0.0.0/24` */
export function readNatNetwork(text: string): NatTo {
  const prefix = known(parsePrefix(text), text, 'a prefix');
  return {address: addressAt(prefix.low), lastAddress: addressAt(prefix.high)};
}
