import {LIMITS} from '../../base/problem.ts';
import {type Action, type Chain, CtState, type Match, type Rule, type Table, type Verdict} from '../../model/rule.ts';
import {FINAL_ACTIONS, leadingMatches} from '../../model/rule-parts.ts';
import {assume, assumeRules, draw, drop, guess, leaveOpen, plan, type Run, record, relyOn} from '../engine/run.ts';
import type {Done, Reason, RuleStep} from '../walk.ts';
import {candidates} from './chain-index.ts';
import {type Applied, apply, isEffect} from './effects.ts';
import {entersLoose, looseChainsBehind, unseenBaseChains} from './loose-chains.ts';
import {settersFor} from './marks.ts';
import {type Result, settle, test} from './matches.ts';
import {bind} from './nat.ts';
import {isObvious, lookupReason, reasonFor} from './reasons.ts';
import {search} from './sets.ts';
import {isTurn, rulesInTurn} from './turns.ts';

/** A chain that the packet is in. */
type Frame = {
  readonly table: Table;
  readonly base: Chain;
  readonly chain: Chain;
  readonly rules: readonly Rule[];
  /** Where RETURN leads. */
  readonly caller: Position | undefined;
  readonly chains: readonly string[];
  readonly via: readonly RuleStep[];
  /** The first of those chains that may have rules which no dump shows. */
  readonly gap: string | undefined;
};

export type Position = {
  readonly frame: Frame;
  readonly index: number;
  /** The rules whose marks let the packet get this far. */
  readonly markedBy: readonly RuleStep[];
  /** Ahead of the first rule: the next of the loose chains that unseen rules may lead to. */
  readonly loose?: number;
};

/** Takes the packet through a base chain. The run goes on with its agenda unless the chain drops it. */
export function enter(run: Run, table: Table, base: Chain): void {
  run.passedGap = false;
  open(run, {table, base, chains: [], gap: undefined}, base, undefined, [], []);
}

function open(
  run: Run,
  from: Pick<Frame, 'table' | 'base' | 'chains' | 'gap'>,
  chain: Chain,
  caller: Position | undefined,
  via: readonly RuleStep[],
  markedBy: readonly RuleStep[],
): void {
  const {table, base, chains} = from;
  const gap = from.gap ?? (chain.partial && !isStandIn(table, chain) ? chain.name : undefined);
  const frame = {table, base, chain, rules: candidates(run, chain), caller, chains: [...chains, chain.name], via, gap};
  const loose = chain.partial && !run.passedGap ? 0 : undefined;
  run.passedGap ||= chain.partial;
  resume(run, {frame, index: 0, markedBy, loose});
}

function resume(run: Run, position: Position): void {
  run.position = position;
  plan(run, next => (position.loose === undefined ? scan(next, position) : tryLoose(next, position, position.loose)));
}

function tryLoose(run: Run, {frame, markedBy}: Position, loose: number): void {
  const chain = looseChainsBehind(frame.table)(frame.base)[loose];
  const after = {frame, index: 0, markedBy, loose: chain ? loose + 1 : undefined};
  if (chain && entersLoose(run, frame.table, frame.base, chain)) {
    run.blind = true;
    open(run, frame, chain, after, frame.via, markedBy);
  } else resume(run, after);
}

/** The results of all matches, or the first that fails without a draw or an assumption. */
function testAll(run: Run, matches: readonly Match[], chain: string): Result[] | Match {
  const results = [];
  for (const match of matches) {
    const result = test(run, match, chain);
    if (result === false) return match;
    results.push(result);
  }
  return results;
}

/** Draws and assumptions are made only if the rule does something. */
function firstFailure(matches: readonly Match[], results: Result[] | Match, matters: boolean): Match | undefined {
  if (!Array.isArray(results)) return results;
  return matches[results.findIndex(result => (matters ? !settle(result) : result !== true))];
}

function recordRule(
  run: Run,
  frame: Frame,
  rule: Rule,
  reasons: readonly Reason[],
  result: Pick<RuleStep, 'failed' | 'verdict'> & {effects?: Done[]},
): RuleStep {
  const {failed, effects, verdict} = result;
  const step: RuleStep = {
    kind: 'rule',
    hook: run.hook,
    table: frame.table.name,
    chains: frame.chains,
    rule,
    matched: effects !== undefined,
    reasons,
    failed,
    effects: effects ?? [],
    verdict,
    leadsToUnseen: !!verdict && 'chain' in verdict && !frame.table.chains.has(verdict.chain),
    mark: run.mark,
  };
  record(run, step);
  return step;
}

/** Goes through rules until one matches, or a choice is made: a move is replayed for each outcome, so it must be short. */
function scan(run: Run, start: Position): void {
  const {frame} = start;
  const {rules, chain} = frame;
  let {markedBy} = start;
  for (let index = start.index; index < rules.length; index++) {
    const rule = rules[index];
    const matches = leadingMatches(rule);
    const results = testAll(run, matches, chain.name);
    const onlyTurnIsOpen =
      Array.isArray(results) && matches.some(isTurn) && results.filter(result => result !== true).length === 1;
    if (onlyTurnIsOpen && takeTurns(run, {frame, index, markedBy})) return;
    const failed = firstFailure(matches, results, matches.length < rule.steps.length);
    if (failed) {
      if (run.options.explainMisses) recordRule(run, frame, rule, [reasonFor(run, failed, false)], {failed});
      if (run.markers.length > 0) markedBy = [...markedBy, ...settersFor(run, failed)];
      if (run.choices.length === 0) continue;
    }
    const after = {frame, index: index + 1, markedBy};
    if (failed) resume(run, after);
    else perform(run, after, rule, matches);
    return;
  }
  if (!chain.partial || returnsUnseen(run, frame)) leave(run, frame, markedBy);
}

/** One draw for all the rules that share out packets among them. False if there are not several. */
function takeTurns(run: Run, {frame, index, markedBy}: Position): boolean {
  const {rules, share} = rulesInTurn(frame.table, frame.rules, index);
  if (rules.length < 2) return false;
  const after = {frame, index: index + rules.length, markedBy};
  const hasRest = rules.length < Math.round(1 / share);
  const rule = draw(run, hasRest ? [...rules, undefined] : rules, one => (one ? share : 1 - rules.length * share));
  if (rule) perform(run, after, rule, leadingMatches(rule));
  else resume(run, after);
  return true;
}

const isStandIn = (table: Table, chain: Chain): boolean => !table.whole && unseenBaseChains(table).includes(chain);

function leave(run: Run, frame: Frame, markedBy: readonly RuleStep[]): void {
  const {base, table, caller} = frame;
  if (!caller) relyOn(run, {place: base.place, disputedBy: base.base?.disputedBy});
  if (caller) resume(run, caller);
  else if (base.base?.policy === 'drop')
    drop(run, 'policy', {evidence: [base.place], markedBy, hook: run.hook, table, chain: base.name});
  else if (base.base?.policy === undefined && base.base?.type !== 'nat' && !isStandIn(table, base))
    assume(run, {about: 'policy-accepts', table: table.name, chain: base.name});
}

/** The action that a map holds for the packet, if any. */
function lookUpAction(run: Run, {key, map, name}: Action & {kind: 'map'}, reasons: Reason[]): Action | undefined {
  const found = map && search(run, key, map);
  if (!found || found.blind || (!found.entry && map.partial)) assumeRules(run, {about: 'no-map-entry', name});
  if (found && !run.brief) reasons.push(lookupReason('map', name, key, found, !!found.entry));
  return found?.entry?.data;
}

/** A dialect that hides matches cannot prove that a rule applies. */
function applies(run: Run, {table, chain}: Frame, action: Verdict): boolean {
  if (!table.caveat || !FINAL_ACTIONS.has(action.kind)) return true;
  return guess(
    run,
    {about: 'verdict-applies', chain: chain.name, verdict: action},
    {key: `caveat ${table.name} ${chain.name}`, usually: true},
  );
}

/** Runs the rest of a rule whose first matches hold. `after` is the next rule. */
function perform(run: Run, after: Position, rule: Rule, first: readonly Match[]): void {
  const {frame} = after;
  const reasons: Reason[] = [];
  const effects: Applied[] = [];
  let {markedBy} = after;
  let verdict: Verdict | undefined;
  let matches = first;
  let missed = false;
  for (let index = 0; !verdict && !missed; ) {
    for (const match of run.brief ? [] : matches) {
      if (!isObvious(match)) reasons.push(reasonFor(run, match, true));
      if (run.markers.length > 0) markedBy = [...markedBy, ...settersFor(run, match)];
    }
    index += matches.length;
    const step = rule.steps[index++];
    if (!step || !('action' in step)) break;
    const action = step.action.kind === 'map' ? lookUpAction(run, step.action, reasons) : step.action;
    if (!action || action.kind === 'map') missed = true;
    else if (isEffect(action)) effects.push(apply(run, action, frame.chain.name, rule.place));
    else if (!applies(run, frame, action)) missed = true;
    else verdict = action;
    matches = leadingMatches(rule, index);
    missed ||= !verdict && firstFailure(matches, testAll(run, matches, frame.chain.name), true) !== undefined;
  }
  if (missed && effects.length === 0) {
    if (run.options.explainMisses) recordRule(run, frame, rule, reasons.slice(-1), {});
    resume(run, after);
    return;
  }
  if ((verdict || effects.length > 0) && !run.brief) {
    if (frame.table.caveat) leaveOpen(run, {about: 'hiding-dialect', caveat: frame.table.caveat});
    relyOn(run, rule);
  }
  const via = [...frame.via, recordRule(run, frame, rule, reasons, {effects, verdict})];
  for (const {credit} of effects) credit?.(via);
  if (verdict) obey(run, after, verdict, via, markedBy);
  else resume(run, after);
}

function obey(run: Run, after: Position, verdict: Verdict, via: RuleStep[], markedBy: readonly RuleStep[]): void {
  const {frame} = after;
  const {table, chain, gap} = frame;
  const blame = () => ({
    evidence: [via[via.length - 1].rule.place],
    via,
    markedBy,
    hook: run.hook,
    table,
    chain: chain.name,
  });
  if (gap && FINAL_ACTIONS.has(verdict.kind)) {
    run.blind ||= run.brief;
    leaveOpen(run, {about: 'no-earlier-rule', table: table.name, chain: gap});
  }
  switch (verdict.kind) {
    case 'accept':
      return;
    case 'return':
      leave(run, frame, after.markedBy);
      return;
    case 'drop':
    case 'reject':
      drop(run, 'rule', {...blame(), answer: verdict.kind === 'reject' ? verdict.with : undefined});
      return;
    case 'queue':
      run.blind = true;
      if (!guess(run, {about: 'queue-accepts', chain: chain.name}, {key: `queue ${chain.name}`, usually: true}))
        drop(run, 'rule', blame());
      return;
    case 'synproxy':
      run.blind = true;
      leaveOpen(run, {about: 'synproxy', chain: chain.name});
      if (!run.connection.flow) run.connection = {...run.connection, state: CtState.New, tracking: undefined};
      return;
    case 'DNAT':
    case 'SNAT':
    case 'MASQUERADE':
    case 'REDIRECT':
    case 'NETMAP':
      bind(run, verdict, via, markedBy);
      return;
    case 'jump':
    case 'goto': {
      const name = verdict.chain;
      const next = table.chains.get(name) ?? {name, place: chain.place, rules: [], partial: true};
      const loops = frame.chains.includes(name);
      if (loops || via.length > LIMITS.ruleNesting)
        drop(run, 'chain-loop', {...blame(), how: loops ? 'circle' : 'depth', chain: name});
      else open(run, frame, next, verdict.kind === 'jump' ? after : frame.caller, via, markedBy);
      return;
    }
    default:
      verdict satisfies never;
  }
}

/** Rules that no dump shows return, or in the other reading accept. */
function returnsUnseen(run: Run, frame: Frame): boolean {
  const {table, base, chain} = frame;
  // That a whole hook is missing has been said on the way in.
  if (isStandIn(table, chain)) return true;
  const premise = {
    about: 'chain-returns',
    table: table.name,
    chain: chain.name,
    isShown: table.chains.has(chain.name),
  } as const;
  run.blind = true;
  if (base.base?.type !== 'nat')
    return guess(run, premise, {key: `rest ${table.name} ${chain.name}`, usually: true, alwaysStated: true});
  assume(run, premise);
  return true;
}
