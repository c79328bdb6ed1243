import {type Address, familyOf, inRange, type Prefix, parseAddress, parsePrefix} from '../../base/address.ts';
import {memo} from '../../base/maps.ts';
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

/** The addresses to whose subnets the kernel keeps a route in the main table. */
const connectedOf = ({interfaces}: NodeState): Prefix[] =>
  [...interfaces.values()]
    .filter(({name, up, master}) => up && name !== 'lo' && !master)
    .flatMap(({addresses}) => addresses.filter(({scope, noPrefixRoute}) => scope === 'global' && !noPrefixRoute))
    .flatMap(({prefix}) => (prefix.low === prefix.high ? [] : prefix));

/**
 * Routes with no command above them may be those that somebody picked. A whole table leads to its own gateway and to
 * the node's subnets. In prose it takes a default route too, since people seldom quote the dull ones.
 */
export function areAllRoutes(lines: readonly string[], above: Above, node: NodeState): boolean {
  if (above === 'command') return true;
  const routes = lines.map(line => wordsOf(line.replace(/^unicast /, ''))).filter(words => words.includes('dev'));
  const direct = routes.filter(words => !words.includes('via')).flatMap(([target]) => parsePrefix(target) ?? []);
  const defaults = routes.filter(([target]) => target === 'default' || target === 'nexthop');
  const needRoute = defaults.filter(words => !words.includes('onlink') && !words.includes('table'));
  const gateways = needRoute.flatMap(words => parseAddress(after(words, 'via') ?? '') ?? []);
  const isDirect = (address: Address): boolean => direct.some(prefix => inRange(prefix, address));
  const families = new Set([...direct.map(({address}) => address), ...gateways].map(familyOf));
  const own = connectedOf(node).flatMap(({address}) => (families.has(familyOf(address)) ? address : []));
  // Nobody picks the loopback routes of `table all`, so what such a dump lacks is really gone.
  const hasLoopback = lines.some(line => /^local (?:127\.0\.0\.0\/8|::1) /.test(line));
  if (!hasLoopback && ![...own, ...gateways].every(isDirect)) return false;
  if (above === 'file') return defaults.length > 0 || direct.length > 0;
  const leadsOut = defaults.some(words =>
    direct.some(prefix => inRange(prefix, after(words, 'via') ?? prefix.address)),
  );
  return leadsOut && (routes.length >= FEWEST_ROUTES || node.allAddressesKnown);
}
