import {stepsOf} from '../../dataplane/steps.ts';
import type {Walk} from '../../dataplane/walk.ts';
import {isOnOwnLink} from '../../model/topology/owners.ts';
import type {Topology} from '../../model/topology/topology.ts';

/** `left`: it goes out of the last node that has dumps. */
export type JourneyOutcome = 'delivered' | 'left' | 'dropped' | 'refused';

export function outcomeOf(topology: Topology, walk: Walk): JourneyOutcome {
  const {ending, header, node} = walk;
  if (ending.kind === 'dropped') return ending.answer ? 'refused' : 'dropped';
  const toOwnPod =
    ending.kind === 'sent' &&
    !ending.envelope &&
    (topology.podHomeOf(header.dst) === node || isOnOwnLink(topology.stateOf(node), header.dst));
  const {route, via} = stepsOf(walk, 'route').at(-1) ?? {};
  const goesToGateway = !!via && route?.prefix.length === 0;
  return ending.kind === 'delivered' || (toOwnPod && !goesToGateway) ? 'delivered' : 'left';
}
