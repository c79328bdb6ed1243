// Unlike ARP, neighbour discovery is IP, and passes the firewalls at both ends.

import type {Address, Ends} from '../../base/address.ts';
import {Icmp6Type, Proto} from '../../base/protocols.ts';
import {isByRules} from '../../dataplane/drops.ts';
import type {Walk} from '../../dataplane/walk.ts';
import {devicesWith, subnetOf} from '../../model/addresses.ts';
import type {Scene} from './scene.ts';

const [QUESTION, ANSWER] = [Icmp6Type.NeighbourSolicitation, Icmp6Type.NeighbourAdvertisement];
/** A router asks from a link-local address, and the first question goes to a group. */
const BY_MULTICAST = {src: 'fe80::1', dst: 'ff02::1:ff00:1'};

/** The walk in which a rule drops the node's question for the address, or the answer. `isAsked` clears the node itself. */
export function blockedDiscovery(scene: Scene, node: string, target: Address, isAsked: boolean): Walk | undefined {
  const {topology} = scene;
  const own = subnetOf(topology.stateOf(node), target);
  if (!own) return undefined;
  const dropped = (
    at: string,
    device: string | null,
    icmpType: number,
    ends: Pick<Ends, 'src' | 'dst'>,
  ): Walk | undefined => {
    const header = {protocol: Proto.Icmp6, ...ends, sport: null, dport: null, icmpType, icmpCode: 0, ttl: 255};
    const [walk] = scene.walks(at, {header, interface: device}, {local: device ? [ends.dst] : []});
    return walk?.ending.kind === 'dropped' && isByRules(walk.ending) ? walk : undefined;
  };
  const question = (at: string, device: string | null): Walk | undefined =>
    !device || dropped(at, device, QUESTION, BY_MULTICAST)
      ? dropped(at, device, QUESTION, {src: own.prefix.address, dst: target})
      : undefined;
  const answer = (at: string, device: string | null): Walk | undefined =>
    dropped(at, device, ANSWER, {src: target, dst: own.prefix.address});
  const holder = topology.ownerOf(target);
  const atHolder = holder
    ? (question(holder, devicesWith(topology.stateOf(holder), target)[0]) ?? answer(holder, null))
    : undefined;
  return atHolder ?? (isAsked ? undefined : (question(node, null) ?? answer(node, own.device.name)));
}
