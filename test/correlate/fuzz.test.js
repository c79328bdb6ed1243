import assert from 'node:assert/strict';
import {test} from 'node:test';
import fc from 'fast-check';
import {ACK, HOUR, healthy, MS, Network, PSH, SECOND, SYN, verdicts, way} from './network.js';

const NODES = ['a', 'b', 'c', 'd'];
const skew = fc.oneof(fc.integer({min: -5 * MS, max: 5 * MS}), fc.integer({min: -24 * HOUR, max: 24 * HOUR}));

const call = fc.record({
  protocol: fc.constantFrom('tcp', 'tcp', 'udp', 'icmp'),
  nodes: fc.shuffledSubarray(NODES, {minLength: 1, maxLength: 3}),
  six: fc.boolean(),
  ids: fc.boolean(),
  ticks: fc.boolean(),
  dnat: fc.boolean(),
  snat: fc.boolean(),
  start: fc.nat(2 * MS),
  // For each exchange, how many taps its first try passes before it is lost; null if it is not.
  losses: fc.array(fc.option(fc.integer({min: 1, max: 3}), {freq: 2}), {minLength: 1, maxLength: 4}),
});

const cluster = fc.record({
  skews: fc.tuple(...NODES.map(() => skew)),
  tunnel: fc.boolean(),
  wire: fc.integer({min: 20, max: 3 * MS}),
  calls: fc.array(call, {minLength: 1, maxLength: 30, size: 'max'}),
});

function endsOf({protocol, nodes, six, dnat, snat}, index) {
  const end = (net, host, port) => {
    const address = six ? `fd00::${net}${host}` : `10.${net}.0.${host}`;
    return protocol === 'icmp' ? address : six ? `[${address}]:${port}` : `${address}:${port}`;
  };
  const [from, to] = [nodes[0], nodes.at(-1)].map(node => 1 + NODES.indexOf(node));
  const [client, server] = [end(from, 10 + index, 40000 + (index % 2)), end(to, 99, 8080)];
  return {client, server, target: dnat ? end(96, 10, 80) : server, seenAs: snat ? end(from, 1, 2000 + index) : client};
}

function play(network, flow, {protocol, losses}, index) {
  for (const [round, loss] of losses.entries()) {
    const reach = Math.min(loss, flow.client.taps.length - 1);
    if (protocol === 'udp') flow.ask();
    else if (protocol === 'icmp') flow.ping(100 + index, round);
    else {
      if (reach > 0) {
        flow.segment('client', round === 0 ? SYN : PSH | ACK, round === 0 ? 0 : 20, {reach});
        network.now += round === 0 ? SECOND : 200 * MS;
      }
      if (round === 0) flow.open();
      else flow.talk();
    }
  }
  if (protocol === 'tcp') flow.close();
}

test('every connection and packet of a random cluster is recovered', async () => {
  const property = fc.asyncProperty(cluster, async ({skews, tunnel, wire, calls}) => {
    const clocks = Object.fromEntries(NODES.map((node, index) => [node, skews[index]]));
    const network = new Network({clocks, wire});
    for (const [index, each] of calls.entries()) {
      network.now = each.start;
      const taps = way({...endsOf(each, index), nodes: each.nodes, tunnel, pod: 10 + index});
      play(network, network.flow(taps, each), each, index);
    }
    const answer = await network.recovered();
    const expected = calls.map((each, index) => {
      const [opening, ...later] = each.protocol === 'tcp' ? each.losses : [];
      const faults = [...(opening ? ['syn-lost'] : []), ...(later.some(Boolean) ? ['packet-loss'] : [])].sort();
      return healthy(endsOf(each, index), ['answered', ...faults].join(' '));
    });
    assert.deepEqual(verdicts(answer).sort(), expected.sort());
    for (const {node, reference, minMs, maxMs} of answer.clocks) {
      const truth = (clocks[node] - clocks[reference]) / MS;
      assert.ok(minMs <= truth + 0.002 && truth - 0.002 <= maxMs, `${node}: ${truth} is not in ${minMs} to ${maxMs}`);
    }
  });
  await fc.assert(property, {
    seed: Number(process.env.FUZZ_SEED ?? 1),
    numRuns: Number(process.env.FUZZ_RUNS ?? 30),
    includeErrorInReport: true,
  });
});
