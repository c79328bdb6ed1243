// One line of `cilium-dbg monitor`, as text or with -j.

import {parseAddress} from '../../base/address.ts';
import type {Place} from '../../base/problem.ts';
import {Proto, protocolNumber} from '../../base/protocols.ts';
import {identityNumber} from '../../model/cilium/identities.ts';
import type {CiliumEvent, EventEnd} from '../../model/cilium/state.ts';
import {type Json, objectOf, portOf} from '../json.ts';
import {parseEnd} from './table.ts';

const CPU = String.raw`^(?:CPU \d+: )?`;
const DROP = new RegExp(String.raw`${CPU}xx drop \((.*?)\) flow \w+ to endpoint (\d+),`);
const VERDICT = new RegExp(
  String.raw`${CPU}Policy verdict log: flow \w+ local EP ID (\d+), remote ID ([\w-]+), proto (\d+), (ingress|egress), action (\w+)`,
);
const TRACE = new RegExp(String.raw`${CPU}(->|<-) ([a-z]+)(?: (\d+)| port \d+)?(?: encrypted)? flow 0x`);
const SOCKET = new RegExp(
  String.raw`${CPU}\[([a-z-]+)] cgroup_id: \d+ sock_cookie: (\d+), dst \[([\da-f.:]+)]:(\d+) (\w+)`,
);

export const MONITOR_LINES = [DROP, VERDICT, TRACE, SOCKET];

const IDENTITIES = /identity ([\w-]+?)->([\w-]+)/;
/** Of a tunnel's packet, the inner one comes first. */
const PACKET = /[:,] (\[?[\da-f]*[.:][\da-f.:\]]+) -> (\S+) ?(\w*)/;

export function socketKind(point: string): CiliumEvent['kind'] {
  return point === 'pre-xlate-fwd' ? 'pre-xlate' : point === 'post-xlate-fwd' ? 'post-xlate' : 'socket';
}

function packetIn(line: string, [from, to]: readonly (string | undefined)[]) {
  const [, src = '', dst = '', name = ''] = PACKET.exec(line) ?? [];
  const hasPorts = /^(?:tcp|udp|sctp)$/.test(name);
  const endOf = (text: string, identity = ''): EventEnd => ({
    ...(hasPorts ? parseEnd(text) : {address: parseAddress(text)}),
    identity: identityNumber(identity) || undefined,
  });
  const icmp = src.includes(':') ? Proto.Icmp6 : Proto.Icmp;
  const protocol = hasPorts ? protocolNumber(name) : /^(?:icmp|[A-Z][a-z]+[A-Z])/.test(name) ? icmp : undefined;
  return {protocol, src: endOf(src, from), dst: endOf(dst, to)};
}

export function monitorEvent(line: string, place: Place): CiliumEvent | undefined {
  const common = {from: 'monitor', place} as const;
  const identities = IDENTITIES.exec(line)?.slice(1) ?? [];
  const trace = TRACE.exec(line);
  if (trace) {
    const [, arrow, point, endpoint] = trace;
    const detail = `${arrow === '->' ? 'to' : 'from'}-${point}`;
    const facts = {detail, endpoint: Number(endpoint) || undefined, isReply: line.includes(' state reply ')};
    return {...common, kind: 'forward', ...facts, ...packetIn(line, identities)};
  }
  const drop = DROP.exec(line);
  if (drop) {
    const endpoint = Number(drop[2]) || undefined;
    return {...common, kind: 'drop', detail: drop[1], endpoint, ...packetIn(line, identities)};
  }
  const verdict = VERDICT.exec(line);
  if (verdict) {
    const [, endpoint, peer, protocol, way, detail] = verdict;
    const direction = way === 'ingress' ? way : 'egress';
    const packet = packetIn(line, direction === 'ingress' ? [peer] : [undefined, peer]);
    return {
      ...common,
      kind: 'verdict',
      detail,
      direction,
      endpoint: Number(endpoint),
      ...packet,
      protocol: Number(protocol),
    };
  }
  const [found, detail, cookie, address, port, protocol] = SOCKET.exec(line) ?? [];
  if (!found) return undefined;
  const dst = {address: parseAddress(address), port: Number(port)};
  return {...common, kind: socketKind(detail), detail, cookie, protocol: protocolNumber(protocol), src: {}, dst};
}

export function monitorJsonEvent(item: Json, place: Place): CiliumEvent | undefined {
  if (item.type !== 'drop' && item.type !== 'trace') return undefined;
  const summary = objectOf(item.summary);
  const [src, dst] = ['src', 'dst'].map(side => ({
    address: parseAddress(`${objectOf(summary.l3)[side]}`),
    port: portOf(objectOf(summary.l4)[side]),
    identity: Number(item[`${side}Label`]) || undefined,
  }));
  return {
    from: 'monitor',
    kind: item.type === 'drop' ? 'drop' : 'forward',
    detail: `${item.reason ?? item.observationPoint}`,
    endpoint: Number(item.dstID) || undefined,
    protocol: protocolNumber(
      ['tcp', 'udp', 'sctp', 'icmpv4', 'icmpv6'].find(name => name in summary)?.replace('v4', '') ?? '',
    ),
    src,
    dst,
    isReply: item.state === 'reply',
    place,
  };
}
