// The way from an OpenFlow flow back to the rows that it was made from. Where several rows fit and differ, none is given.

import {dirname} from 'node:path';
import {type Address, type Ends, inRange, parsePrefix} from '../../base/address.ts';
import {groupBy, memo} from '../../base/maps.ts';
import type {Place} from '../../base/problem.ts';
import type {NodeState} from '../node.ts';
import type {Flow} from '../openflow/flow.ts';
import type {Acl, LogicalFlow, LogicalPort, Ovn, OvnNat, Vip} from './rows.ts';

/** What northd adds to the priority of an ACL. */
export const ACL_OFFSET = 1000;

const indexOf = memo(({flows, acls, vips}: Ovn) => ({
  flows: groupBy(flows, ({cookie}) => cookie),
  acls: groupBy(acls, ({priority}) => priority + ACL_OFFSET),
  vips: groupBy(vips, ({address}) => address),
}));

const preferring = <Row>(rows: readonly Row[], test: (row: Row) => unknown): readonly Row[] =>
  rows.some(test) ? rows.filter(test) : rows;

/** With interconnect, the dumps of a node's own databases lie beside its flows. */
export const nearest = <Row extends {place: Place}>(rows: readonly Row[], {file}: Place): readonly Row[] =>
  preferring(rows, ({place}) => dirname(place.file) === dirname(file));

const agreed = <Row>(rows: readonly Row[], gist: (row: Row) => unknown): Row | undefined =>
  new Set(rows.map(row => JSON.stringify(gist(row)))).size === 1 ? rows[0] : undefined;

export const showsCookies = ({ovn}: NodeState): boolean =>
  !!ovn && indexOf(ovn).flows.size > Number(indexOf(ovn).flows.has(undefined));

const logicalFlowsOn = memo((node: NodeState) => memo((flow: Flow) => findLogicalFlow(node, flow)));

/** It has a `datapath` only if it serves no other. */
export const logicalFlowOf = (node: NodeState, flow: Flow | undefined): LogicalFlow | undefined =>
  flow && logicalFlowsOn(node)(flow);

function findLogicalFlow({ovn, name}: NodeState, flow: Flow): LogicalFlow | undefined {
  if (!ovn || !flow.cookie) return undefined;
  const alike = indexOf(ovn).flows.get(Number(flow.cookie)) ?? [];
  const rows = nearest(
    alike.filter(({priority}) => priority === flow.priority),
    flow.place,
  );
  const row = agreed(
    preferring(rows, ({datapath}) => datapath === name),
    ({stage, match}) => [stage, match],
  );
  const [datapath, ...others] = new Set(rows.flatMap(each => each.datapath ?? []));
  return row && {...row, datapath: others.length > 0 ? undefined : datapath, hint: rows.find(({hint}) => hint)?.hint};
}

export const isAclStage = ({stage}: LogicalFlow): boolean => /^ls_(?:in|out)_acl(?:_after_lb)?(?:_eval)?$/.test(stage);

export const isBalancerStage = ({stage}: LogicalFlow): boolean => /^ls_in_(?:lb|stateful)$|^lr_in_dnat$/.test(stage);

function isMadeFrom({stage, match, hint}: LogicalFlow, acl: Acl): boolean {
  const tier = /^reg\d+\[30\.\.31] == (\d)/.exec(match)?.[1];
  return (
    (match === acl.match || match === `(${acl.match})` || match.endsWith(` && (${acl.match})`)) &&
    stage.startsWith('ls_out') === (acl.direction === 'to-lport') &&
    (acl.direction === 'to-lport' || stage.includes('after_lb') === acl.isAfterBalancing) &&
    (tier === undefined || (acl.tier ?? Number(tier)) === Number(tier)) &&
    (!hint || (acl.uuid?.startsWith(hint) ?? true))
  );
}

/** A row of `list` says more than the same from a summary. */
const fullest = <Row extends {place: Place; ids?: unknown}>(rows: readonly Row[], near: Place): readonly Row[] =>
  nearest(
    preferring(rows, ({ids}) => ids),
    near,
  );

export const theAclAmong = (acls: readonly Acl[], near: Place): Acl | undefined =>
  agreed(fullest(acls, near), ({action, match, name, ids = []}) => [action, match, name, [...ids]]);

export function aclOf({ovn}: NodeState, logical: LogicalFlow): Acl | undefined {
  const alike = (ovn && isAclStage(logical) && indexOf(ovn).acls.get(logical.priority)) || [];
  return theAclAmong(
    alike.filter(acl => isMadeFrom(logical, acl)),
    logical.place,
  );
}

/** Those that a flow may have been made from, by nothing but its priority and the logical port that it tests. */
export function denialsLike({ovn}: NodeState, {priority, matchText}: Flow): Acl[] {
  const [testsInport, testsOutport] = [/\breg14=/.test(matchText), /\breg15=/.test(matchText)];
  return ((ovn && indexOf(ovn).acls.get(priority)) ?? []).filter(
    ({action, match}) =>
      (action === 'drop' || action === 'reject') &&
      /\binport\b/.test(match) === testsInport &&
      /\boutport\b/.test(match) === testsOutport,
  );
}

export function vipAt(
  {ovn}: NodeState,
  packet: Pick<Ends, 'dst' | 'dport'> & {protocol: number},
  near: Place,
): Vip | undefined {
  const alike = (ovn && indexOf(ovn).vips.get(packet.dst)) ?? [];
  const fitting = alike.filter(
    ({port, protocol}) => port === null || (port === packet.dport && (protocol ?? packet.protocol) === packet.protocol),
  );
  const rows = fullest(
    preferring(fitting, ({port}) => port !== null),
    near,
  );
  // A Service may have one balancer for the switch and another for the router.
  const ofOneOwner = agreed(rows, ({ids, name, uuid}) => ids?.get('k8s.ovn.org/owner') ?? name ?? uuid);
  return agreed(rows, ({name}) => name) ? ofOneOwner : ofOneOwner && {...ofOneOwner, name: undefined};
}

/** The NAT row that a logical flow of a router applies to the address. */
export function natOfRouter(
  {ovn}: NodeState,
  logical: LogicalFlow,
  inner: Address,
  outer: Address,
): OvnNat | undefined {
  const named = new Set(logical.match.split(/[\s()]+/));
  const rows = (ovn?.nats ?? []).filter(({type, external, logical: inside, router}) => {
    const range = parsePrefix(inside);
    const isNamed = logical.stage.endsWith('dnat') ? type !== 'snat' && named.has(external) : named.has(inside);
    const isThere = !router || (logical.datapath ?? router) === router;
    return external === outer && range && inRange(range, inner) && isNamed && isThere;
  });
  return agreed(
    nearest(
      preferring(rows, ({router}) => router),
      logical.place,
    ),
    ({type, logical: inside, router}) => [type, inside, router],
  );
}

export function logicalPortAt({ovn}: NodeState, address: Address): LogicalPort | undefined {
  const ports = ovn?.ports.filter(({addresses}) => addresses.includes(address)) ?? [];
  return agreed(ports, ({name}) => name);
}
