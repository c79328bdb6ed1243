// Which rules have changed places in a way that can matter.

import {groupBy} from '../../../base/maps.ts';
import {countBefore} from '../../../base/sorted.ts';
import type {Rule} from '../../../model/rule.ts';
import {valuesOf} from '../../../model/rule-parts.ts';

/** A rule that both chains have, with its position in each. */
export type Kept = {readonly at: readonly [number, number]};

/** The most rules that are in the same order in both chains. `kept` is in the order of the first. */
function unmoved(kept: readonly Kept[]): Set<Kept> {
  const ends: Kept[] = [];
  const previous = new Map<Kept, Kept | undefined>();
  for (const each of kept) {
    const length = countBefore(ends, ({at}) => at[1] < each.at[1]);
    previous.set(each, ends[length - 1]);
    ends[length] = each;
  }
  const longest = new Set<Kept>();
  for (let each = ends.at(-1); each; each = previous.get(each)) longest.add(each);
  return longest;
}

/** Rules for different single addresses, or different single ports, never match one packet. */
function only(rule: Rule, field: 'saddr' | 'daddr' | 'dport'): string | number | undefined {
  const [value, second] = valuesOf(rule, field) ?? [];
  return second === undefined && typeof value !== 'object' ? value : undefined;
}

/** Those that have passed a rule which may match the same packet. `rulesOf` gives the first chain's. */
export function movedAmong(kept: readonly Kept[], rulesOf: () => readonly Rule[]): Kept[] {
  if (kept.every(({at}, index) => index === 0 || kept[index - 1].at[1] < at[1])) return [];
  const [rules, steady] = [rulesOf(), unmoved(kept)];
  const all = kept.map(each => ({
    each,
    address: only(rules[each.at[0]], 'daddr'),
    rest: [only(rules[each.at[0]], 'dport'), only(rules[each.at[0]], 'saddr')],
  }));
  const byAddress = groupBy(all, ({address}) => address);
  return all.flatMap(({each, address, rest}) => {
    if (steady.has(each)) return [];
    const rivals = address === undefined ? [all] : [byAddress.get(address), byAddress.get(undefined)];
    const hasPassed = ({each: {at}, rest: theirs}: (typeof all)[number]): boolean =>
      at[0] < each.at[0] !== at[1] < each.at[1] &&
      rest.every((own, field) => own === undefined || (theirs[field] ?? own) === own);
    return rivals.some(list => list?.some(hasPassed)) ? each : [];
  });
}
