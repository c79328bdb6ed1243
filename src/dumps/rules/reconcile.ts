// Two dumps of one chain. A rule that only one of them has is walked both ways, and so proves nothing.
import {groupBy} from '../../base/maps.ts';
import {formatPlace, type Place} from '../../base/problem.ts';
import type {Chain, Field, Rule} from '../../model/rule.ts';
import {fieldOf, matchesOf, signatureOf} from './signature.ts';
import type {ReadContext} from './source.ts';
import {doubted} from './steps.ts';

export type Difference = (used: Place, other: Place) => void;

/** Tells of the differences in one subject, and remembers whether there was any. */
export function disputeOver(subject: string, context: ReadContext): {readonly differ: Difference; isOpen: boolean} {
  const differ: Difference = (used, other) => {
    dispute.isOpen = true;
    context.disagree(subject, used, other);
  };
  const dispute = {differ, isOpen: false};
  return dispute;
}

type KeyOf = (rule: Rule) => string;

const TELLING_FIELDS: readonly Field[] = ['daddr', 'dport', 'protocol', 'saddr', 'iif', 'oif'];
/** Each two rules are compared, so a longer chain that was shuffled counts as changed. */
const MOST_SHUFFLED = 20_000;

/** The one value that each telling field must have, if any, and then what the rule does. */
function profileOf(rule: Rule): unknown[] {
  const exact = (field: Field): unknown => {
    const match = matchesOf(rule).find(each => fieldOf(each) === field && !each.negated);
    return match?.kind === 'is' && match.values.length === 1 && typeof match.values[0] !== 'object'
      ? match.values[0]
      : undefined;
  };
  return [...TELLING_FIELDS.map(exact), signatureOf(rule, 'actions')];
}

/** Two rules may change places if no packet matches both, or if they do the same. */
function commute(one: readonly unknown[], other: readonly unknown[]): boolean {
  for (let at = 0; at < TELLING_FIELDS.length; at++)
    if (one[at] !== other[at] && one[at] !== undefined && other[at] !== undefined) return true;
  return one.at(-1) === other.at(-1);
}

/** For each rule of `other`, the position of the same rule in `used`, unless it is new or has moved to some effect. */
function align(used: readonly Rule[], other: readonly Rule[], keyOf: KeyOf): (number | undefined)[] {
  const waiting = groupBy([...used.keys()].reverse(), at => keyOf(used[at]));
  const positions = other.map(rule => waiting.get(keyOf(rule))?.pop());
  let profiles: unknown[][] | undefined;
  let furthest = -1;
  for (const [at, position] of positions.entries()) {
    if (position === undefined) continue;
    if (position < furthest) {
      profiles ??= other.map(profileOf);
      let matters = other.length > MOST_SHUFFLED;
      for (let before = 0; before < at && !matters; before++)
        matters = (positions[before] ?? -1) > position && !commute(profiles[before], profiles[at]);
      if (matters) positions[at] = undefined;
    }
    furthest = Math.max(furthest, position);
  }
  return positions;
}

function disputed(rule: Rule, disputedBy: Place, usually: boolean): Rule {
  if (rule.disputedBy) return rule;
  const why = `${formatPlace(rule.place)} has this rule, and the dump at ${formatPlace(disputedBy)} does not`;
  return doubted(rule, {text: rule.text, usually, why, disputedBy});
}

/**
 * `used` with the doubts that `other` casts on it, or `used` itself if they agree. A partial chain says nothing by lacking
 * a rule, and little of where its own stand, so these go first.
 */
export function reconcile(used: Chain, other: Chain, keyOf: KeyOf, differ: Difference): Chain {
  const positions = (other.partial ? alignLoosely : align)(used.rules, other.rules, keyOf);
  const added = new Map<number, Rule[]>();
  let next = 0;
  for (const [at, position] of positions.entries()) {
    if (position !== undefined) next = other.partial ? 0 : position + 1;
    else if (!added.get(next)?.push(other.rules[at])) added.set(next, [other.rules[at]]);
  }
  const shared = new Set(positions);
  const isLacking = (at: number): boolean => !other.partial && at < used.rules.length && !shared.has(at);
  const rules: Rule[] = [];
  let differs = false;
  for (let at = 0; at <= used.rules.length; at++) {
    const [own, others] = [isLacking(at) ? used.rules[at] : undefined, added.get(at) ?? []];
    const [here, there] = [own?.place ?? used.place, others[0]?.place ?? other.place];
    if (own || others.length > 0) {
      differs = true;
      differ(here, there);
    }
    for (const rule of others) rules.push(disputed(rule, here, false));
    if (at < used.rules.length) rules.push(own ? disputed(own, there, true) : used.rules[at]);
  }
  const [policy, otherPolicy] = [used.base?.policy, other.base?.policy];
  const isPolicyDisputed = used.base && policy && otherPolicy && policy !== otherPolicy;
  if (isPolicyDisputed) differ(used.place, other.place);
  else if (!differs) return used;
  const base = used.base && isPolicyDisputed ? {...used.base, disputedBy: other.place} : used.base;
  return {name: used.name, place: used.place, partial: used.partial, base, rules};
}

/** A quote may repeat a rule, and in any order. */
function alignLoosely(used: readonly Rule[], other: readonly Rule[], keyOf: KeyOf): (number | undefined)[] {
  const positions = new Map(used.map((rule, at) => [keyOf(rule), at]));
  return other.map(rule => positions.get(keyOf(rule)));
}
