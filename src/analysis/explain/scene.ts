import type {Visit} from '../../analysis/explain/replay.ts';
import type {Address, Ends} from '../../base/address.ts';
import {groupBy, memo} from '../../base/maps.ts';
import type {Point} from '../../capture/points.ts';
import type {Traffic} from '../../correlate/traffic.ts';
import type {Arrival, PortRange, Walk, WalkOptions} from '../../dataplane/walk.ts';
import {walkNode} from '../../dataplane/walk-node.ts';
import {impliesPrograms} from '../../model/devices.ts';
import type {NodeState} from '../../model/node.ts';
import {Facing, type Topology} from '../../model/topology/topology.ts';
import {envelopeOf, headerOf} from './arrival.ts';
import type {Outline} from './outline.ts';

/** What captures add to a node's state for one walk: addresses that are its own, and the destination that it chose. */
export type Hints = Pick<WalkOptions, 'mayBeOverheard' | 'leavesInEsp'> & {
  readonly local?: readonly Address[];
  readonly destination?: Address;
};

const MOST_CACHED = 1024;

/** By arrival, one list of walks for each range of client ports. It lives as long as the state, which live capture reuses. */
const walksOf = memo((_node: NodeState) => new Map<string, Walk[][]>());

export const coversPort = ({from, to}: PortRange, port: number | null): boolean =>
  port === null || (from <= port && port <= to);

/** The captures and the state side by side: all that explaining a connection may look at. */
export class Scene {
  readonly topology: Topology;
  /** By shape. */
  readonly outlines = new Map<number, Outline>();
  /** The nodes whose eBPF programs only the names of their captured devices give away. */
  readonly withUndumpedPrograms: ReadonlySet<string>;
  private readonly capturedBridges: ReadonlyMap<string, readonly Point[]>;

  constructor(readonly traffic: Traffic) {
    this.topology = traffic.topology;
    const isUndumped = ({programs, cilium}: NodeState): boolean => programs.length === 0 && !cilium;
    const telling = traffic.points.filter(point => impliesPrograms(point.interface)).map(({node}) => node);
    this.withUndumpedPrograms = new Set(telling.filter(node => isUndumped(this.topology.stateOf(node))));
    // A capture on a bridge makes it promiscuous, unless it was taken with -p. Either way its copies are optional taps.
    const isOnBridge = (point: Point): boolean =>
      point.placed.interface !== 'any' && this.topology.facing(point) === Facing.Bridge;
    this.capturedBridges = groupBy(traffic.points.filter(isOnBridge), ({node}) => node);
  }

  walks(
    node: string,
    arrival: Arrival,
    {local, destination, mayBeOverheard, leavesInEsp}: Hints = {},
    explainMisses = false,
  ): Walk[] {
    return walkNode(this.topology.stateOf(node), arrival, {
      vxlanPort: this.topology.tunnels.vxlanPort,
      localAddresses: new Set(local),
      promiscuous: new Set(this.capturedBridges.get(node)?.map(point => point.interface)),
      acceptsDestination: destination === undefined ? undefined : address => address === destination,
      explainMisses,
      pastSocket: true,
      mayBeOverheard,
      leavesInEsp,
    });
  }

  /** For a first packet. The walks may be those of another client port that no rule tells from this one. */
  cachedWalks(node: string, arrival: Arrival, hints: Hints): Walk[] {
    const {protocol, src, sport, dst, dport, tcpFlags, icmpType, icmpCode, ttl, length, dontFragment} = arrival.header;
    const {outer, vni, innerMac, link, options} = arrival.envelope ?? {};
    const packet = `${protocol} ${src} ${sport === null} ${dst} ${dport} ${tcpFlags} ${icmpType} ${icmpCode} ${ttl} ${length} ${dontFragment}`;
    const setting = `${hints.local} ${hints.destination} ${hints.mayBeOverheard} ${hints.leavesInEsp} ${this.topology.tunnels.vxlanPort} ${this.capturedBridges.get(node)?.length}`;
    const framing = [arrival.link, link, ...(options ?? [])].map(each => each && Object.values(each)).join(' ');
    const key = `${arrival.interface} ${arrival.gateway} ${arrival.bySocket} ${arrival.inClear} ${packet} ${outer?.src} ${outer?.dst} ${outer?.dport} ${vni} ${innerMac} ${framing} ${setting}`;
    const cache = walksOf(this.topology.stateOf(node));
    const known = cache.get(key) ?? [];
    const found = known.find(([walk]) => coversPort(walk.clientPorts, sport));
    if (found) return found;
    const walks = this.walks(node, arrival, hints);
    if (cache.size === MOST_CACHED) cache.clear();
    if (walks.length > 0) cache.set(key, [...known, walks]);
    return walks;
  }
}

/** The walks of a packet that came into the node as this one did, but with other addresses or in another state. */
export function whatIf(scene: Scene, {node, hops: [first]}: Visit, ends: Ends, flow?: Arrival['flow']): Walk[] {
  if (first?.direction !== 'in') return [];
  const {mixed, interface: name} = first.point;
  const [header, envelope] = [headerOf(first, ends), envelopeOf(first)];
  const arrival = {header, interface: mixed ? undefined : name, envelope, flow};
  return scene.walks(node, arrival).filter(walk => walk.probability > 0);
}
