import assert from 'node:assert/strict';
import {test} from 'node:test';
import {gzipSync} from 'node:zlib';
import {arp, ethernet, ipv4, join, outer, pcap, TUNNELS, tcp, udp, vxlan} from '../packet/build.js';
import {runHopline} from '../support/hopline.js';

const flows = (input, ...flags) => runHopline(['flows', '-', ...flags], {input});
const FILE = pcap([
  ...[
    ipv4(6, tcp({ports: [80, 41000]}), {src: '10.0.0.2', dst: '10.0.0.1'}),
    TUNNELS['ERSPAN II'][0],
    outer(17, udp(4789, vxlan(ethernet(0x806, arp(1))))),
    ipv4(17, join('a later fragment'), {fragment: 6}),
    ipv4(50, join('secret')),
  ].map(packet => ethernet(0x800, packet)),
  ethernet(0x806, arp(1)),
]);

test('lists flows as JSON, from gzip on standard input', () => {
  const {flows: found, interfaces, ...totals} = JSON.parse(flows(gzipSync(FILE), '--json').stdout);
  assert.deepEqual(totals, {
    packets: 6,
    ipPackets: 5,
    first: '1700000000.000250000',
    seconds: 5,
    tunnels: ['vxlan', 'gre', 'erspan'],
  });
  assert.deepEqual(
    found.map(({proto, a, b, packets}) => `${proto} ${a} ${b} ${packets}`),
    ['tcp 10.0.0.1:41000 10.0.0.2:80 2', 'udp 192.0.2.1:50000 192.0.2.2:4789 1', 'other 10.0.0.1 10.0.0.2 1'],
  );
});

test('prints a table, and warns of a cut file', () => {
  const {stdout, stderr, status} = flows(FILE.subarray(0, -5));
  assert.match(stdout, /^time +4\.000 s from 2023-11-14 22:13:20\.000250 UTC$/m);
  assert.match(stdout, /^tcp +10\.0\.0\.2:80 +10\.0\.0\.1:41000 +2 +131 +erspan$/m);
  assert.match(stdout, /^esp /m);
  assert.match(stderr, /cut short/);
  assert.equal(status, 0);
});

test('reads text, and keeps a terminal safe from it', () => {
  const {stdout} = flows('$ tcpdump -i eth0 udp\n09:15:02.100200 IP a\x07.1 > b.2: UDP, length 3\n');
  assert.match(stdout, /from 09:15:02\.100200\nfilter +udp\n/);
  assert.ok(!stdout.includes('\x07'));
});

test('refuses what holds no frame that can be read', () => {
  for (const input of [FILE.subarray(0, 30), '*nat\n:PREROUTING ACCEPT [0:0]\nCOMMIT\n'])
    assert.equal(flows(input).status, 2);
});
