// What the terms of a filter are made of.

import type {Predicate} from '../base/expression.ts';
import {UserError} from '../base/problem.ts';
import {suggest} from '../base/suggest.ts';
import type {Summary} from '../correlate/traffic.ts';
import type {Kind} from './survey.ts';

export type Candidate = {readonly summary: Summary; readonly kind: Kind};

export type Term = Predicate<Candidate>;

export function unknown(what: string, typed: string, names: readonly string[]): never {
  const near = suggest(typed, names);
  throw new UserError(`the filter names no known ${what}: "${typed}"${near ? `. Did you mean "${near}"?` : ''}`);
}

export function misplaced(typed: string, wanted: string): never {
  throw new UserError(`the filter has "${typed}" where ${wanted} should be`);
}

const COMPARISONS: Record<string, (a: number, b: number) => boolean> = {
  '<': (a, b) => a < b,
  '<=': (a, b) => a <= b,
  '>': (a, b) => a > b,
  '>=': (a, b) => a >= b,
};

/** Takes `<`, `<=`, `>` or `>=` off the front of the words, if it is there. */
export const takeComparison = (words: string[]): ((a: number, b: number) => boolean) | undefined =>
  Object.hasOwn(COMPARISONS, words[0]) ? COMPARISONS[words.shift() as string] : undefined;

export function takeWord(words: string[], after: string): string {
  const word = words.shift();
  if (word === undefined) throw new UserError(`the filter ends after "${after}"`);
  return word;
}

const LONGEST_VALUE = 6;

/** Takes as many words as `parse` can make something of, for values such as "1.5 s". */
export function takeLongest<Value>(words: string[], parse: (text: string) => Value | undefined): Value | undefined {
  for (let count = Math.min(words.length, LONGEST_VALUE); count > 0; count--) {
    const value = parse(words.slice(0, count).join(' '));
    if (value === undefined) continue;
    words.splice(0, count);
    return value;
  }
  return undefined;
}
