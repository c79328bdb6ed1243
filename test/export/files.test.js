import assert from 'node:assert/strict';
import {existsSync, readFileSync, statSync} from 'node:fs';
import {test} from 'node:test';
import {enter, TOUR, tour} from '../input/folder.js';
import {hopline} from './command.js';

for (const flag of ['--html', '--pcapng']) {
  test(`${flag} overwrites only with --force, and only the owner can read what it writes`, () => {
    enter({out: 'mine'});
    const refused = hopline('explain', TOUR, flag, 'out');
    assert.deepEqual([refused.status, refused.stderr], [2, 'hopline: out exists; --force overwrites it\n']);
    assert.equal(readFileSync('out', 'utf8'), 'mine');
    assert.equal(hopline('explain', TOUR, flag, 'out', '--force').status, 0);
    assert.ok(statSync('out').size > 10_000);
    assert.equal(statSync('out').mode & 0o777, 0o600);
  });
}

test('not even --force overwrites a capture that is being read', () => {
  enter({'wlo1.pcap': tour('master/wlo1.pcap')});
  const {status, stderr} = hopline('explain', '.', '--pcapng', './wlo1.pcap', '--force');
  assert.equal(status, 2);
  assert.match(stderr, /is one of the captures being read/);
  assert.deepEqual(readFileSync('wlo1.pcap'), tour('master/wlo1.pcap'));
});

test('text has no bytes to merge, and the message says so', () => {
  const text = '09:00:01.000000 IP 10.0.0.1 > 10.0.0.2: ICMP echo request, id 7, seq 1, length 64\n';
  enter({'a/eth0.txt': text, 'b/wlo1.pcap': tour('master/wlo1.pcap')});
  const alone = hopline('explain', 'a', '--pcapng', 'out');
  assert.deepEqual([alone.status, existsSync('out')], [2, false]);
  assert.match(alone.stderr, /capture with tcpdump -w/);
  const mixed = hopline('explain', '.', '--pcapng', 'out');
  assert.deepEqual([mixed.status, existsSync('out')], [0, true]);
  assert.match(mixed.stderr, /a\/eth0.txt is left out of out/);
});
