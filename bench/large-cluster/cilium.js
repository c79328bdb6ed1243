// What `collect` saves of Cilium 1.17 with VXLAN, in place of flannel and kube-proxy.
import {inet, link} from './network.js';

const FIRST_IDENTITY = 1000;

const padded = (rows, width) => rows.map(([key, value]) => `${`${key}`.padEnd(width)}${value}   `);

/** A map is printed in no order. */
const shuffled = rows => Array.from({length: 7}, (_, turn) => rows.filter((_row, at) => at % 7 === turn)).flat();

function loadBalancer({services}, node) {
  const backendIds = new Map(services.flatMap(({endpoints}) => endpoints).map((pod, at) => [pod, at + 1]));
  const frontends = services
    .flatMap(({address, nodePort, endpoints}) => [
      {end: `${address}:80`, flags: 'ClusterIP, non-routable', endpoints},
      ...(nodePort ? [{end: `${node.address}:${nodePort}`, flags: 'NodePort', endpoints}] : []),
      ...(nodePort ? [{end: `0.0.0.0:${nodePort}`, flags: 'NodePort, non-routable', endpoints}] : []),
    ])
    .map((frontend, at) => ({...frontend, id: at + 1}));
  const slots = (first, other) =>
    frontends.flatMap(frontend => [
      [`${frontend.end}/TCP (0)`, first(frontend)],
      ...frontend.endpoints.map((pod, at) => [`${frontend.end}/TCP (${at + 1})`, other(frontend, pod, at + 1)]),
    ]);
  const list = slots(
    ({id, flags}) => `0.0.0.0:0 (${id}) (0) [${flags}]`,
    ({id}, {address}, slot) => `${address}:8080/TCP (${id}) (${slot})`,
  );
  const counts = slots(
    ({id, endpoints}) => `16777216 ${endpoints.length}[0] (${id}) [0x0 0x0]`,
    ({id}, pod) => `${backendIds.get(pod)} 0[0] (${id}) [0x0 0x0]`,
  );
  const backends = [...backendIds].map(([{address}, id]) => [id, `TCP://${address}`]);
  const intended = frontends.flatMap(({id, end, flags, endpoints}) =>
    endpoints.map(({address}, at) => [
      at === 0 ? `${`${id}`.padEnd(8)}${`${end}/TCP`.padEnd(28)}${flags.split(',')[0]}` : '',
      `${at + 1} => ${address}:8080/TCP (active)`,
    ]),
  );
  return {
    'cilium-bpf-lb-list.txt': padded(
      [['SERVICE ADDRESS', 'BACKEND ADDRESS (REVNAT_ID) (SLOT)'], ...shuffled(list)],
      32,
    ),
    'cilium-bpf-lb-frontends.txt': padded([['SERVICE ADDRESS', 'BACKEND ID'], ...shuffled(counts)], 32),
    'cilium-bpf-lb-backends.txt': padded([['ID', 'BACKEND ADDRESS (REVNAT_ID) (SLOT)'], ...shuffled(backends)], 8),
    'cilium-service-list.txt': padded(
      [['ID      Frontend                    Service Type', 'Backend'], ...intended],
      51,
    ),
  };
}

/** A real node has some hundred pods. Here all are in the endpoint map, and only the client and the last Service's have devices and policies. */
function endpointMaps({nodes, services, client}, node) {
  const pods = [[client], ...services.map(({endpoints}) => endpoints)].flatMap((alike, at) =>
    alike.map(pod => ({...pod, identity: FIRST_IDENTITY + at})),
  );
  const own = [pods[0], ...pods.slice(-services.at(-1).endpoints.length)].filter(pod => pod.node === node);
  const cached = (prefix, identity, owner) => [
    prefix,
    `identity=${identity} encryptkey=0 tunnelendpoint=${owner === node ? '0.0.0.0' : owner.address} flags=<none>`,
  ];
  const ipcache = [
    cached('0.0.0.0/0', 2, node),
    ...nodes.map(each => cached(`${each.address}/32`, each === node ? 1 : 6, node)),
    ...nodes.map(each => cached(`${each.network}.0.1/32`, each === node ? 1 : 6, each)),
    ...pods.map(pod => cached(`${pod.address}/32`, pod.identity, pod.node)),
  ];
  const others = pods.filter(pod => pod.node === node && !own.includes(pod));
  const local = [
    ...[node.address, `${node.network}.0.1`].map(address => [`${address}:0`, '(localhost)']),
    ...[...own, ...others].map(({address, identity}, at) => [
      `${address}:0`,
      `id=${at + 1} sec_id=${identity} flags=0x0000 ifindex=${at + 6} mac=${node.mac(4)} nodemac=${node.mac(at < own.length ? 5 : 6)}`,
    ]),
  ];
  return {
    'cilium-bpf-ipcache-list.txt': padded([['IP PREFIX/ADDRESS', 'IDENTITY'], ...shuffled(ipcache)], 20),
    'cilium-bpf-endpoint-list.txt': padded([['IP ADDRESS', 'LOCAL ENDPOINT INFO'], ...local], 20),
    'cilium-bpf-policy-get-n.txt': own.map((_, at) => [
      `Endpoint ID: ${at + 1}\n`,
      'POLICY   DIRECTION   IDENTITY   PORT/PROTO   PROXY PORT   AUTH TYPE   BYTES   PACKETS   PREFIX',
      ['Ingress', 'Egress '].map(
        way => `Allow    ${way}     0          ANY          NONE         disabled    0       0         0`,
      ),
    ]),
    'ip-addr.txt': [
      '1: lo: <LOOPBACK,UP,LOWER_UP> mtu 65536 qdisc noqueue state UNKNOWN group default qlen 1000',
      '    inet 127.0.0.1/8 scope host lo',
      [link(2, 'eth0', 1500, node.mac(1)), inet(`${node.address}/24`, 'eth0')],
      [
        link(4, 'cilium_host@cilium_net', 1500, node.mac(2)),
        '    veth ',
        inet(`${node.network}.0.1/32`, 'cilium_host'),
      ],
      [link(5, 'cilium_vxlan', 1500, node.mac(3)), '    vxlan external id 0 srcport 0 0 dstport 8472 nolearning '],
      own.map((_, at) => [link(at + 6, `lxc0c11e470000${at}@if2`, 1500, node.mac(5)), '    veth ']),
    ],
  };
}

export const ciliumDumps = (plan, node) => ({
  ...loadBalancer(plan, node),
  ...endpointMaps(plan, node),
  'cilium-status.txt': [
    `KubeProxyReplacement:   True   [eth0   ${node.address} (Direct Routing)]`,
    'Cilium:                 Ok   1.17.6 (v1.17.6-ee3ca4a7)',
    'Routing:                Network: Tunnel [vxlan]   Host: BPF',
    `Masquerading:           BPF   [eth0]   ${node.network}.0.0/16 [IPv4: Enabled, IPv6: Disabled]`,
    'KubeProxyReplacement Details:',
    '  Socket LB:              Enabled',
    '  Socket LB Coverage:     Full',
    '  Mode:                   SNAT',
  ],
  'ip-route.txt': [
    'default via 192.168.56.1 dev eth0 ',
    plan.nodes.map(
      ({network}) => `${network}.0.0/16 via ${node.network}.0.1 dev cilium_host proto kernel src ${node.network}.0.1 `,
    ),
    `${node.network}.0.1 dev cilium_host proto kernel scope link `,
    `192.168.56.0/24 dev eth0 proto kernel scope link src ${node.address} `,
  ],
});
