import type {Address} from '../base/address.ts';
import type {Point} from '../capture/points.ts';
import type {Correlator} from '../correlate/correlator.ts';
import {isRepeat, type Layout} from '../correlate/order.ts';
import {type Sighting, sightingsOf} from '../correlate/sighting.ts';
import {isBridge, tunnelOf} from '../kernel/devices.ts';
import type {Cluster} from '../state/cluster.ts';
import type {Names} from '../state/names.ts';
import {emptyNode, type NodeState} from '../state/node.ts';

export const enum Depth {
  Pod,
  Bridge,
  Other,
}

const POD_INTERFACE = /^(veth|cali|lxc|tap|eni[0-9a-f]|azv|gke)/;
const MOST_LEARNED_FROM = 500;

/** Where addresses and interfaces are: from the dumps, and where they are silent, from the tunnels that captures show. */
export class NodeLayout implements Layout {
  /** By a tunnel's outer address, the point at which its node sends and receives tunnel packets. */
  readonly uplinks = new Map<Address, Point>();
  vxlanPort: number | undefined;
  private readonly depths: (Depth | undefined)[] = [];
  private readonly macs: (number | undefined)[] = [];
  private readonly homes = new Map<Address, string | undefined>();
  private readonly unlisted = new Map<string, NodeState>();

  constructor(
    private readonly cluster: Cluster,
    private readonly names: Names,
    {tracker, points}: Correlator,
  ) {
    for (const summary of tracker.summaries.slice(0, MOST_LEARNED_FROM)) {
      for (const side of summary ? [summary.client, summary.server] : [])
        this.learn(sightingsOf(side.first, tracker.kept, points));
    }
  }

  stateOf(node: string): NodeState {
    const state = this.cluster.nodes.get(node) ?? this.unlisted.get(node) ?? emptyNode(node);
    if (!this.cluster.nodes.has(node)) this.unlisted.set(node, state);
    return state;
  }

  home(address: Address): string | undefined {
    if (!this.homes.has(address)) {
      if (this.homes.size > 2 ** 16) this.homes.clear();
      this.homes.set(address, this.owner(address) ?? this.names.nodeOfPodAddress(address));
    }
    return this.homes.get(address);
  }

  /** The node that has the address itself. */
  owner(address: Address): string | undefined {
    return this.names.nodeAt(address) ?? this.uplinks.get(address)?.node;
  }

  depth(point: Point): Depth {
    this.depths[point.index] ??= this.depthOf(point.node, point.interface);
    return this.depths[point.index] as Depth;
  }

  depthOf(node: string, name: string): Depth {
    const state = this.stateOf(node);
    if (isBridge(state, name)) return Depth.Bridge;
    return POD_INTERFACE.test(name) || isBridge(state, state.interfaces.get(name)?.master) ? Depth.Pod : Depth.Other;
  }

  /** Fills in the directions that the captures do not record, for hops in the order of travel. */
  orient(hops: readonly Sighting[]): void {
    for (const [index, hop] of hops.entries()) hop.direction ??= this.byMac(hop) ?? this.byPosition(hops, index);
  }

  private byMac({point, srcMac, dstMac}: Sighting): Sighting['direction'] {
    this.macs[point.index] ??= this.macOf(point);
    const own = this.macs[point.index];
    return own === 0 || srcMac === dstMac ? null : srcMac === own ? 'out' : dstMac === own ? 'in' : null;
  }

  /** Its last four bytes, as rows have them; 0 if unknown. A pod's packets do not carry the MAC of its port. */
  private macOf(point: Point): number {
    const mac = this.stateOf(point.node).interfaces.get(point.interface)?.mac;
    return mac && this.depth(point) !== Depth.Pod ? Number.parseInt(mac.replaceAll(':', '').slice(-8), 16) | 0 : 0;
  }

  private byPosition(hops: readonly Sighting[], index: number): Sighting['direction'] {
    const hop = hops[index];
    const {node} = hop.point;
    let [start, end] = [index, index + 1];
    while (start > 0 && hops[start - 1].point.node === node) start--;
    while (end < hops.length && hops[end].point.node === node) end++;
    const [before, after] = [hops.slice(start, index), hops.slice(index + 1, end)];
    const [cameFromAnother, goesToAnother] = [start > 0, end < hops.length];
    const outer = (other: Sighting): boolean => this.depth(other.point) === Depth.Other;
    const twin = hop.ttl === null ? undefined : before.find(other => isRepeat(other, hop));
    if (twin) return twin.direction;
    if (this.depth(hop.point) === Depth.Pod && before.some(other => other.direction === 'in')) return 'out';
    if (hop.tunnel) {
      if (this.owner(hop.tunnel.dst) === node) return 'in';
      if (this.owner(hop.tunnel.src) === node) return 'out';
    }
    if (hop.ttl !== null && before.some(other => (other.ttl ?? 0) > (hop.ttl ?? 0))) return 'out';
    if (hop.ttl !== null && after.some(other => (other.ttl ?? 256) < (hop.ttl ?? 0))) return 'in';
    if (!outer(hop)) {
      if (after.some(outer) || goesToAnother) return 'in';
      if (
        before.some(outer) ||
        cameFromAnother ||
        (this.owner(hops[start].src) === node && !before.some(other => other.direction === 'in'))
      )
        return 'out';
      if (before.length > 0)
        return this.depth(hop.point) === Depth.Pod
          ? 'out'
          : before.some(other => other.point === hop.point)
            ? 'out'
            : 'in';
      return this.home(hop.dst) === node && this.owner(hop.dst) !== node && this.home(hop.src) !== node ? 'out' : 'in';
    }
    if (before.some(other => !outer(other))) return 'out';
    if (after.some(other => !outer(other))) return 'in';
    const isTunnelDevice = !hop.tunnel && tunnelOf(this.stateOf(node), hop.point.interface);
    if (isTunnelDevice && before.at(-1)?.tunnel) return 'in';
    if (isTunnelDevice && after[0]?.tunnel) return 'out';
    if (before.length > 0) return 'out';
    if (cameFromAnother) return 'in';
    if (this.home(hop.src) === node) return 'out';
    if (after.length > 0) return 'in';
    return goesToAnother ? 'out' : this.home(hop.dst) === node ? 'in' : null;
  }

  /** A node that shows a packet bare and then wrapped has the tunnel's source address; the other way round, its destination. */
  private learn(sightings: readonly Sighting[]): void {
    for (const {tunnel, point, time} of sightings) {
      if (!tunnel) continue;
      if (tunnel.kind === 'vxlan') this.vxlanPort ??= tunnel.dport ?? undefined;
      const bare = sightings.filter(other => !other.tunnel && other.point.node === point.node && other.time !== null);
      if (time === null || bare.length === 0 || point.placed.capture.facts.approximateTimes) continue;
      if (
        bare.some(other => (other.time as number) > time + 1) &&
        bare.every(other => (other.time as number) >= time)
      ) {
        if (!this.uplinks.has(tunnel.dst)) this.uplinks.set(tunnel.dst, point);
      } else if (bare.every(other => (other.time as number) < time) && !this.uplinks.has(tunnel.src))
        this.uplinks.set(tunnel.src, point);
    }
  }
}
