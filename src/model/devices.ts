import type {Address, Family} from '../base/address.ts';
import {extended} from '../base/extended.ts';
import {groupBy, memo} from '../base/maps.ts';
import type {FdbEntry, Neighbour, NodeState, Setting, Switch, TunnelDevice} from './node.ts';

/** What Docker, Kubernetes and the CNI plugins call their devices. Used only where no dump tells the kind. */
const USUAL_NAMES: readonly (readonly [RegExp, string])[] = [
  [
    /^(?:docker\d+|docker_gwbridge|cni\d+|cni-podman\d+|podman\d+|cbr\d+|br\d+|br-[\da-f]{12}|virbr\d+|lx[cd]br\d+|kube-bridge|weave)$/,
    'bridge',
  ],
  [/^(?:veth|cali[\da-f]|lxc[\da-f]{6})/, 'veth'],
  [/^(?:kube-ipvs\d+|kube-dummy-if|nodelocaldns|dummy\d+)$/, 'dummy'],
  [/^(?:flannel(?:-v6)?\.\d+|vxlan(?:-v6)?\.calico|cilium_vxlan)$/, 'vxlan'],
  [/^(?:tunl\d+|flannel\.ipip)$/, 'ipip'],
  [/^(?:ovs-system|br-int)$/, 'openvswitch'],
  [/^(?:wg\d+|flannel-wg(?:-v6)?|wireguard\.cali|cilium_wg\d+)$/, 'wireguard'],
];

export const usualKind = (name: string): string | undefined => USUAL_NAMES.find(([shape]) => shape.test(name))?.[1];

/** Only an eBPF data plane makes such a device, Cilium's or Calico's. Its programs may then be on any device. */
export const impliesPrograms = (name: string): boolean =>
  /^(?:cilium_(?:host|net|vxlan|geneve)|lxc_health|lxc[\da-f]{12}|bpf(?:in|out)\.cali)$/.test(name);

/** The last resort, for a device whose kind neither a dump nor a well-known name gives. */
const TUNNEL_NAMES: readonly (readonly [RegExp, TunnelDevice['kind']])[] = [
  [/^ipip/, 'ipip'],
  [/vxlan/, 'vxlan'],
  [/^gnv|genev/, 'geneve'],
  [/^gre\d/, 'gre'],
];

const neighboursOf = memo((node: NodeState) => groupBy(node.neighbours ?? [], entry => entry.address));
const fdbOf = memo((node: NodeState) => groupBy(node.fdb ?? [], entry => entry.mac));

/** A capture may name a device that no dump does. */
const kindOf = (node: NodeState, name: string): string | undefined =>
  node.interfaces.get(name)?.kind ?? usualKind(name);

export const isBridge = (node: NodeState, name: string | undefined): name is string =>
  !!name && kindOf(node, name) === 'bridge';

export function tunnelOf(node: NodeState, name: string | undefined): TunnelDevice | undefined {
  if (!name) return undefined;
  const known = node.interfaces.get(name)?.tunnel;
  if (known) return known;
  const kind = kindOf(node, name) ?? TUNNEL_NAMES.find(([shape]) => shape.test(name))?.[1];
  return TUNNEL_NAMES.map(([, kind]) => ({kind})).find(tunnel => tunnel.kind === kind);
}

export const neighbourOf = (node: NodeState, address: Address, device: string): Neighbour | undefined =>
  neighboursOf(node)
    .get(address)
    ?.find(entry => entry.mac && (entry.device ?? device) === device);

/** The entry which says that the last try to resolve the address got no answer, on that device or on any. */
export const failedNeighbour = (node: NodeState, address: Address, device?: string): Neighbour | undefined =>
  neighboursOf(node)
    .get(address)
    ?.find(entry => entry.device === (device ?? entry.device) && /^(?:FAILED|INCOMPLETE)$/.test(entry.state));

export const fdbEntriesOf = (node: NodeState, mac: string | undefined): FdbEntry[] =>
  (mac && fdbOf(node).get(mac)) || [];

/** By bridge and address: the port whose other end has it, or on which the node has an entry for it. */
const portsByAddress = memo(({interfaces, neighbours = []}: NodeState) => {
  const ports = new Map<string, string>();
  for (const {address, device = '', mac} of neighbours) {
    const port = interfaces.get(device);
    if (mac && port?.master && port.tunnel) ports.set(`${port.master} ${address}`, device);
  }
  for (const {name, master, peer} of interfaces.values())
    for (const address of peer?.addresses ?? []) ports.set(`${master} ${address}`, name);
  return ports;
});

/** The port of a bridge behind which an address was last seen, or else is known to be. */
export const portOf = (node: NodeState, bridge: string, address: Address): string | undefined =>
  fdbEntriesOf(node, neighbourOf(node, address, bridge)?.mac).find(
    entry => entry.master === bridge && entry.device !== bridge,
  )?.device ?? portsByAddress(node).get(`${bridge} ${address}`);

export type NamedSetting = Setting & {readonly name: string};

export function settingOf(node: NodeState, name: string): NamedSetting | undefined {
  const setting = node.sysctls.get(name);
  return setting && extended(setting, {name});
}

/** `net.ipv4.conf.DEVICE.NAME`. sysctl prints a dot in the name of a device as a slash. */
export function deviceSetting(node: NodeState, device: string | undefined, name: string, family: Family = 4) {
  return device ? settingOf(node, `net.ipv${family}.conf.${device.replaceAll('.', '/')}.${name}`) : undefined;
}

/** The setting that keeps the node from forwarding what comes in by a device, if one does. */
export function forwardingBar(node: NodeState, family: Family, device?: string): NamedSetting | undefined {
  if (family === 6 && deviceSetting(node, device, 'force_forwarding', 6)?.value === '1') return undefined;
  const general =
    family === 6
      ? settingOf(node, 'net.ipv6.conf.all.forwarding')
      : (settingOf(node, 'net.ipv4.ip_forward') ?? deviceSetting(node, 'all', 'forwarding'));
  const own = family === 4 ? deviceSetting(node, device, 'forwarding') : undefined;
  if ((own ?? general)?.value !== '0') return undefined;
  return general?.value === '0' ? general : own;
}

export const bridgeNetfilterName = (family: Family): string =>
  `net.bridge.bridge-nf-call-${family === 4 ? 'iptables' : 'ip6tables'}`;

/** Whether a bridge hands its frames to the IP hooks, and the line that says so. Undefined if no dump tells. */
export function bridgeCallsNetfilter(node: NodeState, bridge: string, family: Family): Switch | undefined {
  const general = node.sysctls.get(bridgeNetfilterName(family));
  if (!general) return node.bridgeNetfilterAbsent && {on: false, place: node.bridgeNetfilterAbsent};
  const own = node.interfaces.get(bridge)?.callsNetfilter?.[family];
  return general.value === '0' && own?.on ? own : {on: general.value !== '0', place: general.place};
}
