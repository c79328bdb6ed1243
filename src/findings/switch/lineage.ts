// What is known of where the flow behind a drop came from.

import type {Drop} from '../../dataplane/drops.ts';
import type {NodeState} from '../../model/node.ts';
import type {Flow} from '../../model/openflow/flow.ts';
import {
  ACL_OFFSET,
  aclOf,
  denialsLike,
  isBalancerStage,
  logicalFlowOf,
  showsCookies,
  theAclAmong,
} from '../../model/ovn/origin.ts';
import {type AclOwner, controllerOf, ownerOfAcl} from '../../model/ovn/owners.ts';
import type {Acl, LogicalFlow} from '../../model/ovn/rows.ts';
import type {Topology} from '../../model/topology/topology.ts';

export type Lineage = {
  readonly logical?: LogicalFlow;
  readonly acl?: Acl;
  readonly owner?: AclOwner;
  /** No cookie leads to the ACL. It is the only one of the dumps that could have made the flow. */
  readonly isInferred?: boolean;
};

function inferredAcl(topology: Topology, state: NodeState, {packet}: Drop<'flow'>, flow: Flow): Acl | undefined {
  // The default deny of a namespace holds only that namespace's pods.
  const mayApply = (acl: Acl): boolean => {
    const owner = ownerOfAcl(state, acl);
    const namespace = topology.podAt(acl.direction === 'to-lport' ? packet.dst : packet.src)?.namespace;
    return owner?.kind !== 'isolation' || !namespace || (owner.namespace ?? namespace) === namespace;
  };
  return theAclAmong(denialsLike(state, flow).filter(mayApply), flow.place);
}

export function lineageOf(topology: Topology, state: NodeState, drop: Drop<'flow'>): Lineage {
  const {flow} = drop.verdict;
  // Port security sets its verdict in flows that no logical flow has made.
  const logical = logicalFlowOf(state, flow) ?? logicalFlowOf(state, drop.last.flow);
  const isInferred = !showsCookies(state);
  const acl = isInferred
    ? flow && /\bmetadata=/.test(flow.matchText) && inferredAcl(topology, state, drop, flow)
    : logical && aclOf(state, logical);
  return acl ? {logical, acl, owner: ownerOfAcl(state, acl), isInferred} : {logical};
}

/** The packet was stopped where a backend would have been chosen. */
export function isAtBalancer(state: NodeState, drop: Drop<'flow'>): boolean {
  const {verdict, reply, reason} = drop;
  const logical = logicalFlowOf(state, verdict.flow);
  if (logical) return isBalancerStage(logical);
  if (reason === 'no-bucket') return true;
  if (controllerOf(state) === 'Antrea') return /^(?:ServiceLB|EndpointDNAT)$/.test(`${verdict.table}`);
  const {priority = 0, matchText = ''} = verdict.flow ?? {};
  return reply?.kind === 'reject' && priority < ACL_OFFSET && /\b(?:nw|ipv6)_dst=/.test(matchText);
}
