import {flannelFilter, flannelNat, saved} from './iptables.js';
import {hashOf, POD_NETWORK} from './plan.js';

const block = (head, lines) => [`\t${head} {`, lines.map(line => `\t\t${line}`), '\t}', ''];

const chain = (name, ...rules) => block(`chain ${name}`, rules);

const hooked = (name, type, hook, priority, ...rules) =>
  chain(name, `type ${type} hook ${hook} priority ${priority}; policy accept;`, ...rules);

const set = (head, type, elements) =>
  block(head, [`type ${type}`, ...(elements.length > 0 ? [`elements = { ${elements.join(',\n\t\t\t     ')} }`] : [])]);

const suffix = path => `${hashOf(path, 8)}-${path}`;
const pathOf = service => `default/${service.name}/tcp/http`;

function serviceChains(service) {
  const name = suffix(pathOf(service));
  const chains = service.endpoints.map(pod => `endpoint-${suffix(`${pathOf(service)}__${pod.address}/8080`)}`);
  return [
    service.endpoints.map(({address}, at) =>
      chain(chains[at], `ip saddr ${address} jump mark-for-masquerade`, `meta l4proto tcp dnat to ${address}:8080`),
    ),
    chain(
      `service-${name}`,
      `ip daddr ${service.address} ip saddr != ${POD_NETWORK} jump mark-for-masquerade`,
      `numgen random mod ${chains.length} vmap { ${chains.map((each, at) => `${at} : goto ${each}`).join(', ')} }`,
    ),
    service.nodePort ? chain(`external-${name}`, 'jump mark-for-masquerade', `goto service-${name}`) : [],
  ];
}

export function nftablesDumps({services}, node) {
  const exposed = services.filter(service => service.nodePort);
  const byAddress = 'ipv4_addr . inet_proto . inet_service : verdict';
  const checks = ['ct state new jump service-endpoints-check', 'ct state new jump cluster-ips-check'];
  const toService = service => `${service.address} . tcp . 80 : goto service-${suffix(pathOf(service))}`;
  const toExternal = service => `tcp . ${service.nodePort} : goto external-${suffix(pathOf(service))}`;
  return {
    'iptables-save.txt': [saved('filter', flannelFilter), saved('nat', flannelNat(node))],
    'nft.txt': [
      'table ip kube-proxy {',
      '\tcomment "rules for kube-proxy"',
      set(
        'set cluster-ips',
        'ipv4_addr',
        services.map(service => service.address),
      ),
      set('set nodeport-ips', 'ipv4_addr', [node.address]),
      set('map no-endpoint-services', byAddress, []),
      set('map service-ips', byAddress, services.map(toService)),
      set('map service-nodeports', 'inet_proto . inet_service : verdict', exposed.map(toExternal)),
      hooked('filter-input', 'filter', 'input', 'filter', checks[0]),
      hooked('filter-forward', 'filter', 'forward', 'filter', ...checks),
      hooked('filter-output', 'filter', 'output', 'filter', ...checks),
      hooked('nat-prerouting', 'nat', 'prerouting', 'dstnat', 'jump services'),
      hooked('nat-output', 'nat', 'output', '-100', 'jump services'),
      hooked('nat-postrouting', 'nat', 'postrouting', 'srcnat', 'jump masquerading'),
      chain('service-endpoints-check', 'ip daddr . meta l4proto . th dport vmap @no-endpoint-services'),
      chain(
        'services',
        'ip daddr . meta l4proto . th dport vmap @service-ips',
        'ip daddr @nodeport-ips meta l4proto . th dport vmap @service-nodeports',
      ),
      chain(
        'masquerading',
        'meta mark & 0x00004000 == 0x00000000 return',
        'meta mark set meta mark ^ 0x00004000',
        'masquerade fully-random',
      ),
      chain(
        'cluster-ips-check',
        'ip daddr @cluster-ips reject comment "Reject traffic to invalid ports of ClusterIPs"',
      ),
      chain('mark-for-masquerade', 'meta mark set meta mark | 0x00004000'),
      services.map(serviceChains),
      '}',
    ],
  };
}
