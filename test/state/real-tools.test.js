// Sets up a node in a network namespace, and has the real tools print it in each of their dialects.
import assert from 'node:assert/strict';
import {spawnSync} from 'node:child_process';
import {before, describe, test} from 'node:test';
import {plain, read} from '../input/folder.js';

const SETUP = `set -e
echo 1 > /proc/sys/net/ipv6/conf/default/addr_gen_mode
ip link set lo up
ip link add eth0 type veth peer name outside
ip link add pods type bridge
ip link add port1 mtu 1450 type veth peer name inside
ip link add overlay.1 type vxlan id 7 local 192.0.2.11 dev eth0 dstport 8473 nolearning
ip link set port1 master pods
bridge link set dev port1 hairpin on
for device in eth0 outside pods port1 inside overlay.1; do ip link set $device up; done
ip addr add 192.0.2.11/24 dev eth0
ip addr add fd00::11/64 dev eth0 nodad
ip addr add 10.77.1.1/24 dev pods
ip addr add 10.77.1.0/32 dev overlay.1
ip route add default via 192.0.2.1 metric 100
ip route add 10.77.2.0/24 via 10.77.2.0 dev overlay.1 onlink mtu 1400
ip route add blackhole 10.78.0.0/26
ip route add unreachable 10.79.0.0/16
ip route add 10.88.0.0/16 nexthop via 192.0.2.12 weight 1 nexthop via 192.0.2.13 weight 3
ip route add default via 192.0.2.2 table 2
ip -6 route add default via fd00::1
ip rule add pref 10 not from 10.77.1.0/24 to 192.0.2.9 fwmark 0x80/0x80 iif pods lookup 2
ip rule add pref 11 ipproto tcp dport 80-90 prohibit
ip rule add pref 12 lookup main suppress_prefixlength 0
ip rule add pref 13 goto 32766
ip neigh add 10.77.2.0 lladdr 02:00:00:00:00:b2 dev overlay.1
ip neigh add 192.0.2.1 lladdr 02:00:00:00:00:01 dev eth0 nud reachable
bridge fdb add 02:00:00:00:00:b2 dev overlay.1 dst 192.0.2.12
echo 2 > /proc/sys/net/ipv4/conf/overlay.1/rp_filter
conntrack -I -p udp -s 10.77.1.5 -d 10.88.0.10 --sport 40000 --dport 53 -r 10.77.2.3 -q 10.77.1.5 --reply-port-src 53 --reply-port-dst 40000 -t 600 -m 7 2>/dev/null
while ip link | grep -q NO-CARRIER; do sleep 0.1; done
set +e`;

const devices =
  (...fields) =>
  node =>
    Object.fromEntries(
      [...node.interfaces.values()]
        .filter(({name}) => name !== 'lo')
        .map(device => [device.name, fields.map(field => device[field] ?? null)]),
    );
const sorted = list =>
  plain(list)
    .map(each => JSON.stringify(each))
    .sort();
const firstHops = family => node =>
  sorted(
    node.routes
      .filter(
        ({prefix, type}) =>
          prefix.address.includes(':') === (family === 6) &&
          /^(?:unicast|blackhole)/.test(type) &&
          !prefix.address.startsWith('ff'),
      )
      .filter(({prefix}) => prefix.length < 128)
      .map(({prefix, type, nextHops: [hop]}) => [prefix, type, hop?.via, hop?.device]),
  );

/** What to compare, a piece of text that it must hold, and the commands that must agree on it. */
const GROUPS = [
  [
    'addresses',
    devices('addresses'),
    '10.77.1.0/32',
    [
      'ip addr',
      'ip -d addr',
      'ip -s addr',
      'ip -o addr; ip -o link',
      'ip -br addr',
      'ip -j addr',
      'ip -j -p -d addr',
      'ip -j -br addr',
      'ip -c=always addr',
      'ifconfig -a',
    ],
  ],
  ['links', devices('mac', 'mtu', 'up'), '1450', ['ip link', 'ip -s -s link', 'ip -o link', 'ip -j link', 'ifconfig']],
  [
    'details',
    devices('index', 'kind', 'master', 'tunnel', 'hairpin', 'promiscuous'),
    '8473',
    ['ip -d addr', 'ip -d -o link', 'ip -j -d link'],
  ],
  [
    'hairpin',
    node => node.interfaces.get('port1').hairpin,
    'true',
    ['ip -d link', 'bridge -d link', 'bridge -j -d link'],
  ],
  [
    'all routes',
    node => [node.routesKnown, node.routes],
    '"weight":3',
    [
      'ip route show table all',
      'ip -d route show table all',
      'ip -o route show table all',
      'ip -j route show table all',
    ],
  ],
  [
    'IPv4 routes',
    firstHops(4),
    'blackhole',
    ['ip route', 'route -n', 'netstat -rn', 'cat /proc/net/route', 'LANGUAGE=de LC_ALL=C.UTF-8 route -n'],
  ],
  ['IPv6 routes', firstHops(6), 'fd00::1', ['ip -6 route', 'ip -6 -j route', 'route -6 -n']],
  ['rules', node => node.routingRules, 'suppressPrefixLength', ['ip rule', 'ip -d rule', 'ip -j rule']],
  [
    'neighbours',
    node => sorted(node.neighbours),
    'PERMANENT',
    ['ip -4 neigh', 'ip -4 -s neigh', 'ip -4 -j neigh', 'arp -n', 'arp -na', 'cat /proc/net/arp'],
  ],
  [
    'forwarding entries',
    node => sorted(node.fdb.filter(entry => entry.permanent)),
    '192.0.2.12',
    ['bridge fdb', 'bridge -j fdb'],
  ],
  [
    'settings',
    node => node.sysctls.get('net.ipv4.conf.overlay/1.rp_filter'),
    '2',
    ['sysctl -a 2>&1', 'grep . /proc/sys/net/ipv4/conf/*/rp_filter'],
  ],
  [
    'conntrack',
    node => [...node.conntrack].filter(entry => entry.original.sport === 40000),
    '10.77.2.3',
    ['conntrack -L 2>&1', 'conntrack -L -o extended'],
  ],
  ['counters', node => node.counters.get('UdpInCsumErrors'), '0', ['nstat -asz', 'cat /proc/net/snmp']],
];

const inNamespace = script => spawnSync('unshare', ['--net', 'sh', '-c', script], {encoding: 'utf8', timeout: 60_000});
const able =
  inNamespace('for tool in ip bridge ifconfig conntrack sysctl; do command -v $tool || exit 1; done').status === 0;

describe('the dialects of the real tools', {skip: !able && 'needs root, iproute2, net-tools and conntrack'}, () => {
  const outputs = new Map();
  before(() => {
    const commands = [...new Set(GROUPS.flatMap(group => group[3]))];
    const {stdout, stderr} = inNamespace(`${SETUP}\n${commands.map(command => `${command}; echo @@@`).join('\n')}`);
    const parts = stdout.split('@@@\n');
    assert.equal(parts.length, commands.length + 1, stderr);
    for (const [index, command] of commands.entries()) outputs.set(command, parts[index]);
  });

  for (const [what, view, expected, commands] of GROUPS) {
    test(`agree on ${what}`, async () => {
      let reference;
      for (const command of commands) {
        const {node, problems} = await read(outputs.get(command));
        assert.deepEqual(problems, [], `${command}\n${problems}\n${outputs.get(command).slice(0, 3000)}`);
        reference ??= plain(view(node));
        assert.deepEqual({[command]: plain(view(node))}, {[command]: reference});
      }
      assert.ok(JSON.stringify(reference).includes(expected));
    });
  }
});
