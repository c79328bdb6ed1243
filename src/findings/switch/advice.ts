// What other findings say where Open vSwitch has the packet, and the host's routes and rules have no say.

import {isOpaque} from '../../dataplane/premises.ts';
import {routingOf, stepsOf} from '../../dataplane/steps.ts';
import type {Walk} from '../../dataplane/walk.ts';
import type {NodeState} from '../../model/node.ts';
import {bridgesWithoutFlows} from '../../model/openflow/services.ts';
import {controllerOf} from '../../model/ovn/owners.ts';
import {type Command, quoted, sh} from '../advice/command.ts';

/** The commands that would print what the node's switch lacks most. Empty if it has no switch. */
export function lackingFlows(node: NodeState): Command[] {
  const bridges = bridgesWithoutFlows(node);
  if (!bridges) return [];
  const hasPorts = [...(node.ovs?.ports.values() ?? [])].some(({number}) => number !== undefined);
  const names = bridges.length > 0 ? bridges : [controllerOf(node) ? 'br-int' : 'BRIDGE'];
  return [
    ...names.flatMap(name => ['dump-flows', 'dump-groups'].map(verb => sh`ovs-ofctl -O OpenFlow15 ${verb} ${name}`)),
    ...(bridges.length > 0 ? [] : [sh`ovs-vsctl show`]),
    ...(hasPorts ? [] : [sh`ovs-vsctl list interface`]),
  ];
}

/** The switch alone has the packet, or may have. */
export const isSwitched = (node: NodeState, walk: Walk): boolean =>
  bridgesWithoutFlows(node) ? walk.assumptions.some(isOpaque) : stepsOf(walk, 'lookup').length > 0 && !routingOf(walk);

export function saveFlows(node: NodeState): string | undefined {
  const commands = lackingFlows(node);
  return commands.length > 0
    ? `Open vSwitch forwards on ${quoted(node.name)}, and its flows are in no dump. Add ${commands.join(', ')} from there.`
    : undefined;
}

export const lookInSwitch = (node: NodeState): string =>
  saveFlows(node) ??
  `See that the flows are from ${quoted(node.name)} and from that time. Then look there at what the datapath really does (${sh`ovs-appctl dpctl/dump-flows`}), at its drop counters (${sh`ovs-appctl coverage/show`}) and at the ports' (${sh`ovs-ofctl dump-ports BRIDGE`}).`;

export const translateInSwitch = (node: NodeState): string =>
  saveFlows(node) ??
  `Give the outside network a route to the client's range, or ${controllerOf(node) === 'OVN' ? `see why the gateway router has no snat for it (${sh`ovn-nbctl lr-nat-list ROUTER`})` : `have the flows on ${quoted(node.name)} translate its source`}.`;
