import {formatEndpoint} from '../base/address.ts';
import {LIMITS} from '../base/limits.ts';
import {type Action, type Chain, CtState, type Match, type Rule, type Table} from '../state/rules/rule.ts';
import {candidates} from './chain-index.ts';
import {applyMark, markOf, settersFor} from './marks.ts';
import {settle, test} from './matches.ts';
import {bind} from './nat.ts';
import {describeKey, hex, isObvious, type Reason, reasonFor, UNSEEN_CHAIN} from './reasons.ts';
import {assume, assumeRules, drop, guess, plan, type Run, record} from './run.ts';
import {search} from './sets.ts';
import type {Drop, RuleStep} from './walk.ts';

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
};

/** `markedBy` are the rules whose marks let the packet get this far. */
type Position = {readonly frame: Frame; readonly index: number; readonly markedBy: readonly RuleStep[]};

const FINAL = new Set<Action['kind']>(['drop', 'reject', 'DNAT', 'SNAT', 'MASQUERADE', 'REDIRECT']);

/** Takes the packet through a base chain. The run goes on with its agenda unless the chain drops it. */
export function enter(run: Run, table: Table, base: Chain): void {
  const rules = candidates(run, base);
  const frame = {table, base, chain: base, rules, caller: undefined, chains: [base.name], via: []};
  resume(run, {frame, index: 0, markedBy: []});
}

function resume(run: Run, position: Position): void {
  plan(run, next => scan(next, position));
}

/** The first match that fails, trying those that need no draw or assumption first. */
function firstFailure(run: Run, matches: readonly Match[], chain: string, matters: boolean): Match | undefined {
  const results = [];
  for (const match of matches) {
    const result = test(run, match, chain);
    if (result === false) return match;
    results.push(result);
  }
  return matches[results.findIndex(result => (matters ? !settle(result) : result !== true))];
}

function leadingMatches(rule: Rule, from: number): Match[] {
  const matches: Match[] = [];
  for (let index = from; index < rule.steps.length; index++) {
    const step = rule.steps[index];
    if (!('match' in step)) break;
    matches.push(step.match);
  }
  return matches;
}

function recordRule(run: Run, frame: Frame, rule: Rule, reasons: readonly Reason[], effect?: string): RuleStep {
  const step: RuleStep = {
    kind: 'rule',
    hook: run.hook,
    table: frame.table.name,
    chains: frame.chains,
    rule,
    matched: effect !== undefined,
    because: reasons.map(reason => reason.text),
    entry: reasons.findLast(reason => reason.entry)?.entry,
    failed: reasons[0]?.failed,
    effect: effect ?? '',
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
    const matches = leadingMatches(rule, 0);
    const failed = firstFailure(run, matches, chain.name, matches.length < rule.steps.length);
    if (failed) {
      if (run.options.explainMisses)
        recordRule(run, frame, rule, [{...reasonFor(run, failed, false), failed: failed.text}]);
      if (run.markers.length > 0) markedBy = [...markedBy, ...settersFor(run, failed)];
      if (run.choices.length === 0) continue;
    }
    const after = {frame, index: index + 1, markedBy};
    if (failed) resume(run, after);
    else perform(run, after, rule, matches);
    return;
  }
  if (!chain.partial || returnsUnseen(run, frame, `The dump may not show all of ${chain.name}; the rest`))
    leave(run, frame, frame.caller, markedBy);
}

function leave(run: Run, {base, table}: Frame, caller: Position | undefined, markedBy: readonly RuleStep[]): void {
  if (caller) resume(run, caller);
  else if (base.base?.policy === 'drop')
    drop(run, 'policy', {evidence: [base.place], markedBy, hook: run.hook, table, subject: base.name});
  else if (base.base?.policy === undefined && base.base?.type !== 'nat')
    assume(run, `No dump shows the policy of ${table.name} ${base.name}, which is taken to be ACCEPT.`);
}

/** The action that a map holds for the packet, if any. */
function lookUpAction(run: Run, {key, map, name}: Action & {kind: 'map'}, reasons: Reason[]): Action | undefined {
  const found = map && search(run, key, map);
  const label = name && !name.startsWith('{') ? `the map ${name}` : 'the map';
  if (!found || found.blind || (!found.entry && map.partial))
    assumeRules(run, `The dumps do not tell whether ${label} has an entry for the packet; it is taken to have none.`);
  if (!found) return undefined;
  const [draw] = key.length === 1 && found.entry ? key : [];
  const text = run.brief
    ? ''
    : draw && 'modulus' in draw
      ? `drawn, 1 of ${draw.modulus}`
      : `${describeKey(key, found)} is ${found.entry ? '' : 'not '}in ${label}`;
  reasons.push({text, entry: found.entry?.place});
  return found.entry?.data;
}

function describe(action: Action): string {
  if (action.kind === 'jump' || action.kind === 'goto') return `${action.kind} ${action.chain}`;
  const name = action.kind.toUpperCase();
  if (action.kind === 'reject') return `${name} with ${action.with}`;
  if (!('to' in action)) return name;
  const {address, port} = action.to;
  if (address) return `${name} to ${formatEndpoint(address, port ?? null)}`;
  return port === undefined ? name : `${name} to port ${port}`;
}

/** A dialect that hides matches cannot prove that a rule applies. */
function applies(run: Run, {table, chain}: Frame, action: Action): boolean {
  if (!table.caveat || !FINAL.has(action.kind)) return true;
  const sentence = (taken: boolean): string =>
    `${table.caveat?.replace(/\.?$/, '.')} ${describe(action)} in ${chain.name} is taken ${taken ? '' : 'not '}to apply.`;
  return guess(run, {key: `caveat ${table.name} ${chain.name}`, usually: true, sentence});
}

/** Runs the rest of a rule whose first matches hold. `after` is the next rule. */
function perform(run: Run, after: Position, rule: Rule, first: readonly Match[]): void {
  const {frame} = after;
  const reasons: Reason[] = [];
  const effects: string[] = [];
  const credits: ((steps: readonly RuleStep[]) => void)[] = [];
  let {markedBy} = after;
  let verdict: Action | undefined;
  let matches = first;
  let missed = false;
  for (let index = 0; !verdict && !missed; ) {
    for (const match of run.brief ? [] : matches) {
      if (!isObvious(match)) reasons.push(reasonFor(run, match, true));
      markedBy = [...markedBy, ...settersFor(run, match)];
    }
    index += matches.length;
    const step = rule.steps[index++];
    if (!step || !('action' in step)) break;
    const action = step.action.kind === 'map' ? lookUpAction(run, step.action, reasons) : step.action;
    if (!action || !applies(run, frame, action)) missed = true;
    else if (action.kind === 'mark') {
      credits.push(applyMark(run, action));
      effects.push(`${action.target === 'mark' ? 'mark' : 'connection mark'} ${hex(markOf(run, action.target))}`);
    } else if (action.kind === 'unknown') {
      assumeRules(run, `A rule in ${frame.chain.name} is taken to let the packet go on, because ${action.why}.`);
      effects.push('unknown');
    } else {
      effects.push(run.brief ? action.kind : describe(action));
      if ('chain' in action && !frame.table.chains.has(action.chain)) reasons.push({text: UNSEEN_CHAIN});
      if (action.kind !== 'notrack') verdict = action;
      else if (!run.connection.state) run.connection = {...run.connection, state: CtState.Untracked};
    }
    matches = leadingMatches(rule, index);
    missed ||= !verdict && firstFailure(run, matches, frame.chain.name, true) !== undefined;
  }
  if (missed && effects.length === 0) {
    if (run.options.explainMisses) recordRule(run, frame, rule, reasons.slice(-1));
    resume(run, after);
    return;
  }
  const via = [...frame.via, recordRule(run, frame, rule, reasons, effects.join(', '))];
  for (const credit of credits) credit(via);
  if (verdict) obey(run, after, verdict, via, markedBy);
  else resume(run, after);
}

function obey(run: Run, after: Position, verdict: Action, via: RuleStep[], markedBy: readonly RuleStep[]): void {
  const {frame} = after;
  const {table, base} = frame;
  const blame = (): Partial<Drop> => ({
    evidence: [via[via.length - 1].rule.place],
    via,
    markedBy,
    hook: run.hook,
    table,
  });
  switch (verdict.kind) {
    case 'return':
      leave(run, frame, frame.caller, after.markedBy);
      break;
    case 'drop':
    case 'reject':
      drop(run, 'rule', {...blame(), answer: verdict.kind === 'reject' ? verdict.with : undefined});
      break;
    case 'DNAT':
    case 'SNAT':
    case 'MASQUERADE':
    case 'REDIRECT':
      bind(run, verdict, via, markedBy);
      break;
    case 'jump':
    case 'goto': {
      const chain = table.chains.get(verdict.chain);
      const caller = verdict.kind === 'jump' ? after : frame.caller;
      if (!chain) {
        if (returnsUnseen(run, frame, `The chain ${verdict.chain} of table ${table.name} is in no dump, and`))
          leave(run, frame, caller, after.markedBy);
      } else if (via.length > LIMITS.ruleNesting || frame.chains.includes(chain.name)) {
        const loop = frame.chains.includes(chain.name);
        const detail = loop ? `${chain.name} leads back to itself` : `chains nest deeper than ${LIMITS.ruleNesting}`;
        drop(run, 'chain-loop', {...blame(), detail});
      } else {
        const chains = [...frame.chains, chain.name];
        resume(run, {
          frame: {table, base, chain, rules: candidates(run, chain), caller, chains, via},
          index: 0,
          markedBy,
        });
      }
    }
  }
}

/** Rules that no dump shows return, or in the other reading accept. */
function returnsUnseen(run: Run, {base}: Frame, subject: string): boolean {
  const sentence = (returns: boolean): string => `${subject} is taken to ${returns ? 'return' : 'accept'}.`;
  run.blind = true;
  if (base.base?.type !== 'nat') return guess(run, {key: subject, usually: true, sentence, alwaysStated: true});
  assume(run, sentence(true));
  return true;
}
