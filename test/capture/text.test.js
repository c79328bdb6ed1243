import assert from 'node:assert/strict';
import {test} from 'node:test';
import {looksLikeTcpdumpText} from '../../src/capture/text/text-capture.ts';
import {like, readText} from './read.js';

const A = '10.77.1.5.41000';
const B = '10.77.2.9.80';
const SYN = `${A} > ${B}: Flags [S], seq 1000000000, win 64240, length 0`;
const T = '09:15:02.100200';
const has = (row, expected) => assert.deepEqual(like(row, expected), expected);
const column = (text, name, command) => readText(text, command).rows.map(row => row[name]);

for (const [name, text, expected] of [
  ['port names', `${T} IP 10.0.0.1.sun-sr-https > 10.0.0.2.http-alt: tcp 29`, {sport: 6443, dport: 8080, payload: 29}],
  [
    'names that hold an address',
    `${T} IP ip-10-77-1-5.ec2.internal.40000 > 10-77-2-9.web.demo.svc.cluster.local.domain: 321+ A? web.test. (26)`,
    {src: '10.77.1.5', dst: '10.77.2.9', dport: 53, proto: 17, seq: 321, payload: 26},
  ],
  [
    'dotted names without ports',
    `${T} IP a.b.local > _gateway: ICMP echo reply, id 9, seq 1, length 64`,
    {src: 'a.b.local', dst: '_gateway', sport: 9},
  ],
  [
    'redacted addresses',
    `${T} IP source_ip.38926 > 96.*.*.1.443: Flags [SEW], seq 5, length 0`,
    {src: 'source_ip', dst: '96.*.*.1', kind: 0xc2},
  ],
  [
    'a redacted IPv6 address',
    `${T} IP6 2a02:snip::1.1 > fd00:0::9.80: UDP, length 3`,
    {src: '2a02:snip::1', dst: 'fd00::9', Ipv6: true},
  ],
  [
    'Markdown links and bold',
    `${T} IP [a.test](http://a.test/).1 &gt; **10.0.0.2**.2: UDP, length 3`,
    {src: 'a.test', dst: '10.0.0.2'},
  ],
  [
    'an IPv6 address as long as a MAC, after a link header',
    `${T} 02:00:00:00:00:a1 > 02:00:00:00:00:a2, ethertype IPv6 (0x86dd), length 70: fd00:10:244:4e::3 > fd00::9: ICMP6, echo reply, id 9, seq 1, length 16`,
    {src: 'fd00:10:244:4e::3', dst: 'fd00::9', sport: 9},
  ],
  [
    'the same in a VLAN',
    `${T} 02:00:00:00:00:a1 > 02:00:00:00:00:a2, ethertype 802.1Q (0x8100), length 74: vlan 7, p 0, ethertype IPv6 (0x86dd), fd00:10:244:4e::3 > fd00::9: ICMP6, echo reply, id 9, seq 1, length 16`,
    {src: 'fd00:10:244:4e::3', dst: 'fd00::9', sport: 9},
  ],
  [
    'numbers that are no IPv4 address',
    `${T} IP 10.0.0.256.1 > 10.0.00.2.2: tcp 0`,
    {src: '10.0.0.256', dst: '10.0.00.2'},
  ],
  [
    'names that are not ASCII',
    `${T} IP büro😀.test.1 > 服务.2: Flags [S], seq 5, length 0`,
    {src: 'büro😀.test', dport: 2, seq: 5},
  ],
  ['a line without its time and IP', `    ${SYN}`, {sport: 41000, time: undefined, seq: 1e9}],
  ['a time without a fraction', `09:15:02 IP ${SYN}`, {time: 33302e6, dport: 80}],
  ['^C before a line', `^C${T} IP ${SYN}`, {time: 33302100200}],
  [
    'MACs with their makers',
    `${T} 02:00:00:00:00:a1 (oui Unknown) > Broadcast, ethertype IPv4 (0x0800), length 74: ${SYN}`,
    {srcMac: 0xa1, dstMac: 0xffffffff, dport: 80},
  ],
  ['an interface of -i any', `${T} 3f2a_h.1-x P   IP ${SYN}`, {point: {name: '3f2a_h.1-x'}, direction: 'other'}],
  [
    'old -i any on a tunnel device',
    `${T} Out ethertype IPv4 (0x0800), length 76: ${SYN}`,
    {point: {mixed: true}, direction: 'out'},
  ],
  [
    'old IP in IP',
    `${T} IP node1.a > node2.a: IP ${SYN} (ipip-proto-4)`,
    {tunnel: 'ipip', outer: 'node1.a > node2.a', payload: 0},
  ],
  [
    'VXLAN on 8472',
    `${T} IP a.5 > b.otv: VXLAN, flags [I] (0x08), vni 4096\nIP ${SYN}`,
    {tunnel: 'vxlan', vni: 4096, outerPort: 8472},
  ],
  [
    'a fragmented tunnel packet',
    `${T} IP a.5 > b.8472: OTV, flags [I] (0x08), overlay 0, instance 1\nIP truncated-ip - 50 bytes missing! ${SYN}`,
    {tunnel: 'vxlan', OuterFragment: true, dport: 80},
  ],
  ['a later fragment without -n', `${T} IP node1.a > node2.a: udp`, {src: 'node1.a', proto: 17, LaterFragment: true}],
  ['mDNS', `${T} IP 10.0.0.1.mdns > 224.0.0.251.mdns: 0 A (QM)? web.local. (27)`, {dport: 5353, payload: 27}],
  [
    'options cut by the snap length',
    `${T} IP ${A} > ${B}: Flags [P.], seq 1:30, ack 1, win 5, options [nop,nop, [|tcp]`,
    {payload: 29},
  ],
]) {
  test(`reads ${name}`, () => {
    const {rows, problems} = readText(text);
    assert.deepEqual([rows.length, problems], [1, []]);
    has(rows[0], expected);
  });
}

test('state resolves host names', () => {
  const resolveHost = name => (name === 'worker-b' ? '192.0.2.12' : undefined);
  has(readText(`${T} IP a.1 > worker-b.2: UDP, length 3`, undefined, {resolveHost}).rows[0], {
    src: 'a',
    dst: '192.0.2.12',
  });
});

test('a name is not given an address of the other family', () => {
  const {rows} = readText(`${T} IP6 localhost.1 > worker-b.2: UDP, length 3`, undefined, {
    resolveHost: () => '192.0.2.12',
  });
  has(rows[0], {src: '::1', dst: 'worker-b'});
});

test('interface names that may be those of another machine are doubted', () => {
  const {problems} = readText(`Warning: interface names might be incorrect\n${T} eth0  In  IP ${SYN}`);
  assert.match(problems[0].message, /give the file itself/);
});

test('a port name that is not known is reported, and no number is made up', () => {
  const {rows, problems} = readText(`${T} IP a.no-such-service > b.80: UDP, length 3`);
  assert.equal(rows[0].sport, undefined);
  assert.match(problems[0].message, /no-such-service.*-nn/);
});

test('an error without -v gives what it names of the packet', () => {
  const {rows} = readText(`${T} IP 10.0.0.9 > 10.0.0.1: ICMP 10.88.0.7 tcp port 80 unreachable, length 68`);
  has(rows[1], {Quote: true, src: '10.0.0.1', dst: '10.88.0.7', proto: 6, dport: 80, sport: undefined});
});

const segments = (...texts) =>
  texts
    .map(text => `${T} IP ${text[0] === '>' ? `${A} > ${B}` : `${B} > ${A}`}: Flags ${text.slice(2)}, win 1, length 0`)
    .join('\n');
const numbers = (text, command) =>
  readText(text, command).rows.map(({seq, ack, relative}) => [seq, ack, Boolean(relative)]);

test('a paste that starts after the first packet stays relative', () => {
  const {rows} = readText(segments('> [P.], seq 0:93, ack 1', '< [P.], seq 1:9, ack 93'));
  has(rows[0], {seq: undefined, ack: undefined, relative: [0, 1]});
  has(rows[1], {seq: undefined, relative: [1, 93]});
});

test('a capture that starts with a bare ACK shows the base of one side only', () => {
  assert.deepEqual(
    numbers(segments('> [.], ack 4294967295', '< [P.], seq 1:9, ack 0').replace('4294967295', '4000000000')),
    [
      [undefined, 4e9, false],
      [4e9, undefined, true],
    ],
  );
});

test('numbers wrap, a bare RST is absolute, and a new SYN-ACK starts again', () => {
  const text = segments(
    '< [S.], seq 4294967290, ack 2000000001',
    '< [F.], seq 10, ack 1',
    '> [R], seq 2000000001',
    '< [S.], seq 500000000, ack 700000001',
    '> [F.], seq 1, ack 1',
  );
  assert.deepEqual(column(text, 'seq'), [4294967290, 4, 2000000001, 5e8, 700000001]);
});

test('a refusal has absolute numbers, however small', () => {
  assert.deepEqual(numbers(segments('> [S], seq 77', '< [R.], seq 0, ack 78'))[1], [0, 78, false]);
});

test('-S in the command makes small numbers absolute', () => {
  assert.deepEqual(numbers(segments('> [P.], seq 5:9, ack 7'), 'tcpdump -nnS'), [[5, 7, false]]);
});

const stamped = (...times) => times.map(time => `${time} IP ${SYN}`).join('\n');

test('midnight adds a day, even to packets a little out of order', () => {
  const text = stamped('23:59:59.000000', '00:00:00.000001', '23:59:59.999999', '00:00:01.000000');
  assert.deepEqual(column(text, 'time'), [86399e6, 86400e6 + 1, 86400e6 - 1, 86401e6]);
  assert.equal(readText(text).facts.timeBase, 'midnight');
});

test('the command settles what relative times count from', () => {
  const text = stamped('00:00:00.000000', '00:00:00.000010', '00:00:00.000020');
  assert.deepEqual(column(text, 'time', 'tcpdump -tttn'), [0, 10, 30]);
  assert.deepEqual(column(text, 'time', 'tcpdump -ttttt'), [0, 10, 20]);
  assert.equal(readText(text).facts.timeBase, 'start');
  assert.match(readText(text).problems[0].message, /If it was -ttt/);
});

test('the command, the banner and the trailer are evidence', () => {
  const text = `dropped privs to tcpdump
tcpdump: verbose output suppressed, use -v or -vv for full protocol decode
listening on cni0, link-type EN10MB (Ethernet), capture size 262144 bytes
^C
0 packets captured
9 packets received by filter
4 packets dropped by kernel`;
  const {rows, problems, points, facts, capture} = readText(
    text,
    'sudo timeout 9 /usr/bin/tcpdump -s0 host 10.0.0.1 -vvnnei 3 and udp',
  );
  assert.deepEqual([rows, problems, points, capture.interface], [[], [], [{}], 'cni0']);
  has(facts, {filter: 'host 10.0.0.1 and udp', droppedByKernel: 4, incomplete: undefined});
  assert.equal(readText('', 'tcpdump -Q in -nni eth0 a or b').facts.filter, 'inbound and (a or b)');
  assert.deepEqual(column(stamped(T), 'point', 'tcpdump -i any'), [{mixed: true}]);
});

test('whatever shows that packets are missing makes a capture incomplete', () => {
  const incomplete = (text, command) => readText(text, command).facts.incomplete;
  for (const gap of ['...', '--', '[...]', '<snip>', '2 packets captured'])
    assert.ok(incomplete(`${stamped(T)}\n${gap}`), gap);
  assert.ok(incomplete(stamped(T), 'tcpdump -l | grep 80'));
  assert.equal(incomplete(`${stamped(T)}\n1 packet captured`, 'tcpdump -l | tee out'), undefined);
});

test('lines that are not understood are counted and located, and frames keep their numbers', () => {
  const {rows, problems} = readText(
    `${stamped(T)}\n2/0/0 A\n${T} IP bad-len 0\n${T} STP 802.1d, Config\n${stamped(T)}`,
  );
  has(rows.at(-1), {frame: 4, position: 5});
  assert.deepEqual(problems.length, 1);
  assert.match(problems[0].message, /^2 lines \(lines 2, 3\)/);
});

test('a payload under -A is not read as packets or gaps', () => {
  const {rows, facts, problems} = readText(`${stamped(T)}\nE..<.g@.@...\n...\n\n${T} INFO started\n${stamped(T)}`);
  assert.deepEqual([rows.length, facts.incomplete, problems], [2, undefined, []]);
});

test('a DNS answer without its question', () => {
  const detail = text => readText(`${T} IP 10.88.0.10.53 > ${A}: ${text}`).detail(0);
  assert.deepEqual(detail('321* 2/0/0 CNAME b.test., A 10.88.0.7 (42)').dns.answers, ['10.88.0.7']);
  assert.equal(detail('322 NXDomain*- 0/0/1 (37)').label, 'NXDOMAIN');
});

test('tells tcpdump text from dumps', () => {
  for (const line of [stamped(T), SYN, 'listening on eth0, link-type RAW (Raw IP)'])
    assert.ok(looksLikeTcpdumpText([line]), line);
  assert.ok(looksLikeTcpdumpText([], ['tcpdump', '-i', 'eth0']));
  assert.ok(!looksLikeTcpdumpText([], ['tcpdump', '-w', 'a.pcap']));
  assert.ok(!looksLikeTcpdumpText(['tcpdump: eth9: No such device exists'], ['tcpdump', '-i', 'eth9']));
  for (const line of [
    'IP Virtual Server version 1.2.1',
    '  -> 10.0.0.1:80 Masq 1 0 0',
    `${T} server started`,
    '-A X -j DROP',
  ]) {
    assert.ok(!looksLikeTcpdumpText([line]), line);
  }
});
