// Makes one table out of several dumps of it.
import {groupBy} from '../../base/maps.ts';
import type {Chain, Table} from '../../model/rule.ts';
import {placeOf} from '../dump.ts';
import {type Difference, reconcile} from '../rules/reconcile.ts';
import {agreedMembers} from '../rules/sets.ts';
import {signatureOf} from '../rules/signature.ts';
import type {ReadContext} from '../rules/source.ts';
import {singleMembers} from './draft.ts';
import type {DumpedChain, DumpedSet, DumpedTable} from './dump.ts';

/** What changes by itself from one dump to the next. */
const VOLATILE = / ?(?:counter packets \d+ bytes \d+|counter\b|expires \w+|# handle \d+)/g;

const steady = (text: string): string => text.replace(VOLATILE, '');

function mergeSet(views: readonly DumpedSet[], context: ReadContext): DumpedSet {
  const main = views.findLast(view => !view.partial) ?? views[views.length - 1];
  if (views.length === 1) return main;
  const differ: Difference = (here, there) => context.disagree(`set ${main.name}`, here, there, 'unknown');
  const byElement = views.map(view => ({...view, members: singleMembers(view)}));
  const {agreed, disputed} = agreedMembers(byElement, steady, differ);
  return {...main, members: agreed, partial: main.partial || disputed.length > 0};
}

/** Of the dumps that show a chain in full, the last is used. */
export function mergeTable(views: readonly DumpedTable[], context: ReadContext): DumpedTable {
  const main = views.findLast(view => view.intact) ?? views.find(view => view.family) ?? views[0];
  if (views.length === 1) return main;
  const chains = new Map<string, DumpedChain>();
  for (const view of views)
    for (const [name, chain] of view.chains)
      if (!chain.partial || chains.get(name)?.partial !== false) chains.set(name, chain);
  const allSets = views.flatMap(view => [...view.sets.values()]);
  const sets = groupBy(allSets, set => set.name);
  return {...main, chains, sets: new Map([...sets].map(([name, ofSet]) => [name, mergeSet(ofSet, context)]))};
}

const readTheSame = (one: DumpedChain, other: DumpedChain): boolean =>
  one.base?.policy === other.base?.policy && one.readsLike(other, ({text}) => steady(text));

/** A base chain that a whole dump lacks is, by that dump, as good as an empty one that accepts. */
const absent = (chain: Chain, {excerpt, index}: DumpedTable): Chain => ({
  name: chain.name,
  place: placeOf(excerpt, index),
  partial: false,
  base: chain.base && {...chain.base, policy: 'accept'},
  rules: [],
});

/** For chains that can be compiled by now. */
export function reconcileChains(
  table: DumpedTable,
  views: readonly DumpedTable[],
  differ: Difference,
): Table['chains'] {
  if (views.length === 1) return table.chains;
  const chains = new Map<string, Chain>();
  for (const [name, used] of table.chains) {
    let chain: Chain = used;
    for (const view of views) {
      const shown = view.chains.get(name);
      // A chain in braces is named after its line, and so differently in each dump.
      const isSettled = shown ? shown === used || readTheSame(used, shown) : !view.intact || name[0] === '{';
      if (isSettled) continue;
      const other = shown ?? absent(used, view);
      chain = reconcile(chain, other, rule => signatureOf(rule, 'all').replace(/\{line \d+}/, ''), differ);
    }
    chains.set(name, chain);
  }
  return chains;
}
