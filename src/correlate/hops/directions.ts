import {sameEnds} from '../../base/address.ts';
import {tunnelOf} from '../../model/devices.ts';
import {stationsOf} from '../../model/ovs-ports.ts';
import {Facing, type Topology} from '../../model/topology/topology.ts';
import type {Sighting} from '../sighting.ts';
import {isRepeat} from './order.ts';
import {bridgeAt, deviceAt, directionAtBridge, shortMac} from './stays.ts';

type Direction = Sighting['direction'];

/** A hop among the packet's other hops on the same node. */
type Position = {
  readonly hop: Sighting;
  readonly before: readonly Sighting[];
  readonly after: readonly Sighting[];
  readonly cameFromAnother: boolean;
  readonly goesToAnother: boolean;
};

const UNKNOWN_MAC = 0;

/** Tells whether a packet was entering or leaving an interface, where its capture does not record that. */
export class Directions {
  private readonly macs: (readonly [number, number])[] = [];

  constructor(private readonly topology: Topology) {}

  /** Fills in the missing directions of hops that are in the order of travel. */
  orient(hops: Sighting[]): Sighting[] {
    for (const [index, hop] of hops.entries()) {
      if (this.entersVrf(hop, hops[index - 1])) hop.direction = 'in';
      hop.direction ??=
        this.byStack(hop, hops[index - 1]) ??
        (this.liesOn(hop, hops[index + 1]) ? 'out' : null) ??
        this.byMac(hop) ??
        this.byPeer(hops, index) ??
        this.bySwitchPort(hop) ??
        this.byPosition(positionOf(hops, index));
    }
    return hops;
  }

  /** A VRF shows what it takes from a port as if it were sending it. */
  private entersVrf({point}: Sighting, previous: Sighting | undefined): boolean {
    const follows = previous?.direction === 'in' && previous.point.node === point.node;
    return follows && this.topology.stateOf(point.node).interfaces.get(point.interface)?.kind === 'vrf';
  }

  /** A frame that climbs from a port to its bond or bridge, or to a VLAN, keeps its direction whatever its MACs. */
  private byStack(hop: Sighting, previous: Sighting | undefined): Direction {
    if (previous?.direction !== 'in' || previous.point.node !== hop.point.node || previous.ttl !== hop.ttl) return null;
    const device = deviceAt(this.topology, hop);
    if (device?.kind === 'bridge')
      return deviceAt(this.topology, previous)?.master === device.name &&
        !hop.point.mixed &&
        previous.direction === 'in' &&
        sameEnds(hop, previous)
        ? 'in'
        : null;
    return this.liesOn(hop, previous) ? 'in' : null;
  }

  /** The same frame on a bond and its port, or on a VLAN and its parent. */
  private liesOn(upper: Sighting, lower: Sighting | undefined): boolean {
    if (lower?.point.node !== upper.point.node || lower.ttl !== upper.ttl || lower.dstMac !== upper.dstMac)
      return false;
    const device = deviceAt(this.topology, upper);
    return device?.kind === 'bond' || device?.kind === 'team'
      ? deviceAt(this.topology, lower)?.master === device.name
      : device?.parent === lower.point.interface;
  }

  private byMac(hop: Sighting): Direction {
    const {point, srcMac, dstMac} = hop;
    this.macs[point.index] ??= this.macsOf(hop);
    const [own, peer] = this.macs[point.index];
    if (srcMac === dstMac) return null;
    if (own !== UNKNOWN_MAC && (srcMac === own || dstMac === own)) return srcMac === own ? 'out' : 'in';
    if (peer !== UNKNOWN_MAC && (srcMac === peer || dstMac === peer)) return srcMac === peer ? 'in' : 'out';
    return directionAtBridge(this.topology, hop);
  }

  /** Those of the device and of its other end. A pod's packets do not carry the MAC of its port. */
  private macsOf(hop: Sighting): readonly [number, number] {
    const device = deviceAt(this.topology, hop);
    if (this.topology.facing(hop.point) !== Facing.Pod) return [shortMac(device), shortMac(device?.peer)];
    const guest = stationsOf(this.topology.stateOf(hop.point.node)).get(hop.point.interface);
    return [UNKNOWN_MAC, shortMac(device?.peer ?? guest)];
  }

  /** What one end of a veth sends, the other takes in; and a tunnel device what its socket's namespace has. */
  private byPeer(hops: readonly Sighting[], index: number): Direction {
    const hop = hops[index];
    const {peer, lower, tunnel} = deviceAt(this.topology, hop) ?? {};
    if (tunnel && lower && !hop.tunnel && hops[index - 1]?.tunnel) return 'in';
    if (!peer) return null;
    const {src, dst} = hop.tunnel ?? hop;
    const [isFrom, isFor] = [src, dst].map(address => peer.addresses.includes(address));
    if (isFrom !== isFor) return isFrom ? 'in' : 'out';
    const isThere = (other?: Sighting): boolean =>
      other?.point.node === peer.node && other.point.interface === peer.interface;
    return isThere(hops[index - 1]) ? 'in' : isThere(hops[index + 1]) ? 'out' : null;
  }

  /** The node sends from its address on an internal port, and a pod's port takes in what comes from the pod's. */
  private bySwitchPort(hop: Sighting): Direction {
    const station = stationsOf(this.topology.stateOf(hop.point.node)).get(hop.point.interface);
    if (!station) return null;
    const {src, dst} = hop.tunnel ?? hop;
    const [isFrom, isFor] = [src, dst].map(end => station.addresses.some(({address}) => address === end));
    if (isFrom === isFor) return null;
    return isFrom === (station.port.type === 'internal') ? 'out' : 'in';
  }

  private byPosition(position: Position): Direction {
    const {hop, before} = position;
    const twin = hop.ttl === null ? undefined : before.find(other => isRepeat(other, hop));
    if (twin) return twin.direction;
    if (this.topology.facing(hop.point) === Facing.Pod && before.some(isInbound)) return 'out';
    return (
      this.byTunnel(hop) ??
      byTtl(position) ??
      (this.facesPods(hop) ? this.onPodSide(position) : this.onNetworkSide(position))
    );
  }

  private byTunnel({tunnel, point}: Sighting): Direction {
    if (!tunnel) return null;
    if (this.topology.ownerOf(tunnel.dst) === point.node) return 'in';
    return this.topology.ownerOf(tunnel.src) === point.node ? 'out' : null;
  }

  private onPodSide({hop, before, after, cameFromAnother, goesToAnother}: Position): Direction {
    const {topology} = this;
    const {node} = hop.point;
    // A bridge on the way from the network to a port sends the packet, wherever that then goes.
    if (
      topology.facing(hop.point) === Facing.Bridge &&
      before.some(other => isInbound(other) && !this.facesPods(other) && !other.tunnel && !bridgeAt(topology, other))
    )
      return 'out';
    const facesNetwork = (other: Sighting): boolean => !this.facesPods(other);
    if (after.some(facesNetwork) || goesToAnother) return 'in';
    const sentByNode = topology.ownerOf((before[0] ?? hop).src) === node && !before.some(isInbound);
    if (before.some(facesNetwork) || cameFromAnother || sentByNode) return 'out';
    if (before.length > 0)
      return topology.facing(hop.point) === Facing.Pod || before.some(other => other.point === hop.point)
        ? 'out'
        : 'in';
    const toLocalPod = topology.homeOf(hop.dst) === node && topology.ownerOf(hop.dst) !== node;
    return toLocalPod && topology.homeOf(hop.src) !== node ? 'out' : 'in';
  }

  private onNetworkSide({hop, before, after, cameFromAnother, goesToAnother}: Position): Direction {
    const {topology} = this;
    const {node} = hop.point;
    if (before.some(other => this.facesPods(other))) return 'out';
    if (after.some(other => this.facesPods(other))) return 'in';
    const isTunnelDevice = !hop.tunnel && tunnelOf(topology.stateOf(node), hop.point.interface);
    if (isTunnelDevice && before.at(-1)?.tunnel) return 'in';
    if (isTunnelDevice && after[0]?.tunnel) return 'out';
    if (before.length > 0) return 'out';
    if (cameFromAnother) return 'in';
    if (topology.homeOf(hop.src) === node) return 'out';
    if (after.length > 0) return 'in';
    return goesToAnother ? 'out' : topology.homeOf(hop.dst) === node ? 'in' : null;
  }

  private facesPods({point}: Sighting): boolean {
    return this.topology.facing(point) !== Facing.Network;
  }
}

const isInbound = (hop: Sighting): boolean => hop.direction === 'in';

/** Routing lowers the TTL, between the way in and the way out. */
function byTtl({hop: {ttl}, before, after}: Position): Direction {
  if (ttl === null) return null;
  if (before.some(other => other.ttl !== null && other.ttl > ttl)) return 'out';
  return after.some(other => other.ttl !== null && other.ttl < ttl) ? 'in' : null;
}

function positionOf(hops: readonly Sighting[], index: number): Position {
  const hop = hops[index];
  let [start, end] = [index, index + 1];
  while (start > 0 && hops[start - 1].point.node === hop.point.node) start--;
  while (end < hops.length && hops[end].point.node === hop.point.node) end++;
  const [before, after] = [hops.slice(start, index), hops.slice(index + 1, end)];
  return {hop, before, after, cameFromAnother: start > 0, goesToAnother: end < hops.length};
}
