import type {Place} from '../../base/problem.ts';
import {listOf} from '../../base/words.ts';
import type {Chain, Table} from '../../model/rule.ts';
import {FINAL_ACTIONS, lastAction} from '../../model/rule-parts.ts';
import {ownersIn} from '../advice/owners.ts';
import {foundOnTheWay} from '../bearing.ts';
import type {Definition} from '../definition.ts';

const isInUse = (table: Table): boolean =>
  table.baseChains.some(({base, rules}) => base?.policy === 'drop' || rules.length > 0);
const sizeOf = (tables: readonly Table[]): number => tables.reduce((sum, {chains}) => sum + chains.size, 0);

/** The lines that drop or translate, and so overrule the other back end. */
const decisiveLines = ({base, place, rules}: Chain): Place[] => [
  ...(base?.policy === 'drop' ? [place] : []),
  ...rules.filter(rule => FINAL_ACTIONS.has(lastAction(rule)?.kind)).map(rule => rule.place),
];

export const twoBackends: Definition = {
  code: 'two-backends',

  besideFault: (connection, fault) => foundOnTheWay(twoBackends, connection).find(({node}) => node === fault.node),

  *inState({cluster}) {
    for (const {name, rules} of cluster.nodes.values()) {
      const [lesser, main] = ['iptables-legacy', 'iptables-nft']
        .map(backend => rules.tables.filter(table => table.backend === backend && isInUse(table)))
        .sort((a, b) => sizeOf(a) - sizeOf(b));
      if (lesser.length === 0 || main.length === 0) continue;
      const lines = lesser.flatMap(({chains}) => [...chains.values()].flatMap(decisiveLines));
      const [{backend}, owners] = [lesser[0], ownersIn(lesser).map(owner => owner.name)];
      yield {
        node: name,
        isNote: lines.length === 0,
        message: `${name} has rules in both ${main[0].backend} and ${backend}. Each tool lists only its own, but packets pass both.`,
        restsOn: [
          lines.length > 0 && {
            unless: `${backend} drops or translates packets whatever the other says, which may be meant.`,
          },
        ],
        fix: `Make ${owners.length > 0 ? `${listOf(owners)} and whatever else` : 'whatever'} writes to ${backend} use ${main[0].backend}, then drain and reboot the node. Flushing ${backend} instead cuts off all that its rules translate, or admit past a DROP policy.`,
        evidence: [...lines.slice(0, 8), lesser[0].place, main[0].place],
      };
    }
  },
};
