// What a packet needs to get to a rule, and to match it.

import {extended} from '../../../base/extended.ts';
import type {NodeState} from '../../../model/node.ts';
import type {Action, Chain, Field, Hook, Ipset, Match, Operand, Rule, SetEntry, Table} from '../../../model/rule.ts';
import type {Dice} from '../dice.ts';
import {type Aim, isTrait, type Need, need, type Trait} from '../needs.ts';

const ALIASES: Partial<Record<Field, Trait>> = {
  ctOriginalSaddr: 'saddr',
  ctOriginalDaddr: 'daddr',
  ctOriginalSport: 'sport',
  ctOriginalDport: 'dport',
  ctReplySaddr: 'daddr',
  ctReplyDaddr: 'saddr',
  ctReplySport: 'dport',
  ctReplyDport: 'sport',
  physdevIn: 'iif',
};

const FROM_OUTSIDE = need('saddrType', 'local', true);
const AT_HOOK: Readonly<Record<Hook, Aim>> = {
  PREROUTING: FROM_OUTSIDE,
  INPUT: [...need('daddrType', 'local'), ...FROM_OUTSIDE],
  FORWARD: [...need('daddrType', 'local', true), ...FROM_OUTSIDE],
  OUTPUT: need('saddrType', 'local'),
  POSTROUTING: need('daddrType', 'local', true),
};

function traitOf(operand: Operand): Trait | undefined {
  if (!('field' in operand)) return undefined;
  return isTrait(operand.field) ? operand.field : ALIASES[operand.field];
}

function traitsOfIpset({dimensions}: Ipset, sides: readonly ('src' | 'dst')[]): (Trait | undefined)[] {
  return dimensions.flatMap((dimension, at) => {
    const [address, port, device]: Trait[] =
      sides[at] === 'src' ? ['saddr', 'sport', 'iif'] : ['daddr', 'dport', 'oif'];
    const traits = {address: [address], port: ['protocol', port], barePort: [port], interface: [device]} as const;
    return dimension === 'mark' || dimension === 'mac' ? [undefined] : traits[dimension];
  });
}

/** The entry of the set or map of that name that the packet is to find. */
export type Wanted = {readonly name: string; readonly entry: SetEntry};

type Scene = {readonly node: NodeState; readonly dice: Dice; readonly wanted?: Wanted};

function needsOfLookup(
  {dice, wanted}: Scene,
  {name, entries = [], traits}: {name: string; entries?: readonly SetEntry[]; traits: (Trait | undefined)[]},
  negated: boolean,
): Need[] {
  // Whichever way the rule asks, only a packet that finds the entry can tell whether it is there.
  const isWanted = wanted?.name === name;
  const key = (isWanted ? wanted.entry : dice.pick(entries))?.key ?? [];
  const needs = traits.flatMap((trait, at) => (trait ? need(trait, key[at], negated && !isWanted) : []));
  return negated && !isWanted ? needs.slice(0, 1) : needs;
}

function needsOfMatch(scene: Scene, match: Match, isFlipped = false): Need[] {
  const negated = match.negated !== isFlipped;
  switch (match.kind) {
    case 'is': {
      const trait = traitOf(match.operand);
      // The size of a probe is left open, but for a test of an MTU.
      return trait && trait !== 'length' ? [{trait, values: match.values, negated}] : [];
    }
    case 'all':
    case 'any': {
      const parts = (match.kind === 'all') === negated && match.of.length > 0 ? [scene.dice.pick(match.of)] : match.of;
      return parts.flatMap(part => needsOfMatch(scene, part, negated));
    }
    case 'inSet':
      return needsOfLookup(
        scene,
        {name: match.name, entries: match.set?.entries, traits: match.key.map(traitOf)},
        negated,
      );
    case 'inIpset': {
      const set = scene.node.rules.ipsets.get(match.name);
      const traits = set ? traitsOfIpset(set, match.sides) : [];
      return needsOfLookup(scene, {name: match.name, entries: set?.entries, traits}, negated);
    }
    default:
      return [];
  }
}

export const needsOfRule = (scene: Scene, {steps}: Rule): Need[] =>
  steps.flatMap(step => {
    if ('match' in step) return needsOfMatch(scene, step.match);
    if (step.action.kind !== 'map') return [];
    const {name, map, key} = step.action;
    return needsOfLookup(scene, {name, entries: map?.entries, traits: key.map(traitOf)}, false);
  });

type Call = {readonly chain: Chain; readonly rule: Rule; readonly wanted?: Wanted};

export const FEW_CHAINS = 2000;

/** The ways from the hooks to the chains of a table. A large one is searched only as far as is asked. */
export class Approaches {
  private readonly calls = new Map<string, Call[]>();
  private readonly waiting: [urgent: Chain[], rest: Chain[]];

  /** What leads to a changed chain has often changed too, so those are searched first. */
  constructor(
    private readonly node: NodeState,
    private readonly table: Table,
    private readonly changed: ReadonlySet<string> = new Set(),
  ) {
    this.waiting = [[...table.baseChains], []];
  }

  aimAt(chain: Chain, rule: Rule | undefined, dice: Dice, wanted?: Wanted): Aim {
    const {node, table} = this;
    const needs = rule ? needsOfRule({node, dice, wanted}, rule) : [];
    const passed = new Set<Chain>();
    let at: Chain | undefined = chain;
    while (at && !at.base && !passed.has(at)) {
      passed.add(at);
      const call: Call | undefined = dice.pick(this.callsOf(at));
      if (call) needs.push(...needsOfRule({node, dice, wanted: call.wanted}, call.rule));
      at = call?.chain;
    }
    const family = table.families.length === 1 ? table.families[0] : undefined;
    return [...need('family', family), ...needs, ...(at?.base ? AT_HOOK[at.base.hook] : [])];
  }

  private callsOf({name}: Chain): Call[] {
    while (this.table.chains.size <= FEW_CHAINS || !this.calls.has(name)) {
      const chain = this.waiting[0].pop() ?? this.waiting[1].pop();
      if (!chain) break;
      for (const rule of chain.rules)
        for (const step of rule.steps) if ('action' in step) this.follow(step.action, {chain, rule});
    }
    return this.calls.get(name) ?? [];
  }

  private follow(action: Action, call: Call): void {
    if (action.kind === 'map')
      for (const entry of action.map?.entries ?? [])
        this.follow(entry.data, extended(call, {wanted: {name: action.name, entry}}));
    const next = 'chain' in action && this.table.chains.get(action.chain);
    if (!next) return;
    const known = this.calls.get(next.name);
    if (known) known.push(call);
    else {
      this.calls.set(next.name, [call]);
      this.waiting[this.changed.has(next.name) ? 0 : 1].push(next);
    }
  }
}
