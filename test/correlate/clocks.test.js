import assert from 'node:assert/strict';
import {test} from 'node:test';
import {DNS, DNS6, HOUR, healthy, MS, Network, SECOND, verdicts, WEB, WEB6, way} from './network.js';

function assertBounds({clocks}, node, truth, width) {
  const {reference, offsetMs, minMs, maxMs} = clocks.find(clock => clock.node === node);
  const shown = `${node}: ${minMs} ≤ ${offsetMs} ≤ ${maxMs}, in truth ${truth / MS}`;
  assert.equal(reference, 'a');
  assert.ok(minMs <= truth / MS && truth / MS <= maxMs && minMs <= offsetMs && offsetMs <= maxMs, shown);
  assert.ok(maxMs - minMs <= width / MS, shown);
}

for (const offset of [0, 150, -3 * MS, 250 * MS, -7 * HOUR, 9000 * HOUR]) {
  test(`a clock that is ${offset} µs ahead is found from one exchange`, async () => {
    for (const [ends, run] of [
      [WEB, flow => flow.open().close()],
      [WEB6, flow => flow.open().close()],
      [DNS, flow => flow.ask()],
      [DNS6, flow => flow.ask()],
    ]) {
      const network = new Network({clocks: {b: offset}});
      run(network.flow(way({...ends, tunnel: true})));
      assertBounds(await network.recovered(), 'b', offset, 401);
    }
  });
}

test('datagrams without an IP ID tie two clocks through NAT', async () => {
  const network = new Network({clocks: {b: HOUR}, sees: at => at.includes('veth')});
  network.flow(way(DNS6)).ask().ask();
  assertBounds(await network.recovered(), 'b', HOUR, 421);
});

test('a node that shares packets only with the second is measured through it', async () => {
  const network = new Network({clocks: {b: 2 * HOUR, c: -40 * MS}});
  network.flow(way(WEB)).open().close();
  network
    .flow(way({client: '10.244.2.5:40000', target: '10.244.3.7:80', nodes: ['b', 'c']}))
    .open()
    .close();
  const answer = await network.recovered();
  assertBounds(answer, 'b', 2 * HOUR, 401);
  assertBounds(answer, 'c', -40 * MS, 802);
});

test('a packet that crosses three nodes has times that rise', async () => {
  const network = new Network({clocks: {b: -HOUR, c: 11 * SECOND}});
  network
    .flow(way({...WEB, nodes: ['a', 'b', 'c']}))
    .open()
    .talk()
    .close();
  const answer = await network.recovered();
  assertBounds(answer, 'c', 11 * SECOND, 812);
  for (const {hops} of answer.connections[0].packets) {
    const times = hops.map(hop => hop.time);
    assert.deepEqual(
      times,
      times.toSorted((a, b) => a - b),
    );
  }
});

test('one-way traffic bounds the offset from one side', async () => {
  const network = new Network({clocks: {b: -5 * SECOND}});
  const flow = network.flow(way({client: '10.244.1.5:40000', target: '10.244.2.7:8125'}));
  for (let index = 0; index < 5; index++) flow.send('client', {protocol: 'udp', payload: `count:${index}`});
  const {clocks, connections} = await network.recovered();
  assert.deepEqual([clocks[1].minMs, clocks[1].maxMs, connections[0].outcome], [null, -4999.8, 'unknown']);
});

test('nodes that share no packet are not tied', async () => {
  const network = new Network({clocks: {b: HOUR}});
  network
    .flow(way({...WEB, nodes: ['a']}))
    .open()
    .close();
  network.flow(way({...DNS, nodes: ['b']})).ask();
  assert.deepEqual(
    (await network.recovered()).clocks.map(({reference}) => reference),
    ['a', 'b'],
  );
});

function steadyTraffic(clock, pause) {
  const network = new Network({clocks: {b: clock}});
  const long = network.flow(way(WEB)).open();
  for (let index = 0; index < 60; index++) {
    long.talk(1, pause);
    network.flow(way({...DNS, client: `10.244.1.5:${41000 + index}`})).ask();
  }
  return network;
}

for (const ppm of [80, -500]) {
  test(`a clock that drifts by ${ppm} ppm is followed`, async () => {
    const answer = await steadyTraffic(time => HOUR + (time * ppm) / 1e6, 10 * SECOND).recovered();
    assert.ok(Math.abs(answer.clocks[1].driftPpm - ppm) < 1, `${answer.clocks[1].driftPpm}`);
    for (const {request} of answer.connections) {
      const onWire = (request.hops[2].time - request.hops[1].time) * SECOND;
      assert.ok(Math.abs(onWire - 200) < 20, `${onWire} µs`);
    }
  });
}

for (const step of [30 * MS, -30 * MS, 30 * SECOND, -2 * SECOND, HOUR]) {
  test(`a clock that is stepped by ${step} µs has bounds that span the step`, async () => {
    const answer = await steadyTraffic(time => (time > 30.5 * SECOND ? step : 0), SECOND).recovered();
    for (const truth of [0, step]) assertBounds(answer, 'b', truth, Math.abs(step) + 401);
    assert.equal(verdicts(answer)[0], healthy(WEB));
    assert.deepEqual(new Set(answer.connections.map(({outcome}) => outcome)), new Set(['answered']));
  });
}
