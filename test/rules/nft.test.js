import assert from 'node:assert/strict';
import {test} from 'node:test';
import {LIMITS} from '../../src/base/problem.ts';
import {outline, pairsOf, read, rulesOf} from './read.js';

const table = (head, ...body) => [`table ${head} {`, ...body, '}'].join('\n');
const chain = (name, ...rules) => [`chain ${name} {`, ...rules, '}'].join('\n');
const hooked = (name, ...rules) => chain(name, 'type filter hook input priority filter; policy accept;', ...rules);
const compiled = (rule, family = 'ip') => rulesOf(read(table(`${family} t`, chain('c', rule))), 'c')[0];

const RULES = `
  ip saddr != 10.0.0.0/31 tcp dport { 22, 80-90 } accept # handle 4 => !saddr=10.0.0.0-10.0.0.1 protocol=6 dport=22,80-90 accept
  meta l4proto { tcp, udp } th sport >= 1024 => protocol=6,17 sport=1024-
  iifname "eth*" oif != "lo" iifname "a\\*" => iif=eth* !oif=lo iif=a*
  icmp type echo-request icmp code 0 => protocol=1 icmpType=8 icmpCode=0
  tcp flags syn / fin,syn,rst,ack => protocol=6 tcpFlags&0x17=2
  tcp flags & (syn | ack) != syn | ack => protocol=6 !tcpFlags&0x12=18
  ct state established,related => ctState&0x6=1-
  ct state != 0x8 => !ctState&0x4f=8
  ct status ! dnat => ctState&0xe=1- !ctStatus&0x20=1-
  ct original ip daddr 10.0.0.1 ct reply proto-src 80 => ctState&0xe=1- ctOriginalDaddr=10.0.0.1 ctReplySport=80
  fib daddr type local fib saddr . mark . iif oif missing drop => daddrType=local reversePathByMarkOfNft=0 drop
  meta mark 0x00000100/24 pkttype broadcast ip dscp cs1 => mark=256-511 daddrType=broadcast tos&0xfc=32
  ip saddr . tcp dport { 10.0.0.1 . 80 } => protocol=6 saddr.dport@{10.0.0.1.80}
  ip saddr @absent => saddr@{?}
  numgen random mod 1 vmap { 0 : goto endpoint-EF56GH78-demo/web/tcp/http__10.77.2.9/8080 } => draw(0-0)>{0:goto(endpoint-EF56GH78-demo/web/tcp/http__10.77.2.9/8080)}
  meta l4proto tcp dnat ip to numgen random mod 2 map { 0 : 10.77.2.9 . 8080, 1 : 10.77.1.6 . 81 } => protocol=6 draw(0-1)>{0:DNAT(10.77.2.9|8080),1:DNAT(10.77.1.6|81)}
  dnat ip addr . port to jhash ip saddr mod 1 seed 0x5 offset 3 map { 3 : 10.0.0.1 . 80 } => draw(3-3)>{3:DNAT(10.0.0.1|80)}
  dnat to ip daddr map { 10.0.0.1 : 10.0.0.2 }:80 random => daddr>{10.0.0.1:DNAT(10.0.0.2|80|random)}
  meta mark & 0x00004000 != 0x00000000 meta mark set meta mark ^ 0x00004000 masquerade fully-random => !mark&0x4000=0 mark:=~0x0^0x4000 MASQUERADE(||random)
  meta mark set meta mark | 0x00004000 => mark:=~0x4000^0x4000
  meta mark set mark and 0xffffff00 xor 0x5 => mark:=~0xff^0x5
  ct mark set ct mark xor 0x5 and 0xffffff00 => ctState&0xe=1- ctMark:=~0xff^0x5
  ct mark set meta mark & 0x000000ff => ctMark:=~0xffffffff^0x0^mark&0xff
  meta mark set meta mark >> 3 accept => unknown accept
  snat to 10.0.0.0/31:100-200 => SNAT(10.0.0.0-10.0.0.1|100-200)
  redirect to :15001 => REDIRECT(|15001)
  snat to ip daddr => unknown
  reject with icmp type host-prohibited => reject(icmp-host-prohibited)
  reject with icmpx 3 => reject(icmp-admin-prohibited)
  reject with tcp reset => protocol=6 reject(tcp-reset)
  limit rate 5/second burst 3 packets log prefix "drop" flags ip options counter drop => hidden(true) drop
  update @affinity { ip saddr } meta nftrace set 1 tcp option maxseg size set rt mtu accept => accept
  meter m size 5 { ip saddr limit rate over 5/second } drop => hidden(false) drop
  meta skuid != 0 udp dport 53 queue num 3 bypass => protocol=17 dport=53 !hidden(false) queue
  meta random & 2147483647 < 715827883 counter packets 0 bytes 0 goto SEP => chance(0.333) goto(SEP)
  xt match set xt match "comment" counter packets 0 bytes 0 xt target "MASQUERADE" => hidden(false) MASQUERADE(|)
  # match-set S dst counter packets 0 bytes 0 xt target DNAT => hidden(false) unknown
  tcp dport $ports accept => protocol=6 hidden(false) accept`;

for (const [rule, expected] of pairsOf(RULES)) test(rule, () => assert.equal(compiled(rule), expected));

test('tests the family that a rule of an inet table implies', () => {
  assert.equal(compiled('ip saddr 10.0.0.1 ip daddr 10.0.0.2', 'inet'), 'family=4 saddr=10.0.0.1 daddr=10.0.0.2');
  assert.equal(compiled('dnat ip6 to [fd00::1]:80', 'inet'), 'family=6 DNAT(fd00::1|80)');
  assert.equal(compiled('reject with icmpv6 no-route', 'inet'), 'family=6 reject(icmp6-no-route)');
});

test('reads priorities by name, by sum and by number', () => {
  const chains = ['dstnat', 'dstnat - 10', '-100', 'filter + 10'].map((priority, at) =>
    chain(`c${at}`, `type nat hook prerouting priority ${priority}; policy accept;`),
  );
  const {baseChains} = read(table('ip t', ...chains)).tables[0];
  assert.deepEqual(
    baseChains.map(({base}) => base.priority),
    [-100, -110, -100, 10],
  );
});

test('finds the entries of a verdict map, each on its own line', () => {
  const map = `map service-ips {
    type ipv4_addr . inet_proto . inet_service : verdict
    comment "a : b"
    elements = { 10.88.0.7 . tcp . 80 : goto service-AB12CD34-demo/web/tcp/http,
      10.88.0.6 . tcp . 80 comment "demo/x:http, }" : goto reject-chain,
      * : drop }
  }`;
  const ruleset = read(table('ip kube-proxy', map, chain('c', 'ip daddr . meta l4proto . th dport vmap @service-ips')));
  const {action} = ruleset.tables[0].chains.get('c').rules[0].steps[0];
  const {data, place} = action.map.find(['10.88.0.6', 6, 80]);
  assert.deepEqual([data, place.line], [{kind: 'goto', chain: 'reject-chain'}, 6]);
  assert.deepEqual(action.map.find(['10.88.0.6', 17, 80]).data, {kind: 'drop'});
  assert.equal(action.map, ruleset.tables[0].sets.get('service-ips'));
});

test('takes a set that packets add to for partial', () => {
  const set = (name, flags) =>
    `set ${name} {\ntypeof ip saddr\nflags ${flags}\nelements = { 10.0.0.1 timeout 1h expires 5s }\n}`;
  const {sets} = read(table('ip t', set('a', 'dynamic,timeout'), set('b', 'interval'))).tables[0];
  assert.deepEqual([sets.get('a').partial, sets.get('b').partial], [true, false]);
  assert.ok(sets.get('a').find(['10.0.0.1']));
});

test('reads anonymous chains and sets that span lines, up to the limit on nesting', () => {
  const ruleset = read(
    table('ip t', chain('c', 'tcp dport { 1,', '2 } accept', 'udp dport 1 jump {', 'drop', '}', 'return')),
  );
  assert.deepEqual(rulesOf(ruleset, 'c'), [
    'protocol=6 dport=1,2 accept',
    'protocol=17 dport=1 jump({line 5})',
    'return',
  ]);
  assert.deepEqual(rulesOf(ruleset, '{line 5}'), ['drop']);
  const depth = 50 * LIMITS.ruleNesting;
  const deep = read(table('ip t', chain('c', 'jump {\n'.repeat(depth), '}\n'.repeat(depth))));
  assert.equal(deep.tables[0].chains.size, LIMITS.ruleNesting);
  assert.match(deep.skipped.join(), /^\d+: chains are nested more than 64 deep$/);
});

test('knows when a dump shows only part of a table', () => {
  const text = table('ip t', chain('a', 'drop'), chain('b', 'drop'));
  assert.deepEqual(outline(read(text)), ['t/4 a b']);
  assert.deepEqual(outline(read(text.slice(0, -4))), ['t/4… a b…']);
  assert.deepEqual(outline(read(text.replace('drop', '...'))), ['t/4… a… b']);
  assert.deepEqual(outline(read(`$ nft list chains\n${text}`)), ['t/4… a… b…']);
  assert.deepEqual(outline(read(table('ip t', chain('a')), table('ip t', chain('b')))), ['t/4… a b']);
  assert.deepEqual(outline(read(chain('a', 'drop'))), ['unnamed/4,6… a']);
});

test('says what it does not walk', () => {
  const ingress = chain('i', 'type filter hook ingress device "eth0" priority filter; policy accept;', 'drop');
  const {tables, skipped} = read(
    [
      table('bridge b', hooked('x', 'drop'), hooked('y', 'drop')),
      table('arp a', hooked('x')),
      table('inet i', ingress),
      table('ip d', 'flags dormant', hooked('x', 'drop')),
    ].join('\n'),
  );
  assert.deepEqual(
    tables.flatMap(each => each.baseChains),
    [],
  );
  assert.deepEqual(skipped, [
    '1: tables of the bridge family are not walked, but may drop packets',
    '18: chains on this hook are not walked',
  ]);
});

test('refuses JSON and scripts with the cure', () => {
  for (const text of ['{"nftables": [{"metainfo": {}}]}', '{\n  "nftables": [', 'add table ip kube-proxy']) {
    assert.match(read(text).skipped.join(), /^\d: [^:]*; save the output of `nft list ruleset`$/);
  }
});

test('cites a table of iptables-nft from iptables, but keeps a legacy table beside it', () => {
  const nft = table('ip filter', hooked('INPUT', 'xt match set jump X'), chain('X', 'drop'));
  const saved = tool => `$ ${tool}\n*filter\n:INPUT ACCEPT [0:0]\n:X - [0:0]\n-A INPUT -j X\nCOMMIT`;
  const backends = (...dumps) => read(...dumps).tables.map(each => each.backend);
  assert.deepEqual(backends(nft, saved('iptables-nft-save')), ['iptables-nft']);
  assert.deepEqual(backends(nft, saved('iptables-save')), ['iptables']);
  assert.deepEqual(backends(nft, saved('iptables-legacy-save')), ['iptables-legacy', 'nftables']);
  assert.match(read(nft).tables[0].caveat, /iptables-save is exact/);
  const mixed = read(nft, '$ iptables -S INPUT\n-P INPUT ACCEPT\n-A INPUT -j X');
  assert.deepEqual([rulesOf(mixed, 'INPUT'), rulesOf(mixed, 'X')], [['jump(X)'], ['drop']]);
});
