// Where a packet passes to another namespace of the host without crossing a veth.

import type {Address} from '../../base/address.ts';
import {groupBy, memo} from '../../base/maps.ts';
import {interfaceTowards} from '../../model/addresses.ts';
import {deviceSetting} from '../../model/devices.ts';
import type {Guest, NodeState} from '../../model/node.ts';
import {hasTunnelSocket} from '../../model/topology/join.ts';
import {globalAddresses} from '../../model/topology/veth-pairs.ts';
import {assume, guess, type Run} from '../engine/run.ts';
import type {Envelope, Handover} from '../walk.ts';
import {devicesOf, type Lookup} from './routing.ts';

export function handOver(run: Run, handover: Handover, envelope?: Envelope): void {
  const {as, device} = handover;
  if (!handover.to && as !== 'child') assume(run, {about: 'unseen-namespace', as, device});
  run.ending = {kind: 'sent', interface: as === 'socket' ? device : undefined, envelope, handover};
}

const portOfGuest = ({node, device}: Guest) => ({node, interface: device.name});

const childrenOf = memo(({guests = []}: NodeState) =>
  groupBy(
    guests.flatMap(guest => globalAddresses(guest.device).map(address => ({guest, address}))),
    ({guest, address}) => `${guest.device.lower?.interface} ${address}`,
  ),
);

/** A macvlan or ipvlan takes its frames from its parent before any rule of the parent's namespace sees them. */
export function handToChild(run: Run, device: string | undefined): boolean {
  const [child] = (run.node.guests && childrenOf(run.node).get(`${device} ${run.header.dst}`)) ?? [];
  if (child && !run.inner) handOver(run, {as: 'child', device, to: portOfGuest(child.guest)});
  return !!child && !run.inner;
}

/** Frames between a child and its parent go out on the wire. */
export function assumeReflected(run: Run, device: string, address: Address): void {
  const {node} = run;
  const isToParent = node.interfaces.get(device)?.lower?.addresses?.includes(address);
  if (isToParent || (node.guests && childrenOf(node).has(`${device} ${address}`)))
    assume(run, {about: 'child-and-parent', address, device});
}

/** Hosts of one link need no router, so a frame that a capture shows for another of them is hardly for the node. */
export function handToUnseenChild(run: Run, found: Lookup): boolean {
  const {node, iif: device, header, connection, options} = run;
  const own = node.interfaces.get(device ?? '');
  if (!options.mayBeOverheard || !own || own.kind === 'bridge' || own.tunnel || own.peer || run.inner) return false;
  const isOnLink = devicesOf(found).includes(device) && !!found.route?.nextHops.every(({via}) => !via);
  const answersArp = [device, 'all'].some(name => deviceSetting(node, name, 'proxy_arp_pvlan')?.value === '1');
  if (!isOnLink || answersArp || connection.original.dst !== header.dst) return false;
  const question = {key: 'overheard', usually: true, alwaysStated: true};
  if (!guess(run, {about: 'for-another-device', address: header.dst, device}, question)) return false;
  handOver(run, {as: 'child', device});
  return true;
}

/** Ends the walk of a tunnel packet that no device of the node takes, if one in another namespace does or may. */
export function handToMovedTunnel(
  run: Run,
  inner: NonNullable<Run['inner']>,
  takes: (guest: Guest) => boolean,
  ownPorts: readonly (number | undefined)[],
): boolean {
  const {node, iif, header} = run;
  const guest = node.guests?.find(takes);
  const back = interfaceTowards(node, inner.header.src);
  // Without `ip -d`, a device whose kind is not known may be the tunnel.
  const mayHaveOwn =
    !node.allAddressesKnown || (back !== undefined && back !== iif && !node.interfaces.get(back)?.kind);
  const isUnseen =
    header.dport !== null &&
    node.programs.length === 0 &&
    !ownPorts.some(port => (port ?? header.dport) === header.dport) &&
    (hasTunnelSocket(node, header.dport) ?? ownPorts.length === 0) &&
    !mayHaveOwn;
  if (!guest && !isUnseen) return false;
  Object.assign(run, {header: inner.header, connection: inner.connection, inner: undefined});
  handOver(run, {as: 'tunnel', device: guest?.device.name, to: guest && portOfGuest(guest)});
  return true;
}
