import assert from 'node:assert/strict';
import {execFileSync} from 'node:child_process';
import {writeFileSync} from 'node:fs';
import {test} from 'node:test';
import {PcapngWriter} from '../../src/capture/pcapng-writer.ts';
import {needs} from '../capture/read.js';
import {TOUR} from '../input/folder.js';
import {answer, enterWithState, hopline} from './command.js';

const wayOf = packet => packet?.hops.map(({node, interface: device, src, dst}) => [node, device, src, dst]);

/** All but what names the files. */
const essence = ({connections}) =>
  connections.map(({client, target, seenAs, server, outcome, packetCount, request, reply, translations, findings}) => ({
    ends: [client, target, seenAs, server, outcome, packetCount],
    ways: [wayOf(request), wayOf(reply)],
    translations: translations.map(({kind, node, from, to, rule}) => [kind, node, from, to, rule?.line]),
    findings: findings.map(({code, node}) => [code, node]),
  }));

function tshark(...fields) {
  const args = ['-n', '-r', 'merged.pcapng', '-T', 'fields', ...fields.flatMap(field => ['-e', field])];
  const lines = execFileSync('tshark', args, {encoding: 'utf8', stdio: ['ignore', 'pipe', 'ignore']}).split('\n');
  return lines.slice(0, -1).map(line => line.split('\t'));
}

test('the merged capture reads back to the same answer, with every frame and one clock', () => {
  enterWithState();
  const before = answer('explain', TOUR, '--pcapng', 'merged.pcapng');
  const after = answer('explain', 'merged.pcapng', 'state');
  assert.ok(before.connections.length > 20);
  assert.deepEqual(essence(after), essence(before));
  assert.equal(answer('flows', 'merged.pcapng').packets, answer('flows', TOUR).packets);
  assert.ok(before.clocks.some(({offsetMs}) => Math.abs(offsetMs) > 10));
  assert.ok(after.clocks.every(({offsetMs}) => Math.abs(offsetMs) < 0.5));
});

test('tshark shows one filtered connection with its interfaces, hops and translation', needs('tshark'), () => {
  enterWithState();
  const {connections} = answer('explain', TOUR, '--filter', 'port 55126', '--packets', '--pcapng', 'merged.pcapng');
  const frames = tshark('frame.interface_name', 'frame.comment', 'frame.time_delta');
  assert.equal(frames.length, connections[0].packets.flatMap(({hops}) => hops).length);
  assert.ok(frames.every(([, , delta]) => Number(delta) >= 0));
  for (const [name, comment] of frames) {
    assert.match(comment, /^connection 1: tcp 172.30.22.3:55126 > 10.254.0.84:80, answered; to the \w+, hop \d of 8: /);
    assert.ok(comment.includes(`: ${name} `), comment);
  }
  assert.equal(frames[2][0], 'master/flannel.1');
  assert.match(frames[2][1], /; DNAT 10.254.0.84:80 to 172.30.78.4:8080 on master \(.*master\/ipvsadm.txt:35\)$/);
  assert.ok(frames.some(([, comment]) => comment.includes('DNAT undone 172.30.78.4:8080 to 10.254.0.84:80')));
});

test("a capture's filter and drops are carried over, and so is an interface that saw nothing", () => {
  enterWithState();
  const chunks = [];
  const writer = new PcapngWriter(chunk => chunks.push(chunk));
  writer.addDrops(writer.declare('slave/wlo1', 1, 'port 53'), 7);
  writer.flush();
  writeFileSync('quiet.pcapng', Buffer.concat(chunks));
  answer('explain', `master=${TOUR}/master/wlo1.pcap`, 'quiet.pcapng', '--pcapng', 'merged.pcapng');
  const {stdout} = hopline('flows', 'merged.pcapng');
  assert.match(stdout, /^interfaces .*slave\/wlo1 \(0\)/m);
  assert.match(stdout, /^filter +port 53$/m);
  assert.match(stdout, /^dropped +7 packets/m);
});
