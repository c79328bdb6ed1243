import {bareNetworksOf} from '../../analysis/check/bare-networks.ts';
import type {Connection, Failure} from '../../analysis/explain/connection.ts';
import {isOnTunnelDevice} from '../../analysis/explain/sender.ts';
import type {Ends} from '../../base/address.ts';
import {groupBy} from '../../base/maps.ts';
import {isPrivate} from '../../base/private-ranges.ts';
import {listOf} from '../../base/words.ts';
import {lastWalkOf} from '../../dataplane/journey.ts';
import {headerAfter, routingOf, stepsOf} from '../../dataplane/steps.ts';
import type {RuleStep, Walk} from '../../dataplane/walk.ts';
import type {Engine} from '../../model/containers.ts';
import type {NodeState} from '../../model/node.ts';
import {containerAt, networkAt} from '../../model/topology/containers.ts';
import {Facing, type Topology} from '../../model/topology/topology.ts';
import {ENGINE_NAMES, RESTORE_RULES} from '../advice/containers.ts';
import {isWithoutKubernetes} from '../advice/owners.ts';
import {masqueradeByFirewalld} from '../advice/terms/firewalld.ts';
import {pointName, silenceAfter} from '../claims.ts';
import type {Claim, Definition} from '../definition.ts';
import {isSwitched, translateInSwitch} from '../switch/advice.ts';

const goesOutside = (topology: Topology, protocol: number, ends: Ends): boolean =>
  !topology.homeOf(ends.dst) && !topology.machineAt(ends.src) && !topology.serviceAt(protocol, ends);

const endsChain = ({hook, verdict}: RuleStep): boolean =>
  hook === 'POSTROUTING' && (verdict?.kind === 'accept' || verdict?.kind === 'return');

const restoreMasquerade = (engine: Engine): string =>
  `${ENGINE_NAMES[engine]} writes that rule, unless it is told to leave the firewall alone, so something has removed it and may again. ${RESTORE_RULES[engine]}`;

function fixOf(state: NodeState, walk: Walk, isPlain: boolean): string {
  const {src} = walk.header;
  if (isSwitched(state, walk)) return translateInSwitch(state);
  const network = networkAt(state, src);
  if (network?.masquerades) return restoreMasquerade(network.engine);
  return (
    (isPlain && masqueradeByFirewalld(walk)) ||
    `Give the outside network a route to ${isPlain ? "the client's" : 'the pod'} range, or have ${state.name} masquerade it. If Docker, firewalld or a network plugin should, turn that on in its settings and reload it, which restores its own rule.`
  );
}

function claimsOfNetworks(node: NodeState): Claim[] {
  return [...groupBy(bareNetworksOf(node), ({network}) => network.engine)].map(([engine, bare]) => ({
    node: node.name,
    message: `Nothing masquerades ${ENGINE_NAMES[engine]}'s network${bare.length > 1 ? 's' : ''} ${listOf(bare.map(({network}) => `"${network.name}"`))}, so containers there reach other hosts with their own address, such as ${bare[0].walk.header.src}.`,
    restsOn: [
      {way: bare},
      {unless: `That is harmless only if the network beyond routes those addresses back to ${node.name}.`},
    ],
    fix: restoreMasquerade(engine),
    evidence: bare.map(({network}) => network.place),
  }));
}

/** The request left the cluster with a pod's address, and nothing came back. */
export function unmasqueraded(failure: Failure, connection: Connection): Claim | undefined {
  const {what, fate, last, replay} = failure;
  const {topology, refusal} = connection;
  const {node, after, walk} = fate.visit;
  const leavesBare = fate.kind === 'left' && !last.tunnel && !isOnTunnelDevice(topology, last);
  if (what !== 'request' || refusal || !leavesBare || !goesOutside(topology, last.protocol, after)) return undefined;
  const [first] = replay.hops;
  const home = topology.podHomeOf(after.src);
  const isFromPod =
    home === node ||
    (first.src === after.src && first.direction === 'in' && topology.facing(first.point) !== Facing.Network);
  // With no pod range in the dumps, nothing says that a private destination is not another pod or a Service.
  if (!isFromPod || !(home || (isPrivate(after.src) && !isPrivate(after.dst)))) return undefined;
  const rule = stepsOf(walk, 'rule').findLast(endsChain);
  const isSeen = last.direction === 'out';
  const isPlain = isWithoutKubernetes(topology.cluster);
  const container = containerAt(topology.cluster, after.src, node)?.container;
  const whose = container ? `container ${container.name}'s` : isPlain ? "the client's" : "the pod's";
  return {
    node,
    message: `The request leaves${isPlain ? '' : ' the cluster'}${isSeen ? ` at ${pointName(last)}` : ''} with ${whose} own address ${after.src}, and nothing comes back. Nothing masquerades it${rule ? `: it leaves ${rule.chains.join(' › ')} by ${rule.verdict?.kind.toUpperCase()} first` : ''}, and ${after.dst} is unlikely to have a route ${isPlain ? 'back' : 'to pods'}.`,
    restsOn: [
      silenceAfter(failure, connection),
      !isSeen && {unless: `No capture shows it leaving ${node}.`},
      isPlain && {unless: `That holds unless the network beyond routes ${after.src} back to ${node}.`},
      !isPlain &&
        topology.cluster.objects.nodes.length === 0 && {
          unless: `That holds unless ${after.dst} is a pod of another node, which \`kubectl get nodes -o json\` would tell.`,
        },
    ],
    fix: fixOf(topology.stateOf(node), walk, isPlain),
    evidence: [rule?.rule.place],
  };
}

export const noMasquerade: Definition = {
  code: 'no-masquerade',
  ofFailure: unmasqueraded,
  inState: ({cluster}) => [...cluster.nodes.values()].flatMap(claimsOfNetworks),

  ofJourney({topology, journey, request}) {
    const walk = lastWalkOf(journey);
    const [header, route] = [headerAfter(walk), routingOf(walk)?.route];
    const leavesBare = walk.ending.kind === 'sent' && !walk.ending.envelope && route;
    if (request || !leavesBare || !topology.podHomeOf(header.src) || !goesOutside(topology, header.protocol, header))
      return undefined;
    const guest = isWithoutKubernetes(topology.cluster) ? 'container' : 'pod';
    return {
      node: walk.node,
      isNote: true,
      message: `The packet leaves ${walk.node} with the ${guest}'s address ${header.src}.`,
      restsOn: [{unless: `An answer needs a route from ${header.dst} to the ${guest}s.`}],
      evidence: [route.place],
    };
  },
};
