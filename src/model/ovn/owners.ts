// Which program wrote the flows of a node, and for which of its objects it wrote an ACL. These only inform the wording.

import type {Place} from '../../base/problem.ts';
import type {NetworkPolicy} from '../network-policy.ts';
import type {NodeState} from '../node.ts';
import {nearest} from './origin.ts';
import type {Acl, AddressSet, PortGroup} from './rows.ts';

export type AclOwner =
  /** The default deny of the pods that NetworkPolicies select. It is of no one policy. */
  | {readonly kind: 'isolation'; readonly namespace?: string}
  | {readonly kind: 'security groups'}
  /** `type` and `name` are OVN-Kubernetes's. */
  | {readonly kind: 'object'; readonly type: string; readonly name: string; readonly rule?: string};

const [TYPE, NAME] = ['k8s.ovn.org/owner-type', 'k8s.ovn.org/name'];

/** The port group or switch that has the ACL or, if that cannot be told, the group whose ports it tests. */
export function holderOf(
  {ovn}: NodeState,
  {uuid, match}: Acl,
): (Pick<PortGroup, 'name'> & Partial<PortGroup>) | undefined {
  const groups = ovn?.portGroups ?? [];
  const name = /\b(?:in|out)port == @([\w.]+)/.exec(match)?.[1];
  const holding = groups.filter(({acls}) => uuid && acls.includes(uuid));
  if (new Set(holding.map(group => group.name)).size === 1) return holding[0];
  return name ? (groups.find(group => group.name === name) ?? {name}) : undefined;
}

export function ownerOfAcl(node: NodeState, acl: Acl): AclOwner | undefined {
  const group = holderOf(node, acl);
  if (group?.name === 'neutron_pg_drop') return {kind: 'security groups'};
  // Of `acl-list`, which shows no IDs, only the bare test of a group can be told by that group's.
  const isBare = acl.action === 'drop' && /^(?:in|out)port == @[\w.]+(?: && ip)?$/.test(acl.match);
  const ids = acl.ids?.has(TYPE) || !isBare ? acl.ids : group?.ids;
  const [type, name] = [ids?.get(TYPE), ids?.get(NAME)];
  if (type === 'NetpolNamespace') return {kind: 'isolation', namespace: name};
  // Older releases of OVN-Kubernetes, and Kube-OVN.
  if (acl.ids?.has('default-deny-policy-type') || (isBare && ids?.has('np'))) return {kind: 'isolation'};
  if (!type || !name || ids !== acl.ids) return undefined;
  return {kind: 'object', type, name, rule: ids?.get('gress-index') ?? ids?.get('rule-index')};
}

/** The sets of peers that the ACLs of a NetworkPolicy test. */
export function addressSetsOf(
  {ovn}: NodeState,
  {namespace, name}: NetworkPolicy,
  direction: Acl['direction'],
  near: Place,
): readonly AddressSet[] {
  const acls =
    ovn?.acls.filter(acl => acl.direction === direction && acl.ids?.get(NAME) === `${namespace}:${name}`) ?? [];
  const names = new Set(acls.flatMap(({match}) => match.match(/(?<=\$)\w+/g) ?? []));
  return nearest(ovn?.addressSets.filter(set => names.has(set.name)) ?? [], near);
}

export type Controller = 'OVN' | 'Antrea';

/** By the ports that each makes. Undefined for flows that a person or another program wrote. */
export function controllerOf({ovs, interfaces}: NodeState): Controller | undefined {
  const names = [...(ovs?.ports.keys() ?? []), ...interfaces.keys()];
  if (names.some(name => /^antrea-(?:gw|tun)/.test(name))) return 'Antrea';
  const isOvns = names.some(name => /^(?:ovn-|ovn0$|patch-br-int-to)/.test(name));
  return isOvns || (ovs?.zones.size ?? 0) > 0 ? 'OVN' : undefined;
}
