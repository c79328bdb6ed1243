import type {Sighting} from '../../correlate/sighting.ts';
import {stepsOf} from '../../dataplane/steps.ts';
import type {Walk} from '../../dataplane/walk.ts';
import {hasAddress} from '../../model/addresses.ts';
import type {Topology} from '../../model/topology/topology.ts';
import {packetName} from '../claims.ts';
import type {Claim, Definition} from '../definition.ts';

/** `hops` are the packet's, as far as captures show it. */
function misdirected(topology: Topology, walk: Walk, what: string, hops: readonly Sighting[]): Claim | undefined {
  const {node} = walk;
  const [step] = stepsOf(walk, 'encapsulate');
  const sent = hops.find(hop => hop.point.node === node && hop.tunnel && hop.direction === 'out');
  const peer = sent?.tunnel?.dst ?? step?.envelope.outer.dst;
  const home = topology.podHomeOf(walk.header.dst);
  if (!step || !peer || !home || home === node || hops.some(hop => hop.point.node === home)) return undefined;
  const [isOwn, isHomes] = [node, home].map(name => hasAddress(topology.stateOf(name), peer));
  // Another node may be a gateway to the pod's.
  const isNobodys = topology.stateOf(home).allAddressesKnown && !isHomes && !topology.ownerOf(peer);
  if (!isOwn && !(isNobodys && hops.length > 0)) return undefined;
  const why = isOwn
    ? `That is an address of ${node} itself${isHomes ? `, which ${home} has too` : ''}, so the packet never leaves.`
    : `${home} has no such address, and no capture there shows the packet.`;
  return {
    node,
    message: `${step.device} on ${node} sends the ${what} for ${walk.header.dst}, a pod address of ${home}, to the tunnel endpoint ${peer}. ${why}`,
    restsOn: [!isOwn && {unless: `Unless the network translates ${peer} to ${home}, the tunnel leads elsewhere.`}],
    fix: "Tell the network plugin which interface the nodes reach each other by (flannel's --iface, Calico's IP_AUTODETECTION_METHOD, kubelet's --node-ip), and restart it. Traffic between nodes may pause meanwhile.",
    evidence: step.evidence,
  };
}

export const wrongTunnelEndpoint: Definition = {
  code: 'wrong-tunnel-endpoint',
  supersedes: ['wrong-mac'],
  ofDrop: ({topology, walk, drop}) => drop.cause === 'wrong-mac' && misdirected(topology, walk, 'packet', []),
  ofFailure(failure, {topology}) {
    const {hops, visits} = failure.replay;
    const visit = visits.find(({walk}) => stepsOf(walk, 'encapsulate').length > 0);
    const isKnown = visit && !visit.undecided && failure.what !== 'data';
    return isKnown && misdirected(topology, visit.walk, packetName(failure), hops);
  },
};
