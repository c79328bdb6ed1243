// The smallest policy that admits what Cilium denies.

import {familyOf} from '../../base/address.ts';
import {hasPorts, Icmp6Type, IcmpType, isIcmp, protocolName} from '../../base/protocols.ts';
import {type CiliumRule, isDerived, isWorld, type Party, POD_NAMESPACE} from '../../model/cilium-policy.ts';
import type {Pod} from '../../model/cluster.ts';
import {sh} from '../advice/command.ts';
import {policyFor, selectorOf} from '../advice/terms/network-policies.ts';
import {IF_WANTED} from '../advice/terms/terms.ts';
import type {Denial} from './denial.ts';

/** Only the labels of its identity count, which may be fewer than the pod's. */
function podOf({labels, address}: Party): Pod | undefined {
  const namespace = labels?.[POD_NAMESPACE];
  const own = Object.entries(labels ?? {}).filter(([key]) => !isDerived(key) && !key.includes(':'));
  if (typeof namespace !== 'string') return undefined;
  const place = {file: '', line: 0};
  return {namespace, name: '', addresses: [address], hostNetwork: false, labels: Object.fromEntries(own), place};
}

/** The API server shares its identity with the node that it runs on, which as a client is one node among all. */
const ENTITIES = {
  ingress: ['remote-node', 'kube-apiserver', 'host', 'ingress', 'health', 'init', 'unmanaged'],
  egress: ['kube-apiserver', 'remote-node', 'host', 'ingress', 'health', 'init', 'unmanaged'],
};

const WHO: Readonly<Record<string, string>> = {
  world:
    'everyone outside the cluster, since the tunnel does not tell such clients apart; with externalTrafficPolicy Local a range would do',
  'remote-node': 'all other nodes, and whatever takes on their address, such as an outside client of a node port',
};

function entityOf({direction, byVni}: Denial, {labels = {}}: Party): string | undefined {
  const entity = ENTITIES[direction].find(name => `reserved:${name}` in labels);
  return entity ?? (byVni && isWorld(labels) ? 'world' : undefined);
}

function ciliumPolicyFor(denial: Denial, own: Pod, peer: Party): object | undefined {
  const {direction, header} = denial;
  const {protocol, dport, icmpType} = header;
  const [entity, pod, family] = [entityOf(denial, peer), podOf(peer), familyOf(peer.address)];
  const [endpointSelector, theirs] = [selectorOf(own), selectorOf(pod)];
  const [field, who] = entity
    ? ['Entities', entity]
    : pod
      ? ['Endpoints', theirs && {matchLabels: {...theirs.matchLabels, [`k8s:${POD_NAMESPACE}`]: pod.namespace}}]
      : ['CIDR', peer.labels && isWorld(peer.labels) && `${peer.address}/${family === 4 ? 32 : 128}`];
  const what = isIcmp(protocol)
    ? {icmps: [{fields: [{type: icmpType ?? (family === 4 ? IcmpType.Echo : Icmp6Type.Echo), family: `IPv${family}`}]}]}
    : hasPorts(protocol) &&
      dport && {toPorts: [{ports: [{port: `${dport}`, protocol: protocolName(protocol).toUpperCase()}]}]};
  if (!endpointSelector || !who || !what) return undefined;
  return {
    apiVersion: 'cilium.io/v2',
    kind: 'CiliumNetworkPolicy',
    metadata: {generateName: `allow-${direction}-${isIcmp(protocol) ? 'icmp' : dport}-`, namespace: own.namespace},
    spec: {endpointSelector, [direction]: [{[(direction === 'ingress' ? 'from' : 'to') + field]: [who], ...what}]},
  };
}

/** A NetworkPolicy where the pod has only those and one can say it, since some managed clusters take no other. */
export function admitByPolicy(denial: Denial, own: Party, peer: Party, rules: readonly CiliumRule[]): string {
  const {direction, header} = denial;
  const [pod, entity] = [podOf(own), entityOf(denial, peer)];
  const [near, far] = [
    {address: own.address, pod},
    {address: peer.address, pod: podOf(peer)},
  ];
  const [client, server] = direction === 'ingress' ? [far, near] : [near, far];
  const isPlain =
    !entity &&
    peer.labels &&
    (far.pod || isWorld(peer.labels)) &&
    rules.every(({policy}) => policy.kind === 'NetworkPolicy');
  const policy =
    (isPlain && policyFor({protocol: header.protocol, port: header.dport, client, server}, direction)) ||
    (pod && ciliumPolicyFor(denial, pod, peer));
  const onward = direction === 'egress' && far.pod ? ' The server may have an ingress policy too.' : '';
  if (!policy)
    return `${IF_WANTED} add an ${direction} rule for ${entity ? `the entity ${entity}` : "the other end's labels"} and this port to a policy that selects the pod.${onward}`;
  const reach = entity
    ? ` Only an entity selects that peer, and ${entity} is ${WHO[entity] ?? 'all with that identity'}.`
    : '';
  return `${IF_WANTED} add this policy: ${sh`printf %s ${JSON.stringify(policy)} | kubectl create -f -`}. It holds for all pods with those labels, and isolates any of them that no policy selects yet.${reach}${onward}`;
}
