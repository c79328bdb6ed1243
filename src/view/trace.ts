import {type JourneyOutcome, outcomeOf} from '../analysis/trace/outcome.ts';
import {startOf, type TraceQuery} from '../analysis/trace/start.ts';
import {journeyBack} from '../analysis/trace/way-back.ts';
import {formatEnd} from '../base/address.ts';
import {groupBy} from '../base/maps.ts';
import {protocolName} from '../base/protocols.ts';
import {type Journey, journeysFrom, lastWalkOf} from '../dataplane/journey.ts';
import {type Assumption, assumptionOf} from '../dataplane/premises.ts';
import {dropOf, headerAfter, headerOnArrival, stepsOf} from '../dataplane/steps.ts';
import type {Header, Walk} from '../dataplane/walk.ts';
import {diagnoseJourney} from '../findings/diagnose.ts';
import type {AppliedChange} from '../input/evidence.ts';
import {withEndpointsAsPods} from '../model/cilium/endpoint-pods.ts';
import {type Cluster, objectName} from '../model/cluster.ts';
import {Topology} from '../model/topology/topology.ts';
import {assumptionTexts} from './assumptions.ts';
import {type Finding, findingOf, type Translation} from './finding.ts';
import {unseenReceiver} from './namespace-lines.ts';
import {nameOf} from './naming.ts';
import {translationOf} from './rule-words.ts';
import {type TraceStep, traceStepsOf} from './walk-lines.ts';

export type Branch = {
  /** 0 for the less likely reading of something that the dumps leave open. */
  probability: number;
  outcome: JourneyOutcome;
  /** The two ends after the last translation, or at the drop. */
  server: string;
  seenAs: string;
  serverName: string | null;
  /** The last node on the way. */
  node: string;
  translations: Translation[];
  findings: Finding[];
  assumptions: string[];
  /** Those of them that go against the usual reading. */
  doubts: string[];
  request: TraceStep[];
  /** Empty if there is no answer, or the dumps cannot tell where it comes in. */
  reply: TraceStep[];
};

export type Trace = {
  protocol: string;
  client: string;
  clientName: string | null;
  /** Null for a headless Service. */
  target: string | null;
  targetName: string | null;
  node: string;
  /** Why that node, if it was inferred. */
  nodeReason: string | null;
  branches: Branch[];
  /** The proposed commands that the state was changed by first. */
  changes?: readonly AppliedChange[];
};

const MOST_DOUBTFUL = 8;

export const named = (name: string | null, address: string | null): string =>
  name && address ? `${name} (${address})` : (name ?? address ?? '');

export function targetName(topology: Topology, header: Header, at?: string): string | undefined {
  const frontend = topology.serviceAt(header.protocol, header);
  return frontend
    ? `${frontend.as} of Service ${objectName(frontend.service)}`
    : nameOf(topology, header.protocol, header.dst, header.dport, false, at);
}

/** What an answer that is not walked needs, to find its connection. */
function sameZoneBack({node, tracking}: Walk): Assumption[] {
  const zone = tracking && 'zone' in tracking && tracking.zone.reply;
  return zone ? [assumptionOf(node, {about: 'same-zone-back', zone})] : [];
}

const walksIn = (journey: Journey | undefined): Walk[] => journey?.visits.map(({walk}) => walk) ?? [];

function branchOf(topology: Topology, request: Journey, share: number, explainMisses: boolean): Branch {
  const [walks, last] = [walksIn(request), lastWalkOf(request)];
  const header = headerAfter(last);
  const there = diagnoseJourney({topology, journey: request});
  const reply = there ? undefined : journeyBack(topology, request, {explainMisses});
  const back = reply && diagnoseJourney({topology, journey: reply, request});
  const findings = [there ?? back ?? []].flat().map(findingOf);
  const assumptions = [...walks, ...walksIn(reply)].flatMap(walk => walk.assumptions);
  return {
    probability: request.probability * share,
    outcome: outcomeOf(topology, last),
    server: formatEnd(header, 'dst'),
    seenAs: formatEnd(header, 'src'),
    serverName: nameOf(topology, 0, header.dst, null, false, last.node) ?? null,
    node: last.node,
    translations: walks.flatMap(walk => stepsOf(walk, 'nat').map(step => translationOf(walk.node, step))),
    findings: findings.map(finding =>
      reply && dropOf(lastWalkOf(reply)) ? {...finding, message: `The answer is lost. ${finding.message}`} : finding,
    ),
    assumptions: [
      ...assumptionTexts([...assumptions, ...(reply || there ? [] : walks.flatMap(sameZoneBack))]),
      ...unseenReceiver(topology, last),
    ],
    doubts: assumptionTexts(walks.flatMap(walk => walk.assumptions.filter(({unusual}) => unusual))),
    request: walks.flatMap(walk => traceStepsOf(walk, true, explainMisses, topology.stateOf(walk.node))),
    reply: walksIn(reply).flatMap(walk => traceStepsOf(walk, false, explainMisses, topology.stateOf(walk.node))),
  };
}

/** Keeps a journey of probability 0 only if it ends in a way that no other does. */
function worthListing(journeys: readonly Journey[]): Journey[] {
  const endOf = (journey: Journey): string => {
    const {node, ending, header} = lastWalkOf(journey);
    const rules = walksIn(journey).flatMap(({steps}) =>
      steps.flatMap(step => (step.kind === 'nat' ? step.place.line : [])),
    );
    return `${node} ${ending.kind} ${header.src} ${header.dst} ${header.dport} ${rules}`;
  };
  const probable = journeys.filter(journey => journey.probability > 0);
  const ends = new Set(probable.map(endOf));
  const doubtful = journeys.filter(journey => !ends.has(endOf(journey)) && ends.add(endOf(journey)));
  return [...probable, ...doubtful.slice(0, MOST_DOUBTFUL)];
}

/** Journeys that differ only in a connection mark which changes nothing for the answer are one branch. */
function withoutTwins(branches: readonly Branch[]): Branch[] {
  const wayOf = (steps: readonly TraceStep[]) =>
    steps.filter(({kind}) => kind !== 'rule' && kind !== 'miss' && kind !== 'hook');
  const alike = groupBy(branches, ({server, findings, doubts, request, reply}) =>
    JSON.stringify([server, findings, doubts, wayOf(request), wayOf(reply)]),
  );
  return [...alike.values()].map(twins => ({
    ...twins[0],
    probability: twins.reduce((sum, {probability}) => sum + probability, 0),
    assumptions: [...new Set(twins.flatMap(({assumptions}) => assumptions))],
  }));
}

/** What the saved state would do to the first packet of a new connection, and to its answer. Throws UserError. */
export function traceOf(cluster: Cluster, query: TraceQuery): Trace {
  const [topology, explainMisses] = [new Topology(withEndpointsAsPods(cluster)), !!query.misses];
  const {from, to, node, reason, arrivals} = startOf(topology, query);
  const journeys = worthListing(arrivals.flatMap(arrival => journeysFrom(topology, {node, arrival}, {explainMisses})));
  const header = headerOnArrival(journeys[0].visits[0].walk);
  const headless = to.service?.headless;
  return {
    protocol: protocolName(header.protocol),
    client: formatEnd(header, 'src'),
    clientName: from.label ?? nameOf(topology, 0, header.src, null, false, node.name) ?? null,
    target: headless ? null : formatEnd(header, 'dst'),
    targetName: to.service
      ? `${headless ? 'headless ' : ''}${to.label}`
      : (targetName(topology, header, node.name) ?? to.label ?? null),
    node: node.name,
    nodeReason: reason ?? null,
    branches: withoutTwins(journeys.map(journey => branchOf(topology, journey, 1 / arrivals.length, explainMisses))),
  };
}
