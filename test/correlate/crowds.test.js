import assert from 'node:assert/strict';
import {test} from 'node:test';
import {ACK, DNS, DNS6, healthy, MS, Network, RST, SECOND, SYN, verdicts, WEB, WEB6, way} from './network.js';

for (const [stack, web, dns, options] of [
  ['IPv4', WEB, DNS, {}],
  ['IP ID 0', WEB, DNS, {ids: false}],
  ['IPv6', WEB6, DNS6, {}],
]) {
  test(`${stack}: a hundred duplicate ACKs are on the wire at once`, async () => {
    const network = new Network({wire: 10 * MS});
    const flow = network.flow(way(web), options).open().talk();
    const start = network.now;
    for (let index = 0; index < 100; index++) {
      network.now = start + 2 * MS + 50 * index;
      flow.segment('client', ACK);
    }
    flow.close();
    await network.recovered();
  });

  test(`${stack}: a hundred identical datagrams are on the wire at once`, async () => {
    const network = new Network({wire: 10 * MS});
    const flow = network.flow(way(dns), options).ask();
    for (let index = 0; index < 100; index++) {
      network.now = SECOND + 50 * index;
      flow.send('client', {protocol: 'udp', payload: 'tick'});
    }
    await network.recovered();
  });

  test(`${stack}: a hundred clients send one datagram at once`, async () => {
    const network = new Network({wire: 10 * MS});
    network.flow(way(web), options).open().close();
    for (let index = 0; index < 100; index++) {
      network.now = SECOND + 50 * index;
      network.flow(way({...dns, client: dns.client.replace('40000', 41000 + index)}), options).ask('what time is it?');
    }
    await network.recovered();
  });

  test(`${stack}: a scan's SYNs with one sequence number are connections of their own`, async () => {
    const network = new Network();
    for (let port = 1; port <= 100; port++) {
      network.now = 10 * port;
      const ends = {client: web.client, target: web.server.replace('8080', port)};
      const flow = network.flow(way(ends), {...options, ticks: false, seq: [4711, 0]});
      flow.segment('client', SYN);
      flow.segment('server', RST | ACK);
    }
    const {connections} = await network.recovered();
    assert.deepEqual(new Set(connections.map(({outcome}) => outcome)), new Set(['refused']));
  });

  test(`${stack}: keepalives are no retransmissions`, async () => {
    const network = new Network();
    const flow = network.flow(way(web), options).open().talk();
    for (const size of [0, 0, 1, 1]) {
      network.now += 15 * SECOND;
      flow.segment('client', ACK, size, {seq: flow.client.seq - 1});
      flow.segment('server', ACK);
    }
    const answer = await network.recovered();
    assert.deepEqual([verdicts(answer), answer.connections[0].findings], [[healthy(web)], []]);
  });

  test(`${stack}: sequence numbers wrap`, async () => {
    const network = new Network();
    network
      .flow(way(web), {...options, seq: [2 ** 32 - 30, 2 ** 31 - 150]})
      .open()
      .talk(5)
      .close();
    const answer = await network.recovered();
    assert.deepEqual([verdicts(answer), answer.connections[0].bytes], [[healthy(web)], 600]);
  });
}

test('a loss is placed whichever of many points it lies between', async () => {
  const network = new Network();
  network.flow(way(DNS)).ask();
  for (let pod = 10; pod < 50; pod++) {
    network.now = SECOND;
    const ends = {...WEB, client: `10.244.1.${pod}:40000`, seenAs: `10.244.1.0:${2000 + pod}`};
    const flow = network.flow(way({...ends, pod}));
    flow.segment('client', SYN, 0, {reach: 3});
    network.now += SECOND;
    flow.open().close();
  }
  const missed = verdicts(await network.recovered()).filter(verdict => !verdict.endsWith('answered syn-lost'));
  assert.deepEqual(missed, [healthy(DNS)]);
});
