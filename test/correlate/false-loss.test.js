// What looks like loss and is none, and losses whose number the captures hide.
import assert from 'node:assert/strict';
import {test} from 'node:test';
import {ACK, cooked, explain, MS, Network, PSH, RST, SECOND, SYN, WEB, WEB6, way} from './network.js';

const TAPS = way(WEB);

const lossesOf = ({losses = []}) =>
  losses.map(({by, packets, approximate, after, before}) =>
    [by, `${approximate ? '~' : ''}${packets}`, after.node, before?.node ?? 'beyond'].join(' '),
  );

async function only(network) {
  const {connections} = await explain(network.files());
  assert.equal(connections.length, 1);
  return connections[0];
}

/** Three segments pass every point, and later do so again. Returns their first number and the time of the first. */
function sendTwice(flow) {
  const {seq} = flow.client;
  for (let count = 0; count < 3; count++) flow.segment('client', ACK, 100);
  const {tick} = flow.client;
  flow.network.now += 30 * MS;
  for (const at of [0, 100, 200]) flow.segment('client', ACK, 100, {seq: seq + at});
  return {seq, tick};
}

for (const when of ['after', 'with']) {
  test(`one D-SACK ${when} the first acknowledgement withdraws all the repeats that it covers, and none that filled a gap`, async () => {
    for (const [arrived, losses] of [
      [3, []],
      [2, ['client 1 b beyond']],
    ]) {
      const network = new Network();
      const flow = network.flow(TAPS, {ticks: false}).open().talk();
      const {seq} = sendTwice(flow);
      if (when === 'after') flow.segment('server', ACK, 0, {ack: seq + 100 * arrived});
      flow.segment('server', ACK, 0, {sack: [seq, seq + 100 * arrived]});
      flow.talk().close();
      const connection = await only(network);
      assert.deepEqual([lossesOf(connection), connection.irregular.client.needless], [losses, arrived]);
    }
  });
}

test('an acknowledgement that echoes the first sending shows no loss, and one that echoes the repeat does', async () => {
  for (const echoesFirst of [true, false]) {
    const network = new Network();
    const flow = network.flow(TAPS).open().talk();
    const {tick} = sendTwice(flow);
    flow.segment('server', ACK, 0, echoesFirst ? {ticks: [flow.server.tick + 30, tick]} : {});
    flow.talk().close();
    assert.deepEqual(lossesOf(await only(network)), echoesFirst ? [] : ['client 3 b beyond']);
  }
});

test("a SYN that is met with an old connection's ACK arrived, but the next may be lost", async () => {
  for (const isNextLost of [false, true]) {
    const network = new Network();
    const flow = network.flow(TAPS);
    flow.segment('client', SYN, 0, {reach: TAPS.length});
    const old = flow.client.seq - 5e8;
    flow.segment('server', ACK, 0, {seq: 77, ack: old});
    flow.segment('client', RST, 0, {seq: old});
    network.now += SECOND;
    if (isNextLost) flow.segment('client', SYN, 0, {reach: 2});
    network.now += SECOND;
    flow.open().talk().close();
    const connection = await only(network);
    assert.ok(connection.findings.some(({code}) => code === 'time-wait-clash'));
    assert.deepEqual(lossesOf(connection), isNextLost ? ['client 1 a b'] : []);
  }
});

test('a SYN whose answer the client did not take is not sent again needlessly', async () => {
  const network = new Network();
  const flow = network.flow(TAPS);
  const {seq} = flow.client;
  flow.segment('client', SYN);
  flow.segment('server', SYN | ACK, 0, {reach: 2});
  network.now += SECOND;
  flow.client.seq = seq;
  flow.open().talk().close();
  const connection = await only(network);
  const {resent, needless} = connection.irregular.client;
  assert.deepEqual([resent, needless, lossesOf(connection)], [1, 0, ['server 1 b a']]);
});

/** An open IPv6 connection at the start of a tick, on a way that takes a small part of one. */
function quickFlow(taps) {
  const network = new Network({wire: 20});
  const flow = network.flow(taps).open().talk();
  network.now = 10 * MS;
  return flow;
}

test('a capture that names no interfaces shows a loss that is mended within one tick', async () => {
  for (const [reach, losses] of [
    [2, ['client 1 a a']],
    [3, ['client 1 a b']],
    [4, ['client 1 b b']],
  ]) {
    const flow = quickFlow(cooked(way(WEB6)));
    flow.segment('client', PSH | ACK, 100, {reach});
    flow.network.now += 50;
    flow.segment('client', PSH | ACK, 100);
    flow.talk().close();
    assert.deepEqual(lossesOf(await only(flow.network)), losses);
  }
});

test('a frame that such a capture missed does not make every whole packet after it look like two', async () => {
  // Slow enough that the next device could be taken for a second sending.
  const slow = time => 3 * time;
  const network = new Network({wire: 20, clocks: {a: slow, b: slow}});
  const taps = cooked(way(WEB6));
  const flow = network.flow(taps);
  flow.segment('client', SYN, 0, {taps: taps.slice(1)});
  flow.segment('server', SYN | ACK);
  flow.segment('client', ACK);
  flow.talk(3).close();
  const {losses = [], irregular} = await only(network);
  assert.deepEqual([losses, irregular?.client?.resent ?? 0], [[], 0]);
});

test('one byte that is sent again before it is acknowledged is no keepalive', async () => {
  const network = new Network();
  const flow = network.flow(TAPS).open().talk();
  const {seq} = flow.client;
  flow.segment('client', PSH | ACK, 1);
  network.now += 30 * MS;
  flow.segment('client', PSH | ACK, 1, {seq});
  flow.segment('server', ACK, 0, {sack: [seq, seq + 1]});
  network.now += 10 * SECOND;
  flow.segment('client', ACK, 1, {seq});
  flow.segment('server', ACK);
  flow.close();
  const connection = await only(network);
  const {resent, needless} = connection.irregular.client;
  assert.deepEqual([resent, needless, lossesOf(connection)], [1, 1, []]);
});

test('duplicate ACKs that such a capture joins make no longer way, which the others would stop short of', async () => {
  const flow = quickFlow(cooked(way(WEB6)));
  flow.segment('client', ACK);
  flow.segment('client', ACK);
  flow.network.now += 10 * MS;
  flow.segment('client', PSH | ACK, 100, {reach: 6});
  flow.network.now += 200 * MS;
  flow.talk(3).close();
  assert.deepEqual(lossesOf(await only(flow.network)), ['client 1 b beyond']);
});

test('duplicate ACKs that wait in a long queue inside a node are not lost there', async () => {
  const taps = cooked(way({...WEB, tunnel: true}));
  const network = new Network({wire: 20});
  const flow = network.flow(taps).open().talk();
  const queued = Array.from({length: 40}, () => flow.segment('client', ACK, 0, {reach: 5}));
  for (const packet of queued) network.carry(packet, taps.slice(5));
  flow.talk().close();
  assert.deepEqual(lossesOf(await only(network)), []);
});

test('where a repeat cannot be told from a copy, the count is approximate', async () => {
  const flow = quickFlow(way(WEB6));
  for (const pause of [50, 200 * MS]) {
    flow.segment('client', PSH | ACK, 100, {reach: 4});
    flow.network.now += pause;
    flow.segment('client', PSH | ACK, 100);
    flow.segment('server', ACK);
  }
  flow.close();
  assert.deepEqual(lossesOf(await only(flow.network)), ['client ~1 b beyond']);
});

test('a needless repeat that stops short may be one more loss, before or after the acknowledgement', async () => {
  for (const isAcknowledged of [true, false]) {
    for (const [reach, expected] of [
      [TAPS.length, 'client 1 a b'],
      [2, 'client ~1 a b'],
    ]) {
      const network = new Network();
      const flow = network.flow(TAPS).open().talk();
      flow.segment('client', ACK, 100, {reach: 2});
      network.now += 200 * MS;
      flow.segment('client', ACK, 100);
      flow.segment('server', ACK);
      const {seq} = flow.segment('client', ACK, 100);
      const {tick} = flow.client;
      if (isAcknowledged) flow.segment('server', ACK);
      network.now += 30 * MS;
      flow.segment('client', ACK, 100, {seq, reach});
      if (!isAcknowledged) flow.segment('server', ACK, 0, {ticks: [flow.server.tick + 30, tick]});
      flow.talk().close();
      assert.deepEqual(lossesOf(await only(network)), [expected], `acknowledged: ${isAcknowledged}`);
    }
  }
});

test('a piece of a large segment that is joined with its repeat is lost once, where it stopped', async () => {
  const taps = way(WEB6);
  const flow = quickFlow(taps);
  const {network} = flow;
  const whole = flow.segment('client', ACK, 300, {taps: taps.slice(0, 2)});
  const piece = at => ({...whole, seq: whole.seq + at, payload: 'x'.repeat(100)});
  for (const at of [0, 100, 200]) network.carry(piece(at), taps.slice(2, at === 100 ? 3 : 4));
  network.carry(piece(100), taps);
  flow.segment('server', ACK);
  flow.talk().close();
  assert.deepEqual(lossesOf(await only(network)), ['client 1 b b']);
});
