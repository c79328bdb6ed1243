// The routes and neighbours that come and go with a device and its addresses.
import {addressAt, type Family, familyOf, formatPrefix} from '../../../base/address.ts';
import type {Interface, InterfaceAddress, NextHop, NodeState, Route} from '../../../model/node.ts';
import {isWholeTable} from '../../../model/route-table.ts';
import type {Change} from '../change.ts';
import {readPrefix} from './arguments.ts';

const IPV6_METRIC = 256;

export const familyOfItem = ({prefix}: Route | InterfaceAddress): Family => familyOf(prefix.address);

/** fib_add_ifaddr, addrconf_prefix_route. All IPv4 addresses of a subnet have its primary one as their source. */
function routesFor({place}: Change, device: Interface, own: InterfaceAddress): Route[] {
  const {prefix, secondary, noPrefixRoute} = own;
  const isIpv6 = familyOfItem(own) === 6;
  const primary = device.addresses.find(other => !other.secondary && inSameSubnet(other, own)) ?? own;
  const route = (type: string, target: string, metric = 0): Route => ({
    type,
    prefix: readPrefix(target),
    table: type === 'unicast' ? 'main' : 'local',
    nextHops: [{device: device.name, weight: 1, linkDown: (type !== 'local' && device.carrier === false) || undefined}],
    source: isIpv6 ? undefined : primary.prefix.address,
    protocol: 'kernel',
    metric,
    place,
  });
  const [local, subnet] = [route('local', prefix.address), formatPrefix(prefix)];
  if (isIpv6) return noPrefixRoute ? [local] : [local, route('unicast', subnet, IPV6_METRIC)];
  if (device.up === false || secondary || prefix.length === 32) return [local];
  const connected = noPrefixRoute ? [] : [route(device.name === 'lo' ? 'local' : 'unicast', subnet)];
  return [local, ...connected, ...(prefix.length < 31 ? [route('broadcast', addressAt(prefix.high))] : [])];
}

export const inSameSubnet = ({prefix: a}: InterfaceAddress, {prefix: b}: InterfaceAddress): boolean =>
  a.low === b.low && a.high === b.high;

const keyOf = ({type, table, prefix, nextHops, protocol}: Route): string =>
  [type, table, formatPrefix(prefix), nextHops[0]?.device, protocol].join();

/** Runs `edit` on a device, and then gives the node the routes that its addresses call for in place of the old ones. */
export function withKernelRoutes(change: Change, device: Interface, edit: () => void): void {
  const {node} = change;
  const current = (): Map<string, Route> =>
    new Map(device.addresses.flatMap(own => routesFor(change, device, own)).map(route => [keyOf(route), route]));
  const before = current();
  edit();
  const after = current();
  const isKept = (key: string): boolean =>
    before.get(key)?.source === after.get(key)?.source && before.has(key) === after.has(key);
  // One route of a table that no dump shows would pass for a dump of it.
  const shown = new Set(node.routes?.map(route => `${familyOfItem(route)} ${route.table}`));
  const isShown = (route: Route): boolean =>
    shown.has(`${familyOfItem(route)} ${route.table}`) || isWholeTable(node, route.table, familyOfItem(route));
  node.routes &&= [
    ...node.routes.filter(route => isKept(keyOf(route))),
    ...[...after].flatMap(([key, route]) => (!isKept(key) && isShown(route) ? route : [])),
  ];
}

export function markHops(node: NodeState, device: string, marks: Partial<NextHop>, family?: Family): void {
  node.routes &&= node.routes.map(route => {
    const isMeant = route.type !== 'local' && familyOfItem(route) === (family ?? familyOfItem(route));
    if (!isMeant || !route.nextHops.some(hop => hop.device === device)) return route;
    return {...route, nextHops: route.nextHops.map(hop => (hop.device === device ? {...hop, ...marks} : hop))};
  });
}

export function forgetNeighbours(node: NodeState, name: string, family?: Family): void {
  node.neighbours &&= node.neighbours.filter(
    ({device, address}) => device !== name || familyOf(address) !== (family ?? familyOf(address)),
  );
}

/** A route goes with its last next hop, and does not come back with the device. */
export function dropRoutesBy(node: NodeState, device: string, family: Family): void {
  markHops(node, device, {dead: true, linkDown: true}, family);
  const isGone = ({nextHops}: Route): boolean =>
    nextHops.some(hop => hop.device === device) && nextHops.every(hop => hop.dead);
  node.routes &&= node.routes.filter(route => familyOfItem(route) !== family || !isGone(route));
  forgetNeighbours(node, device, family);
}
