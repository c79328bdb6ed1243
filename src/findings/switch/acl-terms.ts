// A drop by an ACL of OVN, in the words of whoever wrote the ACL.

import {familyOf} from '../../base/address.ts';
import {hasPorts, protocolName} from '../../base/protocols.ts';
import type {Header} from '../../dataplane/walk.ts';
import {logicalPortAt} from '../../model/ovn/origin.ts';
import {type AclOwner, addressSetsOf, holderOf} from '../../model/ovn/owners.ts';
import type {Acl} from '../../model/ovn/rows.ts';
import {quoted, sh} from '../advice/command.ts';
import {isolated} from '../advice/terms/network-policies.ts';
import {IF_WANTED, type Terms} from '../advice/terms/terms.ts';
import type {Dropped} from '../definition.ts';
import {ownerName} from './flow-words.ts';
import type {Lineage} from './lineage.ts';

const HIGHEST_PRIORITY = 32_767;

function matchFor({protocol, src, dst, dport}: Header): string {
  const ip = `ip${familyOf(dst)}`;
  const rest = hasPorts(protocol) ? `${protocolName(protocol)}.dst == ${dport}` : `ip.proto == ${protocol}`;
  return `${ip}.src == ${src} && ${ip}.dst == ${dst} && ${rest}`;
}

function allowAbove({state, walk: {header}, isAnswer}: Dropped<'flow'>, acl: Acl, datapath?: string): string {
  if (isAnswer)
    return `${IF_WANTED} give the ACL that admits the request the action allow-related, which admits answers.`;
  const holder = holderOf(state, acl)?.name ?? datapath;
  if (!holder || !header.src || acl.priority >= HIGHEST_PRIORITY)
    return `${IF_WANTED} narrow that ACL, or put one that allows this client and port above it, with ovn-nbctl.`;
  const options = [acl.isAfterBalancing ? '--apply-after-lb' : [], acl.tier ? `--tier=${acl.tier}` : []].flat();
  const words = [...options, 'acl-add', holder, acl.direction, acl.priority + 1, matchFor(header), 'allow-related'];
  return `${IF_WANTED} allow it above that ACL: ${sh`ovn-nbctl ${words}`}. That turns on conntrack for a switch that has no stateful ACL yet, and a program that manages the database may take it out again.`;
}

function editObject({type, name}: AclOwner & {kind: 'object'}): string {
  if (type === 'EgressFirewall')
    return `${IF_WANTED} put an Allow rule for this server and port above that rule: ${sh`kubectl edit egressfirewall default -n ${name}`}. It holds for every pod of the namespace.`;
  if (type === 'AdminNetworkPolicy')
    return `${IF_WANTED} put an Allow or Pass rule for it above that rule: ${sh`kubectl edit adminnetworkpolicy ${name}`}. No NetworkPolicy overrides this Deny.`;
  if (type === 'BaselineAdminNetworkPolicy')
    return `${IF_WANTED} put an Allow rule for it above that rule: ${sh`kubectl edit baselineadminnetworkpolicy ${name}`}. A NetworkPolicy that selects the pod overrides it too, but shuts out all that it does not admit.`;
  return `OVN-Kubernetes keeps this ACL for ${quoted(type)} ${quoted(name)}, and would undo a change by hand. Change that object.`;
}

function ofIsolation(dropped: Dropped<'flow'>, {direction, place}: Acl): Terms | undefined {
  const {state, walk, topology} = dropped;
  const isIngress = direction === 'to-lport';
  const own = logicalPortAt(state, isIngress ? walk.header.dst : walk.header.src);
  const terms = isolated(dropped, isIngress ? 'ingress' : 'egress', [], own?.name.replace('_', '/'));
  if (terms?.admitting) {
    const peer = isIngress ? walk.header.src : walk.header.dst;
    const sets = addressSetsOf(state, terms.admitting, direction, place);
    if (sets.length === 0 || sets.some(({members}) => members.includes(peer))) return terms;
    const told = `${terms.told} OVN's address set for it lacks ${peer}.`;
    return {...terms, told, evidence: [...(terms.evidence ?? []), sets[0].place]};
  }
  const router = isIngress && !topology.podAt(walk.header.src) ? logicalPortAt(state, walk.header.src) : undefined;
  if (!terms || router?.of !== 'router') return terms;
  return {
    ...terms,
    told: `${terms.told} ${walk.header.src} is not the client: it is the address that router ${router.datapath} gives all that come through it.`,
    fix: () =>
      `To admit only some clients, set the Service's externalTrafficPolicy to Local, which keeps their addresses, and add an ipBlock for them to a NetworkPolicy that selects the pod; nodes without one of its pods then stop serving it. An ipBlock for ${walk.header.src} would admit every client that comes through that node.`,
  };
}

/** `told` is empty where the ACL says all that there is. */
export function inAclTerms(dropped: Dropped<'flow'>, acl: Acl, {owner, logical}: Lineage): Terms | undefined {
  if (!owner) return {told: '', fix: () => allowAbove(dropped, acl, logical?.datapath)};
  if (owner.kind === 'isolation') return ofIsolation(dropped, acl);
  if (owner.kind === 'object') return {told: `It is denied by ${ownerName(owner)}.`, fix: () => editObject(owner)};
  const [direction, peer] = acl.direction === 'to-lport' ? ['ingress', 'client'] : ['egress', 'server'];
  return {
    told: `No ${direction} rule of the port's security groups admits this.`,
    fix: () =>
      `${IF_WANTED} add an ${direction} rule for this ${peer} and port to one of them. It holds for every port in that group.`,
  };
}
