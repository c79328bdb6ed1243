// Who is behind the ports of a switch: by the database, the other ends of veths, and flows that guard against spoofing.

import {type Address, inRange, type Prefix, parseAddress, parsePrefix} from '../base/address.ts';
import {memo} from '../base/maps.ts';
import type {NodeState} from './node.ts';
import {DATAPATH, type OvsBridge, type OvsPort, portNamed} from './ovs.ts';

/** A pod, a machine or, behind an internal port, the node itself. An address is a whole prefix if its subnet is not known. */
export type Station = {readonly port: OvsPort; readonly mac?: string; readonly addresses: readonly Prefix[]};

const prefixes = (texts: readonly (string | undefined)[]): Prefix[] =>
  texts.flatMap(text => text?.split(',') ?? []).flatMap(text => parsePrefix(text) ?? []);

/** The keys are those of OVN-Kubernetes, Kube-OVN, Antrea and OpenStack. */
function notedAt({externalIds: ids}: OvsPort): Omit<Station, 'port'> {
  const addresses = prefixes(['ip_addresses', 'ip_address', 'ip', 'ip-address'].map(key => ids?.get(key)));
  return {mac: (ids?.get('attached_mac') ?? ids?.get('attached-mac'))?.toLowerCase(), addresses};
}

const GUARD = /(?:^|,)in_port="?([^,"]+)"?,(?:.*,)?dl_src=([\da-f:]{17}),(?:.*,)?(?:nw|ipv6)_src=([^,/]+)(?:,|$)/;

/** The flows that let a port send only from one MAC and address. */
const guardsOf = memo((bridge: OvsBridge) => {
  const guards = new Map<OvsPort | undefined, {mac: string; addresses: Address[]}>();
  for (const {matchText, actionsText} of bridge.flows) {
    const [, id, mac, address] = (matchText.includes('dl_src=') && GUARD.exec(matchText)) || [];
    if (!id || actionsText === 'drop' || !parseAddress(address)) continue;
    const port = portNamed(bridge, id);
    guards.set(port, {mac, addresses: [...(guards.get(port)?.addresses ?? []), address]});
  }
  return guards;
});

export const stationsOf = memo(({ovs, interfaces}: NodeState): ReadonlyMap<string, Station> => {
  const stations = new Map<string, Station>();
  for (const port of ovs?.ports.values() ?? []) {
    // A port that a deleted pod has left behind may have the address of its successor.
    if (port.error) continue;
    const [device, bridge] = [interfaces.get(port.name), ovs?.bridges.get(port.bridge ?? '')];
    if (port.type === 'internal') {
      const addresses = device?.addresses.map(({prefix}) => prefix) ?? [];
      stations.set(port.name, {port, mac: device?.mac ?? port.mac, addresses});
      continue;
    }
    const [noted, guard] = [notedAt(port), bridge && guardsOf(bridge).get(port)];
    const peer = NIC.test(port.name) ? undefined : device?.peer;
    const addresses = [...noted.addresses, ...prefixes([...(peer?.addresses ?? []), ...(guard?.addresses ?? [])])];
    const mac = noted.mac ?? peer?.mac ?? guard?.mac;
    if (mac || addresses.length > 0 || port.externalIds?.has('iface-id'))
      stations.set(port.name, {port, mac, addresses});
  }
  return stations;
});

const byAddress = memo(
  (node: NodeState) =>
    new Map(
      [...stationsOf(node).values()].flatMap(each => each.addresses.map(({address}) => [address, each] as const)),
    ),
);

export const stationAt = (node: NodeState, address: Address): Station | undefined => byAddress(node).get(address);

export const guestAddresses = (node: NodeState): Address[] =>
  [...byAddress(node)].flatMap(([address, {port}]) => (port.type === 'internal' ? [] : address));

/** The smallest subnet with the address, of those that the node and its pods are on. */
export const subnetAround = (node: NodeState, address: Address): Prefix | undefined =>
  [...stationsOf(node).values()]
    .flatMap(({addresses}) => addresses.filter(prefix => prefix.low !== prefix.high && inRange(prefix, address)))
    .sort((a, b) => b.length - a.length)[0];

const NIC = /^(?:eth\d|en[ops]|enx|em\d|bond\d|team\d)/;

/** A device that Open vSwitch has taken, and that leads to a pod or machine of this host and not to the network. */
export function facesGuest(node: NodeState, name: string): boolean {
  const [device, port] = [node.interfaces.get(name), node.ovs?.ports.get(name)];
  if (port ? (port.type ?? 'system') !== 'system' : device?.master !== DATAPATH) return false;
  if (stationsOf(node).has(name)) return true;
  return !NIC.test(name) && (device?.kind === 'veth' || device?.kind === 'tun' || device?.linkNamespace !== undefined);
}

export const isUplink = (node: NodeState, {name, type}: OvsPort): boolean =>
  (type === 'system' || type === 'dpdk') && !facesGuest(node, name) && (node.interfaces.has(name) || NIC.test(name));
