// client ─ node1 ─ router ─ node2 ─ server, in namespaces. Nothing is ever captured or dumped on the router.
import {Lab} from '../support/namespaces.js';

/** `SEED` in the environment chooses other faults, offloads and missing frames. */
export const SEED = Number(process.env.SEED ?? 1);
export const NODES = ['node1', 'node2'];
export const TUNNEL_PORT = 8472;

export const HEALTHY_CLUSTERS = [
  {family: 'IPv4', overlay: 'vxlan', offloads: 'on'},
  {family: 'IPv4', overlay: 'routed', offloads: 'off'},
  {family: 'IPv4', overlay: 'vxlan', offloads: 'mixed'},
  {family: 'IPv6', overlay: 'routed', offloads: 'mixed'},
];

const POD_MTU = 1430; // leaves room for VXLAN over IPv6
const PODS = {node1: 'client', node2: 'server'};
const SEGMENTING = ['tso', 'gso', 'tx-udp_tnl-segmentation', 'tx-udp_tnl-csum-segmentation'];

/** `service` leads to the server on every port, and `authority` is how a URL names it. */
const FAMILIES = {
  IPv4: {
    pod: (node, host) => `10.42.${node}.${host}`,
    uplink: (node, host) => `172.20.${node}.${host}`,
    prefix: 24,
    service: '10.43.7.7',
    authority: '10.43.7.7',
    iptables: 'iptables',
    nft: 'ip',
  },
  IPv6: {
    pod: (node, host) => `fd42:${node}::${host}`,
    uplink: (node, host) => `fd20:${node}::${host}`,
    prefix: 64,
    service: 'fd43::7',
    authority: '[fd43::7]',
    iptables: 'ip6tables',
    nft: 'ip6',
  },
};

const interfacesOf = (node, overlay) => [
  `veth-${PODS[node]}`,
  'cni0',
  ...(overlay === 'vxlan' ? ['flannel.1'] : []),
  'eth0',
];

function addNode(lab, own, other) {
  const {pod, uplink, prefix, service, server, iptables} = lab;
  const node = `node${own}`;
  lab.connect('router', node, node, 'eth0');
  lab.connect(node, `veth-${PODS[node]}`, PODS[node], 'eth0');
  lab.sh(
    'router',
    `ip addr add ${uplink(own, 1)}/${prefix} dev ${node}
    ip route add ${pod(own, 0)}/${prefix} via ${uplink(own, 2)}`,
  );
  const tunnel = `ip link add flannel.1 address 02:00:00:00:00:0${own} mtu ${POD_MTU} up type vxlan id 1 local ${uplink(own, 2)} dev eth0 dstport ${TUNNEL_PORT} nolearning
    ip addr add ${pod(own, 0)} dev flannel.1
    ip route add ${pod(other, 0)}/${prefix} via ${pod(other, 0)} dev flannel.1 onlink
    ip neigh add ${pod(other, 0)} lladdr 02:00:00:00:00:0${other} dev flannel.1
    bridge fdb add 02:00:00:00:00:0${other} dev flannel.1 dst ${uplink(other, 2)}`;
  lab.sh(
    node,
    `ip addr add ${uplink(own, 2)}/${prefix} dev eth0
    ip route add default via ${uplink(own, 1)}
    ip link add cni0 address 02:00:00:00:01:0${own} up type bridge mcast_snooping 0
    ip link set veth-${PODS[node]} mtu ${POD_MTU} master cni0
    ip addr add ${pod(own, 1)}/${prefix} dev cni0
    ${iptables} -t nat -A PREROUTING -d ${service} -j DNAT --to-destination ${server}
    ${lab.overlay === 'vxlan' ? tunnel : ''}`,
  );
  lab.sh(
    PODS[node],
    `ip link set eth0 mtu ${POD_MTU}
    ip addr add ${pod(own, 2)}/${prefix} dev eth0
    ip route add default via ${pod(own, 1)}`,
  );
}

/**
 * A cluster that lasts as long as the test `t`. `overlay` is vxlan or routed. `offloads` is on, off or mixed; if mixed, `pick` chooses for each device whether it
 * takes packets larger than its MTU, and whether it merges those that it receives.
 */
export function cluster(t, {family = 'IPv4', overlay, offloads, pick}) {
  const addresses = FAMILIES[family];
  const lab = Object.assign(new Lab(), addresses, {family, overlay, offloads, server: addresses.pod(2, 2)});
  t.after(() => lab.destroy());
  const ipv6 = family === 'IPv6' ? 'accept_dad=0' : 'disable_ipv6=1';
  for (const name of ['client', 'server', 'router', ...NODES]) {
    lab.add(name);
    const forwards = Object.values(PODS).includes(name) ? 0 : 1;
    lab.sh(
      name,
      `sysctl -qw net.ipv4.ip_forward=${forwards} net.ipv6.conf.all.forwarding=${forwards} net.ipv6.conf.default.${ipv6}`,
    );
  }
  addNode(lab, 1, 2);
  addNode(lab, 2, 1);

  const devices = {
    client: ['eth0'],
    node1: interfacesOf('node1', overlay),
    router: NODES,
    node2: interfacesOf('node2', overlay).reverse(),
    server: ['eth0'],
  };
  const setting = () => (offloads === 'mixed' ? pick(['on', 'off']) : offloads);
  const tune = device => {
    const segmenting = setting();
    return `ethtool -K ${device} gro ${setting()} ${SEGMENTING.map(name => `${name} ${segmenting}`).join(' ')}`;
  };
  for (const [name, own] of Object.entries(devices)) lab.sh(name, own.map(tune).join('\n'));

  /** The points of capture, in the order in which the client's packets pass them. */
  const path = NODES.flatMap(node => devices[node].map(name => ({node, interface: name})));
  return Object.assign(lab, {path});
}

/** The kernel's counters of a namespace, by the names that nstat gives them. */
export const countersOf = (lab, name) => JSON.parse(lab.sh(name, 'nstat -asjz')).kernel;

const SOCKET_DROPS = /^(Udp6?InErrors|TcpExt(ListenDrops|TCP(Backlog|RcvQ|ZeroWindow|OFO)Drop))$/;

/** The signs that the kernel itself lost packets, such as a full ring or socket, or a sender that was never told otherwise. */
export function lostByKernel(lab) {
  return ['client', 'server', 'router', ...NODES].flatMap(name => {
    const devices = JSON.parse(lab.sh(name, 'ip -j -s link')).map(({ifname, stats64: {rx, tx}}) => [
      ifname,
      rx.dropped + tx.dropped,
    ]);
    const counters = countersOf(lab, name);
    const sockets = Object.entries(counters).filter(([counter]) => SOCKET_DROPS.test(counter));
    const unreported = counters.TcpExtTCPFastRetrans - counters.TcpExtTCPDSACKRecvSegs;
    return [...devices, ...sockets, ['fast retransmissions without a D-SACK', unreported]]
      .filter(([, count]) => count > 0)
      .map(([what, count]) => `${name} ${what}: ${count}`);
  });
}
