// Matches on the fields of a packet.

import type {Family} from '../../../base/address.ts';
import type {Field, Test, Value} from '../../../model/rule.ts';
import {readIcmp} from '../../rules/icmp-names.ts';
import {combine, hidden, is, isAmong, isMasked} from '../../rules/steps.ts';
import {
  names,
  numberRange,
  readAddresses,
  readBits,
  readNamed,
  readNumber,
  readPort,
  TCP_FLAGS,
} from '../../rules/values.ts';
import {type MatchExtension, not, readMasked} from '../extension.ts';

function readPortRange(text: string): Value {
  const [from, to = from] = text.split(':');
  return numberRange(from === '' ? 0 : readPort(from), to === '' ? 0xffff : readPort(to));
}

export const ports =
  (field: Field) =>
  (value: string): Test =>
    isAmong(field, value.split(',').map(readPortRange));

function tcpFlags(value: string): Test {
  const [mask, set = ''] = value.split(' ');
  return isMasked('tcpFlags', readBits(mask, TCP_FLAGS), readBits(set, TCP_FLAGS));
}

function icmpType(value: string, family: Family): Test | undefined {
  if (family === 4 && (value === 'any' || value === '255')) return undefined;
  const [type, code] = readIcmp(value, family);
  if (code === undefined) return is('icmpType', type);
  return combine('all', `ICMP type ${value}`, is('icmpType', type), is('icmpCode', code));
}

const equal = (value: string): Test => is('ttl', readNumber(value));
const below = (value: string): Test => is('ttl', {from: 0, to: readNumber(value) - 1});
const above = (value: string): Test => is('ttl', {from: readNumber(value) + 1, to: 255});
const COMPARISONS: Record<string, string> = {'==': 'eq', '!=': 'eq', '<': 'lt', '>': 'gt'};

const TOS_NAMES = names({
  'minimize-delay': 0x10,
  'maximize-throughput': 8,
  'maximize-reliability': 4,
  'minimize-cost': 2,
  'normal-service': 0,
});

export const readTos = (text: string): [value: number, mask: number] =>
  /^\d/.test(text) ? readMasked(text) : [readNamed(text, TOS_NAMES), 0x3f];

function typeOfService(text: string): Test {
  const [value, mask] = readTos(text);
  return isMasked('tos', mask, value);
}

export const PACKET_MATCHES: readonly MatchExtension[] = [
  {
    names: ['tcp', 'udp', 'sctp', 'dccp', 'udplite'],
    options: {
      sport: ports('sport'),
      dport: ports('dport'),
      'source-port': ports('sport'),
      'destination-port': ports('dport'),
      'tcp-flags': tcpFlags,
      syn: () => tcpFlags('FIN,SYN,RST,ACK SYN'),
      'tcp-option': () => hidden(true, 'TCP options are not modelled'),
    },
    listed: [
      [/(tcp|udp|sctp|dccp|udplite)/, '-m $1'],
      [/([sd])pts?:(!?)(\S+)/, '$2--$1port $3'],
      [/flags: ?(!?) ?([\w,]+)\/([\w,]+)/, '$1--tcp-flags $2 $3'],
      [/option=(!?)(\d+)/, '$1--tcp-option $2'],
    ],
  },
  {
    names: ['multiport'],
    options: {
      sports: ports('sport'),
      dports: ports('dport'),
      'source-ports': ports('sport'),
      'destination-ports': ports('dport'),
      ports: value => combine('any', `--ports ${value}`, ports('sport')(value), ports('dport')(value)),
    },
    listed: [[/multiport ([sd]?ports) +(!?) ?(\S+)/, '-m multiport $2--$1 $3']],
  },
  {
    names: ['icmp', 'icmp6', 'icmpv6'],
    options: {'icmp-type': value => icmpType(value, 4), 'icmpv6-type': value => icmpType(value, 6)},
    listed: [
      [/icmp ?(!?)type (\d+) code (\d+)/, '-m icmp $1--icmp-type $2/$3'],
      [/icmp ?(!?)type (\d+)/, '-m icmp $1--icmp-type $2'],
      [/icmp +(!?)([A-Za-z][\w-]*)/, '-m icmp $1--icmp-type $2'],
      [/ipv6-icmp ?(!?)type (\d+) code (\d+)/, '-m icmp6 $1--icmpv6-type $2/$3'],
      [/ipv6-icmp ?(!?)type (\d+)/, '-m icmp6 $1--icmpv6-type $2'],
      [/ipv6-icmp +(!?)([A-Za-z][\w-]*)/, '-m icmp6 $1--icmpv6-type $2'],
    ],
  },
  {
    names: ['iprange'],
    options: {
      'src-range': value => is('saddr', readAddresses(value)),
      'dst-range': value => is('daddr', readAddresses(value)),
    },
    listed: [
      [/source IP range (! )?(\S+)/, '-m iprange $1--src-range $2'],
      [/destination IP range (! )?(\S+)/, '-m iprange $1--dst-range $2'],
    ],
  },
  {
    names: ['length'],
    options: {length: value => is('length', readPortRange(value))},
    listed: [[/length (!?)([\d:]+)/, '-m length $1--length $2']],
  },
  {
    names: ['ttl', 'hl'],
    options: {'ttl-eq': equal, 'ttl-lt': below, 'ttl-gt': above, 'hl-eq': equal, 'hl-lt': below, 'hl-gt': above},
    listed: [
      [/TTL match TTL ([=!]=|<|>) (\d+)/, (sign, value) => `-m ttl ${not(sign)}--ttl-${COMPARISONS[sign]} ${value}`],
      [/HL match HL ([=!]=|<|>) (\d+)/, (sign, value) => `-m hl ${not(sign)}--hl-${COMPARISONS[sign]} ${value}`],
    ],
  },
  {
    names: ['tos', 'dscp'],
    options: {tos: typeOfService, dscp: value => isMasked('tos', 0xfc, readNumber(value) << 2)},
    listed: [
      [/tos match ?(!?) ?(\S+)/, '-m tos $1--tos $2'],
      [/DSCP match (!?)(\S+)/, '-m dscp $1--dscp $2'],
    ],
  },
];
