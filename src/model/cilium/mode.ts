// How a node's Cilium is set up. `status` says what is in effect, `config` what the agent was told, and the ConfigMap
// what it will be told when it next starts, so they are believed in that order. Undefined is what none of them shows.

import {type Address, type Prefix, parseAddress, parsePrefix} from '../../base/address.ts';
import {memo} from '../../base/maps.ts';
import type {Place} from '../../base/problem.ts';
import type {Setting} from '../node.ts';
import type {CiliumState} from './state.ts';

export type Shown<Value> = {readonly value: Value; readonly place: Place};

export type CiliumMode = {
  /** As `1.17.6`. */
  readonly version?: Shown<string>;
  readonly routing?: Shown<'vxlan' | 'geneve' | 'native'>;
  readonly tunnelPort?: Shown<number>;
  readonly hostRouting?: Shown<'bpf' | 'legacy'>;
  readonly masquerade?: Shown<'bpf' | 'iptables' | 'off'>;
  /** Whether each family is masqueraded. */
  readonly masquerades: {readonly 4?: Shown<boolean>; readonly 6?: Shown<boolean>};
  /** The devices on which BPF masquerades, and the destinations that it spares. */
  readonly masqueradeDevices?: Shown<readonly string[]>;
  readonly unmasqueraded?: Shown<readonly Prefix[]>;
  /** ip-masq-agent spares further destinations, which these dumps do not show. */
  readonly masqueradeAgent?: Shown<boolean>;
  readonly replacesKubeProxy?: Shown<boolean>;
  /** Whether BPF serves NodePorts, and with them LoadBalancer and external addresses. */
  readonly nodePort?: Shown<boolean>;
  readonly nodePortRange?: Shown<{readonly from: number; readonly to: number}>;
  /** The NICs that have its programs, and the one of them by which it reaches other nodes. */
  readonly devices?: Shown<readonly string[]>;
  readonly directRoutingDevice?: Shown<string>;
  readonly socketLb?: Shown<'full' | 'host' | 'off'>;
  readonly lbMode?: Shown<'snat' | 'dsr' | 'hybrid'>;
  readonly dsrDispatch?: Shown<'opt' | 'ipip' | 'geneve'>;
  readonly algorithm?: Shown<'random' | 'maglev'>;
  readonly noBackend?: Shown<'reject' | 'drop'>;
  /** A ClusterIP may be called from outside the cluster. */
  readonly externalClusterIp?: Shown<boolean>;
  /** The source that a pod sees when it reaches itself through a Service. */
  readonly loopback?: Shown<Address>;
  readonly endpointRoutes?: Shown<boolean>;
  readonly verifiesSource?: Shown<boolean>;
  readonly policyAudit?: Shown<boolean>;
  readonly enforcement?: Shown<'default' | 'always' | 'never'>;
  /** `veth`, `netkit` or `netkit-l2`. */
  readonly deviceMode?: Shown<string>;
};

type Parse<Value> = (text: string) => Value | undefined;

function shown<Value>(setting: Setting | undefined, parse: Parse<Value>): Shown<Value> | undefined {
  const value = setting && parse(setting.value);
  return setting && value !== undefined ? {value, place: setting.place} : undefined;
}

/** The first meaning whose pattern matches. */
const oneOf =
  <const Value extends string>(patterns: Readonly<Record<Value, RegExp>>): Parse<Value> =>
  text =>
    (Object.keys(patterns) as Value[]).find(value => patterns[value].test(text));

const part =
  <Value>(pattern: RegExp, parse: Parse<Value>): Parse<Value> =>
  text => {
    const found = pattern.exec(text)?.[1];
    return found === undefined ? undefined : parse(found);
  };

const word: Parse<string> = text => text || undefined;
const flag: Parse<boolean> = text =>
  /^(?:true|enabled|strict)\b/i.test(text) ? true : /^(?:false|disabled)\b/i.test(text) ? false : undefined;
const nonEmpty = <Item>(items: Item[]): Item[] | undefined => (items.length > 0 ? items : undefined);
const prefixes: Parse<Prefix[]> = text =>
  nonEmpty((text.match(/[\da-f.:]+\/\d+/g) ?? []).flatMap(each => parsePrefix(each) ?? []));
/** `eth0 10.0.0.1 (Direct Routing), eth1 10.0.1.1` */
const firstWords: Parse<string[]> = text => nonEmpty(text.split(',').flatMap(each => /\S+/.exec(each)?.[0] ?? []));
const range: Parse<{from: number; to: number}> = text => {
  const found = /(\d+)[-,] ?(\d+)/.exec(text);
  return found ? {from: Number(found[1]), to: Number(found[2])} : undefined;
};

/** The keys of the ConfigMap that are read, and that `collect` saves. */
export const CONFIG_KEYS = [
  'bpf-lb-algorithm',
  'bpf-lb-dsr-dispatch',
  'bpf-lb-external-clusterip',
  'bpf-lb-mode',
  'bpf-lb-sock',
  'bpf-lb-sock-hostns-only',
  'datapath-mode',
  'enable-bpf-masquerade',
  'enable-egress-gateway',
  'enable-endpoint-routes',
  'enable-host-firewall',
  'enable-host-legacy-routing',
  'enable-ip-masq-agent',
  'enable-ipsec',
  'enable-ipv4-egress-gateway',
  'enable-ipv4-masquerade',
  'enable-ipv6-masquerade',
  'enable-node-port',
  'enable-policy',
  'enable-source-ip-verification',
  'enable-wireguard',
  'ipv4-native-routing-cidr',
  'ipv4-service-loopback-address',
  'kube-proxy-replacement',
  'node-port-range',
  'policy-audit-mode',
  'routing-mode',
  'service-no-backend-response',
  'tunnel',
  'tunnel-port',
  'tunnel-protocol',
] as const;
export type ConfigKey = (typeof CONFIG_KEYS)[number];

/** By its name in `config --all`, or else by its key in the ConfigMap. */
export const settingOf = ({config, configMap}: CiliumState, name: string, key: ConfigKey): Setting | undefined =>
  config.get(name) ?? configMap?.get(key);

export const isOn = (setting: Setting | undefined): boolean => shown(setting, flag)?.value === true;

export const devicesShown = ({status}: CiliumState): Setting | undefined =>
  status.get('Devices') ?? shown(status.get('KubeProxyReplacement'), part(/\[(.*)]/, word));

export const modeOf = memo((cilium: CiliumState): CiliumMode => {
  const status = <Value>(label: string, parse: Parse<Value>) => shown(cilium.status.get(label), parse);
  const config = <Value>(name: string, key: ConfigKey, parse: Parse<Value>) =>
    shown(settingOf(cilium, name, key), parse);
  const when =
    <const Value>(on: boolean, value: Value): Parse<Value> =>
    text =>
      flag(text) === on ? value : undefined;
  const tunnel = oneOf({vxlan: /vxlan/, geneve: /geneve/, native: /native|^disabled/i});
  const lbMode = oneOf({snat: /snat/i, dsr: /dsr/i, hybrid: /hybrid/i});
  const dispatch = oneOf({opt: /opt/i, ipip: /ipip/i, geneve: /geneve/i});
  const algorithm = oneOf({random: /random/i, maglev: /maglev/i});
  const hostRouting = oneOf({bpf: /(?:^|Host: )BPF/, legacy: /(?:^|Host: )Legacy/});
  const devices = devicesShown(cilium);
  const replacesKubeProxy =
    status('KubeProxyReplacement', flag) ?? config('KubeProxyReplacement', 'kube-proxy-replacement', flag);
  // Replacing kube-proxy turns these on, whatever the ConfigMap says of them.
  const implied = (name: string, key: ConfigKey): Shown<boolean> | undefined =>
    shown(cilium.config.get(name), flag) ?? (replacesKubeProxy?.value ? replacesKubeProxy : config(name, key, flag));
  const socketLb = status('Socket LB', flag) ?? implied('EnableSocketLB', 'bpf-lb-sock');
  const masquerades = (family: 4 | 6) =>
    status('Masquerading', when(false, false)) ??
    status('Masquerading', part(new RegExp(`IPv${family}: (\\w+)`), flag)) ??
    config(`EnableIPv${family}Masquerade`, `enable-ipv${family}-masquerade`, flag);
  const [four, six] = [masquerades(4), masquerades(6)];
  return {
    version: status('Cilium', part(/(\d+\.\d+\.\d\S*)/, word)) ?? status('Daemon', part(/^(\d\S+)/, word)),
    routing:
      status('Routing', tunnel) ??
      config('RoutingMode', 'routing-mode', oneOf({native: /native/})) ??
      config('TunnelProtocol', 'tunnel-protocol', tunnel) ??
      config('Tunnel', 'tunnel', tunnel),
    tunnelPort: config('TunnelPort', 'tunnel-port', text => Number(text) || undefined),
    hostRouting:
      status('Routing', hostRouting) ??
      status('Host Routing', hostRouting) ??
      shown(cilium.config.get('EnableHostLegacyRouting'), when(false, 'bpf')) ??
      config('EnableHostLegacyRouting', 'enable-host-legacy-routing', when(true, 'legacy')),
    masquerade:
      status('Masquerading', oneOf({bpf: /^BPF/, iptables: /^IPTables/i, off: /^Disabled/})) ??
      (four?.value === false && !six?.value ? {value: 'off', place: four.place} : undefined) ??
      config('EnableBPFMasquerade', 'enable-bpf-masquerade', oneOf({bpf: /true/, iptables: /false/})),
    masquerades: {4: four, 6: six},
    masqueradeDevices: status('Masquerading', part(/^BPF[^[]*\[([^\]:]*)]/, firstWords)),
    unmasqueraded:
      status('Masquerading', prefixes) ?? config('IPv4NativeRoutingCIDR', 'ipv4-native-routing-cidr', prefixes),
    masqueradeAgent:
      status('Masquerading', text => text.includes('ip-masq-agent')) ??
      config('EnableIPMasqAgent', 'enable-ip-masq-agent', flag),
    replacesKubeProxy,
    nodePort: status('NodePort', flag) ?? implied('EnableNodePort', 'enable-node-port'),
    nodePortRange: status('NodePort', range) ?? config('NodePortRange', 'node-port-range', range),
    devices:
      shown(devices, firstWords) ??
      shown(cilium.config.get('Devices'), text => nonEmpty([...(text.match(/[^\s[\]]+/g) ?? [])])),
    directRoutingDevice: shown(devices, part(/(?:^|, *)([^\s,]+)[^,]*\(Direct Routing\)/, word)),
    socketLb:
      socketLb?.value === false
        ? {value: 'off', place: socketLb.place}
        : (status('Socket LB Coverage', oneOf({full: /Full/, host: /Hostns/})) ??
          (socketLb &&
            (config('BPFSocketLBHostnsOnly', 'bpf-lb-sock-hostns-only', oneOf({host: /true/, full: /false/})) ??
              (cilium.configMap ? {value: 'full', place: socketLb.place} : undefined)))),
    lbMode: status('Mode', lbMode) ?? config('NodePortMode', 'bpf-lb-mode', lbMode),
    dsrDispatch:
      status('DSR Dispatch Mode', dispatch) ?? config('LoadBalancerDSRDispatch', 'bpf-lb-dsr-dispatch', dispatch),
    algorithm: status('Backend Selection', algorithm) ?? config('NodePortAlg', 'bpf-lb-algorithm', algorithm),
    noBackend: config(
      'ServiceNoBackendResponse',
      'service-no-backend-response',
      oneOf({reject: /reject/, drop: /drop/}),
    ),
    externalClusterIp: config('ExternalClusterIP', 'bpf-lb-external-clusterip', flag),
    loopback:
      shown(cilium.config.get('ServiceLoopbackIPv4'), parseAddress) ??
      config('LoopbackIPv4', 'ipv4-service-loopback-address', parseAddress),
    endpointRoutes: config('EnableEndpointRoutes', 'enable-endpoint-routes', flag),
    verifiesSource: config('SourceIPVerification', 'enable-source-ip-verification', flag),
    policyAudit: config('PolicyAuditMode', 'policy-audit-mode', flag),
    enforcement: config(
      'PolicyEnforcement',
      'enable-policy',
      oneOf({default: /default/, always: /always/, never: /never/}),
    ),
    deviceMode: status('Device Mode', word) ?? config('DatapathMode', 'datapath-mode', word),
  };
});
