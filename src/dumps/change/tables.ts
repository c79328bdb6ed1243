// What iptables and nft both do to the tables and chains of the model.
import type {NodeState} from '../../model/node.ts';
import type {Action, Chain, Hook, Match, Rule, Table} from '../../model/rule.ts';
import {actionsOf} from '../../model/rule-parts.ts';
import {Unreadable} from '../rules/steps.ts';
import {refused, unmodelled} from './change.ts';

export type OpenTable = Omit<Table, 'chains' | 'baseChains'> & {chains: Map<string, Chain>; baseChains: Chain[]};

const opened = new WeakSet<Table>();

/** The node's table as one that can be changed. A table that the node lacks is added. */
export function openTable(node: NodeState, table: Table): OpenTable {
  if (opened.has(table)) return table as OpenTable;
  const open = {...table, chains: new Map(table.chains), baseChains: [...table.baseChains]};
  opened.add(open);
  const {tables} = node.rules;
  node.rules = {
    ...node.rules,
    tables: tables.includes(table) ? tables.with(tables.indexOf(table), open) : [...tables, open],
  };
  return open;
}

export function putChain(table: OpenTable, chain: Chain, changed: Partial<Chain> = {}): Chain {
  const {name, place, partial, base} = chain;
  const put = {name, place, partial, base, ...changed, rules: changed.rules ?? chain.rules};
  const at = table.baseChains.findIndex(each => each.name === name);
  if (at >= 0) table.baseChains[at] = put;
  else if (put.base) table.baseChains.push(put);
  table.chains.set(put.name, put);
  return put;
}

export function removeChain(table: OpenTable, name: string): void {
  table.chains.delete(name);
  table.baseChains = table.baseChains.filter(chain => chain.name !== name);
}

export const flushChain = (table: OpenTable, chain: Chain): Chain =>
  putChain(table, chain, {rules: [], partial: false});

/** Where a chain is cut, or two dumps differ on it, no rule has a certain number. */
export const isExact = ({partial, rules}: Chain): boolean => !partial && !rules.some(rule => rule.disputedBy);

export const targetsOf = (rules: readonly Rule[]): string[] =>
  rules.flatMap(actionsOf).flatMap(action => ('chain' in action ? action.chain : []));

/** The chains that the rules lead to, at any depth. */
function chainsBehind({chains}: Table, rules: readonly Rule[]): Set<string> {
  const names = new Set(targetsOf(rules));
  for (const name of names) for (const next of targetsOf(chains.get(name)?.rules ?? [])) names.add(next);
  return names;
}

export const allRules = ({chains}: Table): Rule[] => [...chains.values()].flatMap(chain => chain.rules);

/** Something in a rule, and the only hooks from which it may be reached. */
export type Limit = readonly [name: string, hooks: readonly Hook[]];

/** Throws if the rule, in that chain, makes a loop or lets a hook reach what is not valid there. */
export function checkReach(rule: Rule, chain: Chain, table: Table, limitsOf: (rule: Rule) => Limit[]): void {
  const behind = chainsBehind(table, [rule]);
  const leadsThere = (start: Chain): boolean => chainsBehind(table, start.rules).has(chain.name);
  if (behind.has(chain.name)) {
    const loop = `a loop through ${chain.name}`;
    throw table.baseChains.some(leadsThere) ? refused(`it makes ${loop}`) : unmodelled(`${loop}, even if unused,`);
  }
  const rules = [rule, ...[...behind].flatMap(name => table.chains.get(name)?.rules ?? [])];
  const nat = rules.flatMap(actionsOf).flatMap(({kind}): Limit[] => (NAT_HOOKS[kind] ? [[kind, NAT_HOOKS[kind]]] : []));
  const limits = [...nat, ...rules.flatMap(limitsOf)];
  if (limits.length === 0) return;
  for (const {name: start, base} of chain.base ? [chain] : table.baseChains.filter(leadsThere)) {
    if (nat.length > 0 && base?.type !== 'nat')
      throw refused(`${nat[0][0]} needs a chain of type nat, which ${start} is not`);
    const [name, hooks] = limits.find(([, allowed]) => base && !allowed.includes(base.hook)) ?? [];
    if (hooks)
      throw refused(`${name} is valid only from ${hooks.join(' and ')}, and this is reached from ${base?.hook}`);
  }
}

export const isInUse = ({chains, baseChains}: Table): boolean =>
  chains.size > baseChains.length || baseChains.some(({rules, base}) => rules.length > 0 || base?.policy === 'drop');

const NAT_HOOKS: Partial<Record<Action['kind'], readonly Hook[]>> = {
  DNAT: ['PREROUTING', 'OUTPUT'],
  REDIRECT: ['PREROUTING', 'OUTPUT'],
  SNAT: ['INPUT', 'POSTROUTING'],
  MASQUERADE: ['POSTROUTING'],
};

function whyUnread(part: Match | Action): string[] {
  if (part.kind === 'any' || part.kind === 'all') return part.of.flatMap(whyUnread);
  // A match that was read, and rests on what no dump shows, is walked both ways like one in a dump.
  return part.kind === 'unknown' || (part.kind === 'hidden' && !/^no dump shows/.test(part.why)) ? [part.why] : [];
}

/** A word that is not modelled may as well be mistyped, and the rule then never reaches the node. */
export function requireModelled({steps}: Rule): void {
  const [why] = steps.flatMap(step => whyUnread('match' in step ? step.match : step.action));
  if (why) throw new Unreadable(why);
}
