import {memo} from '../../base/maps.ts';
import {type Action, type Chain, HOOKS, type Hook, type Match, type Table} from '../../model/rule.ts';
import {actionsOf, leadingMatches, rulesBehind} from '../../model/rule-parts.ts';
import {guess, type Run} from '../engine/run.ts';
import {knownLocal} from '../linux/own-address.ts';
import {test} from './matches.ts';

// A grep or a paste shows chains without the rules that lead to them. Those rules are unknown, not absent.

type Loose = {readonly chain: Chain; readonly hooks: readonly Hook[]; readonly translates: boolean};

const BEFORE_ROUTING: readonly Hook[] = ['PREROUTING', 'OUTPUT'];
const FILTERING: readonly Hook[] = ['INPUT', 'FORWARD', 'OUTPUT'];
const TRANSLATING: readonly Hook[] = [...BEFORE_ROUTING, 'POSTROUTING'];

const HOOKS_OF_NAT: Partial<Record<Action['kind'], readonly Hook[]>> = {
  DNAT: BEFORE_ROUTING,
  REDIRECT: BEFORE_ROUTING,
  SNAT: ['POSTROUTING'],
  MASQUERADE: ['POSTROUTING'],
  NETMAP: TRANSLATING,
};
const HOOKS_OF_ACTION: typeof HOOKS_OF_NAT = {
  ...HOOKS_OF_NAT,
  notrack: BEFORE_ROUTING,
  zone: BEFORE_ROUTING,
  tproxy: ['PREROUTING'],
  synproxy: ['INPUT', 'FORWARD'],
};
const TABLES = new Map([
  ['raw', {hooks: BEFORE_ROUTING, priority: -300}],
  ['mangle', {hooks: HOOKS, priority: -150}],
  ['nat', {hooks: TRANSLATING, priority: 0}],
]);

function classify(table: Table, chain: Chain): Loose {
  const actions = rulesBehind(table, chain).flatMap(actionsOf);
  const kinds = [...new Set(actions.map(({kind}) => kind))];
  const ofIptables = table.backend === 'nftables' ? undefined : TABLES.get(table.name);
  const limits = kinds.flatMap(kind => (HOOKS_OF_ACTION[kind] ? [HOOKS_OF_ACTION[kind]] : []));
  const possible = ofIptables?.hooks ?? (limits.length > 0 ? HOOKS : FILTERING);
  return {
    chain,
    hooks: possible.filter(hook => limits.every(hooks => hooks.includes(hook))),
    translates: (!!ofIptables && table.name === 'nat') || kinds.some(kind => kind in HOOKS_OF_NAT),
  };
}

const looseOf = memo((table: Table): Loose[] => {
  const chains = table.whole ? [] : [...table.chains.values()];
  const actions = chains.flatMap(chain => chain.rules.flatMap(actionsOf));
  const reached = new Set(actions.map(action => 'chain' in action && action.chain));
  return chains.filter(({base, name}) => !base && !reached.has(name)).map(chain => classify(table, chain));
});

const isNat = (base: Chain): boolean => base.base?.type === 'nat';

/** The chains that unseen rules behind a base chain may lead to. */
export const looseChainsBehind = memo((table: Table) =>
  memo((base: Chain): Chain[] =>
    looseOf(table)
      .filter(({hooks, translates}) => translates === isNat(base) && hooks.some(hook => hook === base.base?.hook))
      .map(({chain}) => chain),
  ),
);

/** Empty stand-ins for the base chains that no dump shows, where those may lead to a chain that one does. */
export const unseenBaseChains = memo((table: Table): Chain[] =>
  (table.whole ? [] : HOOKS).flatMap(hook =>
    (['nat', 'filter'] as const).flatMap(type => {
      const natPriority = BEFORE_ROUTING.includes(hook) ? -100 : 100;
      const priority = type === 'nat' ? natPriority : (TABLES.get(table.name)?.priority ?? 0);
      const base = {hook, type, priority, policy: undefined};
      const chain = {name: hook, place: table.place, rules: [], partial: true, base};
      const shown = table.baseChains.some(other => other.base?.hook === hook && isNat(other) === isNat(chain));
      return shown || looseChainsBehind(table)(chain).length === 0 ? [] : chain;
    }),
  ),
);

/** A match for this very destination, which would hardly have been written if its packets never got there. */
function picksOut(run: Run, match: Match, base: Chain): boolean {
  if (match.kind !== 'is' || match.negated || !('field' in match.operand)) return false;
  const {dst, dport} = run.header;
  if (match.operand.field === 'daddr') return match.values.includes(dst);
  // NAT by port alone is for the node's own addresses.
  const isForNode = isNat(base) && BEFORE_ROUTING.includes(run.hook) && knownLocal(run, dst) !== false;
  return isForNode && match.operand.field === 'dport' && match.values.includes(dport ?? '');
}

/** Whether unseen rules lead the packet to the chain. Not asked if none of its rules could match. */
export function entersLoose(run: Run, table: Table, base: Chain, chain: Chain): boolean {
  const possible = chain.rules
    .map(rule => leadingMatches(rule))
    .filter(matches => matches.every(match => test(run, match, chain.name) !== false));
  if (possible.length === 0) return false;
  const usually = possible.some(matches => matches.some(match => picksOut(run, match, base)));
  const premise = {about: 'chain-entered', table: table.name, hook: run.hook, chain: chain.name} as const;
  return guess(run, premise, {key: `loose ${table.name} ${run.hook} ${usually}`, usually, alwaysStated: usually});
}
