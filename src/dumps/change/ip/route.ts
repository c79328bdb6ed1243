import {addressValue, type Family, familyOf, formatPrefix} from '../../../base/address.ts';
import {formatPlace} from '../../../base/problem.ts';
import type {NextHop, Route} from '../../../model/node.ts';
import {isWholeTable} from '../../../model/route-table.ts';
import {ipRoute} from '../../linux/ip-route.ts';
import {splitAt} from '../../nft/tokens.ts';
import {deviceNamed, needed, refused, undumped, unmodelled} from '../change.ts';
import {
  type Arguments,
  argumentsOf,
  type Command,
  numberIn,
  printed,
  readAsDump,
  readPrefix,
  readTable,
} from './arguments.ts';
import {holderOf, requireIpv6, resolveHop, showRoutes} from './next-hop.ts';

const TYPES = ['unicast', 'local', 'blackhole', 'unreachable', 'prohibit', 'throw'];
const IPV6_METRIC = 1024;
/** The last five tune TCP, and choose no way. */
const readRoute = argumentsOf(
  'to, via, dev oif, src, from, tos ds|field, met|ric pri|ority prefe|rence, pref, t|able, pro|tocol, sc|ope, mtu, advmss, initcwnd, initrwnd, rto_min, congctl',
  `onlink, ${TYPES.join(', ')}`,
  'to',
);
const readHop = argumentsOf('via, dev, weight', 'onlink');

/** What a command says of a route. `hops` has the arguments of each of its next hops. */
type Typed = {readonly route: Route; readonly given: Arguments; readonly hops: Arguments[]; readonly family: Family};

function readTyped(command: Command): Typed {
  const words = command.rest.filter((word, at, all) => !/^(?:via inet6?|mtu lock)$/.test(`${all[at - 1]} ${word}`));
  const [own, ...others] = splitAt(words, 'nexthop');
  const given = readRoute(own);
  const hops = others.length > 0 ? others.map(readHop) : [given];
  const target =
    command.verb === 'flush' ? (given.get('to') ?? 'default') : needed(given.get('to'), 'it names no destination');
  const telling = [target, hops[0].get('via'), given.get('src')].find(text => text && /[.:]/.test(text));
  const family = command.family ?? familyOf(telling ?? '');
  const prefix = readPrefix(target, family);
  if (family === 4 && addressValue(prefix.address) !== prefix.low)
    throw refused(`${target} has host bits set; the prefix is ${formatPrefix(prefix)}`);
  for (const hop of hops) {
    const via = hop.get('via');
    if (via) readPrefix(via, command.rest.includes('inet6') ? 6 : family);
    if (hop.has('dev')) deviceNamed(command.node, hop.get('dev') ?? '');
    numberIn(hop, 'weight');
  }
  for (const name of ['src', 'from']) if (given.has(name)) readPrefix(given.get(name) ?? '', family);
  for (const name of ['metric', 'mtu']) numberIn(given, name);
  if (given.has('from') && family === 4) throw unmodelled('`from` in an IPv4 route');
  if (!/^(?:low|medium|high)$/.test(given.get('pref') ?? 'low')) throw refused('pref is low, medium or high');
  const type = TYPES.find(each => given.has(each)) ?? 'unicast';
  const table = readTable(command.node, given.get('table') ?? (type === 'local' ? 'local' : 'main'));
  const line = [
    `${type} ${formatPrefix(prefix)} table ${table} ${printed(given, 'from tos src metric pref mtu')}`,
    given.has('protocol') ? `proto ${given.get('protocol')}` : '',
    ...hops.map(hop => printed(hop, 'via dev weight')).map(text => text && `nexthop ${text}`),
  ].join(' ');
  const [route] = readAsDump(ipRoute, line.trim(), command, family).routes ?? [];
  return {route, given, hops, family};
}

const hasSameTarget = (a: Route, b: Route): boolean =>
  a.table === b.table &&
  a.prefix.low === b.prefix.low &&
  a.prefix.high === b.prefix.high &&
  a.from?.low === b.from?.low &&
  (a.tos ?? 0) === (b.tos ?? 0);

const hopsText = ({nextHops}: Route): string =>
  nextHops.map(({via, device, weight}) => [via, device, weight]).join(' ');

function completed({node}: Command, {route, hops, family}: Typed): Route {
  const {type, source, table} = route;
  const isDeadEnd = type !== 'unicast' && type !== 'local';
  if (isDeadEnd && family === 4 && route.nextHops.length > 0) throw refused(`a route of type ${type} has no next hop`);
  if (!isDeadEnd && route.nextHops.length < hops.length) throw refused('it needs a gateway or a device');
  if (source && !(isDeadEnd && family === 4) && !holderOf(node, source))
    throw node.allAddressesKnown
      ? refused(`the node has no address ${source}`)
      : undumped(`the address ${source}`, 'ip addr');
  const nextHops = isDeadEnd
    ? []
    : route.nextHops.map((hop, at) => resolveHop(node, hop, table, hops[at].has('onlink')));
  if (family === 4) return {...route, nextHops};
  for (const {device = ''} of nextHops) requireIpv6(deviceNamed(node, device));
  return {...route, nextHops: isDeadEnd ? [{device: 'lo', weight: 1}] : nextHops, metric: route.metric || IPV6_METRIC};
}

function missing({node}: Command, {route, family}: Typed): Error {
  const what = `such route to ${formatPrefix(route.prefix)} in table ${route.table}`;
  return isWholeTable(node, route.table, family)
    ? refused(`there is no ${what}`)
    : undumped(`any ${what}`, showRoutes(family));
}

function added(command: Command, typed: Typed, routes: Route[]): Route[] {
  const {verb} = command;
  const route = completed(command, typed);
  const rivals = routes.filter(other => hasSameTarget(other, route) && other.metric === route.metric);
  if (rivals.length === 0 && verb === 'change') throw missing(command, typed);
  if (rivals.length === 0) return [...routes, route];
  const twin = rivals.find(
    other =>
      other.type === route.type &&
      hopsText(other) === hopsText(route) &&
      other.source === route.source &&
      other.protocol === route.protocol &&
      other.mtu === route.mtu,
  );
  const replaces = verb === 'replace' || verb === 'change';
  if (verb === 'add' || (twin && (!replaces || twin !== rivals[0])))
    throw refused(
      `a route to ${formatPrefix(route.prefix)} with that metric exists, at ${formatPlace((twin ?? rivals[0]).place)}`,
    );
  if (typed.family === 6 && (!replaces || rivals.length > 1))
    throw unmodelled('a choice among IPv6 routes of one metric');
  if (verb === 'append') return [...routes, route];
  return routes.toSpliced(routes.indexOf(rivals[0]), replaces ? 1 : 0, route);
}

const fitsHop = (wanted: NextHop, {via, device}: NextHop): boolean =>
  via === (wanted.via ?? via) && device === (wanted.device ?? device);

/** What a command leaves out may be anything. */
function fits({route: wanted, given, family}: Typed, route: Route): boolean {
  const hops = family === 6 ? route.nextHops : route.nextHops.slice(0, wanted.nextHops.length);
  return (
    (family === 6 || given.has(route.type) || !TYPES.some(type => given.has(type))) &&
    route.metric === (wanted.metric || route.metric) &&
    (family === 6 || route.source === (wanted.source ?? route.source)) &&
    (!given.has('protocol') || route.protocol === wanted.protocol) &&
    wanted.nextHops.every(hop => hops.some(other => fitsHop(hop, other)))
  );
}

function deleted(command: Command, typed: Typed, routes: Route[]): Route[] {
  const alike = routes.filter(route => hasSameTarget(route, typed.route) && fits(typed, route));
  const [route] = alike.sort((a, b) => a.metric - b.metric);
  if (!route) throw missing(command, typed);
  // Each hop of an IPv6 route is a route of its own.
  const named = typed.family === 6 ? typed.route.nextHops.filter(hop => hop.via) : [];
  const nextHops = named.length > 0 ? route.nextHops.filter(hop => !named.some(each => fitsHop(each, hop))) : [];
  return routes.toSpliced(routes.indexOf(route), 1, ...(nextHops.length > 0 ? [{...route, nextHops}] : []));
}

function flushed({node, rest}: Command, typed: Typed, routes: Route[]): Route[] {
  const {route: wanted, given, family} = typed;
  if (rest.length === 0) throw refused('flush needs a selector');
  const selector = [...given.keys()].find(name => !/^(?:to|table|dev|via|protocol)$/.test(name));
  if (selector) throw unmodelled(`flushing by ${selector}`);
  if (rest.length === 2 && given.has('table')) node.wholeRouteTables.add(`${family} ${wanted.table}`);
  const isMeant = (route: Route): boolean =>
    familyOf(route.prefix.address) === family &&
    (given.has('to') ? hasSameTarget(route, wanted) : route.table === wanted.table) &&
    (wanted.nextHops.length === 0 || route.nextHops.length === 1) &&
    fits(typed, route);
  return routes.filter(route => !isMeant(route));
}

export function changeRoute(command: Command): void {
  const {node, verb, rest} = command;
  // The model has no cache, and routes every packet anew.
  if (verb === 'flush' && rest.join() === 'cache') return;
  const typed = readTyped(command);
  const {routes = []} = node;
  if (
    !routes.some(({prefix}) => familyOf(prefix.address) === typed.family) &&
    !isWholeTable(node, 'main', typed.family)
  )
    throw undumped(`the IPv${typed.family} routes`, showRoutes(typed.family));
  node.routes = (verb === 'flush' ? flushed : verb === 'delete' ? deleted : added)(command, typed, routes);
}
