import {type Address, addressValue, type Ends, familyOf} from '../../base/address.ts';
import {memo} from '../../base/maps.ts';
import type {Cluster, Pod} from '../cluster.ts';
import {isBridge} from '../devices.ts';
import {type Frontend, frontendsAt} from '../frontends.ts';
import {emptyNode, type NodeState} from '../node.ts';
import {facesGuest} from '../ovs-ports.ts';
import {localLinksOf, ownersOf, podRangesOf, podsOf} from './owners.ts';

/** What lies behind an interface. */
export const enum Facing {
  Pod,
  Bridge,
  Network,
}

export type Port = {readonly node: string; readonly interface: string};

/** What captures show of the tunnels, for where the dumps are silent. */
export type SeenTunnels = {
  /** By a tunnel's outer address, where its node sends and receives tunnel packets. */
  readonly ends: ReadonlyMap<Address, Port>;
  readonly vxlanPort?: number;
};

const POD_INTERFACE = /^(veth|cali|lxc|tap|eni[0-9a-f]|azv|gke)/;
const MOST_HOMES_KEPT = 2 ** 16;

/** Whose an address is, and what is joined to what. Nothing else decides either. */
export class Topology {
  private readonly facings = new Map<Port, Facing>();
  private readonly homes = new Map<Address, string | undefined>();

  constructor(
    readonly cluster: Cluster,
    readonly tunnels: SeenTunnels = {ends: new Map()},
  ) {}

  /** Empty for a node that only a capture or an object names. */
  stateOf(node: string): NodeState {
    const listed = this.cluster.nodes.get(node);
    if (listed) return listed;
    const unlisted = unlistedIn(this.cluster);
    if (!unlisted.has(node)) unlisted.set(node, emptyNode(node));
    return unlisted.get(node) as NodeState;
  }

  /** Never a pod on the host's network. */
  podAt(address: Address): Pod | undefined {
    return podsOf(this.cluster).get(address);
  }

  /** The node that has the address itself. Never for loopback, a dummy device, or an address that several nodes have. */
  ownerOf(address: Address): string | undefined {
    return ownersOf(this.cluster).get(address) ?? this.tunnels.ends.get(address)?.node;
  }

  /** As `ownerOf`, but never for the address of a pod or container, whether or not its namespace has dumps. */
  machineAt(address: Address): string | undefined {
    const owner = this.ownerOf(address);
    return owner && this.isInner(owner) ? undefined : owner;
  }

  /** It is the namespace of a pod or container, and not its machine's own. */
  isInner(node: string): boolean {
    return this.stateOf(node).host !== node;
  }

  /** The node behind which a pod has the address: by the pod's object, a pod range, or routes to its own links. */
  podHomeOf(address: Address): string | undefined {
    const placed = this.podAt(address)?.node;
    if (placed) return placed;
    const value = addressValue(address);
    for (const [hostBits, owners] of podRangesOf(this.cluster))
      if (owners.has(value & ~hostBits)) return owners.get(value & ~hostBits);
    return undefined;
  }

  /** The node that has the address, or the pod with it. */
  homeOf(address: Address): string | undefined {
    if (!this.homes.has(address)) {
      if (this.homes.size > MOST_HOMES_KEPT) this.homes.clear();
      this.homes.set(address, this.ownerOf(address) ?? this.podHomeOf(address));
    }
    return this.homes.get(address);
  }

  facing(port: Port): Facing {
    if (!this.facings.has(port)) this.facings.set(port, facingOf(this.stateOf(port.node), port.interface));
    return this.facings.get(port) as Facing;
  }

  /** Undefined where several Services claim an address that is the ClusterIP of none, as kube-proxy then picks any. */
  serviceAt(protocol: number, {dst, dport}: Pick<Ends, 'dst' | 'dport'>): Frontend | undefined {
    if (dport === null) return undefined;
    const claims = frontendsAt(this.cluster.objects, protocol, dst, dport);
    const byNodePort = claims.length > 0 ? [] : frontendsAt(this.cluster.objects, protocol, familyOf(dst), dport);
    if (byNodePort.length > 0 && this.mayBeNode(dst)) return byNodePort[0];
    const last = claims.at(-1);
    return claims.every(({service}) => service === last?.service) ? last : claims.find(({as}) => as === 'ClusterIP');
  }

  /** Some node's IPVS has a service there, whose packets it may pass to servers that lack the address. */
  isBalanced(address: Address): boolean {
    return balancedIn(this.cluster).has(address);
  }

  private mayBeNode(address: Address): boolean {
    const {nodes, objects} = this.cluster;
    if (ownersOf(this.cluster).has(address) || address.startsWith('127.')) return true;
    if (clusterIpsIn(this.cluster).has(address) || this.podHomeOf(address)) return false;
    return (
      objects.nodes.length === 0 && (nodes.size === 0 || [...nodes.values()].some(node => !node.allAddressesKnown))
    );
  }
}

export function nodeLabel({nodes, objects}: Cluster, name: string): string {
  const host = nodes.get(name)?.host ?? name;
  return host === name || objects.nodes.some(node => node.name === name) ? `node ${name}` : `namespace ${name}`;
}

export function facingOf(node: NodeState, name: string): Facing {
  if (isBridge(node, name)) return Facing.Bridge;
  const {master, kind, peer, addresses = []} = node.interfaces.get(name) ?? {};
  const isRoutedVeth = kind === 'veth' && !master && addresses.every(({scope}) => scope !== 'global');
  // Whatever it is called, the inner end of a veth leads out.
  if (peer && !master && node.host !== node.name && addresses.some(({scope}) => scope === 'global'))
    return Facing.Network;
  const facesPod =
    POD_INTERFACE.test(name) ||
    facesGuest(node, name) ||
    isBridge(node, master) ||
    (isRoutedVeth && localLinksOf(node).has(name));
  return facesPod ? Facing.Pod : Facing.Network;
}

const unlistedIn = memo((_cluster: Cluster) => new Map<string, NodeState>());
const balancedIn = memo(
  ({nodes}: Cluster) => new Set([...nodes.values()].flatMap(({ipvs = []}) => ipvs.map(({address}) => address))),
);
const clusterIpsIn = memo(({objects}: Cluster) => new Set(objects.services.flatMap(({clusterIps}) => clusterIps)));
