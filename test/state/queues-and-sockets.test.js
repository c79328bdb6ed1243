import assert from 'node:assert/strict';
import {test} from 'node:test';
import fc from 'fast-check';
import {readNode} from '../dumps/model.js';

function nodeOf(texts) {
  const {node, problems} = readNode(texts);
  node.sockets;
  assert.deepEqual(problems(), []);
  return node;
}
const lined = ({place, ...rest}) => ({...rest, line: place.line});
const queuesOf = (texts, device) => nodeOf(texts).interfaces.get(device).queues.map(lined);

const QDISCS = `qdisc noqueue 0: dev lo root refcnt 2 
 Sent 0 bytes 0 pkt (dropped 0, overlimits 0 requeues 0) 
 backlog 0b 0p requeues 0
qdisc netem 8001: dev wan root refcnt 2 limit 1000 delay 1.5s  2ms loss 2.5% 25% seed 7
 Sent 2826 bytes 390 pkt (dropped 10, overlimits 0 requeues 0) 
 backlog 12Kb 9p requeues 0
qdisc fq_codel 0: dev wan parent 8001:1 limit 10240p flows 1024 quantum 1514 target 5ms ecn drop_batch 64 
 Sent 100 bytes 2 pkt (dropped 1, overlimits 3 requeues 0) 
 backlog 0b 0p requeues 0
  maxpacket 1514 drop_overlimit 0 new_flow_count 4 ecn_mark 0
  new_flows_len 0 old_flows_len 0
`;
const NETEM = {
  kind: 'netem',
  parent: 'root',
  loss: 0.025,
  delayMs: 1500,
  sent: 390,
  dropped: 10,
  overlimits: 0,
  backlog: 9,
};

test('tc -s qdisc gives each device its queues, with what netem does to packets', () => {
  const [netem, child] = queuesOf(QDISCS, 'wan');
  assert.deepEqual(netem, {...NETEM, options: 'limit 1000 delay 1.5s  2ms loss 2.5% 25% seed 7', line: 4});
  assert.deepEqual([child.kind, child.dropped, child.overlimits, child.loss], ['fq_codel', 1, 3, undefined]);
});

test('the JSON of tc says the same', () => {
  const options = {
    limit: 1000,
    delay: {delay: 1.5, jitter: 0},
    'loss-random': {loss: 0.025},
    ecn: false,
    rate: {rate: 12500},
  };
  const counts = {bytes: 2826, packets: 390, drops: 10, overlimits: 0, backlog: 12288, qlen: 9};
  const json = JSON.stringify([{kind: 'netem', handle: '8001:', dev: 'wan', root: true, options, ...counts}]);
  assert.deepEqual(queuesOf(json, 'wan'), [
    {...NETEM, options: 'limit 1000 delay 1500ms loss 2.5% rate 100Kbit', line: 1},
  ]);
});

test('the queue of one device belongs to the device that the command names, or that alone has its kind', () => {
  const tbf = 'qdisc tbf 1: root refcnt 3 rate 100Kbit burst 2Kb lat 81.9ms\n';
  assert.equal(queuesOf(`$ tc qdisc show dev wan\n${tbf}`, 'wan')[0].dropped, undefined);
  assert.equal(queuesOf({tc: tbf, link: '2: up0: <UP> mtu 1500 qdisc tbf state UP\n'}, 'up0')[0].kind, 'tbf');
  assert.match(readNode(tbf).problems()[0], /does not name the device/);
});

const LINK =
  '3: wan: <BROADCAST,UP,LOWER_UP> mtu 1500 qdisc tbf state UP\n    link/ether 02:00:00:00:00:01 brd ff:ff:ff:ff:ff:ff\n';
const stats64 = {
  rx: {bytes: 9, packets: 9, errors: 1, dropped: 2},
  tx: {bytes: 9, packets: 9, errors: 3, dropped: 4000},
};
const COUNTED = {
  'ip -s -s -h link': `${LINK}    RX:  bytes packets errors dropped  missed   mcast
         3.86M    266k      1       2       0       0
    RX errors:  length    crc   frame    fifo overrun
                     7      7       7       7       7
    TX:  bytes packets errors dropped carrier collsns
         3.86k       5      3      4k       0       0
    TX errors: aborted   fifo  window heartbt transns
                     7      7       7       7       7
    vf 0     link/ether 02:00:00:00:00:02 brd ff:ff:ff:ff:ff:ff, spoof checking on
    RX: bytes  packets  errors  dropped
    8          8        8       8
`,
  'ip -s -j link': JSON.stringify([{ifindex: 3, ifname: 'wan', flags: ['UP'], stats64}]),
  ifconfig: `wan: flags=4163<UP,BROADCAST,RUNNING>  mtu 1500
        RX errors 1  dropped 2  overruns 0  frame 0
        TX errors 3  dropped 4000 overruns 0  carrier 0  collisions 0
`,
  "BusyBox's ifconfig": `wan       Link encap:Ethernet  HWaddr 02:00:00:00:00:01
          RX packets:9 errors:1 dropped:2 overruns:0 frame:0
          TX packets:9 errors:3 dropped:4000 overruns:0 carrier:0
`,
};
for (const [name, text] of Object.entries(COUNTED))
  test(`${name} gives a device's drops and errors`, () => {
    const {place, ...counts} = nodeOf(text).interfaces.get('wan').counters;
    assert.deepEqual(counts, {rxErrors: 1, rxDropped: 2, txErrors: 3, txDropped: 4000});
  });

const SOCKETS = `Netid State  Recv-Q Send-Q Local Address:Port  Peer Address:PortProcess
nl    UNCONN 0      0                  0:0                 *
u_str ESTAB  0      0     /run/a b.sock 3141            * 2718
udp   UNCONN 0      0      127.0.0.53%lo:domain     0.0.0.0:*     users:(("resolve",pid=7,fd=7))
tcp   LISTEN 129    128                *:9090             *:*     users:(("my app",pid=8,fd=6),("b",pid=9,fd=6))
	 skmem:(r0,rb131072,t0,tb16384,f0,w0,o0,bl0,d17) bbr cwnd:10
tcp   ESTAB  100    0   [::ffff:192.0.2.1]:9090 [::ffff:192.0.2.2]:56442
	 ts sack cubic wscale:10,10 rto:204 rtt:0.031/0.015 cwnd:10 send 84562580645bps
tcp   LISTEN 0      5     [fe80::1]%wan:22             [::]:*
tcp   LISTEN 0      5                :::25               :::*
`;
const socketsOf = text =>
  nodeOf(text).sockets.map(({protocol, state, local, peer, receiveQueue, sendQueue, process, dropped}) =>
    [
      protocol,
      state,
      local.address,
      local.port,
      peer.address,
      peer.port,
      receiveQueue,
      sendQueue,
      process,
      dropped,
    ].join(),
  );

test('ss gives the sockets that have ports', () => {
  assert.deepEqual(socketsOf(SOCKETS), [
    '17,UNCONN,127.0.0.53,53,0.0.0.0,,0,0,resolve,',
    '6,LISTEN,*,9090,*,,129,128,my app,17',
    '6,ESTAB,192.0.2.1,9090,192.0.2.2,56442,100,0,,',
    '6,LISTEN,fe80::1,22,::,,0,5,,',
    '6,LISTEN,::,25,::,,0,5,,',
  ]);
});

test('what ss leaves out of its columns is taken from its command, or from the states', () => {
  const established =
    '$ ss -tn state established\nRecv-Q Send-Q Local Address:Port  Peer Address:Port\n0   7   192.0.2.1:80   192.0.2.2:5000\n';
  assert.deepEqual(socketsOf(established), ['6,ESTAB,192.0.2.1,80,192.0.2.2,5000,0,7,,']);
  assert.deepEqual(socketsOf('UNCONN 0 0 0.0.0.0:68 0.0.0.0:*\n'), ['17,UNCONN,0.0.0.0,68,0.0.0.0,,0,0,,']);
});

test('no cut makes these readers throw, or count what is no number', () => {
  const cut = (text, from, length) => text.slice(0, from % text.length) + text.slice((from % text.length) + length);
  const texts = fc.constantFrom(QDISCS, SOCKETS, COUNTED.ifconfig, COUNTED['ip -s -s -h link']);
  const property = fc.property(texts, fc.nat(), fc.nat(80), (...damage) => {
    const {interfaces, sockets = []} = readNode(`${LINK}${cut(...damage)}`).node;
    const counted = [...interfaces.values()].flatMap(({queues = [], counters = {}}) => [...queues, counters]);
    assert.ok(![...counted, ...sockets].flatMap(Object.values).some(Number.isNaN));
  });
  fc.assert(property, {seed: 13, numRuns: 300});
});
