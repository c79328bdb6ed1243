import {inRange, type Prefix, parsePrefix} from '../../base/address.ts';
import {memo} from '../../base/maps.ts';
import type {Place} from '../../base/problem.ts';
import type {Interface, InterfaceAddress, NodeState} from '../../model/node.ts';
import {ipCommand} from '../dialect.ts';
import {after} from '../words.ts';

export const ADDRESS_COMMAND = ipCommand('a|ad|add|addr|address|l|li|link');

const known = memo<Interface, Set<string>>(() => new Set());

/** Adds an address once, however many dumps show it. Without the `words` of `ip addr`, its flags are worked out. */
export function addAddress(device: Interface, text: string, place: Place, words?: readonly string[]): boolean {
  const prefix = parsePrefix(text);
  if (!prefix) return false;
  const seen = known(device);
  const key = `${prefix.address}/${prefix.length}`;
  if (seen.has(key)) return true;
  seen.add(key);
  const scope = words && after(words, 'scope');
  device.addresses.push({
    prefix,
    scope: scope === 'host' || scope === 'link' ? scope : scope ? 'global' : usualScope(prefix),
    secondary: words?.includes('secondary') ?? followsPrimary(device, prefix),
    ...(words?.includes('noprefixroute') && {noPrefixRoute: true}),
    place,
  });
  return true;
}

function usualScope({address}: Prefix): InterfaceAddress['scope'] {
  if (address.startsWith('127.') || address === '::1') return 'host';
  return address.startsWith('fe80:') ? 'link' : 'global';
}

const followsPrimary = (device: Interface, {address, length}: Prefix): boolean =>
  length < 32 &&
  !address.includes(':') &&
  device.addresses.some(({prefix}) => prefix.length === length && inRange(prefix, address));

export function doubtAddresses(node: NodeState): void {
  node.allAddressesKnown = false;
}
