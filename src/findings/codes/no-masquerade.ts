import type {Connection, Failure} from '../../analysis/explain/connection.ts';
import {isOnTunnelDevice} from '../../analysis/explain/sender.ts';
import type {Ends} from '../../base/address.ts';
import {isPrivate} from '../../base/private-ranges.ts';
import {lastWalkOf} from '../../dataplane/journey.ts';
import {headerAfter, routingOf, stepsOf} from '../../dataplane/steps.ts';
import type {RuleStep} from '../../dataplane/walk.ts';
import {Facing, type Topology} from '../../model/topology/topology.ts';
import {pointName, silenceAfter} from '../claims.ts';
import type {Claim, Definition} from '../definition.ts';

const goesOutside = (topology: Topology, protocol: number, ends: Ends): boolean =>
  !topology.homeOf(ends.dst) && !topology.ownerOf(ends.src) && !topology.serviceAt(protocol, ends);

const endsChain = ({hook, verdict}: RuleStep): boolean =>
  hook === 'POSTROUTING' && (verdict?.kind === 'accept' || verdict?.kind === 'return');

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
  return {
    node,
    message: `The request leaves the cluster${isSeen ? ` at ${pointName(last)}` : ''} with the pod's own address ${after.src}, and nothing comes back. Nothing masquerades it${rule ? `: it leaves ${rule.chains.join(' › ')} by ${rule.verdict?.kind.toUpperCase()} first` : ''}, and ${after.dst} is unlikely to have a route to pods.`,
    restsOn: [
      silenceAfter(failure, connection),
      !isSeen && {unless: `No capture shows it leaving ${node}.`},
      topology.cluster.objects.nodes.length === 0 && {
        unless: `That holds unless ${after.dst} is a pod of another node, which \`kubectl get nodes -o json\` would tell.`,
      },
    ],
    fix: `Give the outside network a route to the pod range, or have ${node} masquerade it. If Docker, firewalld or a network plugin should, turn that on in its settings and reload it, which restores its own rule.`,
    evidence: [rule?.rule.place],
  };
}

export const noMasquerade: Definition = {
  code: 'no-masquerade',
  ofFailure: unmasqueraded,

  ofJourney({topology, journey, request}) {
    const walk = lastWalkOf(journey);
    const [header, route] = [headerAfter(walk), routingOf(walk)?.route];
    const leavesBare = walk.ending.kind === 'sent' && !walk.ending.envelope && route;
    if (request || !leavesBare || !topology.podHomeOf(header.src) || !goesOutside(topology, header.protocol, header))
      return undefined;
    return {
      node: walk.node,
      isNote: true,
      message: `The packet leaves ${walk.node} with the pod's address ${header.src}.`,
      restsOn: [{unless: `An answer needs a route from ${header.dst} to the pods.`}],
      evidence: [route.place],
    };
  },
};
