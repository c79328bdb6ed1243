import assert from 'node:assert/strict';
import {execFileSync} from 'node:child_process';
import {writeFileSync} from 'node:fs';
import {test} from 'node:test';
import {PcapngWriter} from '../../src/capture/pcapng-writer.ts';
import {needs} from '../capture/read.js';
import {ACK, MS, Network, WEB, way} from '../correlate/network.js';
import {enter, ROOT, TOUR} from '../input/folder.js';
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

/** Of each frame: its interface, whether tshark calls it a retransmission or a needless one, and its comment. */
function exported(path, ...flags) {
  const {stderr} = hopline('explain', path, '--pcapng', 'merged.pcapng', '--force', ...flags);
  const rows = tshark(
    'frame.interface_name',
    'tcp.analysis.retransmission',
    'tcp.analysis.spurious_retransmission',
    'frame.comment',
  );
  const frames = rows.map(([at, again, needless, comment]) => ({at, again, needless, comment}));
  return {stderr, frames, lost: frames.filter(({comment}) => comment.includes('LOST'))};
}

test('comments name the lost frames, and with --one-copy only real retransmissions are left', needs('tshark'), () => {
  enter({});
  const whole = exported(`${ROOT}test/fixtures/four-drops.tar.gz`);
  assert.match(whole.stderr, /--one-copy writes each packet once/);
  assert.ok(whole.frames.filter(({again}) => again).length > 1000);
  assert.deepEqual(
    whole.lost.map(({at, comment}) => `${at} ${comment.split(';')[0]}`),
    Array(4).fill('n2/flannel.1 LOST in n2, between flannel.1 and cni0'),
  );

  const {stderr, frames, lost} = exported(`${ROOT}test/fixtures/four-drops.tar.gz`, '--one-copy');
  assert.doesNotMatch(stderr, /--one-copy/);
  assert.deepEqual([frames.length, lost.length], [216 + 208, 4]);
  // Three of the drops were data, and each held up an acknowledgement, so that the server sent its own again.
  assert.deepEqual(
    frames
      .filter(({again}) => again)
      .map(({needless, comment}) => `${!!needless} ${comment.split(';')[0]}`)
      .sort(),
    [...Array(3).fill('false sent again'), ...Array(3).fill('true sent again needlessly')],
  );
});

test('--one-copy keeps a connection whole where both ends lose packets on either side of NAT', needs('tshark'), () => {
  const network = new Network();
  const flow = network
    .flow(way({...WEB, tunnel: true}))
    .open()
    .talk();
  for (const from of ['server', 'server', 'server', 'client']) {
    flow.segment(from, ACK, 100, {reach: 3});
    network.now += 200 * MS;
    flow.segment(from, ACK, 100);
    flow.talk();
  }
  flow.close();
  enter(network.files());
  const {frames, lost} = exported('.', '--one-copy');
  assert.deepEqual([frames.length, lost.length], [flow.packets.length, 4]);
  assert.equal(frames.filter(({again}) => again).length, 4);
  assert.deepEqual([...new Set(tshark('tcp.stream').flat())], ['0']);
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
