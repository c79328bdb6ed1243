import type {Address, Side} from '../base/address.ts';
import type {Place} from '../base/problem.ts';
import type {NamedSetting} from '../model/devices.ts';
import type {VirtualService} from '../model/node.ts';
import type {Hook, Table} from '../model/rule.ts';
import type {CiliumCauses} from './cilium/facts.ts';
import type {SwitchCauses} from './ovs/facts.ts';
import type {Assumption, LinkState} from './premises.ts';
import type {Header, RuleStep} from './walk.ts';

/** Each way in which a walk can end with the packet gone, and its particulars. */
export type Causes = KernelCauses & CiliumCauses & SwitchCauses;

type KernelCauses = {
  rule: ByRules;
  policy: ByRules;
  'chain-loop': {how: 'circle' | 'depth' | 'length'; chain?: string};
  'ipvs-no-server': {service: VirtualService};
  'forwarding-off': {setting: NamedSetting};
  'switched-off': {setting: NamedSetting};
  /** `back` are the devices that the route back leaves by. */
  'rp-filter': {setting: NamedSetting; device?: string; back: readonly (string | undefined)[]};
  martian: {
    flaw: 'to-loopback' | 'from-loopback' | 'own-source' | 'group-source' | 'loopback' | 'link-local';
    device?: string;
  };
  /** `type` is that of the route or rule that refuses the packet. */
  'no-route': {address: Address; type?: string};
  ttl: object;
  mtu: {mtu: number; device?: string};
  'link-down': {device?: string; state: LinkState};
  'bridge-port': {bridge?: string; port?: string} & (
    | {bar: 'state'; state: string}
    | {bar: 'locked'}
    | {bar: 'isolated'; from?: string}
  );
  'hairpin-off': {port?: string};
  'no-tunnel-peer':
    | {lacks: 'device'; tunnel: string}
    | {lacks: 'neighbour' | 'fdb'; device: string; nextHop: Address; mac?: string};
  'wrong-mac': {device: string; mac: string; addressed: string};
  'masquerade-moved': {first: string; now: string};
  'tproxy-forwarded': object;
  /** `peer` is the sender's outer address. */
  'allowed-ips': {device: string; side: Side; peer?: Address; isAnothers?: boolean};
  'wireguard-peer': {device: string; lacks: 'endpoint' | 'port' | 'peer' | 'key'};
  'ipsec-policy': {flaw: 'blocks' | 'clear' | 'unasked' | 'other' | 'none'; device?: string};
  'ipsec-state': {peer: Address; direction: 'in' | 'out'};
};

type ByRules = {
  table: Table;
  /** That of the rule, or the one whose policy it is. */
  chain: string;
  /** The node's other iptables back end, if it would have let the packet pass. */
  acceptedBy?: Table['backend'];
};

export type Cause = keyof Causes;

export type Circumstances = {
  /** What the sender is told: `tcp-reset`, `icmp-port-unreachable`, …; undefined for silence. */
  readonly answer?: string;
  /** The line that decides comes first. */
  readonly evidence: readonly Place[];
  /** The jumps that led to the rule, the rule itself, and the rules that set a mark it needed. */
  readonly via: readonly RuleStep[];
  readonly markedBy: readonly RuleStep[];
  readonly hook?: Hook;
};

export type Drop<Of extends Cause = Cause> = {
  [Each in Of]: Circumstances &
    Readonly<Causes[Each]> & {
      readonly kind: 'dropped';
      readonly cause: Each;
      /** As it was dropped. With `outer`, that is the tunnel packet. */
      readonly packet: Header;
      readonly outer: boolean;
      /** The assumptions under whose other readings the packet may pass. */
      readonly restsOn: readonly Assumption[];
    };
}[Of];

export const isByRules = (drop: Drop): drop is Drop<'rule' | 'policy'> =>
  drop.cause === 'rule' || drop.cause === 'policy';
