import type {Connection, Failure} from '../../analysis/explain/connection.ts';
import {mayBeUndoneUnseen} from '../../analysis/explain/fate.ts';
import {isOnTunnelDevice} from '../../analysis/explain/sender.ts';
import {type Ends, familyOf, formatEnd, inRange, parseAddress, reversed, sameEnd} from '../../base/address.ts';
import {answersAsAnother, lastWalkOf} from '../../dataplane/journey.ts';
import {headerOnArrival, natOf, stepsOf} from '../../dataplane/steps.ts';
import type {MissedEntry, NatStep, Walk} from '../../dataplane/walk.ts';
import {subnetOf} from '../../model/addresses.ts';
import {bridgeCallsNetfilter, bridgeNetfilterName} from '../../model/devices.ts';
import type {NodeState} from '../../model/node.ts';
import {Facing} from '../../model/topology/topology.ts';
import {quoted, sh, showConntrack, TRACK_BOTH_WAYS} from '../advice/command.ts';
import {filterBridge, whyUnfiltered} from '../advice/devices.ts';
import type {Claim, Definition} from '../definition.ts';
import {isSwitched, saveFlows} from '../switch/advice.ts';

function missesEntry(node: string, missed: MissedEntry, wrong: string): Claim {
  const why =
    missed.cause === 'zone'
      ? `it is in conntrack zone ${missed.own}, and its connection in zone ${missed.entry}`
      : {first: 'the first packet was not tracked', this: 'it is not tracked, though its connection is'}[missed.which];
  return {
    node,
    message: `${wrong} Conntrack on ${node} does not tie it to the request: ${why}.`,
    fix: TRACK_BOTH_WAYS[missed.cause],
    evidence: missed.evidence,
  };
}

function crossesBridge(state: NodeState, walk: Walk, wrong: string): Claim {
  const [node, family, bridge] = [state.name, familyOf(walk.header.src), stepsOf(walk, 'bridge').at(0)?.bridge];
  const filter = bridgeCallsNetfilter(state, bridge ?? '', family);
  if (filter?.on) {
    const restsOn = [{unless: 'Both ends are on one bridge, yet the dumps say that it shows its frames to conntrack.'}];
    const fix = `Save the state of ${node} again while capturing, ${showConntrack(walk.header.src)} included.`;
    return {node, message: wrong, restsOn, fix, evidence: [filter.place]};
  }
  const why = filter
    ? whyUnfiltered(state, family)
    : `that is what happens when br_netfilter is off; ${sh`sysctl ${bridgeNetfilterName(family)}`} on ${node} would tell`;
  return {
    node,
    message: `${wrong} Both ends are on one bridge, which forwards the reply without showing it to conntrack: ${why}.`,
    fix: filterBridge(state, bridge, family),
    evidence: [filter?.place],
  };
}

const skipsZone = (state: NodeState, wrong: string): Claim => ({
  node: state.name,
  message: `${wrong} Open vSwitch on ${state.name} passes it on without undoing the translation.`,
  fix:
    saveFlows(state) ?? 'Have the flows take answers through ct(nat), in the zone in which the request was translated.',
});

const bypasses = (node: string, translator: string, wrong: string, rules: readonly (NatStep | undefined)[]): Claim => ({
  node: parseAddress(node) ? translator : node,
  message: `${wrong} ${translator} translated the request but left its source alone, so the reply goes straight from ${node} and never passes ${translator}, the only node that could undo the translation.`,
  fix: `Make ${translator} masquerade this traffic, which hides the client's address from the server. \`hopline check\` shows whether its rules or sets lack an entry.`,
  evidence: rules.map(step => step?.place),
});

const wrongSender = (reply: Ends, request: Ends): string =>
  `The reply goes to the client from ${formatEnd(reply, 'src')}, but the client called ${formatEnd(request, 'dst')} and does not accept it.`;

/** A port is forwarded to a server on the client's own link, and no capture is where the reply would pass. */
function turnedBack(failure: Failure, connection: Connection): Claim | undefined {
  const {node, walk, before, after} = failure.fate.visit;
  const nat = natOf(walk, 'dst');
  if (failure.fate.kind !== 'left' || connection.refusal || nat?.by !== 'rule' || before.src !== after.src)
    return undefined;
  const link = subnetOf(connection.topology.stateOf(node), after.dst);
  const isNeighbours = link && link.prefix.address !== after.src && inRange(link.prefix, after.src);
  if (!isNeighbours || connection.topology.homeOf(after.dst) === node) return undefined;
  return {
    node,
    tells: 'guess',
    message: `${node} translates the request to ${formatEnd(after, 'dst')}, on the client's own link, and leaves its source alone. So the reply goes straight to the client, which called ${formatEnd(before, 'dst')} and does not accept it.`,
    restsOn: [{unless: 'No capture shows that reply; one on the client would.'}],
    fix: `Make ${quoted(node)} masquerade what it translates from that link to that link, which hides the client's address from the server. Or have such clients call ${after.dst} itself.`,
    evidence: [nat.place],
  };
}

/** Only the client's capture tells of the translation. */
function fromStranger({last}: Failure, {request: [first], original}: Connection): Claim | undefined {
  const isAtClient = first.direction === 'out' && last.direction === 'in' && last.point === first.point && !last.tunnel;
  if (
    !isAtClient ||
    last.point.interface === 'lo' ||
    last.dst !== original.src ||
    sameEnd('src', last, reversed(original))
  )
    return undefined;
  return {
    node: null,
    message: `${wrongSender(last, original)} Something translated the request, and the reply does not go back through it.`,
    fix: `Have whatever forwards ${formatEnd(original, 'dst')} masquerade this client too, which hides its address from the server.`,
  };
}

export const replyNotTranslated: Definition = {
  code: 'reply-not-translated',

  ofFailure(failure, connection) {
    const [
      {
        what,
        fate,
        last,
        replay: {hops, visits},
      },
      {topology, opening, original, outline},
    ] = [failure, connection];
    if (what === 'request') return turnedBack(failure, connection);
    const translator = opening.visits.find(({changes}) => changes.length > 0)?.node;
    if (what === 'reply' && !translator) return fromStranger(failure, connection);
    if (what !== 'reply' || !outline.replyUntranslated || !translator || last.tunnel) return undefined;
    const mayYetBeUndone =
      (fate.kind === 'vanished' || last.dst !== original.src) && hops.every(hop => hop.direction !== 'out');
    if (mayYetBeUndone || mayBeUndoneUnseen(fate)) return undefined;
    const [{node}, wrong] = [last.point, wrongSender(last, original)];
    const missed = visits.find(visit => visit.node === translator)?.walk.missedEntry;
    if (missed) return missesEntry(translator, missed, wrong);
    const isBoundThere =
      node !== translator && (isOnTunnelDevice(topology, last) || topology.homeOf(last.dst) === translator);
    if (isBoundThere) return undefined;
    const crossing = visits.find(visit => visit.node === translator);
    const isBridged =
      crossing?.hops.every(hop => topology.facing(hop.point) !== Facing.Network) &&
      (hops.every(hop => hop.point.node === translator) ||
        (stepsOf(crossing.walk, 'bridge').length > 0 &&
          !stepsOf(crossing.walk, 'route').length &&
          crossing.hops.at(-1)?.direction === 'out'));
    if (crossing && isBridged) {
      const state = topology.stateOf(translator);
      return isSwitched(state, crossing.walk) ? skipsZone(state, wrong) : crossesBridge(state, crossing.walk, wrong);
    }
    const isLostOnWayThere =
      fate.kind === 'vanished' ||
      (fate.kind === 'lost' && fate.absent.node === translator && last.dst !== original.src);
    if (isLostOnWayThere || hops.some(hop => hop.point.node === translator)) return undefined;
    // Where only the client's capture has it, the sender is known by its address alone.
    const isSeenLate = hops.every(hop => hop.direction === 'in') && topology.ownerOf(last.dst) === node;
    return bypasses(
      isSeenLate ? (topology.ownerOf(last.src) ?? last.src) : node,
      translator,
      wrong,
      opening.visits.flatMap(({changes}) => changes.map(({step}) => step)),
    );
  },

  ofJourney({topology, journey, request}) {
    if (!request || !answersAsAnother(request, journey)) return undefined;
    const walk = lastWalkOf(journey);
    const wrong = wrongSender(walk.header, headerOnArrival(request.visits[0].walk));
    const rewriter = journey.visits.find(visit => natOf(visit.walk, 'src')?.by === 'flow')?.walk;
    if (rewriter)
      return {
        node: rewriter.node,
        message: `${wrong} It leaves ${rewriter.node} by another way than the request came, and a flow there translates it as a new connection.`,
        fix: 'Call from an address that is reached the same way in both directions.',
        evidence: [natOf(rewriter, 'src')?.place],
      };
    const missing = journey.visits.find(visit => visit.walk.missedEntry)?.walk;
    if (missing?.missedEntry) return missesEntry(missing.node, missing.missedEntry, wrong);
    if (stepsOf(walk, 'bridge').length > 0 && stepsOf(walk, 'hook').length === 0)
      return crossesBridge(topology.stateOf(walk.node), walk, wrong);
    const translator = request.visits.find(visit => natOf(visit.walk, 'dst'))?.walk ?? walk;
    if (natOf(translator, 'dst')?.by === 'flow' && journey.visits.some(visit => visit.walk.node === translator.node))
      return skipsZone(topology.stateOf(translator.node), wrong);
    const restsOn = [{unless: `That holds unless the network leads it back through ${translator.node}.`}];
    return {...bypasses(walk.node, translator.node, wrong, [natOf(translator, 'dst')]), restsOn};
  },
};
