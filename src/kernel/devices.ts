import type {Address} from '../base/address.ts';
import type {FdbEntry, Neighbour, NodeState, Setting, TunnelDevice} from '../state/node.ts';
import {groupBy, memo} from './memo.ts';

// Names decide only where no dump gives the kind of a device.
const BRIDGE_NAME = /^(docker\d|cni\d|cni-podman|podman\d|cbr\d|br[-\d]|virbr\d|lx[cd]br\d|kube-bridge|weave$|bridge)/;
const BOND_NAME = /^(bond|team|vrf)/;
const TUNNEL_NAMES: readonly (readonly [RegExp, TunnelDevice['kind']])[] = [
  [/^(tunl\d|ipip|flannel\.ipip|kube-tunnel)/, 'ipip'],
  [/^flannel(-v6)?\.\d|vxlan/, 'vxlan'],
  [/^gnv|genev/, 'geneve'],
  [/^gre/, 'gre'],
];

const mastersOf = memo((node: NodeState) => new Set([...node.interfaces.values()].map(device => device.master)));
const neighboursOf = memo((node: NodeState) => groupBy(node.neighbours ?? [], entry => entry.address));
const fdbOf = memo((node: NodeState) => groupBy(node.fdb ?? [], entry => entry.mac));

export function isBridge(node: NodeState, name: string | undefined): name is string {
  if (!name) return false;
  const kind = node.interfaces.get(name)?.kind;
  if (kind) return kind === 'bridge';
  return BRIDGE_NAME.test(name) || (mastersOf(node).has(name) && !BOND_NAME.test(name));
}

export function tunnelOf(node: NodeState, name: string | undefined): TunnelDevice | undefined {
  if (!name) return undefined;
  const device = node.interfaces.get(name);
  if (device?.tunnel) return device.tunnel;
  const known = TUNNEL_NAMES.find(([pattern, kind]) => (device?.kind ? device.kind === kind : pattern.test(name)));
  return known && {kind: known[1]};
}

export const neighbourOf = (node: NodeState, address: Address, device: string): Neighbour | undefined =>
  neighboursOf(node)
    .get(address)
    ?.find(entry => entry.mac && (entry.device ?? device) === device);

export const fdbEntriesOf = (node: NodeState, mac: string | undefined): FdbEntry[] =>
  (mac && fdbOf(node).get(mac)) || [];

/** The port of a bridge behind which an address was last seen. */
export const portOf = (node: NodeState, bridge: string, address: Address): string | undefined =>
  fdbEntriesOf(node, neighbourOf(node, address, bridge)?.mac).find(
    entry => entry.master === bridge && entry.device !== bridge,
  )?.device;

export type NamedSetting = Setting & {readonly name: string};

export function settingOf(node: NodeState, name: string): NamedSetting | undefined {
  const setting = node.sysctls.get(name);
  return setting && {...setting, name};
}

/** `net.ipv4.conf.DEVICE.NAME`. sysctl prints a dot in the name of a device as a slash. */
export const deviceSetting = (node: NodeState, device: string | undefined, name: string): NamedSetting | undefined =>
  device ? settingOf(node, `net.ipv4.conf.${device.replaceAll('.', '/')}.${name}`) : undefined;

/** The setting that keeps the node from forwarding what comes in by a device, if one does. */
export function forwardingBar(node: NodeState, family: 4 | 6, device?: string): NamedSetting | undefined {
  const general =
    family === 6
      ? settingOf(node, 'net.ipv6.conf.all.forwarding')
      : (settingOf(node, 'net.ipv4.ip_forward') ?? deviceSetting(node, 'all', 'forwarding'));
  const own = family === 4 ? deviceSetting(node, device, 'forwarding') : undefined;
  if ((own ?? general)?.value !== '0') return undefined;
  return general?.value === '0' ? general : own;
}

export const bridgeNetfilterName = (family: 4 | 6): string =>
  `net.bridge.bridge-nf-call-${family === 4 ? 'iptables' : 'ip6tables'}`;
