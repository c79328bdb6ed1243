// A new connection that is tried on both sides.

import {type Address, familyOf} from '../../base/address.ts';
import {hasPorts, Icmp6Type, IcmpType, isIcmp, Proto, TcpFlag} from '../../base/protocols.ts';
import type {Stop} from '../../dataplane/journey.ts';
import type {Arrival, Header} from '../../dataplane/walk.ts';
import {hasAddress, interfaceTowards, selectAddress} from '../../model/addresses.ts';
import {tunnelOf} from '../../model/devices.ts';
import type {NodeState} from '../../model/node.ts';
import {entranceFor} from '../trace/start.ts';
import {type Both, both, other, type When} from './both.ts';
import type {Counterparts} from './counterparts.ts';

export const USUAL_CLIENT_PORT = 49152;

/** An empty `src` is the node itself. `interface` is given only where it is not the one that leads to the client. */
export type Probe = Pick<Header, 'protocol' | 'src' | 'dst' | 'tos' | 'length'> & {
  readonly when: When;
  readonly node: NodeState;
  readonly sport?: number;
  readonly dport: number | null;
  readonly interface?: string;
};

function headerOf(
  {protocol, sport = USUAL_CLIENT_PORT, dport, tos = 0, length}: Probe,
  src: Address,
  dst: Address,
): Header {
  const [icmp, echo] = familyOf(dst) === 4 ? [Proto.Icmp, IcmpType.Echo] : [Proto.Icmp6, Icmp6Type.Echo];
  return {
    protocol: isIcmp(protocol) ? icmp : protocol,
    src,
    dst,
    sport: hasPorts(protocol) ? sport : null,
    dport: hasPorts(protocol) ? dport : null,
    tcpFlags: protocol === Proto.Tcp ? TcpFlag.Syn : undefined,
    ...(isIcmp(protocol) && {icmpType: echo, icmpCode: 0}),
    ...(length && {length, dontFragment: true}),
    ttl: 64,
    tos,
  };
}

/** What comes out of a tunnel has first passed the rules as a tunnel packet. */
function arrivalAt(node: NodeState, device: string | undefined, header: Header): Arrival {
  const tunnel = tunnelOf(node, device);
  const src =
    tunnel?.port && (tunnel.remote ?? node.fdb?.find(entry => entry.device === device && entry.remote)?.remote);
  const uplink = src ? interfaceTowards(node, src) : undefined;
  const dst = src && (tunnel.local ?? selectAddress(node, uplink, src)?.address);
  if (!dst || !uplink || uplink === device) return {header, interface: device};
  const outer = {protocol: Proto.Udp, src, sport: null, dst, dport: tunnel.port ?? null, ttl: 64, tos: 0};
  return {header, interface: uplink, envelope: {kind: tunnel.kind, vni: tunnel.vni, outer}};
}

/** It has a client port, a TOS, a size or an entrance that was chosen to meet a line, and that few clients would have. */
export const isContrived = ({sport = USUAL_CLIENT_PORT, tos, length, interface: device}: Probe): boolean =>
  sport !== USUAL_CLIENT_PORT || !!(tos || length || device);

/** Undefined if one side has nobody in the place of the client or the server. */
export function startsOf(counterparts: Counterparts, probe: Probe): Both<Stop> | undefined {
  const {topologies, pairs, isTwoNodes} = counterparts.sides;
  const {when, node, src, dst} = probe;
  const pair = counterparts.pairOf(when, node.name);
  const [client, server] = [
    src && counterparts.addressOf(when, src, 'client'),
    counterparts.addressOf(when, dst, 'server'),
  ];
  if (!pair || client === undefined || server === undefined) return undefined;
  // Two nodes are compared by what starts at each. What one gets from the other would tell it again, turned round.
  const callsPartner =
    topologies[when].ownerOf(dst) === pairs[0][other(when)].name && topologies[when].serviceAt(probe.protocol, probe);
  if (isTwoNodes && (pair[0].name !== pairs[0][0].name || callsPartner)) return undefined;
  const [here, there] = [topologies[when], topologies[other(when)]];
  // A switch answers an outsider from the pod's own node, so a pod of one of the two is not the same to both.
  const callsOwnPod = src && !here.podAt(src) && pair.some(({name, ovs}) => ovs && here.podAt(dst)?.node === name);
  if (isTwoNodes && callsOwnPod) return undefined;
  const hasMoved = (own: Address, theirs: Address): boolean => here.podAt(own)?.node !== there.podAt(theirs)?.node;
  if (!isTwoNodes && (hasMoved(src, client) || hasMoved(dst, server))) return undefined;

  const headers = both(each => (each === when ? headerOf(probe, src, dst) : headerOf(probe, client, server)));
  const isOwn = both(
    each =>
      !src ||
      hasAddress(pair[each], headers[each].src) ||
      topologies[each].ownerOf(headers[each].src) === pair[each].name,
  );
  if (isOwn[0] !== isOwn[1]) return undefined;
  // A client stays on its link whatever becomes of the route to it, unless the link is its own.
  const link = probe.interface ?? entranceFor(node, src);
  const isOnBoth =
    !here.podAt(src) &&
    pair.every(
      ({interfaces, allAddressesKnown}) => interfaces.has(link ?? '') || (!allAddressesKnown && !!probe.interface),
    );
  if (probe.interface && !isOnBoth) return undefined;
  return both(each => {
    const header = headers[each];
    const device = isOnBoth || each === when ? link : entranceFor(pair[each], header.src);
    return {node: pair[each], arrival: isOwn[each] ? {header, interface: null} : arrivalAt(pair[each], device, header)};
  });
}
