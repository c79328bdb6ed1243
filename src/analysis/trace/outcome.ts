import type {Walk} from '../../dataplane/walk.ts';
import type {Topology} from '../../model/topology/topology.ts';

/** `left`: it goes out of the last node that has dumps. */
export type JourneyOutcome = 'delivered' | 'left' | 'dropped' | 'refused';

export function outcomeOf(topology: Topology, {ending, header, node}: Walk): JourneyOutcome {
  if (ending.kind === 'dropped') return ending.answer ? 'refused' : 'dropped';
  const toOwnPod = ending.kind === 'sent' && !ending.envelope && topology.podHomeOf(header.dst) === node;
  return ending.kind === 'delivered' || toOwnPod ? 'delivered' : 'left';
}
