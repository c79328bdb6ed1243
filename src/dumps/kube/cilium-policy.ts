// CiliumNetworkPolicy objects, and what `cilium-dbg policy get` prints, after pkg/policy/api and pkg/k8s/apis/cilium.io/utils.

import type {Place} from '../../base/problem.ts';
import {Proto, protocolNumber} from '../../base/protocols.ts';
import {
  type CiliumPeer,
  type CiliumRule,
  having,
  inNamespace,
  OF_NAMESPACE,
  POD_NAMESPACE,
  withoutSource,
} from '../../model/cilium-policy.ts';
import type {PolicyPort, Selector} from '../../model/network-policy.ts';
import {type Json, type JsonItem, objectOf, objectsOf, portOf, textOf, textsOf} from '../json.ts';
import {type KubeItem, nameOf, namespaceOf} from './item.ts';
import {selectorOf} from './network-policy.ts';
import {prefixesOf} from './values.ts';

const labelsIn = (value: unknown): Selector => selectorOf(value).map(part => ({...part, key: withoutSource(part.key)}));

const reserved = (...names: string[]): Selector[] => names.map(name => having(`reserved:${name}`));

function entity(name: string): Selector[] {
  if (name === 'all') return [[]];
  if (name === 'world') return reserved('world', 'world-ipv4', 'world-ipv6');
  if (!name.startsWith('cluster')) return reserved(name);
  const others = reserved('host', 'remote-node', 'init', 'ingress', 'health', 'unmanaged', 'kube-apiserver');
  return [...others, having('io.cilium.k8s.policy.cluster')];
}

function portsIn(lists: unknown): PolicyPort[] {
  return objectsOf(lists)
    .flatMap(({ports}) => objectsOf(ports))
    .flatMap(({port, endPort, protocol}) => {
      const named = protocolNumber(textOf(protocol) ?? '');
      const number = /^0?$/.test(`${port ?? ''}`) ? undefined : (portOf(port) ?? textOf(port));
      const protocols = named ? [named] : [Proto.Tcp, Proto.Udp, Proto.Sctp];
      return protocols.map(each => ({protocol: each, port: number, lastPort: portOf(endPort)}));
    });
}

const blocksOf = (cidr: unknown, except?: unknown): CiliumPeer[] =>
  prefixesOf(cidr).map(block => ({block, except: prefixesOf(except)}));

type Scope = (peers: Selector) => Selector;

function peersIn(rule: Json, side: 'from' | 'to', scoped: Scope): CiliumPeer[] {
  const fields = Object.keys(rule).filter(field => field.startsWith(side) && field !== 'toPorts' && rule[field]);
  if (fields.length === 0) return rule.toPorts || rule.icmps ? [{labels: []}] : [];
  return fields.flatMap((field): CiliumPeer[] => {
    const list = rule[field];
    switch (field.slice(side.length)) {
      case 'Endpoints':
        return objectsOf(list).map(each => ({labels: scoped(labelsIn(each))}));
      case 'Entities':
        return textsOf(list).flatMap(name => entity(name).map(labels => ({labels})));
      case 'CIDR':
        return blocksOf(list);
      case 'CIDRSet':
        return objectsOf(list).flatMap(({cidr, except}) => (cidr ? blocksOf(cidr, except) : {unread: 'cidrGroupRef'}));
      default:
        return [{unread: field}];
    }
  });
}

/** A policy for nodes, which has no `endpointSelector`, selects no pod and gives no rules. */
function rulesIn(spec: Json, policy: CiliumRule['policy'], place: Place, own: Selector, scoped: Scope): CiliumRule[] {
  if (!spec.endpointSelector) return [];
  const subject = [...labelsIn(spec.endpointSelector), ...own];
  return (['ingress', 'egress'] as const).flatMap(direction =>
    [false, true].flatMap(denies =>
      objectsOf(spec[denies ? `${direction}Deny` : direction]).map(rule => ({
        policy,
        subject,
        direction,
        denies,
        isolates: objectOf(spec.enableDefaultDeny)[direction] !== false,
        peers: peersIn(rule, direction === 'ingress' ? 'from' : 'to', scoped),
        ports: rule.icmps ? undefined : portsIn(rule.toPorts),
        place,
      })),
    ),
  );
}

export function readCiliumPolicy({value, place}: KubeItem): CiliumRule[] {
  const kind = `${value.kind}`;
  const namespace = kind === 'CiliumNetworkPolicy' ? (namespaceOf(value) ?? 'default') : undefined;
  const own = namespace ? inNamespace(namespace) : [];
  const saysWhere = ({key}: Selector[number]): boolean =>
    key === POD_NAMESPACE || key.startsWith(OF_NAMESPACE) || key.startsWith('reserved:');
  const scoped: Scope = peers => (peers.some(saysWhere) ? peers : [...peers, ...own, ...having(POD_NAMESPACE)]);
  const policy = {kind, namespace, name: nameOf(value)};
  return [objectOf(value.spec), ...objectsOf(value.specs)].flatMap(spec => rulesIn(spec, policy, place, own, scoped));
}

/** From 1.19 the agent prints single rules, with a dot after a label's source. */
function readAgentEntry(entry: Json, policy: CiliumRule['policy'], place: Place): CiliumRule[] {
  const dotted = (value: unknown): Selector =>
    selectorOf(value).map(part => ({...part, key: withoutSource(part.key.replace(/^(\w+)\./, '$1:'))}));
  const peerOf = (peer: unknown): CiliumPeer[] => {
    if (typeof peer === 'string') return /^cidr:/.test(peer) ? blocksOf(peer.slice(5)) : [{unread: peer}];
    const isSelector = Object.keys(objectOf(peer)).every(field => /^match(?:Labels|Expressions)$/.test(field));
    return [isSelector ? {labels: dotted(peer)} : {unread: 'names or ranges'}];
  };
  const ports = portsIn(entry.L4);
  const listed = Array.isArray(entry.L3) ? entry.L3.flatMap(peerOf) : [];
  const rule: CiliumRule = {
    policy,
    subject: dotted(entry.Subject),
    direction: entry.Ingress ? 'ingress' : 'egress',
    denies: entry.Verdict === 1 || entry.Deny === true,
    isolates: entry.DefaultDeny !== false,
    peers: listed.length === 0 && ports.length > 0 ? [{unread: 'no peers'}] : listed,
    ports,
    place,
  };
  return entry.Node ? [] : [rule];
}

export const isAgentPolicy = (item: Json): boolean =>
  (('endpointSelector' in item || 'nodeSelector' in item) && !('kind' in item)) || ('Subject' in item && 'L4' in item);

/** One member of the list that `cilium-dbg policy get` prints. Its selectors already name their namespaces. */
export function readAgentPolicy({value, place}: JsonItem): CiliumRule[] {
  const labels = objectsOf(value.labels ?? value.Labels);
  const [kind, namespace, name] = ['derived-from', 'namespace', 'name'].map(field =>
    textOf(labels.find(({key}) => key === `io.cilium.k8s.policy.${field}`)?.value),
  );
  const policy = {kind, namespace, name};
  return 'Subject' in value ? readAgentEntry(value, policy, place) : rulesIn(value, policy, place, [], peers => peers);
}
