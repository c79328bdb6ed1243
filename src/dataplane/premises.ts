import type {Address, Family} from '../base/address.ts';
import type {Place} from '../base/problem.ts';
import type {TunnelDevice} from '../model/node.ts';
import type {Effect, Hook, NatAction, Table, Verdict} from '../model/rule.ts';
import type {CiliumPremises} from './cilium/facts.ts';
import type {UNMODELLED} from './linux/settings.ts';
import type {SwitchPremises} from './ovs/facts.ts';
import type {AddressChoice} from './walk.ts';

/** What the dumps can leave open, each with the particulars that its sentence needs. */
export type Premises = KernelPremises & CiliumPremises & SwitchPremises;

type KernelPremises = {
  // The walk as a whole.
  'too-many-outcomes': object;
  disputed: {place: Place; by: Place};
  'unclaimed-device': {device: string; kind: string};
  'stays-in-switch': {device: string};
  program: {device?: string; name?: string; place?: Place};

  // Rules.
  'no-rules': {family: Family};
  'unread-rules': {family: Family; backend: Table['backend']};
  'no-table': {family: Family; table: string; hook?: Hook; leadsOn: boolean};
  'chain-order': Record<'first' | 'second', {chain: string; table: string; backend: Table['backend']}>;
  'chain-entered': {table: string; hook: Hook; chain: string};
  'chain-returns': {table: string; chain: string; isShown: boolean};
  'no-earlier-rule': {table: string; chain: string};
  'policy-accepts': {table: string; chain: string};
  'hiding-dialect': {caveat: string};
  'verdict-applies': {chain: string; verdict: Verdict};
  match: {chain: string; text: string; lack: 'value' | 'mangle' | 'members' | 'changed-set' | {why: string}};
  'unknown-set': {name: string; text: string; isIpset: boolean};
  'no-map-entry': {name: string};
  'queue-accepts': {chain: string};
  synproxy: {chain: string};
  effect: {chain: string; effect: Extract<Effect, {kind: 'changeSet' | 'aside' | 'unknown'}>};
  'proxy-listens': {port: number | null; listens?: boolean};
  'fib-stops': object;
  'tos-zero': object;

  // NAT, conntrack and IPVS.
  'first-of-range': {action: NatAction};
  'unknown-address': {action: NatAction['kind']; choice: AddressChoice | undefined};
  'no-entry-clash': object;
  'same-zone-back': {zone: number};
  'no-ipvs-service': {address: Address};
  'ipvs-name': {name: string; address: Address};

  // Addresses and routes.
  'own-address': {address: Address};
  'unknown-route': {address: Address};
  'implied-route': {address: Address; via: Address; device?: string};
  'unknown-next-hop': {address: Address};
  'no-better-route': {address: Address};
  'only-default-route': {address: Address};
  'route-back': {address: Address; device?: string};
  'cut-table': {table: string; rule: Place; hasRoutes: boolean};
  'unused-table': {table: string; family: Family};
  'routing-rule': {priority: number; lack: 'port' | 'user' | 'interface' | {boundTo: string} | {unmodelled: string}};
  tos: {tos: number};
  'routed-to-proxy': object;
  'route-wraps': {encap: string};
  'neighbour-answers': {address: Address; device?: string};
  'in-vrf': {vrf: string; sender?: Address};
  'route-localnet': object;
  'unmodelled-setting': {name: UnmodelledSetting; value: string};

  // Links, bridges and tunnels.
  'link-state': {device: string; state: LinkState};
  'comes-in-anyway': {device: string; state: LinkState};
  'end-of-model': {device: string; kind: string};
  qdisc: {device: string; qdisc: string; options?: string};
  'for-this-mac': {address: Address; device?: string};
  'for-another-device': {address: Address; device?: string};
  'child-and-parent': {address: Address; device: string};
  'unseen-namespace': {as: 'socket' | 'tunnel'; device?: string};
  'vlan-tag': {device: string; vlan: string};
  'bridge-netfilter': {name: string};
  'proxy-arp': {name: string; address: Address};
  hairpin: {port?: string};
  'capture-promiscuous': {bridge: string};
  'port-admits': {bridge: string; port?: string};
  'ports-isolated': {bridge: string};
  'common-vlan': {bridge: string};
  'mac-known': {bridge: string; port: string};
  segmented: {port: string};
  'tunnel-port': {device: string; port: number};
  'tunnel-peer': {device: string; kind: TunnelDevice['kind']};
  'tunnel-not-followed': {device?: string; as: 'port' | 'nested'};

  // WireGuard and IPsec.
  'carrier-tracked': object;
  'wireguard-listed': {device: string; extent: 'file' | 'part'};
  'policies-listed': object;
  'ipsec-carries': {direction: 'in' | 'out'; isWanted: boolean};
  'no-xfrm-state': {peer: Address};
  'bare-esp': object;
  'esp-nearby': object;
};

export type LinkState = 'down' | 'no-carrier' | 'dummy' | {readonly port: string};

export type UnmodelledSetting = keyof typeof UNMODELLED;

export type Premise<About extends keyof Premises = keyof Premises> = {
  [Each in About]: {readonly about: Each} & Readonly<Premises[Each]>;
}[About];

/** One reading of a premise, which a walk has taken. */
export type Assumption = {
  /** Equal for equal assumptions. */
  readonly id: string;
  readonly node: string;
  readonly premise: Premise;
  readonly holds: boolean;
  /** Of the question, if another reading was walked too. */
  readonly key?: string;
  /** False: left unsaid if the question turns out not to matter. */
  readonly stated: boolean;
  /** How many more with that key followed at once. */
  readonly repeats: number;
  /** It goes against the usual reading. */
  readonly unusual?: boolean;
  /** Its other readings cannot be walked, so nothing after it is certain. */
  readonly open?: boolean;
};

export const assumptionOf = (node: string, premise: Premise, holds = true): Assumption => ({
  id: JSON.stringify([node, premise, holds]),
  node,
  premise,
  holds,
  stated: true,
  repeats: 0,
});

const OPAQUE: readonly (keyof Premises)[] = [
  'program',
  'unclaimed-device',
  'end-of-model',
  'esp-nearby',
  'unseen-namespace',
  'switch-lacks',
  'some-flows',
  'left-to-controller',
  'flows-answer',
  'cilium-map',
  'cilium-unmodelled',
];

/** Something that no plane models has had the packet, and may have done anything with it. */
export const isOpaque = ({premise}: Assumption): boolean => OPAQUE.includes(premise.about);
