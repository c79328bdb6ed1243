import {mapDrift} from '../../analysis/check/cilium/maps.ts';
import {type Difference, type Drift, type Excuse, endOfStep} from '../../analysis/check/drift.ts';
import {endpointDrift} from '../../analysis/check/endpoint-drift.ts';
import {ipsetDrift} from '../../analysis/check/ipset-drift.ts';
import type {ProxySet} from '../../analysis/check/proxy-sets.ts';
import {endOfBackend} from '../../analysis/check/readings.ts';
import {driftAt} from '../../analysis/check/service-drift.ts';
import {shutOut} from '../../analysis/check/source-ranges.ts';
import {staleServices} from '../../analysis/check/stale-services.ts';
import type {Connection} from '../../analysis/explain/connection.ts';
import type {Visit} from '../../analysis/explain/replay.ts';
import {formatEnd, formatPrefix} from '../../base/address.ts';
import type {Place} from '../../base/problem.ts';
import {listOf} from '../../base/words.ts';
import {dropOf} from '../../dataplane/steps.ts';
import type {NatStep} from '../../dataplane/walk.ts';
import {objectName} from '../../model/cluster.ts';
import {ACL_OFFSET} from '../../model/ovn/origin.ts';
import type {Topology} from '../../model/topology/topology.ts';
import {quoted, resync} from '../advice/command.ts';
import {claimOfMap, mapDriftBeside, staleSlot} from '../cilium/drift.ts';
import {describeFrontend, placeName} from '../claims.ts';
import type {Claim, Definition} from '../definition.ts';
import {resyncFlows} from '../switch/resync.ts';

/** A rare cause that the input does not rule out, and that would make the node right. */
const EXCUSES: Readonly<Record<Excuse, string>> = {
  label: 'a label gives it to another proxy',
  local: 'the Service has a Local traffic policy',
  draining: 'that pod is terminating and still serves, which only an EndpointSlice shows',
  near: 'topology-aware routing keeps it out',
  addresses: "kube-proxy's --nodeport-addresses leaves out every address of the node",
  version: 'this kube-proxy treats such Services differently from one another, as some versions do',
  unknown: 'several things that the input leaves open come together',
  rival: 'a Service that the input leaves out has that address and port too',
  fragment: 'the node has other rules than the dumps make out, which are not whole or do not agree',
  excluded: "it is another program's, within kube-proxy's --ipvs-exclude-cidrs",
  foreign: "it is another program's load balancer",
  replaced: 'something replaces kube-proxy there, or the dump is not of the back end that it writes to',
};

/** What goes wrong while a set lacks an entry. */
const WITHOUT: Readonly<Record<ProxySet['ensures'], string>> = {
  masquerade: 'its packets are not masqueraded, and answers from other nodes bypass this one',
  'client address': "the server does not see the client's address",
  admission: 'its packets may be rejected',
  'admission or masquerade': 'its packets may be rejected or go unmasqueraded',
  hairpin: 'the pod cannot reach itself through the Service',
  ranges: 'its source ranges are not enforced',
  clients: 'clients in that range are dropped',
  'own access': 'the node itself cannot reach it',
  'health checks': 'health checks may be dropped',
  'closed ports': "the node's own ports are open at that address",
};

const balancerOf = ({service, via, by, place}: NatStep): Place | undefined =>
  by === 'flow' ? place : (service?.place ?? via.at(-2)?.rule.place);

function ofFrontend(node: string, difference: Difference): Omit<Claim, 'node'> {
  const [{service}, name] = [difference.frontend, describeFrontend(difference.frontend)];
  switch (difference.kind) {
    case 'untranslated': {
      const wanted = listOf([...new Set(difference.wanted.map(endOfBackend))]);
      return {
        message: `Nothing on ${node} translates ${name}, which should lead to ${wanted}.`,
        evidence: [service.place, difference.wanted[0]?.place],
      };
    }
    case 'stale':
      return {
        message: `${node} sends ${name} to ${endOfStep(difference.step)}, which is not an endpoint that it should use.`,
        evidence: [difference.step.place, service.place],
      };
    case 'unused':
      return {
        message: `${node} never sends ${name} to its endpoint ${endOfBackend(difference.backend)}.`,
        evidence: [difference.backend.place, balancerOf(difference.step)],
      };
    case 'affinity':
      return {
        message: service.affinitySeconds
          ? `${node} does not keep a client of ${name} with one endpoint, although the Service asks for session affinity.`
          : `${node} keeps each client of ${name} with one endpoint, although the Service has no session affinity.`,
        evidence: [balancerOf(difference.step), service.place],
      };
    case 'shut-out': {
      const {range, client, place} = difference;
      return {
        message: `${name} should admit ${range ? formatPrefix(range) : 'everyone'}, but ${node} shuts out ${range ? client : 'some clients'}.`,
        evidence: [place, service.place],
      };
    }
    case 'set-lacks': {
      const {set, member, model} = difference;
      return {
        message: `The set ${set.name} on ${node} lacks ${member}, for Service ${objectName(service)}, so ${WITHOUT[model.ensures]}.`,
        evidence: [set.place, service.place],
      };
    }
    case 'zero-range':
      return {
        message: `The source range ${difference.range.address}/0 of ${name} is invalid in a set of type hash:ip,port,net, so ${node} does not admit its clients.`,
        fix: 'Write that range as its two halves, such as 0.0.0.0/1 and 128.0.0.0/1. The Service then admits everyone, as it says.',
        evidence: [difference.place, service.place],
      };
  }
}

function wordsOf(drift: Drift): Omit<Claim, 'node'> {
  const {node} = drift;
  switch (drift.kind) {
    case 'left-over': {
      const {protocol, address, port, name, place} = drift.offer;
      return {
        message: `${node} still serves ${placeName(protocol, address, port)}${name ? ` for ${name}` : ''}, but no Service has it.`,
        evidence: [place],
      };
    }
    case 'set-holds':
      return {
        message: `The set ${drift.set.name} on ${node} holds ${drift.member}, which no Service calls for.`,
        evidence: [drift.place],
      };
    case 'set-type':
      return {
        message: `The set ${drift.set.name} on ${node} is of type ${drift.set.type}, which cannot hold entries of kube-proxy's type ${drift.model.type}.`,
        fix: `Drain ${quoted(node)} and reboot it, so that kube-proxy makes the set anew. Its pods move to other nodes.`,
        evidence: [drift.set.place],
      };
    case 'no-services':
      return {
        message: `${node} translates no ${drift.family === 6 ? 'IPv6 ' : ''}Service at all, although other nodes do.${drift.hasNoPod ? ' They have a kube-proxy pod, and it has none.' : ''}`,
        fix: `See that kube-proxy runs on ${quoted(node)}.`,
        evidence: drift.places,
      };
    default:
      return ofFrontend(node, drift);
  }
}

function claimOf(topology: Topology, drift: Drift): Claim {
  const excuses = (drift.excuses ?? []).map(excuse => EXCUSES[excuse]);
  const restsOn = [excuses.length > 0 && {unless: `That is right only if ${excuses.join(', or if ')}.`}];
  const fix = drift.byFlows ? resyncFlows(topology.stateOf(drift.node), drift) : resync(drift.node);
  return {node: drift.node, fix, restsOn, ...wordsOf(drift)};
}

/** What is seen where a request goes to a server that is gone. Any other cause would stop the right server's too. */
const SYMPTOMS = [
  'no-neighbour',
  'port-closed',
  'unanswered',
  'missing-route',
  'lost-in-node',
  'lost-between-nodes',
  'no-tunnel-peer',
  'no-masquerade',
  'routing-loop',
  'ttl-exceeded',
  'cilium-drop',
];

/** A switch has no port for a pod that is gone, and drops what the host would have asked for in vain. */
function endsInSwitch({failure, topology}: Connection): boolean {
  const drop = failure?.fate.kind === 'dropped' ? dropOf(failure.fate.visit.walk) : undefined;
  return (
    drop?.cause === 'flow' &&
    !drop.outer &&
    !topology.podAt(drop.packet.dst) &&
    !drop.verdict.clauses &&
    (drop.verdict.flow?.priority ?? 0) < ACL_OFFSET
  );
}

/** A rule that is out of date chose the server. */
function staleChoice({topology, summary}: Connection, visit: Visit): Claim | undefined {
  const {node, before, changes} = visit;
  const change = changes.find(({side, step}) => side === 'dst' && step);
  if (!change) return undefined;
  const chose = (each: Drift): boolean =>
    each.kind === 'left-over' || (each.kind === 'stale' && endOfStep(each.step) === formatEnd(change.after, 'dst'));
  const found = driftAt(topology, node, summary.protocol, before).find(chose);
  const claim = found && claimOf(topology, found);
  return claim && {...claim, restsOn: [...(claim.restsOn ?? []), !change.isSeen && {way: [visit]}]};
}

export const drift: Definition = {
  code: 'drift',
  inState: inspection => [
    ...[shutOut, endpointDrift, staleServices, ipsetDrift]
      .flatMap(compare => [...compare(inspection)])
      .map(each => claimOf(inspection.topology, each)),
    ...mapDrift(inspection).map(each => claimOfMap(inspection.topology, each)),
  ],

  behindFault: (connection, {code}) =>
    (SYMPTOMS.includes(code) || endsInSwitch(connection)) &&
    connection.failure?.what === 'request' &&
    (connection.opening.visits.map(visit => staleChoice(connection, visit)).find(Boolean) ?? staleSlot(connection)),

  besideFault(connection) {
    const {topology, summary, opening} = connection;
    const [found] = opening.visits
      .filter(({before}) => topology.serviceAt(summary.protocol, before))
      .flatMap(({node, before}) => driftAt(topology, node, summary.protocol, before))
      .filter(({kind}) => kind !== 'affinity');
    return found ? claimOf(topology, found) : mapDriftBeside(connection);
  },
};
