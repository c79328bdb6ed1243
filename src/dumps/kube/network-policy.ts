import type {
  KubeNamespace,
  NetworkPolicy,
  PolicyPeer,
  PolicyPort,
  PolicyRule,
  Selector,
} from '../../model/network-policy.ts';
import {type Json, objectOf, objectsOf, portOf, textOf, textsOf} from '../json.ts';
import {type KubeItem, nameOf, namespaceOf, shownLabelsOf} from './item.ts';
import {prefixesOf, protocolOf} from './values.ts';

export function selectorOf(value: unknown): Selector {
  const {matchLabels, matchExpressions} = objectOf(value);
  return [
    ...Object.entries(objectOf(matchLabels)).map(([key, wanted]) => ({key, operator: 'In', values: [`${wanted}`]})),
    ...objectsOf(matchExpressions).map(({key, operator, values}) => ({
      key: `${key}`,
      operator: `${operator}`,
      values: textsOf(values),
    })),
  ];
}

function peerOf({ipBlock, podSelector, namespaceSelector}: Json): PolicyPeer {
  const [block] = prefixesOf(objectOf(ipBlock).cidr);
  if (block) return {block, except: prefixesOf(objectOf(ipBlock).except)};
  return {pods: selectorOf(podSelector), namespaces: namespaceSelector ? selectorOf(namespaceSelector) : undefined};
}

const policyPortOf = (each: Json): PolicyPort => ({
  protocol: protocolOf(each),
  port: portOf(each.port) ?? textOf(each.port),
  lastPort: portOf(each.endPort),
});

const rulesOf = (list: unknown, side: 'from' | 'to'): PolicyRule[] =>
  objectsOf(list).map(rule => ({
    peers: objectsOf(rule[side]).map(peerOf),
    ports: objectsOf(rule.ports).map(policyPortOf),
  }));

export function readNetworkPolicy({value, place}: KubeItem): NetworkPolicy {
  const spec = objectOf(value.spec);
  const [ingress, egress] = [rulesOf(spec.ingress, 'from'), rulesOf(spec.egress, 'to')];
  const given = textsOf(spec.policyTypes);
  // What the API server fills in for a manifest.
  const types = given.length > 0 ? given : ['Ingress', ...(egress.length > 0 ? ['Egress'] : [])];
  return {
    namespace: namespaceOf(value) ?? 'default',
    name: nameOf(value) ?? '',
    pods: selectorOf(spec.podSelector),
    ...(types.includes('Ingress') && {ingress}),
    ...(types.includes('Egress') && {egress}),
    place,
  };
}

/** Calico and Antrea have a kind of the same name, which means something else. */
export const isKubernetesPolicy = ({value, hidden}: KubeItem): boolean =>
  !hidden && /^(?:networking\.k8s\.io|extensions)\//.test(textOf(value.apiVersion) ?? '');

export const readNamespace = (item: KubeItem): KubeNamespace => ({
  name: nameOf(item.value) ?? '',
  labels: shownLabelsOf(item),
});
