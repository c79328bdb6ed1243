// Names for flows, and for what they were made from.

import type {Drop} from '../../dataplane/drops.ts';
import type {Lookup} from '../../dataplane/ovs/openflow/passage.ts';
import type {NodeState} from '../../model/node.ts';
import {type AclOwner, controllerOf} from '../../model/ovn/owners.ts';
import type {Acl, Vip} from '../../model/ovn/rows.ts';

export const SWITCH_DUMPS =
  '`ovs-ofctl -O OpenFlow15 dump-flows BRIDGE`, `dump-groups` and `show`, with `ovs-vsctl show` and `ovs-vsctl list interface`';

export const tableName = ({bridge, table}: Lookup): string => `${bridge.name} table ${table}`;

const WRITERS = {
  OVN: 'ovn-controller and of the network plugin',
  Antrea: 'antrea-agent',
  other: 'whatever loads the flows',
};

/** Completes "the log of …". */
export const writerOf = (node: NodeState): string => WRITERS[controllerOf(node) ?? 'other'];

export const aclName = ({name, direction, priority}: Acl): string =>
  name ? `ACL ${name}` : `the ${direction} ACL of priority ${priority}`;

export const balancerName = ({name, uuid}: Vip): string => `load balancer ${name ?? uuid.slice(0, 8)}`;

export function ownerName(owner: AclOwner): string {
  if (owner.kind === 'security groups') return 'the default deny of security groups';
  if (owner.kind === 'isolation')
    return `the default deny of NetworkPolicies${owner.namespace ? ` in namespace ${owner.namespace}` : ''}`;
  const {type, name, rule} = owner;
  const object = type === 'EgressFirewall' ? `the ${type} of namespace ${name}` : `${type} ${name.replace(':', '/')}`;
  // People count rules from 1.
  return /^\d+$/.test(rule ?? '') ? `rule ${Number(rule) + 1} of ${object}` : object;
}

const ENDS: Readonly<Record<Drop<'flow'>['reason'], (table: string) => string>> = {
  flow: table => `a flow in ${table} sends it nowhere`,
  miss: table => `no flow in ${table} matches it`,
  'same-port': table => `a flow in ${table} sends it to the port that it came from, which OpenFlow skips`,
  'no-port': table => `a flow in ${table} sends it to a port that the bridge does not have`,
  nowhere: table => `a flow in ${table} switches it, and there is no port for it`,
  'no-group': table => `a flow in ${table} sends it to a group that the bridge does not have`,
  'no-bucket': table => `a flow in ${table} sends it to a group with no live bucket`,
  ttl: table => `its TTL runs out in ${table}`,
  conntrack: table => `conntrack refuses it in ${table}`,
  limit: table => `the flows loop, or nest too deep, at ${table}`,
  controller: table => `a flow in ${table} gives it to the controller alone`,
};

/** A flow turned the packet down, as opposed to one that failed to deliver it. */
export const isVerdict = ({reason, answer}: Drop<'flow'>): boolean =>
  reason === 'flow' || (reason === 'controller' && answer !== undefined);

/** Completes "The node drops the packet: …". */
export const endClause = ({reason, last, answer}: Drop<'flow'>): string =>
  answer ? `a flow in ${tableName(last)} has the controller answer with ${answer}` : ENDS[reason](tableName(last));
