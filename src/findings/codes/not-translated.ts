import {formatEnd} from '../../base/address.ts';
import {lastWalkOf} from '../../dataplane/journey.ts';
import {type Assumption, isOpaque} from '../../dataplane/premises.ts';
import {routingOf, setsMark, stepsOf} from '../../dataplane/steps.ts';
import {runsCilium} from '../../model/cilium/role.ts';
import {objectName} from '../../model/cluster.ts';
import {AGENT_DUMPS, inAgent, lackingMaps} from '../cilium/agent.ts';
import type {Definition} from '../definition.ts';

/** Open vSwitch has the packet, and what its flows do with a Service is not known. */
const isInSwitch = ({premise}: Assumption): boolean =>
  premise.about === 'unclaimed-device'
    ? premise.kind === 'openvswitch'
    : ['switch-lacks', 'some-flows'].includes(premise.about);

export const notTranslated: Definition = {
  code: 'not-translated',

  /** Only what left by a route is judged: with nothing but rules, the next node may be the one that translates. */
  ofJourney({topology, journey, request}) {
    const walk = lastWalkOf(journey);
    const route = walk.ending.kind === 'sent' && !request ? routingOf(walk)?.route : undefined;
    const isByFlows =
      walk.ending.kind === 'sent' &&
      !request &&
      !walk.ending.envelope &&
      stepsOf(walk, 'lookup').length > 0 &&
      !walk.assumptions.some(isOpaque);
    const frontend = route || isByFlows ? topology.serviceAt(walk.header.protocol, walk.header) : undefined;
    if (!frontend || walk.assumptions.some(isInSwitch) || frontend.as === 'NodePort' || frontend.as === 'external IP')
      return undefined;
    const {as, service} = frontend;
    const state = topology.stateOf(walk.node);
    if (runsCilium(state) && !state.cilium?.lb?.whole && !state.cilium?.services?.whole)
      return {
        node: walk.node,
        isNote: true,
        message: `Cilium on ${walk.node} would translate ${formatEnd(walk.header, 'dst')}, but no dump shows to what, so this is not the packet's real way.`,
        fix: `Add the output of ${[...new Set([AGENT_DUMPS.lb[0], ...lackingMaps(state)])].join(', ')} ${inAgent(walk.node)}, or a sysdump.`,
      };
    const mayBeProxied = as === 'LoadBalancer' && service.hidden.includes('ipMode');
    return {
      node: walk.node,
      isNote: as !== 'ClusterIP' || !!service.ignoredFor,
      message: `No ${isByFlows ? 'flow or rule' : state.cilium ? 'map or rule' : 'rule'} on ${walk.node} translates ${formatEnd(walk.header, 'dst')}, the ${as} address of Service ${objectName(service)}, so the packet leaves the node still addressed to it.`,
      restsOn: [{unless: 'Something that no dump shows may translate it.'}],
      fix: service.ignoredFor
        ? `The Service's label service.kubernetes.io/${service.ignoredFor === 'headless' ? '' : 'service-'}${service.ignoredFor} keeps kube-proxy from serving it. If another proxy should, look at that one.`
        : `See whether the source ranges admit the client; \`hopline check\` tells if the rules are out of date.${mayBeProxied ? ' A load balancer of ipMode Proxy rightly has no rule.' : ''}`,
      evidence: [route?.place, stepsOf(walk, 'rule').findLast(setsMark)?.rule.place],
    };
  },
};
