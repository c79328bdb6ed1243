import {type Address, addressAt, FAMILIES, type Family} from '../../base/address.ts';
import {memo} from '../../base/maps.ts';
import type {Place} from '../../base/problem.ts';
import {looseChainsBehind} from '../../dataplane/netfilter/loose-chains.ts';
import {chainsAt} from '../../dataplane/netfilter/plane.ts';
import type {NodeState} from '../../model/node.ts';
import type {Action, Chain, Field, Rule, Table, Value} from '../../model/rule.ts';
import {lastAction, valuesOf} from '../../model/rule-parts.ts';

/** A rule or a map entry in the NAT of incoming packets that singles out a port, with or without an address. */
export type Entrance = {
  readonly table: Table;
  readonly family: Family;
  readonly protocol: number;
  readonly address: Address | undefined;
  /** For one with no address: those for which alone the rules that lead to it do so. Empty if for any. */
  readonly onlyAt: readonly Address[];
  /** The first and last of each range. */
  readonly ports: readonly number[];
  readonly rule: Rule;
  readonly action: Action;
  readonly place: Place;
};

/** kube-proxy's comments begin with `namespace/name`, and so do its nftables chains after a hash. */
export function serviceNamedBy({rule, action}: Entrance): string | undefined {
  const inChain =
    'chain' in action ? /^(?:service|external)-[A-Z\d]{8}-([a-z\d-]+\/[a-z\d-]+)\//.exec(action.chain) : null;
  return (inChain ?? /^([a-z\d-]+\/[a-z\d-]+)(:|\s|$)/.exec(rule.comment ?? ''))?.[1];
}

/** The single addresses that a rule's destination must be among, in the rule or in an nftables set. */
function destinationsIn(rule: Rule): Address[] {
  const members = rule.steps.flatMap(step => {
    const test = 'match' in step && !step.match.negated ? step.match : undefined;
    const isByDestination = test?.kind === 'inSet' && 'field' in test.key[0] && test.key[0].field === 'daddr';
    return isByDestination ? (test.set?.entries ?? []).map(({key}) => key[0]) : [];
  });
  return (valuesOf(rule, 'daddr') ?? members).filter(value => typeof value === 'string');
}

/** A client of each source that a rule names, whether to admit it or to drop all others. */
export const clientsNamedBy = ({steps}: Rule): Address[] =>
  steps.flatMap(step => {
    const test = 'match' in step ? step.match : undefined;
    if (test?.kind !== 'is' || !('field' in test.operand) || test.operand.field !== 'saddr') return [];
    return test.values.flatMap(value => {
      if (typeof value === 'string') return value;
      return typeof value === 'object' && 'low' in value ? [addressAt(value.low), addressAt(value.high)] : [];
    });
  });

function entrance(
  from: Pick<Entrance, 'table' | 'family' | 'rule' | 'action' | 'place' | 'onlyAt'>,
  read: (field: Field) => readonly Value[] | undefined,
): Entrance | undefined {
  const [protocol] = read('protocol') ?? [];
  const [address] = read('daddr') ?? [];
  const ports: number[] = [];
  for (const value of read('dport') ?? [])
    if (typeof value === 'number') ports.push(value);
    else if (typeof value === 'object' && 'from' in value) ports.push(value.from, value.to);
  if (typeof protocol !== 'number' || ports.length === 0 || (address !== undefined && typeof address !== 'string'))
    return undefined;
  const {table, family, rule, action, place, onlyAt} = from;
  return {table, family, rule, action, place, onlyAt, protocol, address, ports};
}

function listsBelow(table: Table, family: Family, base: Chain): Entrance[][] {
  const lists: Entrance[][] = [];
  const chains = new Map([base, ...looseChainsBehind(table)(base)].map(chain => [chain, [] as Address[]]));
  for (const [chain, onlyAt] of chains) {
    const own: Entrance[] = [];
    lists.push(own);
    for (const rule of chain.rules) {
      const action = lastAction(rule);
      if (action?.kind === 'map') {
        const fields = action.key.map(operand => ('field' in operand ? operand.field : undefined));
        const mappedAt = [...onlyAt, ...destinationsIn(rule)];
        const entries = (action.map?.entries ?? []).flatMap(({key, data, place}) => {
          const read = (field: Field) =>
            fields.includes(field) ? [key[fields.indexOf(field)]] : valuesOf(rule, field);
          return entrance({table, family, rule, onlyAt: mappedAt, action: data, place}, read) ?? [];
        });
        lists.push(entries);
      } else if (action) {
        const found = entrance({table, family, rule, action, onlyAt, place: rule.place}, field =>
          valuesOf(rule, field),
        );
        const next = 'chain' in action && !found ? table.chains.get(action.chain) : undefined;
        if (found) own.push(found);
        if (next) chains.set(next, [...(chains.get(next) ?? onlyAt), ...destinationsIn(rule)]);
      }
    }
  }
  return lists.filter(list => list.length > 0);
}

/** One list for each chain or map that has any. */
export const entrancesOf = memo((node: NodeState): Entrance[][] =>
  FAMILIES.flatMap(family =>
    chainsAt(node, 'PREROUTING', family).flatMap(({table, chain}) =>
      chain.base?.type === 'nat' ? listsBelow(table, family, chain) : [],
    ),
  ),
);

/** The translation that an action makes, itself or in the chain that it jumps to. */
export function translationBy(table: Table, action: Action): (Action & {kind: 'DNAT' | 'REDIRECT'}) | undefined {
  const actions = 'chain' in action ? (table.chains.get(action.chain)?.rules.map(lastAction) ?? []) : [action];
  return actions.find(
    (one): one is Action & {kind: 'DNAT' | 'REDIRECT'} => one?.kind === 'DNAT' || one?.kind === 'REDIRECT',
  );
}
