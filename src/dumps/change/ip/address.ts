import type {Family} from '../../../base/address.ts';
import {deviceSetting} from '../../../model/devices.ts';
import type {Interface, InterfaceAddress} from '../../../model/node.ts';
import {addAddress} from '../../linux/interface-address.ts';
import {type Change, deviceNamed, needed, refused, undumped, unmodelled} from '../change.ts';
import {type Arguments, argumentsOf, type Command, readPrefix} from './arguments.ts';
import {dropRoutesBy, familyOfItem, inSameSubnet, markHops, withKernelRoutes} from './kernel-routes.ts';
import {holderOf, requireIpv6} from './next-hop.ts';

const readAddress = argumentsOf(
  'local, dev, broadcast brd, label, sc|ope, valid_lft, preferred_lft',
  'noprefixroute, nodad',
  'local',
);
const readFlush = argumentsOf('dev', '', 'dev');

function setAddresses(change: Change, device: Interface, addresses: readonly InterfaceAddress[]): void {
  withKernelRoutes(change, device, () => device.addresses.splice(0, device.addresses.length, ...addresses));
}

/** An IPv4 route of the main table goes with its source, and an IPv6 route only loses it. */
export function removeAddresses(
  change: Change,
  device: Interface,
  gone: readonly InterfaceAddress[],
  heir?: InterfaceAddress,
): void {
  const {node} = change;
  const kept = device.addresses.filter(own => !gone.includes(own));
  setAddresses(
    change,
    device,
    kept.map(own => (own === heir ? {...own, secondary: false} : own)),
  );
  const lost = new Set(gone.map(({prefix}) => prefix.address).filter(address => !holderOf(node, address)));
  node.routes &&= node.routes.flatMap(route => {
    if (!route.source || !lost.has(route.source)) return route;
    if (familyOfItem(route) === 6) return {...route, source: undefined};
    return route.table === 'main' ? [] : route;
  });
  const hasIpv4 = (addresses: readonly InterfaceAddress[]): boolean => addresses.some(own => familyOfItem(own) === 4);
  if (hasIpv4(gone) && !hasIpv4(kept)) dropRoutesBy(node, device.name, 4);
}

function remove(command: Command, device: Interface, own: InterfaceAddress): void {
  const followers = own.secondary ? [] : device.addresses.filter(other => other.secondary && inSameSubnet(other, own));
  const settings = ['all', device.name].map(name => deviceSetting(command.node, name, 'promote_secondaries')?.value);
  if (followers.length === 0 || settings.includes('1')) removeAddresses(command, device, [own], followers[0]);
  else if (settings.includes(undefined))
    throw undumped('promote_secondaries, which decides on the others of its subnet', 'sysctl net');
  else removeAddresses(command, device, [own, ...followers]);
}

function add(command: Command, device: Interface, text: string, given: Arguments): void {
  const scratch = {...device, addresses: [...device.addresses]};
  addAddress(scratch, text, command.place);
  const usual = scratch.addresses[device.addresses.length];
  const scope = given.get('scope') ?? usual.scope;
  if (scope !== 'global' && scope !== 'link' && scope !== 'host') throw unmodelled(`the scope ${scope}`);
  const isIpv6 = familyOfItem(usual) === 6;
  if (isIpv6 && device.up === false) throw unmodelled('an IPv6 address on a device that is down');
  if (isIpv6) requireIpv6(device);
  const own = {...usual, scope: isIpv6 ? usual.scope : scope, ...(given.has('noprefixroute') && {noPrefixRoute: true})};
  // The newest IPv6 address comes first, and wins a tie for the source.
  setAddresses(command, device, isIpv6 ? [own, ...device.addresses] : [...device.addresses, own]);
  if (!isIpv6 && device.up !== false) reviveHops(command, device, 4);
}

export const reviveHops = ({node}: Change, {name, carrier}: Interface, family?: Family): void =>
  markHops(node, name, {dead: undefined, linkDown: carrier === false || undefined}, family);

export function requirePlainDevice({node}: Change, {name, master, kind}: Interface): void {
  if (kind === 'vrf' || node.interfaces.get(master ?? '')?.kind === 'vrf')
    throw unmodelled(`that change to ${name}, in a VRF,`);
}

export function changeAddress(command: Command): void {
  const {node, verb, rest, family} = command;
  const given = (verb === 'flush' ? readFlush : readAddress)(rest);
  if (!node.allAddressesKnown) throw undumped('all the addresses', 'ip -d addr');
  const device = deviceNamed(node, needed(given.get('dev'), 'it needs `dev` and a device'));
  requirePlainDevice(command, device);
  if (verb === 'flush') {
    removeAddresses(
      command,
      device,
      device.addresses.filter(own => familyOfItem(own) === (family ?? familyOfItem(own))),
    );
    return;
  }
  const text = needed(given.get('local'), 'it names no address');
  const {address, length} = readPrefix(text, family);
  const isIpv6 = address.includes(':');
  const anyLength = verb === 'delete' ? !isIpv6 && !text.includes('/') : isIpv6;
  const own = device.addresses.find(
    ({prefix}) => prefix.address === address && (anyLength || prefix.length === length),
  );
  if (verb === 'delete') remove(command, device, needed(own, `${device.name} has no address ${text}`));
  else if (!own) add(command, device, `${address}/${length}`, given);
  else if (verb === 'add') throw refused(`${device.name} has ${address} already`);
  else if (isIpv6 && given.has('noprefixroute') !== !!own.noPrefixRoute)
    throw unmodelled('changing the flags of an address');
}
