import type {Family} from '../base/address.ts';
import {memo} from '../base/maps.ts';
import type {NodeState} from './node.ts';
import type {Action, Chain, Field, Match, Rule, Table, Value} from './rule.ts';

/** The matches from a step on, up to the next action. */
export function leadingMatches(rule: Rule, from = 0): Match[] {
  const matches: Match[] = [];
  for (let index = from; index < rule.steps.length; index++) {
    const step = rule.steps[index];
    if (!('match' in step)) break;
    matches.push(step.match);
  }
  return matches;
}

/** All that a rule may do, the entries of its maps included. */
export const actionsOf = (rule: Rule): Action[] =>
  rule.steps.flatMap(step => {
    if ('match' in step) return [];
    return step.action.kind === 'map' ? (step.action.map?.entries.map(({data}) => data) ?? []) : step.action;
  });

/** The rules of a chain, and of all shown chains that it leads to. */
export function rulesBehind(table: Table, start: Chain): Rule[] {
  const chains = new Set([start]);
  for (const chain of chains) {
    for (const action of chain.rules.flatMap(actionsOf)) {
      const next = 'chain' in action && table.chains.get(action.chain);
      if (next) chains.add(next);
    }
  }
  return [...chains].flatMap(chain => chain.rules);
}

// How much of a node's rules and IPVS table the dumps vouch for.

/** `chains`: each chain that is shown is whole. `lines`: parts are left out, so what is absent proves nothing. */
export type Extent = 'whole' | 'chains' | 'lines';

function extentOf(tables: readonly Table[]): Extent {
  const doubtful = tables.filter(({whole, caveat}) => !whole || caveat);
  // Where nft prints the rules of iptables-nft, it may lose a whole target.
  const lacksLines = ({chains, caveat, backend}: Table): boolean =>
    (caveat !== undefined && backend === 'nftables') || [...chains.values()].some(({partial}) => partial);
  if (doubtful.some(lacksLines)) return 'lines';
  return doubtful.length > 0 ? 'chains' : 'whole';
}

const translates = ({name, baseChains}: Table): boolean =>
  name === 'nat' || baseChains.some(({base}) => base?.type === 'nat');

const extentsOf = memo(({rules, ipvsPartial}: NodeState) => {
  const ofFamily = (family: Family): {readonly rules: Extent; readonly nat: Extent} => {
    const tables = rules.tables.filter(({families}) => families.includes(family));
    return {rules: extentOf(tables), nat: ipvsPartial ? 'lines' : extentOf(tables.filter(translates))};
  };
  return {4: ofFamily(4), 6: ofFamily(6)};
});

export const extentOfRules = (node: NodeState, family: Family): Extent => extentsOf(node)[family].rules;
export const extentOfNat = (node: NodeState, family: Family): Extent => extentsOf(node)[family].nat;

/** Those that decide a packet's fate or its addresses. */
export const FINAL_ACTIONS: ReadonlySet<string | undefined> = new Set(
  'drop reject DNAT SNAT MASQUERADE REDIRECT NETMAP'.split(' '),
);

const isOn = (match: Match, field: Field): match is Match & {kind: 'is'} =>
  match.kind === 'is' && !match.negated && 'field' in match.operand && match.operand.field === field;

function valuesIn(match: Match, field: Field): readonly Value[] | undefined {
  if (isOn(match, field)) return match.values;
  return match.kind === 'all' && !match.negated ? match.of.map(part => valuesIn(part, field)).find(Boolean) : undefined;
}

export function valuesOf(rule: Rule, field: Field): readonly Value[] | undefined {
  for (const step of rule.steps) {
    const values = 'match' in step ? valuesIn(step.match, field) : undefined;
    if (values) return values;
  }
  return undefined;
}

export function lastAction({steps}: Rule): Action | undefined {
  const step = steps.at(-1);
  return step && 'action' in step ? step.action : undefined;
}
