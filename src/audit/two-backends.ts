import type {Place} from '../base/place.ts';
import type {NodeState} from '../state/node.ts';
import type {Table} from '../state/rules/rule.ts';
import type {Check} from './check.ts';
import {lastAction} from './entrances.ts';

const isInUse = (table: Table): boolean =>
  table.baseChains.some(({base, rules}) => base?.policy === 'drop' || rules.length > 0);

const tablesIn = (node: NodeState, backend: Table['backend']): Table[] =>
  node.rules.tables.filter(table => table.backend === backend && isInUse(table));

const sizeOf = (tables: readonly Table[]): number => tables.reduce((sum, {chains}) => sum + chains.size, 0);

/** The lines that drop or translate, and so overrule the other back end. */
function decisiveLines(tables: readonly Table[]): Place[] {
  const decides = /^(drop|reject|DNAT|SNAT|MASQUERADE|REDIRECT)$/;
  return tables.flatMap(({chains}) =>
    [...chains.values()].flatMap(({base, place, rules}) => [
      ...(base?.policy === 'drop' ? [place] : []),
      ...rules.filter(rule => decides.test(lastAction(rule)?.kind ?? '')).map(rule => rule.place),
    ]),
  );
}

export const twoBackends: Check = ({cluster, report}) => {
  for (const node of cluster.nodes.values()) {
    const [lesser, main] = [tablesIn(node, 'iptables-legacy'), tablesIn(node, 'iptables-nft')].sort(
      (a, b) => sizeOf(a) - sizeOf(b),
    );
    if (lesser.length === 0 || main.length === 0) continue;
    const lines = decisiveLines(lesser);
    const {backend} = lesser[0];
    const effect = lines.length > 0 ? `, and ${backend} drops or translates packets whatever the other says` : '';
    report({
      code: 'two-backends',
      severity: lines.length > 0 ? 'fault' : 'note',
      certainty: lines.length > 0 ? 'likely' : 'shown',
      node: node.name,
      message: `${node.name} has rules in both ${main[0].backend} and ${backend}. Each tool lists only its own, but packets pass both${effect}.`,
      fix: `Move what is needed to ${main[0].backend}, and empty ${backend}.`,
      evidence: [...lines.slice(0, 8), lesser[0].place, main[0].place],
    });
  }
};
