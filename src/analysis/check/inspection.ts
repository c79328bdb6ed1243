import type {Family} from '../../base/address.ts';
import {hasUnmodelled} from '../../dataplane/planes.ts';
import type {Cluster, Service} from '../../model/cluster.ts';
import {bridgesWithoutFlows} from '../../model/openflow/services.ts';
import {extentOfRules} from '../../model/rule-parts.ts';
import type {Topology} from '../../model/topology/topology.ts';
import {hasAddressIn} from './probes.ts';
import {kubeNodeNames, type Unknown} from './readings.ts';

/** Why something could not be checked. */
export type Gap =
  | Unknown
  | ('version' | 'rules' | 'rival' | 'copies' | 'other proxy' | 'endpoints' | 'no address' | 'userspace proxy')
  | ('services' | 'no proxy' | 'all services' | 'ipsets' | 'partial set' | 'stale members')
  | ('shared ranges' | 'hidden ranges' | 'ranges')
  | ('settings' | 'pod MTU' | 'pods' | 'routes' | 'tunnel peers' | 'way to pods')
  | ('flows' | 'plugin' | 'switch' | 'denied pods')
  | ('lb map' | 'ipcache' | 'cilium endpoints' | 'diverted')
  | ('filters' | 'unread rules' | 'unmodelled' | 'windows' | 'no dumps');

/** `name` is that of a set, a back end or a program. */
export type Particulars = {readonly service?: Service; readonly family?: Family; readonly name?: string};

/** One run of `check`. */
export type Inspection = {
  readonly topology: Topology;
  readonly cluster: Cluster;
  /** Where the input lacks what a check needs, it finds nothing, which must not pass for no fault. */
  skip(gap: Gap, node?: {readonly name: string}, particulars?: Particulars): void;
};

/** For asking one check on behalf of `explain`, which has its own words for what is missing. */
export const quietly = (topology: Topology): Inspection => ({topology, cluster: topology.cluster, skip() {}});

/** Skips what several checks need. */
export function skipUncovered({cluster, skip}: Inspection): void {
  for (const node of cluster.nodes.values()) {
    const {tables, completeFamilies, unread = []} = node.rules;
    const families: Family[] = hasAddressIn(node, 6) ? [4, 6] : [4];
    const hasTable = (name: string): boolean =>
      tables.some(table => table.name === name || table.backend === 'nftables');
    const hasRules = completeFamilies.length > 0 || (hasTable('nat') && hasTable('filter'));
    if (!hasRules || families.some(family => extentOfRules(node, family) !== 'whole')) skip('filters', node);
    for (const {backend, family} of unread) skip('unread rules', node, {family, name: backend});
    if (bridgesWithoutFlows(node)) skip('switch', node);
    else if (hasUnmodelled(node)) skip('unmodelled', node);
  }
  for (const name of kubeNodeNames(cluster)) {
    const isWindows = cluster.objects.nodes.some(node => node.name === name && node.os === 'windows');
    if (!cluster.nodes.has(name)) skip(isWindows ? 'windows' : 'no dumps', {name});
  }
}
