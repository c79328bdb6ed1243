import {parsePrefix} from '../../base/address.ts';
import {isIcmp, Proto} from '../../base/protocols.ts';
import type {IpsetDimension, Value} from '../../model/rule.ts';
import {readIcmp} from '../rules/names.ts';
import {Unreadable} from '../rules/steps.ts';
import {numberRange, readAddresses, readNumber, readPort, readProtocol} from '../rules/values.ts';
import {byWord, wordsOf} from '../words.ts';

const DIMENSIONS = byWord({'ip net': 'address', port: 'port', iface: 'interface', mark: 'mark', mac: 'mac'});

export function dimensionsOf(type: string): IpsetDimension[] | undefined {
  if (type === 'bitmap:port') return ['barePort'];
  const dimensions = (type.split(':')[1] ?? '').split(',').map(part => DIMENSIONS.get(part));
  return dimensions.every(dimension => dimension !== undefined) ? dimensions : undefined;
}

/** The type that a member's own text implies, for `add` lines that grep took from their `create`. */
export function typeOfMember(text: string): string {
  if (/^\d+( |$)/.test(text)) return 'bitmap:port';
  const parts = text.split(' ')[0].split(',');
  const typeOfPart = (part: string): string => {
    if (parsePrefix(part)) return 'net';
    if (/^(..:){5}..$/.test(part)) return 'mac';
    if (part.startsWith('0x')) return 'mark';
    return part.includes(':') ? 'port' : 'iface';
  };
  return `hash:${parts.map(typeOfPart).join(',')}`;
}

function readPorts(text: string): Value {
  const [, from, to] = /^(\d+)-(\d+)$/.exec(text) ?? [text, text, text];
  return numberRange(readPort(from), readPort(to));
}

/** As in the kernel, the port of ICMP is its type and code, a byte each. */
function readProtocolPort(text: string): Value[] {
  const colon = text.indexOf(':');
  const protocol = colon < 0 ? Proto.Tcp : readProtocol(text.slice(0, colon));
  const port = text.slice(colon + 1);
  if (!isIcmp(protocol)) return [protocol, readPorts(port)];
  const [type, code = 0] = readIcmp(port, protocol === Proto.Icmp ? 4 : 6);
  return [protocol, (type << 8) | code];
}

/** `netmask` is the option of that name in the set's header, which widens every address. */
export function readKey(text: string, dimensions: readonly IpsetDimension[], netmask?: string): Value[] {
  const space = text.indexOf(' ');
  const parts = (space < 0 ? text : text.slice(0, space)).split(',');
  const key: Value[] = [];
  if (parts.length > dimensions.length) throw new Unreadable("it does not fit its ipset's type");
  for (const [at, dimension] of dimensions.entries()) {
    const part: string | undefined = parts[at];
    if (dimension === 'mac') key.push(part?.toLowerCase() ?? {startsWith: ''});
    else if (part === undefined) throw new Unreadable("it does not fit its ipset's type");
    else if (dimension === 'address') key.push(readAddresses(netmask ? `${part}/${netmask}` : part));
    else if (dimension === 'port') key.push(...readProtocolPort(part));
    else if (dimension === 'barePort') key.push(readPorts(part));
    else if (dimension === 'mark') key.push(readNumber(part));
    else if (part.startsWith('physdev:')) throw new Unreadable('bridge ports in an ipset are not modelled');
    else key.push(hasFlag(text, 'wildcard') ? {startsWith: part} : part);
  }
  return key;
}

export const hasFlag = (text: string, flag: string): boolean =>
  text.includes(flag) && wordsOf(text.replace(/"[^"]*"/, '')).includes(flag, 1);
