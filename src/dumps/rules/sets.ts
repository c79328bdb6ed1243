import type {Place} from '../../base/problem.ts';
import {type Excerpt, placeOf} from '../dump.ts';
import type {Difference} from './reconcile.ts';
import type {ReadContext, RuleSource} from './source.ts';
import {reasonOf} from './steps.ts';

/** One dump of a set, whose members have been found but not read yet. */
export type SetSource = {
  readonly excerpt: Excerpt;
  readonly index: number;
  partial: boolean;
  /** A member has an excerpt if it is from another dump of the set. */
  readonly members: {readonly text: string; readonly index: number; readonly excerpt?: Excerpt}[];
};

/** Returns whether the set is known in full. A member for which `read` throws Unreadable is reported. */
export function readMembers(set: SetSource, context: ReadContext, read: (text: string, place: Place) => void): boolean {
  let isWhole = !set.partial;
  for (const {text, index, excerpt = set.excerpt} of set.members) {
    try {
      read(text, placeOf(excerpt, index));
    } catch (error) {
      context.skip(excerpt, index, reasonOf(error));
      isWhole = false;
    }
  }
  return isWhole;
}

/** A member is disputed if one dump has it, and another that shows the set in full does not. Order does not count. */
export function agreedMembers(
  views: readonly SetSource[],
  keyOf: (text: string) => string,
  differ: Difference,
): {agreed: RuleSource[]; disputed: RuleSource[]} {
  const full = views
    .filter(view => !view.partial)
    .map(view => ({view, keys: new Set(view.members.map(({text}) => keyOf(text)))}));
  const seen = new Set<string>();
  const [agreed, disputed]: RuleSource[][] = [[], []];
  for (const {excerpt, members} of views.toReversed()) {
    for (const {text, index} of members) {
      const key = keyOf(text);
      if (seen.has(key)) continue;
      seen.add(key);
      const lacking = full.find(({keys}) => !keys.has(key))?.view;
      if (lacking) differ(placeOf(excerpt, index), placeOf(lacking.excerpt, lacking.index));
      (lacking ? disputed : agreed).push({text, index, excerpt});
    }
  }
  return {agreed, disputed};
}
