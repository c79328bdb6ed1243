// `cilium-dbg status`, `version` and `config --all`. They are kept as printed; `modeOf` says what they mean.

import {familyOf, parseAddress} from '../../base/address.ts';
import {type Dialect, startsWithAny} from '../dialect.ts';
import {type Json, objectOf, objectsOf, type PrintedLine, textsOf} from '../json.ts';
import {agentCommand, ciliumOf} from './table.ts';

const LABELLED = /^(?:- )?([A-Z][\w /]{1,40}):(?:\s+(.*))?$/;
/** Under `Allocated addresses`. */
const ALLOCATED = /^([\da-f.:]+) \((router|[^\s/]+\/[^\s)]+)/;

/** The lines of the text form that `modeOf` and `unmodelledOf` read. */
function printStatus(item: Json): PrintedLine[] {
  const word = (on: unknown): string => (on ? 'Enabled' : 'Disabled');
  const replacement = objectOf(item['kube-proxy-replacement']);
  const {nodePort, socketLB, bpfSocketLBHostnsOnly} = objectOf(replacement.features);
  const ports = objectOf(nodePort);
  const names = objectsOf(replacement.deviceList).map(({name}) => name);
  const devices = objectsOf(replacement.deviceList).map(({name, ip}) =>
    [name, ...textsOf(ip), name === replacement.directRoutingDevice ? '(Direct Routing)' : ''].join(' '),
  );
  const masquerade = (value: Json): string => {
    const {ipv4, ipv6} = objectOf(value.enabledProtocols);
    const spared = textsOf([value['snat-exclusion-cidr-v4'], value['snat-exclusion-cidr-v6']]).join(' ');
    const how =
      value.mode === 'BPF' ? `BPF${value['ip-masq-agent'] ? ' (ip-masq-agent)' : ''} [${names}] ${spared}` : 'IPTables';
    return ipv4 || ipv6 ? `${how} [IPv4: ${word(ipv4)}, IPv6: ${word(ipv6)}]` : 'Disabled';
  };
  const parts: Record<string, (value: Json) => string[]> = {
    cilium: ({state, msg}) => [`Cilium: ${state} ${msg}`],
    'cluster-mesh': ({clusters}) => [`ClusterMesh: 0/${objectsOf(clusters).length}`],
    'cni-chaining': ({mode}) => [`CNI Chaining: ${mode}`],
    'datapath-mode': () => [`Device Mode: ${item['datapath-mode']}`],
    encryption: ({mode}) => [`Encryption: ${mode}`],
    'host-firewall': ({mode}) => [`Host firewall: ${mode}`],
    'host-routing': ({mode}) => [`Host Routing: ${mode}`],
    ipam: ({allocations}) => Object.entries(objectOf(allocations)).map(([address, pod]) => `${address} (${pod})`),
    'kube-proxy-replacement': ({mode}) => [
      `KubeProxyReplacement: ${mode}`,
      `Devices: ${devices.join(', ')}`,
      `Socket LB: ${word(objectOf(socketLB).enabled)}`,
      `Socket LB Coverage: ${bpfSocketLBHostnsOnly ? 'Hostns-only' : 'Full'}`,
      `NodePort: ${ports.enabled ? `Enabled (Range: ${ports.portMin}-${ports.portMax})` : 'Disabled'}`,
      ...[`Mode: ${ports.mode ?? ''}`, `DSR Dispatch Mode: ${ports.dsrMode ?? ''}`],
      `Backend Selection: ${ports.algorithm ?? ''}`,
    ],
    masquerading: value => [`Masquerading: ${masquerade(value)}`],
    routing: ({'inter-host-routing-mode': network, 'tunnel-protocol': tunnel, 'intra-host-routing-mode': host}) => [
      `Routing: Network: ${network === 'Native' ? network : `${network} [${tunnel}]`} Host: ${host}`,
    ],
  };
  return Object.entries(parts).flatMap(([field, print]) =>
    field in item
      ? print(objectOf(item[field])).map((text, index) => ({text, at: index === 0 ? `"${field}":` : ''}))
      : [],
  );
}

export const status: Dialect = {
  name: 'cilium-dbg status',
  claims: startsWithAny(
    /(?:KVStore|KubeProxyReplacement|Host firewall|CNI Chaining|NodeMonitor|Socket LB(?: Coverage)?|Controller Status):\s+\S/,
    /Cilium:\s+(?:Ok|Warning|Failure)\s|Routing:\s+Network: |Host Routing:\s+(?:BPF|Legacy)|KubeProxyReplacement Details:/,
    /Masquerading:\s+(?:BPF|IPTables|Disabled)|(?:Client|Daemon): \d+\.\d+\S+ \S+ \S+ go version /,
  ),
  holds: /^\s/,
  details: /^(?:[A-Z][\w ]{1,30}:(?:\s|$)|agent$|[│├└])/,
  printedBy: agentCommand('status|version'),
  json: {claims: item => 'kube-proxy-replacement' in item && 'cilium' in item, print: printStatus},
  open(node, source) {
    const {status, podNames} = ciliumOf(node, source.place);
    return (line, place) => {
      const [, label, value] = LABELLED.exec(line) ?? [];
      if (value && !status.has(label)) status.set(label, {value: value.replace(/\s+/g, ' '), place});
      const [, allocated = '', pod] = ALLOCATED.exec(line) ?? [];
      const address = parseAddress(allocated);
      if (address && pod === 'router') status.set(`Router ${familyOf(address)}`, {value: address, place});
      else if (address) podNames.set(address, pod);
      return true;
    };
  },
};

const SETTING = /^([\w-]+)\s*:\s*(.*)$/;

/** Go's `net.IPNet`, whose mask is in base64. */
const rangeOf = (address: unknown, mask: unknown): string =>
  `${address}/${
    [...Buffer.from(`${mask}`, 'base64')]
      .map(byte => byte.toString(2))
      .join('')
      .replaceAll('0', '').length
  }`;

function printConfig(item: Json): PrintedLine[] {
  const now = {...objectOf(item.options), PolicyEnforcement: item['policy-enforcement'] ?? item.EnablePolicy};
  return [...Object.entries(item), ...Object.entries(now)].map(([name, value]) => {
    const {IP, Mask} = objectOf(value);
    const text = Array.isArray(value) ? `[${value.join(' ')}]` : IP ? rangeOf(IP, Mask) : JSON.stringify(value);
    return {text: `${name} : ${typeof value === 'string' ? value.split('\n')[0] : text}`, at: `"${name}":`};
  });
}

export const config: Dialect = {
  name: 'cilium-dbg config',
  claims: startsWithAny(
    /#+ Read-(?:only|write) configurations #+/,
    /(?:Enable(?:BPF|Host|IPv[46]|NodePort|SocketLB)\w*|RoutingMode|KubeProxyReplacement|NodePortMode|BPFSocketLB\w+)\s+: /,
  ),
  holds: /^(?:\s|(?:[A-Z]\w+|k8s-[a-z]+)(?:\s+:(?: |$)|$)|[A-Z]\w{32,}:)/,
  printedBy: agentCommand('config'),
  json: {claims: item => 'EnableIPv4Masquerade' in item && 'DatapathMode' in item, print: printConfig},
  open(node, source) {
    const {config} = ciliumOf(node, source.place);
    // A range stands on three lines: its name, `IP` and `Mask`.
    let [above, address] = ['', ''];
    return (line, place) => {
      const [, name, value] = SETTING.exec(line) ?? [];
      if (name === undefined) above = line;
      else if (name === 'IP') address = value;
      else if (name === 'Mask')
        config.set(above, {value: rangeOf(address, value), place: {...place, line: place.line - 1}});
      // What can be changed while the agent runs is printed last.
      else config.set(name, {value, place});
      return true;
    };
  },
};
