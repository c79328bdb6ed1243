// What the kernel asks of the next hop of a new route (fib_check_nh, ip6_validate_gw).
import {type Address, type Family, familyOf, inRange} from '../../../base/address.ts';
import type {Interface, NextHop, NodeState, Route} from '../../../model/node.ts';
import {isWholeTable} from '../../../model/route-table.ts';
import {deviceNamed, refused, undumped} from '../change.ts';

export const showRoutes = (family: Family): string => `ip${family === 6 ? ' -6' : ''} route show table all`;

/** The model's own lookups remember their answers, and so cannot be asked while it changes. */
export const holderOf = ({interfaces}: NodeState, address: Address): string | undefined =>
  [...interfaces.values()].find(({addresses}) => addresses.some(({prefix}) => prefix.address === address))?.name;

const isDirect = ({type, nextHops}: Route): boolean => type === 'unicast' && nextHops.some(hop => !hop.via);

/** IPv4 looks only at routes with no gateway. IPv6 takes the best of all, which must be such a one. */
function linkTo(node: NodeState, table: string, via: Address, device?: string): string | undefined {
  const isOnDevice = ({nextHops}: Route): boolean => nextHops.some(hop => hop.device === (device ?? hop.device));
  const [best] = (node.routes ?? [])
    .filter(
      route => route.table === table && inRange(route.prefix, via) && (isOnDevice(route) || route.type !== 'unicast'),
    )
    .filter(route => familyOf(via) === 6 || isDirect(route) || route.nextHops.length === 0)
    .sort((a, b) => b.prefix.length - a.prefix.length || a.metric - b.metric);
  return best && isDirect(best) ? (device ?? best.nextHops[0].device) : undefined;
}

function deviceOf(node: NodeState, {via, device}: NextHop, table: string, isOnLink: boolean): string {
  const own = via && holderOf(node, via);
  if (own && (isOnLink || familyOf(via) === 6)) throw refused(`the gateway ${via} is the node's own address`);
  if (!via || isOnLink || via.startsWith('fe80:')) {
    if (!device) throw refused('it needs a device');
    return device;
  }
  const ofOwnTable = table === 'main' ? undefined : linkTo(node, table, via, device);
  const found = ofOwnTable ?? (own === (device ?? own) ? own : undefined) ?? linkTo(node, 'main', via, device);
  if (found) return found;
  if (!isWholeTable(node, 'main', familyOf(via))) throw undumped(`a route to ${via}`, showRoutes(familyOf(via)));
  throw refused(`the gateway ${via} is on no link of ${device ?? 'the node'}`);
}

export const LEAST_MTU = {4: 68, 6: 1280};

export function requireIpv6({name, mtu}: Interface): void {
  if (mtu !== undefined && mtu < LEAST_MTU[6])
    throw refused(`${name} has no IPv6, as its MTU is below ${LEAST_MTU[6]}`);
}

/** The hop as the kernel would hold it. */
export function resolveHop(node: NodeState, hop: NextHop, table: string, isOnLink: boolean): NextHop {
  if (hop.device) deviceNamed(node, hop.device);
  const {name, up, carrier} = deviceNamed(node, deviceOf(node, hop, table, isOnLink));
  if (up === false) throw refused(`${name} is down`);
  return {...hop, device: name, linkDown: carrier === false || undefined};
}
