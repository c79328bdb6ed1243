import assert from 'node:assert/strict';
import {test} from 'node:test';
import {check, diff} from '../../src/index.ts';
import {enter} from '../input/folder.js';
import {edited, MENDED, told, traced} from './cases.js';

const NO_CAPTURES = {pcap$: null};
const ipsec = edits => edited('ipsec.policy-match', {...NO_CAPTURES, ...edits});
const causeOf = branch => told(branch)[0]?.replace(/^\w+ /, '');
const forwardRule = rule => ({'node2/nft': null, 'node2/iptables': text => text.replace(/-A FORWARD.*/, rule)});
const nftRule = rule => ({
  'node2/iptables': null,
  'node2/nft': () =>
    `table inet t {\n\tchain f {\n\t\ttype filter hook forward priority filter; policy accept;\n\t\t${rule}\n\t}\n}\n`,
});
const wire = ({request}) => request.find(({node, stage}) => node === 'node2' && stage === 'in').text;

for (const [edits, drops] of [
  [forwardRule('-A FORWARD -i eth0 -m policy --dir in --pol ipsec -j DROP'), true],
  [forwardRule('-A FORWARD -i eth0 -m policy --dir in --pol none -j DROP'), false],
  [forwardRule('-A FORWARD -i eth0 -m policy --dir out --pol ipsec -j DROP'), false],
  [forwardRule('-A FORWARD -m policy --dir in --pol ipsec --reqid 1 --proto esp --mode tunnel -j DROP'), true],
  [forwardRule('-A FORWARD -m policy --dir in --pol ipsec --reqid 2 -j DROP'), false],
  [forwardRule('-A FORWARD -m policy --dir in --pol ipsec --tunnel-src 192.168.40.21 -j DROP'), true],
  [nftRule('iifname "eth0" meta ipsec exists drop'), true],
  [nftRule('iifname "eth0" meta ipsec missing drop'), false],
  [nftRule('iifname "eth0" rt ipsec exists drop'), false],
  [nftRule('ipsec in reqid 1 drop'), true],
  [nftRule('ipsec in ip saddr 192.168.40.99 drop'), false],
]) {
  const rule = Object.values(edits)
    .find(Boolean)('-A FORWARD')
    .match(/.*(?:DROP|drop)/)[0]
    .trim();
  test(`a decrypted packet is ${drops ? '' : 'not '}dropped by ${rule}`, async () => {
    assert.equal(causeOf(await traced(ipsec(edits))), drops ? 'rule-drop node2' : undefined);
  });
}

test('a packet in clear is dropped where a policy asks for IPsec', async () => {
  const branch = await traced(
    ipsec({
      'node1/ip-xfrm-policy': text =>
        text.replace('dir out', 'dir out action allow').replace('dst 10.244.2.0', 'dst 10.244.3.0'),
      'node1/(?:ipt|nft)': null,
    }),
  );
  assert.equal(causeOf(branch), 'ipsec-policy node2');
  assert.match(branch.findings[0].message, /came in clear/);
});

test('a policy without its state drops the packet', async () => {
  const branch = await traced(ipsec({'node1/ip-xfrm-state': text => text.replaceAll('reqid 1', 'reqid 9')}));
  assert.deepEqual(told(branch), ['likely ipsec-policy node1']);
});

test('a policy with a mark takes only marked packets, and the lower priority wins', async () => {
  const blocking = detail => text => `src 10.244.1.0/24 dst 10.244.0.0/16 \n\tdir out action block ${detail} \n${text}`;
  for (const [detail, cause] of [
    ['priority 1', 'ipsec-policy node1'],
    ['priority 999999', undefined],
    ['priority 1 \n\tmark 0x10/0xf0', undefined],
    ['priority 1 \n\tif_id 0x7', undefined],
  ])
    assert.equal(causeOf(await traced(ipsec({'node1/ip-xfrm-policy': blocking(detail)}))), cause, detail);
});

test('ESP in UDP, as -s and nokeys print it', async () => {
  const state = text =>
    text
      .replace(/spi (\S+) reqid 1/g, 'spi $1(3235769356) reqid 1(0x00000001)')
      .replaceAll(
        '0x00 128',
        '<<Keys hidden>> (160 bits) 128\n\tencap type espinudp sport 4500 dport 4500 addr 0.0.0.0',
      )
      .replaceAll('\tdir ', '\tlifetime current:\n\t  0(bytes), 0(packets)\n\t  add 2027-01-03 01:42:05 use -\n\tdir ');
  const branch = await traced(ipsec({'xfrm-state': state}));
  assert.deepEqual([told(branch), branch.warnings], [[], []]);
  assert.equal(wire(branch), 'eth0  IPsec (ESP in UDP) 192.168.40.21:4500 → 192.168.40.27:4500');
});

test('an xfrm interface takes the policies with its ID, and sends nothing in clear', async () => {
  const device = '90: ipsec0@eth0: <NOARP,UP,LOWER_UP> mtu 1400 qdisc noqueue\n    link/none \n    xfrm if_id 0x7 \n';
  const edits = id => ({
    'ip-addr': text => text + device,
    'ip-route': text => text.replace(/via \S+ dev eth0 table 220/, 'dev ipsec0 table 220'),
    xfrm: text => text.replaceAll('mode tunnel\n', `mode tunnel\n\tif_id ${id}\n`),
    'iptables|nft': null,
  });
  const branch = await traced(ipsec(edits('0x7')));
  assert.deepEqual(told(branch), []);
  assert.equal(branch.request.filter(({kind, text}) => kind === 'interface' && text.startsWith('ipsec0')).length, 2);
  assert.equal(causeOf(await traced(ipsec(edits('0x8')))), 'ipsec-policy node1');
});

const PAIRS = {
  4: {prefix: 32, at: host => `192.168.40.${host}`, dump: 'ip route'},
  6: {prefix: 128, at: host => `fd00::${host}`, dump: 'ip -6 route'},
};
for (const [family, {prefix, at, dump}] of Object.entries(PAIRS))
  test(`transport mode over IPv${family} meets the rules as ESP and then as itself`, async () => {
    const policy = (src, dst, direction) =>
      `src ${at(src)}/${prefix} dst ${at(dst)}/${prefix} proto tcp \n\tdir ${direction} priority 0 ptype main \n\ttmpl src ${family === '4' ? '0.0.0.0 dst 0.0.0.0' : ':: dst ::'}\n\t\tproto esp reqid 0 mode transport\n`;
    const node = (own, peer, rule) =>
      `$ ip addr\n1: lo: <LOOPBACK,UP> mtu 65536\n    inet 127.0.0.1/8 scope host lo\n2: eth0: <UP,LOWER_UP> mtu 1500\n    inet${family === '6' ? 6 : ''} ${at(own)}/24 scope global\n$ ${dump}\n${at(0)}/24 dev eth0 proto kernel metric 256\n$ ip xfrm policy\n${policy(own, peer, 'out')}${policy(peer, own, 'in')}$ nft list ruleset\ntable inet t {\n\tchain i {\n\t\ttype filter hook input priority filter; policy accept;\n\t\t${rule}\n\t}\n}\n`;
    for (const [rule, dropped] of [
      ['meta l4proto esp drop', /drops the ESP packet/],
      ['tcp dport 80 meta ipsec exists drop', /drops tcp/],
      ['tcp dport 80 meta ipsec missing drop', /^$/],
    ]) {
      const files = {'node1/state.txt': node(1, 2, 'counter'), 'node2/state.txt': node(2, 1, rule)};
      const {findings} = await traced(files, {from: at(1), to: family === '6' ? `[${at(2)}]:80` : `${at(2)}:80`});
      assert.match(findings[0]?.message ?? '', dropped, rule);
    }
  });

const [OWN, PEER] = ['C3B70IFOWQDO371XCDd/tc/YmiDboRIl0+zBaBTjUz4=', 'szRTY36yuL0zigqWkObmu8CCD9X/Y7GIB9ygevWpdh8='];
const SECRET = `${'abcdefghijk'.repeat(4).slice(1)}=`;
const FORMS = {
  'all dump': ips =>
    `wg0\t${SECRET}\t${OWN}\t51820\toff\nwg0\t${PEER}\t(none)\t192.168.40.21:51820\t${ips}\t17\t1\t2\toff\n`,
  'wg0 dump': ips => `${SECRET}\t${OWN}\t51820\toff\n${PEER}\t${SECRET}\t192.168.40.21:51820\t${ips}\t17\t1\t2\t25\n`,
  showconf: ips =>
    `$ wg showconf wg0\n[Interface]\nListenPort = 51820\nPrivateKey = ${SECRET}\n\n[Peer]\nPublicKey = ${PEER}\nAllowedIPs = ${ips}\nEndpoint = 192.168.40.21:51820\n`,
  "wg-quick's file": ips =>
    `[Interface]\n# the exit\nAddress = 10.99.0.2/24\nListenPort = 51820\nPostUp = iptables -A FORWARD -i %i -j ACCEPT\nPrivateKey = ${SECRET}\n\n[Peer]\nPublicKey = ${PEER}\nAllowedIPs = ${ips} # pods\nEndpoint = node1.example:51820\n`,
};
for (const [form, print] of Object.entries(FORMS))
  test(`WireGuard is read from ${form}`, async () => {
    for (const [ips, cause] of [
      ['10.99.0.1/32,fd00::/64', 'wireguard-allowed-ips node2'],
      ['10.99.0.1/32,10.244.1.0/24', undefined],
    ]) {
      const branch = await traced(edited('wireguard.allowed-ips', {...NO_CAPTURES, 'node2/wg-show': () => print(ips)}));
      assert.deepEqual([causeOf(branch), branch.warnings], [cause, []]);
    }
  });

test("a source in another peer's AllowedIPs is dropped", async () => {
  const other = text => `${text}\npeer: ${SECRET}\n  allowed ips: 10.244.1.0/24\n`;
  const {findings} = await traced(edited('wireguard.allowed-ips', {...NO_CAPTURES, 'node2/wg-show': other}));
  assert.match(findings[0].message, /AllowedIPs of another peer/);
});

test("the outer packet has the device's fwmark, which keeps it out of the tunnel", async () => {
  const remote = {...NO_CAPTURES, 'node1/wg-show': text => text.replace('192.168.40.27', '198.51.100.7')};
  const {request} = await traced(edited('wireguard.port-blocked', remote));
  assert.match(request.find(({stage, outer}) => stage === 'route' && outer).text, /via 192.168.40.1 dev eth0/);
});

test('check finds each fault in the state alone', async () => {
  for (const [name, codes] of Object.entries({
    'wireguard.allowed-ips': ['wireguard-allowed-ips'],
    'wireguard.port-blocked': ['rule-drop'],
    'ipsec.esp-blocked': ['rule-drop'],
    'ipsec.masquerade': ['ipsec-bypassed'],
    'ipsec.policy-match': [],
  })) {
    enter(edited(name, NO_CAPTURES));
    assert.deepEqual([...new Set((await check(['.'])).findings.map(({code}) => code))], codes, name);
  }
});

test('diff cites the changed line', async () => {
  const inFolder = (folder, files) => Object.entries(files).map(([file, text]) => [`${folder}/${file}`, text]);
  const blocked = {'node2/ip-xfrm-policy': text => text.replace('dir fwd', 'dir fwd action block')};
  for (const [before, after, file] of [
    [
      edited('wireguard.allowed-ips', {...NO_CAPTURES, ...MENDED}),
      edited('wireguard.allowed-ips', NO_CAPTURES),
      'wg-show',
    ],
    [ipsec(), ipsec(blocked), 'ip-xfrm-policy'],
  ]) {
    enter(Object.fromEntries([...inFolder('before', before), ...inFolder('after', after)]));
    const {differences} = await diff(['before'], {after: ['after']});
    assert.match(JSON.stringify(differences[0].lines), new RegExp(`node2/${file}.txt`));
  }
});

test('two dumps that differ in AllowedIPs are reported, and prove nothing', async () => {
  const files = edited('wireguard.allowed-ips', NO_CAPTURES);
  const later = MENDED['node2/wg-show'](String(files['node2/wg-show.txt']));
  const {warnings, findings} = await traced({...files, 'node2/wg-show2.txt': later});
  assert.match(warnings.join(), /AllowedIPs differs from/);
  assert.match(findings[0].message, /no other peers and AllowedIPs than are shown/);
});

test('a VXLAN packet is followed through WireGuard, whose AllowedIPs see its addresses and not those inside', async () => {
  const overlay = (own, peer) => ({
    [`node${own}/ip-addr`]: text =>
      `${text}90: vx0: <BROADCAST,UP,LOWER_UP> mtu 1370 qdisc noqueue\n    link/ether 02:00:00:00:00:0${own} brd ff:ff:ff:ff:ff:ff\n    vxlan id 7 remote 10.99.0.${peer} local 10.99.0.${own} dstport 4789\n`,
    [`node${own}/ip-route`]: text => text.replace(`10.244.${peer}.0/24 dev wg0`, `10.244.${peer}.0/24 dev vx0`),
  });
  const edits = {...NO_CAPTURES, ...overlay(1, 2), ...overlay(2, 1)};
  const branch = await traced(edited('wireguard.allowed-ips', edits));
  assert.deepEqual(told(branch), []);
  assert.deepEqual(
    branch.request.flatMap(({kind, stage}) => (kind === 'tunnel' ? stage : [])),
    ['tunnel', 'encrypt', 'decrypt', 'tunnel'],
  );
  const narrowed = {...edits, 'node2/wg-show': text => text.replace('10.99.0.1/32', '10.244.1.0/24')};
  assert.equal(causeOf(await traced(edited('wireguard.allowed-ips', narrowed))), 'wireguard-allowed-ips node2');
});
