import {UserError} from './problem.ts';

/** Undefined is "cannot tell", and spreads as in three-valued logic. */
export type Predicate<Subject> = (subject: Subject) => boolean | undefined;

const OPERATORS: Record<string, string> = {'&&': 'and', '||': 'or', '!': 'not'};
const MOST_WORDS = 1000;

export const negated =
  <Subject>(predicate: Predicate<Subject>): Predicate<Subject> =>
  subject => {
    const value = predicate(subject);
    return value === undefined ? undefined : !value;
  };

/**
 * Terms joined by and, or, not and parentheses. `term` takes the words of one term off the front of the list. Terms side
 * by side are joined by `and`, which binds tighter than `or`.
 */
export function parseExpression<Subject>(
  text: string,
  term: (words: string[]) => Predicate<Subject>,
): Predicate<Subject> {
  const words = (text.match(/&&|\|\||[<>!]=|[()!<>]|[^\s()!&|<>]+|\S/g) ?? []).map(word =>
    Object.hasOwn(OPERATORS, word) ? OPERATORS[word] : word,
  );
  if (words.length > MOST_WORDS) throw new UserError(`a filter may have at most ${MOST_WORDS} words`);
  const join =
    (deciding: boolean, a: Predicate<Subject>, b: Predicate<Subject>): Predicate<Subject> =>
    subject => {
      const left = a(subject);
      if (left === deciding) return deciding;
      const right = b(subject);
      return right === deciding ? deciding : left === undefined ? undefined : right;
    };
  const take = (word: string): boolean => words[0] === word && words.shift() !== undefined;
  const factor = (): Predicate<Subject> => {
    if (take('not')) return negated(factor());
    if (take('(')) {
      const inner = either();
      if (!take(')')) throw new UserError('the filter lacks a ")"');
      return inner;
    }
    if (words.length === 0) throw new UserError('the filter ends too early');
    if (['and', 'or', ')'].includes(words[0])) throw new UserError(`the filter lacks a term before "${words[0]}"`);
    return term(words);
  };
  const both = (): Predicate<Subject> => {
    let left = factor();
    while (take('and') || (words.length > 0 && words[0] !== 'or' && words[0] !== ')'))
      left = join(false, left, factor());
    return left;
  };
  const either = (): Predicate<Subject> => {
    let left = both();
    while (take('or')) left = join(true, left, both());
    return left;
  };
  const whole = either();
  if (words.length > 0) throw new UserError(`the filter has a stray "${words[0]}"`);
  return whole;
}
