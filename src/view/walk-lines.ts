import {formatEnd, formatEndpoint, formatEnds, formatPrefix} from '../base/address.ts';
import {distinctPlaces, type Place} from '../base/problem.ts';
import {type Drop, isByRules} from '../dataplane/drops.ts';
import type {SwitchStep} from '../dataplane/ovs/facts.ts';
import {sideOf} from '../dataplane/steps.ts';
import type {Envelope, RuleStep, Step, Walk} from '../dataplane/walk.ts';
import {cipherName} from '../findings/advice/ciphers.ts';
import {serviceLabel} from '../findings/claims.ts';
import {clauseOf} from '../findings/diagnose.ts';
import {endClause} from '../findings/switch/flow-words.ts';
import {isCipher} from '../model/ciphers.ts';
import type {NodeState} from '../model/node.ts';
import {bpfStage, ciliumLine, ciliumStage} from './cilium/steps.ts';
import {methodOf} from './dispatch.ts';
import {bridgeOf, isPlumbing, isSwitchStep, natReasons, switchLine} from './flow-lines.ts';
import {actionsOf, becauseOf, natDetail, translationOf} from './rule-words.ts';

/** One line of a trace. */
export type TraceStep = {
  readonly node: string;
  readonly kind: 'interface' | 'hook' | 'rule' | 'miss' | 'nat' | 'route' | 'tunnel' | 'drop';
  /** `in`, `out`, a hook with its table, `route`, `IPVS`, … */
  readonly stage: string;
  readonly text: string;
  readonly because: readonly string[];
  /** How many jumps led to a rule. */
  readonly depth: number;
  /** It happens to the tunnel packet, not to the one inside. */
  readonly outer: boolean;
  readonly place: Place | null;
};

export type Line = Pick<TraceStep, 'kind' | 'stage' | 'text'> &
  Partial<Pick<TraceStep, 'because' | 'depth'>> & {place?: Place};

const tunnelName = ({kind, vni, outer}: Envelope): string =>
  isCipher(kind)
    ? cipherName(kind, outer.protocol)
    : (kind === 'geneve' ? 'Geneve' : kind.toUpperCase()) + (vni ? ` ${vni}` : '');

function doesSomething(
  {verdict, effects, chains, leadsToUnseen}: RuleStep,
  next: RuleStep | undefined,
  brief: boolean,
): boolean {
  if (effects.length > 0 || !verdict) return effects.length > 0;
  return 'chain' in verdict
    ? leadsToUnseen || next?.chains[chains.length] === verdict.chain
    : !(brief && verdict.kind === 'return');
}

/** The rules that do nothing, and the jumps that lead only to those. */
function idleRules(steps: readonly Step[], first: boolean): Set<Step> {
  const idle = new Set<Step>();
  let next: RuleStep | undefined;
  for (const step of steps.toReversed()) {
    if (step.kind !== 'rule') next = undefined;
    else if (!step.matched) continue;
    else if (doesSomething(step, next, !first || !!step.outer)) next = step;
    else idle.add(step);
  }
  return idle;
}

function routeLine({local, route, device, via}: Step & {kind: 'route'}): Line {
  const way = `${via ? `via ${via} ` : ''}${device ? `dev ${device}` : 'unknown'}`;
  const table = route && route.table !== 'main' ? ` in table ${route.table}` : '';
  const prefix = route && (route.prefix.length === 0 ? 'the default route' : formatPrefix(route.prefix)) + table;
  const because = prefix ? [`by ${prefix}`] : [];
  return {kind: 'route', stage: 'route', text: local ? 'to the node itself' : way, because, place: route?.place};
}

function lineOf(node: string, step: Exclude<Step, {kind: 'tap' | 'hook'} | SwitchStep>, state?: NodeState): Line {
  switch (step.kind) {
    case 'rule': {
      const {matched, failed, rule, chains} = step;
      const common = {
        stage: `${step.hook} ${step.table}`,
        because: becauseOf(step),
        depth: chains.length - 1,
        place: rule.place,
      };
      if (matched) return {...common, kind: 'rule', text: actionsOf(step)};
      const because = [...common.because, ...(rule.comment ? [`"${rule.comment}"`] : [])];
      return {...common, kind: 'miss', text: failed ? `fails ${failed.text}` : 'no match', because};
    }
    case 'nat': {
      const {from, to} = translationOf(node, step);
      const drawn = sideOf(step) === 'src' && step.after.sport === null && (step.before.sport !== null || from === to);
      const port = step.ports ? `a port in ${step.ports.from}-${step.ports.to}` : drawn && 'a random port';
      const because = [natDetail(step), port].filter(text => typeof text === 'string');
      const text = `${step.type} ${from} ⇒ ${to}`;
      if (step.bpf) return {kind: 'nat', stage: bpfStage(step.bpf), text, because, place: step.place};
      if (step.lookups) {
        const reasons = state ? natReasons(state, step).map(({text}) => text) : [];
        return {kind: 'nat', stage: bridgeOf(step), text, because: [...reasons, ...because], place: step.place};
      }
      const stage = step.by === 'ipvs' ? `${step.hook} IPVS` : `${step.hook} ${step.via.at(-1)?.table}`;
      const last = step.via.at(-1);
      const [reasons, depth] = last ? [becauseOf(last), last.chains.length - 1] : [[], 0];
      return {kind: 'nat', stage, text, because: [...reasons, ...because], depth, place: step.place};
    }
    case 'rebind':
      return {
        kind: 'nat',
        stage: step.of.bpf
          ? bpfStage(step.of.bpf)
          : `${step.hook ?? bridgeOf(step.of)} ${step.of.by === 'ipvs' ? 'IPVS' : 'conntrack'}`,
        text: `${step.of.type} undone`,
      };
    case 'dispatch': {
      const text = `to ${step.server.address} by ${methodOf(step.server)}`;
      return {kind: 'nat', stage: 'IPVS', text, because: [serviceLabel(step.service)], place: step.server.place};
    }
    case 'route':
      return routeLine(step);
    case 'bridge':
      return {kind: 'route', stage: 'bridge', text: `across ${step.bridge}${step.port ? ` to ${step.port}` : ''}`};
    case 'policy':
    case 'redirect':
      return ciliumLine(step, state);
    case 'bypass': {
      const because = [
        `NAT has taken it out of the policy for ${formatPrefix(step.policy.src)} → ${formatPrefix(step.policy.dst)}`,
      ];
      return {kind: 'tunnel', stage: 'IPsec', text: 'not encrypted', because, place: step.policy.place};
    }
    case 'encrypt':
    case 'decrypt': {
      const [word, side] = step.kind === 'encrypt' ? (['to', 'dst'] as const) : (['from', 'src'] as const);
      const text = `${tunnelName(step.envelope)} ${word} ${formatEnd(step.envelope.outer, side)}`;
      return {kind: 'tunnel', stage: step.kind, text, place: step.evidence.at(-1)};
    }
    default: {
      const {dst, dport} = step.envelope.outer;
      const name = tunnelName(step.envelope);
      const text =
        step.kind === 'encapsulate' ? `into ${name}, for ${formatEndpoint(dst || '?', dport)}` : `out of ${name}`;
      return {kind: 'tunnel', stage: 'tunnel', text, place: step.evidence.at(-1)};
    }
  }
}

/** Whether a step goes without saying, given the next. */
function isRestated(step: Step, next: Step | undefined): boolean {
  if (step.kind === 'bridge') return next?.kind !== 'hook';
  if (step.kind === 'route') return step.local && !!step.outer;
  return step.kind === 'rule' && next?.kind === 'nat' && next.via.at(-1)?.rule === step.rule;
}

/** A line, with the step that it tells of. */
export type WalkRow = TraceStep & {
  readonly step?: Step;
  /** A rule that did not match, or a jump that led only to such rules. */
  readonly idle: boolean;
};

function dropLine(drop: Drop, node: string): Line {
  const line = {kind: 'drop', text: drop.answer ? 'REJECT' : 'DROP', place: drop.evidence[0]} as const;
  if (drop.cause === 'flow')
    return {...line, stage: drop.bridge, place: drop.last.flow?.place, because: [endClause(drop)]};
  if (isByRules(drop))
    return {...line, stage: `${drop.hook} ${drop.table.name}`, because: [`the policy of ${drop.chain}`]};
  return {
    ...line,
    stage: drop.cause === 'ipvs-no-server' ? `${drop.hook} IPVS` : (ciliumStage(drop) ?? 'kernel'),
    because: [clauseOf(drop, node) ?? drop.cause],
  };
}

/**
 * The steps of a walk in words. Unless `all` is set, jumps that lead to nothing are left out. A hook where nothing
 * happens is listed only for the first packet, and not for its tunnel packet.
 */
export function rowsOf(walk: Walk, first: boolean, all: boolean, state?: NodeState): WalkRow[] {
  const {node, ending} = walk;
  const idle = idleRules(walk.steps, first);
  for (const step of walk.steps) if (isSwitchStep(step) && isPlumbing(state, step)) idle.add(step);
  const steps = walk.steps.filter(step => (all || !idle.has(step)) && !(step.kind === 'tap' && step.optional));
  const rows: WalkRow[] = [];
  const add = ({because = [], depth = 0, place, ...line}: Line, step?: Step, outer = !!step?.outer): void => {
    const [cited, isIdle] = [distinctPlaces([place])[0] ?? null, line.kind === 'miss' || idle.has(step as Step)];
    rows.push({node, ...line, because, depth, outer, place: cited, step, idle: isIdle});
  };

  let [shown, bridge] = ['', ''];
  steps.forEach((step, index) => {
    const next = steps[index + 1];
    if (step.kind === 'hook') {
      const acts = next ? next.kind !== 'hook' && 'hook' in next : ending.kind === 'dropped' && ending.hook;
      if (first && !step.outer && !acts) add({kind: 'hook', stage: step.hook, text: 'no rule applies'});
    } else if (step.kind === 'tap') {
      const {envelope, header, direction} = step;
      const ends = envelope ? `${tunnelName(envelope)} ${formatEnds(envelope.outer)}` : formatEnds(header);
      add({kind: 'interface', stage: direction, text: ends === shown ? step.interface : `${step.interface}  ${ends}`});
      shown = ends;
    } else if (isSwitchStep(step)) {
      if (step.kind === 'port') bridge = step.bridge;
      add(switchLine(state, step, bridge), step);
    } else if (!isRestated(step, next)) add(lineOf(node, step, state), step);
  });

  if (ending.kind !== 'dropped') return rows;
  const last = rows.at(-1);
  if (ending.cause === 'rule' && last) return rows.with(-1, {...last, kind: 'drop'});
  add(dropLine(ending, node), undefined, ending.outer);
  return rows;
}

export const traceStepsOf = (...args: Parameters<typeof rowsOf>): TraceStep[] =>
  rowsOf(...args).map(({step, idle, ...line}) => line);
