import {type Address, addressValue, type Family, familyOf} from '../base/address.ts';
import {groupBy} from '../base/group-by.ts';
import {memo} from '../base/memo.ts';
import type {NodeState, Route} from '../state/node.ts';

/** The routes of one table, family and prefix length, by their first address. */
type Level = {readonly hostBits: bigint; readonly routes: Map<bigint, Route[]>};

const keyOf = (table: string, family: Family): string => `${family} ${table}`;

const tablesOf = memo((node: NodeState) =>
  groupBy(node.routes ?? [], route => keyOf(route.table, familyOf(route.prefix.address))),
);

const levelsOf = memo((routes: Route[]): Level[] =>
  [
    ...groupBy(
      routes.toSorted((a, b) => b.prefix.length - a.prefix.length || a.metric - b.metric),
      route => route.prefix.length,
    ).values(),
  ].map(level => ({
    hostBits: level[0].prefix.high - level[0].prefix.low,
    routes: groupBy(level, route => route.prefix.low),
  })),
);

export const hasTable = (node: NodeState, table: string, family: Family): boolean =>
  tablesOf(node).has(keyOf(table, family));

export function longestMatch(node: NodeState, table: string, address: Address): Route | undefined {
  const routes = tablesOf(node).get(keyOf(table, familyOf(address)));
  if (!routes) return undefined;
  const value = addressValue(address);
  for (const level of levelsOf(routes)) {
    const found = level.routes.get(value & ~level.hostBits);
    if (found) return found[0];
  }
  return undefined;
}

export const defaultRoute = (node: NodeState, family: Family): Route | undefined =>
  tablesOf(node)
    .get(keyOf('main', family))
    ?.find(route => route.prefix.length === 0);
