// Captures and dumps of a director with two real servers, and of a host on a bond.
import {ACK, Network, SECOND, SYN} from '../correlate/network.js';
import {saved} from '../kernel/router.js';

export const VIP = '10.0.0.100';
const CLIENT = '203.0.113.9:40000';

const macOf = name => {
  const hash = [...name].reduce((sum, letter) => Math.imul(sum, 31) + letter.charCodeAt(0), 7) >>> 0;
  return `02:00:${hash.toString(16).padStart(8, '0').match(/../g).join(':')}`;
};

const device = (head, owner, ...more) =>
  [`${head} state UP`, `link/ether ${macOf(owner)} brd ff:ff:ff:ff:ff:ff`, ...more].join('\n    ');

const loopback = (...addresses) =>
  [
    '1: lo: <LOOPBACK,UP,LOWER_UP> mtu 65536 qdisc noqueue state UNKNOWN',
    'link/loopback 00:00:00:00:00:00 brd 00:00:00:00:00:00',
    'inet 127.0.0.1/8 scope host lo',
    ...addresses.map(address => `inet ${address}/32 scope global lo`),
  ].join('\n    ');

const UP = '<BROADCAST,MULTICAST,UP,LOWER_UP> mtu 1500';

const host = (name, devices, uplink, address, forwards = 0) => ({
  [`${name}/ip-addr.txt`]: `${devices.join('\n')}\n`,
  [`${name}/ip-route.txt`]: `default via 10.0.0.254 dev ${uplink}\n10.0.0.0/24 dev ${uplink} proto kernel scope link src ${address}\n`,
  [`${name}/sysctl.txt`]: `net.ipv4.ip_forward = ${forwards}\n`,
  [`${name}/iptables-save.txt`]: saved({}),
});

const plainHost = (name, address, virtual, forwards) =>
  host(
    name,
    [loopback(...virtual), device(`2: eth0: ${UP}`, name, `inet ${address}/24 scope global eth0`)],
    'eth0',
    address,
    forwards,
  );

function converse(network, flow, succeeds, answerTaps) {
  if (succeeds) {
    flow.segment('client', SYN);
    flow.segment('server', SYN | ACK, 0, {taps: answerTaps});
    flow.segment('client', ACK);
    return;
  }
  const {seq} = flow.client;
  for (const attempt of [1, 2, 3]) {
    flow.client.seq = seq;
    flow.segment('client', SYN);
    network.now += attempt * SECOND;
  }
}

const tap = (at, link, dst) => ({at, src: CLIENT, dst, routers: 0, link});
const answering = (at, from, src) => ({at, src, dst: CLIENT, routers: 0, link: [from, 'router']});

/** The director passes one connection to the second of its two servers. `act` sends something else. */
export function balanced({hasAddress = true, forwards = 0, protocol = 'TCP', port = 80, act} = {}) {
  const network = new Network();
  const target = `${VIP}:${port}`;
  const flow = network.flow([
    tap('director/eth0', ['router', 'director'], target),
    tap('director/eth0', ['director', 'real2'], target),
    tap('real2/eth0', ['director', 'real2'], target),
  ]);
  if (act) act(flow, network);
  else converse(network, flow, hasAddress, [answering('real2/eth0', 'real2', target)]);
  return {
    ...plainHost('director', '10.0.0.1', [VIP], 1),
    ...plainHost('real1', '10.0.0.11', [VIP]),
    ...plainHost('real2', '10.0.0.12', hasAddress ? [VIP] : [], forwards),
    'director/ip-neigh.txt': [1, 2].map(n => `10.0.0.1${n} dev eth0 lladdr ${macOf(`real${n}`)} REACHABLE\n`).join(''),
    'director/ipvsadm.txt': `IP Virtual Server version 1.2.1 (size=4096)
Prot LocalAddress:Port Scheduler Flags
  -> RemoteAddress:Port           Forward Weight ActiveConn InActConn
${protocol}  ${target} rr
  -> 10.0.0.11:${port}                 Route   1      0          0
  -> 10.0.0.12:${port}                 Route   1      0          0
`,
    ...network.files(),
  };
}

/** The host has its address in VLAN 100, and eth2 stands by. */
export function onBond({tag = 100, port = 'eth1', bond = 'all_slaves_active 0'}) {
  const network = new Network();
  const target = '10.0.0.2:80';
  const passed = port === 'eth1' ? [port, 'bond0'] : [port];
  const flow = network.flow(passed.map(name => ({...tap(`host/${name}`, ['router', 'host'], target), vlan: tag})));
  const answer = passed.toReversed().map(name => ({...answering(`host/${name}`, 'host', target), vlan: 100}));
  converse(network, flow, tag === 100 && port === 'eth1', answer);
  const slave = (index, state) =>
    device(`${index + 1}: eth${index}: ${UP} master bond0`, 'host', `bond_slave state ${state} mii_status UP`);
  const devices = [
    loopback(),
    slave(1, 'ACTIVE'),
    slave(2, 'BACKUP'),
    device(`4: bond0: ${UP}`, 'host', `bond mode active-backup active_slave eth1 ${bond}`),
    device(
      `5: bond0.100@bond0: ${UP}`,
      'host',
      'vlan protocol 802.1Q id 100',
      'inet 10.0.0.2/24 scope global bond0.100',
    ),
  ];
  return {...host('host', devices, 'bond0.100', '10.0.0.2'), ...network.files()};
}
