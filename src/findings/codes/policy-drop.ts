import {dropOfFailure} from '../../analysis/explain/cilium-events.ts';
import {familyOf, formatEnd} from '../../base/address.ts';
import {protocolName} from '../../base/protocols.ts';
import type {Drop} from '../../dataplane/drops.ts';
import {endpointAt} from '../../model/cilium/lookup.ts';
import {objectName} from '../../model/cluster.ts';
import {lackingMaps} from '../cilium/agent.ts';
import {type Denial, inPolicyTerms} from '../cilium/denial.ts';
import {identityName} from '../cilium/names.ts';
import {isolatedUnmapped} from '../cilium/unmapped.ts';
import {isByDenyRule, isByPolicy, witnessName} from '../cilium/witness.ts';
import {dropClaim} from '../claims.ts';
import type {Definition} from '../definition.ts';

const clause = ({direction, endpoint, peer, row}: Drop<'cilium-policy'>): string =>
  `the ${direction} policy of endpoint ${endpoint.id} ${row ? 'denies' : 'has no row for'} identity ${peer.identity}${row ? '' : ' on this port'}`;

function messageOf(
  {topology, node, header, direction, own, peer}: Denial,
  podName: string | undefined,
  because: string,
): string {
  const address = direction === 'ingress' ? header.dst : header.src;
  const pod = topology.podAt(address);
  const whose = pod || podName ? `pod ${pod ? objectName(pod) : podName}` : `the pod at ${address}`;
  const [from, to] = (direction === 'ingress' ? [peer, own] : [own, peer]).map(id =>
    id === undefined ? 'an unknown identity' : identityName(topology.cluster, node, id),
  );
  const packet = `${protocolName(header.protocol)} from ${header.src || node} to ${formatEnd({...header, sport: null}, 'dst')}`;
  return `Cilium on ${node} drops ${packet} at the ${direction} of ${whose}: ${because}. It goes from ${from} to ${to}.`;
}

const sentences = (...all: (string | false | undefined)[]): string => all.filter(Boolean).join(' ');

export const policyDrop: Definition = {
  code: 'policy-drop',
  supersedes: ['cilium-drop'],
  drops: {'cilium-policy': {clause}},

  ofDrop(dropped) {
    const {topology, walk, drop, isAnswer} = dropped;
    if (drop.cause !== 'cilium-policy') return undefined;
    const {direction, endpoint, peer, row} = drop;
    const denial: Denial = {
      topology,
      node: walk.node,
      header: walk.header,
      direction,
      own: endpoint.identity,
      ownLabels: endpoint.labels,
      peer: peer.identity,
      byVni: peer.from === 'vni',
      isExplicit: !!row,
    };
    if (isAnswer)
      return dropClaim(
        dropped,
        messageOf(denial, endpoint.pod, 'its conntrack has not seen the request, so the policy applies to the answer'),
        'Have both directions pass the same node, with the same addresses.',
      );
    const {because, more, fix, evidence = []} = inPolicyTerms(denial);
    const claim = dropClaim(dropped, sentences(messageOf(denial, endpoint.pod, because), more), fix);
    return {...claim, evidence: [...drop.evidence.slice(0, 1), ...evidence, ...drop.evidence.slice(1)]};
  },

  /** The maps do not lead to it. */
  ofFailure(failure, {topology}) {
    const seen = dropOfFailure(topology, failure);
    if (!seen) return isolatedUnmapped(topology, failure);
    if (!isByPolicy(seen.event)) return undefined;
    const {node, event} = seen;
    const state = topology.stateOf(node);
    const {last, fate, replay} = failure;
    const {after} = replay.visits.find(visit => visit.node === node) ?? fate.visit;
    const backend = topology.cluster.objects.pods.find(pod => objectName(pod) === event.dst.name);
    const dst = event.dst.address ?? backend?.addresses.find(each => familyOf(each) === familyOf(after.dst));
    const ends = {...after, dst: dst ?? after.dst, dport: event.dst.port ?? after.dport};
    const isOwn = (address: string): boolean =>
      topology.podHomeOf(address) === node || !!(state.cilium && endpointAt(state.cilium, address));
    const direction =
      seen.direction ?? (isOwn(ends.src) === isOwn(ends.dst) ? undefined : isOwn(ends.src) ? 'egress' : 'ingress');
    const maps =
      lackingMaps(state).length > 0 ? '' : 'The saved maps do not lead to that drop, so they may be of another moment.';
    const told = `${witnessName(event)} shows "${event.detail}".`;
    if (!direction)
      return {
        node,
        message: sentences(`A policy on ${node} drops the packet.`, told, maps),
        evidence: [event.place],
        citesOwnRecord: true,
      };
    const [own, peer] = direction === 'ingress' ? [event.dst, event.src] : [event.src, event.dst];
    const denial: Denial = {
      topology,
      node,
      header: {...ends, protocol: last.protocol},
      direction,
      own: own.identity,
      peer: peer.identity,
      byVni: direction === 'ingress' && replay.hops.some(({tunnel}) => tunnel),
      isExplicit: isByDenyRule(event),
    };
    const terms = failure.what === 'request' ? inPolicyTerms(denial) : undefined;
    return {
      node,
      message: sentences(messageOf(denial, own.name, terms?.because ?? 'a policy denies it'), terms?.more, told, maps),
      fix: terms?.fix,
      evidence: [...(terms?.evidence ?? []), event.place],
      citesOwnRecord: !terms?.evidence?.length,
    };
  },
};
