// Makes one table out of all the dumps of it.
import type {Family} from '../../base/address.ts';
import {groupBy} from '../../base/maps.ts';
import {withoutSecrets} from '../../base/url-secrets.ts';
import {type Chain, HOOKS, type Hook, type Rule, type Table} from '../../model/rule.ts';
import {placeOf} from '../dump.ts';
import {PRIORITIES} from '../rules/names.ts';
import {type Difference, disputeOver, reconcile} from '../rules/reconcile.ts';
import {agreedMembers} from '../rules/sets.ts';
import {matchesOf, type Sight, signatureOf} from '../rules/signature.ts';
import type {ReadContext} from '../rules/source.ts';
import {doubted} from '../rules/steps.ts';
import {ruleCompiler} from './compile.ts';
import {SAVED} from './dialect.ts';
import {type DumpedChain, type DumpedRule, isHook, isUnnamed, type Piece, savedText} from './piece.ts';
import {isWhole} from './placement.ts';

/** One dump's word on a chain. */
type View = {readonly chain: DumpedChain; readonly piece: Piece};

/** Fragments of one chain add up, less the rules that another dump has already shown. */
function addUp([first, ...rest]: readonly View[]): View {
  const seen = new Set(rest.length > 0 ? [...first.chain.sources()].map(savedText) : []);
  for (const {chain} of rest) {
    const sources = [...chain.sources()];
    const isSameDump = chain.excerpt === first.chain.excerpt;
    for (const source of sources) if (isSameDump || !seen.has(savedText(source))) first.chain.add(source);
    for (const source of sources) seen.add(savedText(source));
  }
  return first;
}

/** Fragments say nothing against each other, unless one command printed both. Their chain proves no drop in any case. */
function compareReruns(views: readonly View[], differ: Difference): void {
  const runs = [...groupBy(views, ({chain}) => chain.excerpt)].map(([excerpt, ofRun]) => ({
    excerpt,
    index: ofRun[0].chain.index,
    partial: false,
    members: ofRun.flatMap(({chain}) =>
      [...chain.sources()].map(source => ({text: savedText(source), index: source.index})),
    ),
  }));
  for (const [command, reruns] of groupBy(runs, ({excerpt}) => excerpt.command?.join(' ')))
    if (command?.includes('|')) agreedMembers(reruns, text => text, differ);
}

/** A listing may hide interfaces, and have names and words that another dialect spells out. */
function sightOf(one: View, other: View): Sight {
  const listed = [one, other].filter(({piece}) => piece.dialect !== SAVED);
  const isVague = ({chain}: View): boolean => chain.rules.flatMap(matchesOf).some(match => match.kind === 'hidden');
  if (listed.some(isVague)) return 'actions';
  return listed.some(({piece}) => piece.dialect.caveat) ? 'no interfaces' : 'all';
}

/** Whether rows without their chain only repeat rules that are shown in theirs. */
function areRepeats(rows: Chain, all: readonly View[]): boolean {
  const rules = all.flatMap(({chain}) => (isUnnamed(chain.name) ? [] : chain.rules));
  const shown = new Set(rules.map(rule => signatureOf(rule, 'no interfaces')));
  return rows.rules.every(rule => shown.has(signatureOf(rule, 'no interfaces')));
}

/** Of the pieces that show a chain in full, the last is used. `used` are those that some chain was taken from. */
function mergeChains(pieces: readonly Piece[], differ: Difference): {chains: Map<string, Chain>; used: Piece[]} {
  if (pieces.length === 1) return {chains: pieces[0].chains, used: [...pieces]};
  const chains = new Map<string, Chain>();
  const used = new Set<Piece>();
  const wholes = pieces.filter(isWhole);
  const all = pieces.flatMap(piece => [...piece.chains.values()].map(chain => ({chain, piece})));
  for (const [name, views] of groupBy(all, ({chain}) => chain.name)) {
    const full = views.findLast(({chain}) => !chain.partial);
    if (!full) compareReruns(views, differ);
    const main = full ?? addUp(views);
    main.chain.base = (main.chain.policy ? main : (views.findLast(({chain}) => chain.policy) ?? main)).chain.base;
    let chain: Chain = main.chain;
    for (const other of views) {
      const wasAdded = !full && !other.chain.policy;
      if (other === main || wasAdded) continue;
      if (main.chain.policy === other.chain.policy && main.chain.readsLike(other.chain, savedText)) continue;
      const sight = sightOf(main, other);
      chain = reconcile(chain, other.chain, rule => signatureOf(rule, sight), differ);
    }
    if (isUnnamed(name) && areRepeats(chain, all)) continue;
    const lacking = wholes.find(piece => !piece.chains.has(name));
    if (lacking && !isHook(name)) differ(chain.place, placeOf(lacking.excerpt, lacking.index));
    for (const {piece} of full ? [full] : views) used.add(piece);
    chains.set(name, chain);
  }
  return {chains, used: [...used]};
}

export function baseOf(table: string, hook: Hook, policy: DumpedChain['policy']): DumpedChain['base'] {
  const natPriority = hook === 'PREROUTING' || hook === 'OUTPUT' ? 'dstnat' : 'srcnat';
  const priority = PRIORITIES.get(table === 'nat' ? natPriority : table) ?? 0;
  const reroutes = table === 'mangle' && hook === 'OUTPUT';
  return {hook, type: table === 'nat' ? 'nat' : reroutes ? 'route' : 'filter', priority, policy};
}

const rankOf = (piece: Piece): number => (piece.suggested ? 0 : piece.dialect.exactness);

/** The pieces are of one table, family and back end. Where two differ, the more exact or else the later is followed. */
export function buildTable(all: readonly Piece[], context: ReadContext): Table {
  const pieces = all.toSorted((a, b) => rankOf(a) - rankOf(b));
  const whole = pieces.findLast(isWhole);
  const main = whole ?? all[0];
  const name = main.table as string;
  const names = pieces.length === 1 ? main.chains : new Set(pieces.flatMap(piece => [...piece.chains.keys()]));
  const compileOptions = ruleCompiler(context, target => names.has(target) || (whole ? false : undefined));
  const compile = ({text, index, excerpt, dialect, doubt}: DumpedRule): Rule => {
    const saved = dialect.saved(text);
    const {steps, comment: said, packets} = compileOptions(saved.text, saved.from);
    const comment = said && withoutSecrets(said);
    const rule = {place: placeOf(excerpt, index), text, comment, packets: saved.packets ?? packets, steps};
    return doubt ? doubted(rule, doubt) : rule;
  };
  for (const {chains} of pieces) {
    for (const chain of chains.values()) {
      chain.compile = compile;
      if (isHook(chain.name)) chain.base = baseOf(name, chain.name, chain.policy);
    }
  }
  const dispute = disputeOver(`table ${name}`, context);
  const {chains, used} = mergeChains(pieces, dispute.differ);
  return {
    name,
    backend: all.find(piece => piece.backend)?.backend ?? 'iptables',
    families: [main.family as Family],
    place: placeOf(main.excerpt, main.index),
    chains,
    baseChains: HOOKS.flatMap(hook => chains.get(hook) ?? []),
    whole: whole !== undefined && !dispute.isOpen,
    caveat: used.find(piece => piece.dialect.caveat)?.dialect.caveat,
    sets: new Map(),
  };
}
