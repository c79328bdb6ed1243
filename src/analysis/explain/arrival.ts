import {type Ends, endsOf, sameEnds} from '../../base/address.ts';
import {isIcmp, Proto} from '../../base/protocols.ts';
import {isInside} from '../../correlate/hops/logged-hops.ts';
import type {Sighting} from '../../correlate/sighting.ts';
import {openingAt} from '../../dataplane/journey.ts';
import type {Arrival, Envelope, Header} from '../../dataplane/walk.ts';
import {hasAddress} from '../../model/addresses.ts';
import {tunnelOf} from '../../model/devices.ts';
import type {Topology} from '../../model/topology/topology.ts';
import {Flag} from '../../packet/row.ts';
import type {Query} from './replay.ts';

/**
 * How a packet enters the model of a node: as its `first` hop there shows, else as the node before `led` it there.
 * `model` is any sighting of it, for the fields other than its `ends`.
 */
export function arrivalOf(
  topology: Topology,
  node: string,
  first: Sighting | undefined,
  model: Sighting,
  ends: Ends,
  led: Arrival | undefined,
  flow: Query['flow'],
): Arrival {
  const header = headerOf(model, ends);
  const opening =
    flow &&
    openingAt(
      flow.opening.visits.map(({walk}) => walk),
      node,
      ends,
      flow.direction,
    );
  // Conntrack takes an answer to a request that it never saw for invalid.
  const state = opening || flow?.direction === 'original' ? 'established' : 'invalid';
  const tracking = flow && {
    flow: {state, direction: flow.direction, opening} as const,
  };
  if (first && isLoopedBack(topology, first)) {
    // A capture there shows a packet after all its NAT. Only conntrack can tell that it once looked otherwise.
    const translated = !sameEnds(first, ends);
    return {header, interface: translated ? null : 'lo', ...tracking};
  }
  if (first && first.direction !== 'out' && !isInside(first)) {
    const {interfaces, allAddressesKnown} = topology.stateOf(node);
    const named = !first.point.mixed && (interfaces.has(first.point.interface) || !allAddressesKnown);
    if (named || !led)
      return {
        header,
        interface: named ? first.point.interface : undefined,
        envelope: envelopeOf(first),
        gateway: led?.gateway,
        inClear: led?.inClear,
        ...tracking,
      };
  }
  const made = first?.direction === 'out' && isForAnother(topology, first) ? envelopeOf(first) : undefined;
  if (made) return {header, interface: null, envelope: made, bySocket: true, ...tracking};
  if (led) return {...led, header: {...header, ttl: led.header.ttl}, ...tracking};
  const sentByNode =
    topology.ownerOf(ends.src) === node || (flow?.direction === 'reply' && opening?.ending.kind === 'delivered');
  return {header: {...header, ttl: undefined}, interface: sentByNode ? null : undefined, ...tracking};
}

/** The node sends this tunnel packet, and has no device that could have made it. */
function isForAnother(topology: Topology, {tunnel, point}: Sighting): boolean {
  const state = topology.stateOf(point.node);
  if (!tunnel || !hasAddress(state, tunnel.src)) return false;
  if (state.guests?.some(({device}) => device.tunnel?.vni === tunnel.vni)) return true;
  const mayMake = (name: string): boolean => {
    const own = tunnelOf(state, name);
    return own?.kind === tunnel.kind && (own.vni || tunnel.vni) === tunnel.vni;
  };
  return tunnel.kind === 'vxlan' && state.allAddressesKnown && ![...state.interfaces.keys()].some(mayMake);
}

/** A capture of all interfaces need not name them, but only on lo does a node's packet to itself come in. */
export function isLoopedBack(topology: Topology, {point, direction, src, dst}: Sighting): boolean {
  const isOwn = (address: string): boolean => hasAddress(topology.stateOf(point.node), address);
  return point.mixed ? direction === 'in' && isOwn(src) && isOwn(dst) : point.interface === 'lo';
}

export function headerOf({protocol, kind, ttl, length, flags}: Sighting, {src, sport, dst, dport}: Ends): Header {
  const icmp = isIcmp(protocol) && kind !== null;
  return {
    protocol,
    src,
    sport,
    dst,
    dport,
    tcpFlags: protocol === Proto.Tcp ? (kind ?? undefined) : undefined,
    icmpType: icmp ? kind >> 8 : undefined,
    icmpCode: icmp ? kind & 255 : undefined,
    ttl: ttl ?? undefined,
    length: length ?? undefined,
    dontFragment: (flags & Flag.DontFragment) !== 0,
  };
}

const OUTER_PROTOCOLS: Record<string, number> = {vxlan: Proto.Udp, geneve: Proto.Udp, ipip: Proto.Ipip, gre: Proto.Gre};

/** Undefined for a bare packet, and for a tunnel that Linux nodes do not end. */
export function envelopeOf({tunnel}: Sighting): Envelope | undefined {
  const protocol = tunnel && OUTER_PROTOCOLS[tunnel.kind];
  if (!tunnel || !protocol) return undefined;
  return {
    kind: tunnel.kind as Envelope['kind'],
    outer: {protocol, ...endsOf(tunnel)},
    vni: protocol === Proto.Udp ? tunnel.vni : undefined,
  };
}
