import {type Address, type Ends, endsOf, reversed, sameEnds} from '../../base/address.ts';
import type {Point} from '../../capture/points.ts';
import type {Sighting} from '../../correlate/sighting.ts';
import {NONE, type Summary, type Traffic} from '../../correlate/traffic.ts';
import {stepsOf} from '../../dataplane/steps.ts';
import type {PortRange} from '../../dataplane/walk.ts';
import {hasEntries} from '../../model/entries.ts';
import {Facing, type Topology} from '../../model/topology/topology.ts';
import {type Connection, replyOf} from './connection.ts';
import {dispatchIn} from './dispatch.ts';
import {mayBeLost} from './fate.ts';
import {mayBeTranslated} from './observe.ts';
import {coversPort} from './scene.ts';

/** What follows from a connection's first packets alone, and so holds for all of its shape. It has no times and no verdict. */
export type Outline = {
  /** With the client port of the connection that it was made for. */
  readonly original: Ends;
  readonly final: Ends;
  /** The real server that IPVS passed it to without NAT. */
  readonly realServer?: Address;
  /** It is shared: `Traffic.clientPortOf` gives each connection's own port, if that lies in this range. */
  readonly clientPorts?: PortRange;
  readonly nodes: readonly string[];
  /** The first point that saw both the request and the reply. */
  readonly timedAt?: Point;
  /** The reply was seen, on its way to the client, without the request's NAT undone, and never with it. */
  readonly replyUntranslated: boolean;
  /** Some capture may have missed the request, or the dumps drop it. */
  readonly mayBeLost: boolean;
  /** The node whose own socket opened it. */
  readonly openedAt?: string;
};

const ALL_PORTS: PortRange = {from: 0, to: 0xffff};

export function outlineOf(connection: Connection): Outline {
  const {scene, traffic, summary} = connection;
  // Which try counts, and whether a reset refused it, depend on more than the shape.
  if (summary.client.repeats?.openings || connection.refusal) return drawn(connection, false);
  const shape = traffic.shapeOf(summary);
  const known = scene.outlines.get(shape);
  if (known?.clientPorts && coversPort(known.clientPorts, traffic.clientPortOf(summary))) return known;
  const outline = drawn(connection, true);
  if (outline.clientPorts) scene.outlines.set(shape, outline);
  return outline;
}

function drawn(connection: Connection, mayShare: boolean): Outline {
  const {request, reply, original, summary, traffic} = connection;
  const needsWalk = !isSeenEndToEnd(connection);
  const final = needsWalk ? connection.final : endsOf(request[request.length - 1]);
  const hasPortInRow = (original.sport ?? traffic.clientPortOf(summary)) === traffic.clientPortOf(summary);
  const isReplied = (asked: Sighting): boolean =>
    asked.time !== null && reply.some(hop => hop.point === asked.point && hop.time !== null);
  return {
    original,
    final,
    realServer: needsWalk ? dispatchIn(connection.opening.visits)?.server.address : undefined,
    clientPorts: mayShare && hasPortInRow ? (needsWalk ? portsAlike(connection) : ALL_PORTS) : undefined,
    nodes: [...new Set([...request, ...reply].map(hop => hop.point.node))],
    timedAt: request.find(isReplied)?.point,
    replyUntranslated:
      !sameEnds(original, final) && reply.length > 0 && !reply.some(hop => sameEnds(hop, reversed(original))),
    mayBeLost: summary.server.packets === 0 && mayBeLost(connection.scene, connection.opening),
    openedAt: request.length > 0 ? openingNode(connection.topology, request[0]) : undefined,
  };
}

/** From before any NAT up to its pod, and back. The rules can add only citations and notes. */
function isSeenEndToEnd({summary: {clientFirst, client}, request, reply, topology}: Connection): boolean {
  if (!clientFirst || client.widest !== NONE || client.repeats?.openings || reply.length === 0) return false;
  const [first, last] = [request[0], request[request.length - 1]];
  const reachesPod =
    last.direction === 'out' && topology.facing(last.point) === Facing.Pod && sameEnds(reply[0], reversed(last));
  const hasOwnRules = topology.stateOf(last.point.node).interfaces.get(last.point.interface)?.peer;
  return (
    reachesPod && !hasOwnRules && !mayBeTranslated(topology, first) && reply.some(hop => sameEnds(hop, reversed(first)))
  );
}

/** The client ports for which the walks are the same. Undefined if a conntrack entry, which is one connection's own, may tell more. */
function portsAlike({opening: {visits}, original, topology, summary}: Connection): PortRange | undefined {
  const ports = {...ALL_PORTS};
  for (const [index, {node, hops, walk, before}] of visits.entries()) {
    const isLeftToRules = !hops.some(hop => hop.direction === 'out') && stepsOf(walk, 'nat').length > 0;
    const asksConntrack =
      summary.server.packets === 0 || isLeftToRules || (index === 0 && mayBeTranslated(topology, hops[0]));
    if (asksConntrack && hasEntries(topology.stateOf(node))) return undefined;
    const {from, to} = walk.clientPorts;
    if (before.sport !== original.sport && to - from < ALL_PORTS.to) return undefined;
    [ports.from, ports.to] = [Math.max(ports.from, from), Math.min(ports.to, to)];
  }
  return ports;
}

const openingNode = (topology: Topology, {direction, src, point: {node}}: Sighting): string | undefined =>
  direction === 'out' && (topology.homeOf(src) ?? node) === node ? node : undefined;

/** Microseconds from the request to its reply. */
export const latencyOf = (traffic: Traffic, summary: Summary, {timedAt}: Outline): number | undefined =>
  timedAt && traffic.roundTripAt(timedAt, summary.client.first, replyOf(summary));
