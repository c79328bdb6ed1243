// What becomes of one connection on one side of a diff.

import {USUAL_CLIENT_PORT} from '../analysis/diff/probe.ts';
import {type Behaviour, type Lack, lastOf, type Way} from '../analysis/diff/ways.ts';
import {type JourneyOutcome, outcomeOf} from '../analysis/trace/outcome.ts';
import {formatEnd, formatEndpoint} from '../base/address.ts';
import {protocolName} from '../base/protocols.ts';
import {lastWalkOf} from '../dataplane/journey.ts';
import {headerOnArrival, stepsOf} from '../dataplane/steps.ts';
import {diagnoseJourney} from '../findings/diagnose.ts';
import type {Topology} from '../model/topology/topology.ts';
import {type Finding, findingOf, type Translation} from './finding.ts';
import {nameOf} from './naming.ts';
import {translationOf} from './rule-words.ts';
import {targetName} from './trace.ts';

/** One way that a connection may go, as a branch of `trace` is. */
export type Result = {
  probability: number;
  /** Of the request. */
  outcome: JourneyOutcome;
  /** The request gets to a server, and its answer back. */
  works: boolean;
  /** It is the answer that does not. */
  answerFails: boolean;
  server: string;
  serverName: string | null;
  seenAs: string;
  /** The last node on the way, and where the packet leaves it if it does. */
  node: string;
  interface: string | null;
  nextHop: string | null;
  translations: Translation[];
  /** Why it does not work. */
  finding: Finding | null;
};

/** A connection, and what becomes of it on one side. */
export type Example = {
  protocol: string;
  client: string;
  clientName: string | null;
  target: string;
  targetName: string | null;
  /** Where it starts or comes in. The interface is null for the node's own. */
  node: string;
  interface: string | null;
  /** Given only where the difference was looked for with them. */
  tos?: number;
  length?: number;
  results: Result[];
};

const LACKS: Record<Lack, (way: Way, node: string) => [code: string, message: string]> = {
  listener: ({header}, node) => ['port-closed', `Nothing listens on ${formatEnd(header, 'dst')} on ${node}.`],
  pod: ({header}) => ['drift', `It is sent to ${header.dst}, which no listed pod has.`],
  translation: ({header}, node) => [
    'not-translated',
    `No rule on ${node} translates ${formatEnd(header, 'dst')}, so it fails unless something else serves that address.`,
  ],
  masquerade: ({header}, node) => [
    'no-masquerade',
    `It leaves ${node} with the unchanged address ${header.src}, so it fails unless the network translates that or routes it back.`,
  ],
  address: ({header}, node) => [
    'unanswered',
    `${node} does not have ${header.dst}, so it fails unless another host does.`,
  ],
};

function findingFor(topology: Topology, way: Way): Finding | null {
  const {failure, request, reply} = way;
  if (!failure) return null;
  if (failure !== 'request' && failure !== 'reply') {
    const {node} = lastOf(way);
    const [code, message] = LACKS[failure](way, node);
    return {
      code,
      severity: 'fault',
      certainty: failure === 'listener' ? 'shown' : 'likely',
      node,
      message,
      evidence: [],
    };
  }
  const found = diagnoseJourney(
    failure === 'reply' && reply ? {topology, journey: reply, request} : {topology, journey: request},
  );
  return found ? findingOf(found) : null;
}

function resultOf(topology: Topology, way: Way): Result {
  const {request, header, failure} = way;
  const last = lastWalkOf(request);
  const sent = last.ending.kind === 'sent' ? last.ending : undefined;
  return {
    probability: request.probability,
    outcome: outcomeOf(topology, last),
    works: !failure,
    answerFails: failure === 'reply',
    server: formatEnd(header, 'dst'),
    serverName: nameOf(topology, 0, header.dst, null) ?? null,
    seenAs: formatEndpoint(header.src || '?', header.sport === USUAL_CLIENT_PORT ? null : header.sport),
    node: last.node,
    interface: sent?.interface ?? null,
    nextHop: sent?.envelope?.outer.dst || (sent?.nextHop !== header.dst && sent?.nextHop) || null,
    translations: request.visits.flatMap(({walk}) => stepsOf(walk, 'nat').map(step => translationOf(walk.node, step))),
    finding: findingFor(topology, way),
  };
}

export function exampleOf(
  topology: Topology,
  {start: {node, arrival}, ways}: Behaviour,
  more: readonly Way[],
): Example {
  const {header} = arrival;
  const {src} = headerOnArrival(ways[0].request.visits[0].walk);
  return {
    protocol: protocolName(header.protocol),
    client: formatEndpoint(src || '?', header.sport === USUAL_CLIENT_PORT ? null : header.sport),
    clientName: arrival.interface === null ? `node ${node.name}` : (nameOf(topology, 0, src, null) ?? null),
    target: formatEnd(header, 'dst'),
    targetName: targetName(topology, header) ?? null,
    node: node.name,
    interface: arrival.interface ?? null,
    ...(header.tos && {tos: header.tos}),
    ...(header.length && {length: header.length}),
    results: [...ways, ...more].map(way => resultOf(topology, way)),
  };
}
