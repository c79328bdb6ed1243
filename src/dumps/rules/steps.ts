import type {Place} from '../../base/problem.ts';
import {withoutSecrets} from '../../base/url-secrets.ts';
import type {Action, Field, Match, Operand, Rule, Test, Value} from '../../model/rule.ts';

// What both compilers build rules from.

export type Step = Rule['steps'][number];

export const ALL_BITS = 0xffffffff;

/** Thrown for a word that a compiler cannot read. It becomes a hidden match or an unknown action. */
export class Unreadable extends Error {}

const operands: {[Key in Field]?: Operand} = {};

export function isAmong(field: Field, values: readonly Value[]): Test {
  operands[field] ??= {field};
  return {kind: 'is', operand: operands[field], values};
}

export const is = (field: Field, ...values: Value[]): Test => isAmong(field, values);

export const isMasked = (field: Field, mask: number, value: Value): Test =>
  mask === ALL_BITS ? is(field, value) : {kind: 'is', operand: {field, mask}, values: [value]};

export const hasAnyBit = (field: Field, mask: number): Test => isMasked(field, mask, {from: 1, to: ALL_BITS});

export const hidden = (usually: boolean, why: string): Test => ({kind: 'hidden', usually, why});

export function toMatch(test: Test, text: string, negated = false): Match {
  // Nearly all matches are of this kind, and a literal is several times as fast as a spread.
  if (test.kind === 'is') return {kind: 'is', operand: test.operand, values: test.values, negated, text};
  // Only a match that is not read can hold free text, such as the string of `-m string`.
  if (test.kind === 'hidden') return {...test, why: withoutSecrets(test.why), negated, text: withoutSecrets(text)};
  return {...test, negated, text};
}

/** A test made of several, for what is one match to the operator. */
export const combine = (kind: 'any' | 'all', text: string, ...tests: Test[]): Test =>
  tests.length === 1 ? tests[0] : {kind, of: tests.map(test => toMatch(test, text))};

export const unknownAction = (why: string): Action => ({kind: 'unknown', why: withoutSecrets(why)});

export const COPY: Action = {kind: 'aside', does: 'sends a copy of the packet elsewhere, which is not followed'};

const WIDEST_SPREAD = 64;

/** A mark that a hash or a counter picks. */
export function drawnMark(target: 'mark' | 'ctMark', modulus: number, offset: number): Action {
  if (modulus < 1 || modulus > WIDEST_SPREAD) throw new Unreadable(`it picks one of ${modulus} marks`);
  return {kind: 'mark', target, clear: ALL_BITS, xor: offset, spread: modulus};
}

/** Turns the failure to read something into a reason; any other error is a bug. */
export function reasonOf(error: unknown): string {
  if (error instanceof Unreadable) return error.message;
  throw error;
}

const isDoubtful = (step: Step): boolean => 'match' in step && step.match.kind === 'hidden';

/** Moves hidden matches behind the matches next to them, so that a rule which fails anyway needs no assumption. */
export function certainFirst(steps: Step[]): Step[] {
  // A copy has no room to grow, which halves the memory that a rule takes.
  if (!steps.some(isDoubtful)) return steps.slice();
  const ordered: Step[] = [];
  let waiting: Step[] = [];
  for (const step of steps) {
    if ('action' in step) {
      for (const doubtful of waiting) ordered.push(doubtful);
      waiting = [];
    }
    (isDoubtful(step) ? waiting : ordered).push(step);
  }
  return ordered.concat(waiting);
}

/** Why a rule may not apply as it reads. It becomes one more match of the rule, so that both readings are walked. */
export type Doubt = {
  /** What stands for the match in the assumption. */
  readonly text: string;
  readonly usually: boolean;
  readonly why: string;
  /** It applies for certain where one of these holds. */
  readonly unless?: readonly Test[];
  readonly disputedBy?: Place;
};

const added = new WeakSet<Match>();

/** Whether the match is a doubt of hopline's, and not in the dump. */
export const isDoubt = (match: Match): boolean => added.has(match);

export function doubted(rule: Rule, {text, usually, why, unless = [], disputedBy}: Doubt): Rule {
  const match = toMatch(combine('any', text, ...unless, hidden(usually, why)), text);
  added.add(match);
  const firstAction = rule.steps.findIndex(step => 'action' in step);
  return firstAction < 0 ? rule : {...rule, disputedBy, steps: rule.steps.toSpliced(firstAction, 0, {match})};
}
