// Which packets are marked. That the marks add up to the counts is asserted of every simulated connection.
import assert from 'node:assert/strict';
import {test} from 'node:test';
import {hopline} from '../explain/hopline.js';
import {ACK, explain, MS, Network, PSH, SECOND, WEB, way} from './network.js';

const TAPS = way({...WEB, tunnel: true});

async function packetsOf(act, taps = TAPS, options = {}) {
  const network = new Network();
  act(network.flow(taps, options), network);
  return (await explain(network.files())).connections[0].packets;
}

const marksOf = packets =>
  packets.flatMap(({by, seq, lost = [], resent}) => [
    ...lost.map(({what, after}) => `${by} ${seq} lost ${what} after ${after?.interface}`),
    ...(resent ? [`${by} ${seq} ${resent}`] : []),
  ]);

test('numbers count from the SYN, also where they wrap', async () => {
  const packets = await packetsOf(flow => flow.open().talk(), TAPS, {seq: [2 ** 32 - 10, 7]});
  assert.deepEqual(
    packets.map(({seq, seqEnd, ack}) => [seq, seqEnd, ack].join()),
    ['0,,', '0,,1', '1,,1', '1,21,1', '1,101,21', '21,,101'],
  );
  assert.deepEqual([packets[5].rawSeq, packets[5].rawAck], [11, 108]);
});

test('in mid-connection they count from 1', async () => {
  const [first] = await packetsOf(flow => flow.talk());
  assert.deepEqual([first.seq, first.seqEnd, first.ack], [1, 21, 1]);
});

test('of several segments in flight, and of several tries, those that stopped short are marked', async () => {
  const packets = await packetsOf((flow, network) => {
    const {seq} = flow.open().talk().client;
    flow.segment('client', ACK, 100, {taps: TAPS.slice(0, 3)});
    flow.segment('client', ACK, 100);
    for (const reach of [5, undefined]) {
      network.now += 200 * MS;
      flow.segment('client', ACK, 100, {seq, reach});
    }
    flow.talk().close();
  });
  assert.deepEqual(marksOf(packets), [
    'client 21 lost itself after eth0',
    'client 21 lost itself after flannel.1',
    'client 21 resent',
    'client 21 resent',
  ]);
});

test('a packet that no point saw is told of by the one that replaces it', async () => {
  const packets = await packetsOf((flow, network) => {
    const {seq} = flow.open().talk().client;
    flow.segment('client', ACK, 100, {taps: []});
    flow.segment('client', ACK, 100);
    network.now += 200 * MS;
    flow.segment('client', PSH | ACK, 100, {seq});
    flow.talk().close();
  }, TAPS.slice(-1));
  assert.deepEqual(marksOf(packets), ['client 21 lost earlier after undefined', 'client 21 resent']);
});

test('a frame that a capture missed has no mark', async () => {
  const packets = await packetsOf(flow => {
    flow.open().talk(4);
    flow.segment('client', ACK, 50, {taps: TAPS.slice(0, -1)});
    flow.talk(4).close();
  });
  assert.deepEqual(marksOf(packets), []);
});

test('lost pings and replies are marked by their numbers', async () => {
  const packets = await packetsOf(
    (flow, network) => {
      for (let seq = 1; seq <= 10; seq++, network.now += SECOND) {
        const echo = {protocol: 'echo', identifier: 7, seq, payload: `stamp ${seq} of ten`};
        flow.send('client', {...echo, answer: 0}, {reach: seq === 4 ? 5 : undefined});
        if (seq !== 4) flow.send('server', {...echo, answer: 1}, {reach: seq === 7 ? 3 : undefined});
      }
    },
    way({client: '10.244.1.5', target: '10.244.2.7', tunnel: true}),
  );
  assert.deepEqual(marksOf(packets), ['client 4 lost itself after flannel.1', 'server 7 lost itself after eth0']);
});

test('--packets marks the four drops of a recording, and each try that a rule dropped', () => {
  const {stdout} = hopline(['explain', 'test/fixtures/four-drops.tar.gz', '--packets']);
  assert.equal(stdout.match(/^ +LOST +in n2, between flannel.1 and cni0$/gm).length, 4);
  assert.match(stdout, /^client +seq 4908:5000, .*\n( .*\n)+ +LOST .*\nclient +sent again: seq 4908:5000, ack 9239/m);
  const dropped = hopline(['explain', 'samples/policy-drop', '--packets', '--filter', 'fault']).stdout;
  const tries = dropped.split(/^(?=client )/m).slice(1);
  assert.ok(tries.length > 1 && tries.every(text => /SYN, seq 0[\s\S]*DROP +on \w+ by a rule/.test(text)), dropped);
});
