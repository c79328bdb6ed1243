// Open vSwitch takes the frames of its ports before the host's routes and rules see them.

import type {Address} from '../../base/address.ts';
import {memo} from '../../base/maps.ts';
import {subnetOf} from '../../model/addresses.ts';
import type {NodeState} from '../../model/node.ts';
import {DATAPATH, type OvsBridge, type OvsPort} from '../../model/ovs.ts';
import {isUplink, stationAt} from '../../model/ovs-ports.ts';
import {drop, oldestFirst, type Run, tap} from '../engine/run.ts';
import type {DataPlane} from '../engine/stages.ts';
import {meet} from '../opaque.ts';
import type {Link} from '../walk.ts';
import {cross} from './cross.ts';
import {linkOf, usesVlans} from './frames.ts';
import {lacks} from './leave.ts';
import {deviceOfPort, takersOf, tunnelFields, tunnelPortsAt} from './tunnel-ports.ts';

/** More often than any setup sends a packet through its switch. */
const MOST_CROSSINGS = 16;

const numbersPorts = memo(({flows}: OvsBridge) => flows.some(({matchText}) => /\bin_port=\d/.test(matchText)));

/** The port's bridge, if the dumps are enough to look up its packets there. */
function bridgeAt({ovs}: NodeState, port: OvsPort | undefined): OvsBridge | undefined {
  const bridge = ovs?.bridges.get(port?.bridge ?? '');
  return bridge?.flowDump && (port?.number !== undefined || !numbersPorts(bridge)) ? bridge : undefined;
}

const hasFlows = (node: NodeState): boolean => [...(node.ovs?.bridges.values() ?? [])].some(each => each.flowDump);

function claimsDevice(node: NodeState, name: string): boolean {
  const ports = [node.ovs?.ports.get(name) ?? [], tunnelPortsAt(node, name)].flat();
  return name === DATAPATH ? hasFlows(node) : ports.length > 0 && ports.every(port => bridgeAt(node, port));
}

/** A packet for a pod of an overlay comes in a tunnel, and one for a neighbour on the link not at all. */
function isDueAtUplink({node, header: {dst}}: Run, bridge: OvsBridge): boolean {
  const station = stationAt(node, dst)?.port;
  if (!station) return node.ovs?.ports.get(subnetOf(node, dst)?.device.name ?? '')?.bridge !== bridge.name;
  const home = node.ovs?.bridges.get(station.bridge ?? '');
  return station.type === 'internal' || !home?.ports.some(each => deviceOfPort(node, each));
}

function enter(run: Run, bridge: OvsBridge, port: OvsPort, shown?: Link): void {
  const crossings = oldestFirst(run.milestones).filter(step => step.kind === 'port' && step.direction === 'in');
  // Only its TTL ends a packet that goes round between the switch and the host.
  if (crossings.length > MOST_CROSSINGS) run.header = {...run.header, ttl: run.header.ttl ?? 64};
  const isUnseen = !shown?.dst && isUplink(run.node, port);
  if (isUnseen && usesVlans(bridge)) lacks(run, {lack: 'frame', bridge: bridge.name, port: port.name});
  else if (isUnseen && !isDueAtUplink(run, bridge)) lacks(run, {lack: 'way-in'});
  else cross(run, bridge, port, linkOf(run, bridge, port, shown));
}

function fromTunnel(run: Run, device: string): void {
  const {node, arrival} = run;
  const opened = oldestFirst(run.milestones).findLast(step => step.kind === 'decapsulate');
  const envelope = opened?.kind === 'decapsulate' ? opened.envelope : arrival.envelope;
  const all = tunnelPortsAt(node, device);
  const [port, rival] = envelope ? takersOf(all, envelope) : [];
  const bridge = bridgeAt(node, port);
  const fields = envelope && bridge && tunnelFields(bridge, envelope);
  if (envelope && !port) {
    const evidence = all.slice(0, 4).map(({place}) => place);
    drop(run, 'no-tunnel-peer', {evidence, lacks: 'device', tunnel: envelope.kind});
  } else if (rival && (!port.type || !envelope?.outer.src)) lacks(run, {lack: 'tunnel', port: port.name});
  else if (!fields) lacks(run, {lack: 'tunnel-header'});
  else cross(run, bridge, port, {...envelope.link, ...(opened ? {} : arrival.link)}, fields);
}

function fromDevice(run: Run, device = ''): void {
  const {node, arrival} = run;
  const port = node.ovs?.ports.get(device);
  if (port?.type === 'internal' || !claimsDevice(node, device)) return;
  // A frame that has climbed there from a port is of a bridge whose flows no dump shows.
  if (device === DATAPATH && oldestFirst(run.milestones).length > 1) return;
  run.agenda = undefined;
  const bridge = bridgeAt(node, port);
  if (device === DATAPATH) lacks(run, {lack: 'way-in'});
  else if (port && bridge) enter(run, bridge, port, arrival.interface === device ? arrival.link : undefined);
  else fromTunnel(run, device);
}

function fromHost(run: Run, device?: string): void {
  if (device === undefined) {
    meet(run, {about: 'switch-lacks', lack: 'way-in'});
    return;
  }
  const port = run.node.ovs?.ports.get(device);
  const bridge = bridgeAt(run.node, port);
  if (port?.type !== 'internal' || !bridge) return;
  run.agenda = undefined;
  tap(run, device, 'out');
  enter(run, bridge, port);
}

/** What the host gets from an internal port has come into the switch by another. */
function entrance(node: NodeState, src: Address, routed: string | undefined): string | undefined {
  const station = stationAt(node, src)?.port;
  if (station && station.type !== 'internal') return station.name;
  if (routed === undefined) return hasFlows(node) ? DATAPATH : undefined;
  const port = node.ovs?.ports.get(routed);
  const bridge = port?.type === 'internal' ? bridgeAt(node, port) : undefined;
  if (!bridge) return undefined;
  const uplink = bridge.ports.find(each => isUplink(node, each));
  const isRemote = subnetOf(node, src)?.device.name !== routed;
  const tunnel = isRemote ? bridge.ports.map(each => deviceOfPort(node, each)).find(Boolean) : undefined;
  return uplink?.name ?? tunnel ?? DATAPATH;
}

export const openVSwitch: DataPlane = {
  stages: node =>
    hasFlows(node)
      ? [
          {at: 'device', priority: 1, act: fromDevice},
          {at: 'tc-out', priority: 2, act: fromHost},
        ]
      : [],
  claimsDevice,
  readsFrames: hasFlows,
  entrance,
};
