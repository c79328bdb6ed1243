// What the saved state alone says of WireGuard and IPsec.

import {type Address, addressAt, familyOf, type Prefix} from '../../base/address.ts';
import {Proto} from '../../base/protocols.ts';
import {type Journey, journeysFrom} from '../../dataplane/journey.ts';
import {hasAddress} from '../../model/addresses.ts';
import {holdsAddress, templateOf, type WireGuardDevice, wireGuardOf} from '../../model/ciphers.ts';
import type {NodeState, Route} from '../../model/node.ts';
import type {Inspection} from './inspection.ts';

const ANY_PORT = 8080;
/** Of each node, which in a mesh has a peer for every other. */
const MOST_TRIED = 64;

const overlap = (a: Prefix, b: Prefix): boolean =>
  familyOf(a.address) === familyOf(b.address) && a.low <= b.high && b.low <= a.high;

/** Routes that someone has added, into a device that sends none of their packets. */
export const unadmittedRoutes = (node: NodeState): {route: Route; device: WireGuardDevice}[] =>
  (node.wireguard ? (node.routes ?? []) : []).flatMap(route => {
    const device = wireGuardOf(node, route.nextHops[0]?.device);
    const isAdded =
      route.type === 'unicast' && route.protocol !== 'kernel' && route.table !== 'local' && route.prefix.length > 0;
    const isAdmitted = device?.peers.some(({allowed}) => allowed.some(({prefix}) => overlap(prefix, route.prefix)));
    return device && device.extent !== 'part' && isAdded && !isAdmitted ? {route, device} : [];
  });

const hostIn = ({low, high}: Prefix): Address => addressAt(high > low + 1n ? high - 1n : high);

/** One pair of addresses for each peer and each policy. An empty source is the node's own. */
function endsToTry(node: NodeState): {src: Address; dst: Address}[] {
  const ranges = (node.wireguard ?? []).flatMap(({peers}) =>
    peers.flatMap(({allowed, endpoint}) => (endpoint && allowed[0]?.prefix) ?? []),
  );
  const policies = (node.xfrmPolicies?.all ?? []).filter(policy => policy.direction === 'out' && templateOf(policy));
  const own = [...node.interfaces.values()].flatMap(({addresses}) => addresses.filter(({scope}) => scope === 'global'));
  // A policy for every source is tried with one of the node's own networks.
  const sourceIn = (range: Prefix): Address =>
    hostIn(
      own.find(({prefix}) => range.length < prefix.length && holdsAddress(range, prefix.address))?.prefix ?? range,
    );
  return [
    ...ranges.map(range => ({
      src: '',
      dst: range.length > 0 ? hostIn(range) : familyOf(range.address) === 4 ? '198.19.255.9' : '2001:2::9',
    })),
    ...policies.flatMap(({src, dst}) =>
      src.length > 0 && dst.length > 0 ? {src: sourceIn(src), dst: hostIn(dst)} : [],
    ),
  ].slice(0, MOST_TRIED);
}

/** A packet into each tunnel, which tries the rules on its outer packet and what the other end admits. */
export function* tunnelTrials({cluster, topology}: Inspection): Generator<Journey> {
  for (const node of cluster.nodes.values())
    for (const {src, dst} of node.routes ? endsToTry(node) : []) {
      const header = {protocol: Proto.Tcp, src, sport: null, dst, dport: ANY_PORT};
      const isOwn = src === '' || hasAddress(node, src);
      yield journeysFrom(topology, {node, arrival: {header, interface: isOwn ? null : undefined}}, {})[0];
    }
}
