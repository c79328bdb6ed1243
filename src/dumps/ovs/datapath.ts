// What ovs-dpctl prints of the datapath, and ovn-controller of its conntrack zones.

import {parseAddress} from '../../base/address.ts';
import {protocolNumber} from '../../base/protocols.ts';
import {ConntrackTable} from '../../model/conntrack.ts';
import type {Tuple} from '../../model/node.ts';
import {dialect, startsWithAny} from '../dialect.ts';
import {ovsCommand, ovsOf, portOf} from './listings.ts';

const printedBy = /^ov[sn]-(?:dpctl|appctl) /;

const DATAPATH = /^(?:system|netdev)@[\w-]+:/;
const PORT = /^port \d+: (\S+)(?: \((\w+).*\))?$/;
export const dpctlShow = dialect({
  name: 'ovs-dpctl show',
  claims: startsWithAny(DATAPATH, /lookups: hit:\d/),
  holds: /^\s+\S/,
  details: /^\s+\S|^(?:port \d+|flows|masks|caches?|masks-cache):/,
  command: ovsCommand('dpctl|appctl', '(?:dpctl/)?show'),
  printedBy,
  grammar: {marksOnly: true, prints: /^\(/},
  open: node => (line, place) => {
    const [, name, type] = PORT.exec(line) ?? [];
    // The datapath's numbers are not OpenFlow's, and its tunnel devices are no ports of a bridge.
    if (name && name !== 'ovs-system' && (type ?? 'internal') === 'internal')
      portOf(ovsOf(node), name, place).type ??= type ?? 'system';
    return true;
  },
});

/** They are a cache of the flows, and expire within seconds. */
export const dpctlFlows = dialect({
  name: 'ovs-dpctl dump-flows',
  claims: /^(?:ufid:[\da-f-]{36}, |recirc_id\(|skb_priority\(|in_port\(|tunnel\(|flow-dump from )/,
  command: ovsCommand('dpctl|appctl', '(?<=dpctl (?:-\\S+ )*)dump-flows|dp(?:ctl|if)/dump-flows'),
  printedBy,
  grammar: {marksOnly: true},
  open: () => () => true,
});

const ENTRY = /^(\w+),orig=\(([^)]*)\),reply=\(([^)]*)\)/;
const TUPLE = /^src=([^,]+),dst=([^,]+)(?:,sport=(\d+),dport=(\d+)|,id=(\d+))?/;

function tupleOf(text: string): Tuple | undefined {
  const [, from = '', to = '', sport, dport, id = 0] = TUPLE.exec(text) ?? [];
  const [src, dst] = [parseAddress(from), parseAddress(to)];
  return src && dst ? {src, sport: Number(sport ?? id), dst, dport: Number(dport ?? id)} : undefined;
}

export const dpctlConntrack = dialect({
  name: 'ovs-dpctl dump-conntrack',
  claims: ENTRY,
  command: ovsCommand('dpctl|appctl', '(?:dpctl/)?dump-conntrack'),
  remnant: /(?:orig|reply)=\(/,
  printedBy,
  grammar: {marksOnly: true},
  deferred: 'conntrack',
  open(node) {
    node.conntrack ??= new ConntrackTable();
    const entries = node.conntrack;
    return (line, place) => {
      const [, name, ...tuples] = ENTRY.exec(line) ?? [];
      const [original, reply] = tuples.map(tupleOf);
      if (!original || !reply) return false;
      const [protocol, state] = [protocolNumber(name), /\bstate(?:_orig)?=(\w+)/.exec(line)?.[1]];
      const zone = Number(/,zone=(\d+)/.exec(line)?.[1] ?? 0);
      if (protocol !== undefined) entries.put({protocol, state, original, reply, zone, place});
      return true;
    };
  },
});

const ZONE = /^(\S+) (\d{1,5})$/;
export const zoneList = dialect({
  name: 'ovn-appctl ct-zone-list',
  claims: /^\S+_[sd]nat \d{1,5}$/,
  holds: ZONE,
  details: ZONE,
  remnant: ZONE,
  command: /^ov[sn]-appctl .*ct-zone-list$/,
  printedBy,
  grammar: {marksOnly: true},
  open: node => (line: string) => {
    const [, name, zone] = ZONE.exec(line) ?? [];
    if (name) ovsOf(node).zones.set(Number(zone), name);
    return name !== undefined;
  },
});
