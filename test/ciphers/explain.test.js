import assert from 'node:assert/strict';
import {test} from 'node:test';
import {runHopline} from '../support/hopline.js';
import {edited, explained, from, told, withFrames} from './cases.js';

const framesOf = ({encrypted}) => encrypted.flatMap(({frames}) => frames.map(({file, frame}) => `${file}#${frame}`));

/** Every record of node1's and node2's eth0 there is a data message of WireGuard, behind 42 bytes of headers. */
const asInitiation = record => {
  const message = Buffer.concat([record.subarray(0, 16 + 42 + 16), Buffer.alloc(148 - 16)]);
  message[16 + 42] = 1;
  for (const at of [8, 12]) message.writeUInt32LE(42 + 148, at);
  message.writeUInt16BE(28 + 148, 16 + 16);
  message.writeUInt16BE(8 + 148, 16 + 38);
  return message;
};
const HANDSHAKES = {eth0: pcap => withFrames(pcap, records => records.map(asInitiation))};
const NO_RULES = {'node2/(?:nft|iptables)': null};

for (const [name, port] of [
  ['wireguard.port-blocked', 34926],
  ['ipsec.esp-blocked', 56206],
]) {
  test(`${name}: the rule on the outer packet is the cause, and the carrier is no connection`, async () => {
    const connections = await explained(edited(name));
    const lost = from(connections, port);
    assert.deepEqual(
      connections.map(({protocol}) => protocol),
      ['tcp', 'tcp'],
    );
    assert.deepEqual(told(lost), ['shown rule-drop node2']);
    assert.deepEqual(lost.findings[0].evidence[0], {file: 'node2/iptables-save.txt', line: 6});
    assert.deepEqual(framesOf(lost.request), ['node1/eth0.pcap#1', 'node2/eth0.pcap#1']);
    assert.ok(lost.request.hops.every(hop => hop.interface !== 'eth0'));
  });

  test(`${name}: without the cipher's dumps the frames lead there, and the dump is asked for`, async () => {
    const lost = from(await explained(edited(name, {'wg-show|xfrm': null})), port);
    assert.deepEqual(told(lost), ['likely rule-drop node2']);
    assert.match(lost.findings[0].message, /`(?:wg show|ip xfrm policy)` would tell/);
    assert.deepEqual(lost.translations, []);
  });

  test(`${name}: a frame that leaves and does not arrive is lost between the nodes`, async () => {
    const edits = {...NO_RULES, 'node2/eth0': pcap => withFrames(pcap, () => [])};
    const [finding] = from(await explained(edited(name, edits)), port).findings;
    assert.equal(finding.code, 'lost-between-nodes');
    assert.match(finding.fix, /(?:UDP port 51820|protocol 50\)) from 192.168.40.21 to 192.168.40.27/);
  });
}

test('a carrier with nothing seen inside it stays, with its fault', async () => {
  const connections = await explained(edited('wireguard.port-blocked', {'veth|cni0|wg0': null}));
  assert.deepEqual(connections.map(told), [['shown rule-drop node2']]);
});

test('a blocked handshake is the cause of a packet that never leaves', async () => {
  const lost = from(await explained(edited('wireguard.port-blocked', HANDSHAKES)), 34926);
  assert.deepEqual(told(lost), ['shown rule-drop node2']);
  assert.equal(lost.request.encrypted[0].awaitsHandshake, true);
});

test('a handshake that arrives and gets no response is told as that', async () => {
  const connections = await explained(edited('wireguard.port-blocked', {...HANDSHAKES, ...NO_RULES}));
  assert.deepEqual(connections.flatMap(told), ['likely wireguard-handshake node2']);
});

test('a gap in AllowedIPs is found on either side, with or without a capture on the device', async () => {
  for (const edits of [{}, {'wg0.pcap': null}]) {
    const connections = await explained(edited('wireguard.allowed-ips', edits));
    for (const port of [41812, 50576]) {
      assert.deepEqual(told(from(connections, port)), ['shown wireguard-allowed-ips node2']);
      assert.deepEqual(from(connections, port).findings[0].evidence[0], {file: 'node2/wg-show.txt', line: 8});
    }
  }
});

test('each packet is paired with a frame of its own, in the order of the sequence numbers', async () => {
  const connections = await explained(edited('ipsec.policy-match'), {packets: true});
  assert.deepEqual(connections.flatMap(told), []);
  const packets = connections.flatMap(({packets}) => packets);
  const paired = packets.flatMap(framesOf);
  assert.equal(new Set(paired).size, paired.length);
  assert.ok(paired.length > packets.length, `${paired.length} frames for ${packets.length} packets`);
  // The kernel shows each decrypted packet right behind its ESP frame.
  for (const {hops, encrypted} of packets) {
    const [{frames, before}] = encrypted;
    const arrived = frames.find(({direction}) => direction === 'in');
    if (arrived) assert.equal(arrived.frame + 1, hops[before].frame);
  }
});

test('of two frames that fit, neither is named', async () => {
  const twin = record => Buffer.from(record).fill(7, 16 + 42 + 8, 16 + 42 + 16);
  const edits = {eth0: pcap => withFrames(pcap, records => records.flatMap(record => [record, twin(record)]))};
  const lost = from(await explained(edited('wireguard.port-blocked', edits)), 34926);
  assert.deepEqual(framesOf(lost.request), []);
  assert.deepEqual(told(lost), ['likely rule-drop node2']);
});

test('the timeline has the steps, and none for a packet that a masquerade sends in clear', () => {
  const timeline = port => runHopline(['explain', '.', '--filter', `port ${port}`]).stdout;
  return explained(edited('ipsec.masquerade')).then(() => {
    assert.match(timeline(35338), /encrypt +IPsec to 192.168.40.21 .*\n +node2 eth0 out, frame 1, 96 bytes\n +decrypt/);
    assert.match(timeline(59666), /ipsec-bypassed/);
    assert.doesNotMatch(timeline(59666), /^ +encrypt /m);
  });
});
