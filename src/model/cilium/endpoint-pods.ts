import {groupBy} from '../../base/maps.ts';
import {labelWords} from '../cilium-policy.ts';
import type {Cluster, Pod} from '../cluster.ts';
import {RESERVED_NAMES} from './identities.ts';

/**
 * Where the input has no pods, Cilium's endpoints stand in for them. One whose pod no dump names goes by
 * its labels, which its successor has too.
 */
export function withEndpointsAsPods(cluster: Cluster): Cluster {
  if (cluster.objects.pods.length > 0) return cluster;
  const found = [...cluster.nodes.values()].flatMap(({name: node, cilium}) =>
    [...(cilium?.endpoints.values() ?? [])].flatMap(({identity, addresses, pod, labels, place}): Pod | [] => {
      if (identity === undefined || identity in RESERVED_NAMES || addresses.length === 0) return [];
      const [namespace, name] = pod?.split('/') ?? [
        undefined,
        `[${labels ? labelWords(labels) : `identity ${identity}`}]`,
      ];
      return {namespace, name: name ?? '', node, addresses, hostNetwork: false, place};
    }),
  );
  const pods = [...groupBy(found, ({namespace, name}) => `${namespace} ${name}`).values()].flatMap(alike =>
    alike
      .toSorted((a, b) => (`${a.node} ${a.addresses}` < `${b.node} ${b.addresses}` ? -1 : 1))
      .map((pod, at) => (at === 0 ? pod : {...pod, name: `${pod.name} ${at + 1}`})),
  );
  return pods.length > 0 ? {...cluster, objects: {...cluster.objects, pods}} : cluster;
}
