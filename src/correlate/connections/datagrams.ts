// Which connection a packet other than TCP belongs to. No numbers tell two flows with the same addresses apart, so the way that they took must.

import {isEchoReply, isEchoRequest} from '../../base/icmp.ts';
import {DNS_PORT, Proto, SctpChunk} from '../../base/protocols.ts';
import type {Point} from '../../capture/points.ts';
import {Col, Flag} from '../../packet/row.ts';
import {NONE} from '../join/ring.ts';
import {type Directory, type End, endOf, isClientEnd} from './directory.ts';
import {answersOneEnd} from './segments.ts';
import type {Settled} from './settled.ts';
import type {Summary} from './summary.ts';

/** Microseconds of silence after which conntrack, by default, has forgotten a datagram flow. */
const TIMEOUT = 180e6;
const FIRST_TTLS = [64, 128, 255];

/** An echo to oneself has the same addresses both ways. */
export const isFromClient = (end: End, {protocol, kind}: Settled): boolean =>
  isClientEnd(end) && (protocol === Proto.Tcp || !isEchoReply(protocol, kind));

const hasExpired = ({last}: Summary, {time}: Settled): boolean => time - last > TIMEOUT;
const sharesPoint = ({client, server}: Summary, {points}: Settled): boolean =>
  ((client.points | server.points) & points) !== 0;

export function endOfDatagram(directory: Directory, points: readonly Point[], packet: Settled): End {
  const end = endByAddresses(directory, points, packet);
  return end === NONE ? endByEcho(directory, packet) : end;
}

function endByAddresses(directory: Directory, points: readonly Point[], packet: Settled): End {
  const {ring} = packet;
  let seen = packet.slot;
  while (seen !== NONE && !directory.find(ring, seen)) seen = ring.next(seen);
  if (seen === NONE) return NONE;
  const {newest, previous} = directory.flows;
  const summary = directory.summaryOf(newest);
  // A client that keeps its port and calls another Service may be sent to the same server: its own addresses decide.
  const callsAnother = seen !== packet.slot && isClientEnd(newest) && beganAlike(summary, packet, seen);
  if (callsAnother || hasExpired(summary, packet)) return NONE;
  if (packet.protocol === Proto.Sctp && ring.column(seen, Col.Flags) & Flag.HasKind) {
    // An INIT is sent again only until it is answered, so one that comes after more than that opens anew.
    if (ring.column(seen, Col.Kind) !== SctpChunk.Init) summary.proceeded ||= isClientEnd(newest);
    else if (summary.proceeded) return NONE;
  }
  if (directory.senderOf(newest).way === packet.way) return newest;

  const earlier = previous === NONE ? undefined : directory.summaryOf(previous);
  const fitsEarlier =
    earlier && !sharesPoint(summary, packet) && sharesPoint(earlier, packet) && !hasExpired(earlier, packet);
  const end = fitsEarlier ? previous : newest;
  return isFromClient(end, packet) && isAnotherFlow(directory.summaryOf(end), points, packet) ? NONE : end;
}

/**
 * The connection's first packet was seen where this one began, before it was `translated`. A capture of several interfaces
 * shows both sides of a DNAT in one state of travel, so only their number tells that it did not miss the first.
 */
function beganAlike({client: {first}}: Summary, {kept, ring, slot}: Settled, translated: number): boolean {
  const isAtStart = (read: (column: Col) => number): boolean =>
    [Col.Point, Col.Ttl, Col.SrcMac].every(column => read(column) === ring.column(slot, column));
  if (first === NONE || !isAtStart(column => kept.column(first, column))) return false;
  let untranslated = 0;
  for (let row = first; row !== NONE; row = kept.next(row))
    if (isAtStart(column => kept.column(row, column))) untranslated++;
  for (let seen = translated; seen !== NONE; seen = ring.next(seen))
    if (isAtStart(column => ring.column(seen, column))) untranslated--;
  return untranslated > 0;
}

/** The client's datagram is another flow's, though one of its sightings has this flow's addresses. */
function isAnotherFlow(summary: Summary, points: readonly Point[], packet: Settled): boolean {
  const {kept, ring, slot} = packet;
  const {first} = summary.client;
  if (first === NONE) return false;
  // Containers on two nodes may have the same addresses.
  if (points[kept.column(first, Col.Point)].node !== points[ring.column(slot, Col.Point)].node) {
    const ttl = ring.column(slot, Col.Ttl);
    return !sharesPoint(summary, packet) && FIRST_TTLS.includes(ttl) && kept.column(first, Col.Ttl) === ttl;
  }
  if (summary.server.packets === 0) return false;

  // Once conntrack has forgotten an answered flow, the same call may be sent to another endpoint.
  const before = new Set<string>();
  const now = new Set<string>();
  for (let row = first; row !== NONE; row = kept.next(row))
    before.add(`${kept.column(row, Col.Dst)} ${kept.column(row, Col.Ports) & 0xffff}`);
  for (let seen = slot; seen !== NONE; seen = ring.next(seen))
    now.add(`${ring.column(seen, Col.Dst)} ${ring.column(seen, Col.Ports) & 0xffff}`);
  return [...before].some(end => !now.has(end)) && [...now].some(end => !before.has(end));
}

/** An answer whose addresses no sighting of the request had: NAT was done or undone out of the captures' sight. */
function endByEcho(directory: Directory, packet: Settled): End {
  const {protocol, ring, slot} = packet;
  // Two datagrams may begin alike by chance; a DNS ID is the only payload known to come back.
  const mayEcho =
    protocol === Proto.Udp ? ring.column(slot, Col.Ports) >>> 16 === DNS_PORT : !isEchoRequest(protocol, packet.kind);
  if (!mayEcho) return NONE;
  const byPort =
    protocol === Proto.Udp ? directory.awaiting(protocol, 0, ring.column(slot, Col.Ports) & 0xffff) : undefined;
  if (byPort?.server.packets === 0 && answersOneEnd(byPort, packet) && packet.meets(byPort.client.first, mayAnswer))
    return endOf(byPort, false);
  if (!(packet.flags & Flag.HasSeq)) return NONE;
  const summary = askerOf(directory, packet) ?? directory.awaiting(protocol, packet.seq);
  return summary?.server.packets === 0 && answersOneEnd(summary, packet) ? endOf(summary, false) : NONE;
}

/** The first answer need not be to the first question, and pings all count from 1, so the client's own end goes first. */
function askerOf(directory: Directory, {protocol, ring, slot, seq}: Settled): Summary | undefined {
  const summary = directory.awaiting(protocol, ring.column(slot, Col.Dst), ring.column(slot, Col.Ports) & 0xffff);
  return summary?.client.questions?.some(({id}) => id === seq) ? summary : undefined;
}

/** Text shows no ID in a datagram that is not for port 53, and then the answer must come from the address that was asked. */
const mayAnswer = (own: (column: Col) => number, asked: (column: Col) => number): boolean =>
  own(Col.Flags) & asked(Col.Flags) & Flag.HasSeq ? own(Col.Seq) === asked(Col.Seq) : own(Col.Src) === asked(Col.Dst);

/** A query that NAT has sent to a resolver's own port awaits its answer by the client's port, as the resolver passes its ID on. 0 for others. */
export function portOfQuestion({protocol, ring, slot}: Settled): number {
  if (protocol !== Proto.Udp) return 0;
  for (let seen = slot; seen !== NONE; seen = ring.next(seen))
    if ((ring.column(seen, Col.Ports) & 0xffff) === DNS_PORT) return 0;
  return ring.column(slot, Col.Ports) >>> 16;
}
