import type {Failure} from '../analysis/explain/connection.ts';
import type {LogEntry} from '../analysis/explain/logged.ts';
import type {Visit} from '../analysis/explain/replay.ts';
import type {Change} from '../analysis/explain/rewrites.ts';
import {formatEnd, formatPrefix} from '../base/address.ts';
import type {Place} from '../base/problem.ts';
import {pointLabel} from '../capture/points.ts';
import {isByRules} from '../dataplane/drops.ts';
import {isOpaque} from '../dataplane/premises.ts';
import {entryOf, routingOf, testsMark} from '../dataplane/steps.ts';
import type {RuleStep} from '../dataplane/walk.ts';
import {outerName} from '../findings/claims.ts';
import {clauseOf} from '../findings/diagnose.ts';
import {runsCilium} from '../model/cilium/role.ts';
import {bridgesWithoutFlows} from '../model/openflow/services.ts';
import type {Topology} from '../model/topology/topology.ts';
import {ciliumReasons} from './cilium/steps.ts';
import {natEntryReasons, unmodelledEndLine} from './cilium/timeline.ts';
import type {Finding} from './finding.ts';
import {dropReasons, dropText, natReasons} from './flow-lines.ts';
import {unseenLine} from './namespace-lines.ts';
import {becauseOf, hex, natDetail} from './rule-words.ts';
import type {StepLine} from './section.ts';

// The lines of a timeline that stand between hops.

type Why = NonNullable<StepLine['reasons']>[number];

const MOST_CONDITIONS = 3;

/** The chains that led to a rule, and then each condition on the way, at its own line. */
function reasonsOf(lead: string, steps: readonly RuleStep[]): Why[] {
  const last = steps.at(-1);
  if (!last) return [];
  const chains = last.chains.length > 1 ? last.chains.slice(1) : last.chains;
  const conditions = steps.filter(step => becauseOf(step).length > 0).slice(-MOST_CONDITIONS);
  return [
    {text: `${lead} ${chains.join(' › ')}`},
    ...conditions.map(step => ({
      text: `  ${[...new Set(becauseOf(step))].join(', ')}`,
      place: (step === last && entryOf(step)) || step.rule.place,
    })),
  ];
}

function whyOf({via, markedBy}: {via: readonly RuleStep[]; markedBy: readonly RuleStep[]}): Why[] {
  const marker = markedBy.at(-1);
  if (!marker) return reasonsOf('in', via);
  const others = via.map(step => ({...step, reasons: step.reasons.filter(reason => !testsMark(reason))}));
  return [
    ...reasonsOf(`marked${marker.mark ? ` ${hex(marker.mark)}` : ''} in`, markedBy),
    ...(others.some(step => becauseOf(step).length > 0) ? reasonsOf('then in', others) : []),
  ];
}

export function natLine(topology: Topology, change: Change, visit: Visit): StepLine {
  const {node, kind, after, isSeen, step, side, moved, upTo, hidden} = change;
  const [to, rule] = [formatEnd(after, side), step?.place];
  const line = {kind: 'nat', node, label: moved ? 'port' : kind, place: rule} as const;
  if (moved) return {...line, text: `moved to ${to} by conntrack, to avoid a clash`};
  if (hidden)
    return {
      ...line,
      text: `to ${to}, in that namespace`,
    };
  if (!step) {
    const hasRules = topology.stateOf(node).rules.tables.length > 0;
    const why = upTo
      ? `somewhere between ${node} and ${upTo}`
      : runsCilium(topology.stateOf(node))
        ? `by no rule or map in the dumps of ${node}`
        : bridgesWithoutFlows(topology.stateOf(node))
          ? `by an unknown flow or rule: no dump has the flows of ${node}`
          : hasRules
            ? `by no rule in the dumps of ${node}`
            : `by an unknown rule: no dump has the rules of ${node}`;
    if (hasRules && !upTo && visit.entry && !bridgesWithoutFlows(topology.stateOf(node)))
      return {...line, text: `to ${to}, by a conntrack entry and no saved rule`, place: visit.entry.place};
    return {...line, text: `to ${to}, ${why}`};
  }
  const how = natDetail(step);
  const detail = step.by === 'ipvs' ? ` by IPVS (${how})` : how ? `, ${how}` : '';
  const inferred = !isSeen
    ? [
        {
          text: `inferred from the ${step.bpf ? 'maps' : 'rules'}: no capture shows the new ${side === 'dst' ? 'destination' : 'source'}`,
        },
      ]
    : [];
  const isRule = (place?: Place): boolean => place?.line === rule?.line && place?.file === rule?.file;
  const why = step.lookups ? natReasons(topology.stateOf(node), step) : whyOf(step);
  const reasons = why.map(reason => (isRule(reason.place) ? {text: reason.text} : reason));
  return {
    ...line,
    text: `to ${to}${detail}`,
    reasons: [...reasons, ...natEntryReasons(topology, change), ...inferred],
    walk: visit.inFull,
  };
}

export function undoLine({node, kind, step, moved, hidden}: Change, early: boolean): StepLine {
  const by = step
    ? ` by ${step.by === 'ipvs' ? 'IPVS' : step.bpf ? 'Cilium' : 'conntrack'}`
    : hidden
      ? ' in that namespace'
      : '';
  const text = `undone${by}${early ? ", before the bridge's capture point" : ''}`;
  return {kind: 'undo', node, label: moved ? 'port' : kind, text};
}

export function routeLine({node, walk, agrees, hops}: Visit): StepLine | undefined {
  const step = routingOf(walk);
  // A route to a link of the node's own says no more than the next hop's line does.
  if (!agrees || !step?.route || (!step.via && step.route.table === 'main')) return undefined;
  const {prefix, table, place} = step.route;
  // What is not modelled may have sent it by another device than the route's.
  const isPassedBy = walk.assumptions.some(isOpaque) && !hops.some(({point}) => point.interface === step.device);
  if (table === 'local' || isPassedBy) return undefined;
  const text = `${prefix.length === 0 ? 'default' : formatPrefix(prefix)}${step.via ? ` via ${step.via}` : ''} dev ${step.device}${table === 'main' ? '' : ` table ${table}`}`;
  const why = step.vrf ? `in the VRF ${step.vrf}` : 'chosen by a routing rule';
  const reasons = step.rule && table !== 'main' ? [{text: why, place: step.rule}] : [];
  return {kind: 'route', node, label: 'route', text, place, reasons};
}

/** By finding, why a packet is missing where no walk drops it. */
const LOSSES: Readonly<Record<string, string | undefined>> = {
  'wrong-mac': 'addressed to the wrong MAC',
  'bad-checksum': 'wrong checksum',
  'conntrack-full': 'conntrack table full',
  'no-neighbour': 'no answer from the next hop',
  'mtu-black-hole': 'too big for the path',
};

function loggedEndLine({node, packet: {drop}}: LogEntry): StepLine | undefined {
  if (!drop) return undefined;
  const {by, step, rejects, place} = drop;
  const what = step ? `${step.rule ? 'a rule in' : 'the policy of'} ${step.table} ${step.chain}` : 'its firewall';
  const text = `${by === 'verdict' ? '' : 'likely '}on ${node} by ${what}`;
  return {kind: 'drop', node, label: rejects ? 'REJECT' : 'DROP', text, place};
}

export function endLine(topology: Topology, failure: Failure, findings: readonly Finding[]): StepLine | undefined {
  const {fate} = failure;
  const {node, walk, inFull} = fate.visit;
  const byCilium = unmodelledEndLine(topology, failure);
  if (byCilium) return byCilium;
  if (fate.kind === 'vanished' || fate.kind === 'lost') {
    const cause = findings.find(({code}) => LOSSES[code]);
    const why = cause && LOSSES[cause.code];
    const reason = why ? `: ${cause.certainty === 'likely' ? 'likely ' : ''}${why}` : ', where it should come next';
    const text = `not seen at ${pointLabel(fate.absent, ' ')}${reason}`;
    return {kind: 'lost', node, label: 'LOST', text, walk: inFull};
  }
  if (fate.kind === 'logged') return loggedEndLine(fate.entry);
  const drop = walk.ending;
  if (fate.kind === 'left' && fate.visit.hops.at(-1)?.direction === 'in' && bridgesWithoutFlows(topology.stateOf(node)))
    return {kind: 'left', node, label: 'no dump', text: 'it goes into Open vSwitch, whose flows are in no dump'};
  if (fate.kind === 'left')
    return unseenLine(fate.visit) ?? {kind: 'left', node, label: 'gone', text: 'beyond the captured network'};
  if (fate.kind !== 'dropped' || drop.kind !== 'dropped') return undefined;
  const what =
    drop.cause === 'flow'
      ? dropText(drop)
      : !isByRules(drop)
        ? `: ${clauseOf(drop, node)}`
        : ` by ${drop.cause === 'rule' ? `a rule in ${drop.table.name} ${drop.via.at(-1)?.chains[0] ?? drop.hook}` : `the policy of ${drop.table.name} ${drop.chain}`}`;
  const text = `${drop.outer ? `${outerName(walk)}, ` : ''}on ${node}${what}${drop.answer ? `, with ${drop.answer}` : ''}`;
  const label = drop.answer ? 'REJECT' : 'DROP';
  const reasons =
    drop.cause === 'flow'
      ? dropReasons(topology, node, drop)
      : [...whyOf(drop), ...ciliumReasons(drop, topology.stateOf(node))];
  return {kind: 'drop', node, label, text, place: drop.evidence[0], reasons, walk: inFull};
}
