// What is and is not linked, on simulated captures of a proxy with one address.
import assert from 'node:assert/strict';
import {test} from 'node:test';
import {ACK, explain, MS, Network, PSH, RST, SECOND, SYN} from '../correlate/network.js';

const PROXY = '10.0.0.1';
const get = (path = '/', headers = '') => `GET ${path} HTTP/1.1\r\n${headers}\r\n`;
const status = (code, headers = '') => `HTTP/1.1 ${code} X\r\n${headers}\r\n`;
const VIA = 'Via: proxy\r\n';
const say = (flow, from, payload) => flow.segment(from, PSH | ACK, payload.length, {payload});

class Edge extends Network {
  between = (src, dst) =>
    this.flow([{at: 'edge/eth0', src, dst, routers: 0, link: [src.split(':')[0], dst.split(':')[0]]}]);
  toServer = (port, target = '10.0.0.9:80') => this.between(`${PROXY}:${port}`, target);

  client(port, request = get(), listener = 80) {
    const flow = this.between(`10.0.0.5:${port}`, `${PROXY}:${listener}`).open();
    say(flow, 'client', request);
    return flow;
  }

  call(port, request = get(), answer = status(200)) {
    const flow = this.toServer(port).open();
    for (const part of [request].flat()) say(flow, 'client', part);
    if (answer) say(flow, 'server', answer);
    return flow;
  }

  refused(port) {
    const flow = this.toServer(port);
    flow.segment('client', SYN);
    flow.segment('server', RST | ACK);
  }

  answer(flow, answer = status(200)) {
    say(flow, 'server', answer);
    flow.close();
  }
}

async function connectionsOf(act, program) {
  const edge = new Edge();
  act(edge);
  const sockets = `tcp LISTEN 0 511 0.0.0.0:80 0.0.0.0:* users:(("${program}",pid=7,fd=3))\n`;
  const addresses = `2: eth0: <BROADCAST,UP> mtu 1500 state UP\n    inet ${PROXY}/24 scope global eth0\n`;
  const dumps = program ? {'edge/ss.txt': sockets, 'edge/ip-addr.txt': addresses} : {};
  return (await explain({...edge.files(), ...dumps})).connections;
}

const portOf = end => end.split(':')[1];
const linksIn = connections =>
  connections.flatMap(({client, relay}) =>
    relay ? `${portOf(client)} ${portOf(relay.client)} ${relay.certainty} ${relay.restsOn}` : [],
  );

function failsBehind(code, between = () => {}) {
  return edge => {
    const client = edge.client(1001);
    edge.refused(2001);
    between(edge);
    edge.answer(client, status(code));
  };
}

const CASES = [
  [
    'two exchanges that each lack the frame of one answer',
    [],
    edge => {
      const missed = act => {
        edge.sees = () => false;
        act();
        edge.sees = () => true;
      };
      const first = edge.client(1001);
      edge.call(2001).close();
      missed(() => say(first, 'server', status(200)));
      first.close();
      const [second, server] = [edge.client(1002), edge.call(2002, get(), '')];
      missed(() => say(server, 'server', status(200)));
      server.close();
      edge.answer(second);
    },
    'haproxy',
  ],
  [
    'equal bytes and request',
    ['1001 2001 likely request,bytes,timing'],
    edge => {
      const client = edge.client(1001);
      edge.call(2001).close();
      edge.answer(client);
    },
  ],
  [
    'two identical requests at once',
    [],
    edge => {
      const clients = [edge.client(1001), edge.client(1002)];
      for (const port of [2001, 2002]) edge.call(port).close();
      for (const client of clients) edge.answer(client);
    },
  ],
  [
    'two paths at once, crossed and with new headers',
    ['1001 2002 likely request,timing', '1002 2001 likely request,timing'],
    edge => {
      const clients = [edge.client(1001, get('/a')), edge.client(1002, get('/b'))];
      edge.call(2001, get('/b', VIA)).close();
      edge.call(2002, get('/a', VIA)).close();
      for (const client of clients) edge.answer(client);
    },
  ],
  [
    'the same request, but only after the answer',
    [],
    edge => {
      edge.answer(edge.client(1001));
      edge.call(2001).close();
    },
  ],
  [
    "an application's query to its database",
    [],
    edge => {
      const client = edge.client(1001);
      edge.call(2001, 'select 1 from stock', 'one row of stock').close();
      edge.answer(client);
    },
    'python3',
  ],
  [
    'the same from nginx, as with FastCGI',
    ['1001 2001 likely owner,timing'],
    edge => {
      const client = edge.client(1001);
      edge.call(2001, 'begin request', 'standard output').close();
      edge.answer(client);
    },
    'nginx',
  ],
  [
    'a connection that goes on to serve another client',
    [],
    edge => {
      const first = edge.client(1001);
      const pooled = edge.call(2001);
      edge.answer(first);
      const second = edge.client(1002);
      say(pooled, 'client', get());
      say(pooled, 'server', status(200));
      edge.answer(second);
    },
    'nginx',
  ],
  ['a 502 after a refusal', ['1001 2001 likely failure,timing'], failsBehind(502)],
  [
    'a 502 after three tries',
    ['1001 2001 likely failure,timing'],
    failsBehind(502, edge => {
      for (const port of [2002, 2003]) {
        edge.now += SECOND;
        edge.refused(port);
      }
    }),
  ],
  ["an application's own 503", [], failsBehind(503), 'java'],
  ['a good answer beside a refusal', [], failsBehind(200), 'nginx'],
  [
    'a failing health check that falls into a request',
    [],
    edge => {
      for (const port of [2008, 2009]) {
        edge.refused(port);
        edge.now += 2 * SECOND;
      }
      failsBehind(503)(edge);
    },
    'haproxy',
  ],
  [
    'an idle connection to another port',
    ['1001 2001 likely failure,timing'],
    edge => {
      const idle = edge.client(1000, 'a line for the log', 514);
      edge.now += 10 * SECOND;
      failsBehind(502)(edge);
      idle.close();
    },
  ],
  [
    'identical requests at once, with PROXY headers',
    ['1001 2002 shown proxy-header', '1002 2001 shown proxy-header'],
    edge => {
      const clients = [edge.client(1001), edge.client(1002)];
      edge.call(2001, [`PROXY TCP4 10.0.0.5 ${PROXY} 1002 80\r\n`, get()]).close();
      edge.call(2002, `PROXY TCP4 10.0.0.5 ${PROXY} 1001 80\r\n${get()}`).close();
      for (const client of clients) edge.answer(client);
    },
  ],
  [
    'a PROXY header that names another client',
    [],
    edge => {
      const client = edge.client(1001);
      edge.call(2001, [`PROXY TCP4 10.0.0.6 ${PROXY} 1001 80\r\n`, get()]).close();
      edge.answer(client);
    },
  ],
];

for (const [title, links, act, program] of CASES)
  test(`${title}: ${links.length > 0 ? 'linked' : 'not linked'}`, async () =>
    assert.deepEqual(linksIn(await connectionsOf(act, program)), links));

test('a 504 after a backend that had the request is a note, as sure as the link', async () => {
  for (const [header, certainty] of [
    [[], 'likely'],
    [[`PROXY TCP4 10.0.0.5 ${PROXY} 1001 80\r\n`], 'shown'],
  ]) {
    const [{findings}] = await connectionsOf(edge => {
      const client = edge.client(1001);
      const server = edge.call(2001, [...header, get()], '');
      server.segment('server', ACK);
      edge.now += 900 * MS;
      server.close();
      edge.answer(client, status(504));
    });
    assert.deepEqual(
      findings.map(one => [one.code, one.severity, one.certainty]),
      [['upstream-failed', 'note', certainty]],
    );
    assert.match(
      findings[0].message,
      /answered 504, because its connection to the backend 10.0.0.9:80 brought no answer/,
    );
  }
});
