import type {Place} from '../base/problem.ts';
import type {TunnelDevice} from './node.ts';
import {type Flow, type Group, isNamed} from './openflow/flow.ts';

/** What the database calls an interface. Those of one bond share a `bond`. */
export type OvsPort = {
  readonly name: string;
  readonly place: Place;
  bridge?: string;
  /** OpenFlow's, which is not the datapath's. */
  number?: number;
  /** `system` for a device of the host, `internal`, `patch`, `geneve`, `vxlan`, … */
  type?: string;
  mac?: string;
  /** `remote_ip`, `local_ip`, `key`, `dst_port`, … */
  options?: ReadonlyMap<string, string>;
  /** `iface-id`, `attached_mac`, `ip_addresses`, … */
  externalIds?: ReadonlyMap<string, string>;
  /** The VLAN of an access port. */
  tag?: number;
  trunks?: readonly number[];
  /** Of a patch port: the port at its other end. */
  peer?: string;
  noFlood?: boolean;
  isDown?: boolean;
  bond?: string;
  /** Why the switch could not open it. */
  error?: string;
};

/** A Geneve option, and the `tun_metadata` field that holds it. */
export type Tlv = {
  readonly optionClass: number;
  readonly type: number;
  readonly length: number;
  readonly field: number;
};

/** No flow dump names its bridge, so something else has to. */
export type BridgeClue = 'command' | 'file' | 'ports' | 'elimination';

export type OvsBridge = {
  readonly name: string;
  readonly place: Place;
  readonly ports: OvsPort[];
  hasUnlistedPorts?: boolean;
  /** Its datapath is not the kernel's, and makes and opens tunnel packets itself. */
  isUserspace?: boolean;
  flows: readonly Flow[];
  /** Undefined if no dump shows the flows. */
  flowDump?: {readonly place: Place; readonly clue: BridgeClue; readonly isWhole: boolean; readonly disputedBy?: Place};
  groups: ReadonlyMap<number, Group>;
  groupsKnown?: boolean;
  tlvs?: readonly Tlv[];
  /** The MACs that NORMAL has learned, each with the number of its port. */
  learned?: ReadonlyMap<string, number>;
};

/** A node's Open vSwitch. */
export type Ovs = {
  readonly bridges: Map<string, OvsBridge>;
  /** By name, also those whose bridge no dump tells. */
  readonly ports: Map<string, OvsPort>;
  /** What OVN uses each conntrack zone for: a logical port, or `ROUTER_dnat`. */
  readonly zones: Map<number, string>;
};

/** The device of the kernel's datapath, which is the `master` of every port that is a device of the host. */
export const DATAPATH = 'ovs-system';

/** By its number, or by its name as OpenFlow prints it. */
export const portNamed = ({ports}: OvsBridge, id: string): OvsPort | undefined =>
  ports.find(port => (/^\d+$/.test(id) && port.number === Number(id)) || isNamed(port, id));

const TUNNELS: Readonly<Record<string, readonly [device: string, port?: number] | undefined>> = {
  geneve: ['genev_sys', 6081],
  vxlan: ['vxlan_sys', 4789],
  gre: ['gre_sys'],
};

/** The device that the kernel's datapath has for all tunnel ports of one kind and UDP port. */
export function tunnelDeviceOf({type = '', options}: OvsPort): (TunnelDevice & {readonly name: string}) | undefined {
  const [stem, usual] = (Object.hasOwn(TUNNELS, type) && TUNNELS[type]) || [];
  const port = usual && Number(options?.get('dst_port') ?? usual);
  return stem ? {name: port ? `${stem}_${port}` : stem, kind: type as TunnelDevice['kind'], port} : undefined;
}
