import type {Family} from '../../../base/address.ts';
import {HOOKS, type Hook, type Rule, type Table} from '../rule.ts';
import {placeOf, type ReadContext} from '../source.ts';
import {ruleCompiler} from './compile.ts';
import type {DumpedChain, DumpedRule, Piece} from './piece.ts';
import {hasAllHooks} from './placement.ts';

const PRIORITIES = new Map([
  ['raw', -300],
  ['mangle', -150],
  ['security', 50],
]);

function baseOf(table: string, hook: Hook, chain: DumpedChain): DumpedChain['base'] {
  if (table === 'nat') {
    const priority = hook === 'PREROUTING' || hook === 'OUTPUT' ? -100 : 100;
    return {hook, type: 'nat', priority, policy: chain.policy};
  }
  const type = table === 'mangle' && hook === 'OUTPUT' ? 'route' : 'filter';
  return {hook, type, priority: PRIORITIES.get(table) ?? 0, policy: chain.policy};
}

export const isWhole = (piece: Piece): boolean =>
  piece.intact && (piece.headed || hasAllHooks(piece, piece.table ?? ''));

/** The same chains with as many rules each, which holds across dialects and counters. */
export const haveSameShape = (piece: Piece, other: Piece): boolean =>
  piece.chains.size === other.chains.size &&
  [...piece.chains].every(([name, chain]) => other.chains.get(name)?.length === chain.length);

/** A chain that is shown in full replaces other views of it. Fragments of one chain add up. */
function mergeChains(pieces: readonly Piece[]): Map<string, DumpedChain> {
  const chains = new Map<string, DumpedChain>();
  const seen = new Set<string>();
  const ruleOf = ({dialect, text}: DumpedRule, name: string): string => {
    const saved = dialect.saved(text);
    return `${name} ${saved.text.slice(saved.from)}`;
  };
  for (const piece of pieces) {
    for (const [name, chain] of piece.chains) {
      const held = chains.get(name);
      const isSameDump = held?.excerpt === chain.excerpt && piece.mixed;
      if (held && (isSameDump || (held.partial && chain.partial))) {
        held.policy ??= chain.policy;
        for (const source of chain.sources()) if (isSameDump || !seen.has(ruleOf(source, name))) held.add(source);
      } else if (!held || !chain.partial) {
        chains.set(name, chain);
      }
      if (chain.partial) for (const source of chain.sources()) seen.add(ruleOf(source, name));
    }
  }
  return chains;
}

/** The pieces are of one table, family and back end. */
export function buildTable(all: readonly Piece[], context: ReadContext): Table {
  const pieces = all.toSorted((a, b) => a.dialect.exactness - b.dialect.exactness);
  const whole = pieces.findLast(isWhole);
  const main = whole ?? all[0];
  const name = main.table as string;
  for (const other of pieces) {
    if (whole && other !== whole && isWhole(other) && !haveSameShape(other, whole)) {
      const used = placeOf(whole.excerpt, whole.index);
      context.skip(other.excerpt, other.index, `a different dump of table ${name} is used: ${used.file}:${used.line}`);
    }
  }
  const chains = whole?.chains ?? mergeChains(pieces);
  // In a whole table, a name in capitals that is no chain is a target from outside the kernel's tree.
  const compileOptions = ruleCompiler(context, target => !whole || /[^A-Z\d]/.test(target) || chains.has(target));
  const compile = ({text, index, excerpt, dialect}: DumpedRule): Rule => {
    const saved = dialect.saved(text);
    const {steps, comment, packets} = compileOptions(saved.text, saved.from);
    return {place: placeOf(excerpt, index), text, comment, packets: saved.packets ?? packets, steps};
  };
  for (const chain of chains.values()) chain.compile = compile;
  const baseChains = HOOKS.flatMap(hook => {
    const chain = chains.get(hook);
    if (chain) chain.base = baseOf(name, hook, chain);
    return chain ?? [];
  });
  return {
    name,
    backend: all.find(piece => piece.backend)?.backend ?? 'iptables',
    families: [main.family as Family],
    place: placeOf(main.excerpt, main.index),
    chains,
    baseChains,
    whole: whole !== undefined,
    caveat: (whole ?? pieces[0]).dialect.caveat,
    sets: new Map(),
  };
}
