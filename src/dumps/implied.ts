import {impliesPrograms, usualKind} from '../model/devices.ts';
import type {Interface, NodeState} from '../model/node.ts';
import {addAgentsAddresses} from './cilium/addresses.ts';
import {interfaceOf} from './dialect.ts';

/** Fills in what no dump states but some imply. */
export function addImpliedFacts(node: NodeState): void {
  addAgentsAddresses(node);
  for (const {nextHops, place} of node.routes ?? []) {
    for (const {device} of nextHops) if (device) interfaceOf(node, device, place);
  }
  for (const {master, place} of node.interfaces.values()) {
    if (!master) continue;
    const owner = interfaceOf(node, master, place);
    owner.kind ??= kindOfMaster(owner);
  }
  for (const device of node.interfaces.values()) {
    device.kind ??= device.tunnel?.kind ?? usualKind(device.name);
    if (device.kind === 'vxlan' || device.kind === 'ipip') device.tunnel ??= {kind: device.kind};
    if (impliesPrograms(device.name)) node.programs.push({place: device.place});
  }
}

function kindOfMaster({name}: Interface): string {
  return usualKind(name) ?? /^(bond|team|vrf)/.exec(name)?.[1] ?? 'bridge';
}
