import assert from 'node:assert/strict';
import {test} from 'node:test';
import {readDumps} from '../../src/dumps/read-dumps.ts';
import {emptyNode} from '../../src/model/node.ts';
import {gather, plain, read} from '../input/folder.js';
import {SAMPLES} from './samples.js';

async function readWhole(text) {
  const result = await read(text);
  assert.deepEqual(result.problems, []);
  return result;
}
const addressesOf = (node, name) => plain(node.interfaces.get(name).addresses).map(({prefix}) => prefix);
const routesOf = node =>
  plain(node.routes).map(({type, prefix, table, metric, nextHops}) =>
    [type, prefix, table, metric, ...nextHops.map(hop => `${hop.via ?? ''}%${hop.device}*${hop.weight}`)].join(' '),
  );

test('ip addr gives names without suffixes, every address, and the kinds that it states or implies', async () => {
  const {node} = await readWhole(SAMPLES.ipAddr);
  assert.deepEqual(
    [...node.interfaces.values()].map(({index, name, kind, up}) => `${index} ${name} ${kind} ${up}`),
    [
      '1 lo undefined true',
      '2 eth0 undefined true',
      '3 tunl0 ipip false',
      '4 overlay vxlan true',
      '5 pods bridge true',
      '6 kube-ipvs0 dummy false',
      '7 vethab12cd34 veth true',
    ],
  );
  assert.deepEqual(addressesOf(node, 'eth0'), ['192.0.2.11/24', '192.0.2.11/32', '192.0.2.99/24']);
  assert.equal(node.interfaces.get('eth0').addresses[2].secondary, true);
  assert.deepEqual(plain(node.interfaces.get('overlay').tunnel), {
    kind: 'vxlan',
    vni: 1,
    port: 9999,
    local: '192.0.2.11',
    device: 'eth0',
  });
  assert.equal(node.interfaces.get('overlay').addresses[0].place.line, 16);
  assert.equal(node.interfaces.get('pods').promiscuous, true);
  assert.equal(node.allAddressesKnown, true);
});

test('the port of a tunnel device is opened in captures', async () => {
  const {points} = await gather({'a/dump': SAMPLES.ipAddr});
  assert.deepEqual([...points.shared.tunnelPorts.keys()], [9999]);
});

test('a part of ip addr does not claim to show all addresses', async () => {
  for (const text of [
    SAMPLES.ipAddr.split('\n').slice(4).join('\n'),
    `${SAMPLES.ipAddr}\n...`,
    `$ ip addr | grep -A9 LOWER_UP\n${SAMPLES.ipAddr}`,
  ]) {
    assert.equal((await readWhole(text)).node.allAddressesKnown, false);
  }
  const {node} = await readWhole(
    '$ ip a | grep "inet "\n    inet 127.0.0.1/8 scope host lo\n    inet 10.77.1.0/32 scope global flannel.1',
  );
  assert.deepEqual(addressesOf(node, 'flannel.1'), ['10.77.1.0/32']);
});

test('old and translated ifconfig', async () => {
  const {node} = await readWhole(SAMPLES.oldIfconfig);
  assert.deepEqual(addressesOf(node, 'cni0'), ['10.77.1.1/24', 'fe80::ff:fe00:a1/64']);
  assert.deepEqual(addressesOf(node, 'eth0'), ['192.0.2.11/24']);
  assert.deepEqual(
    [...node.interfaces.values()].map(({mac, mtu, up}) => [mac, mtu, up]),
    [
      ['02:00:00:00:00:a1', 1450, true],
      ['02:00:00:00:00:a2', 1450, false],
      ['02:00:00:00:00:a0', 1500, true],
    ],
  );
});

test('ip route with dead ends, several next hops and other tables', async () => {
  const {node} = await readWhole(`${SAMPLES.ipRoute}\n192.0.2.0/24 dev eth0 scope link`);
  assert.deepEqual(routesOf(node), [
    'unicast 0.0.0.0/0 main 100 192.0.2.1%eth0*1',
    'unicast 10.77.2.0/24 main 0 10.77.2.0%flannel.1*1',
    'blackhole 10.77.1.0/26 main 0',
    'unicast 10.77.1.5/32 main 0 %cali0a1b2c3d4e5*1',
    'unicast 10.88.0.0/16 main 0 192.0.2.12%eth0*1 192.0.2.13%eth0*3',
    'unicast 0.0.0.0/0 2 0 198.51.100.1%eth1*1',
    'unreachable ::/0 main 4294967295 %lo*1',
    'unicast 192.0.2.0/24 main 0 %eth0*1',
  ]);
  assert.equal(node.routes[3].mtu, 1400);
  assert.equal(node.routesKnown, 'main');
});

test('ip route get, one table and one device show only some routes', async () => {
  const got = await readWhole('10.77.2.9 via 10.77.2.0 dev flannel.1 src 10.77.1.0 uid 0 \n    cache ');
  assert.deepEqual(
    [routesOf(got.node), got.node.routesKnown],
    [['unicast 10.77.2.9/32 main 0 10.77.2.0%flannel.1*1'], 'some'],
  );
  const table = await readWhole('$ ip route show table 7\ndefault via 192.0.2.1 dev eth1');
  assert.deepEqual([table.node.routes[0].table, table.node.routesKnown], ['7', 'some']);
  const device = await readWhole('$ ip route show dev eth1\ndefault via 192.0.2.1');
  assert.deepEqual([device.node.routes[0].nextHops[0].device, device.node.routesKnown], ['eth1', 'some']);
});

for (const header of [
  '',
  'Kernel IP routing table\nDestination Gateway Genmask Flags Metric Ref Use Iface',
  'Kernel-IP-Routentabelle\nZiel Router Genmask Flags Metric Ref Use Iface',
  'Table de routage IP du noyau\nDestination Passerelle Genmask Indic Metric Ref Use Iface',
  'Tabela de Roteamento IP do Kernel\nDestino Roteador MáscaraGen. Opções Métrica Ref Uso Iface',
  'カーネルIP経路テーブル\n受信先サイト ゲートウェイ ネットマスク フラグ Metric Ref 使用数 インタフェース',
  'Směrovací tabulka v jádru pro IP\nAdresát Brána Maska Přízn Metrik Odkaz Užt Rozhraní',
  'Tuuma IP ruutingutabel\nSihtpunkt Ruuter Võrgumask Lipud Meetr Mitu Kasut Liides',
]) {
  test(`route under the header "${header.split('\n')[0]}"`, async () => {
    const {node} = await readWhole(`${header}\n${SAMPLES.routeRows}`);
    assert.deepEqual(routesOf(node), [
      'unicast 0.0.0.0/0 main 100 192.0.2.1%eth0*1',
      'unicast 10.77.2.0/24 main 0 10.77.2.0%flannel.1*1',
      'blackhole 10.77.1.0/26 main 0',
      'unicast 169.254.0.0/16 main 1000 %eth0*1',
      'unreachable 10.9.0.0/16 main 0',
    ]);
  });
}

test('ip route wins over route, which hides next hops', async () => {
  const {node} = await readWhole(`10.88.0.0 192.0.2.12 255.255.0.0 UG 0 0 0 eth0\n${SAMPLES.ipRoute}`);
  assert.deepEqual(
    node.routes.filter(route => route.prefix.address === '10.88.0.0').map(route => route.nextHops.length),
    [2],
  );
});

test('ip rule', async () => {
  const {node} = await readWhole(SAMPLES.ipRule);
  assert.deepEqual(plain(node.routingRules.slice(1)), [
    {priority: 1024, family: 4, not: false, mark: {value: 0x80, mask: 0x80}, action: 'lookup', target: 'main'},
    {priority: 1536, family: 4, not: false, from: '10.77.1.5/32', to: '192.0.2.0/24', action: 'lookup', target: '2'},
    {priority: 5210, family: 4, not: true, mark: {value: 0xca6c, mask: 0xffffffff}, action: 'lookup', target: '51820'},
    {priority: 5220, family: 4, not: false, uids: {from: 100, to: 200}, action: 'prohibit'},
  ]);
});

for (const form of ['ipvsList', 'ipvsSaved', 'ipvsProc']) {
  test(`the IPVS table as ${form}`, async () => {
    const {node} = await readWhole(SAMPLES[form]);
    const server = (address, port, method, weight) => ({address, port, method, weight});
    assert.deepEqual(plain(node.ipvs), [
      {
        protocol: 6,
        address: '10.88.0.7',
        port: 80,
        scheduler: 'rr',
        persistentSeconds: 10800,
        servers: [server('10.77.2.9', 8080, 'nat', 1), server('10.77.2.10', 8080, 'route', 0)],
      },
      {protocol: 17, address: 'fd00::7', port: 53, scheduler: 'wrr', servers: [server('fd00:1::9', 5353, 'tunnel', 5)]},
      {
        protocol: 0,
        address: '0.0.0.0',
        port: 0,
        firewallMark: 256,
        scheduler: 'rr',
        servers: [server('10.77.2.11', 0, 'nat', 1)],
      },
    ]);
    assert.equal(node.ipvsPartial, false);
  });
}

test('ipvsadm without its header is partial, and --stats gives way to a full listing', async () => {
  const stats = 'TCP  10.88.0.7:80      12   72   48   4300   9100\n  -> 10.77.2.9:8080    12   72   48   4300   9100';
  const {node} = await readWhole(stats);
  assert.deepEqual([node.ipvsPartial, node.ipvs[0].scheduler, node.ipvs[0].servers[0].weight], [true, 'unknown', 1]);
  const both = await readWhole(`$ ipvsadm -Ln --stats | head -2\n${stats}\n$ ipvsadm -Ln\n${SAMPLES.ipvsList}`);
  assert.deepEqual(
    both.node.ipvs.map(({scheduler}) => scheduler),
    ['rr', 'wrr', 'rr'],
  );
});

test("ipvsadm with names resolves them, but keeps the node's own, which stands for any of its addresses", async () => {
  const {node, problems} = await read(`${SAMPLES.ipAddr}\n${SAMPLES.kubeTables}
TCP  localhost:http rr
  -> web-6d5f7c9b8-x2k4p:http-alt  Masq 1 0 0
TCP  worker-a.example.net:30080 rr
TCP  elsewhere:domain rr
TCP  a-very-long-name.example.net:ht rr`);
  assert.deepEqual(
    node.ipvs.map(({address, port, named}) => [address, port, named]),
    [
      ['127.0.0.1', 80, undefined],
      ['worker-a', 30080, true],
      ['elsewhere', 53, true],
    ],
  );
  assert.deepEqual(plain(node.ipvs[0].servers), [{address: '10.77.2.9', port: 8080, method: 'nat', weight: 1}]);
  assert.match(problems.join(), /cut short .* run ipvsadm with -n/);
});

test('IPVS connections and timeouts', async () => {
  const {node} = await readWhole(`${SAMPLES.ipvsConnections}
Pro FromIP   FPrt ToIP     TPrt DestIP   DPrt State       Expires PEName PEData
TCP 0A4D0105 A028 0A580007 0050 0A4D0209 1F90 ESTABLISHED     892
Timeout (tcp tcpfin udp): 900 120 300`);
  const original = {src: '10.77.1.5', sport: 41000, dst: '10.88.0.7', dport: 80};
  const expected = {protocol: 6, state: 'ESTABLISHED', original, server: {address: '10.77.2.9', port: 8080}};
  assert.deepEqual(plain(node.ipvsConnections), [expected, expected]);
  assert.deepEqual([plain(node.ipvsTimeouts), node.ipvs], [{tcp: 900, tcpFin: 120, udp: 300}, undefined]);
});

test('conntrack entries in every layout', async () => {
  const {conntrack} = await readWhole(SAMPLES.conntrack);
  assert.deepEqual(
    [...conntrack].map(({protocol, state, original, reply}) =>
      [protocol, state, ...[original, reply].flatMap(Object.values)].join(' '),
    ),
    [
      '17  10.77.1.5 40000 10.88.0.10 53 10.77.2.3 53 10.77.1.5 40000',
      '6 ESTABLISHED 10.77.1.5 41000 10.88.0.7 80 10.77.2.9 8080 10.77.1.5 41000',
      '1  10.77.1.5 24 192.0.2.50 24 192.0.2.50 13697 192.0.2.11 13697',
      '6 CLOSE fd00::5 1 fd00::7 2 fd00::7 2 fd00::5 1',
    ],
  );
});

test('conntrack events are one entry, and a redacted one is located', async () => {
  const [there, back] = [
    'src=10.77.1.5 dst=10.88.0.7 sport=41000 dport=80',
    'src=10.77.2.9 dst=10.77.1.5 sport=8080 dport=41000',
  ];
  const {conntrack, problems} =
    await read(`[1709630102.100000]\t    [NEW] tcp      6 120 SYN_SENT ${there} [UNREPLIED] ${back}
 [UPDATE] tcp      6 60 SYN_RECV ${there} ${back}
[DESTROY] tcp      6 ${there} ${back} [ASSURED]
tcp      6 10 CLOSE src=<SRC IP A> dst=10.88.0.7 sport=1 dport=80 ${back}`);
  assert.deepEqual(
    [...conntrack].map(({place}) => place.line),
    [3],
  );
  assert.deepEqual(problems, ['worker-a/dump.txt:4: line skipped: not understood as output of conntrack']);
});

test('counters are summed over CPUs, and cite the busiest', async () => {
  const {node} = await readWhole(SAMPLES.counters);
  assert.deepEqual(node.counters.get('conntrack.insert_failed'), {
    value: '16',
    place: {file: 'worker-a/dump.txt', line: 2},
  });
  assert.equal(node.counters.get('UdpInCsumErrors').value, '42');
  const proc = await readWhole(`entries  clashres found new invalid ignore delete chainlength insert insert_failed drop
00000054  00000000 00000000 00000000 0000000c 00000000 00000000 00000000 00000000 0000001a 00000007
Udp: InDatagrams NoPorts InCsumErrors
Udp: 10 2 5`);
  assert.deepEqual(
    ['conntrack.insert_failed', 'UdpInCsumErrors'].map(name => proc.node.counters.get(name).value),
    ['26', '5'],
  );
});

test('forwarding entries and neighbours, which imply tunnels and bridges', async () => {
  const {node} = await readWhole(SAMPLES.neighbours);
  assert.deepEqual(plain(node.fdb), [
    {mac: '02:00:00:00:00:b2', device: 'overlay', remote: '192.0.2.12', permanent: true},
    {mac: '02:00:00:00:00:e1', device: 'port1', master: 'pods', permanent: false},
  ]);
  assert.deepEqual(
    node.neighbours.map(({address, device, mac, state}) => [address, device, mac, state].join(' ')),
    [
      '10.77.2.0 overlay 02:00:00:00:00:b2 PERMANENT',
      '10.77.2.7 overlay  FAILED',
      '10.77.3.0 overlay 02:00:00:00:00:b3 PERMANENT',
      '10.77.1.9 pods  INCOMPLETE',
    ],
  );
  assert.deepEqual(
    ['overlay', 'pods'].map(name => node.interfaces.get(name).kind),
    ['vxlan', 'bridge'],
  );
  const one = await readWhole('$ bridge fdb show dev flannel.1\n02:00:00:00:00:b2 dst 192.0.2.12 self permanent');
  assert.equal(one.node.fdb[0].device, 'flannel.1');
});

test('settings as sysctl lines, as paths and under a cat prompt', async () => {
  const {node} = await readWhole(SAMPLES.settings);
  assert.deepEqual(
    [...node.sysctls].map(([name, {value, place}]) => `${place.line} ${name}=${value}`),
    [
      '1 net.ipv4.conf.all.arp_filter=0',
      '3 net.ipv4.conf.all.rp_filter=1',
      '4 net.ipv4.conf.flannel/1.rp_filter=2',
      '5 net.ipv4.conf.eth0/100.rp_filter=0',
      '8 net.bridge.bridge-nf-call-iptables=0',
    ],
  );
  assert.deepEqual(
    ['vethab12', 'vethcd34'].map(name => node.interfaces.get(name).hairpin.on),
    [false, true],
  );
});

test('the kernel log, where a martian has its destination first', async () => {
  const {node} = await readWhole(SAMPLES.kernelLog);
  assert.deepEqual(
    node.kernelLog.map(({kind, src, dst}) => [kind, src, dst]),
    [
      ['trace', undefined, undefined],
      ['martian', '192.0.2.50', '10.77.1.5'],
      ['bad-checksum', '192.0.2.11', '192.0.2.12'],
      ['conntrack-full', undefined, undefined],
    ],
  );
});

test('lines that are not understood are counted and located, and the rest is used', async () => {
  const {node, problems} = await read(
    'default via 192.0.2.1 dev eth0\n96.*.*.0/24 dev eth1\n10.0.0.0/8 via X.X.X.X dev eth0\n10.1.0.0/16 dev eth2',
  );
  assert.deepEqual([node.routes.length, node.routesKnown], [2, 'some']);
  assert.deepEqual(problems, ['worker-a/dump.txt:2: 2 lines skipped (2, 3): not understood as output of ip route']);
});

test('a dump with a line that cannot be read no longer shows that something is absent', async () => {
  const {node} = await read(
    [SAMPLES.ipAddr, SAMPLES.ipRule, SAMPLES.ipvsList]
      .join('\n')
      .replaceAll('10.77.1.5', 'X.X.X.X')
      .replace('192.0.2.99', '2a02:snip::')
      .replace(':8080', ':?'),
  );
  assert.deepEqual([node.allAddressesKnown, node.routingRules, node.ipvsPartial], [false, undefined, true]);
});

test('what would mislead is refused with its cause', async () => {
  for (const [text, cause] of [
    ['$ ip rule | grep fwmark\n1024:\tfrom all fwmark 0x80/0x80 lookup main', /a part of ip rule cannot be used/],
    ['10.0.0.0/8 tos bulk dev eth0', /run ip with -N/],
    ['office 0.0.0.0 255.255.0.0 U 0 0 0 eth0', /run route with -n/],
  ]) {
    assert.match((await read(text)).problems.join(), cause);
  }
});

test('output held in memory is read without files', () => {
  const node = emptyNode('here');
  const excerpts = ['ipAddr', 'ipRoute', 'rules'].map(file => ({file, firstLine: 1, lines: SAMPLES[file].split('\n')}));
  assert.deepEqual(readDumps(node, excerpts), []);
  assert.deepEqual([node.allAddressesKnown, node.routes.length, node.rules.tables[0].name], [true, 7, 'nat']);
});
