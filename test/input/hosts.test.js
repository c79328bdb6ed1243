// One host's many files are one node, and two hosts in one file are two.
import assert from 'node:assert/strict';
import {symlinkSync} from 'node:fs';
import {test} from 'node:test';
import fc from 'fast-check';
import {create} from 'tar';
import {gatherEvidence} from '../../src/input/gather.ts';
import {hostInCaption} from '../../src/input/placement/caption.ts';
import {enter, gather, pointsOf, problemsOf, tour} from './folder.js';

const addr = (last, mac = last) =>
  `2: eth0: <BROADCAST,UP> mtu 1500\n    link/ether 52:54:00:00:00:${mac} brd ff:ff:ff:ff:ff:ff\n    inet 203.0.113.${last}/24 scope global eth0`;
const routes = last =>
  `default via 203.0.113.1 dev eth0\n203.0.113.0/24 dev eth0 proto kernel scope link src 203.0.113.${last}`;
const rules = (table = 'filter', chain = 'INPUT') =>
  `*${table}\n:${chain} ACCEPT [0:0]\n-A ${chain} -p udp -j ACCEPT\nCOMMIT`;
const syn = (time, from, to, stamp = 70) =>
  `08:30:${time} IP 203.0.113.${from}.5100 > 203.0.113.${to}.443: Flags [S], seq 918273, win 512, options [TS val ${stamp} ecr 0], length 0`;
const tcpdump = (...lines) => `$ tcpdump -ni eth0\n${lines.join('\n')}`;
const fenced = (...parts) => parts.map(([caption, text]) => `${caption}\n\`\`\`\n${text}\n\`\`\`\n`).join('');

/** What each node has, in a few words. */
function holdings({cluster, captures}) {
  const describe = ({name, interfaces, routes, rules, neighbours}) => [
    ...[...interfaces.values()].flatMap(({addresses}) => addresses.map(({prefix}) => prefix.address.split('.')[3])),
    ...(routes ? ['routes'] : []),
    ...(neighbours ? ['neighbours'] : []),
    ...rules.tables.map(table => table.name).sort(),
    ...captures.filter(({node}) => node === name).map(placed => placed.interface),
  ];
  return Object.fromEntries([...cluster.nodes.values()].map(node => [node.name, describe(node).join(' ')]));
}

const WHOLE = '11 routes filter nat';
const hostIn = ([a, b, c, d], last = 11) => ({
  [a]: addr(last),
  [b]: routes(last),
  [c]: rules(),
  [d]: rules('nat', 'OUTPUT'),
});
const within = (folder, files) =>
  Object.fromEntries(Object.entries(files).map(([name, text]) => [`${folder}/${name}`, text]));

for (const [layout, names] of Object.entries({
  'commands as names': ['ip_-d_address', 'ip_route_show_table_254', 'iptables -t filter -S.txt', 'iptables_-t_nat_-S'],
  'names run together': [
    'networking/ipaddrshow',
    'networking/iproute',
    'networking/iptablessave',
    'networking/iptablesnat',
  ],
  'usual topics': ['net/a.txt', 'net/b.txt', 'firewall/filter/c.txt', 'firewall/nat/d.txt'],
  'unheard-of topics': ['wiring/a.txt', 'paths/b.txt', 'guards/c.txt', 'guards/d.txt'],
  'any words': ['monday.txt', 'calico-issue.txt', 'before.txt', 'mine.txt'],
  "Cilium's bugtool": ['ip-a', 'ip--4-r', 'iptables-save--c', 'iptables-nft-save--c'].map(
    name => `cilium-bugtool-20250601-100000.1+0000-UTC-4455/cmd/${name}.md`,
  ),
})) {
  test(`${layout}: one host is one node, and two hosts are two`, async () => {
    const one = within('atlas', hostIn(names));
    for (const paths of [['.'], ['atlas'], Object.keys(one)]) {
      const evidence = await gather(one, paths);
      assert.deepEqual([Object.values(holdings(evidence)), problemsOf(evidence)], [[WHOLE], []], `${paths}`);
    }
    assert.deepEqual(holdings(await gather({...one, ...within('borea', hostIn(names, 12))})), {
      atlas: WHOLE,
      borea: '12 routes filter nat',
    });
  });
}

test('folders that hold different kinds are still nodes if they are only two, or cannot be one', async () => {
  assert.deepEqual(holdings(await gather({'elm/a': addr(11), 'yew/a': rules()})), {elm: '11', yew: 'filter'});
  assert.deepEqual(holdings(await gather({'ash/a': routes(12), 'elm/a': addr(11), 'yew/a': rules()})), {
    ash: 'routes',
    elm: '11',
    yew: 'filter',
  });
});

test('of an sos report, the running state of the host and its namespaces is read, and nothing is said of the rest', async () => {
  const top = 'sosreport-atlas-2025-06-01-qwertyu';
  enter(
    within(top, {
      'sos_commands/networking/ip_-d_address': addr(11),
      'sos_commands/networking/ip_route_show_table_all': routes(11),
      'sos_commands/networking/ethtool_-i_eth0': 'driver: virtio_net',
      'sos_commands/networking/namespaces/blue/ip_netns_exec_blue_ip_-d_address_show': addr(99),
      'sos_commands/firewall_tables/iptables_-t_raw_-nvL':
        'Chain OUTPUT (policy ACCEPT 0 packets, 0 bytes)\n pkts bytes target     prot opt in     out     source               destination',
      'sos_commands/ipvs/ipvsadm_-Ln': '',
      'proc/sys/net/ipv4/ip_forward': '1\n',
      'proc/cpuinfo': 'processor : 0',
      'etc/sysconfig/iptables': rules(),
    }),
  );
  symlinkSync('sos_commands/networking/ip_-d_address', `${top}/ip_addr`);
  await create({file: 'report.tgz', gzip: true}, [top]);
  for (const path of [top, 'report.tgz']) {
    const evidence = await gatherEvidence([path]);
    assert.deepEqual([holdings(evidence), problemsOf(evidence)], [{atlas: '11 routes raw', blue: '99'}, []]);
    assert.equal(evidence.cluster.nodes.get('atlas').sysctls.get('net.ipv4.ip_forward').value, '1');
  }
});

test("a word in a file's name is no node or interface, unless evidence bears it out", async () => {
  const pcap = tour('master/wlo1.pcap');
  const placed = async files => pointsOf(await gather(files)).map(point => point.split(' ')[1]);
  for (const stem of ['calico-slow', 'flannel', 'timeout', 'issue-4711', 'before', 'tap-test', 'veth'])
    assert.deepEqual(await placed({[`${stem}.pcap`]: pcap}), [`node/(${stem})`]);
  assert.deepEqual(await placed({'n1/calico-slow.pcap': pcap}), ['n1/(calico-slow)']);
  assert.deepEqual(await placed({'before-node3-cni0-slow.pcap': pcap}), ['node3/cni0']);
  assert.deepEqual(await placed({'up.txt': syn('01.000000', 11, 12), 'down.txt': syn('09.000000', 11, 12, 99)}), [
    '(down)/(down)',
    '(up)/(up)',
  ]);
  assert.deepEqual(await placed({'up.txt': syn('01.000000', 11, 12), 'down.txt': syn('01.300000', 11, 12)}), [
    'down/down',
    'up/up',
  ]);
  assert.deepEqual(
    holdings(await gather({'addr-before.txt': addr(11), 'addr-after.txt': addr(11), 'nft.txt': rules()})),
    {
      case: '11 filter',
    },
  );
  assert.deepEqual(
    holdings(
      await gather({'east-addr': addr(11), 'east-rules': rules(), 'west-addr': addr(12), 'west-nat': rules('nat')}),
    ),
    {east: '11 filter', west: '12 nat'},
  );
});

for (const [shown, paste, expected] of [
  [
    'captions',
    fenced(['On the client:', rules()], ['Its routes:', routes(11)], ['### Server side', rules('nat')]),
    {client: 'routes filter', server: 'nat'},
  ],
  ['a pod beside its node', fenced(['Rules:', rules()], ['In the pod:', routes(77)]), {case: 'filter', pod: 'routes'}],
  [
    "a caption's address that a dump shows",
    `root@atlas:~# ip addr\n${addr(11)}\n${fenced(['On 203.0.113.11:', rules()], ['On 203.0.113.12:', rules('nat')])}`,
    {atlas: '11 filter', '203.0.113.12': 'nat'},
  ],
  [
    'other addresses on one interface',
    fenced(['Ici :', `${addr(11)}\n${rules()}`], ['Là :', addr(12)], ['Et puis :', routes(12)]),
    {'node-1': '11 filter', 'node-2': '12 routes'},
  ],
  [
    'one host after the other, under bare prompts',
    [11, 12]
      .map(last => `$ iptables-save\n${rules(last === 11 ? 'raw' : 'nat', 'OUTPUT')}\n$ ip addr\n${addr(last)}\n`)
      .join(''),
    {'node-1': '11 raw', 'node-2': '12 nat'},
  ],
  [
    "one's own address as the other's neighbour",
    `$ ip addr\n${addr(11)}\n$ ip neigh\n203.0.113.11 dev eth0 lladdr 52:54:00:00:00:11 STALE`,
    {'node-1': '11', 'node-2': 'neighbours'},
  ],
  [
    'one packet at two times',
    `${tcpdump(syn('01.000100', 11, 12))}\n${tcpdump(syn('01.000400', 11, 12))}`,
    {'node-1': 'eth0', 'node-2': 'eth0'},
  ],
  [
    'one packet at two times, under one prompt',
    `${tcpdump(syn('01.000100', 11, 12))}\n${tcpdump(syn('03.500000', 11, 12))}`.replaceAll('$', 'root@ubuntu:~#'),
    {ubuntu: 'eth0', 'ubuntu-2': 'eth0'},
  ],
  [
    'each capture sending to the other',
    `${tcpdump(syn('01.000100', 11, 12))}\n${tcpdump(syn('20.000000', 12, 11, 99))}`,
    {'node-1': 'eth0', 'node-2': 'eth0'},
  ],
  [
    'addresses, and again by the packets that fit either',
    `$ ip a\n${addr(11)}\n$ ip a\n${addr(12)}\n${tcpdump(syn('01.000100', 11, 12))}\n${tcpdump(syn('01.400000', 11, 12))}`,
    {'node-1': '11', 'node-2': '12', 'node-unknown': 'eth0', 'node-unknown-2': 'eth0'},
  ],
  [
    'one ping at two times',
    ['01.000100', '01.090000']
      .map(time => tcpdump(`08:30:${time} IP 203.0.113.11 > 203.0.113.12: ICMP echo request, id 9, seq 1, length 64`))
      .join('\n'),
    {'node-1': 'eth0', 'node-2': 'eth0'},
  ],
]) {
  test(`two hosts in one paste, as shown by ${shown}`, async () => {
    assert.deepEqual(holdings(await gather({'paste.md': paste})), expected);
  });
}

for (const [shown, ...parts] of [
  ['two runs of tcpdump', tcpdump(syn('01.000100', 11, 12)), tcpdump(syn('20.000000', 11, 12, 99))],
  [
    'a SYN that is sent again',
    ...['01.000100', '08.000000'].map(time => tcpdump(syn(time, 11, 12).replace(/options.*], /, ''))),
  ],
  ['an address that changed', `$ ip a\n${addr(11)}`, `$ ip a\n${addr(13, 11)}`],
  [
    'an address that moved here',
    `$ ip a\n${addr(11)}\n    inet 203.0.113.50/32 scope global eth0`,
    '$ ip n\n203.0.113.50 dev eth0 lladdr 52:54:00:00:00:12 STALE',
  ],
]) {
  test(`no second host: ${shown}`, async () => {
    assert.deepEqual(Object.keys(holdings(await gather({'paste.md': parts.join('\n')}))), ['case']);
  });
}

test('rules that could be of either host are of neither, and that is said', async () => {
  const evidence = await gather({log: `$ ip a\n${addr(11)}\n$ ip a\n${addr(12)}\n$ iptables-save\n${rules()}`});
  assert.deepEqual(holdings(evidence), {'node-1': '11', 'node-2': '12', 'node-unknown': 'filter'});
  assert.match(problemsOf(evidence).join(), /^log:\d+: nothing tells which node it is from.*"On NODE:"/);
});

test('what a caption says of its host', () => {
  for (const [caption, host] of [
    ['**Node 2**', 'node2'],
    ['=== Host B ===', 'host-b'],
    ['On k8s-w1, the routes are:', 'k8s-w1'],
    ['Auf worker3:', 'worker3'],
    ['在节点 203.0.113.9 上抓包:', '203.0.113.9'],
    ['Here is the output of iptables-save on the worker node where the pod is running:', 'worker'],
    ['tcpdump on atlas while pinging borea:', 'atlas'],
    ['On the other node:', 'other-node'],
    ['On the host:', ''],
    ...[
      '',
      'From atlas to borea:',
      'curl to the pod on borea:',
      'curl 203.0.113.9:',
      'On the same node:',
      'On both nodes:',
      'tcpdump on the pod interface:',
      'on flannel.1:',
      'On centos7:',
      '## Step 1',
      'Server logs:',
    ].map(text => [text, undefined]),
  ])
    assert.equal(hostInCaption(caption, new Set(['atlas', 'borea'])), host, caption);
});

test('under any names and in any folders, no file is lost and no node has the addresses of two hosts', async () => {
  const word = fc.constantFrom('net', 'before', 'calico', 'east', 'x', 'rules', 'eth0', 'bundle', 'cap 2');
  const name = fc.array(word, {minLength: 1, maxLength: 2}).map(words => words.join('_'));
  const path = fc.array(name, {minLength: 1, maxLength: 3}).map(names => `${names.join('/')}_copied.txt`);
  await fc.assert(
    fc.asyncProperty(fc.uniqueArray(path, {minLength: 3, maxLength: 3}), async ([a, b, c]) => {
      const held = Object.values(holdings(await gather({[a]: addr(11), [b]: addr(12), [c]: rules()})));
      assert.deepEqual(held.join(' ').split(' ').sort(), ['11', '12', 'filter']);
      assert.ok(!held.some(each => each.includes('11') && each.includes('12')));
    }),
    {seed: 7, numRuns: 150},
  );
});
