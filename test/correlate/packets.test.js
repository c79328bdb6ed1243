import assert from 'node:assert/strict';
import {test} from 'node:test';
import {
  ACK,
  back,
  DNS,
  DNS6,
  explain,
  healthy,
  MS,
  Network,
  PSH,
  SECOND,
  SYN,
  verdicts,
  WEB,
  WEB6,
  way,
} from './network.js';

const STACKS = {
  IPv4: [WEB, DNS, {}],
  'IP ID 0': [WEB, DNS, {ids: false}],
  'IP ID 0 and no timestamps': [WEB, DNS, {ids: false, ticks: false}],
  IPv6: [WEB6, DNS6, {}],
  'IPv6 and no timestamps': [WEB6, DNS6, {ticks: false}],
};
const bare = ends =>
  Object.fromEntries(Object.entries(ends).map(([key, end]) => [key, end.replace(/\[|\]?:\d+$/g, '')]));

for (const [stack, [web, dns, options]] of Object.entries(STACKS)) {
  test(`${stack}: TCP, UDP, SCTP and echoes are followed through NAT and a tunnel`, async () => {
    const network = new Network({clocks: {b: -37 * MS}});
    const flow = ends => network.flow(way({...ends, tunnel: true}), options);
    flow(web).open().talk(3).close();
    flow(dns).ask().ask();
    flow(bare(web)).ping(7, 1).ping(7, 2);
    const association = flow(web);
    for (const [index, chunk] of [1, 2, 10, 11, 0, 3, 0, 3].entries()) {
      const packet = {protocol: 'sctp', chunk, tag: index && 77 + (index % 2), payload: `tsn${index}`};
      association.send(index % 2 ? 'server' : 'client', packet);
    }
    const answer = await network.recovered();
    assert.deepEqual(
      verdicts(answer),
      [web, dns, bare(web), web].map(ends => healthy(ends)),
    );
    assert.deepEqual(
      answer.connections.map(({protocol}) => protocol),
      ['tcp', 'udp', 'icmp', 'sctp'],
    );
    assert.deepEqual(
      answer.connections[0].request.hops.map(hop => hop.tunnel?.kind),
      [undefined, undefined, 'vxlan', 'vxlan', undefined, undefined],
    );
  });

  test(`${stack}: a retransmission is a new packet`, async () => {
    const network = new Network({clocks: {b: 3 * SECOND}});
    const flow = network.flow(way(web), options);
    flow.segment('client', SYN, 0, {reach: 2});
    network.now += SECOND;
    flow.open();
    for (const pause of [3 * MS, 200 * MS]) {
      flow.segment('client', PSH | ACK, 50, {reach: 2});
      network.now += pause;
    }
    flow.segment('client', PSH | ACK, 50);
    flow.talk().close();
    const [connection] = (await network.recovered()).connections;
    assert.deepEqual([connection.outcome, connection.bytes], ['answered', 170]);
  });

  test(`${stack}: duplicate ACKs within one tick are packets of their own`, async () => {
    const network = new Network();
    const flow = network.flow(way(web), options).open().talk();
    const start = network.now + MS;
    for (let index = 0; index < 12; index++) {
      network.now = start + 8 * index;
      flow.segment('client', ACK);
    }
    flow.close();
    await network.recovered();
  });

  test(`${stack}: two clients that send the same datagram at once are not one client and its NAT`, async () => {
    const network = new Network();
    const clients = [dns.client, dns.client.replace('5', '6')];
    const ends = clients.map((client, pod) => ({...dns, client, pod}));
    for (const [index, each] of ends.entries()) {
      network.now = 2 * index;
      network.flow(way(each), options).ask('the same question');
    }
    assert.deepEqual(
      verdicts(await network.recovered()),
      ends.map(each => healthy(each)),
    );
  });

  test(`${stack}: nor are they when each node captured only its own client`, async () => {
    const network = new Network({sees: at => at.endsWith('veth1')});
    const ends = ['a', 'c'].map((node, index) => ({
      ...dns,
      client: dns.client.replace('5', 5 + index),
      nodes: [node, 'b'],
    }));
    for (const [index, each] of ends.entries()) {
      network.now = 2 * index;
      network.flow(way(each), options).ask('the same question');
    }
    await network.recovered();
  });

  test(`${stack}: a burst of identical datagrams keeps its order`, async () => {
    const network = new Network();
    const flow = network.flow(way(dns), options);
    for (let index = 0; index < 300; index++) {
      network.now = 20 * index;
      flow.send('client', {protocol: 'udp', payload: 'tick'});
    }
    await network.recovered();
  });

  test(`${stack}: an ICMP error belongs to the connection that it quotes`, async () => {
    const network = new Network();
    const flow = network.flow(way(dns), options);
    flow.send('server', {protocol: 'unreachable', quote: flow.send('client', {protocol: 'udp', payload: 'hello'})});
    assert.equal((await network.recovered()).connections[0].outcome, 'refused');
  });
}

for (const [family, dns] of Object.entries({IPv4: DNS, IPv6: DNS6})) {
  for (const order of ['in order', 'last first']) {
    test(`${family}: fragments that come ${order} belong to their datagram's connection`, async () => {
      const network = new Network();
      const flows = [dns, {...dns, client: dns.client.replace('5', '6'), pod: 2}].map(ends => network.flow(way(ends)));
      const fragments = [[0, 1200], [1200, 2400], [2400]];
      if (order === 'last first') fragments.reverse();
      for (const flow of flows) flow.ask();
      for (const fragment of fragments) {
        // Each sender counts its own IDs, so two may use the same.
        for (const [index, flow] of flows.entries())
          flow.send('client', {protocol: 'udp', id: 77, fragment, payload: `${index}`.repeat(3000)});
      }
      await network.recovered();
    });
  }
}

test('a frame that the network duplicates is the same packet', async () => {
  const network = new Network();
  const taps = way(WEB);
  const flow = network.flow(taps).open();
  flow.segment('client', PSH | ACK, 50, {taps: [...taps, taps.at(-1)]});
  flow.segment('server', PSH | ACK, 50, {taps: [...back(taps), back(taps).at(-1)]});
  flow.close();
  const answer = await network.recovered();
  assert.deepEqual([verdicts(answer), answer.connections[0].bytes], [[healthy(WEB)], 100]);
});

const sizes = ({packets}) => packets.map(({hops}) => hops.length);

for (const [stack, [web, , options]] of Object.entries(STACKS)) {
  for (const [offload, wholeAt] of Object.entries({'GSO splits': [0], 'GRO merges': [2, 3], 'both recut': [0, 3]})) {
    test(`${stack}: segments that ${offload} are joined by sequence range`, async () => {
      const network = new Network({clocks: {b: 5 * MS}});
      const taps = way(web);
      const flow = network.flow(taps, options).open();
      for (let round = 0; round < 3; round++) {
        const {seq, id} = flow.client;
        const ticks = options.ticks !== false && [flow.client.tick + round, flow.server.tick];
        for (const [index, tap] of taps.entries()) {
          const pieces = wholeAt.includes(index) ? [3000] : [1000, 1000, 1000];
          if (index === 2) network.now += 200;
          for (const [piece, size] of pieces.entries()) {
            const fields = {seq: seq + 1000 * piece, id: options.ids === false ? 0 : id + piece, ticks, taps: [tap]};
            flow.segment('client', piece === pieces.length - 1 ? PSH | ACK : ACK, size, fields);
          }
        }
        Object.assign(flow.client, {seq: seq + 3000, id: id + 3});
        flow.segment('server', ACK);
      }
      const answer = await explain(network.files());
      assert.deepEqual([verdicts(answer), answer.connections[0].findings], [[healthy(web)], []]);
      assert.equal(answer.connections[0].bytes, 9000);
      assert.deepEqual(sizes(answer.connections[0]), Array(3 + 3 * 4).fill(4));
    });
  }
}
