// Tunnel ports. All those of one kind share a device of the host, and flows may choose the peer, the key and options.

import {type Address, parseAddress} from '../../base/address.ts';
import {memo} from '../../base/maps.ts';
import type {Place} from '../../base/problem.ts';
import {tunnelOf} from '../../model/devices.ts';
import type {NodeState} from '../../model/node.ts';
import {ipText, ipValue} from '../../model/openflow/fields.ts';
import {type OvsBridge, type OvsPort, tunnelDeviceOf} from '../../model/ovs.ts';
import {leaveOpen, type Run, tap} from '../engine/run.ts';
import {pass} from '../engine/stages.ts';
import {encapsulate} from '../linux/tunnels.ts';
import type {Envelope, TunnelOption} from '../walk.ts';
import {macIn} from './normal.ts';
import {type Values, valueIn} from './openflow/packet.ts';
import type {Packet} from './openflow/passage.ts';

const BY_FLOW = 'flow';

/** Without the database, flows that steer a port are all that tells it from a patch port. */
function optionOf({options, type}: OvsPort, ...names: string[]): string | undefined {
  return type ? names.map(name => options?.get(name)).find(Boolean) : BY_FLOW;
}

const isTunnelDevice = (name: string): boolean => /^[a-z\d]+_sys(?:_\d+)?$/.test(name);

/** The host's device for a port that is, or can only be, a tunnel. */
export const deviceOfPort = (node: NodeState, port: OvsPort): string | undefined => {
  if (port.type) return tunnelDeviceOf(port)?.name;
  const devices = [...node.interfaces.keys()].filter(isTunnelDevice);
  return devices.length === 1 && !node.interfaces.has(port.name) && !/^(?:patch|int|phy)-/.test(port.name)
    ? devices[0]
    : undefined;
};

export const tunnelPortsAt = (node: NodeState, device: string): OvsPort[] =>
  isTunnelDevice(device)
    ? [...(node.ovs?.ports.values() ?? [])].filter(port => deviceOfPort(node, port) === device)
    : [];

/** The ports that could take a tunnel packet, those that name its sender first. */
export function takersOf(ports: readonly OvsPort[], {outer, vni}: Envelope): OvsPort[] {
  const admits = (wanted: string | undefined, address: Address): boolean =>
    wanted === undefined || wanted === BY_FLOW || !address || parseAddress(wanted) === address;
  const exactness = (port: OvsPort): number =>
    Number(optionOf(port, 'remote_ip') !== BY_FLOW) + 2 * Number(optionOf(port, 'in_key', 'key') !== BY_FLOW);
  return ports
    .filter(port => {
      const key = optionOf(port, 'in_key', 'key') ?? '0';
      const fitsKey = key === BY_FLOW || vni === undefined || Number(key) === vni;
      return fitsKey && admits(optionOf(port, 'remote_ip'), outer.src) && admits(optionOf(port, 'local_ip'), outer.dst);
    })
    .sort((a, b) => exactness(b) - exactness(a));
}

const readsOptions = memo(({flows}: OvsBridge) =>
  flows.some(({matchText, actionsText}) => matchText.includes('tun_metadata') || /TUN_METADATA/i.test(actionsText)),
);

/** Undefined if flows read what the envelope does not tell. Without the maps of both ends, a sole option is the first field. */
export function tunnelFields(bridge: OvsBridge, {kind, outer, vni, options}: Envelope): Values | undefined {
  const ip = outer.dst.includes(':') ? 'tun_ipv6' : 'tun';
  const fields: Record<string, bigint | number | undefined> = {
    tun_id: kind === 'gre' ? vni : (vni ?? 0),
    [`${ip}_src`]: ipValue(outer.src),
    [`${ip}_dst`]: ipValue(outer.dst),
  };
  if (!readsOptions(bridge)) return fields;
  if (!options) return kind === 'geneve' ? undefined : fields;
  for (const {optionClass, type, value} of options) {
    const isMapped = bridge.tlvs && optionClass !== undefined;
    if (!isMapped && options.length > 1) return undefined;
    const field = isMapped ? bridge.tlvs?.find(tlv => tlv.optionClass === optionClass && tlv.type === type)?.field : 0;
    if (field !== undefined) fields[`tun_metadata${field}`] = value;
  }
  return fields;
}

function optionsIn({tlvs}: OvsBridge, packet: Packet): TunnelOption[] | undefined {
  const set = [...packet].filter(([field]) => field.startsWith('tun_metadata'));
  if (set.some(([, {mask}]) => mask !== 0n)) return undefined;
  return set.map(([name, {value}]) => {
    const tlv = tlvs?.find(({field}) => name === `tun_metadata${field}`);
    return {optionClass: tlv?.optionClass, type: tlv?.type, value};
  });
}

function addressFor(port: OvsPort, option: string, packet: Packet, side: 'src' | 'dst'): Address | undefined {
  const wanted = optionOf(port, option);
  if (wanted !== BY_FLOW) return parseAddress(wanted ?? '');
  const [four, six] = [valueIn(packet, `tun_${side}`), valueIn(packet, `tun_ipv6_${side}`)];
  return four ? ipText(four, 4) : six ? ipText(six, 6) : undefined;
}

/** False if the dumps do not tell where to. `by` is the flow that sends it. */
export function sendByTunnel(run: Run, bridge: OvsBridge, port: OvsPort, packet: Packet, by: Place): boolean {
  const device = deviceOfPort(run.node, port);
  const [own, remote] = [tunnelOf(run.node, device), addressFor(port, 'remote_ip', packet, 'dst')];
  const key = optionOf(port, 'out_key', 'key') ?? '0';
  const vni = key === BY_FLOW ? valueIn(packet, 'tun_id') : Number(key);
  if (!device || !own || !remote || vni === undefined || run.inner) return false;
  const local = port.type ? addressFor(port, 'local_ip', packet, 'src') : undefined;
  const tunnel = {
    kind: own.kind,
    port: own.port ?? (Number(/\d+$/.exec(device)) || undefined),
    vni: Number(vni),
    local,
    remote,
  };
  if (bridge.isUserspace) leaveOpen(run, {about: 'userspace-tunnel', bridge: bridge.name});
  pass(run, 'tc-out', device, next => {
    tap(next, device, 'out');
    encapsulate(next, device, tunnel, optionOf(port, 'remote_ip') === BY_FLOW ? by : port.place);
    const link = {src: macIn(packet, 'eth_src'), dst: macIn(packet, 'eth_dst')};
    const options = own.kind === 'geneve' ? optionsIn(bridge, packet) : undefined;
    next.inner &&= {...next.inner, envelope: {...next.inner.envelope, link, options}};
  });
  return true;
}
