import assert from 'node:assert/strict';
import {join} from 'node:path';
import {test} from 'node:test';
import {ROOT} from '../input/folder.js';
import {explain, framesOf, verdicts} from './network.js';

const recording = (...paths) =>
  explain(
    {},
    paths.map(path => join(ROOT, 'test/fixtures', path)),
  );

// Linux sends 20,000 bytes each way through a router that does DNAT and masquerades. Both ends of the link between the
// router and the server have `tso off gso on gro on`, so each cuts what it sends and joins what it receives.
test('real GSO and GRO: each piece is followed from end to end, and nothing looks lost', async () => {
  const answer = await recording('offload');
  assert.deepEqual(verdicts(answer), [
    '10.1.0.2:34976 10.96.0.10:80 10.2.0.1:34976 10.2.0.2:8080 answered',
    '[fd01::2]:33394 [fd96::10]:80 [fd02::1]:33394 [fd02::2]:8080 answered',
  ]);
  for (const {bytes, findings, packets} of answer.connections) {
    assert.deepEqual([bytes, findings], [40_000, []]);
    assert.deepEqual(new Set(packets.map(({hops}) => hops.length)), new Set([4]));
  }
  assert.deepEqual(
    answer.connections[0].packets.map(framesOf).filter(frames => frames.startsWith('client/eth0#4 ')),
    [4, 5, 6, 7, 8].map(piece => `client/eth0#4 router/eth0#4 router/eth1#${piece} server/eth0#4`),
  );
  // The namespaces shared one clock.
  for (const {minMs, maxMs} of answer.clocks) assert.ok(minMs <= 0 && maxMs >= 0);
});

test('real GSO and GRO: any two of the captures show the same bytes and no fault', async () => {
  const files = ['client/eth0', 'router/eth0', 'router/eth1', 'server/eth0'];
  for (const [index, one] of files.entries()) {
    for (const other of files.slice(index + 1)) {
      const {connections} = await recording(...[one, other].map(file => `offload/${file}.pcap`));
      assert.deepEqual(
        connections.map(({outcome, bytes, findings}) => [outcome, bytes, findings]),
        Array(2).fill(['answered', 40_000, []]),
        `${one} and ${other}`,
      );
    }
  }
});

test("a userspace proxy's two connections are linked", async () => {
  const {connections} = await recording('userspace-proxy');
  assert.equal(connections.length, 8);
  assert.deepEqual(
    connections.flatMap(({client, relay}) => (relay ? `${client} ${relay.client} ${relay.target}` : [])),
    [
      '10.244.22.3:57834 10.244.22.1:35288 10.244.22.4:8080',
      '10.244.22.3:50796 192.168.9.107:48496 10.244.78.3:8080',
      '192.168.9.200:56168 10.244.78.1:55294 10.244.78.3:8080',
      '192.168.9.200:50958 192.168.9.107:48512 10.244.78.3:8080',
    ],
  );
});
