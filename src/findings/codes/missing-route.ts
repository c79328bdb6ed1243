import type {Connection, Failure} from '../../analysis/explain/connection.ts';
import {type Address, formatPrefix, inRange} from '../../base/address.ts';
import {Proto} from '../../base/protocols.ts';
import {lastWalkOf} from '../../dataplane/journey.ts';
import {strayHomeOf} from '../../dataplane/next-stop.ts';
import {routingOf} from '../../dataplane/steps.ts';
import {tunnelOf} from '../../model/devices.ts';
import type {NodeState, Route} from '../../model/node.ts';
import {longestMatch} from '../../model/route-table.ts';
import {overlayOf, podRouting} from '../../model/topology/pod-network.ts';
import type {Topology} from '../../model/topology/topology.ts';
import {quoted, restartPlugin, sh} from '../advice/command.ts';
import {isWithoutKubernetes} from '../advice/owners.ts';
import {byIcmpError, packetName} from '../claims.ts';
import type {Claim, Definition, Dropped} from '../definition.ts';
import {isSwitched} from '../switch/advice.ts';

/** A packet for another node's pod takes the default route, in a cluster that is not known to leave pods to the network. */
function byDefault(topology: Topology, node: string, dst: Address, route: Route, packet: string): Claim | undefined {
  const [home, routing, via] = [topology.podHomeOf(dst), podRouting(topology.cluster, dst), route.nextHops[0]?.via];
  const leadsThere = !!via && topology.ownerOf(via) === home;
  if (leadsThere || isWithoutKubernetes(topology.cluster)) return undefined;
  if (routing === 'network' || topology.stateOf(node).routesKnown === 'some') return undefined;
  return {
    node,
    message: `${node} has no route to ${dst}, a pod address of ${home}, so the ${packet} takes the default route${via ? ` to ${via}` : ''}.`,
    restsOn: [
      !routing && {
        unless: `That is right where the network routes to pods, as a cloud's may; the routes of ${home} would tell.`,
      },
    ],
    fix: restartPlugin(node),
    evidence: [route.place],
  };
}

/** No dump shows its route, but it leaves bare beside an overlay. */
function pastOverlay(state: NodeState, failure: Failure, dst: Address, home: string): Claim | undefined {
  const {direction, tunnel, point} = failure.last;
  const overlay = overlayOf(state);
  if (!overlay || direction !== 'out' || tunnel || tunnelOf(state, point.interface)) return undefined;
  return {
    node: state.name,
    message: `The ${packetName(failure)} for ${dst}, a pod address of ${home}, leaves by ${point.interface} and not through ${overlay.name}.`,
    restsOn: [{unless: `${sh`ip route get ${dst}`} on ${state.name} would show whether the route is missing.`}],
    fix: restartPlugin(state.name),
  };
}

/** The node has a route to the pod by way of the pod's node, and another route wins over it. */
function overridden(topology: Topology, failure: Failure, dst: Address, home: string): Claim | undefined {
  const {node, walk} = failure.fate.visit;
  const {route, via} = routingOf(walk) ?? {};
  if (failure.fate.kind !== 'left' || !route || !via || topology.homeOf(via)) return undefined;
  const leadsHome = ({prefix, nextHops}: Route): boolean =>
    inRange(prefix, dst) && nextHops.some(hop => hop.via && topology.homeOf(hop.via) === home);
  const right = topology.stateOf(node).routes?.find(leadsHome);
  const range = formatPrefix(route.prefix);
  return (
    right && {
      node,
      tells: 'guess',
      message: `${node} sends the ${packetName(failure)} for ${dst}, a pod address of ${home}, to ${via}: the route to ${range} wins over the one that leads to ${home}.`,
      restsOn: [{unless: `No dump shows what ${via} does with it.`}],
      fix: `See that ${via} passes pod traffic on, or have what added that route on ${node}, such as a VPN or DHCP, leave the pod range out. Deleting it would cut off all else in ${range} that needs it.`,
      evidence: [route.place, right.place],
    }
  );
}

function toPodElsewhere(failure: Failure, {topology, refusal}: Connection): Claim | undefined {
  const {node, walk, after} = failure.replay.visits.findLast(({hops}) => hops.length > 0) ?? failure.fate.visit;
  const {dst} = after;
  const home = topology.machineAt(dst) ? undefined : topology.podHomeOf(dst);
  const isOnItsWay = failure.last.tunnel || refusal?.[0].protocol === Proto.Tcp;
  if (!home || home === node || isOnItsWay) return undefined;
  const state = topology.stateOf(node);
  if (isSwitched(state, walk)) return undefined;
  // A walk that lacks the NAT rule routed another address.
  const {route} = (walk.header.dst === dst && routingOf(walk)) || {route: longestMatch(state, 'main', dst)};
  // Among quoted routes, the default may stand for one that was left out.
  if (!route || (route.prefix.length === 0 && state.routesKnown === 'some'))
    return pastOverlay(state, failure, dst, home);
  if (route.prefix.length === 0) return byDefault(topology, node, dst, route, packetName(failure));
  return refusal ? undefined : overridden(topology, failure, dst, home);
}

function mendRoutes({topology, walk: {node}, drop: {type, address}}: Dropped<'no-route'>): string {
  if (isWithoutKubernetes(topology.cluster))
    return type
      ? `If ${address} should be reachable, take that route or rule out of whatever adds it on ${quoted(node)}, or put a narrower one ahead of it.`
      : `Give ${quoted(node)} a route to ${address}, or a default route.`;
  return type
    ? 'See that the address is still in use, and that it has a route of its own.'
    : `Add the route by hand only if it is none of a network plugin's. ${restartPlugin(node)}`;
}

export const missingRoute: Definition = {
  code: 'missing-route',
  supersedes: ['no-neighbour', 'not-translated'],
  drops: {
    'no-route': {
      clause: ({address, type}) =>
        type ? `its route to ${address} is of type ${type}` : `it has no route to ${address}`,
      fix: mendRoutes,
    },
  },

  ofFailure: (failure, connection) =>
    toPodElsewhere(failure, connection) ??
    byIcmpError(connection, {'net-unreachable': 'It has no route to the destination.'}),

  ofJourney({topology, journey}) {
    const walk = lastWalkOf(journey);
    const {route, assumed} = routingOf(walk) ?? {};
    const isStray =
      route && !assumed && strayHomeOf(topology, walk) && podRouting(topology.cluster, walk.header.dst) === 'nodes';
    const claim = isStray ? byDefault(topology, walk.node, walk.header.dst, route, 'packet') : undefined;
    return claim && {...claim, restsOn: [{unless: 'It is lost unless that gateway knows the way.'}]};
  },
};
