// The options that need no `-m`, and the matches that look at nothing.
import {addressValue} from '../../../base/address.ts';
import type {Field, Test, Value} from '../../../model/rule.ts';
import {HOST_NAMES, NETWORK_NAMES} from '../../hosts.ts';
import type {ReadContext} from '../../rules/source.ts';
import {hidden, is, isAmong, Unreadable} from '../../rules/steps.ts';
import {known, readAddresses, readNumber, readProtocol} from '../../rules/values.ts';
import type {MatchExtension, OptionReader} from '../extension.ts';

/** Without -n, iptables prints the name of a network's first address, and still its mask. */
export function readHosts(text: string, context: ReadContext): Value {
  if (/^[\d./-]+$|:/.test(text)) return readAddresses(text);
  const [name, mask] = text.split('/');
  const wellKnown = NETWORK_NAMES.get(name) ?? HOST_NAMES.get(name);
  const address = wellKnown ?? context.resolveHost(name);
  const value = address && readAddresses(mask ? `${address}/${mask}` : address);
  // A node's name stands for any of its addresses. One that begins no network is not the one that was meant.
  const isOther = address && typeof value === 'object' && 'low' in value && value.low !== addressValue(address);
  if (!value || (isOther && !wellKnown)) {
    throw new Unreadable(`the dump has the name ${name} in place of an address; iptables-save prints numbers`);
  }
  return value;
}

export const isInterface = (field: Field, name: string): Test =>
  is(field, name.endsWith('+') ? {startsWith: name.slice(0, -1)} : name);

const address =
  (field: Field): OptionReader =>
  (value, _, context) => {
    const hosts = value.split(',').map(part => readHosts(part, context));
    return isAmong(field, hosts);
  };

const chance = (probability: number, text: string, turn?: number): Test => ({
  kind: 'chance',
  turn,
  probability: known(probability >= 0 && probability <= 1 ? probability : undefined, text, 'a probability'),
});

export const BASIC_MATCHES: Record<string, MatchExtension> = {
  // `--unlisted` stands for words of `iptables -L` that no extension knows.
  '(none)': {
    options: {
      's src source': address('saddr'),
      'd dst destination': address('daddr'),
      'p protocol': value => (/^(0|all|ip)$/.test(value) ? undefined : is('protocol', readProtocol(value))),
      'i in-interface': value => isInterface('iif', value),
      'o out-interface': value => isInterface('oif', value),
      'f fragment': () => is('laterFragment', 1),
      '4 ipv4': () => is('family', 4),
      '6 ipv6': () => is('family', 6),
      unlisted: value => hidden(false, `hopline cannot read "${value}" in this listing; iptables-save is exact`),
    },
    listed: [],
  },
  comment: {
    options: {comment: null},
    listed: [[/\/\* (.{0,256}?) \*\//, text => `-m comment --comment "${text.replace(/["\\]/g, '\\$&')}"`]],
  },
  nfacct: {
    options: {'nfacct-name': null},
    listed: [[/nfacct-name +(\S+)/, '-m nfacct --nfacct-name $1']],
  },
  statistic: {
    options: {
      probability: value => chance(Number(value), value),
      // The counter of `nth` is in no dump, so to a new client it is a draw.
      every: (value, options) => chance(1 / readNumber(value), value, readNumber(options.get('packet') ?? '0')),
      'mode packet': null,
    },
    listed: [
      [/statistic mode random (! )?probability (\S+)/, '-m statistic --mode random $1--probability $2'],
      [/statistic mode nth (! )?every (\d+) packet (\d+)/, '-m statistic --mode nth $1--every $2 --packet $3'],
      [/statistic mode nth (! )?every (\d+)/, '-m statistic --mode nth $1--every $2'],
    ],
  },
};
