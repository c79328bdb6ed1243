// Topology-aware routing, as in kube-proxy's pkg/proxy/topology.go.
import type {Backend, Cluster} from '../state/cluster.ts';

/**
 * The sets of endpoints that their hints may narrow a node to, the nearest first. Hints count only if every endpoint
 * has them and one is for the node. If no dump tells the node's zone, it may be any.
 */
export function hintedChoices({objects}: Cluster, node: string, backends: readonly Backend[]): Backend[][] {
  if (!backends.every(({ready, hints}) => ready && hints)) return [];
  const hintedFor = (kind: 'nodes' | 'zones', name: string): Backend[] =>
    backends.every(({hints}) => hints?.[kind].length) ? backends.filter(({hints}) => hints?.[kind].includes(name)) : [];
  const zone = objects.nodes.find(({name}) => name === node)?.zone;
  const zones = zone ? [zone] : [...new Set(backends.flatMap(({hints}) => hints?.zones ?? []))];
  return [hintedFor('nodes', node), ...zones.map(name => hintedFor('zones', name))].filter(set => set.length > 0);
}
