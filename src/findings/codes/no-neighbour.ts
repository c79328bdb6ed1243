import type {Connection, Failure} from '../../analysis/explain/connection.ts';
import {givenUp, unsentAnswer} from '../../analysis/explain/unsent.ts';
import {type Address, familyOf, formatEnd} from '../../base/address.ts';
import {protocolName} from '../../base/protocols.ts';
import type {Sighting} from '../../correlate/sighting.ts';
import {natOf} from '../../dataplane/steps.ts';
import type {Walk} from '../../dataplane/walk.ts';
import {failedNeighbour} from '../../model/devices.ts';
import {comparedWithSiblings} from '../advice/backends.ts';
import {showRoutes} from '../advice/command.ts';
import {holds} from '../advice/dumps.ts';
import {whySilent} from '../advice/neighbours.ts';
import {removeRule} from '../advice/owners.ts';
import {byIcmpError, packetName} from '../claims.ts';
import type {Claim, Definition} from '../definition.ts';

/** Microseconds: Linux asks three times, a second apart, and holds the packet meanwhile. */
const ASKING = 3.5e6;

/** A packet that its node may be holding for want of a MAC. */
type Held = {
  readonly walk: Walk;
  readonly dst: Address;
  /** Completes "The node cannot send …". */
  readonly what: string;
  /** A sighting from about that time. */
  readonly near: Sighting;
  /** The node has said by ICMP that it gave up. */
  readonly isReported: boolean;
};

function heldIn(failure: Failure, connection: Connection): Held | undefined {
  const {fate, last, byClient} = failure;
  const {node, walk, after} = fate.visit;
  const isReportedOf = (ofClient: boolean): boolean =>
    !!connection.summary.errors?.some(
      error =>
        error.byClient === ofClient &&
        connection.errorOf(error) === 'host-unreachable' &&
        connection.topology.ownerOf(connection.hops(error.packet)[0].src) === node,
    );
  const answer = unsentAnswer(failure, connection);
  if (answer?.ending.kind === 'sent')
    return {walk: answer, dst: answer.header.dst, what: 'its answer', near: last, isReported: isReportedOf(false)};
  const wasSent = last.point.node === node && last.direction === 'out' && (last.tunnel || fate.kind !== 'vanished');
  if (fate.kind === 'lost' || wasSent || walk.ending.kind === 'delivered') return undefined;
  return {walk, dst: after.dst, what: `the ${packetName(failure)} on`, near: last, isReported: isReportedOf(byClient)};
}

function unresolved({walk, dst, what, near, isReported}: Held, connection: Connection): Claim | undefined {
  const {topology, traffic, scene} = connection;
  const {node} = walk;
  const address = (walk.ending.kind === 'sent' && walk.ending.nextHop) || dst;
  const time = traffic.clocks.commonTime(near);
  const asked = traffic
    .unanswered(address)
    .find(one => traffic.points[one.point].node === node && !(one.since > time + ASKING || one.last < time - ASKING));
  const entry = failedNeighbour(topology.stateOf(node), address);
  if (!asked && !entry && !isReported) return undefined;
  const nat = [natOf(walk, 'dst')].find(step => step?.after.dst === address);
  const seen = asked
    ? ` (asked ${asked.unanswered === 1 ? 'once' : `${asked.unanswered} times`} on ${traffic.points[asked.point].interface})`
    : '';
  const {told, blamed} =
    address === connection.final.dst ? comparedWithSiblings(connection) : {told: '', blamed: undefined};
  const reason = whySilent(scene, walk, address, !!asked);
  const isGivenUp = isReported || (asked?.unanswered ?? 0) > 1;
  const ifGone = nat
    ? `If whatever had that address is gone, see that no Service has it as an endpoint.${nat.by === 'rule' ? ` If none does, ${removeRule(nat.via.at(-1))}.` : ''}`
    : blamed
      ? `Look at ${blamed} alone. If it is gone, take it out of the endpoints.`
      : `See that something with the address ${address} is up on that link.`;
  return {
    node,
    message: `${node} cannot send ${what}, because ${address} does not answer ${familyOf(address) === 6 ? 'neighbour discovery' : 'ARP'}${seen}.${nat ? ` A ${nat.by === 'ipvs' ? 'real server' : nat.by === 'flow' ? 'flow' : 'DNAT rule'} points at that address.` : ''}${reason ? ` ${reason.told}` : ''}${told}`,
    restsOn: [!isGivenUp && {unless: 'No capture shows it being asked again in vain at that time.'}],
    fix: reason?.fix ?? ifGone,
    evidence: [nat?.place, ...(reason?.evidence ?? []), entry?.place],
  };
}

export const noNeighbour: Definition = {
  code: 'no-neighbour',
  isAboutTarget: true,
  supersedes: ['conntrack-full', 'wrong-source'],
  isPastRules: true,

  ofFailure(failure, connection) {
    const held = heldIn(failure, connection);
    return (
      (held && unresolved(held, connection)) ??
      byIcmpError(connection, {
        'host-unreachable': 'The next hop does not answer it, or a route there says "unreachable".',
      })
    );
  },

  ofConnection(connection) {
    const found = givenUp(connection);
    if (found?.walk.ending.kind !== 'sent') return undefined;
    const {walk, error} = found;
    const {header} = walk;
    const what = `${protocolName(header.protocol)} to ${formatEnd(header, 'dst')}`;
    const unless = `${showRoutes(header.dst)} on ${walk.node} would show whether it asked for a gateway instead.`;
    const claim = unresolved({walk, dst: header.dst, what, near: error, isReported: true}, connection);
    return (
      claim && {...claim, restsOn: [!holds(connection.topology.stateOf(walk.node), 'routes', header.dst) && {unless}]}
    );
  },
};
