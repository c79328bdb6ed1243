// A packet may come to a namespace twice, and a bridge may copy it to namespaces that it is not for.

import {memo} from '../../base/maps.ts';
import {groupType, hasAddress} from '../../model/addresses.ts';
import {isBridge} from '../../model/devices.ts';
import type {Interface, NodeState} from '../../model/node.ts';
import {Facing, type Topology} from '../../model/topology/topology.ts';
import {macKey, type Sighting} from '../sighting.ts';

const keyOfMac = memo(({mac}: {readonly mac?: string}) => (mac ? macKey(mac) : 0));

/** That of a device. 0 if it is not known, as in rows. */
export const shortMac = (device: {readonly mac?: string} | undefined): number => (device ? keyOfMac(device) : 0);

export const deviceAt = (topology: Topology, {point}: Pick<Sighting, 'point'>): Interface | undefined =>
  topology.stateOf(point.node).interfaces.get(point.interface);

/** The bridge that the hop is on, or on a port of. */
export function bridgeAt(topology: Topology, hop: Sighting): string | undefined {
  const state = topology.stateOf(hop.point.node);
  if (isBridge(state, hop.point.interface)) return hop.point.interface;
  const master = deviceAt(topology, hop)?.master;
  return isBridge(state, master) ? master : undefined;
}

/** What a node routes to a bridge's ports has the bridge's MAC as its source, and what comes to be routed as its destination. */
export function directionAtBridge(topology: Topology, hop: Sighting): Sighting['direction'] {
  const mac = shortMac(topology.stateOf(hop.point.node).interfaces.get(bridgeAt(topology, hop) ?? ''));
  if (mac === 0 || hop.srcMac === hop.dstMac) return null;
  return hop.srcMac === mac ? 'out' : hop.dstMac === mac ? 'in' : null;
}

/** A switch or a program may lower the TTL as often as it likes. */
const routesOnce = ({allAddressesKnown, programs, interfaces}: NodeState): boolean =>
  allAddressesKnown && programs.length === 0 && !interfaces.has('ovs-system');

/** Between these two hops, which follow each other on one node, the packet was in another namespace of the host. */
export function wentAway(topology: Topology, a: Sighting, b: Sighting): boolean {
  if (a.point.node !== b.point.node || !a.direction || !b.direction) return false;
  const state = topology.stateOf(a.point.node);
  const wrapping = !a.tunnel === !b.tunnel ? undefined : (a.tunnel ?? b.tunnel);
  if (wrapping && state.guests?.some(({device}) => device.tunnel?.vni === wrapping.vni)) return true;
  const fallen = a.ttl === null || b.ttl === null ? 0 : a.ttl - b.ttl;
  if (fallen <= Number(a.direction === 'in' && b.direction === 'out') || !routesOnce(state)) return false;
  const isInward = ({point}: Sighting): boolean => topology.facing(point) !== Facing.Network;
  return !!wrapping || (a.direction === 'out' && isInward(a)) || (b.direction === 'in' && isInward(b));
}

/** How many of the hops, from the first on, are one stay in one node. */
export function lengthOfStay(topology: Topology, hops: readonly Sighting[]): number {
  const end = hops.findIndex(
    (hop, at) => hop.point.node !== hops[0].point.node || (at > 0 && wentAway(topology, hops[at - 1], hop)),
  );
  return end < 0 ? hops.length : end;
}

/** The hop is at either end of a veth that leads from a bridge to a namespace that the frame is not for. */
function isFlooded(topology: Topology, hop: Sighting, hops: readonly Sighting[]): boolean {
  const device = deviceAt(topology, hop);
  if (device?.kind !== 'veth') return false;
  const {name = '', end = ''} = device.master
    ? {name: device.peer?.node, end: device.peer?.interface}
    : {name: hop.point.node, end: device.name};
  const state = topology.cluster.nodes.get(name);
  const inner = state?.interfaces.get(end);
  if (!state || !inner || inner.master || !inner.mac) return false;
  if (hasAddress(state, hop.dst) || groupType(state, hop.dst)) return false;
  const mac = shortMac(inner);
  if (hop.srcMac === mac || hop.dstMac === mac || hasAddress(state, hop.src)) return false;
  if (hops.some(each => each.point.node === name && each.point.interface !== end)) return false;
  // Without MACs, only an earlier sighting on that bridge tells the frame from one that the namespace routes.
  const port = device.master ? hop.point : device.peer;
  const bridge = port && topology.stateOf(port.node).interfaces.get(port.interface)?.master;
  const cameBefore = (each: Sighting): boolean =>
    each.point.node === port?.node &&
    each.point.interface !== port.interface &&
    each.ttl === hop.ttl &&
    !!bridge &&
    bridgeAt(topology, each) === bridge &&
    (each.time ?? Number.NaN) < (hop.time ?? Number.NaN);
  if (hop.dstMac === 0 && !hops.some(cameBefore)) return false;
  const isTaker = (each: Sighting): boolean => {
    const at = deviceAt(topology, each);
    const addresses = at?.master ? at.peer?.addresses : at?.addresses.map(({prefix}) => prefix.address);
    const isAddressed = hop.dstMac !== 0 && hop.dstMac === shortMac(at?.master ? at.peer : at);
    return each.ttl === hop.ttl && (isAddressed || !!addresses?.includes(hop.dst));
  };
  return hops.some(isTaker);
}

/** `arrange` orders the hops of the packet's own way. Flooded copies are marked, and follow its first hop at that bridge. */
export function withFlooded(topology: Topology, all: Sighting[], arrange: (own: Sighting[]) => Sighting[]): Sighting[] {
  const flooded = all.filter(hop => isFlooded(topology, hop, all));
  if (flooded.length === 0) return arrange(all);
  const hops = arrange(all.filter(hop => !flooded.includes(hop)));
  const isPort = (hop: Sighting): boolean => !!deviceAt(topology, hop)?.master;
  for (const hop of flooded.sort((a, b) => Number(isPort(a)) - Number(isPort(b)))) {
    const node = isPort(hop) ? hop.point.node : deviceAt(topology, hop)?.peer?.node;
    const at = hops.findIndex(each => each.point.node === node && each.ttl === hop.ttl);
    Object.assign(hop, {flooded: true, direction: isPort(hop) ? 'out' : 'in'});
    hops.splice(Math.min(at < 0 ? hops.length : at + 1, hops.length - 1), 0, hop);
  }
  return hops;
}
