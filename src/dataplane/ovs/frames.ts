// The MACs of a frame that comes to the switch, where no capture shows them.

import {type Address, addressAt, inRange} from '../../base/address.ts';
import {memo} from '../../base/maps.ts';
import {neighbourOf} from '../../model/devices.ts';
import type {NodeState} from '../../model/node.ts';
import {macText} from '../../model/openflow/fields.ts';
import type {OvsBridge, OvsPort} from '../../model/ovs.ts';
import {isUplink, stationAt, stationsOf, subnetAround} from '../../model/ovs-ports.ts';
import {assume, type Run} from '../engine/run.ts';
import type {Link} from '../walk.ts';

/** Stands for the MAC of some host beyond the uplink, which no flow names. */
export const STRANGER = '02:00:5e:10:00:01';

/** By address: the MAC with which flows answer ARP for it, as they do for OVN's routers and remote pods. */
const answeredBy = memo(({flows}: OvsBridge) => {
  const macs = new Map<Address, string>();
  for (const flow of flows) {
    const address = flow.matchText.includes('arp_tpa=') && /arp_tpa=([\d.]+)(?:,|$)/.exec(flow.matchText)?.[1];
    if (!address) continue;
    for (const action of flow.actions)
      if (action.kind === 'set' && action.to.field === 'arp_sha') macs.set(address, macText(action.value));
  }
  return macs;
});

function macOf(node: NodeState, bridge: OvsBridge, address: Address): string | undefined {
  const learned = bridge.ports.map(({name, type}) => type === 'internal' && neighbourOf(node, address, name)?.mac);
  return stationAt(node, address)?.mac ?? (learned.find(Boolean) || answeredBy(bridge).get(address));
}

/** A pod sends to its neighbours directly, and else to its gateway. */
function fromGuest(run: Run, bridge: OvsBridge, port: OvsPort): string | undefined {
  const {node, header, arrival} = run;
  if (node.interfaces.get(port.name)?.peer && arrival.gateway) return macOf(node, bridge, arrival.gateway);
  const subnet = subnetAround(node, header.src);
  if (!subnet) return undefined;
  if (inRange(subnet, header.dst)) return macOf(node, bridge, header.dst);
  const address = addressAt(subnet.low + 1n);
  // A router has one MAC for both families.
  const others =
    stationsOf(node)
      .get(port.name)
      ?.addresses.filter(({low, high}) => low !== high) ?? [];
  const mac = [address, ...others.map(({low}) => addressAt(low + 1n))]
    .map(each => macOf(node, bridge, each))
    .find(Boolean);
  if (mac) assume(run, {about: 'usual-gateway', address});
  return mac;
}

function inferred(run: Run, bridge: OvsBridge, port: OvsPort, shown: Link): Link {
  const {node, header, way} = run;
  const own = stationsOf(node).get(port.name)?.mac;
  const foreign = bridge.ports.some(each => isUplink(node, each)) ? STRANGER : undefined;
  if (port.type === 'internal') {
    const nextHop = way.via ?? header.dst;
    return {src: own, dst: neighbourOf(node, nextHop, port.name)?.mac ?? macOf(node, bridge, nextHop) ?? foreign};
  }
  if (isUplink(node, port)) {
    const host = stationsOf(node).get(bridge.name)?.mac;
    return {src: macOf(node, bridge, header.src) ?? STRANGER, dst: macOf(node, bridge, header.dst) ?? host};
  }
  // What comes out of a tunnel may have been routed.
  if (port.type !== 'system') return {};
  return {src: own, dst: shown.dst ?? fromGuest(run, bridge, port)};
}

export function linkOf(run: Run, bridge: OvsBridge, port: OvsPort, shown: Link = {}): Link {
  const usual = inferred(run, bridge, port, shown);
  return {src: shown.src ?? usual.src, dst: shown.dst ?? usual.dst, vlan: shown.vlan};
}

/** Frames on the uplink have tags that matter. */
export const usesVlans = memo(
  ({ports, flows}: OvsBridge) => ports.some(({tag}) => tag) || flows.some(flow => /dl_vlan=[1-9]/.test(flow.matchText)),
);
