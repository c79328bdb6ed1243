import type {Address} from '../base/address.ts';
import {memo} from '../base/maps.ts';
import type {Place} from '../base/problem.ts';
import type {NodeState} from './node.ts';
import type {Flow, Group} from './openflow/flow.ts';

/** What the database calls an interface. Those of one bond share a `bond`. */
export type OvsPort = {
  readonly name: string;
  readonly place: Place;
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
  flows: readonly Flow[];
  /** Undefined if no dump shows the flows. */
  flowDump?: {readonly place: Place; readonly clue: BridgeClue; readonly isWhole: boolean};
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

/** By port. */
export const bridgesByPort = memo(
  ({bridges}: Ovs) => new Map([...bridges.values()].flatMap(bridge => bridge.ports.map(({name}) => [name, bridge]))),
);

/** The addresses of the pod or machine behind a port, as its plugin has noted them. */
export const addressesBehind = ({externalIds}: OvsPort): Address[] =>
  (externalIds?.get('ip_addresses') ?? externalIds?.get('ip-address') ?? '')
    .split(',')
    .flatMap(each => each.split('/')[0] || []);

export const portBehind = (node: NodeState, address: Address): OvsPort | undefined =>
  [...(node.ovs?.ports.values() ?? [])].find(port => addressesBehind(port).includes(address));
