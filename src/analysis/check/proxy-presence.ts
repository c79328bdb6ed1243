// Whether a node's dumps show the work of a kube-proxy at all. Without one, no single Service is amiss.

import {type Family, familyOf} from '../../base/address.ts';
import {memo} from '../../base/maps.ts';
import type {Place} from '../../base/problem.ts';
import {hasUnmodelled} from '../../dataplane/planes.ts';
import type {NatStep} from '../../dataplane/walk.ts';
import {hasAddress} from '../../model/addresses.ts';
import type {Cluster} from '../../model/cluster.ts';
import {backendsOf, type Frontend, frontendsOf} from '../../model/frontends.ts';
import type {NodeState} from '../../model/node.ts';
import {extentOfNat} from '../../model/rule-parts.ts';
import type {Drift} from './drift.ts';
import {entrancesOf, serviceNamedBy} from './entrances.ts';
import type {Inspection} from './inspection.ts';
import {probe, uplinkOf} from './probes.ts';
import {kubeNodeNames} from './readings.ts';

const SAMPLE = 32;

export type Presence = {readonly mode: 'ipvs' | 'nftables' | 'iptables'; readonly place: Place};

const known = memo((_node: NodeState) => new Map<Family, Presence | undefined>());

const clusterIpsOf = (cluster: Cluster, family: Family): Frontend[] =>
  frontendsOf(cluster.objects).filter(
    each => each.as === 'ClusterIP' && each.family === family && !each.service.ignoredFor,
  );

const modeOf = (table: string | undefined): Presence['mode'] => (table === 'nat' ? 'iptables' : 'nftables');

function findPresence(cluster: Cluster, node: NodeState, family: Family): Presence | undefined {
  for (const frontend of clusterIpsOf(cluster, family)) {
    const [step] = probe(node, uplinkOf(cluster, node, family), frontend).steps;
    if (step && step.by !== 'flow')
      return {mode: step.by === 'ipvs' ? 'ipvs' : modeOf(step.via[0]?.table), place: step.place};
  }
  // It may serve only Services that the input leaves out.
  const other = entrancesOf(node)
    .flat()
    .find(each => each.family === family && each.address && serviceNamedBy(each));
  if (other) return {mode: modeOf(other.table.name), place: other.place};
  const bound = new Set(node.interfaces.get('kube-ipvs0')?.addresses.map(({prefix}) => prefix.address));
  const virtual = node.ipvs?.find(({address}) => familyOf(address) === family && bound.has(address));
  return virtual && {mode: 'ipvs', place: virtual.place};
}

export function presenceOn(cluster: Cluster, node: NodeState, family: Family): Presence | undefined {
  if (!known(node).has(family)) known(node).set(family, findPresence(cluster, node, family));
  return known(node).get(family);
}

/** A userspace proxy has every Service sent to a port of its own, and picks the endpoint itself. */
export function hasUserspaceProxy({cluster, topology}: Inspection, node: NodeState, family: Family): boolean {
  const sample = clusterIpsOf(cluster, family).slice(0, SAMPLE);
  const toOwnPort = ({type, after}: NatStep): boolean =>
    type === 'REDIRECT' || hasAddress(node, after.dst) || topology.ownerOf(after.dst) === node.name;
  const relayed = sample.filter(frontend => {
    const [step, ...others] = probe(node, uplinkOf(cluster, node, family), frontend).steps;
    if (!step || step.by === 'ipvs' || others.length > 0) return false;
    // The API server and other pods on the host's network are reached at a node's address too.
    const isEndpoint = backendsOf(frontend).some(
      ({address, port}) => address === step.after.dst && port === step.after.dport,
    );
    return !isEndpoint && toOwnPort(step);
  });
  return relayed.length * 2 > sample.length;
}

/** A node that translates no Service is at fault only if it has the kind of dump in which another node does. */
export function absenceOn({cluster, skip}: Inspection, node: NodeState, family: Family): Drift[] {
  // A pod or container leaves Services to its host.
  if (node.host !== node.name && !kubeNodeNames(cluster).has(node.name)) return [];
  const elsewhere = [...cluster.nodes.values()].map(other => presenceOn(cluster, other, family)).find(Boolean);
  const wouldShow = {
    iptables: node.rules.completeFamilies.includes(family),
    nftables: node.rules.tables.some(({backend, whole}) => backend === 'nftables' && whole),
    ipvs: node.ipvs !== undefined && !node.ipvsPartial,
  };
  const mode = (presenceOn(cluster, node, family === 4 ? 6 : 4) ?? elsewhere)?.mode ?? 'iptables';
  const mayBeUnread = extentOfNat(node, family) === 'lines' || node.rules.unread?.some(each => each.family === family);
  if (!elsewhere || !wouldShow[mode] || mayBeUnread || hasUnmodelled(node) || !kubeNodeNames(cluster).has(node.name)) {
    skip('no proxy', node, {family});
    return [];
  }
  const proxies = cluster.objects.pods.filter(pod => pod.kubeProxy && pod.node);
  const hasNoPod = proxies.length > 0 && !proxies.some(pod => pod.node === node.name);
  const places = [node.rules.tables[0]?.place, elsewhere.place];
  return [{kind: 'no-services', node: node.name, family, hasNoPod, places, excuses: ['replaced']}];
}
