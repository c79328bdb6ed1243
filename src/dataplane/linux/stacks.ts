import {groupBy, memo} from '../../base/maps.ts';
import {subnetOf} from '../../model/addresses.ts';
import {isBridge} from '../../model/devices.ts';
import type {Interface, NodeState} from '../../model/node.ts';
import {longestMatch} from '../../model/route-table.ts';
import {assume, guess, type Run, tap} from '../engine/run.ts';
import type {Premise} from '../premises.ts';
import {vrfOf} from './vrf.ts';

// Devices that stand on others: a VLAN on its parent, a bond on its ports.

/** Without `-d` the kind is not shown, and only a VLAN is named after its parent. */
const isVlan = ({kind, name, parent}: Interface): boolean =>
  kind ? kind === 'vlan' : !!parent && (name.startsWith(`${parent}.`) || name.startsWith('vlan'));

const vlansOf = memo((node: NodeState) => groupBy([...node.interfaces.values()].filter(isVlan), ({parent}) => parent));

export const vlansOn = (node: NodeState, device: string): Interface[] => vlansOf(node).get(device) ?? [];

export const portsOf = memo((node: NodeState) => groupBy([...node.interfaces.values()], ({master}) => master));

/** The tag of a frame is not followed. The way back to its sender tells the VLAN, unless captures show another. */
export function vlanOf(run: Run, device: string): string | undefined {
  const {node, header} = run;
  const vlans = vlansOf(node).get(device);
  if (!vlans) return undefined;
  const back = subnetOf(node, header.src)?.device.name ?? longestMatch(node, 'main', header.src)?.nextHops[0]?.device;
  const leadsBack = ({name, master}: Interface): boolean => back !== undefined && (name === back || master === back);
  const own = node.interfaces.get(device);
  if (own && leadsBack(own)) return undefined;
  const tagged = ({name}: Interface): Premise => ({about: 'vlan-tag', device, vlan: name});
  const usual = vlans.find(leadsBack);
  if (usual) assume(run, tagged(usual));
  return (usual ?? vlans.find(vlan => guess(run, tagged(vlan), {key: `VLAN ${device}`, usually: false})))?.name;
}

/** The device that takes all frames of this one for its own, unless that is a bridge or a VRF. */
export function bondOf(node: NodeState, device: string): string | undefined {
  const master = node.interfaces.get(device)?.master;
  return isBridge(node, master) || vrfOf(node, master) === master ? undefined : master;
}

/** A capture further down may see the frame too: on one port of a bond, and if its filter admits the tag. */
export function tapBeneath(run: Run, device: string | undefined): void {
  const beneath = new Set([run.node.interfaces.get(device ?? '')]);
  for (const upper of beneath) {
    if (!upper) continue;
    if (upper.name !== device) tap(run, upper.name, 'out', true);
    if (isVlan(upper)) beneath.add(run.node.interfaces.get(upper.parent ?? ''));
    else if (upper.kind === 'bond' || upper.kind === 'team')
      for (const port of portsOf(run.node).get(upper.name) ?? []) beneath.add(port);
  }
}
