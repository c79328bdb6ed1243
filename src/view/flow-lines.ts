// The few lookups of Open vSwitch that matter, as lines of a timeline, and all of them as rows of a walk.

import type {Visit} from '../analysis/explain/replay.ts';
import type {Place} from '../base/problem.ts';
import type {Drop} from '../dataplane/drops.ts';
import type {SwitchStep} from '../dataplane/ovs/facts.ts';
import type {Lookup} from '../dataplane/ovs/openflow/passage.ts';
import {sideOf, stepsOf} from '../dataplane/steps.ts';
import type {NatStep} from '../dataplane/walk.ts';
import {aclName, balancerName, endClause, isVerdict, ownerName, tableName} from '../findings/switch/flow-words.ts';
import {isAtBalancer, lineageOf} from '../findings/switch/lineage.ts';
import type {NodeState} from '../model/node.ts';
import {briefly} from '../model/openflow/brief.ts';
import {CT_STATES} from '../model/openflow/fields.ts';
import {aclOf, isBalancerStage, logicalFlowOf, natOfRouter, vipAt} from '../model/ovn/origin.ts';
import {ownerOfAcl} from '../model/ovn/owners.ts';
import type {Acl, LogicalFlow} from '../model/ovn/rows.ts';
import type {Topology} from '../model/topology/topology.ts';
import type {StepLine} from './section.ts';
import type {Line} from './walk-lines.ts';

type Why = {readonly text: string; readonly place?: Place};

const logicalWhy = ({stage, datapath, place}: LogicalFlow): Why => ({
  text: `logical flow in ${stage}${datapath ? ` of ${datapath}` : ''}`,
  place,
});

function aclWhy(state: NodeState, acl: Acl): Why {
  const owner = ownerOfAcl(state, acl);
  return {text: owner ? `${aclName(acl)}, ${ownerName(owner)}` : `${aclName(acl)}: ${acl.match}`, place: acl.place};
}

/** The row that people wrote or, if the dumps do not lead that far, the logical flow. */
function sourceOfNat(state: NodeState, step: NatStep): Why | undefined {
  const {lookups = [], before, after, place} = step;
  const logical = lookups.map(({flow}) => logicalFlowOf(state, flow)).findLast(Boolean);
  const side = sideOf(step);
  const [inner, outer] = side === 'dst' ? [after.dst, before.dst] : [before.src, after.src];
  const nat = logical && natOfRouter(state, logical, inner, outer);
  if (nat)
    return {text: `${nat.type} of ${nat.logical}${nat.router ? ` on router ${nat.router}` : ''}`, place: nat.place};
  if (logical?.match.includes('force_snat_for_lb'))
    return {text: `${logical.datapath ?? 'the router'} hides the clients of its load balancers`, place: logical.place};
  if (side === 'src' && before.src === before.dst) return {text: 'the backend is the client itself'};
  const isBalanced = side === 'dst' && (logical ? isBalancerStage(logical) : lookups.some(({bucket}) => bucket));
  const vip = isBalanced ? vipAt(state, before, place) : undefined;
  return vip ? {text: balancerName(vip), place: vip.place} : logical && logicalWhy(logical);
}

export const bridgeOf = ({lookups}: NatStep): string => lookups?.at(-1)?.bridge.name ?? '';

/** Where in the switch a translation was made, and what for. */
export function natReasons(state: NodeState, step: NatStep): Why[] {
  const {lookups = []} = step;
  const chosen = lookups.findLast(({bucket}) => bucket)?.bucket;
  const [table, source] = [lookups.findLast(({flow}) => flow), sourceOfNat(state, step)];
  const buckets = chosen?.group.buckets ?? [];
  const turn =
    chosen && buckets.length > 1 ? `, bucket ${buckets.indexOf(chosen.bucket) + 1} of ${buckets.length}` : '';
  const where = table && `in ${tableName(table)}${chosen ? `, group ${chosen.group.id}${turn}` : ''}`;
  return [...(where ? [{text: where, place: table.flow?.place}] : []), ...(source ? [source] : [])];
}

/** Follows "on NODE". */
export const dropText = (drop: Drop<'flow'>): string =>
  isVerdict(drop) ? ` by a flow in ${tableName(drop.verdict)}` : `: ${endClause(drop)}`;

export function dropReasons(topology: Topology, node: string, drop: Drop<'flow'>): Why[] {
  const state = topology.stateOf(node);
  const {logical, acl, isInferred} = lineageOf(topology, state, drop);
  const {flow} = drop.verdict;
  const vip = flow && isAtBalancer(state, drop) ? vipAt(state, drop.packet, flow.place) : undefined;
  if (vip)
    return [{text: `${balancerName(vip)}${vip.backends.length > 0 ? '' : ', with no backend'}`, place: vip.place}];
  if (!acl) return logical ? [logicalWhy(logical)] : flow?.matchText ? [{text: `matches ${flow.matchText}`}] : [];
  const {text, place} = aclWhy(state, acl);
  return [...(logical ? [logicalWhy(logical)] : []), {text: `${isInferred ? 'likely ' : ''}${text}`, place}];
}

/** The ACL that the lookup's flow was made from, if that lets the packet pass. */
function admittingAcl(state: NodeState, {flow}: Lookup): Acl | undefined {
  const logical = logicalFlowOf(state, flow);
  const acl = logical && aclOf(state, logical);
  return acl?.action.startsWith('allow') ? acl : undefined;
}

/** OVN-Kubernetes has ACLs of its own for every hairpin and every node, which no user has decided on. */
const isRoutine = (state: NodeState, acl: Acl): boolean => {
  const owner = ownerOfAcl(state, acl);
  return owner?.kind === 'object' && /^Netpol(?:Default|Node)$/.test(owner.type);
};

export function allowLines(topology: Topology, {node, walk, agrees, inFull}: Visit): StepLine[] {
  const state = topology.stateOf(node);
  if (!state.ovn || !agrees) return [];
  return stepsOf(walk, 'lookup').flatMap(({lookup}): StepLine | [] => {
    const acl = admittingAcl(state, lookup);
    if (!acl || isRoutine(state, acl)) return [];
    const [text, place] = [`by a flow in ${tableName(lookup)}`, lookup.flow?.place];
    return {kind: 'route', node, label: 'allow', text, place, reasons: [aclWhy(state, acl)], walk: inFull};
  });
}

/** The table of a lookup, with the name of its stage. */
function tableLabel(state: NodeState | undefined, {table, flow, bucket}: Lookup): string {
  const stage = state && logicalFlowOf(state, flow)?.stage;
  return bucket
    ? `group ${bucket.group.id}`
    : `${typeof table === 'number' ? 'table ' : ''}${table}${stage ? ` ${stage}` : ''}`;
}

function bridgeBeyond(
  state: NodeState | undefined,
  {port, direction}: SwitchStep & {kind: 'port'},
): string | undefined {
  const ports = state?.ovs?.ports;
  return direction === 'out' ? ports?.get(ports.get(port)?.peer ?? '')?.bridge : undefined;
}

export function switchLine(state: NodeState | undefined, step: SwitchStep, bridge: string): Line {
  if (step.kind === 'port') {
    const beyond = bridgeBeyond(state, step);
    return {
      kind: 'route',
      stage: step.bridge,
      text: beyond ? `by a patch port to ${beyond}` : `${step.direction} by ${step.port}`,
    };
  }
  if (step.kind === 'track') {
    const states = Object.entries(CT_STATES).flatMap(([name, bit]) => (step.state & bit && name !== 'trk' ? name : []));
    const owner = step.zone === undefined ? undefined : state?.ovs?.zones.get(step.zone);
    const text = `conntrack zone ${step.zone ?? '?'}${owner ? ` (${owner})` : ''}`;
    return {kind: 'rule', stage: bridge, text, because: [...states, ...(step.committed ? ['committed'] : [])]};
  }
  const {flow, bucket} = step.lookup;
  const logical = state && logicalFlowOf(state, flow);
  const acl = logical && aclOf(state, logical);
  const tested = flow && (logical?.match ?? flow.matchText);
  return {
    kind: flow || bucket ? 'rule' : 'miss',
    stage: step.lookup.bridge.name,
    text: `${tableLabel(state, step.lookup)}: ${briefly(bucket?.bucket.actionsText ?? logical?.actions ?? flow?.actionsText ?? 'no flow matches')}`,
    because: acl ? [aclWhy(state, acl).text] : tested && tested !== '1' ? [tested] : [],
    place: (bucket?.group ?? flow)?.place,
  };
}

export const isSwitchStep = (step: {kind: string} | undefined): step is SwitchStep =>
  step?.kind === 'lookup' || step?.kind === 'port' || step?.kind === 'track';

/** It neither translated the packet nor decided on it. A translation has a line of its own. */
export const isPlumbing = (state: NodeState | undefined, step: SwitchStep): boolean =>
  step.kind === 'track' ||
  (step.kind === 'port' && !bridgeBeyond(state, step)) ||
  (step.kind === 'lookup' && step.role !== 'verdict' && !(state && admittingAcl(state, step.lookup)));
