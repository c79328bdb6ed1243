import type {Connection, Failure} from '../../analysis/explain/connection.ts';
import {familyOf} from '../../base/address.ts';
import {natOf} from '../../dataplane/steps.ts';
import {failedNeighbour} from '../../model/devices.ts';
import {comparedWithSiblings} from '../advice/backends.ts';
import {removeRule} from '../advice/owners.ts';
import {byIcmpError, packetName} from '../claims.ts';
import type {Claim, Definition} from '../definition.ts';

/** Microseconds: Linux asks three times, a second apart, and holds the packet meanwhile. */
const ASKING = 3.5e6;

function unresolved(failure: Failure, connection: Connection): Claim | undefined {
  const {topology, traffic, summary} = connection;
  const {fate, last} = failure;
  const {node, walk, after} = fate.visit;
  const wasSent = last.point.node === node && last.direction === 'out' && (last.tunnel || fate.kind !== 'vanished');
  if (fate.kind === 'lost' || wasSent) return undefined;
  const address = (walk.ending.kind === 'sent' && walk.ending.nextHop) || after.dst;
  const time = traffic.clocks.commonTime(last);
  const asked = traffic
    .unanswered(address)
    .find(one => traffic.points[one.point].node === node && !(one.since > time + ASKING || one.last < time - ASKING));
  const entry = failedNeighbour(topology.stateOf(node), address);
  const isReported = summary.errors?.some(
    error =>
      connection.errorOf(error) === 'host-unreachable' &&
      topology.ownerOf(connection.hops(error.packet)[0].src) === node,
  );
  if (!asked && !entry && !isReported) return undefined;
  const nat = [natOf(walk, 'dst')].find(step => step?.after.dst === address);
  const seen = asked
    ? ` (asked ${asked.unanswered === 1 ? 'once' : `${asked.unanswered} times`} on ${traffic.points[asked.point].interface})`
    : '';
  const {told, blamed} =
    address === connection.final.dst ? comparedWithSiblings(connection) : {told: '', blamed: undefined};
  const isGivenUp = isReported || (asked?.unanswered ?? 0) > 1;
  return {
    node,
    message: `${node} cannot send the ${packetName(failure)} on, because ${address} does not answer ${familyOf(address) === 6 ? 'neighbour discovery' : 'ARP'}${seen}.${nat ? ` A ${nat.by === 'ipvs' ? 'real server' : nat.by === 'flow' ? 'flow' : 'DNAT rule'} points at that address.` : ''}${told}`,
    restsOn: [!isGivenUp && {unless: 'No capture shows it being asked again in vain at that time.'}],
    fix: nat
      ? `If whatever had that address is gone, see that no Service has it as an endpoint.${nat.by === 'rule' ? ` If none does, ${removeRule(nat.via.at(-1))}.` : ''}`
      : blamed
        ? `Look at ${blamed} alone. If it is gone, take it out of the endpoints.`
        : `See that something with the address ${address} is up on that link.`,
    evidence: [nat?.place, entry?.place],
  };
}

export const noNeighbour: Definition = {
  code: 'no-neighbour',
  isAboutTarget: true,
  supersedes: ['conntrack-full', 'wrong-source'],
  isPastRules: true,
  ofFailure: (failure, connection) =>
    unresolved(failure, connection) ??
    byIcmpError(connection, {
      'host-unreachable': 'The next hop does not answer it, or a route there says "unreachable".',
    }),
};
