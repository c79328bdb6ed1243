import assert from 'node:assert/strict';
import {test} from 'node:test';
import {ACK, DNS, explain, FIN, MS, Network, PSH, SECOND, SYN, WEB, WEB6, way} from './network.js';
import {timed} from './timed.js';

const CODES = ['slow', 'slow-server', 'zero-window', 'queueing'];
const notesOf = ({findings}) => findings.filter(({code}) => CODES.includes(code));
const told = connection => notesOf(connection).map(({certainty, code}) => `${certainty} ${code}`);
const one = async files => (await explain(files)).connections[0];
const near = (actual, expected, slack = 3) =>
  assert.ok(Math.abs(actual - expected) <= slack, `${actual} is not about ${expected}`);

/** `c200` and `s900` are bytes from the client and the server, a bare number is milliseconds, and `fin` is the server's. */
const scripted = (script, options) =>
  timed(({flow, client, server, wait}) => {
    for (const step of script.split(' ')) {
      if (step === 'fin') flow.segment('server', FIN | ACK);
      else if (/^\d/.test(step)) wait(step * MS);
      else (step[0] === 'c' ? client : server)(Number(step.slice(1)));
    }
  }, options);

const TLS = 'c517 s2800 c80';
const SCRIPTS = [
  ['a slow answer', 'c200 900 s700', 'shown'],
  ["a database's tiny slow query", 'c21 s11 c21 s11 c21 900 s11 c21 s11', 'shown'],
  ['a slow first byte of a stream', 'c200 900 s300 2000 s300 2000 s300', 'shown'],
  ['an answer after session tickets', `${TLS} c120 s574 900 s700`, 'likely'],
  ['a very late answer after session tickets', `${TLS} c120 s574 9000 s700`, 'likely'],
  ['an answer after the acknowledgement of SETTINGS', `${TLS} c160 s640 c31 900 s700`, 'likely'],
  ['an answer after a WINDOW_UPDATE and a PING', `${TLS} c160 s900 c90 s900 c90 s900 c90 s52 c39 900 s700`, 'likely'],
  ['a late greeting', '900 s90 c30 s20', 'likely'],
  ['what may be a long poll', 'c200 30000 s700', 'likely'],
  ['a client that thinks', '900 c200 s700 5000 c200 900 c200 s700'],
  ['a server that speaks first', 's90 900 c30 s20 900 c30 s20'],
  ['a timeout for a client that never spoke', '9000 s200 fin'],
  ['a stream of events', 'c200 s150 900 s300 900 s300 900 s300'],
  ['a stream with a WINDOW_UPDATE for each event', `${TLS} c160 s90 900 s300 c35 900 s300 c35 900 s300 c35`],
  ['a push after a whole answer', 'c200 s1400 s1400 900 s300'],
  ['a push after a short answer', 'c200 s100 900 s300'],
  ['a push long after two short answers', 'c20 s100 c20 s100 9000 s300'],
  ['a PING after a WINDOW_UPDATE', `${TLS} c160 s900 c35 9000 s39 c39`],
  ['pings that the client answers', 'c200 s150 900 s2 c6 900 s2 c6 900 s2 c6'],
  ['a PING and then a goodbye', `${TLS} c160 s900 c31 2000 s39 c39 s39 s39 s24 fin`],
  ['a goodbye', `${TLS} c160 s900 c31 2000 s39 s24 fin`],
  ['heartbeats both ways', 'c200 s2000 9000 c8 9000 s8 9000 c8 9000 s8'],
];

for (const [name, script, certainty] of SCRIPTS) {
  test(`${name} is ${certainty ? `${certainty} to be` : 'not'} a slow server`, async () => {
    for (const options of [{}, {ends: WEB6}, {sees: at => at === 'a/veth1'}, {clocks: {b: 7 * SECOND}}]) {
      const connection = await one(scripted(script, options));
      assert.deepEqual(told(connection), certainty ? [`${certainty} slow-server`] : [], JSON.stringify(options));
    }
  });
}

test('in mid-connection a slow answer is only likely, and an event of a watch is none', async () => {
  const joinedLate = async script => told(await one(scripted(script, {opens: false})));
  assert.deepEqual(await joinedLate('c200 900 s700'), ['likely slow-server']);
  for (const script of ['s300 900 s300', 's300 c35 900 s300', 'c35 900 s300'])
    assert.deepEqual(await joinedLate(script), []);
});

test('the parts of the time are those of the script, and add up', async () => {
  const {time, exchanges, zeroWindows} = await one(
    timed(({flow, client, server, wait, shut}) => {
      wait(30 * MS);
      for (const think of [10, 70, 20]) {
        client(200);
        wait(think * MS);
        server(2000);
        wait(SECOND);
      }
      flow.segment('client', PSH | ACK, 200, {reach: 2});
      wait(210 * MS);
      client(200);
      shut('server');
      wait(60 * MS);
      shut('server');
      wait(60 * MS);
      flow.segment('server', ACK);
    }),
  );
  const {totalMs, stretches, ...parts} = time;
  const expected = {clientMs: 30, serverMs: 100, idleMs: 3000, resendMs: 210, windowMs: 120};
  for (const [part, ms] of Object.entries(expected)) near(parts[part], ms);
  const sum = times => times.reduce((all, ms) => all + ms);
  near(sum(Object.values(parts)), totalMs, 0.01);
  near(sum(stretches.map(({ms}) => ms)), parts.networkMs, 0.01);
  assert.equal(exchanges.count, 3);
  near(exchanges.medianMs, 20);
  near(exchanges.slowestMs, 70);
  assert.deepEqual(zeroWindows, {client: 0, server: 2});
});

test('the way to a distant server is network, wherever it is captured', async () => {
  const download = ({flow, server}) => {
    flow.segment('client', PSH | ACK, 200);
    for (const size of [1400, 1400, 700]) server(size);
  };
  for (const sees of [() => true, at => at === 'a/veth1', at => at === 'b/veth9']) {
    const connection = await one(timed(download, {wire: 150 * MS, sees}));
    assert.deepEqual(
      told(connection).filter(note => note !== 'shown slow'),
      [],
    );
    assert.ok(connection.time.networkMs > 800 && !(connection.time.serverMs > 1), JSON.stringify(connection.time));
  }
});

test('the median of many exchanges is near the true one', async () => {
  const script = Array.from({length: 400}, (_, index) => `c200 ${1 + (index % 100)} s700`).join(' ');
  const {exchanges} = await one(scripted(script));
  assert.equal(exchanges.count, 400);
  near(exchanges.medianMs, 50, 12);
});

test('a slow server is compared with the others of its target', async () => {
  const network = new Network();
  for (const [index, think] of [2 * MS, SECOND].entries()) {
    const ends = {client: `10.244.1.5:4000${index}`, target: WEB.target, server: `10.244.2.${7 + index}:8080`};
    const flow = network.flow(way(ends)).open();
    flow.segment('client', PSH | ACK, 200);
    network.now += think;
    flow.segment('server', PSH | ACK, 700);
  }
  const [quick, slow] = (await explain(network.files())).connections.map(notesOf);
  assert.deepEqual(quick, []);
  assert.match(slow[0].message, /10\.244\.2\.8:8080, took 1\.000 s.* 2\.\d+ ms at 10\.244\.2\.7:8080/);
});

test('a slow handshake is named as that, and a first packet in mid-connection is none', async () => {
  const pair = (first, second) =>
    timed(
      ({flow, wait}) => {
        flow.segment('client', first);
        wait(15 * SECOND);
        flow.segment('server', second);
      },
      {opens: false},
    );
  assert.match(notesOf(await one(pair(SYN, SYN | ACK)))[0].message, /^The handshake took 15\.0/);
  assert.deepEqual(told(await one(pair(ACK, ACK))), []);
});

/** Each step is a sender and the datagram's ID, or milliseconds. */
const datagrams = (steps, ends = DNS) =>
  timed(
    ({flow, wait}) => {
      for (const step of steps) {
        if (typeof step === 'number') wait(step * MS);
        else flow.send(step[0], {protocol: 'udp', payload: `${step[1]} from the ${step[0]}`});
      }
    },
    {ends, opens: false},
  );
const [ASK_A, ASK_B, ANSWER_A, ANSWER_B] = ['client', 'server'].flatMap(from => ['aa', 'bb'].map(id => [from, id]));

test('a DNS answer is timed from the latest try with its ID', async () => {
  const retried = await one(datagrams([ASK_A, 2000, ASK_A, 1, ANSWER_A]));
  assert.deepEqual(told(retried), []);
  near(retried.time.resendMs, 2000);
  near(retried.exchanges.slowestMs, 1);
  const overtaken = await one(datagrams([ASK_A, 700, ASK_B, 1, ANSWER_B, 1, ANSWER_A]));
  assert.deepEqual(told(overtaken), ['shown slow-server']);
  near(overtaken.exchanges.slowestMs, 702);
});

test('datagrams that each end sends on its own timer are no slow answers', async () => {
  const beats = Array(4).fill([ASK_A, 400, ANSWER_B, 600]).flat();
  assert.ok(!told(await one(datagrams(beats, WEB))).some(note => note.endsWith('slow-server')));
});

test("SCTP's four chunks are its handshake, and its DATA chunks are exchanges", async () => {
  const files = timed(
    ({flow, network, wait}) => {
      const send = (from, chunk, ms) => {
        wait(ms * MS);
        flow.send(from, {protocol: 'sctp', tag: chunk === 1 ? 0 : 7, chunk, payload: `${network.draw()}`.padEnd(120)});
      };
      for (const [index, chunk] of [1, 2, 10, 11].entries()) send(index % 2 ? 'server' : 'client', chunk, 10);
      for (const think of [5, 900]) {
        send('client', 0, 0);
        send('server', 3, 0);
        send('server', 0, think);
        send('client', 3, 0);
      }
    },
    {opens: false},
  );
  const connection = await one(files);
  assert.deepEqual(told(connection), ['shown slow-server']);
  near(connection.time.handshakeMs, 30);
  // The handshake showed 10 ms beyond the last point, which count as network.
  near(connection.time.serverMs, 890);
  assert.equal(connection.exchanges.count, 2);
});

test('an answer that comes after the client has closed is timed from the request', async () => {
  const files = timed(({flow, client, server, wait}) => {
    client(200);
    wait(3 * SECOND);
    flow.segment('client', FIN | ACK);
    flow.segment('server', ACK);
    wait(SECOND);
    server(700);
  });
  near((await one(files)).time.serverMs, 4000);
});

test('a late echo is time on the network', async () => {
  const files = timed(
    ({flow, wait}) => {
      const echo = {protocol: 'echo', identifier: 7, seq: 1, payload: 'time'};
      flow.send('client', {...echo, answer: 0});
      wait(300 * MS);
      flow.send('server', {...echo, answer: 1});
    },
    {ends: {client: '10.244.1.5', target: '10.244.2.7'}, opens: false},
  );
  const connection = await one(files);
  assert.deepEqual(told(connection), ['shown slow']);
  near(connection.time.networkMs, 300);
});

const queuedBefore = tap =>
  timed(({queued}) => {
    for (const ms of [40, 90, 60]) queued(ms * MS, tap);
  });

test('a queue is placed, and cited from the dumps', async () => {
  const qdisc = `$ tc -s qdisc
qdisc tbf 8001: dev eth0 root refcnt 2 rate 1Mbit burst 4Kb lat 100ms
 Sent 9000 bytes 12 pkt (dropped 0, overlimits 9 requeues 0)
 backlog 0b 0p requeues 0
`;
  const inside = await one({...queuedBefore(1), 'a/qdisc.txt': qdisc});
  assert.match(notesOf(inside)[0].message, /90\.0 ms inside a, from veth1 to eth0\. .*tbf .*rate 1Mbit/);
  near(inside.time.queueMs, 190);
  assert.match(notesOf(await one(queuedBefore(2)))[0].message, /ms from a\/eth0 to b\/eth0/);
});

test('a clock that drifts is no queue', async () => {
  const script = Array(20).fill('c200 s2000 30000').join(' ');
  const connection = await one(scripted(script, {clocks: {b: time => time * 1e-4}}));
  assert.deepEqual(told(connection), []);
  assert.equal(connection.time.queueMs, undefined);
});

test('text with relative numbers is timed, and text without times is not', async () => {
  const [out, back] = ['IP 10.8.0.2.41000 > 10.8.0.9.5432: Flags', 'IP 10.8.0.9.5432 > 10.8.0.2.41000: Flags'];
  const lines = [
    ['00.000000', `${out} [S], seq 7000, win 64240, length 0`],
    ['00.000200', `${back} [S.], seq 9000, ack 7001, win 65160, length 0`],
    ['00.000300', `${out} [.], ack 1, win 502, length 0`],
    ['00.001000', `${out} [P.], seq 1:61, ack 1, win 502, length 60`],
    ['00.001200', `${back} [.], ack 61, win 502, length 0`],
    ['01.201000', `${back} [P.], seq 1:21, ack 61, win 502, length 20`],
  ];
  const withTimes = await one({'n/eth0.txt': lines.map(([time, line]) => `10:00:${time} ${line}\n`).join('')});
  assert.deepEqual(told(withTimes), ['shown slow-server']);
  near(withTimes.time.serverMs, 1200);
  const without = await one({'n/eth0.txt': lines.map(([, line]) => `${line}\n`).join('')});
  assert.deepEqual([without.time, told(without)], [undefined, []]);
});
