// ip link set, and bridge link set.
import {deviceSetting} from '../../../model/devices.ts';
import type {Interface, NodeState} from '../../../model/node.ts';
import {parseMac} from '../../dialect.ts';
import {splitAt} from '../../nft/tokens.ts';
import {type Change, deviceNamed, needed, refused, undumped, unmodelled} from '../change.ts';
import {removeAddresses, requirePlainDevice, reviveHops} from './address.ts';
import {type Arguments, argumentsOf, type Command, numberIn} from './arguments.ts';
import {dropRoutesBy, familyOfItem, forgetNeighbours, markHops, withKernelRoutes} from './kernel-routes.ts';
import {LEAST_MTU} from './next-hop.ts';

const USUAL_MTU = 1500;
const MOST_MTU = 65_536;
const VXLAN_HEADERS = 50;
const readLink = argumentsOf(
  'dev, mtu, addr|ess, master, promisc, txq|ueuelen txqlen qlen',
  'up, down, nomaster',
  'dev',
);
const readPort = argumentsOf('dev, hairpin, isolated', 'master');
const readBridge = argumentsOf('nf_call_iptables, nf_call_ip6tables', '');

const devicesOf = ({interfaces}: NodeState): Interface[] => [...interfaces.values()];
const portsOf = (node: NodeState, bridge: string): Interface[] =>
  devicesOf(node).filter(({master}) => master === bridge);
const bridgeOf = (node: NodeState, {master = ''}: Interface): Interface | undefined =>
  [node.interfaces.get(master)].find(device => device?.kind === 'bridge');

function isOn(given: Arguments, name: string): boolean | undefined {
  const value = given.get(name);
  if (value !== undefined && !/^(?:on|off|[01])$/.test(value)) throw refused(`${name} is on or off`);
  return value === undefined ? undefined : value === 'on' || value === '1';
}

function setCarrier({node, place}: Change, device: Interface, carrier: boolean | undefined): void {
  Object.assign(device, {carrier, place});
  markHops(node, device.name, {linkDown: carrier === false || undefined});
  const port = device.bridgePort;
  if (port) port.state = carrier === false ? {value: 'disabled', place} : undefined;
}

function dropIpv6(change: Change, device: Interface): void {
  removeAddresses(
    change,
    device,
    device.addresses.filter(own => familyOfItem(own) === 6),
  );
  dropRoutesBy(change.node, device.name, 6);
}

function checkState(change: Change, device: Interface, up: boolean): void {
  const {node} = change;
  requirePlainDevice(change, device);
  const upper = devicesOf(node).find(
    ({parent, kind}) => parent === device.name && /^(?:|mac|ip)vlan$/.test(kind ?? ''),
  );
  if (upper || device.name === 'lo' || (device.master && !bridgeOf(node, device)))
    throw unmodelled(`what that does to ${upper?.name ?? device.master ?? 'local traffic'}`);
  if (!up && ['all', device.name].some(name => deviceSetting(node, name, 'keep_addr_on_down', 6)?.value === '1'))
    throw unmodelled('keep_addr_on_down');
}

/** Whether a link has a carrier once it is up is known only if its other end is in this namespace. */
function setState(change: Change, device: Interface, up: boolean): void {
  const {node} = change;
  const peer = device.kind === 'veth' ? node.interfaces.get(device.parent ?? '') : undefined;
  if (!up) {
    dropIpv6(change, device);
    dropRoutesBy(node, device.name, 4);
  }
  withKernelRoutes(change, device, () => {
    device.up = up;
    setCarrier(change, device, up && peer?.up);
  });
  if (up) reviveHops(change, device);
  if (peer?.up) setCarrier(change, peer, up);
}

function checkMtu(node: NodeState, {name, tunnel}: Interface, mtu: number): void {
  const lower = tunnel?.kind === 'vxlan' ? node.interfaces.get(tunnel.device ?? '')?.mtu : undefined;
  const most = lower ? lower - VXLAN_HEADERS : MOST_MTU;
  if (mtu < LEAST_MTU[4] || mtu > most) throw refused(`the MTU of ${name} is from ${LEAST_MTU[4]} to ${most}`);
}

/** A bridge follows its narrowest port, unless somebody gave it an MTU of its own. */
function withBridgeMtus(change: Change, names: readonly (string | undefined)[], edit: () => void): void {
  const {node} = change;
  const leastOf = ({name}: Interface): number => {
    const ports = portsOf(node, name).map(port => port.mtu ?? USUAL_MTU);
    return ports.length > 0 ? Math.min(...ports) : USUAL_MTU;
  };
  const following = devicesOf(node).filter(
    each => names.includes(each.name) && each.kind === 'bridge' && each.mtu === leastOf(each),
  );
  edit();
  for (const bridge of following) if (bridge.mtu !== leastOf(bridge)) setMtu(change, bridge, leastOf(bridge));
}

function setMtu(change: Change, device: Interface, mtu: number): void {
  const {node, place} = change;
  Object.assign(device, {mtu, place});
  if (mtu >= LEAST_MTU[6]) return;
  dropIpv6(change, device);
  node.routes &&= node.routes.map(route =>
    familyOfItem(route) === 6 ? {...route, nextHops: route.nextHops.filter(hop => hop.device !== device.name)} : route,
  );
}

function setMaster({node, place}: Change, device: Interface, master: string | undefined): void {
  if (device.master === master) return;
  const fresh = master ? {on: false, place} : undefined;
  Object.assign(device, {master, place, hairpin: fresh, bridgePort: undefined});
  node.fdb &&= node.fdb.filter(entry => entry.device !== device.name || !entry.master);
}

function setPort({node, place}: Change, device: Interface, given: Arguments): void {
  if (!bridgeOf(node, device))
    throw node.allAddressesKnown
      ? refused(`${device.name} is no port of a bridge`)
      : undumped(`a bridge of ${device.name}`, 'ip -d addr');
  const [hairpin, isolated] = ['hairpin', 'isolated'].map(name => isOn(given, name));
  if (hairpin !== undefined) device.hairpin = {on: hairpin, place};
  if (isolated !== undefined) device.bridgePort = {...device.bridgePort, isolated: {on: isolated, place}};
}

function setBridge({place}: Change, device: Interface, given: Arguments): void {
  if (device.kind !== 'bridge') throw refused(`${device.name} is no bridge`);
  const [four, six] = ([4, 6] as const).map(family => {
    const on = isOn(given, `nf_call_ip${family === 6 ? 6 : ''}tables`);
    return on === undefined ? (device.callsNetfilter?.[family] ?? {on: false, place: device.place}) : {on, place};
  });
  device.callsNetfilter = {4: four, 6: six};
}

export function changeLink(command: Command): void {
  const {node, place} = command;
  const [own, [type, ...options] = []] = splitAt(command.rest, 'type');
  const given = readLink(own);
  const device = deviceNamed(node, needed(given.get('dev'), 'it names no device'));
  const [mtu, promiscuous, master] = [numberIn(given, 'mtu'), isOn(given, 'promisc'), given.get('master')];
  const mac = given.has('address') ? needed(parseMac(given.get('address')), 'address takes a MAC') : undefined;
  const up = given.has('up') || given.has('down') ? given.has('up') : undefined;
  const movesPort = master !== undefined || given.has('nomaster');
  if (mtu !== undefined) checkMtu(node, device, mtu);
  if (up !== undefined && up !== device.up) checkState(command, device, up);
  if (movesPort && [master, device.master].some(name => name && deviceNamed(node, name).kind !== 'bridge'))
    throw unmodelled('a master that is no bridge');
  if (master && device.kind === 'bridge') throw refused('a bridge is no port of a bridge');

  if (type === 'bridge') setBridge(command, device, readBridge(options));
  else if (type === 'bridge_slave') setPort(command, device, readPort(options));
  else if (type) throw unmodelled(`type ${type}`);
  if (mac) {
    Object.assign(device, {mac, place});
    forgetNeighbours(node, device.name);
  }
  if (mtu !== undefined) withBridgeMtus(command, [device.master], () => setMtu(command, device, mtu));
  if (promiscuous !== undefined) device.promiscuous = promiscuous;
  if (up !== undefined && up !== device.up) setState(command, device, up);
  if (movesPort) withBridgeMtus(command, [master, device.master], () => setMaster(command, device, master));
}

export function changeBridge(change: Change): void {
  const [, object, verb, ...rest] = change.words;
  if (!'link'.startsWith(object) || !'set'.startsWith(verb)) throw unmodelled('any form but `bridge link set`');
  const given = readPort(rest);
  setPort(change, deviceNamed(change.node, needed(given.get('dev'), 'it needs `dev` and a device')), given);
}
