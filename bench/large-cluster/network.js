const FOREVER = '       valid_lft forever preferred_lft forever';

export const link = (index, name, mtu, mac, more = '') => [
  `${index}: ${name}: <BROADCAST,MULTICAST,UP,LOWER_UP> mtu ${mtu} qdisc noqueue ${more}state UP group default qlen 1000`,
  `    link/ether ${mac} brd ff:ff:ff:ff:ff:ff promiscuity 0  allmulti 0 minmtu 68 maxmtu 65535 `,
];

export const inet = (prefix, device) => [`    inet ${prefix} scope global ${device}`, FOREVER];

const local = (address, device) => `local ${address} dev ${device} table local proto kernel scope host src ${address} `;

export const bridgePort = (index, name, mac) => [
  link(index, `${name}@if2`, 1450, mac, 'master cni0 '),
  '    veth ',
  '    bridge_slave state forwarding priority 32 cost 2 hairpin on guard off learning on flood on ',
];

export function networkDumps({nodes, services, client}, node, hasIpvs) {
  const {address, network, mac} = node;
  const peers = nodes.filter(peer => peer !== node);
  const virtual = hasIpvs ? services.map(service => service.address) : [];
  const dummy = [
    '5: kube-ipvs0: <BROADCAST,NOARP> mtu 1500 qdisc noop state DOWN group default ',
    `    link/ether ${mac(5)} brd ff:ff:ff:ff:ff:ff promiscuity 0  allmulti 0 minmtu 0 maxmtu 0 `,
    '    dummy ',
    virtual.map(each => inet(`${each}/32`, 'kube-ipvs0')),
  ];
  return {
    'ip-addr.txt': [
      '1: lo: <LOOPBACK,UP,LOWER_UP> mtu 65536 qdisc noqueue state UNKNOWN group default qlen 1000',
      '    link/loopback 00:00:00:00:00:00 brd 00:00:00:00:00:00',
      ['    inet 127.0.0.1/8 scope host lo', FOREVER],
      [link(2, 'eth0', 1500, mac(1)), inet(`${address}/24`, 'eth0')],
      [link(3, 'cni0', 1450, mac(2)), '    bridge forward_delay 1500 stp_state 0 ', inet(`${network}.0.1/16`, 'cni0')],
      link(4, 'flannel.1', 1450, mac(3)),
      `    vxlan id 1 local ${address} dev eth0 srcport 0 0 dstport 8472 nolearning ttl auto ageing 300 udpcsum `,
      inet(`${network}.0.0/32`, 'flannel.1'),
      hasIpvs ? dummy : [],
      client.node === node ? bridgePort(6, 'veth0c11e470', mac(4)) : [],
    ],
    'ip-route.txt': [
      'default via 192.168.56.1 dev eth0 ',
      `${network}.0.0/16 dev cni0 proto kernel scope link src ${network}.0.1 `,
      peers.map(peer => `${peer.network}.0.0/16 via ${peer.network}.0.0 dev flannel.1 onlink `),
      `192.168.56.0/24 dev eth0 proto kernel scope link src ${address} `,
      virtual.map(each => local(each, 'kube-ipvs0')),
      [local(`${network}.0.0`, 'flannel.1'), local(`${network}.0.1`, 'cni0')],
      'local 127.0.0.0/8 dev lo table local proto kernel scope host src 127.0.0.1 ',
      [local('127.0.0.1', 'lo'), local(address, 'eth0')],
    ],
    'ip-rule.txt': ['0:\tfrom all lookup local', '32766:\tfrom all lookup main', '32767:\tfrom all lookup default'],
    'ip-neigh.txt': peers.map(peer => [
      `${peer.address} dev eth0 lladdr ${peer.mac(1)} REACHABLE `,
      `${peer.network}.0.0 dev flannel.1 lladdr ${peer.mac(3)} PERMANENT `,
    ]),
    'bridge-fdb.txt': peers.map(peer => `${peer.mac(3)} dev flannel.1 dst ${peer.address} self permanent`),
    'sysctl.txt': [
      'net.bridge.bridge-nf-call-iptables = 1',
      'net.ipv4.conf.all.forwarding = 1',
      ['all', 'cni0', 'default', 'eth0', 'flannel/1', 'lo'].map(device => `net.ipv4.conf.${device}.rp_filter = 0`),
      'net.ipv4.ip_forward = 1',
      `net.ipv4.vs.conntrack = ${Number(hasIpvs)}`,
      'net.netfilter.nf_conntrack_count = 120',
      'net.netfilter.nf_conntrack_max = 262144',
    ],
  };
}
