import {reversed} from '../../base/address.ts';
import {extended} from '../../base/extended.ts';
import {Icmp6Type, IcmpType, Proto, TcpFlag} from '../../base/protocols.ts';
import {
  type Guide,
  type Journey,
  journeys,
  lastWalkOf,
  openingAt,
  type Stop,
  type Walked,
  walksAt,
} from '../../dataplane/journey.ts';
import {assumptionOf} from '../../dataplane/premises.ts';
import {headerAfter, headerOnArrival, natOf, stepsOf} from '../../dataplane/steps.ts';
import type {Arrival, Header, Sent, Walk, WalkOptions} from '../../dataplane/walk.ts';
import {isOnOwnLink} from '../../model/topology/owners.ts';
import type {Topology} from '../../model/topology/topology.ts';

function answerTo(header: Header): Header {
  const tcpFlags = header.protocol === Proto.Tcp ? TcpFlag.Syn | TcpFlag.Ack : undefined;
  const icmpType = header.icmpType && (header.protocol === Proto.Icmp ? IcmpType.EchoReply : Icmp6Type.EchoReply);
  return {protocol: header.protocol, ...reversed(header), tcpFlags, icmpType, ttl: 64, tos: header.tos && 0};
}

/** The node translated the destination to a neighbour on another link, whose answer is of no use unless it comes back. */
function mustUndoNat(walk: Walk): boolean {
  const {ending, header} = walk;
  const cameBy = stepsOf(walk, 'tap').find(({direction}) => direction === 'in');
  const toNeighbour = ending.kind === 'sent' && !!ending.interface && ending.nextHop === header.dst;
  return (
    toNeighbour && cameBy !== undefined && cameBy.interface !== ending.interface && natOf(walk, 'dst') !== undefined
  );
}

/** In a tunnel packet that is turned round, or straight from the tunnel's device if no dump names its ends. */
function retraced({steps}: Walk, {envelope, interface: device}: Sent, header: Header): Arrival {
  const wrapping = steps.findLast(step => step.kind === 'encapsulate');
  const sealing = steps.findLast(step => step.kind === 'encrypt');
  if (sealing?.kind === 'encrypt')
    return {header, interface: (wrapping?.kind === 'encapsulate' ? wrapping : sealing).device ?? device};
  if (!envelope || wrapping?.kind !== 'encapsulate') return {header, interface: device};
  const {kind, vni, outer} = wrapping.envelope;
  if (!outer.src || !outer.dst) return {header, interface: wrapping.device};
  return {header, interface: device, envelope: {kind, vni, outer: {...outer, src: outer.dst, dst: outer.src, ttl: 64}}};
}

/** Where the answer first meets a known node. Undefined if the dumps cannot tell. */
function firstStopBack(topology: Topology, last: Walk, retraces: boolean): Stop | undefined {
  const header = answerTo(headerAfter(last));
  const node = topology.stateOf(last.node);
  const {ending} = last;
  if (ending.kind === 'dropped') return undefined;
  if (ending.kind === 'delivered') return {node, arrival: {header, interface: null}};
  if (ending.handover) return undefined;
  if (retraces) return {node, arrival: retraced(last, ending, header)};
  const comesBack =
    topology.podHomeOf(header.src) === node.name ||
    isOnOwnLink(node, header.src) ||
    topology.ownerOf(header.dst) === node.name ||
    mustUndoNat(last);
  return comesBack && !ending.envelope ? {node, arrival: {header, interface: ending.interface}} : undefined;
}

/** What the request took for a fact holds for its answer too. A match is about one packet. */
const contradicts = ({node, assumptions}: Walk, opening: Walk | undefined): boolean =>
  assumptions.some(
    ({premise, holds}) =>
      premise.about !== 'match' && opening?.assumptions.some(({id}) => id === assumptionOf(node, premise, !holds).id),
  );

/** The most probable way of the answer to a request. If it `retraces`, it comes in where the request left the dumps. */
export function journeyBack(
  topology: Topology,
  request: Journey,
  options: WalkOptions,
  retraces = false,
): Journey | undefined {
  const isAnonymous = request.visits.some(({walk}) => headerAfter(walk).src === '' || headerOnArrival(walk).src === '');
  const start = request.circles || isAnonymous ? undefined : firstStopBack(topology, lastWalkOf(request), retraces);
  const guide: Guide<Walked> = lead => {
    if (!lead) return [];
    const opening = openingAt(
      request.visits.map(({walk}) => walk),
      lead.node.name,
      lead.arrival.header,
      'reply',
    );
    // To a node that did not see the request, a SYN-ACK is INVALID, and any other answer is a new connection.
    const isTracked = opening || lead.arrival.header.protocol === Proto.Tcp;
    const flow = isTracked
      ? ({state: opening ? 'established' : 'invalid', direction: 'reply', opening} as const)
      : undefined;
    const walks = walksAt(topology, {...lead, arrival: extended(lead.arrival, {flow})}, options);
    return [{walk: walks.find(walk => !contradicts(walk, opening)) ?? walks[0]}];
  };
  return start && journeys(topology, start, guide)[0];
}
