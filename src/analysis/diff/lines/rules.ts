// The rules, policies and sets of iptables and nftables.

import {extended} from '../../../base/extended.ts';
import {groupBy, memo} from '../../../base/maps.ts';
import type {Place} from '../../../base/problem.ts';
import {matchesOf, signatureOf} from '../../../dumps/rules/signature.ts';
import type {NodeState} from '../../../model/node.ts';
import type {Chain, Rule, SetEntry, Table, ValueSet} from '../../../model/rule.ts';
import {actionsOf} from '../../../model/rule-parts.ts';
import {once} from '../../../model/value-set.ts';
import {type Both, both, other, WHENS, type When} from '../both.ts';
import type {Dice} from '../dice.ts';
import type {Aim} from '../needs.ts';
import {type Door, joined, type Line, type LineSource, type Reword, unmatched} from './line.ts';
import {Approaches, FEW_CHAINS, needsOfRule} from './rule-aims.ts';
import {type Kept, movedAmong} from './rule-order.ts';
import {mentions, placeAt, textAt, textsOf, twinOf} from './tables.ts';

const COUNTERS =
  /^\[\d+:\d+\] | -c \d+ \d+| packets \d+ bytes \d+| (?:expires|timeout) \w+| # handle \d+$|^(?:\d+[KMGT]? +){2,3}(?=\D)/g;

const withoutCounters = (text: string): string => text.replace(COUNTERS, '');

/** A signature leaves out what a match on hidden state asks for, and the words of what is not modelled. */
function meaningOf(rule: Rule): string {
  const isVague =
    matchesOf(rule).some(({kind}) => kind === 'hidden') ||
    actionsOf(rule).some(({kind}) => kind === 'unknown' || kind === 'aside');
  return isVague ? withoutCounters(rule.text) : signatureOf(rule, 'all');
}

const changedChainsOf = memo((_: Table) => new Set<string>());
const approachesIn = memo((node: NodeState) =>
  memo((table: Table) => new Approaches(node, table, changedChainsOf(table))),
);

/** Pairs the positions that have equal keys, the first with the first. */
function match(keys: Both<Map<number, string>>, kept: Kept[]): void {
  const waiting = groupBy([...keys[1]].reverse(), ([, key]) => key);
  for (const [at, key] of keys[0]) {
    const [twin] = waiting.get(key)?.pop() ?? [];
    if (twin === undefined) continue;
    kept.push({at: [at, twin]});
    keys[0].delete(at);
    keys[1].delete(twin);
  }
}

/** The positions of the rules that one chain lacks, or has elsewhere. Text is compared first, as that is cheap. */
function changedRules(chains: Both<Chain | undefined>, compiles: boolean, reword?: Reword): Both<number[]> {
  const texts = both(when => (chains[when] ? textsOf(chains[when]) : []));
  if (texts[0].length === texts[1].length && texts[0].every((text, at) => text === texts[1][at])) return [[], []];
  if (texts.some(({length}) => length === 0)) return both(when => [...texts[when].keys()]);
  const kept: Kept[] = [];
  const left = both(when => new Map(texts[when].map(withoutCounters).entries()));
  const rematch = (keyOf: (when: When, at: number, key: string) => string): void => {
    if (left.some(({size}) => size === 0)) return;
    for (const when of WHENS) for (const [at, key] of left[when]) left[when].set(at, keyOf(when, at, key));
    match(left, kept);
  };
  match(left, kept);
  if (reword) rematch((when, _, key) => (when === 0 ? reword(key) : key));
  if (compiles) rematch((when, at) => meaningOf((chains[when] as Chain).rules[at]));
  kept.sort((a, b) => a.at[0] - b.at[0]);
  const moved = movedAmong(kept, () => chains[0]?.rules ?? []);
  return both(when => [...left[when].keys(), ...moved.map(({at}) => at[when])].sort((a, b) => a - b));
}

/** Its rule is compiled only when it is needed: after a large rollout, most such lines are never looked at. */
class RuleLine implements Line {
  readonly key: string;

  constructor(
    private readonly approaches: Approaches,
    private readonly chain: Chain,
    private readonly at: number,
    readonly list: string,
  ) {
    this.key = withoutCounters(textAt(chain, at));
  }

  get place(): Place {
    return placeAt(this.chain, this.at);
  }

  get text(): string {
    return this.key;
  }

  get gist(): string {
    return signatureOf(this.chain.rules[this.at], 'all').replace(/"(?:chain|name)":"[^"]*"/g, '');
  }

  aim(dice: Dice): Aim {
    return this.approaches.aimAt(this.chain, this.chain.rules[this.at], dice);
  }
}

const hookingOf = (chain: Chain | undefined): string | undefined =>
  chain?.base && `${chain.base.hook} ${chain.base.type} ${chain.base.priority} ${chain.base.policy}`;

function linesOfChain(
  node: NodeState,
  table: Table,
  chain: Chain,
  twin: Chain | undefined,
  positions: number[],
): Line[] {
  const [approaches, list] = [approachesIn(node)(table), `${table.name} ${chain.name}`];
  changedChainsOf(table).add(chain.name);
  const lines: Line[] = positions.map(at => new RuleLine(approaches, chain, at, list));
  const {base} = chain;
  const isAsGoodAsNone = !twin?.base && base?.policy === 'accept';
  if (!base?.policy || isAsGoodAsNone || hookingOf(chain) === hookingOf(twin) || (twin?.base && !twin.base.policy))
    return lines;
  const policy: Line = {
    place: chain.place,
    list,
    key: `${list} ${hookingOf(chain)}`,
    text: `${list}: policy ${base.policy}`,
    aim: dice => approaches.aimAt(chain, undefined, dice),
    bearsOn: ({steps}) => steps.some(step => step.kind === 'hook' && step.hook === base.hook),
  };
  return [policy, ...lines];
}

const entryKey = ({key, data}: SetEntry): string =>
  JSON.stringify([key, data], (_, value) => (typeof value === 'bigint' ? String(value) : value));

/** `tables` are those whose rules may use the set. */
function linesOfSet(node: NodeState, tables: readonly Table[], {name}: ValueSet, entries: readonly SetEntry[]): Line[] {
  const users = once(() =>
    tables.flatMap(table =>
      [...table.chains.values()]
        .filter(chain => mentions(chain, name))
        .flatMap(chain =>
          chain.rules.flatMap(rule => (rule.text.split(/[\s@]/).includes(name) ? {table, chain, rule} : [])),
        ),
    ),
  );
  return entries.map(entry => ({
    place: entry.place,
    list: `set ${name}`,
    key: `${name} ${withoutCounters(entry.text)}`,
    text: `${name}: ${withoutCounters(entry.text)}`,
    gist: entryKey({...entry, data: undefined}),
    aim(dice) {
      const user = dice.pick(users());
      return user ? approachesIn(node)(user.table).aimAt(user.chain, user.rule, dice, {name, entry}) : [];
    },
  }));
}

/** What a set lacks is no change if packets fill it, or the dump is cut. */
function changedSets(
  pair: Both<NodeState>,
  tables: Both<readonly Table[]>,
  sets: Both<ReadonlyMap<string, ValueSet> | undefined>,
  reword?: Reword,
): Both<Line[]>[] {
  return [...new Set(sets.flatMap(each => [...(each?.keys() ?? [])]))].map(name => {
    const twins = both(when => sets[when]?.get(name));
    const byText = unmatched(
      both(when => twins[when]?.entries ?? []),
      ({text}) => text,
      reword,
    );
    const changed = unmatched(byText, entryKey);
    return both(when =>
      twins[when] && !twins[other(when)]?.partial
        ? linesOfSet(pair[when], tables[when], twins[when], changed[when])
        : [],
    );
  });
}

function changedTable(pair: Both<NodeState>, tables: Both<Table | undefined>, reword?: Reword): Both<Line[]> {
  const lines: Both<Line[]> = [[], []];
  const compare = (chains: Both<Chain | undefined>): void => {
    // Where so much differs, it is not for the wording.
    const positions = changedRules(chains, lines[0].length < FEW_CHAINS, reword);
    for (const when of WHENS) {
      const [table, chain, twin] = [tables[when], chains[when], chains[other(when)]];
      const wouldBeShown = twin ? !twin.partial : (tables[other(when)]?.whole ?? true);
      if (!table || !chain || !wouldBeShown || (positions[when].length === 0 && !chain.base)) continue;
      for (const line of linesOfChain(pair[when], table, chain, twin, positions[when])) lines[when].push(line);
    }
  };
  for (const [name, chain] of tables[0]?.chains ?? []) compare([chain, tables[1]?.chains.get(name)]);
  for (const [name, chain] of tables[1]?.chains ?? []) if (!tables[0]?.chains.has(name)) compare([undefined, chain]);
  const own = both(when => (tables[when] ? [tables[when]] : []));
  return joined([
    lines,
    ...changedSets(
      pair,
      own,
      both(when => tables[when]?.sets),
      reword,
    ),
  ]);
}

const chainsOf = memo(({rules}: NodeState) =>
  rules.tables.flatMap(table => [...table.chains.values()].map(chain => ({table, chain}))),
);

/** A node with more chains is a cluster's, whose Services tell the same. */
const doors = memo((node: NodeState): Door[] =>
  (chainsOf(node).length > FEW_CHAINS ? [] : chainsOf(node)).flatMap(({table, chain}) =>
    chain.rules.flatMap(rule =>
      actionsOf(rule).flatMap(action =>
        action.kind === 'DNAT' || action.kind === 'REDIRECT'
          ? extended(action.to, {aim: (dice: Dice) => approachesIn(node)(table).aimAt(chain, rule, dice)})
          : [],
      ),
    ),
  ),
);

export const ruleLines: LineSource = {
  changes(pair, reword) {
    const tables = both(when => pair[when].rules.tables);
    const twins = [
      ...tables[0].map(table => [table, twinOf(table, pair[0], pair[1])] as const),
      ...tables[1].flatMap(table => (twinOf(table, pair[1], pair[0]) ? [] : [[undefined, table] as const])),
    ];
    const ipsets = both(when => pair[when].rules.ipsets);
    return joined([
      ...twins.map(each => changedTable(pair, each, reword)),
      ...changedSets(pair, tables, ipsets, reword),
    ]);
  },

  anyAim(node, dice) {
    const chains = chainsOf(node);
    if (chains.length === 0) return [];
    const {table, chain} = dice.pick(chains);
    const rule = dice.pick(chain.rules);
    if (chains.length <= FEW_CHAINS) return approachesIn(node)(table).aimAt(chain, rule, dice);
    return rule ? needsOfRule({node, dice}, rule) : [];
  },

  doors,
};
