// Two nodes that run Cilium, as their dumps, in any mode and for either family.

const ADDRESSES = {
  4: {
    ...{a: '192.168.0.1', b: '192.168.0.2', gateway: '192.168.0.254', outside: '192.168.0.200', web: '198.51.100.7'},
    ...{'router-a': '10.0.1.1', client: '10.0.1.10', near: '10.0.1.11', gone: '10.0.1.99'},
    ...{'router-b': '10.0.2.1', far: '10.0.2.10', other: '10.0.2.11'},
    ...{service: '10.96.0.1', balancer: '203.0.113.1', any: '0.0.0.0', loopback: '169.254.42.1'},
    ranges: {a: '10.0.1.0/24', b: '10.0.2.0/24', pods: '10.0.0.0/16', link: '192.168.0.0/24', web: '198.51.100.0/24'},
  },
  6: {
    ...{a: 'fd00::1', b: 'fd00::2', gateway: 'fd00::fe', outside: 'fd00::c8', web: '2001:db8::7'},
    ...{'router-a': 'fd10:1::1', client: 'fd10:1::10', near: 'fd10:1::11', gone: 'fd10:1::99'},
    ...{'router-b': 'fd10:2::1', far: 'fd10:2::10', other: 'fd10:2::11'},
    ...{service: 'fd96::1', balancer: '2001:db8:1::1', any: '::', loopback: 'fe80::1'},
    ranges: {a: 'fd10:1::/96', b: 'fd10:2::/96', pods: 'fd10::/16', link: 'fd00::/64', web: '2001:db8::/64'},
  },
};
const FAMILIES = [4, 6];

const PODS = {
  client: {node: 'a', id: 110, identity: 1110},
  near: {node: 'a', id: 111, identity: 1111},
  far: {node: 'b', id: 210, identity: 2210},
  other: {node: 'b', id: 211, identity: 2211},
};
export const CIDR_IDENTITY = 16777217;
export const identityOf = pod => PODS[pod].identity;
export const deviceOf = pod => `lxc${String(PODS[pod].id).padStart(12, '0')}`;

/** `far:80` or `far`, as addresses. */
export function endOf(text, family = 4) {
  const [name, port] = text.split(':');
  const address = ADDRESSES[family][name];
  return port ? `${family === 6 ? `[${address}]` : address}:${port}` : address;
}

/** The other way round. */
export function nameOf(end, family = 4) {
  const [, address, port] = /^\[(.*)]:(\d+)$/.exec(end) ?? /^([\d.]+):(\d+)$/.exec(end) ?? [end, end];
  const name = Object.keys(ADDRESSES[family]).find(each => ADDRESSES[family][each] === address) ?? address;
  return port ? `${name}:${port}` : name;
}

const lines = (...all) => `${all.flat(Number.POSITIVE_INFINITY).filter(Boolean).join('\n')}\n`;
const whole = address => `${address}/${address.includes(':') ? 128 : 32}`;
const peerOf = node => (node === 'a' ? 'b' : 'a');
const podsOn = node => Object.entries(PODS).filter(([, pod]) => pod.node === node);

/** Each is [frontend, flags, backends, backends from inside]. */
const servicesOn = (node, {nodePort}) => [
  ['service:80', 'ClusterIP, non-routable', ['far:8080']],
  ['service:81', 'ClusterIP, non-routable', ['near:8080', 'far:8080']],
  ['service:82', 'ClusterIP, non-routable', []],
  ['service:83', 'ClusterIP, non-routable', ['client:8080']],
  ['service:84', 'ClusterIP, non-routable, l7-load-balancer', []],
  ...(nodePort ? [node, 'any'] : []).flatMap(address => [
    [`${address}:30080`, 'NodePort', ['far:8080']],
    [`${address}:30081`, 'NodePort', ['near:8080']],
    [`${address}:30082`, 'NodePort, Local, two-scopes', node === 'b' ? ['far:8080'] : [], ['far:8080']],
    [`${address}:30083`, 'NodePort', ['a:9000']],
  ]),
  ...(nodePort ? [['balancer:80', 'LoadBalancer, check source-range', ['near:8080']]] : []),
];

function lbList(node, mode) {
  const rows = (family, [frontend, flags, backends, inside], id) =>
    [backends, ...(inside ? [inside] : [])].map((slots, scope) =>
      ['TCP', 'UDP'].map(protocol => {
        const key = `${endOf(frontend, family)}/${protocol}${scope ? '/i' : ''}`;
        const used = slots.map((to, at) => `${key} (${at + 1})   ${endOf(to, family)}/${protocol} (${id}) (${at + 1})`);
        return [`${key} (0)   ${endOf('any:0', family)} (${id}) (0) [${flags}]`, ...used].join('\n');
      }),
    );
  return lines(
    'SERVICE ADDRESS   BACKEND ADDRESS (REVNAT_ID) (SLOT)',
    FAMILIES.flatMap(family => servicesOn(node, mode).map((service, at) => rows(family, service, 100 * family + at))),
  );
}

/** Tunnels run over IPv4. */
function ipcache(node) {
  const row = (prefix, identity, home = node) =>
    `${prefix}   identity=${identity} encryptkey=0 tunnelendpoint=${home === node ? '0.0.0.0' : endOf(home)} flags=<none>`;
  return lines(
    'IP PREFIX/ADDRESS   IDENTITY',
    FAMILIES.map(family => [
      row(`${endOf('any', family)}/0`, family === 4 ? 9 : 10),
      row(ADDRESSES[family].ranges.web, CIDR_IDENTITY),
      ['a', 'b'].map(each => [
        row(whole(endOf(each, family)), each === node ? 1 : 6),
        row(whole(endOf(`router-${each}`, family)), each === node ? 1 : 6, each),
      ]),
      Object.entries(PODS).map(([name, pod]) => row(whole(endOf(name, family)), pod.identity, pod.node)),
    ]),
  );
}

const endpointMap = node =>
  lines(
    'IP ADDRESS        LOCAL ENDPOINT INFO',
    FAMILIES.map(family => [
      [node, `router-${node}`].map(name => `${endOf(name, family)}:0   (localhost)`),
      podsOn(node).map(
        ([name, {id, identity}]) =>
          `${endOf(name, family)}:0   id=${id}   sec_id=${identity} flags=0x0000 ifindex=${id}   mac=02:00:00:00:00:01 nodemac=02:00:00:00:00:02 parent_ifindex=0`,
      ),
    ]),
  );

/** A row is `Allow Ingress 1110 8080/TCP`, and then a proxy's port. A direction without rows is open. */
function policyMaps(node, {policies}) {
  const printed = row => {
    const [verdict, direction, identity, ports, proxy = 'NONE'] = row.split(' ');
    const [, from, to = from] = /^(\d+)(?:-(\d+))?/.exec(ports) ?? [];
    const prefix = from ? 24 - Math.log2(to - from + 1) : ports === 'ANY' ? 0 : 8;
    return `${verdict}   ${direction}   ${identity}   ${ports}   ${proxy}   disabled   0   0   ${prefix}`;
  };
  return lines(
    podsOn(node).map(([name, {id}]) => {
      const own = policies[name] ?? [];
      const open = ['Ingress', 'Egress'].filter(direction => !own.some(row => row.includes(direction)));
      return [
        `Endpoint ID: ${id}\nPath: /sys/fs/bpf/tc/globals/cilium_policy_v2_00${id}\n`,
        'POLICY   DIRECTION   IDENTITY   PORT/PROTO   PROXY PORT   AUTH TYPE   BYTES   PACKETS   PREFIX',
        [...own, 'Allow Ingress 1 ANY', ...open.map(direction => `Allow ${direction} 0 ANY`)].map(printed),
        '\n',
      ];
    }),
  );
}

function status(node, {routing, host, masquerade, sockets, nodePort, lbMode, dispatch, version, features}) {
  const spared = FAMILIES.map(family => ADDRESSES[family].ranges[routing === 'native' ? 'pods' : node]).join(' ');
  const devices = `eth0   ${endOf(node)} ${endOf(node, 6)} (Direct Routing)`;
  return lines(
    'KVStore:                Disabled',
    `KubeProxyReplacement:   ${nodePort ? `True   [${devices}]` : 'False'}`,
    `Cilium:                 Ok   ${version} (v${version}-0000000)`,
    'Allocated addresses:',
    FAMILIES.map(family => `  ${endOf(`router-${node}`, family)} (router)`),
    features,
    `Routing:                Network: ${routing === 'native' ? 'Native' : `Tunnel [${routing}]`}   Host: ${host}`,
    `Masquerading:           ${masquerade === 'BPF' ? `BPF   [eth0]   ${spared}` : 'IPTables'} [IPv4: Enabled, IPv6: Enabled]`,
    `Proxy Status:           OK, ip ${endOf(`router-${node}`)}, 0 redirects active on ports 10000-20000`,
    'KubeProxyReplacement Details:',
    `  Socket LB:              ${sockets ? 'Enabled' : 'Disabled'}`,
    `  Socket LB Coverage:     ${sockets || 'Full'}`,
    nodePort && [`  Devices:                ${devices}`, `  Mode:                   ${lbMode}`],
    dispatch && `    DSR Dispatch Mode:    ${dispatch}`,
    '  Services:',
    `  - NodePort:       ${nodePort ? 'Enabled (Range: 30000-32767)' : 'Disabled'}`,
  );
}

function addresses(node, {routing, dispatch}) {
  const device = (index, name, kind, ...own) => [
    `${index}: ${name}: <BROADCAST,MULTICAST,UP,LOWER_UP> mtu 1500 qdisc noqueue state UP group default`,
    kind && `    ${kind}`,
    own.map(prefix => `    ${prefix.includes(':') ? 'inet6' : 'inet'} ${prefix} scope global`),
  ];
  const tunnel = dispatch === 'Geneve' ? 'geneve' : routing;
  return lines(
    '1: lo: <LOOPBACK,UP,LOWER_UP> mtu 65536 qdisc noqueue state UNKNOWN group default\n    inet 127.0.0.1/8 scope host lo',
    device(2, 'eth0', '', `${endOf(node)}/24`, `${endOf(node, 6)}/64`),
    device(3, 'cilium_net@cilium_host', 'veth'),
    device(4, 'cilium_host@cilium_net', 'veth', ...FAMILIES.map(family => whole(endOf(`router-${node}`, family)))),
    tunnel !== 'native' &&
      device(5, `cilium_${tunnel}`, `${tunnel} external id 0 dstport ${tunnel === 'vxlan' ? 8472 : 6081}`),
    podsOn(node).map(([name, {id}]) => device(id, `${deviceOf(name)}@if9`, 'veth')),
  );
}

const routes = (node, {routing, endpointRoutes}) =>
  lines(
    FAMILIES.map(family => {
      const [{ranges, gateway}, router] = [ADDRESSES[family], endOf(`router-${node}`, family)];
      const inward = `via ${router} dev cilium_host src ${router}`;
      return [
        `default via ${gateway} dev eth0`,
        `${ranges.link} dev eth0 proto kernel`,
        endpointRoutes
          ? podsOn(node).map(([name]) => `${endOf(name, family)} dev ${deviceOf(name)} scope link`)
          : `${ranges[node]} ${inward}`,
        `${ranges[peerOf(node)]} ${routing === 'native' ? `via ${endOf(peerOf(node), family)} dev eth0` : inward}`,
      ];
    }),
  );

/** `rules` are further lines for `filter` and `nat`. */
const iptables = (node, family, {masquerade, rules}) =>
  lines(
    `# Generated by ${family === 4 ? 'iptables' : 'ip6tables'}-save v1.8.9 on Sat Jan  2 11:41:12 2027`,
    '*filter\n:INPUT ACCEPT [0:0]\n:FORWARD ACCEPT [0:0]\n:OUTPUT ACCEPT [0:0]',
    rules.filter,
    'COMMIT\n*nat\n:PREROUTING ACCEPT [0:0]\n:INPUT ACCEPT [0:0]\n:OUTPUT ACCEPT [0:0]\n:POSTROUTING ACCEPT [0:0]',
    rules.nat?.(node, family),
    masquerade !== 'BPF' &&
      `-A POSTROUTING -s ${ADDRESSES[family].ranges[node]} ! -d ${ADDRESSES[family].ranges.pods} ! -o cilium_+ -j MASQUERADE`,
    'COMMIT',
  );

const config = ({endpointRoutes = false, audit = false, gateway = false}) =>
  lines(
    '#### Read-only configurations ####',
    `EnableEndpointRoutes              : ${endpointRoutes}`,
    `EnableIPv4EgressGateway           : ${gateway}`,
    '##### Read-write configurations #####',
    `PolicyAuditMode                   : ${audit ? 'Enabled' : 'Disabled'}`,
  );

const USUAL = {
  ...{routing: 'vxlan', host: 'BPF', masquerade: 'BPF', sockets: 'Full', nodePort: true, lbMode: 'SNAT'},
  ...{version: '1.17.6', policies: {}, rules: {}},
};
export const LEGACY = {host: 'Legacy', masquerade: 'IPTables'};
export const PER_PACKET = {sockets: 'Hostns-only'};

/** The files of both nodes, but for those whose names match `without`. */
export function clusterIn(changes = {}) {
  const mode = {...USUAL, ...changes};
  const files = ['a', 'b'].flatMap(node =>
    Object.entries({
      'cilium-status.txt': status(node, mode),
      'cilium-config.txt': config(mode),
      'cilium-bpf-lb-list.txt': lbList(node, mode),
      'cilium-bpf-ipcache-list.txt': ipcache(node),
      'cilium-bpf-endpoint-list.txt': endpointMap(node),
      'cilium-bpf-policy-get.txt': policyMaps(node, mode),
      'ip-addr.txt': addresses(node, mode),
      'ip-route.txt': routes(node, mode),
      'iptables-save.txt': iptables(node, 4, mode),
      'ip6tables-save.txt': iptables(node, 6, mode),
    }).map(([name, text]) => [`${node}/${name}`, text]),
  );
  return {...Object.fromEntries(files.filter(([name]) => !mode.without?.test(name))), ...mode.files};
}
