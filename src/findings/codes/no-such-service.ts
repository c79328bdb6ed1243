import {vacancyAt} from '../../analysis/check/service-range.ts';
import type {Connection} from '../../analysis/explain/connection.ts';
import {formatPrefix, sameEnd} from '../../base/address.ts';
import {hasPorts, protocolName} from '../../base/protocols.ts';
import {listOf} from '../../base/words.ts';
import {isByRules} from '../../dataplane/drops.ts';
import {dropOf, natOf} from '../../dataplane/steps.ts';
import type {Header, Walk} from '../../dataplane/walk.ts';
import {objectName, type Service} from '../../model/cluster.ts';
import {Facing, type Topology} from '../../model/topology/topology.ts';
import type {Claim, Definition} from '../definition.ts';

const NO_PING = 'Try one of its ports. A ClusterIP is only a set of NAT rules, so ping says nothing about the Service.';

function lacksPort(node: string, service: Service, {protocol, dst, dport}: Header): Claim {
  const ports = listOf(service.ports.map(each => `${protocolName(each.protocol)} ${each.port}`));
  const asked = dport === null || !hasPorts(protocol) ? protocolName(protocol) : `${protocolName(protocol)} ${dport}`;
  return {
    node,
    message: `${dst} is the ClusterIP of Service ${objectName(service)}, which has ${ports} and not ${asked}, so nothing translates the packet.`,
    fix: hasPorts(protocol)
      ? "Have the client call the Service's port, which need not be its targetPort, or add this port to the Service."
      : NO_PING,
    evidence: [service.place],
  };
}

/** Undefined if a walk translates it: the rules then know more than the objects. */
function claimAbout(topology: Topology, walks: readonly Walk[], isSeenLeaving = false): Claim | undefined {
  if (walks.some(walk => natOf(walk, 'dst'))) return undefined;
  const [{node, header}] = walks;
  const vacancy = vacancyAt(topology, topology.stateOf(node), header.protocol, header, isSeenLeaving);
  if (!vacancy) return undefined;
  if ('service' in vacancy) return lacksPort(node, vacancy.service, header);
  const {range, known, isListed, place} = vacancy;
  const drop = dropOf(walks[0]);
  const isLabelled = drop?.via.some(({rule}) => rule.text.includes('unallocated ClusterIPs'));
  return {
    node,
    message: `${header.dst} lies among the addresses of Services (${formatPrefix(range)}), but ${isListed ? 'no Service has it' : `${node} has no rule for it`}, so nothing translates the packet.`,
    restsOn: [
      known === 'near' && !isLabelled && {unless: 'The range is only inferred from ClusterIPs near that address.'},
      !isListed && {unless: '`kubectl get svc -A -o json` would tell whether a Service has it.'},
    ],
    fix: 'Find where the client has that address from, such as its configuration, an environment variable or a DNS record. A Service that is deleted and made again gets a new one.',
    evidence: [isLabelled ? drop?.evidence[0] : undefined, place],
  };
}

function ofRequest({topology, opening: {visits}, failure, original}: Connection): Claim | undefined {
  const isUntouched = visits.every(({after}) => sameEnd('dst', after, original));
  const isSeenLeaving = failure?.last.direction === 'out' && topology.facing(failure.last.point) === Facing.Network;
  const isJudged = failure?.what === 'request' && isUntouched && visits.length > 0;
  return isJudged
    ? claimAbout(
        topology,
        visits.map(({walk}) => walk),
        isSeenLeaving,
      )
    : undefined;
}

/** Such a rule has told the client so, and stays the cause. */
function isRefusedByRule(walk: Walk): boolean {
  const drop = dropOf(walk);
  return !!drop && isByRules(drop) && !!drop.answer;
}

export const noSuchService: Definition = {
  code: 'no-such-service',
  isAboutTarget: true,
  supersedes: ['rule-drop', 'unanswered'],

  ofFailure: ({fate}, connection) =>
    !(fate.kind === 'dropped' && isRefusedByRule(fate.visit.walk)) && ofRequest(connection),
  besideFault: (connection, {code}) => code === 'rule-drop' && ofRequest(connection),
  ofDrop: ({topology, walk, drop, isAnswer}) =>
    !isAnswer && !drop.outer && !isRefusedByRule(walk) && claimAbout(topology, [walk]),
  ofJourney: ({topology, journey, request}) =>
    !request &&
    claimAbout(
      topology,
      journey.visits.map(({walk}) => walk),
    ),
};
