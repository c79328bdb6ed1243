import type {Connection} from '../../analysis/explain/connection.ts';
import {formatEnd} from '../../base/address.ts';
import type {Place} from '../../base/problem.ts';
import {type Drop, isByRules} from '../../dataplane/drops.ts';
import {answersAsAnother} from '../../dataplane/journey.ts';
import {stepsOf} from '../../dataplane/steps.ts';
import type {Walk} from '../../dataplane/walk.ts';
import {objectName} from '../../model/cluster.ts';
import {endpointsUsed} from '../../model/frontends.ts';
import {bridgesWithoutFlows} from '../../model/openflow/services.ts';
import {vipAt} from '../../model/ovn/origin.ts';
import type {Topology} from '../../model/topology/topology.ts';
import {LOCAL_FIX, readyFix} from '../advice/backends.ts';
import {noBackend, noBackendClause} from '../cilium/no-backend.ts';
import {refusedUnmapped} from '../cilium/unmapped.ts';
import {dropClaim, serviceDropped, serviceLabel} from '../claims.ts';
import type {Claim, Definition} from '../definition.ts';
import {writerOf} from '../switch/flow-words.ts';
import {isAtBalancer} from '../switch/lineage.ts';

/** How kube-proxy labels the rule, the rule that sets the drop mark, or the map, for a Service without endpoints. */
const LABEL = /(?:([\w.-]+\/[\w.-]+)\S* )?has no (local )?endpoints|@no-endpoint-/;

/** What kube-proxy says of the Service, in a rule on the way to the drop. */
export function labelOf({via, markedBy}: Drop): {place: Place; service?: string; isLocal: boolean} | undefined {
  for (const {rule} of [...via, ...markedBy]) {
    const label = LABEL.exec(rule.text);
    if (label) return {place: rule.place, service: label[1], isLocal: !!label[2]};
  }
  return undefined;
}

const clause = ({service}: Drop<'ipvs-no-server'>): string =>
  `the IPVS service ${serviceLabel(service)} has ${service.servers.length > 0 ? 'only real servers of weight 0' : 'no real server'}`;

/** IPVS mode may send a Local Service's traffic to another node's pod, and does not masquerade it. */
function fallback(topology: Topology, walk: Walk): Claim | undefined {
  const [step, ...others] = stepsOf(walk, 'nat');
  const frontend =
    step?.service && others.length === 0 ? topology.serviceAt(step.before.protocol, step.before) : undefined;
  if (!frontend || endpointsUsed(frontend, {node: walk.node})?.lacks !== 'local') return undefined;
  return {
    node: walk.node,
    message: `Service ${objectName(frontend.service)} has a Local traffic policy and no endpoint on ${walk.node}. IPVS sends the packet on to ${walk.header.dst} with the client's own address, so the answer does not come back through this node.`,
    restsOn: [{way: [{walk}]}],
    fix: LOCAL_FIX,
    evidence: [step.service?.place, step.place, frontend.service.place],
  };
}

/** The controller of a switch answers for such a Service, just as a closed port would. */
function byUnseenFlows({topology, summary, original, final, opening: {visits}}: Connection): Claim | undefined {
  const [frontend, node] = [topology.serviceAt(summary.protocol, original), visits.at(0)?.node];
  const isUnseen = node && bridgesWithoutFlows(topology.stateOf(node));
  if (!frontend || !node || !isUnseen || final.dst !== original.dst || endpointsUsed(frontend, {node})?.lacks !== 'any')
    return undefined;
  return {
    node,
    message: `Service ${objectName(frontend.service)} (${formatEnd(original, 'dst')}) has no ready endpoint, and the packet is refused.`,
    restsOn: [{unless: 'Only the flows would show what refuses it.'}],
    fix: readyFix(frontend.service),
    evidence: [frontend.service.place],
  };
}

export const noEndpoints: Definition = {
  code: 'no-endpoints',
  isAboutTarget: true,
  supersedes: ['rule-drop'],
  drops: {'ipvs-no-server': {clause}, 'cilium-no-backend': {clause: noBackendClause}},

  ofDrop(dropped) {
    const {walk, drop, state} = dropped;
    if (drop.cause === 'cilium-no-backend') return noBackend(dropped, drop);
    const isByIpvs = drop.cause === 'ipvs-no-server';
    const isByFlow = drop.cause === 'flow' && isAtBalancer(state, drop);
    if (!isByIpvs && !isByFlow && !isByRules(drop)) return undefined;
    const [frontend, label] = [serviceDropped(dropped), labelOf(drop)];
    const use = frontend && endpointsUsed(frontend, {node: walk.node});
    if (!use?.lacks && !label && !isByIpvs && !isByFlow) return undefined;
    const vip = isByFlow ? vipAt(state, walk.header, drop.evidence[0]) : undefined;
    const name = frontend ? objectName(frontend.service) : (label?.service ?? vip?.ids?.get('k8s.ovn.org/owner'));
    const target = formatEnd(walk.header, 'dst');
    if (isByFlow && !name)
      return dropClaim(
        dropped,
        `The load balancer at ${target} has no live backend, so Open vSwitch on ${walk.node} ${drop.answer ? 'refuses' : 'drops'} the packet.`,
        "Give it a backend that passes its health checks. If it is a Service's, that is a ready pod which the selector matches.",
      );
    const service = name ? `Service ${name} (${target})` : `The Service at ${target}`;
    const effect = `${walk.node} ${drop.answer ? 'refuses' : 'drops'} the packet${isByIpvs ? `: ${clause(drop)}` : ''}`;
    const because = (lack: string, fix: string): Claim => {
      const claim = dropClaim(dropped, `${service} ${lack}, so ${effect}.`, fix);
      return vip ? {...claim, evidence: [...(claim.evidence ?? []), vip.place]} : claim;
    };
    if (use?.lacks === 'local' || label?.isLocal)
      return because('has a Local traffic policy and no endpoint on this node', LOCAL_FIX);
    if (use?.hasSome)
      return because(
        `has endpoints, but the node's ${isByFlow ? 'flows' : 'rules'} know of none`,
        `Look at the log of ${isByFlow ? writerOf(state) : 'kube-proxy'} on ${walk.node}; \`hopline check\` lists all that is out of date.`,
      );
    return because('has no ready endpoint', readyFix(frontend?.service));
  },

  ofFailure({fate}, connection) {
    const {topology, opening, outcome} = connection;
    if (outcome === 'refused')
      return byUnseenFlows(connection) || (fate.kind !== 'dropped' && refusedUnmapped(connection));
    return (
      outcome === 'lost' && opening.visits.map(({walk, agrees}) => agrees && fallback(topology, walk)).find(Boolean)
    );
  },

  ofJourney: ({topology, journey, request}) =>
    request && answersAsAnother(request, journey) && fallback(topology, request.visits[0].walk),
};
