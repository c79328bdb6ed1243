import {familyOf, inRange, parsePrefix} from '../../base/address.ts';
import {memo} from '../../base/memo.ts';
import type {NodeState, Route} from '../../model/node.ts';
import type {Above, Source} from '../dialect.ts';
import {after, wordsOf} from '../words.ts';

const EXTENT = ['some', 'main', 'all'] as const;
const firstSeen = memo<NodeState, Map<string, object>>(() => new Map());

export function knowRoutes(node: NodeState, extent: (typeof EXTENT)[number]): void {
  node.routes ??= [];
  if (!node.routesKnown || EXTENT.indexOf(extent) > EXTENT.indexOf(node.routesKnown)) node.routesKnown = extent;
}

/** Adds a route, unless an earlier dump has shown the routes to that prefix. The more exact dialects are read first. */
export function addRoute(node: NodeState, route: Route, dump: Source, whole = !dump.partial): void {
  if (whole) node.wholeRouteTables.add(`${familyOf(route.prefix.address)} ${route.table}`);
  const seen = firstSeen(node);
  const key = `${route.table} ${route.prefix.address}/${route.prefix.length}`;
  if ((seen.get(key) ?? dump) !== dump) return;
  seen.set(key, dump);
  node.routes?.push(route);
}

export function doubtRoutes(node: NodeState): void {
  node.routesKnown = 'some';
  node.wholeRouteTables.clear();
}

const FEWEST_ROUTES = 3;

/**
 * People quote the routes that they talk about, and seldom the dull ones. So routes in prose are whole only with a
 * default route and the route to its gateway.
 */
export function areAllRoutes(lines: readonly string[], above: Above, node: NodeState): boolean {
  if (above === 'command') return true;
  const routes = lines.map(line => wordsOf(line.replace(/^unicast /, ''))).filter(words => words.includes('dev'));
  const direct = routes.filter(words => !words.includes('via')).flatMap(([target]) => parsePrefix(target) ?? []);
  const defaults = routes.filter(([target]) => target === 'default' || target === 'nexthop');
  if (above === 'file') return defaults.length > 0 || direct.length > 0;
  const leadsOut = defaults.some(words =>
    direct.some(prefix => inRange(prefix, after(words, 'via') ?? prefix.address)),
  );
  return leadsOut && (routes.length >= FEWEST_ROUTES || node.allAddressesKnown);
}
