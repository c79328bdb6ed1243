// Which node a packet reaches after the one that sent it.

import {type Address, familyOf} from '../base/address.ts';
import {memo} from '../base/maps.ts';
import {devicesWith, hasAddress, interfaceTowards, selectAddress, subnetOf} from '../model/addresses.ts';
import type {Cluster} from '../model/cluster.ts';
import {isBridge, tunnelOf} from '../model/devices.ts';
import type {NodeState} from '../model/node.ts';
import {defaultRoute} from '../model/route-table.ts';
import {podRouting} from '../model/topology/pod-network.ts';
import type {Topology} from '../model/topology/topology.ts';
import type {Stop} from './journey.ts';
import {asReceivedBy} from './linux/tunnels.ts';
import {entranceOf} from './planes.ts';
import {headerAfter, routingOf} from './steps.ts';
import type {Envelope, Header, Sent, Walk} from './walk.ts';

type Test = (node: NodeState) => unknown;

const objectOf = (cluster: Cluster, node: NodeState) => cluster.objects.nodes.find(({name}) => name === node.name);

const owns =
  (cluster: Cluster, address: Address): Test =>
  node =>
    hasAddress(node, address) || objectOf(cluster, node)?.addresses.includes(address);

/** The first of the tests that one node other than the sender passes, and no second, tells that node. */
function nodeBy({nodes}: Cluster, sender: string, tests: readonly Test[]): NodeState | undefined {
  for (const test of tests) {
    const found = [...nodes.values()].filter(node => node.name !== sender && test(node));
    if (found.length === 1) return found[0];
  }
  return undefined;
}

/** The address by which other nodes reach a node; empty if nothing tells. */
export function addressOfNode(cluster: Cluster, node: NodeState, like: Address): Address {
  const family = familyOf(like);
  const hop = defaultRoute(node, family)?.nextHops[0];
  const listed = objectOf(cluster, node)?.addresses.find(address => familyOf(address) === family);
  return listed ?? selectAddress(node, hop?.device, like, hop?.via)?.address ?? '';
}

/** The other end of a tunnel that the sender's dumps do not name. */
function behindTunnel(
  topology: Topology,
  sender: string,
  header: Header,
  envelope: Envelope,
  nextHop?: Address,
): Stop | undefined {
  const {cluster} = topology;
  const {innerMac} = envelope;
  const hasMac: Test = node =>
    innerMac &&
    (objectOf(cluster, node)?.vtepMac === innerMac || [...node.interfaces.values()].some(({mac}) => mac === innerMac));
  const node = nodeBy(cluster, sender, [
    hasMac,
    owns(cluster, nextHop ?? ''),
    ({name}) => name === topology.podHomeOf(header.dst),
  ]);
  if (!node) return undefined;
  const own = addressOfNode(cluster, node, header.dst);
  if (!own) {
    const device = interfaceTowards(node, header.src);
    return {node, arrival: {header, interface: tunnelOf(node, device) && device}};
  }
  const outer = {
    ...envelope.outer,
    src: envelope.outer.src || addressOfNode(cluster, topology.stateOf(sender), own),
    dst: own,
  };
  const device = subnetOf(node, own)?.device.name ?? defaultRoute(node, familyOf(own))?.nextHops[0]?.device;
  return {node, arrival: {header, envelope: asReceivedBy(node, {...envelope, outer}), interface: device}};
}

const isBehindHost = (node: NodeState, device: string): boolean =>
  node.host !== node.name && !!node.interfaces.get(device)?.peer;

/** The namespace of the same host that the packet comes to next: at a veth's other end, or as the walk hands it over. */
function nextOnHost(topology: Topology, {node}: Walk, header: Header, sent: Sent): Stop | undefined {
  const {handover, envelope, nextHop} = sent;
  const to = handover ? handover.to : topology.stateOf(node).interfaces.get(sent.interface ?? '')?.peer;
  if (!to || envelope?.outer.dst === '') return undefined;
  const next = topology.stateOf(to.node);
  if (handover?.as === 'socket') return {node: next, arrival: {header, envelope, interface: null, bySocket: true}};
  const gateway = nextHop === (envelope?.outer ?? header).dst ? undefined : nextHop;
  return {node: next, arrival: {header, envelope, interface: to.interface, gateway}};
}

/** The node that has the next hop's address, or the destination's. */
function addressed({cluster}: Topology, sender: NodeState, header: Header, sent: Sent): Stop | undefined {
  const {envelope, nextHop} = sent;
  const {src, dst} = envelope?.outer ?? header;
  // What a node hands to a bridge or a pod's own link is not for another node, whose docker0 may have the same address.
  const isInward =
    isBridge(sender, sender.interfaces.get(sent.interface ?? '')?.master ?? sent.interface) && nextHop === dst;
  const ofSameHost: Test = node =>
    node.host === sender.host && hasAddress(node, dst) && !node.interfaces.get(devicesWith(node, dst)[0])?.peer;
  const listed: Test = node => objectOf(cluster, node)?.addresses.includes(dst);
  // What lies behind a veth is reached through its other end.
  const onWire =
    (address: Address): Test =>
    node =>
      owns(cluster, address)(node) && !devicesWith(node, address).some(name => isBehindHost(node, name));
  const node = nodeBy(cluster, sender.name, isInward ? [listed, ofSameHost] : [onWire(nextHop ?? dst), onWire(dst)]);
  if (!node) return undefined;
  const device = entranceOf(node, src, subnetOf(node, nextHop ?? dst)?.device.name);
  // A gateway in between could encrypt what the sender did not.
  const inClear = !envelope && sender.xfrmPolicies?.whole && hasAddress(node, nextHop ?? dst);
  return {node, arrival: {header, envelope: envelope && asReceivedBy(node, envelope), interface: device, inClear}};
}

/** The node whose pod a packet is for, if the walk sends it there by nothing better than the default route. */
export function strayHomeOf(topology: Topology, walk: Walk): string | undefined {
  const {ending, header, node} = walk;
  const isByDefault = ending.kind === 'sent' && !ending.envelope && routingOf(walk)?.route?.prefix.length === 0;
  const home = isByDefault && !topology.machineAt(header.dst) ? topology.podHomeOf(header.dst) : undefined;
  // A pod has no better route to anywhere.
  return home === node || topology.isInner(node) ? undefined : home;
}

/** With no route to go by, or where the network routes to pods, a packet for another node's pod is taken to get there. */
function podsHome(topology: Topology, walk: Walk, header: Header, sent: Sent): Stop | undefined {
  const isLeftToNetwork = routingOf(walk)?.assumed || podRouting(topology.cluster, header.dst) !== 'nodes';
  const home = sent.interface ? isLeftToNetwork && strayHomeOf(topology, walk) : topology.podHomeOf(header.dst);
  const node = home && home !== walk.node ? topology.cluster.nodes.get(home) : undefined;
  return node && {node, arrival: {header}};
}

/** Walks are cached and shared by many connections. */
const stopAfter = memo((_walk: Walk): {stop?: Stop} => ({}));

/** The known node that a walk reaches next, and how the packet comes to it. */
export function nextStop(topology: Topology, walk: Walk): Stop | undefined {
  const {ending} = walk;
  if (ending.kind !== 'sent') return undefined;
  const known = stopAfter(walk);
  if ('stop' in known) return known.stop;
  const header = headerAfter(walk);
  known.stop = nextOnHost(topology, walk, header, ending);
  if (known.stop || (ending.handover && (ending.handover.as !== 'socket' || ending.handover.to))) return known.stop;
  const next =
    ending.envelope?.outer.dst === ''
      ? behindTunnel(topology, walk.node, header, ending.envelope, ending.nextHop)
      : addressed(topology, topology.stateOf(walk.node), header, ending);
  known.stop = next ?? podsHome(topology, walk, header, ending);
  return known.stop;
}
