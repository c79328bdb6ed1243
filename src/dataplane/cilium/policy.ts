// The lookup in an endpoint's policy map, after bpf/lib/policy.h.

import {reversed} from '../../base/address.ts';
import {groupBy, memo} from '../../base/maps.ts';
import {distinctPlaces} from '../../base/problem.ts';
import {Icmp6Type, IcmpType, isIcmp, Proto, TcpFlag} from '../../base/protocols.ts';
import {FIRST_LOCAL_IDENTITY, Reserved} from '../../model/cilium/identities.ts';
import {ctEntries} from '../../model/cilium/lookup.ts';
import type {CiliumEndpoint, PolicyRow, Table} from '../../model/cilium/state.ts';
import type {PolicyDirection} from '../../model/network-policy.ts';
import {drop, guessOnce, type Run, record, testsClientPort} from '../engine/run.ts';
import {isReply} from '../netfilter/ct-view.ts';
import {meet} from '../opaque.ts';
import type {Header} from '../walk.ts';
import type {Peer, PolicyLookup} from './facts.ts';
import {ciliumOf, lacksMap, mayMeet, modeAt} from './setup.ts';

type Packet = Pick<Header, 'protocol' | 'dport' | 'icmpType'>;

const rowsByPeer = memo(({all}: Table<PolicyRow>) =>
  groupBy(
    all.toSorted((a, b) => b.prefixLength - a.prefixLength),
    ({direction, identity}) => `${direction} ${identity}`,
  ),
);

const echoOf = (protocol: number): number => (protocol === Proto.Icmp ? IcmpType.Echo : Icmp6Type.Echo);

/** The type of an ICMP message stands in for the port. */
function longestFor(map: Table<PolicyRow>, direction: PolicyDirection, identity: number | undefined, packet: Packet) {
  const port = isIcmp(packet.protocol) ? (packet.icmpType ?? echoOf(packet.protocol)) : (packet.dport ?? 0);
  return rowsByPeer(map)
    .get(`${direction} ${identity}`)
    ?.find(({protocol, ports}) => [0, packet.protocol].includes(protocol) && ports.from <= port && port <= ports.to);
}

const weightOf = ({deny, proxyPort, prefixLength}: PolicyRow): number =>
  deny ? 128 : (proxyPort > 0 ? 64 : 0) + prefixLength;

/** Of the rows for that identity and for any: a Deny, else a proxy's, else that of the narrower ports, else the identity's own. */
export function policyRowFor(
  map: Table<PolicyRow>,
  direction: PolicyDirection,
  identity: number,
  packet: Packet,
): PolicyRow | undefined {
  const [own, any] = [identity, Reserved.Any].map(each => longestFor(map, direction, each, packet));
  return own && any ? (weightOf(any) > weightOf(own) ? any : own) : (own ?? any);
}

function mayOpenConnection({protocol, tcpFlags = TcpFlag.Syn, icmpType}: Header): boolean {
  if (protocol === Proto.Tcp) return (tcpFlags & (TcpFlag.Syn | TcpFlag.Ack)) === TcpFlag.Syn;
  return !isIcmp(protocol) || (icmpType ?? echoOf(protocol)) === echoOf(protocol);
}

/** A capture that starts late may take the server of a connection for its client. Conntrack knows better. */
function isReplyAfterAll(run: Run, {direction, endpoint}: PolicyLookup): boolean {
  const {header, connection} = run;
  const first = connection.flow?.opening?.steps.find(step => step.kind === 'tap')?.header ?? header;
  const opens = mayOpenConnection(first);
  if (!run.options.pastSocket || (opens && header.protocol !== Proto.Udp)) return false;
  const [own, other] = direction === 'egress' ? ['OUT', 'IN'] : ['IN', 'OUT'];
  const cilium = ciliumOf(run);
  if (cilium.ct && header.sport !== null) testsClientPort(run, [header.sport, header.sport + 1]);
  if (ctEntries(cilium, header.protocol, reversed(header)).some(({kind}) => kind === other)) return true;
  if (opens || ctEntries(cilium, header.protocol, header).some(({kind}) => kind === own)) return false;
  return guessOnce(run, {about: 'cilium-reply', endpoint: endpoint.id}, {key: 'Cilium reply', usually: true});
}

const clusterOf = (identity: number): number | undefined =>
  identity > 0xff && identity < FIRST_LOCAL_IDENTITY ? identity >>> 16 : undefined;

function admit(run: Run, lookup: PolicyLookup, {proxyPort, auth, place}: PolicyRow): void {
  record(run, {kind: 'policy', ...lookup});
  if (proxyPort > 0) meet(run, {about: 'cilium-unmodelled', feature: 'l7-proxy', place});
  if (auth) meet(run, {about: 'cilium-unmodelled', feature: 'authentication', place});
}

/** What the dumps lack for the verdict to be certain. A Deny row is certain in any case. */
function lackOf(map: Table<PolicyRow>, direction: PolicyDirection, peer: Peer | undefined, header: Header) {
  const row = policyRowFor(map, direction, peer?.identity ?? Reserved.Any, header);
  if (row?.deny) return undefined;
  if (!map.whole) return {map: 'policy', part: true} as const;
  const mayDecide = (other: PolicyRow | undefined): boolean => !!other && (other.deny || !row);
  if (!peer && map.all.some(other => other.direction === direction && other.identity !== 0 && mayDecide(other)))
    return {map: 'ipcache'} as const;
  return mayDecide(longestFor(map, direction, undefined, header)) ? ({map: 'identity'} as const) : undefined;
}

/** Drops the packet and returns false if the endpoint's policy does not let it pass. */
export function passesPolicy(
  run: Run,
  direction: PolicyDirection,
  endpoint: CiliumEndpoint,
  peer: Peer | undefined,
): boolean {
  if (isReply(run.connection) || run.options.unfiltered) return true;
  const [map, mode] = [ciliumOf(run).policies.get(endpoint.id), modeAt(run)];
  const enforcement = mode.enforcement?.value === 'never' ? 'disabled' : endpoint.enforcement?.[direction];
  const isAudited = enforcement === 'audit' || mode.policyAudit?.value === true;
  if (!map?.all.length) {
    if (enforcement !== 'disabled' && !isAudited) lacksMap(run, {map: 'policy', endpoint: endpoint.id});
    return true;
  }
  const lack = lackOf(map, direction, peer, run.header);
  if (lack && enforcement !== 'disabled') lacksMap(run, {...lack, endpoint: endpoint.id});
  const known = peer ?? {identity: Reserved.Any, from: 'ipcache'};
  const [theirs, ours] = [clusterOf(known.identity), clusterOf(endpoint.identity ?? 0)];
  if (theirs !== undefined && theirs !== ours) mayMeet(run, 'cluster-mesh');
  const row = policyRowFor(map, direction, known.identity, run.header);
  const lookup = {direction, endpoint, peer: known, map: map.place, row};
  if (row && !row.deny) admit(run, lookup, row);
  else if (lack || (!row && enforcement === 'disabled') || isReplyAfterAll(run, lookup)) return true;
  else if (isAudited) record(run, {kind: 'policy', audited: true, ...lookup});
  else drop(run, 'cilium-policy', {...lookup, evidence: distinctPlaces([row?.place ?? map.place, known.place])});
  return !run.ending;
}
