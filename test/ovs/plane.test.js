// Small switches, written by hand, for what the recordings do not have.
import assert from 'node:assert/strict';
import {test} from 'node:test';
import {explain, trace} from '../../src/index.ts';
import {saved} from '../diff/states.js';

const device = (index, name, last, more, address) =>
  `${index}: ${name}: <BROADCAST,UP,LOWER_UP> mtu 1500 ${more}state UP\n    link/ether 02:00:00:00:00:0${last} brd ff:ff:ff:ff:ff:ff\n${address ? `    inet ${address} scope global ${name}\n` : ''}`;
const guest = (name, number) =>
  `name : ${name}\nofport : ${number}\nexternal_ids : {attached_mac="02:00:00:00:01:0${number}", ip_addresses="10.0.0.${number}/24"}\n\n`;
const port = (name, setting = '', type = '') =>
  `        Port ${name}\n${setting}            Interface ${name}\n${type}`;

/** The pods 10.0.0.2 and 10.0.0.3 are behind the ports 2 and 3, and the host is 10.0.0.1, behind port 1. */
function nodeWith(flows, {files = {}, tags = []} = {}) {
  const tag = index => (tags[index] ? `            tag: ${tags[index]}\n` : '');
  return saved({
    'node1/ip-addr.txt': [
      '1: lo: <LOOPBACK,UP,LOWER_UP> mtu 65536 state UNKNOWN\n    inet 127.0.0.1/8 scope host lo\n',
      device(2, 'eth0', 9, '', '192.0.2.1/24'),
      device(3, 'gw0', 1, '', '10.0.0.1/24'),
      device(4, 'one', 2, 'master ovs-system '),
      device(5, 'two', 3, 'master ovs-system '),
    ].join(''),
    'node1/ip-route.txt':
      'default via 192.0.2.254 dev eth0\n10.0.0.0/24 dev gw0 scope link src 10.0.0.1\n192.0.2.0/24 dev eth0 scope link src 192.0.2.1\n',
    'node1/show.txt': `    Bridge br0\n${port('gw0', '', '                type: internal\n')}${port('one', tag(0))}${port('two', tag(1))}`,
    'node1/interfaces.txt': `name : gw0\nofport : 1\nexternal_ids : {}\n\n${guest('one', 2)}${guest('two', 3)}`,
    'node1/flows-br0.txt': `${flows.join('\n')}\n`,
    ...files,
  });
}

async function traced(flows, query, more) {
  const {branches, warnings} = await trace([nodeWith(flows, more)], {
    from: '10.0.0.2:4000',
    to: '10.0.0.3:80',
    ...query,
  });
  assert.deepEqual(warnings, []);
  const [{translations, findings, assumptions, request}] = branches;
  return {
    nats: translations.map(({kind, to, rule}) => `${kind} ${to} ${rule.line}`),
    fault: findings.find(({severity}) => severity === 'fault'),
    assumed: assumptions.join(' '),
    last: request.findLast(({kind}) => kind === 'interface').text.split(' ')[0],
  };
}

const DELIVERY = [1, 2, 3].map(
  n => `table=9, ip,nw_dst=10.0.0.${n} actions=set_field:02:00:00:00:0${n === 1 ? 0 : 1}:0${n}->eth_dst,output:${n}`,
);
const iptables = (table, ...rules) => ({
  'node1/iptables.txt': `*${table}\n${(table === 'nat' ? ['PREROUTING', 'INPUT', 'OUTPUT', 'POSTROUTING'] : ['INPUT', 'FORWARD', 'OUTPUT']).map(chain => `:${chain} ACCEPT [0:0]\n`).join('')}${rules.join('\n')}\nCOMMIT\n`,
});

test("the host's rules see only what leaves by an internal port", async () => {
  const files = iptables('filter', '-A FORWARD -j DROP', '-A INPUT -j DROP');
  const between = await traced(['actions=NORMAL'], {}, {files});
  assert.deepEqual([between.fault, between.last], [undefined, 'two']);
  const {fault} = await traced(['actions=NORMAL'], {to: '10.0.0.1:80'}, {files});
  assert.deepEqual([fault.code, fault.evidence[0].line], ['rule-drop', 6]);
});

test('what the host sends into an internal port leaves there, though the switch then lowers the TTL', async () => {
  const syn = (time, ttl) =>
    `12:00:00.00000${time} IP (tos 0x0, ttl ${ttl}, id 7, offset 0, flags [DF], proto TCP (6), length 40)\n    10.0.0.1.4000 > 10.0.0.3.80: Flags [S], seq 5, win 9, length 0\n`;
  const files = {'node1/gw0.txt': syn(1, 64), 'node1/two.txt': syn(9, 63)};
  const {connections} = await explain([nodeWith(['ip actions=dec_ttl,NORMAL'], {files})]);
  assert.deepEqual(
    connections[0].request.hops.map(hop => `${hop.interface} ${hop.direction}`),
    ['gw0 out', 'two out'],
  );
});

test('a failover group passes over a port whose link is down', async () => {
  const files = {
    'node1/groups-br0.txt':
      'group_id=1,type=ff,bucket=watch_port:1,actions=output:1,bucket=watch_port:3,actions=output:3\n',
    'node1/ports.txt': ' 1(gw0): addr:02:00:00:00:00:01\n     config:     0\n     state:      LINK_DOWN\n',
  };
  assert.equal((await traced(['actions=group:1'], {}, {files})).last, 'two');
});

/** tcpdump's lines for segments between the two pods, each given by its millisecond, sender, ID, and flags and numbers. */
const segments = list =>
  list
    .map(([ms, from, id, flags, length = 0]) => {
      const ends = from === 2 ? '10.0.0.2.4000 > 10.0.0.3.80' : '10.0.0.3.80 > 10.0.0.2.4000';
      const ip = `IP (tos 0x0, ttl 64, id ${id}, offset 0, flags [DF], proto TCP (6), length ${40 + length})`;
      return `12:00:00.${String(ms * 1000).padStart(6, '0')} ${ip}\n    ${ends}: Flags ${flags}, win 900, length ${length}\n`;
    })
    .join('');
const HANDSHAKE = [
  [1, 2, 1, '[S], seq 100'],
  [2, 3, 51, '[S.], seq 700, ack 101'],
  [3, 2, 2, '[.], seq 101, ack 701'],
];
const DATA = [4, 2, 3, '[P.], seq 101:111, ack 701', 10];

async function findingOf(flows, client, server) {
  const prompted = (name, list) => `# tcpdump -nvS -i ${name}\n${segments([...HANDSHAKE, ...list])}`;
  const files = {'node1/one.txt': prompted('one', client), 'node1/two.txt': prompted('two', server)};
  return (await explain([nodeWith(flows, {files})])).connections[0].findings[0];
}

test('a loss inside the switch names the meter on its way', async () => {
  const rest = [
    [300, 2, 4, '[P.], seq 101:111, ack 701', 10],
    [301, 3, 52, '[.], seq 701, ack 111'],
  ];
  const {code, certainty, message, evidence} = await findingOf(['ip actions=meter:7,NORMAL'], [DATA, ...rest], rest);
  assert.deepEqual([code, certainty, evidence[0].line], ['packet-loss', 'likely', 1]);
  assert.match(message, /through `meter:7`/);
});

test('a reset that the controller forges in an open connection is blamed on its flow', async () => {
  const flows = [
    'priority=2,tcp,tcp_flags=+psh actions=controller(userdata=00.00.00.16.00.00.00.00)',
    'priority=1 actions=NORMAL',
  ];
  const reset = [5, 3, 0, '[R.], seq 701, ack 111'];
  const {message, evidence} = await findingOf(flows, [DATA, reset], [[900, 3, 52, '[.], seq 700, ack 101']]);
  assert.match(message, /[Aa] flow in br0 table 0 on node1 rejects/);
  assert.ok(evidence.some(({file, line}) => file.endsWith('flows-br0.txt') && line === 1));
});

test('NORMAL keeps VLANs apart', async () => {
  assert.equal((await traced(['actions=NORMAL'], {}, {tags: [5, 5]})).last, 'two');
  assert.notEqual((await traced(['actions=NORMAL'], {}, {tags: [5, 6]})).last, 'two');
});

test('the host and the switch may each translate the destination, and both undo it', async () => {
  const flows = [
    'ip actions=ct(table=1,zone=5,nat)',
    'table=1, priority=2,ct_state=+new+trk,tcp,nw_dst=10.0.0.99 actions=ct(commit,table=9,zone=5,nat(dst=10.0.0.3:8080))',
    'table=1, priority=1,ct_state=+est+trk,ip actions=set_field:02:00:00:00:00:01->eth_dst,output:1',
    ...DELIVERY,
  ];
  const files = iptables('nat', '-A PREROUTING -p tcp -m tcp --dport 30080 -j DNAT --to-destination 10.0.0.99:80');
  const {nats, fault} = await traced(flows, {from: '192.0.2.7:4000', to: '192.0.2.1:30080'}, {files});
  assert.deepEqual([nats, fault], [['DNAT 10.0.0.99:80 6', 'DNAT 10.0.0.3:8080 2'], undefined]);
});

test('a flow that sets an address is a translation, and its answer needs a flow of its own', async () => {
  const there = 'priority=2,ip,nw_dst=10.9.9.9 actions=set_field:10.0.0.3->ip_dst,resubmit(,9)';
  const back = 'priority=2,ip,nw_src=10.0.0.3 actions=set_field:10.9.9.9->ip_src,resubmit(,9)';
  const rest = ['priority=1 actions=resubmit(,9)', ...DELIVERY];
  const both = await traced([there, back, ...rest], {to: '10.9.9.9:80'});
  assert.deepEqual([both.nats, both.fault], [['DNAT 10.0.0.3:80 1'], undefined]);
  assert.equal((await traced([there, ...rest], {to: '10.9.9.9:80'})).fault.code, 'reply-not-translated');
});

test('the answer is invalid in a zone where the request was not committed', async () => {
  const flows = commit => [
    'ip actions=ct(table=1,zone=5)',
    'table=1, priority=3,ct_state=+inv+trk actions=drop',
    `table=1, priority=2,ip actions=${commit}resubmit(,9)`,
    ...DELIVERY,
  ];
  assert.equal((await traced(flows('ct(commit,zone=5),'))).fault, undefined);
  assert.equal((await traced(flows('ct(commit,zone=6),'))).fault.evidence[0].line, 2);
});

test("a mirror's NAT is not the packet's", async () => {
  const flows = [
    'ip actions=clone(ct(commit,table=1,zone=5,nat(dst=10.7.7.7))),resubmit(,9)',
    'table=1, actions=drop',
    ...DELIVERY,
  ];
  const {nats, last} = await traced(flows);
  assert.deepEqual([nats, last], [[], 'two']);
});

test('what the dumps cannot follow is said, and is no fault', async () => {
  const cases = [
    [['ip actions=group:1'], /groups of br0/],
    [['ip actions=resubmit(,40)'], /shows nothing of table 40/],
    [['ip actions=controller(userdata=00.00.00.00.00.00.00.00,pause),NORMAL'], /asked for it/],
    [['ip actions=CONTROLLER:65535'], /gives the packet to the controller/],
    [
      [
        'tcp actions=set_field:10.0.0.3->ip_src,set_field:10.0.0.2->ip_dst,set_field:80->tcp_src,set_field:4000->tcp_dst,IN_PORT',
      ],
      /answer the packet themselves/,
    ],
  ];
  for (const [flows, said] of cases) {
    const {fault, assumed} = await traced(flows);
    assert.equal(fault, undefined);
    assert.match(assumed, said);
  }
  const {fault, assumed} = await traced(['dl_dst=02:00:00:00:01:03 actions=output:3'], {to: '10.0.0.77:80'});
  assert.equal(fault, undefined);
  assert.match(assumed, /has the MAC of 10.0.0.77/);
});

test('a packet that goes round between the host and the switch ends by its TTL', async () => {
  const {fault} = await traced(['ip actions=set_field:02:00:00:00:00:01->eth_dst,set_field:0->in_port,output:1']);
  assert.equal(fault.code, 'ttl-exceeded');
});
