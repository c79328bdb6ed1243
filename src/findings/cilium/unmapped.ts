// A packet that ends on a node which runs Cilium, and whose maps the input lacks.

import type {Connection, Failure} from '../../analysis/explain/connection.ts';
import {formatEnd} from '../../base/address.ts';
import {isIcmp} from '../../base/protocols.ts';
import {listOf} from '../../base/words.ts';
import {runsCilium} from '../../model/cilium/role.ts';
import {objectName} from '../../model/cluster.ts';
import {endpointsUsed} from '../../model/frontends.ts';
import {admits, policiesSelecting} from '../../model/network-policy.ts';
import {Facing, type Topology} from '../../model/topology/topology.ts';
import {LOCAL_FIX, readyFix} from '../advice/backends.ts';
import {packetName, pointName} from '../claims.ts';
import type {Claim} from '../definition.ts';
import {AGENT_DUMPS, inAgent, lackingMaps, watchDrops} from './agent.ts';

/** Its last sighting is on the way into such a node, so the model's way on from there is only the kernel's. */
export const endsUnmapped = (topology: Topology, {fate, last}: Failure): boolean =>
  fate.opaque.length > 0 &&
  last.direction !== 'out' &&
  last.point.node === fate.visit.node &&
  lackingMaps(topology.stateOf(fate.visit.node)).length > 0;

export const saveMaps = (topology: Topology, node: string): string =>
  `Add the output of ${lackingMaps(topology.stateOf(node)).join(', ')} ${inAgent(node)}, or a sysdump. ${watchDrops(node)}`;

const lastSeen = (failure: Failure): string =>
  `The ${packetName(failure)} is last seen at ${pointName(failure.last)}, where Cilium takes it`;

export const lostUnmapped = (topology: Topology, failure: Failure): Claim => ({
  node: failure.fate.visit.node,
  tells: 'place',
  message: `${lastSeen(failure)}.`,
  fix: saveMaps(topology, failure.fate.visit.node),
});

/** The NetworkPolicy objects isolate a pod of that node, and none admits the request. */
export function isolatedUnmapped(topology: Topology, failure: Failure): Claim | undefined {
  const {what, last, fate} = failure;
  if (what !== 'request' || !endsUnmapped(topology, failure)) return undefined;
  const [{node}, {objects}] = [fate.visit, topology.cluster];
  const [client, server] = [last.src, last.dst].map(address => ({address, pod: topology.podAt(address)}));
  // Policy applies after the translation of a Service, which is not known.
  if (topology.serviceAt(last.protocol, last) || topology.ownerOf(last.src) === node) return undefined;
  const flow = {protocol: last.protocol, port: last.dport, client, server};
  const isFromPod = topology.facing(last.point) === Facing.Pod;
  for (const [direction, pod] of [
    ['egress', isFromPod ? client.pod : undefined],
    ['ingress', server.pod],
  ] as const) {
    const policies = (pod?.node === node && policiesSelecting(objects, pod, direction)) || [];
    if (pod && policies.length > 0 && policies.every(policy => admits(objects, policy, direction, flow) === false))
      return {
        node,
        tells: 'guess',
        message: `${lastSeen(failure)}, and no NetworkPolicy that selects pod ${objectName(pod)} admits this ${direction} (${listOf(policies.map(objectName))}).`,
        restsOn: [{unless: 'A CiliumNetworkPolicy may admit it.'}],
        fix: saveMaps(topology, node),
        evidence: policies.map(({place}) => place),
      };
  }
  return undefined;
}

/** Such a node answers with an ICMP error for a Service that the objects show to have no endpoint for it. */
export function refusedUnmapped({topology, summary, original, refusal}: Connection): Claim | undefined {
  const [sent] = refusal ?? [];
  if (!sent || !isIcmp(sent.protocol) || sent.direction !== 'out' || sent.src !== original.dst) return undefined;
  const state = topology.stateOf(sent.point.node);
  const frontend = runsCilium(state) && !state.cilium?.lb ? topology.serviceAt(summary.protocol, original) : undefined;
  const lacks = frontend && endpointsUsed(frontend, {node: state.name})?.lacks;
  if (!frontend || !lacks) return undefined;
  const lack = lacks === 'local' ? 'a Local traffic policy and no endpoint on this node' : 'no ready endpoint';
  return {
    node: state.name,
    message: `Service ${objectName(frontend.service)} (${formatEnd(original, 'dst')}) has ${lack}, and ${state.name} refuses the packet.`,
    restsOn: [{unless: `${AGENT_DUMPS.lb[0]} there would show whether Cilium does that.`}],
    fix: lacks === 'local' ? LOCAL_FIX : readyFix(frontend.service),
    evidence: [frontend.service.place],
  };
}
