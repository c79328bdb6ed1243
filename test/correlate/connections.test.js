import assert from 'node:assert/strict';
import {test} from 'node:test';
import {Correlator} from '../../src/correlate/correlator.ts';
import {Merge} from '../../src/correlate/join/merge.ts';
import {gather} from '../input/folder.js';
import {
  ACK,
  back,
  cooked,
  DNS,
  FIN,
  healthy,
  MS,
  Network,
  PSH,
  RST,
  SECOND,
  SYN,
  verdicts,
  WEB,
  way,
} from './network.js';

test('a TCP port that is used again is a new connection, and late packets stay with the old', async () => {
  const network = new Network();
  const old = network.flow(way(WEB)).open().talk().close();
  // Linux takes its first sequence number from a clock, so the next one for the same ports is not far off.
  const next = network.flow(way(WEB), {seq: [old.client.seq + 200_000, old.server.seq + 65_537]}).open();
  old.segment('server', FIN | ACK, 0, {seq: old.server.seq - 1});
  old.segment('client', ACK);
  next.talk().close();
  network.flow(way(WEB)).open().talk().close();
  assert.deepEqual(verdicts(await network.recovered()), Array(3).fill(healthy(WEB)));
});

for (const distance of [4e7, 1e9]) {
  test(`a SYN that meets a TIME_WAIT socket ${distance} bytes behind is answered at its second try`, async () => {
    const network = new Network();
    const flow = network.flow(way(WEB));
    const stale = flow.client.seq - distance;
    flow.segment('client', SYN, 0, {seq: flow.client.seq});
    flow.segment('server', ACK, 0, {seq: 12345, ack: stale});
    flow.segment('client', RST, 0, {seq: stale});
    network.now += 12 * MS;
    const second = {...WEB, seenAs: '10.244.1.0:5678'};
    [flow.client.taps, flow.server.taps] = [way(second), back(way(second))];
    flow.open().talk().close();
    assert.deepEqual(verdicts(await network.recovered()), [healthy(second)]);
  });
}

test('a UDP port that is used again is a new connection after a long silence, or for another Service', async () => {
  const network = new Network();
  const other = {...DNS, target: '10.96.0.11:53'};
  const first = network.flow(way(DNS)).ask();
  network.now += 20 * SECOND;
  first.ask();
  network.now += 600 * SECOND;
  network.flow(way(DNS)).ask();
  network.now += 40 * SECOND;
  network.flow(way(other)).ask();
  assert.deepEqual(
    verdicts(await network.recovered()),
    [DNS, DNS, other].map(ends => healthy(ends)),
  );
});

test('on `any`, a call to a Service is not taken for the direct call that its bridge then shows', async () => {
  const network = new Network();
  const called = {...DNS, seenAs: DNS.client};
  const direct = {...called, target: DNS.server};
  network.flow(cooked(way(direct))).ask();
  network.now += 40 * SECOND;
  const [veth, bridge, ...onward] = cooked(way(called));
  network.flow([veth, {...bridge, dst: DNS.server}, ...onward]).ask();
  assert.deepEqual(verdicts(await network.recovered()), [healthy(direct), healthy(called)]);
});

test('a UDP port that is used again for one Service may be sent to another endpoint', async () => {
  const network = new Network();
  const other = {...DNS, server: '10.244.3.7:53', nodes: ['a', 'c']};
  network.flow(way(DNS)).ask();
  network.now += 40 * SECOND;
  network.flow(way(other)).ask();
  assert.deepEqual(verdicts(await network.recovered()), [healthy(DNS), healthy(other)]);
});

for (const protocol of ['TCP', 'UDP']) {
  test(`the same ${protocol} addresses and ports on two nodes are two connections`, async () => {
    const network = new Network();
    const ends = ['a', 'b', 'c'].map(node => ({client: '172.17.0.2:40000', target: '172.17.0.3:53', nodes: [node]}));
    const flows = ends.slice(0, 2).map(each => network.flow(way(each)));
    for (const step of protocol === 'TCP' ? ['open', 'talk', 'close'] : ['ask', 'ask']) {
      for (const flow of flows) flow[step]();
    }
    await network.recovered();
  });
}

for (const first of ['client', 'server']) {
  test(`captures that begin mid-connection with the ${first}'s packet`, async () => {
    const network = new Network({clocks: {b: -9 * SECOND}});
    const flow = network.flow(way({...WEB, tunnel: true}));
    flow.segment(first, PSH | ACK, 30);
    flow.talk(3).close();
    assert.deepEqual(verdicts(await network.recovered()), [healthy(WEB)]);
  });
}

test('captures that overlap only in part show no loss', async () => {
  const sees = (at, time) => (at.startsWith('a') ? time < 6 * SECOND : time > 4 * SECOND);
  const network = new Network({clocks: {b: 100 * SECOND}, sees});
  const long = network.flow(way(WEB)).open();
  for (let index = 0; index < 100; index++) {
    network.now = (index + 0.5) * 100 * MS;
    long.talk();
    network.flow(way({...DNS, client: `10.244.1.5:${41000 + index}`})).ask();
  }
  const {connections} = await network.recovered();
  assert.deepEqual(
    connections.filter(({outcome, findings}) => outcome !== 'answered' || findings.length > 0),
    [],
  );
});

test('any two points are enough', async () => {
  const taps = way({...WEB, tunnel: true});
  for (const [index, one] of taps.entries()) {
    for (const other of taps.slice(index + 1)) {
      const network = new Network({clocks: {b: -2 * SECOND}, sees: at => at === one.at || at === other.at});
      network.flow(taps).open().talk().close();
      const ends = {...WEB, client: one.src, target: one.dst};
      assert.deepEqual(verdicts(await network.recovered()), [healthy(ends)], `${one.at} and ${other.at}`);
    }
  }
});

test('a capture that drops frames shows no loss', async () => {
  let count = 0;
  const network = new Network({sees: () => ++count < 13 || count % 7 !== 0});
  network.flow(way(WEB)).open().talk(20).close();
  assert.deepEqual(verdicts(await network.recovered()), [healthy(WEB)]);
});

test('many more frames than the window holds', async () => {
  const network = new Network();
  for (let port = 40000; port < 40100; port++) {
    network.flow(way({...WEB, client: `10.244.1.5:${port}`, seenAs: `10.244.1.0:${port}`}));
  }
  for (const step of ['open', 'talk', 'close']) for (const flow of network.flows) flow[step]();
  const {captures, points} = await gather(network.files());
  const correlator = new Correlator(points, {capacity: 16, loose: false, severalClocks: true, keepsAll: () => false});
  const sources = captures.map(placed => ({reader: placed.capture.open(points.contextOf(placed)), offset: 0}));
  new Merge(sources, correlator).feed(Number.POSITIVE_INFINITY);
  correlator.advance(Number.POSITIVE_INFINITY);
  assert.deepEqual(
    correlator.tracker.summaries.map(({client, server}) => [client.packets, server.packets, server.bytes]),
    Array(100).fill([6, 3, 100]),
  );
});

test('an SCTP port that is used again is a new association', async () => {
  const network = new Network();
  for (const tag of [77, 99]) {
    const association = network.flow(way(WEB));
    for (const [index, chunk] of [1, 2, 10, 11, 7, 8].entries()) {
      association.send(index % 2 ? 'server' : 'client', {
        protocol: 'sctp',
        chunk,
        tag: index && tag,
        payload: `${tag}${index}`,
      });
    }
  }
  await network.recovered();
});
