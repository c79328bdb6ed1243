// What the dumps show of eBPF features that no data plane here follows.

import {memo} from '../../base/maps.ts';
import type {Place} from '../../base/problem.ts';
import type {NodeState} from '../node.ts';
import {type ConfigKey, isOn, settingOf} from './mode.ts';
import type {CiliumState} from './state.ts';

export type Feature =
  'l7-proxy' | 'egress-gateway' | 'cluster-mesh' | 'host-firewall' | 'encryption' | 'cni-chaining' | 'calico-ebpf';

function featuresOf(cilium: CiliumState): Partial<Record<Feature, Place>> {
  const status = (label: string, pattern: RegExp): Place | undefined => {
    const setting = cilium.status.get(label);
    return setting && pattern.test(setting.value) ? setting.place : undefined;
  };
  const enabled = (name: string, key: ConfigKey): Place | undefined => {
    const setting = settingOf(cilium, name, key);
    return isOn(setting) ? setting?.place : undefined;
  };
  return {
    'egress-gateway':
      cilium.egressGateway ??
      enabled('EnableIPv4EgressGateway', 'enable-ipv4-egress-gateway') ??
      enabled('EnableEgressGateway', 'enable-egress-gateway'),
    'cluster-mesh': status('ClusterMesh', /^\d+\/[1-9]/),
    'host-firewall': status('Host firewall', /^Enabled/) ?? enabled('EnableHostFirewall', 'enable-host-firewall'),
    encryption:
      status('Encryption', /^(?:IPsec|Wireguard)/i) ??
      enabled('EnableIPSec', 'enable-ipsec') ??
      enabled('EnableWireguard', 'enable-wireguard') ??
      cilium.ipcache?.all.find(({encryptKey}) => encryptKey > 0)?.place,
    'cni-chaining': status('CNI Chaining', /^(?!none|portmap)\w/),
  };
}

/** Each with the line that shows it. The L7 proxy is on by default, and counts only where a row of a map leads to it. */
export const unmodelledOf = memo(({cilium, interfaces}: NodeState): ReadonlyMap<Feature, Place> => {
  const calico = interfaces.get('bpfin.cali') ?? interfaces.get('bpfout.cali');
  const found = Object.entries({...(cilium && featuresOf(cilium)), 'calico-ebpf': calico?.place});
  return new Map(found.flatMap(([feature, place]) => (place ? [[feature as Feature, place] as const] : [])));
});
