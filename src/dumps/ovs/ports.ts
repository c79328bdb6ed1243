// Joins what OpenFlow, the database and the host say of the ports.

import type {NodeState} from '../../model/node.ts';
import {isNamed, PORTS} from '../../model/openflow/flow.ts';
import {DATAPATH, type Ovs, type OvsBridge, type OvsPort, tunnelDeviceOf} from '../../model/ovs.ts';
import {interfaceOf} from '../dialect.ts';
import {bridgeOf, type Listing, portOf} from './listings.ts';
import {PORT_LINE} from './ofctl.ts';
import {byName} from './which-bridge.ts';

/** For a bridge that nothing names. */
export const UNNAMED = 'BRIDGE';

export const portNumber = (text: string): number => (text === 'LOCAL' ? PORTS.LOCAL : Number(text));

type Listed = Pick<OvsPort, 'name' | 'number' | 'mac' | 'noFlood' | 'isDown' | 'place'>;

function listedIn({lines}: Listing): Listed[] {
  const listed: Listed[] = [];
  for (const {text, place} of lines) {
    const [, number, name, mac] = PORT_LINE.exec(text) ?? [];
    if (name) listed.push({name, number: portNumber(number), mac: mac.toLowerCase(), place});
    else if (listed.length > 0) listed[listed.length - 1][text.startsWith('state') ? 'isDown' : 'noFlood'] = true;
  }
  return listed;
}

function bridgeWith(ovs: Ovs, listing: Listing, listed: readonly Listed[]): string {
  const local = listed.find(({number}) => number === PORTS.LOCAL)?.name;
  const known = listed.map(({name}) => ovs.ports.get(name)?.bridge).find(Boolean);
  return known ?? local ?? byName(ovs, listing)?.name ?? UNNAMED;
}

export function readPorts(ovs: Ovs, listing: Listing): void {
  const listed = listedIn(listing);
  if (listed.length === 0) return;
  const bridge = bridgeOf(ovs, bridgeWith(ovs, listing, listed), listing.place);
  const known = [...ovs.ports.values()].filter(port => (port.bridge ?? bridge.name) === bridge.name);
  const long = known.filter(({name}) => name.length > 15);
  for (const {name, place, ...facts} of listed) {
    const alike = [ovs.ports.get(name) ?? [], long.filter(port => isNamed(port, name))].flat();
    const fitting = alike.length > 1 ? alike.filter(port => port.number === facts.number) : alike;
    // Names that are cut alike cannot be told apart, and neither is given the other's number.
    if (alike.length > 0 && fitting.length !== 1) continue;
    const port = portOf(ovs, fitting[0]?.name ?? name, place, bridge);
    if (port.bridge === bridge.name) Object.assign(port, facts);
  }
}

/** Where no dump lists a bridge's ports, flows that name theirs do. */
export function addNamedPorts(ovs: Ovs, bridge: OvsBridge, used: readonly string[]): void {
  for (const name of used) if (!/^\d+$/.test(name)) portOf(ovs, name.replaceAll('"', ''), bridge.place, bridge);
  portOf(ovs, bridge.name, bridge.place, bridge);
  bridge.hasUnlistedPorts = true;
}

/** The host's devices tell a port's type where the database does not, and a tunnel port implies its device. */
export function completePorts(node: NodeState, ovs: Ovs): void {
  const hasDatapath = node.interfaces.has(DATAPATH);
  for (const port of ovs.ports.values()) {
    const device = node.interfaces.get(port.name);
    if (port.name === port.bridge) Object.assign(port, {number: PORTS.LOCAL, type: 'internal'});
    if (device?.master) port.type ??= 'system';
    else if (device && (device.kind === 'openvswitch' || hasDatapath)) port.type ??= 'internal';
    const tunnel = tunnelDeviceOf(port);
    if (tunnel) interfaceOf(node, tunnel.name, port.place).tunnel ??= {kind: tunnel.kind, port: tunnel.port};
  }
}
