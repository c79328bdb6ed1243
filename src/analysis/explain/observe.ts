import {type Ends, endsOf, reversed, SIDES, sameEnd, withEnd} from '../../base/address.ts';
import {Proto, TcpFlag} from '../../base/protocols.ts';
import {isLogged, isMidway} from '../../correlate/hops/logged-hops.ts';
import type {Sighting} from '../../correlate/sighting.ts';
import {cipherOfDevice} from '../../model/ciphers.ts';
import {tunnelOf} from '../../model/devices.ts';
import {type Entry, entryByDeparture} from '../../model/entries.ts';
import {Facing, type Topology} from '../../model/topology/topology.ts';
import {isLoopedBack} from './arrival.ts';
import {wentTo} from './dispatch.ts';
import {type Observed, unchanged} from './fit.ts';

/** What a packet's `hops` on one node, the `rest` of its hops, its `answer` and conntrack show of its passage there. */
export function observe(
  topology: Topology,
  node: string,
  before: Ends,
  hops: readonly Sighting[],
  rest: readonly Sighting[],
  answer: readonly Sighting[],
  entry?: Entry,
): Observed {
  const onBridge = (hop: Sighting): boolean => topology.facing(hop.point) === Facing.Bridge;
  const leaving = hops.filter(hop => hop.direction === 'out');
  // A bridge may show a packet before its source is rewritten, and its answer with that already undone.
  const port = leaving.findLast(hop => !onBridge(hop));
  const routed = leaving.findLast(hop => hop.src !== before.src);
  const isEntry = (hop: Sighting): boolean =>
    hop.point.node === node &&
    hop.direction === 'in' &&
    !onBridge(hop) &&
    !isMidway(hop) &&
    !hop.flooded &&
    !isLoopedBack(topology, hop);
  // Of a node that the packet passes twice, the answer's first stay goes with the request's last.
  const returning = rest.some(hop => hop.point.node === node) ? undefined : answer.find(isEntry);
  const known = port ?? (returning && reversed(returning));
  const remembered =
    entry && hops.every(hop => unchanged('dst', hop, before) || unchanged('dst', hop, entry.after))
      ? entry.after
      : undefined;
  const answerer = answer
    .filter(hop => hop.src !== before.dst)
    .slice(0, 1)
    .map(reversed);
  const mayStillBeDropped = (hop: Sighting): boolean =>
    onBridge(hop) ||
    (!hop.tunnel && isTunnelEntry(topology, hop)) ||
    !!cipherOfDevice(topology.stateOf(node), hop.point.interface);
  const seenLater = rest.length > 0;
  const isReset = answer[0]?.protocol === Proto.Tcp && ((answer[0].kind ?? 0) & TcpFlag.Rst) !== 0;
  return {
    before,
    hops,
    exit: {
      dst: known ?? leaving.at(-1) ?? remembered,
      src: known ?? routed ?? (remembered?.src === before.src ? undefined : remembered),
    },
    later: seenLater ? [rest[0]] : answerer,
    seenLater,
    wentOn: seenLater || answer.length > 0 || !leaving.every(mayStillBeDropped),
    mayHaveReset: isReset && !seenLater && leaving.every(mayStillBeDropped) && !answer.some(isEntry),
    wentTo: wentTo(topology, node, hops, [...rest, ...answer]),
  };
}

/** A packet that went into a tunnel device may still be dropped on this node, as the tunnel's outer packet. */
const isTunnelEntry = (topology: Topology, {point}: Sighting): boolean =>
  tunnelOf(topology.stateOf(point.node), point.interface) !== undefined;

/** NAT may already have been done where the first capture saw the request. */
export const mayBeTranslated = (topology: Topology, first: Sighting): boolean =>
  first.direction === 'out' ||
  first.point.interface === 'lo' ||
  isMidway(first) ||
  topology.facing(first.point) === Facing.Bridge ||
  first.point.mixed;

/** The request as the client sent it: from conntrack, or from the answer, whose NAT was undone where a capture saw it. */
export function originOf(topology: Topology, request: readonly Sighting[], answer: readonly Sighting[]): Ends {
  const [first] = request;
  if (!first)
    return reversed(answer.findLast(hop => topology.facing(hop.point) !== Facing.Bridge) ?? answer[answer.length - 1]);
  if (!mayBeTranslated(topology, first)) return endsOf(first);
  const entry = entryByDeparture(topology.stateOf(first.point.node), first.protocol, first);
  if (entry) return endsOf(entry.before);
  // A log shows an answer before its NAT is undone.
  const home = answer.findLast(hop => hop.point.node === first.point.node && !isLogged(hop));
  // Where the request left for the network, its answer comes in before the node has undone anything.
  const {point} = first;
  const isUplink = !point.mixed && point.interface !== 'lo' && topology.facing(point) === Facing.Network;
  if (isUplink && first.direction === 'out' && home?.direction === 'in' && home.point === point) return endsOf(first);
  const undone = reversed(home ?? reversed(first));
  return SIDES.reduce(
    (origin, side) => (request.some(hop => sameEnd(side, hop, undone)) ? origin : withEnd(origin, side, undone)),
    endsOf(first),
  );
}
