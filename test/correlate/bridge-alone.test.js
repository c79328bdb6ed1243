// A capture on a bridge shows a request after its DNAT, and the answer after that was undone.
import assert from 'node:assert/strict';
import {test} from 'node:test';
import {join, u16} from '../packet/build.js';
import {back, DNS, explain, healthy, Network, SECOND, verdicts, way} from './network.js';

const PING = {client: '10.244.1.5', target: '10.96.0.10', server: '10.244.2.7'};

function onBridge(network, ends) {
  const taps = [{...way(ends)[0], at: 'a/cni0'}];
  const flow = network.flow(taps.map(tap => ({...tap, dst: ends.server})));
  flow.server.taps = back(taps).map(tap => ({...tap, routers: 2}));
  return flow;
}

const echo = (identifier, seq, answer) => ({protocol: 'echo', identifier, seq, answer, payload: `ping ${identifier}`});

test('pings that run at once each get their own answers', async () => {
  const network = new Network();
  const pings = [7, 8].map(identifier => ({identifier, flow: onBridge(network, PING)}));
  for (const seq of [1, 2]) {
    for (const {identifier, flow} of pings) flow.send('client', echo(identifier, seq, 0));
    for (const {identifier, flow} of pings) flow.send('server', echo(identifier, seq, 1));
    network.now += SECOND;
  }
  assert.deepEqual(verdicts(await network.recovered()), [healthy(PING), healthy(PING)]);
});

test('a ping whose first answer is lost has lost one packet, not all', async () => {
  const network = new Network();
  const flow = onBridge(network, PING);
  for (const seq of [1, 2, 3]) {
    flow.send('client', echo(7, seq, 0));
    if (seq > 1) flow.send('server', echo(7, seq, 1));
    network.now += SECOND;
  }
  const {connections} = await explain(network.files());
  assert.deepEqual(
    connections.map(({outcome, losses}) => [outcome, losses?.[0].packets]),
    [['answered', 1]],
  );
});

test('a resolver may answer the second query first', async () => {
  const network = new Network();
  const flow = onBridge(network, DNS);
  for (const id of [1, 2]) flow.send('client', {protocol: 'udp', payload: join(u16(id), 'a question')});
  for (const id of [2, 1]) flow.send('server', {protocol: 'udp', payload: join(u16(id), 'a question, answered')});
  assert.deepEqual(verdicts(await network.recovered()), [healthy(DNS)]);
});
