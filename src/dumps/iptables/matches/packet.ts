// Matches on the fields of a packet.
import type {Family} from '../../../base/address.ts';
import type {Field, Test, Value} from '../../../model/rule.ts';
import {readBits, readIcmp, readNamed, TCP_FLAGS} from '../../rules/names.ts';
import {combine, hidden, is, isAmong, isMasked} from '../../rules/steps.ts';
import {numberRange, readAddresses, readNumber, readPort} from '../../rules/values.ts';
import {byWord} from '../../words.ts';
import {type MatchExtension, matchesMasked, not, readMasked} from '../extension.ts';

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

const COMPARISONS: Record<string, string> = {'==': 'eq', '!=': 'eq', '<': 'lt', '>': 'gt'};

const TOS_NAMES = byWord({
  'minimize-delay': 0x10,
  'maximize-throughput': 8,
  'maximize-reliability': 4,
  'minimize-cost': 2,
  'normal-service': 0,
});

export const readTos = (text: string): [value: number, mask: number] =>
  /^\d/.test(text) ? readMasked(text) : [readNamed(text, TOS_NAMES), 0x3f];

export const PACKET_MATCHES: Record<string, MatchExtension> = {
  'tcp udp sctp dccp udplite': {
    options: {
      'sport source-port': ports('sport'),
      'dport destination-port': ports('dport'),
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
  multiport: {
    options: {
      'sports source-ports': ports('sport'),
      'dports destination-ports': ports('dport'),
      ports: value => combine('any', `--ports ${value}`, ports('sport')(value), ports('dport')(value)),
    },
    listed: [[/multiport ([sd]?ports) +(!?) ?(\S+)/, '-m multiport $2--$1 $3']],
  },
  'icmp icmp6 icmpv6': {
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
  iprange: {
    options: {
      'src-range': value => is('saddr', readAddresses(value)),
      'dst-range': value => is('daddr', readAddresses(value)),
    },
    listed: [
      [/source IP range (! )?(\S+)/, '-m iprange $1--src-range $2'],
      [/destination IP range (! )?(\S+)/, '-m iprange $1--dst-range $2'],
    ],
  },
  length: {
    options: {length: value => is('length', readPortRange(value))},
    listed: [[/length (!?)([\d:]+)/, '-m length $1--length $2']],
  },
  'ttl hl': {
    options: {
      'ttl-eq hl-eq': value => is('ttl', readNumber(value)),
      'ttl-lt hl-lt': value => is('ttl', {from: 0, to: readNumber(value) - 1}),
      'ttl-gt hl-gt': value => is('ttl', {from: readNumber(value) + 1, to: 255}),
    },
    listed: [
      [/TTL match TTL ([=!]=|<|>) (\d+)/, (sign, value) => `-m ttl ${not(sign)}--ttl-${COMPARISONS[sign]} ${value}`],
      [/HL match HL ([=!]=|<|>) (\d+)/, (sign, value) => `-m hl ${not(sign)}--hl-${COMPARISONS[sign]} ${value}`],
    ],
  },
  'tos dscp': {
    options: {
      tos: value => matchesMasked('tos', readTos(value)),
      dscp: value => isMasked('tos', 0xfc, readNumber(value) << 2),
    },
    listed: [
      [/tos match ?(!?) ?(\S+)/, '-m tos $1--tos $2'],
      [/DSCP match (!?)(\S+)/, '-m dscp $1--dscp $2'],
    ],
  },
};
