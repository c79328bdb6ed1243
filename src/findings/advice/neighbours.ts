// Why an address may not answer ARP or neighbour discovery, as far as the dumps of both ends tell.

import {blockedDiscovery} from '../../analysis/explain/discovery.ts';
import type {Scene} from '../../analysis/explain/scene.ts';
import {type Address, familyOf, formatPrefix, inRange} from '../../base/address.ts';
import type {Drop} from '../../dataplane/drops.ts';
import {routingOf} from '../../dataplane/steps.ts';
import type {Walk} from '../../dataplane/walk.ts';
import {subnetOf} from '../../model/addresses.ts';
import type {Claim} from '../definition.ts';
import {admitDiscovery} from './admit.ts';
import {quoted, sh} from './command.ts';

export type Reason = {readonly told: string; readonly fix: string; readonly evidence: NonNullable<Claim['evidence']>};

function byFirewall(scene: Scene, {node}: Walk, address: Address, isAsked: boolean): Reason | undefined {
  const walk = familyOf(address) === 6 ? blockedDiscovery(scene, node, address, isAsked) : undefined;
  if (!walk) return undefined;
  const {evidence, restsOn} = walk.ending as Drop;
  return {
    told: `The firewall of ${walk.node} ${restsOn.length > 0 ? 'may drop' : 'drops'} neighbour discovery, which is ICMPv6.`,
    fix: admitDiscovery(walk),
    evidence,
  };
}

function byHolder({topology}: Scene, walk: Walk, address: Address): Reason | undefined {
  const holder = topology.ownerOf(address);
  const own = subnetOf(topology.stateOf(walk.node), address);
  if (!holder || !own) return undefined;
  const [held] = [...topology.stateOf(holder).interfaces.values()].flatMap(({name, addresses}) =>
    addresses.flatMap(each => (each.prefix.address === address ? {...each, name} : [])),
  );
  if (!held) return undefined;
  const told = `${holder} has that address, as ${address}/${held.prefix.length} on ${held.name}.`;
  const isLinkOfItsOwn = held.name !== 'lo' && held.prefix.length > own.prefix.length;
  if (isLinkOfItsOwn && !inRange(held.prefix, own.prefix.address))
    return {
      told: `${told} ${walk.node} takes it for a neighbour, by its wider ${formatPrefix(own.prefix)} on ${own.device.name}.`,
      fix: `If a router lies between the two, correct that netmask on ${quoted(walk.node)}.`,
      evidence: [routingOf(walk)?.route?.place, held.place],
    };
  const mayIgnore =
    familyOf(address) === 4 && subnetOf(topology.stateOf(holder), own.prefix.address)?.device.name !== held.name;
  return {
    told,
    fix: mayIgnore
      ? `That device is not on this link, so ${quoted(holder)} answers only if arp_ignore is 0 (${sh`sysctl -ar arp_ignore`} there). Move the address, or route it by way of ${quoted(holder)}.`
      : `See that ${quoted(held.name)} of ${quoted(holder)} is up, and on one link and VLAN with ${quoted(own.device.name)} of ${quoted(walk.node)}.`,
    evidence: [held.place],
  };
}

function byGateway(walk: Walk, address: Address): Reason | undefined {
  const {via, route} = routingOf(walk) ?? {};
  if (via !== address) return undefined;
  return {
    told: `That is its gateway to ${walk.header.dst}.`,
    fix: `See that ${address} is the right gateway for ${quoted(walk.node)}, and that it is up.`,
    evidence: [route?.place],
  };
}

/** `walk` is that of the packet which waits for the address. `isAsked`: a capture shows the question go unanswered. */
export const whySilent = (scene: Scene, walk: Walk, address: Address, isAsked: boolean): Reason | undefined =>
  byFirewall(scene, walk, address, isAsked) ?? byHolder(scene, walk, address) ?? byGateway(walk, address);
