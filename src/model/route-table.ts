import {type Address, addressValue, type Family, familyOf, inRange} from '../base/address.ts';
import {groupBy, memo} from '../base/maps.ts';
import type {NextHop, NodeState, Route} from './node.ts';

/** The routes of one table, family and prefix length, by their first address. */
type Level = {readonly hostBits: bigint; readonly routes: Map<bigint, Route[]>};

const keyOf = (table: string, family: Family): string => `${family} ${table}`;

const tablesOf = memo((node: NodeState) =>
  groupBy(node.routes ?? [], route => keyOf(route.table, familyOf(route.prefix.address))),
);

const bestFirst = (a: Route, b: Route): number =>
  b.prefix.length - a.prefix.length ||
  (b.from?.length ?? 0) - (a.from?.length ?? 0) ||
  (b.tos ?? 0) - (a.tos ?? 0) ||
  a.metric - b.metric ||
  (b.preference ?? 0) - (a.preference ?? 0);

const levelsOf = memo((routes: Route[]): Level[] =>
  [...groupBy(routes.toSorted(bestFirst), route => route.prefix.length).values()].map(level => ({
    hostBits: level[0].prefix.high - level[0].prefix.low,
    routes: groupBy(level, route => route.prefix.low),
  })),
);

export const hasTable = (node: NodeState, table: string, family: Family): boolean =>
  tablesOf(node).has(keyOf(table, family));

/** A route that the table lacks does not exist. */
export const isWholeTable = ({wholeRouteTables}: NodeState, table: string, family: Family): boolean =>
  wholeRouteTables.has(keyOf(table, family)) || wholeRouteTables.has(keyOf('all', family));

export const tableNames = (node: NodeState, family: Family): string[] =>
  [...tablesOf(node).values()].flatMap(([{table, prefix}]) => (familyOf(prefix.address) === family ? table : []));

/** `dead linkdown` is dead by a setting only, which the reverse path tests of rules do not heed. */
export const liveHops = ({nextHops}: Route, ignoresLinks = false): NextHop[] =>
  nextHops.filter(hop => !hop.dead || (ignoresLinks && hop.linkDown));

const isAlive = (route: Route, ignoresLinks = false): boolean =>
  route.nextHops.length === 0 || liveHops(route, ignoresLinks).length > 0;

/** What chooses among the routes to one prefix. `hasTos` is asked only where a route names one. */
export type Selection = {
  readonly src: Address;
  readonly hasTos: (tos: number) => boolean;
  readonly ignoresLinks?: boolean;
  /** A route by this device wins, whatever its metric. */
  readonly prefers?: string;
};

const ANY_PACKET: Selection = {src: '', hasTos: () => false};

function choose(routes: readonly Route[], {src, hasTos, ignoresLinks, prefers}: Selection): Route | undefined {
  // Routes by source hide those of the same prefix that have none, but for the default route (ip6_fib.c).
  const needsSource = routes[0].from !== undefined && routes[0].prefix.length > 0;
  const fits = (route: Route): boolean =>
    isAlive(route, ignoresLinks) &&
    (route.from ? inRange(route.from, src) : !needsSource) &&
    (!route.tos || hasTos(route.tos));
  const preferred = prefers && routes.find(route => route.nextHops.some(hop => hop.device === prefers) && fits(route));
  return preferred || routes.find(fits);
}

export function longestMatch(node: NodeState, table: string, address: Address, packet = ANY_PACKET): Route | undefined {
  const routes = tablesOf(node).get(keyOf(table, familyOf(address)));
  if (!routes) return undefined;
  const value = addressValue(address);
  for (const level of levelsOf(routes)) {
    const alike = level.routes.get(value & ~level.hostBits);
    const found = alike && choose(alike, packet);
    if (found) return found;
  }
  return undefined;
}

export const defaultRoute = (node: NodeState, family: Family): Route | undefined =>
  tablesOf(node)
    .get(keyOf('main', family))
    ?.find(route => route.prefix.length === 0 && isAlive(route));
