import assert from 'node:assert/strict';
import {execFileSync} from 'node:child_process';
import {closeSync, mkdtempSync, openSync, rmSync} from 'node:fs';
import {tmpdir} from 'node:os';
import {join} from 'node:path';
import {after, test} from 'node:test';
import {passing, withoutStreams} from '../../src/acquire/collect/bpf.ts';
import {PcapWriter} from '../../src/acquire/live/pcap-writer.ts';
import {addressValue} from '../../src/base/address.ts';
import {pathOf} from '../support/namespaces.js';

const skip = !pathOf('tcpdump') && 'needs tcpdump';
const folder = mkdtempSync(join(tmpdir(), 'hopline-test-'));
after(() => rmSync(folder, {recursive: true}));

// Frames are written in hex.
const hex = (value, bytes) =>
  BigInt.asUintN(8 * bytes, BigInt(value))
    .toString(16)
    .padStart(2 * bytes, '0');
const ip = (src, dst, protocol, body) =>
  src.includes(':')
    ? `60000000${hex(body.length / 2, 2)}${hex(protocol, 1)}40${hex(addressValue(src), 16)}${hex(addressValue(dst), 16)}${body}`
    : `4500${hex(20 + body.length / 2, 2)}0000000040${hex(protocol, 1)}0000${hex(addressValue(src), 4)}${hex(addressValue(dst), 4)}${body}`;
const ethernet = packet => `020000000001020000000002${packet[0] === '6' ? '86dd' : '0800'}${packet}`;
const tcp = (src, dst, sport = 40000, dport = 80) =>
  ip(src, dst, 6, `${hex(sport, 2)}${hex(dport, 2)}${'0'.repeat(16)}5002ffff00000000`);
const udp = (port, body) => `c000${hex(port, 2)}${hex(8 + body.length / 2, 2)}0000${body}`;
const V4 = ['192.0.2.1', '192.0.2.2'];
const V6 = ['2001:db8::1', '2001:db8::2'];

const OPENED = {
  bare: packet => packet,
  VXLAN: packet => ip(...V4, 17, udp(8472, `0800000000000100${ethernet(packet)}`)),
  'VXLAN over IPv6': packet => ip(...V6, 17, udp(8472, `0800000000000100${ethernet(packet)}`)),
  Geneve: packet => ip(...V4, 17, udp(6081, `0000655800000100${ethernet(packet)}`)),
};
const KEPT_WHOLE = {
  'Geneve with options': packet => ip(...V4, 17, udp(6081, `02006558000001000102800100000007${ethernet(packet)}`)),
  ESP: packet => ip(...V4, 50, `0000010000000001${packet}`),
  'ESP over IPv6': packet => ip(...V6, 50, `0000010000000001${packet}`),
  'ESP in UDP': packet => ip(...V4, 17, udp(4500, `0000010000000001${packet}`)),
  WireGuard: packet => ip(...V4, 17, udp(41641, `04000000${'11'.repeat(12)}${packet}`)),
  'WireGuard over IPv6': packet => ip(...V6, 17, udp(51820, `04000000${'11'.repeat(12)}${packet}`)),
  GRE: packet => ip(...V4, 47, `00006558${ethernet(packet)}`),
};

/** Which of the packets real tcpdump lets through. */
function passes(filter, packets) {
  const path = join(folder, 'frames.pcap');
  const file = openSync(path, 'w');
  const writer = new PcapWriter(file, 1, 65535);
  for (const [second, packet] of packets.entries()) {
    const bytes = Buffer.from(ethernet(packet), 'hex');
    writer.add(second * 1e6, bytes, bytes.length, bytes.length);
  }
  writer.flush();
  closeSync(file);
  const printed = execFileSync('tcpdump', ['-ttnr', path, filter], {encoding: 'utf8', stdio: 'pipe'});
  return packets.map((_, second) => new RegExp(`^${second}\\.000000 `, 'm').test(printed));
}

const tunnelPorts = [8472, 6081];
const FILTER = passing({addresses: ['10.96.0.10', '10.244.2.2', 'fd00::2:2'], ports: [30080], tunnelPorts});
const WANTED = [
  tcp('10.244.1.2', '10.96.0.10'),
  tcp('10.244.2.2', '10.244.1.0'),
  tcp('203.0.113.9', '198.51.100.1', 40000, 30080),
  tcp('198.51.100.1', '203.0.113.9', 30080, 40000),
  ip('10.0.0.1', '10.244.1.2', 1, '0304000000000578'),
  tcp('fd00::1:2', 'fd00::2:2'),
  tcp('fd00::2:2', 'fd00::1:2'),
];
const OTHERS = [tcp('10.244.1.2', '10.244.2.3'), tcp('fd00::1:2', 'fd00::2:3')];

for (const [name, wrap] of Object.entries({...OPENED, ...KEPT_WHOLE})) {
  test(`a selection's filter keeps its packets: ${name}`, {skip}, () => {
    assert.deepEqual(passes(FILTER, [...WANTED, ...OTHERS].map(wrap)), [
      ...WANTED.map(() => true),
      ...OTHERS.map(() => name in KEPT_WHOLE),
    ]);
  });
}

test("a selection's filter keeps a wanted datagram however short, and no other for being UDP", {skip}, () => {
  const packets = [ip('10.244.1.2', '10.96.0.10', 17, udp(53, '')), ip(...V4, 17, udp(53, '0400'.repeat(40)))];
  assert.deepEqual(passes(FILTER, packets), [true, false]);
});

test("a selection's filter looks into IPIP", {skip}, () => {
  const packets = [WANTED[0], WANTED[1], OTHERS[0]].map(packet => ip(...V4, 4, packet));
  assert.deepEqual(passes(FILTER, packets), [true, true, false]);
});

test('hundreds of backends give a filter that the kernel takes and that misses none', {skip}, () => {
  const pairs = Array.from({length: 150}, (_, i) => [
    ['10.0.0.1', `10.244.${i}.${(i * 7) % 250}`],
    ['fd99::1', `fd00:0:0:${(i + 1).toString(16)}::5`],
  ]).flat();
  const ports = Array.from({length: 40}, (_, i) => 30000 + i);
  const filter = passing({addresses: pairs.map(([, backend]) => backend), ports, tunnelPorts});
  const packets = [...pairs, ['10.0.0.1', '10.9.0.1']].map(pair => OPENED.VXLAN(tcp(...pair)));
  assert.deepEqual(passes(filter, packets), [...pairs.map(() => true), false]);
  const program = execFileSync('tcpdump', ['-ddd', '-r', join(folder, 'frames.pcap'), filter], {stdio: 'pipe'});
  assert.ok(Number.parseInt(program, 10) < 2000);
});

test("only hopline's own connections are left out", {skip}, () => {
  const filter = withoutStreams([{client: V4[0], clientPort: 40000, serverPort: 22}]);
  const packets = [tcp(...V4, 40000, 22), tcp(V4[1], V4[0], 22, 40000), tcp(...V4, 40001, 22), tcp(...V6, 40000, 22)];
  assert.deepEqual(passes(filter, packets), [false, false, true, true]);
});
