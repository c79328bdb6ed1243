// Traffic that every network has, and that nobody is looking for.

import {detailAt} from '../analysis/stream/said.ts';
import {Proto, protocolName} from '../base/protocols.ts';
import type {Summary} from '../correlate/traffic.ts';
import {groupType} from '../model/addresses.ts';
import type {Survey} from './survey.ts';

const UPKEEP_PROTOCOLS = ['igmp', 'vrrp', 'ospf', 'pim'];
const UPKEEP_PORTS: Readonly<Record<number, string>> = {
  67: 'DHCP',
  68: 'DHCP',
  123: 'NTP',
  546: 'DHCP',
  547: 'DHCP',
  3784: 'BFD',
};
const GROUP_PORTS: Readonly<Record<number, string>> = {
  137: 'NetBIOS',
  138: 'NetBIOS',
  1900: 'SSDP',
  5353: 'mDNS',
  5355: 'LLMNR',
};
const PROBE_REQUEST =
  /^(?:GET|HEAD|OPTIONS) \S*\/_?(?:health(?:z|y|_?check|-check)?|read(?:yz?|iness)|live(?:z|ness)?|ping)(?:[\s/?]|$)/i;
const LEAST_PROBES = 3;
const SAMPLED = 8;
/** Microseconds. */
const SHORTEST_PERIOD = 200_000;

/** What the connections of a story without findings are, if they are chatter: "IGMP", "health checks". */
export function chatterOf(survey: Survey, ids: readonly number[]): string | undefined {
  const {traffic, topology} = survey.scene;
  const {protocol, client} = traffic.summaries[ids[0]];
  const {original, nodes} = survey.kinds[ids[0]].outline;
  if (UPKEEP_PROTOCOLS.includes(protocolName(protocol))) return protocolName(protocol).toUpperCase();
  if (protocol === Proto.Tcp) return areHealthChecks(survey, ids) ? 'health checks' : undefined;
  const port = protocol === Proto.Udp ? (original.dport ?? 0) : 0;
  if (UPKEEP_PORTS[port]) return UPKEEP_PORTS[port];
  if (protocol === Proto.Icmp6) {
    const type = (traffic.sightings(client.first)[0]?.kind ?? 0) >> 8;
    if ((type >= 130 && type <= 132) || type === 143) return 'MLD';
    if (type >= 133 && type <= 137) return 'neighbour discovery';
  }
  return GROUP_PORTS[port] && groupType(topology.stateOf(nodes[0]), original.dst) ? GROUP_PORTS[port] : undefined;
}

/** Requests for a probe's path, or connections at a steady pace that carry nothing. */
function areHealthChecks({scene: {traffic}, kinds}: Survey, ids: readonly number[]): boolean {
  if (ids.length < LEAST_PROBES || kinds[ids[0]].outcome !== 'answered') return false;
  const all = ids.map(id => traffic.summaries[id]);
  if (all.every(({opened, client}) => opened && client.bytes === 0)) return isSteady(all);
  if (!all.every(({messages}) => messages?.kind === 'http' && messages.requests === 1)) return false;
  const step = Math.ceil(all.length / SAMPLED);
  return all.every(
    ({messages}, index) =>
      index % step > 0 ||
      (messages?.kind === 'http' && PROBE_REQUEST.test(detailAt(traffic, messages.first)?.label ?? '')),
  );
}

/** Liveness and readiness probes take turns, so a period may also hold two. */
function isSteady(all: readonly Summary[]): boolean {
  return [1, 2].some(lag => {
    const periods = all.slice(lag).map(({start}, index) => start - all[index].start);
    const usual = Float64Array.from(periods).sort()[periods.length >> 1];
    const steady = periods.filter(period => Math.abs(period - usual) <= usual / 5).length;
    return usual >= SHORTEST_PERIOD && steady >= Math.max(2, 0.8 * periods.length);
  });
}
