import {inRange} from '../../base/address.ts';
import type {Watch} from '../../correlate/coverage.ts';
import {wentAway} from '../../correlate/hops/stays.ts';
import type {Sighting} from '../../correlate/sighting.ts';
import {isBypassed} from '../../dataplane/planes.ts';
import {type Assumption, assumptionOf, isOpaque} from '../../dataplane/premises.ts';
import {dropOf, stepsOf} from '../../dataplane/steps.ts';
import type {Envelope, Header, TapStep} from '../../dataplane/walk.ts';
import {devicesWith} from '../../model/addresses.ts';
import {isCipher} from '../../model/ciphers.ts';
import {Facing, facingOf, type Port, type Topology} from '../../model/topology/topology.ts';
import type {Encryption} from '../cipher/encryptions.ts';
import {encryptionAfter, mayHavePassed, unexplainedEsp} from '../cipher/onward.ts';
import {doubted} from '../stream/ways.ts';
import {envelopeOf, headerOf} from './arrival.ts';
import type {LogEntry} from './logged.ts';
import {type Replay, seenLeaving, type Visit} from './replay.ts';
import type {Scene} from './scene.ts';

type End =
  | {readonly kind: 'dropped'}
  /** A log tells of a drop that the dumps do not lead to. */
  | {readonly kind: 'logged'; readonly entry: LogEntry}
  /** A capture of the same node, or with `lost` of the next, should have seen it next and did not. */
  | {
      readonly kind: 'vanished' | 'lost';
      readonly absent: Watch;
      /** It would have been encrypted there. */
      readonly isSealed?: boolean;
    }
  /** It was handed to a socket of the node or to one of its pods. */
  | {readonly kind: 'arrived'}
  /** It went on to where nothing was captured. */
  | {readonly kind: 'left'}
  | {readonly kind: 'unknown'};

/** How a packet's journey ended. */
export type Fate = End & {
  /** The last node that it is known or inferred to have reached. */
  readonly visit: Visit;
  /** What no plane models and had the packet, from the node that last saw it on. */
  readonly opaque: readonly Assumption[];
  /** What followed its last sighting, if that was a cipher. */
  readonly encryption?: Encryption;
};

/** A place that the packet should pass next, and the last node that it is known to have reached if it does not. */
type Expected = {
  readonly port: Port;
  readonly header: Header;
  readonly isWrapped: boolean;
  readonly visit: Visit;
  /** Where it is encrypted: its envelope, and the visit that the frame would prove. */
  readonly sealed?: {readonly envelope: Envelope; readonly visit: Visit};
};

type Ended = {readonly kind: 'dropped' | 'arrived' | 'left' | 'unknown'; readonly visit: Visit};

/** A program or a switch may lead a packet past the places where the model expects it, and a capture may miss it. */
export const isLoss = (fate: Fate): boolean =>
  fate.opaque.length === 0 && ('absent' in fate ? fate.absent.weakness !== 'patchy' : fate.kind === 'dropped');

/** A program undoes a reply's NAT, or may do so, and then hands it to its pod out of any capture's sight. */
export const mayBeUndoneUnseen = ({visit: {agrees, walk, hops}, opaque}: Fate): boolean =>
  hops.every(({direction}) => direction !== 'out') &&
  (opaque.length > 0 ||
    (agrees &&
      stepsOf(walk, 'rebind').length > 0 &&
      stepsOf(walk, 'redirect').some(({to}) => to === 'peer' || to === 'pod')));

const seenAt = ({visits}: Replay): number => visits.findLastIndex(visit => visit.hops.length > 0);

/** `usualWay` lists the hops of a packet that went further, for where the dumps do not say what comes next. */
export function fateOf(scene: Scene, replay: Replay, usualWay: readonly Sighting[]): Fate {
  const last = replay.hops[replay.hops.length - 1];
  const opaque = replay.visits.slice(seenAt(replay)).flatMap(({walk}) => walk.assumptions.filter(isOpaque));
  if (scene.withUndumpedPrograms.has(last.point.node) && last.direction !== 'out')
    opaque.push(assumptionOf(last.point.node, {about: 'program'}));
  const prospects = prospectsOf(scene.topology, replay, usualWay);
  const {traffic} = scene;
  const encryption = encryptionAfter(traffic, replay.hops);
  const mayBeInEsp =
    !encryption && !dropOf(replay.visits[seenAt(replay)].walk) && unexplainedEsp(traffic, replay.hops).length > 0;
  if (mayBeInEsp) opaque.push(assumptionOf(last.point.node, {about: 'esp-nearby'}));
  let proved: Visit | undefined;
  for (;;) {
    const {done, value} = prospects.next();
    if (done) return {...value, opaque, encryption};
    const {port, header, isWrapped, sealed} = value;
    // An encrypted frame is none of the packet's hops, so it has to be looked for.
    if (sealed && encryption?.frames.some(({point}) => point.node === port.node)) proved = sealed.visit;
    if (
      sealed &&
      isCipher(sealed.envelope.kind) &&
      mayHavePassed(traffic, port, last, sealed.envelope.kind, sealed.envelope)
    )
      continue;
    if (mayBeInEsp && port.node === last.point.node) continue;
    const visit = proved?.node === port.node ? proved : value.visit;
    const absent = doubted(scene, scene.traffic.coverage.watch(port, last, header, isWrapped));
    const kind = absent?.node === visit.node ? 'vanished' : 'lost';
    if (absent) return {kind, visit, absent, opaque, encryption, isSealed: !!sealed};
  }
}

/** Whatever the captures were doing at the time. */
export function mayBeLost({topology}: Scene, request: Replay): boolean {
  const {done, value} = prospectsOf(topology, request, request.hops).next();
  return !done || value.kind === 'dropped';
}

/** Each place where it is due, and then how it ends if no capture says otherwise. */
function* prospectsOf(topology: Topology, replay: Replay, usualWay: readonly Sighting[]): Generator<Expected, Ended> {
  const last = replay.hops[replay.hops.length - 1];
  const [lastSeen, ...unseen] = replay.visits.slice(seenAt(replay));
  let visit = lastSeen;
  for (const next of [lastSeen, ...unseen]) {
    if (!next.agrees || (next === lastSeen && !isModelled(topology, next))) break;
    for (const [index, tap] of next.ahead.entries()) {
      const isInside = next === lastSeen || (index > 0 && tap.direction === 'out');
      const port = {node: next.node, interface: tap.interface};
      const header = tap.envelope?.outer ?? tap.header;
      const sealed = tap.envelope && isCipher(tap.envelope.kind) ? {envelope: tap.envelope, visit: next} : undefined;
      if (everyChoicePasses(next, tap))
        yield {port, header, isWrapped: !!tap.envelope, visit: isInside ? next : visit, sealed};
    }
    visit = next;
    if (next.rivals.every(dropOf)) return {kind: 'dropped', visit};
  }
  const {ending} = visit.walk;
  if (
    visit.agrees &&
    ending.kind === 'sent' &&
    ending.handover &&
    !ending.handover.to &&
    ending.handover.as !== 'socket'
  )
    return {kind: 'left', visit};
  // Routes may send a bare packet another way than its like went.
  const isRoutedOn = isModelled(topology, lastSeen) && visit.walk.ending.kind === 'sent' && !last.tunnel;
  for (const port of [...tunnelPeerOf(topology, last), ...furtherOn(topology, usualWay, replay.hops)]) {
    const isElsewhere = port.node !== last.point.node;
    const outer = isElsewhere ? envelopeOf(last)?.outer : undefined;
    if (topology.facing(port) !== Facing.Bridge && !(isRoutedOn && isElsewhere))
      yield {port, header: outer ?? headerOf(last, last), isWrapped: !!outer, visit: lastSeen};
  }
  for (const port of ownerOnLink(topology, last))
    yield {port, header: headerOf(last, last), isWrapped: false, visit: lastSeen};
  return {kind: endingOf(topology, visit, last), visit};
}

/** With a choice still open, only what every choice would show counts. */
const everyChoicePasses = ({undecided, rivals}: Visit, tap: TapStep): boolean =>
  !undecided || rivals.every(rival => stepsOf(rival, 'tap').some(step => step.interface === tap.interface));

function tunnelPeerOf({tunnels}: Topology, last: Sighting): Port[] {
  const peer = last.tunnel && last.direction !== 'in' ? tunnels.ends.get(last.tunnel.dst) : undefined;
  return peer && peer.node !== last.point.node ? [peer] : [];
}

/** The points that the usual way passes after the last of these hops, up to a namespace that nothing is known of. */
function furtherOn(topology: Topology, usualWay: readonly Sighting[], hops: readonly Sighting[]): Port[] {
  const alike = (a: Sighting, b: Sighting): boolean => a.point === b.point && !a.tunnel === !b.tunnel;
  const at = usualWay.findLastIndex(hop => alike(hop, hops[hops.length - 1]));
  if (at < 0) return [];
  // The usual way of an answer may be that of its request, turned round.
  const gap = usualWay.findIndex(
    (hop, index) =>
      index > at && (wentAway(topology, usualWay[index - 1], hop) || wentAway(topology, hop, usualWay[index - 1])),
  );
  const onward = usualWay.slice(at + 1, gap < 0 ? undefined : gap);
  const isOutOfSight = ({direction, point}: Sighting): boolean =>
    direction !== 'out' && isBypassed(topology.stateOf(point.node), point.interface);
  return onward.flatMap(hop =>
    hop.flooded || isOutOfSight(hop) || hops.some(seen => alike(seen, hop)) ? [] : hop.point,
  );
}

/** Between two nodes' addresses on one subnet no route is needed to tell where a packet comes in. */
function ownerOnLink(topology: Topology, {point, dst, direction, tunnel}: Sighting): Port[] {
  const leavesBare = direction === 'out' && !tunnel && topology.facing(point) === Facing.Network;
  const owner = leavesBare ? topology.ownerOf(dst) : undefined;
  if (!owner || owner === point.node) return [];
  const isOnLink = topology
    .stateOf(point.node)
    .interfaces.get(point.interface)
    ?.addresses.some(({prefix}) => inRange(prefix, dst));
  const state = topology.stateOf(owner);
  const device = devicesWith(state, dst).find(name => state.interfaces.get(name)?.kind !== 'dummy');
  return isOnLink && device ? [{node: owner, interface: device}] : [];
}

function endingOf(topology: Topology, visit: Visit, last: Sighting): Ended['kind'] {
  const {ending} = visit.walk;
  if (visit.undecided) return 'unknown';
  if (last.point.interface === 'lo' && last.point.node === visit.node) return 'arrived';
  if (seenLeaving(visit)) return topology.facing(last.point) === Facing.Network ? 'left' : 'arrived';
  if (!visit.agrees || !isModelled(topology, visit) || ending.kind === 'dropped') return 'unknown';
  if (ending.kind === 'sent' && ending.handover) return 'left';
  const goesInward =
    ending.kind === 'delivered' || facingOf(topology.stateOf(visit.node), ending.interface ?? '') !== Facing.Network;
  return goesInward ? 'arrived' : 'left';
}

/** The dumps say enough about the node for its walk to tell where a packet goes. */
const isModelled = (topology: Topology, {node, walk}: Visit): boolean =>
  topology.stateOf(node).routes !== undefined || (dropOf(walk)?.evidence.length ?? 0) > 0;
