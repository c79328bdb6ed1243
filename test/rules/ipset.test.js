import assert from 'node:assert/strict';
import {test} from 'node:test';
import {briefKey, pairsOf, read} from './read.js';

const setOf = (header, ...members) =>
  read([`create S ${header}`, ...members.map(member => `add S ${member}`)].join('\n')).ipsets.get('S');

const MEMBERS = `
  hash:ip => 10.0.0.1 timeout 5 packets 1 bytes 60 comment "a b" => 10.0.0.1
  hash:ip netmask 24 => 10.0.0.0 => 10.0.0.0-10.0.0.255
  hash:net family inet6 => fd00::/127 => fd00::-fd00::1
  hash:ip,port => 10.0.0.1,sctp:80 => 10.0.0.1.132.80
  hash:ip,port => 10.0.0.1,icmp:port-unreachable => 10.0.0.1.1.771
  hash:ip,port,ip => 10.0.0.1,udp:53,10.0.0.2 => 10.0.0.1.17.53.10.0.0.2
  hash:net,port,net => 10.0.0.0/31,tcp:1,10.0.0.2 => 10.0.0.0-10.0.0.1.6.1.10.0.0.2
  hash:net,net => 10.0.0.1,10.0.0.2/31 => 10.0.0.1.10.0.0.2-10.0.0.3
  hash:net,iface => 10.0.0.1,eth wildcard => 10.0.0.1.eth*
  hash:ip,mark => 10.0.0.1,0x00000010 => 10.0.0.1.16
  hash:mac => 02:00:00:00:00:AB => 02:00:00:00:00:ab
  bitmap:ip,mac range 10.0.0.0-10.0.0.9 => 10.0.0.1 => 10.0.0.1.*
  bitmap:port range 0-65535 => 30080 => 30080`;

for (const [header, member, expected] of pairsOf(MEMBERS)) {
  test(`${header}: ${member}`, () => assert.equal(briefKey(setOf(header, member).entries[0].key), expected));
}

test('lets the narrowest network decide, nomatch included', () => {
  const set = setOf(
    'hash:net',
    '10.0.0.0/8 comment "nomatch"',
    '10.1.1.0/24',
    '10.1.0.0/16 nomatch',
    '10.1.1.1 nomatch',
  );
  const lines = ['10.2.0.1', '10.1.0.1', '10.1.1.2', '10.1.1.1', '11.0.0.1'].map(
    address => set.find([address])?.place.line,
  );
  assert.deepEqual(lines, [2, undefined, 3, undefined, undefined]);
});

test('does not try a wider network of a hash:net,iface when a narrower one has another interface', () => {
  const set = setOf('hash:net,iface', '10.0.0.0/8,eth0', '10.0.0.1,eth1');
  assert.equal(set.find(['10.0.0.1', 'eth0']), undefined);
  assert.ok(set.find(['10.0.0.2', 'eth0']));
});

test('masks the mark of a hash:ip,mark', () => {
  assert.ok(setOf('hash:ip,mark markmask 0x000000f0', '10.0.0.1,0x00000010').find(['10.0.0.1', 0x11]));
});

test('finds the members of a list:set, which is partial if one is not shown', () => {
  const dump = 'create L list:set size 8\nadd L A\ncreate A hash:net\nadd A 10.0.0.0/8';
  const whole = read(dump).ipsets.get('L');
  assert.deepEqual([whole.find(['10.0.0.1']).place.line, whole.partial], [4, false]);
  assert.ok(read(`${dump}\nadd L B`).ipsets.get('L').partial);
});

const listing = (count, members) => `
  Name: S
  Type: hash:ip
  Revision: 4
  Header: family inet hashsize 1024 maxelem 65536
  Size in memory: 200
  References: 1${count === undefined ? '' : `\nNumber of entries: ${count}`}
  ${members}`;

test('knows when a set may have more members than it shows', () => {
  const isPartial = text => read(text).ipsets.get('S').partial;
  const whole = [listing(1, 'Members:\n10.0.0.1'), listing(undefined, 'Members:\n10.0.0.1'), listing(0, '')];
  const partial = [
    listing(2, 'Members:\n10.0.0.1'),
    listing(undefined, 'Members:\n10.0.0.1\n...'),
    listing(1, ''),
    'create S hash:ip timeout 60',
    'add S 10.0.0.1,tcp:80',
    '$ ipset save | grep -v x\ncreate S hash:ip',
  ];
  assert.deepEqual([whole.filter(isPartial), partial.filter(isPartial)], [[], partial]);
});

test('locates a member that it cannot read, and keeps the others', () => {
  const {ipsets, skipped} = read('create S hash:ip\nadd S 10.X.X.1\nadd S 10.0.0.1');
  assert.deepEqual([ipsets.get('S').entries.length, ipsets.get('S').partial], [1, true]);
  assert.match(skipped[0], /^2: "10.X.X.1" is not an address/);
});
