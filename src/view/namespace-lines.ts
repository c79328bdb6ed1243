// What a timeline and a trace say of a namespace on the way that has no dump.

import type {Visit} from '../analysis/explain/replay.ts';
import type {Walk} from '../dataplane/walk.ts';
import {unseenEnd} from '../findings/unseen-namespace.ts';
import {isBridge} from '../model/devices.ts';
import {machinesOf} from '../model/topology/pod-network.ts';
import {Facing, facingOf, type Topology} from '../model/topology/topology.ts';
import type {StepLine} from './section.ts';

const UNSEEN = {kind: 'left', label: 'no dump'} as const;

/** After a visit: the packet goes on in a namespace that has no dump, and comes back if there is a `next`. */
export function unseenLine({node, walk, hops}: Visit, next?: Visit): StepLine | undefined {
  if (next?.afterUnseen) {
    const last = hops.at(-1);
    const behind = last?.direction === 'out' && !last.tunnel ? `, behind ${last.point.interface}` : '';
    return {...UNSEEN, kind: 'route', node, text: `it passes another namespace of this host${behind}`};
  }
  const end = next ? undefined : unseenEnd(walk);
  return end ? {...UNSEEN, node, text: `it goes on to ${end}`} : undefined;
}

/** For a trace that ends at a veth, where the input has other namespaces or lists the containers. */
export function unseenReceiver(topology: Topology, {node, ending}: Walk): string[] {
  const state = topology.stateOf(node);
  const device = ending.kind === 'sent' && !ending.handover ? ending.interface : undefined;
  if (!device || facingOf(state, device) === Facing.Network || state.interfaces.get(device)?.peer) return [];
  const hasOthers = state.containers || machinesOf(topology.cluster).length < topology.cluster.nodes.size;
  const where = isBridge(state, device) ? `on the bridge ${device}` : `behind ${device}`;
  return hasOthers
    ? [`No dump is known to be of the namespace ${where} of ${node}, which may still drop the packet or pass it on.`]
    : [];
}
