import type {Address, Family} from '../base/address.ts';
import {memo} from '../base/maps.ts';
import {interfaceTowards} from '../model/addresses.ts';
import type {NodeState} from '../model/node.ts';
import {cilium} from './cilium/plane.ts';
import {xfrm} from './cipher/policies.ts';
import {arrange, type DataPlane, type Stages} from './engine/stages.ts';
import {ipvs} from './ipvs/ipvs.ts';
import {linux} from './linux/links.ts';
import {netfilter} from './netfilter/plane.ts';
import {opaque} from './opaque.ts';
import {openVSwitch} from './ovs/plane.ts';

const MODELLED: readonly DataPlane[] = [linux, netfilter, ipvs, xfrm, cilium, openVSwitch];
const OPAQUE = opaque(MODELLED);
const PLANES = [...MODELLED, OPAQUE];

/** The node has a device or program that no plane claims. */
export const hasUnmodelled = (node: NodeState): boolean => OPAQUE.stages(node, 4, false).length > 0;

/** The device by which packets from an address should come in. */
export const entranceOf = (node: NodeState, src: Address, routed = interfaceTowards(node, src)): string | undefined =>
  MODELLED.map(plane => plane.entrance?.(node, src, routed)).find(Boolean) ?? routed;

export const readsFrames = memo((node: NodeState): boolean => MODELLED.some(plane => plane.readsFrames?.(node)));

/** A capture on the device may show only what comes in by it. */
export const isBypassed = (node: NodeState, device: string): boolean =>
  MODELLED.some(plane => plane.bypasses?.(node, device));

const arrangedFor = memo((_node: NodeState) => new Map<number, Stages>());

export function stagesOf(node: NodeState, family: Family, unfiltered: boolean): Stages {
  const [known, key] = [arrangedFor(node), 2 * family + Number(unfiltered)];
  if (!known.has(key)) known.set(key, arrange(PLANES.flatMap(plane => plane.stages(node, family, unfiltered))));
  return known.get(key) as Stages;
}
