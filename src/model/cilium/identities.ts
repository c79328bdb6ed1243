// Security identities, and the labels that they stand for.

import {memo} from '../../base/maps.ts';
import type {Cluster} from '../cluster.ts';
import type {Identity} from './state.ts';

export const enum Reserved {
  Any = 0,
  Host = 1,
  World = 2,
  Unmanaged = 3,
  Health = 4,
  Init = 5,
  RemoteNode = 6,
  KubeApiserver = 7,
  Ingress = 8,
  WorldIpv4 = 9,
  WorldIpv6 = 10,
}

/** By their numbers. */
export const RESERVED_NAMES: readonly string[] = [
  ...['unknown', 'host', 'world', 'unmanaged', 'health', 'init', 'remote-node', 'kube-apiserver', 'ingress'],
  ...['world-ipv4', 'world-ipv6', 'overlay-to-encrypt'],
];

/** From here up an identity is of a CIDR, a DNS name or a node, and means something on one node only. */
export const FIRST_LOCAL_IDENTITY = 1 << 24;

/** A number, or the name of a reserved identity. */
export function identityNumber(text: string): number | undefined {
  const number = /^\d{1,10}$/.test(text) ? Number(text) : RESERVED_NAMES.indexOf(text);
  return number < 0 ? undefined : number;
}

const sharedIdentities = memo(({nodes, objects}: Cluster): Map<number, Identity> => {
  const listed = [...nodes.values()].flatMap(({cilium}) => [...(cilium?.identities.values() ?? [])]);
  const ofPods = (objects.cilium?.endpoints ?? []).flatMap(({identity, labels, place}) =>
    identity && labels ? {id: identity, labels: [...labels], place} : [],
  );
  const all = [...ofPods, ...(objects.cilium?.identities ?? []), ...listed];
  // The labels of the host differ from node to node.
  return new Map(all.filter(({id}) => id !== Reserved.Host && id < FIRST_LOCAL_IDENTITY).map(each => [each.id, each]));
});

/** As that node understands the number. */
export const identityOf = (cluster: Cluster, node: string, id: number): Identity | undefined =>
  cluster.nodes.get(node)?.cilium?.identities.get(id) ?? sharedIdentities(cluster).get(id);

/** All that mean something on that node. */
export const identitiesOf = (cluster: Cluster, node: string): Identity[] => [
  ...new Map([...sharedIdentities(cluster), ...(cluster.nodes.get(node)?.cilium?.identities ?? [])]).values(),
];

/** Those of a reserved identity are known without any dump. */
export const labelsOf = (cluster: Cluster, node: string, id: number): readonly string[] | undefined =>
  identityOf(cluster, node, id)?.labels ?? (id in RESERVED_NAMES ? [`reserved:${RESERVED_NAMES[id]}`] : undefined);
