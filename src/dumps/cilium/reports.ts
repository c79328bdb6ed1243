// The agent's lesser reports: its counters, its nodes, and those that people save with the rest and that add nothing.

import {parseAddress, parsePrefix} from '../../base/address.ts';
import type {Metric} from '../../model/cilium/state.ts';
import {type Dialect, startsWithAny} from '../dialect.ts';
import {type Json, objectOf, textsOf} from '../json.ts';
import {wordsOf} from '../words.ts';
import {agentCommand, ciliumOf, doubting, filling, listing} from './table.ts';

const METRIC_HEADER = /^REASON\s+DIRECTION\s+PACKETS\s+BYTES/;
const METRIC = /^(\w.{0,80}?)\s+(INGRESS|EGRESS|SERVICE|UNKNOWN)\s+(\d+)\s+\d+(?:\s|$)/;
const NO_DROP = /^(?:Success|Interface|LB[:,]|Fragmented packet|Missed tail call to custom)/;

/** Older agents have one object for both directions of a reason. */
function printMetric({reason, description = reason, direction, packets, values}: Json): string[] {
  const counts = values ? Object.entries(objectOf(values)) : [[`${direction}`, {packets}] as const];
  return counts.map(([way, count]) => `${description}   ${way.toUpperCase()}   ${objectOf(count).packets}   0`);
}

export const metricsList = listing({
  name: 'cilium-dbg bpf metrics list',
  header: METRIC_HEADER,
  details: METRIC,
  printedBy: agentCommand('bpf metrics'),
  json: {
    header: 'REASON   DIRECTION   PACKETS   BYTES',
    claims: item => 'reason' in item && (('direction' in item && 'packets' in item) || 'values' in item),
    print: printMetric,
  },
  doubt: doubting('metrics'),
  open(node, source) {
    const tableAt = filling(node, 'metrics', source);
    return (line, place) => {
      const {all} = tableAt(place);
      const [found, reason, way, packets] = METRIC.exec(line) ?? [];
      if (!found) return METRIC_HEADER.test(line);
      const direction = way.toLowerCase() as Metric['direction'];
      all.push({reason, isDrop: !NO_DROP.test(reason), direction, packets: Number(packets), place});
      return true;
    };
  },
});

const NODE_HEADER = /^Name\s+IPv4 Address\s+Endpoint CIDR/;

function printNode({name, source, 'primary-address': primary}: Json): string[] {
  const families = Object.values(objectOf(primary)).map(objectOf);
  return [textsOf([name, ...families.flatMap(each => [each.ip, each['alloc-range']]), source]).join('   ')];
}

export const nodeList = listing({
  name: 'cilium-dbg node list',
  header: NODE_HEADER,
  details: /^[a-z\d][\w./-]*\s+[\da-f]*[.:][\da-f.:]+(?:\s|$)/,
  printedBy: agentCommand('node'),
  json: {header: 'Name   IPv4 Address   Endpoint CIDR', claims: item => 'primary-address' in item, print: printNode},
  doubt: doubting('nodes'),
  open(node, source) {
    const tableAt = filling(node, 'nodes', source);
    return (line, place) => {
      const {all} = tableAt(place);
      const [name, ...words] = wordsOf(line);
      const addresses = words.flatMap(word => parseAddress(word) ?? []);
      if (addresses.length === 0) return NODE_HEADER.test(line);
      const podRanges = words.flatMap(word => (word.includes('/') && parsePrefix(word)) || []);
      // The cluster's name may stand before the node's.
      all.push({name: name.replace(/^.*\//, ''), addresses, podRanges, isLocal: words.includes('local'), place});
      return true;
    };
  },
});

const EGRESS_HEADER = /^Source IP\s+Destination CIDR\s+Egress IP\s+Gateway IP/;

export const egressList = listing({
  name: 'cilium-dbg bpf egress list',
  header: EGRESS_HEADER,
  details: /^[\da-f.:]+\s+[\da-f.:]+\/\d+\s/,
  printedBy: agentCommand('bpf egress'),
  open: node => (line, place) => {
    if (!EGRESS_HEADER.test(line)) ciliumOf(node, place).egressGateway ??= place;
    return true;
  },
});

export const otherReports: Dialect = {
  name: 'cilium-dbg',
  claims: startsWithAny(
    /SELECTOR\s+(?:LABELS\s+)?USERS\s+IDENTITIES|&LabelSelector\{|Socket Cookie\s+Backend -> Frontend/,
    /CgroupPath$|ID\s+AttachType\s+AttachFlags\s+Name|\d+\s+cgroup_\w+\s/,
  ),
  details: /^(?:\s|\/\S*$|\d+\s+\S+ -> |MatchName: |\{)/,
  printedBy: /^(?:cilium|bpftool cgroup)/,
  open: () => () => true,
};
