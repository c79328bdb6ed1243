// Loss on a simulated path, where the truth about each packet is known.
import assert from 'node:assert/strict';
import {test} from 'node:test';
import fc from 'fast-check';
import {join, u16, u32} from '../packet/build.js';
import {ACK, DNS, explain, FIN, MS, Network, PSH, SECOND, WEB, WEB6, way} from './network.js';

const TAPS = way({...WEB, tunnel: true});
const PINGS = way({client: '10.244.1.5', target: '10.244.2.7', tunnel: true});

const nameOf = point => point && `${point.node}/${point.interface}`;
const lossesOf = ({losses = []}) =>
  losses.map(({by, packets, after, before}) => `${by} ${packets} ${nameOf(after)} ${nameOf(before)}`).sort();
const findingsOf = ({findings}) => findings.map(({code, severity, node}) => `${code} ${severity} ${node}`);

async function only(network) {
  const {connections} = await explain(network.files());
  assert.equal(connections.length, 1);
  return connections[0];
}

/** A segment that passes only so many taps, and is sent again after a timeout. */
function lose(flow, from, reach, size = 100) {
  flow.segment(from, PSH | ACK, size, {reach});
  flow.network.now += 200 * MS;
  flow.segment(from, PSH | ACK, size);
  flow.segment(from === 'client' ? 'server' : 'client', ACK);
}

test('each lost segment is counted at its place, whatever the clocks, and with or without IP IDs', async () => {
  const place = fc.record({from: fc.constantFrom('client', 'server'), reach: fc.integer({min: 1, max: TAPS.length})});
  const setting = fc.record({
    ends: fc.constantFrom(WEB, WEB6),
    ticks: fc.boolean(),
    ahead: fc.integer({min: -9e6, max: 9e6}),
  });
  const property = fc.asyncProperty(
    fc.array(place, {minLength: 1, maxLength: 6}),
    setting,
    async (places, {ends, ticks, ahead}) => {
      const network = new Network({clocks: {b: ahead}});
      const flow = network
        .flow(way({...ends, tunnel: true}), {ticks})
        .open()
        .talk(2);
      const expected = new Map();
      for (const {from, reach} of places) {
        lose(flow, from, reach);
        flow.talk();
        const where = `${flow[from].taps[reach - 1].at} ${flow[from].taps[reach]?.at ?? null}`;
        expected.set(`${from}|${where}`, (expected.get(`${from}|${where}`) ?? 0) + 1);
      }
      flow.close();
      const connection = await only(network);
      assert.deepEqual(
        lossesOf(connection),
        [...expected].map(([key, count]) => key.replace('|', ` ${count} `)).sort(),
      );
      const waited = connection.losses.reduce((sum, {waitedMs}) => sum + waitedMs, 0);
      assert.equal(Math.round(waited / 200), places.length);
      assert.equal(connection.outcome, 'answered');
    },
  );
  await fc.assert(property, {seed: 13, numRuns: 60});
});

test('a frame that a capture missed is no loss, wherever it is', async () => {
  for (const from of ['client', 'server']) {
    for (const missing of [...TAPS.keys(), 'all']) {
      const network = new Network();
      const flow = network.flow(TAPS).open().talk(4);
      flow.segment(from, PSH | ACK, 50, {
        taps: flow[from].taps.filter((_, index) => missing !== 'all' && index !== missing),
      });
      flow.talk(4).close();
      const connection = await only(network);
      assert.deepEqual([lossesOf(connection), findingsOf(connection)], [[], []], `${from} ${missing}`);
      assert.equal(connection.irregular[from].missedByCapture, 1, `${from} ${missing}`);
    }
  }
});

test('data that fills a gap was lost before the first point if it is newer, and overtaken if it is older', async () => {
  for (const isLost of [true, false]) {
    const network = new Network();
    const flow = network.flow(TAPS.slice(-1)).open().talk(2);
    const {seq, id} = flow.client;
    flow.segment('client', ACK, 100, {taps: []});
    flow.segment('client', ACK, 100);
    if (isLost) network.now += 200 * MS;
    flow.segment('client', ACK, 100, isLost ? {seq} : {seq, id});
    flow.talk().close();
    const connection = await only(network);
    assert.deepEqual(lossesOf(connection), isLost ? ['client 1 null b/veth9'] : []);
    assert.equal(connection.irregular.client.reordered, isLost ? 0 : 1);
  }
});

test('data that is sent again after its acknowledgement arrived is needless, and a copy is a duplicate', async () => {
  const network = new Network();
  const flow = network.flow(TAPS).open().talk(2);
  const {seq} = flow.client;
  flow.segment('client', ACK, 100);
  flow.segment('server', ACK);
  network.now += 50 * MS;
  flow.segment('client', ACK, 100, {seq});
  flow.segment('client', ACK, 100, {taps: [...TAPS, ...TAPS.slice(3)]});
  flow.talk().close();
  const connection = await only(network);
  assert.deepEqual(connection.irregular.client, {
    resent: 1,
    needless: 1,
    reordered: 0,
    duplicated: 1,
    missedByCapture: 0,
  });
  assert.deepEqual([lossesOf(connection), findingsOf(connection)], [[], []]);
});

test('when the acknowledgement is what was lost, it is placed and the data is not', async () => {
  const network = new Network();
  const flow = network.flow(TAPS).open().talk(2);
  const {seq} = flow.client;
  flow.segment('client', ACK, 100);
  flow.segment('server', ACK, 0, {reach: 3});
  network.now += 200 * MS;
  flow.segment('client', ACK, 100, {seq});
  flow.segment('server', ACK);
  flow.talk().close();
  const connection = await only(network);
  assert.deepEqual(lossesOf(connection), ['server 1 b/eth0 a/eth0']);
  assert.deepEqual(findingsOf(connection), ['packet-loss fault null']);
});

test('a keep-alive is no retransmission', async () => {
  const network = new Network();
  const flow = network.flow(TAPS).open().talk();
  for (const size of [0, 1, 1]) {
    network.now += 15 * SECOND;
    flow.segment('client', ACK, size, {seq: flow.client.seq - 1});
    flow.segment('server', ACK);
  }
  const connection = await only(network);
  assert.deepEqual([connection.irregular, findingsOf(connection)], [undefined, []]);
});

test('one quickly mended loss in a long transfer is a note', async () => {
  const network = new Network();
  const flow = network.flow(TAPS).open().talk(60);
  flow.segment('client', ACK, 100, {reach: 3});
  network.now += 2 * MS;
  flow.segment('client', ACK, 100);
  flow.talk().close();
  assert.deepEqual(findingsOf(await only(network)), ['packet-loss note null']);
});

/** Ten pings, of which `change` says how far some requests and replies get. */
function pings(change, options, taps = PINGS) {
  const network = new Network(options);
  const flow = network.flow(taps);
  for (let seq = 1; seq <= 10; seq++) {
    const {request, reply} = change(seq) ?? {};
    const echo = {protocol: 'echo', identifier: 7, seq, payload: `stamp ${seq} of ten`};
    flow.send('client', {...echo, answer: 0}, {reach: request});
    if (request === undefined) flow.send('server', {...echo, answer: 1}, {reach: reply});
    network.now += SECOND;
  }
  return only(network);
}

test('lost pings are counted in their direction, the first one too', async () => {
  const connection = await pings(seq => ([1, 5].includes(seq) ? {request: 5} : seq === 7 ? {reply: 3} : undefined));
  assert.deepEqual(lossesOf(connection), ['client 2 b/flannel.1 b/veth9', 'server 1 b/eth0 a/eth0']);
  assert.deepEqual(findingsOf(connection), ['packet-loss fault b']);
});

test('one point shows that pings went unanswered, and not where', async () => {
  const connection = await pings(seq => seq % 3 === 0 && {request: 1}, {}, PINGS.slice(0, 1));
  assert.deepEqual(lossesOf(connection), ['client 3 a/veth1 null']);
  assert.match(connection.findings[0].message, /3 of the client's 10 packets got no answer/);
});

test('a capture that starts late or stops early loses nothing', async () => {
  for (const node of ['a', 'b']) {
    const sees = (at, time) => !at.startsWith(node) || (time > 2.5 * SECOND && time < 6.5 * SECOND);
    const connection = await pings(() => undefined, {sees});
    assert.deepEqual([connection.outcome, lossesOf(connection), findingsOf(connection)], ['answered', [], []], node);
  }
});

/** Forty datagrams one way, of which four miss the last point. With `isPatchy`, so does a segment that is acknowledged. */
async function stream(isPatchy) {
  const network = new Network();
  const flow = network.flow(TAPS);
  const beside = network.flow(TAPS).open().talk(3);
  beside.segment('client', ACK, 10, {taps: isPatchy ? TAPS.slice(0, -1) : TAPS});
  beside.talk(3);
  for (let count = 0; count < 40; count++) {
    flow.send(
      'client',
      {protocol: 'udp', payload: `metric number ${count}`},
      {reach: count % 10 === 5 ? -1 : undefined},
    );
    network.now += 10 * MS;
  }
  return (await explain(network.files())).connections.find(({protocol}) => protocol === 'udp');
}

test('datagrams that stop short are lost, unless that capture is seen to miss frames', async () => {
  assert.deepEqual(lossesOf(await stream(false)), ['client 4 b/flannel.1 b/veth9']);
  const patchy = await stream(true);
  assert.deepEqual([lossesOf(patchy), findingsOf(patchy)], [[], []]);
});

test('a query that is asked again was lost, unless both are answered', async () => {
  for (const isLost of [true, false]) {
    const network = new Network();
    const flow = network.flow(way(DNS));
    const payload = join(u16(77), 'a question');
    flow.send('client', {protocol: 'udp', payload}, {reach: isLost ? 2 : undefined});
    network.now += 2 * SECOND;
    flow.ask(payload);
    if (!isLost) flow.send('server', {protocol: 'udp', payload: join(payload, 'answer')});
    const connection = await only(network);
    assert.deepEqual(lossesOf(connection), isLost ? ['client 1 a/eth0 b/eth0'] : []);
    if (isLost) assert.equal(Math.round(connection.losses[0].waitedMs), 2000);
  }
});

test('a stream has died only if its last losses outlast those that it survived', async () => {
  for (const [tail, outcome] of [
    [4, 'answered'],
    [20, 'stalled'],
  ]) {
    const network = new Network();
    const flow = network.flow(TAPS).ask();
    for (let count = 0; count < 40 + tail; count++) {
      const isLost = count >= 40 || count % 4 !== 3;
      flow.send('server', {protocol: 'udp', payload: `sample number ${count}`}, {reach: isLost ? 3 : undefined});
      network.now += 10 * MS;
    }
    network.flow(TAPS).open().close();
    const [connection] = (await explain(network.files())).connections;
    assert.deepEqual([connection.outcome, lossesOf(connection)], [outcome, [`server ${30 + tail} b/eth0 a/eth0`]]);
  }
});

test('a FIN that is probed for before its delayed acknowledgement was not lost', async () => {
  const network = new Network();
  const flow = network.flow(TAPS).open().talk();
  const {seq} = flow.client;
  flow.segment('client', FIN | ACK);
  network.now += 5 * MS;
  flow.segment('client', FIN | ACK, 0, {seq});
  flow.segment('server', ACK);
  const connection = await only(network);
  assert.deepEqual([lossesOf(connection), connection.irregular.client.needless], [[], 1]);
});

test('an ABORT that answers the INIT refuses the association', async () => {
  const network = new Network();
  const flow = network.flow(TAPS);
  flow.send('client', {protocol: 'sctp', tag: 0, chunk: 1, payload: 'sixteen bytes...'});
  flow.send('server', {protocol: 'sctp', tag: 9, chunk: 6, payload: ''});
  const {outcome, findings} = await only(network);
  assert.deepEqual([outcome, findings[0].code], ['refused', 'port-closed']);
});

test('a chunk of SCTP that is sent again is placed like a segment', async () => {
  const network = new Network();
  const flow = network.flow(TAPS);
  const data = (tsn, reach) =>
    flow.send('client', {protocol: 'sctp', tag: 5, chunk: 0, payload: join(u32(tsn), 'stream, kind')}, {reach});
  const sack = tsn => flow.send('server', {protocol: 'sctp', tag: 6, chunk: 3, payload: join(u32(tsn), 'no gaps.')});
  data(100);
  sack(100);
  data(101, 5);
  network.now += SECOND;
  data(101);
  sack(101);
  assert.deepEqual(lossesOf(await only(network)), ['client 1 b/flannel.1 b/veth9']);
});

test('an echo that a bridge shows once more, joined from its fragments, is not a second one', async () => {
  const network = new Network();
  const flow = network.flow(PINGS.slice(0, 1));
  for (let seq = 1; seq <= 3; seq++) {
    const echo = {protocol: 'echo', identifier: 7, seq, id: seq, payload: 'x'.repeat(2000), answer: 0};
    flow.send('client', {...echo, fragment: [0, 1480]});
    flow.send('client', {...echo, fragment: [1480]});
    flow.send('client', echo, {taps: [{...PINGS[0], at: 'a/cni0'}]});
    flow.send('server', {...echo, answer: 1, id: 50 + seq});
    network.now += SECOND;
  }
  const connection = await only(network);
  assert.deepEqual([lossesOf(connection), findingsOf(connection)], [[], []]);
});

test('one short run of datagrams that a single capture lacks may be a gap in it', async () => {
  const network = new Network();
  const flow = network.flow(TAPS);
  for (let count = 0; count < 20; count++) {
    flow.send(
      'client',
      {protocol: 'udp', payload: `metric number ${count}`},
      {reach: count >> 2 === 2 ? -1 : undefined},
    );
    network.now += 10 * MS;
  }
  const connection = await only(network);
  assert.deepEqual([lossesOf(connection), findingsOf(connection)], [[], []]);
});

test('without IP IDs, two tries that are lost within one tick are two losses', async () => {
  const network = new Network();
  const flow = network.flow(way(WEB6)).open().talk();
  network.now = 10 * MS;
  flow.segment('client', PSH | ACK, 100, {reach: 2});
  lose(flow, 'client', 2);
  flow.close();
  assert.deepEqual(lossesOf(await only(network)), ['client 2 a/eth0 b/eth0']);
});

test('small segments that the receiving node merges are lost as one, and sent again as many', async () => {
  for (const ends of [WEB, WEB6]) {
    const network = new Network();
    const taps = way({...ends, tunnel: true});
    const flow = network.flow(taps).open().talk();
    const {seq} = flow.client;
    const burst = reach => {
      const [first] = [0, 100, 200].map(at =>
        flow.segment('client', ACK, 100, {seq: seq + at, taps: taps.slice(0, 3)}),
      );
      network.carry({...first, payload: 'x'.repeat(300)}, taps.slice(3, reach));
    };
    burst(4);
    network.now += 200 * MS;
    burst();
    flow.client.seq += 300;
    flow.segment('server', ACK);
    flow.talk().close();
    const connection = await only(network);
    assert.deepEqual(lossesOf(connection), ['client 1 b/eth0 b/flannel.1']);
    assert.equal(connection.irregular.client.resent, 3);
  }
});

test('beyond the last point a needless repeat may be lost unseen, so the count there is approximate', async () => {
  for (const repeats of [true, false]) {
    const network = new Network();
    const flow = network.flow(TAPS).open().talk();
    const {seq} = flow.client;
    lose(flow, 'client', TAPS.length);
    network.now += 5 * MS;
    if (repeats) flow.segment('client', PSH | ACK, 100, {seq});
    flow.talk().close();
    const [{packets, approximate = false}] = (await only(network)).losses;
    assert.deepEqual([packets, approximate], [1, repeats]);
  }
});
