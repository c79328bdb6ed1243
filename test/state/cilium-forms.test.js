// Forms of which there is no recording. They are written after the format strings of Cilium's source.
import assert from 'node:assert/strict';
import {test} from 'node:test';
import fc from 'fast-check';
import {inRange, parseAddress, parsePrefix} from '../../src/base/address.ts';
import {readDumps} from '../../src/dumps/read-dumps.ts';
import {frontendAt, ipcacheEntry} from '../../src/model/cilium/lookup.ts';
import {modeOf} from '../../src/model/cilium/mode.ts';
import {unmodelledOf} from '../../src/model/cilium/unmodelled.ts';
import {emptyNode} from '../../src/model/node.ts';
import {plain, read} from '../input/folder.js';
import {recorded} from './cilium-agents.js';

async function ciliumIn(text) {
  const {node, problems} = await read(text);
  assert.deepEqual(problems, []);
  return node.cilium;
}

function readLines(...dumps) {
  const node = emptyNode('a');
  const problems = readDumps(
    node,
    dumps.map((lines, at) => ({file: `dump${at}`, firstLine: 1, lines})),
  );
  return {cilium: node.cilium, problems};
}

const LB_HEADER = 'SERVICE ADDRESS      BACKEND ADDRESS (REVNAT_ID) (SLOT)';
const POLICY_HEADER = 'POLICY   DIRECTION   IDENTITY   PORT/PROTO   PROXY PORT   AUTH TYPE   BYTES   PACKETS   PREFIX';
const backendsOf = ({slots}) => slots.map(({backend}) => backend && `${backend.address} ${backend.port}`);

test('1.14: the lb map names a frontend once, and has no protocols', async () => {
  const {lb, services, backends} = await ciliumIn(`root@worker-a:/home/cilium# cilium bpf lb list
${LB_HEADER}
10.43.0.9:80         10.42.1.5:8080 (8) (2)
                     0.0.0.0:0 (8) (0) [ClusterIP, sessionAffinity, non-routable]
                     10.42.0.4:8080 (8) (1)
[fd43::9]:80/i       [::]:0 (9) (0) [LoadBalancer, Local, check source-range]
                     backend 7 not found
root@worker-a:/home/cilium# cilium bpf lb list --frontends
SERVICE ADDRESS      BACKEND ID
10.43.0.9:80         3 0 (8) [0x0 0x0]
                     0 2 (8) [0x10 0x0]
root@worker-a:/home/cilium# cilium bpf lb list --backends
ID   BACKEND ADDRESS (REVNAT_ID) (SLOT)
3    ANY://10.42.1.5:8080
root@worker-a:/home/cilium# cilium service list
ID   Frontend       Service Type   Backend
8    10.43.0.9:80   ClusterIP      1 => 10.42.0.4:8080 (active)
                                   2 => 10.42.1.5:8080 (terminating)
`);
  const web = frontendAt(lb, {address: '10.43.0.9', port: 80, protocol: 17});
  assert.deepEqual([lb.whole, web.id, web.count, web.place.line], [true, 8, 2, 4]);
  assert.deepEqual(backendsOf(web), ['10.42.0.4 8080', '10.42.1.5 8080']);
  const six = frontendAt(lb, {address: 'fd43::9', port: 80, protocol: 6}, true);
  assert.deepEqual([six.flags.at(-1), backendsOf(six)], ['check source-range', [undefined]]);
  assert.deepEqual(plain(backends.all), [{id: 3, address: '10.42.1.5', port: 8080}]);
  assert.equal(services.all[0].slots[1].state, 'terminating');
});

test("a row that grep has parted from its frontend is not given to another's", async () => {
  const {node, problems} = await read(`$ cilium bpf lb list | grep 8080
10.43.0.9:80         10.42.1.5:8080 (8) (2)
                     10.42.0.7:8080 (5) (1)
$ cilium service list | grep 8080
8    10.43.0.9:80   ClusterIP      1 => 10.42.0.4:8080 (active)
                                   3 => 10.42.0.7:8080 (active)
`);
  assert.deepEqual(backendsOf(node.cilium.lb.all[0]), ['10.42.1.5 8080']);
  assert.deepEqual(backendsOf(node.cilium.services.all[0]), ['10.42.0.4 8080']);
  assert.match(problems.join(), /2 lines skipped \(3, 6\): the line that names its frontend is missing/);
});

test("1.14 prints a Service's conntrack entry backwards, with its backend as RxBytes; IPv6 has no brackets", async () => {
  const {ct, nat} = await ciliumIn(
    [
      'TCP OUT 10.43.0.9:80 -> 10.42.0.8:41000 service expires=9 RxPackets=0 RxBytes=7 RxFlagsSeen=0x00 LastRxReport=0 TxPackets=0 TxBytes=0 TxFlagsSeen=0x12 LastTxReport=4 Flags=0x0010 [ SeenNonSyn ] RevNAT=8 SourceSecurityID=0 IfIndex=0 ',
      'UDP IN fd42::8:41000 -> fd42::1:5:53 expires=9 (remaining: 41 sec(s)) Packets=1 Bytes=80 RxFlagsSeen=0x00 LastRxReport=0 TxFlagsSeen=0x00 LastTxReport=4 Flags=0x0000 [ ] RevNAT=0 SourceSecurityID=311 BackendID=0 ',
      'TCP OUT [fd42::8]:41000 -> [2001:db8::1]:443 XLATE_SRC [2001:db8::5]:41001 Created=2sec ago NeedsCT=0',
    ].join('\n'),
  );
  assert.deepEqual(
    ct.all.map(({kind, tuple, backendId, txFlags}) => [kind, ...Object.values(tuple), backendId, txFlags]),
    [
      ['SVC', '10.42.0.8', 41000, '10.43.0.9', 80, 7, 0x12],
      ['IN', 'fd42::8', 41000, 'fd42::1:5', 53, 0, 0],
    ],
  );
  assert.deepEqual(nat.all[0].to, {address: '2001:db8::5', port: 41001});
});

test('an IPv6 conntrack entry in JSON', async () => {
  const bytes = last => [0xfd, 0x42, ...Array(13).fill(0), last];
  const Key = {DestAddr: bytes(8), SourceAddr: bytes(9), DestPort: 0x5000, SourcePort: 0x28a0, NextHeader: 6, Flags: 1};
  const {ct} = await ciliumIn(
    JSON.stringify([{Key, Value: {Lifetime: 9, Flags: 8, RevNAT: 0x0100, SourceSecurityID: 3}}]),
  );
  const [{kind, tuple, flags, revNat}] = ct.all;
  assert.deepEqual(
    [kind, tuple, flags, revNat],
    ['IN', {src: 'fd42::8', sport: 41000, dst: 'fd42::9', dport: 80}, ['LBLoopback'], 1],
  );
});

test('the ipcache of 1.14 and 1.16, the tunnel map and source ranges', async () => {
  const cilium = await ciliumIn(`IP PREFIX/ADDRESS   IDENTITY
10.42.1.5/32        identity=311 encryptkey=3 tunnelendpoint=192.168.1.2 nodeid=7
fd42::/64           identity=10 encryptkey=0 tunnelendpoint=0.0.0.0, flags=skiptunnel
TUNNEL        VALUE
10.42.1.0:0   192.168.1.2:0
fd42:1::      192.168.1.2:0
SOURCE RANGE (REVNAT_ID)
203.0.113.0/24 (9)
`);
  assert.deepEqual(plain(cilium.ipcache.all), [
    {prefix: '10.42.1.5/32', identity: 311, tunnelEndpoint: '192.168.1.2', encryptKey: 3, flags: []},
    {prefix: 'fd42::/64', identity: 10, encryptKey: 0, flags: ['skiptunnel']},
  ]);
  assert.deepEqual(
    cilium.tunnels.all.map(({range}) => range),
    ['10.42.1.0', 'fd42:1::'],
  );
  assert.deepEqual(plain(cilium.sourceRanges.all), [{id: 9, prefix: '203.0.113.0/24'}]);
});

test("one endpoint's policy map is known by its command, and an older one by its path", async () => {
  const rows = `${POLICY_HEADER}
Deny     Ingress     311        TCP          NONE         disabled    0       0         8
Allow    Ingress     0          0/ICMP       NONE         disabled    0       0         24
Allow    Egress      312        80/TCP       15012        spire       9       1         24   <-- this one
`;
  for (const above of ['$ cilium bpf policy get 77 -n', '/sys/fs/bpf/tc/globals/cilium_policy_00077:\n']) {
    const {all, whole} = (await ciliumIn(`${above}\n${rows}`)).policies.get(77);
    assert.deepEqual(
      [
        whole,
        ...all.map(({deny, ports, prefixLength, proxyPort, auth}) => [deny, ports.to, prefixLength, proxyPort, auth]),
      ],
      [true, [true, 65535, 8, 0, undefined], [false, 0, 24, 0, undefined], [false, 80, 24, 15012, 'spire']],
    );
  }
  assert.match((await read(rows)).problems.join(), /nothing says of which endpoint this row is/);
});

test('the status of 1.14 with its settings, of which those changed at run time stand', async () => {
  const mode = modeOf(
    await ciliumIn(`KVStore:                 Ok   Disabled
KubeProxyReplacement:    Strict   [ens3 192.168.1.1, ens4 192.168.2.1 (Direct Routing)]
Cilium:                  Ok   1.14.9 (v1.14.9-0a1b2c3d)
Host Routing:            Legacy
Masquerading:            BPF (ip-masq-agent)   [ens3, ens4]   10.42.0.0/16 [IPv4: Enabled, IPv6: Disabled]
#### Read-only configurations ####
PolicyAuditMode                   : false
RoutingMode                       : tunnel
TunnelProtocol                    : geneve
##### Read-write configurations #####
PolicyAuditMode                   : Enabled
`),
  );
  const names = [
    'routing',
    'hostRouting',
    'devices',
    'directRoutingDevice',
    'masqueradeDevices',
    'masqueradeAgent',
    'policyAudit',
    'socketLb',
  ];
  assert.deepEqual(
    names.map(name => mode[name]?.value),
    ['geneve', 'legacy', ['ens3', 'ens4'], 'ens4', ['ens3', 'ens4'], true, true, undefined],
  );
});

for (const [feature, text] of [
  [
    'egress-gateway',
    'Source IP   Destination CIDR   Egress IP   Gateway IP\n10.42.0.8   0.0.0.0/0   192.168.1.9   192.168.1.2',
  ],
  ['cluster-mesh', 'KVStore:   Ok   Disabled\nClusterMesh:   1/1 remote clusters ready, 0 global-services'],
  ['host-firewall', 'Host firewall:   Enabled   [eth0]'],
  ['encryption', 'KVStore:   Ok   Disabled\nEncryption:   Wireguard   [NodeEncryption: Disabled]'],
  ['cni-chaining', 'CNI Chaining:   aws-cni'],
  ['calico-ebpf', '7: bpfin.cali@bpfout.cali: <BROADCAST,MULTICAST,UP,LOWER_UP> mtu 1500 qdisc noqueue state UP'],
]) {
  test(`what is not modelled is recognised: ${feature}`, async () => {
    const {node, problems} = await read(`${text}\n`);
    assert.deepEqual(
      [problems, [...unmodelledOf(node)].map(([name, {line}]) => [name, line])],
      [[], [[feature, text.split('\n').length]]],
    );
  });
}

test('events of monitor and Hubble, as text and JSON', async () => {
  const flow = {
    verdict: 'DROPPED',
    IP: {source: 'fd42::8', destination: 'fd42::9'},
    l4: {UDP: {source_port: 5, destination_port: 53}},
  };
  const summary = {tcp: '…', l3: {src: '10.42.0.8', dst: '10.42.0.9'}, l4: {src: '5', dst: '80'}};
  const {events} = await ciliumIn(
    [
      'xx drop (Stale or unroutable IP) flow 0x0 to endpoint 0, ifindex 3, file bpf_host.c:9, , identity remote-node->world-ipv6: [fd42::8]:5 -> [fd42::9]:80 tcp SYN',
      '>> IPCache entry upserted: {"cidr":"10.42.0.8/32","id":311}',
      'CPU 01: [post-xlate-fwd] cgroup_id: 7 sock_cookie: 44, dst [10.42.0.9]:80 tcp ',
      JSON.stringify({
        cpu: 'CPU 00:',
        type: 'drop',
        reason: 'Policy denied',
        srcLabel: 311,
        dstLabel: 312,
        dstID: 7,
        summary,
      }),
      'Mar  4 09:00:00.123 [home/node2]: shop/web:5 (ID:311) <- 10.42.0.9:80 (world) to-endpoint FORWARDED (TCP Flags: ACK)',
      '2027-03-04T09:00:00Z: shop/web:5 (ID:311) <> shop/db:80 (ID:312) policy-verdict:L3-Only INGRESS DENIED BY closed (CiliumNetworkPolicy) (TCP Flags: SYN)',
      JSON.stringify({
        flow: {...flow, drop_reason_desc: 'POLICY_DENY', traffic_direction: 'EGRESS', node_name: 'node2'},
      }),
      JSON.stringify({lost_events: {source: 'HUBBLE_RING_BUFFER', num_events_lost: '1'}}),
    ].join('\n'),
  );
  const end = ({address, name, port, identity}) => [address ?? name, port, identity].join(' ').trim();
  assert.deepEqual(
    events
      .toSorted((a, b) => a.place.line - b.place.line)
      .map(({kind, detail, protocol, src, dst, direction, node}) =>
        [kind, detail, protocol, end(src), end(dst), direction, node].join('|'),
      ),
    [
      'drop|Stale or unroutable IP|6|fd42::8 5 6|fd42::9 80 10||',
      'post-xlate|post-xlate-fwd|6||10.42.0.9 80||',
      'drop|Policy denied|6|10.42.0.8 5 311|10.42.0.9 80 312||',
      'forward|to-endpoint|6|10.42.0.9 80 2|shop/web 5 311||node2',
      'verdict|deny|6|shop/web 5 311|shop/db 80 312|ingress|',
      'drop|Policy denied by denylist|17|fd42::8 5|fd42::9 53|egress|node2',
    ],
  );
});

const RUNS = {seed: 20270103, numRuns: 60};
const address = fc.oneof(fc.ipV4(), fc.ipV6()).map(parseAddress).filter(Boolean);
const end = fc.record({address, port: fc.integer({min: 1, max: 65535})});
const printed = ({address, port}) => (address.includes(':') ? `[${address}]:${port}` : `${address}:${port}`);

test('the rows of an lb map may come in any order', () => {
  const services = fc.uniqueArray(fc.record({end, backends: fc.array(end, {maxLength: 4})}), {
    selector: ({end}) => printed(end),
  });
  const rowsOf = ({end, backends}, id) => [
    `${printed(end)}/UDP (0)   0.0.0.0:0 (${id}) (0) [ClusterIP]`,
    ...backends.map((each, at) => `${printed(end)}/UDP (${at + 1})   ${printed(each)}/UDP (${id}) (${at + 1})`),
  ];
  const shuffled = rows => fc.shuffledSubarray(rows, {minLength: rows.length});
  const dumps = services.chain(all => fc.tuple(fc.constant(all), shuffled(all.flatMap(rowsOf))));
  fc.assert(
    fc.property(dumps, ([all, rows]) => {
      const {cilium, problems} = readLines([LB_HEADER, ...rows]);
      assert.deepEqual([problems, cilium.lb.whole, cilium.lb.all.length], [[], true, all.length]);
      for (const {end, backends} of all)
        assert.deepEqual(
          frontendAt(cilium.lb, {...end, protocol: 17}).slots.map(({backend}) => printed(backend)),
          backends.map(printed),
        );
    }),
    RUNS,
  );
});

test('a large map, which is read on first use, still gets the counts of its frontends', () => {
  const keys = Array.from({length: 2500}, (_, at) => `10.43.${at >> 8}.${at & 255}:80/TCP`);
  const {cilium} = readLines(
    [
      LB_HEADER,
      ...keys.flatMap((key, id) => [2, 1].map(slot => `${key} (${slot})   10.42.0.${slot}:80/TCP (${id}) (${slot})`)),
    ].concat(keys.map((key, id) => `${key} (0)   0.0.0.0:0 (${id}) (0) [ClusterIP]`)),
    ['SERVICE ADDRESS   BACKEND ID', ...keys.map((key, id) => `${key} (0)   0 1[1] (${id}) [0x0 0x0]`)],
  );
  const {all, whole} = cilium.lb;
  assert.deepEqual(
    [all.length, whole, all[2499].count, backendsOf(all[2499])],
    [2500, true, 1, ['10.42.0.1 80', '10.42.0.2 80']],
  );
});

test('the ipcache gives the longest prefix', () => {
  const near = fc
    .tuple(fc.boolean(), fc.nat(3), fc.nat(255))
    .map(([six, a, b]) => (six ? `fd00::${a}:${b + 1}` : `10.0.${a}.${b}`));
  const range = fc
    .tuple(near, fc.nat(20))
    .map(([at, free]) => parsePrefix(`${at}/${(at.includes(':') ? 128 : 32) - free}`));
  const ranges = fc.uniqueArray(range, {minLength: 1, selector: ({low, high}) => `${low} ${high}`, size: 'medium'});
  fc.assert(
    fc.property(ranges, near, (all, asked) => {
      const {cilium} = readLines(
        all.map((each, id) => `${each.address}/${each.length}   identity=${id} encryptkey=0 tunnelendpoint=0.0.0.0`),
      );
      const [longest] = all.filter(each => inRange(each, asked)).sort((a, b) => b.length - a.length);
      assert.equal(ipcacheEntry(cilium, asked)?.identity, longest && all.indexOf(longest));
    }),
    RUNS,
  );
});

test('no damage to a dump makes its reader throw', () => {
  const texts = Object.values(recorded('1.19', {only: /^(?:cilium|hubble)/})).filter(text => text.length < 40_000);
  const damage = fc.tuple(
    fc.constantFrom(...texts),
    fc.nat(),
    fc.nat(40),
    fc.constantFrom('', '\n', 'null', '"x"', '9'.repeat(30)),
  );
  fc.assert(
    fc.property(damage, ([text, where, lost, put]) => {
      const at = where % text.length;
      const {cilium} = readLines((text.slice(0, at) + put + text.slice(at + lost)).split('\n'));
      assert.doesNotThrow(() => cilium && plain([cilium, modeOf(cilium)]));
    }),
    {...RUNS, numRuns: 300},
  );
});
