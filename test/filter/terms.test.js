import assert from 'node:assert/strict';
import {test} from 'node:test';
import fc from 'fast-check';
import {UserError} from '../../src/base/problem.ts';
import {gatherEvidence} from '../../src/input/gather.ts';
import {explainEvidence} from '../../src/view/explain.ts';
import {ACK, MS, PSH, RST, SECOND, WEB, way} from '../correlate/network.js';
import {get, Resolving, say} from '../correlate/resolver.js';
import {gather, TOUR} from '../input/folder.js';
import {clientHello} from '../packet/messages.js';

const REQUEST = 'GET / HTTP/1.1\r\n\r\n';

/** What sets each apart comes late in it, and all the TCP ones open alike. */
const ACTS = {
  plain: flow => flow.close(),
  busy(flow) {
    for (const status of [404, 503]) get(flow, '/', status);
    flow.close();
  },
  late(flow) {
    say(flow, 'client', REQUEST);
    flow.segment('server', ACK);
    flow.network.now += 1500 * MS;
    say(flow, 'server', 'HTTP/1.1 200 OK\r\n\r\n');
    flow.close();
  },
  idle(flow) {
    flow.network.now += 20 * SECOND;
    get(flow, '/', 200);
    flow.close();
  },
  lossy(flow) {
    say(flow, 'client', REQUEST, {reach: 2});
    flow.network.now += 2 * MS;
    get(flow, '/', 200);
    flow.close();
  },
  cut(flow) {
    flow.segment('client', PSH | ACK, 200);
    flow.segment('server', RST | ACK);
  },
};

const network = new Resolving();
const names = new Map();
for (const [index, [name, act]] of Object.entries(ACTS).entries()) {
  const port = 40000 + index;
  const flow = network.flow(way({...WEB, client: `10.244.1.5:${port}`, seenAs: `10.244.1.0:${port}`})).open();
  get(flow, '/', 200);
  act(flow);
  names.set(port, name);
}
const secure = network.flow(way({client: '10.244.1.6:41000', target: '10.244.2.9:443'})).open();
say(secure, 'client', clientHello('pay.shop.test'));
secure.talk().close();
network.resolve('shop.test.corp.example', {A: ['10.96.0.10']});
const forwarder = network.socket();
for (let count = 0; count < 200; count++) network.resolve(`host${count}.zone.test`, {A: ['10.0.0.1']}, forwarder);
names.set(41000, 'secure').set(42000, 'lookup').set(42001, 'forwarder');

const report = await explainEvidence(await gather(network.files()));
const selected = filter =>
  report
    .filtered(filter)
    .ids.map(id => names.get(report.connection(id).original.sport))
    .join(' ');

const ALL_WEB = Object.keys(ACTS).join(' ');

for (const [filter, expected] of Object.entries({
  'src 10.244.1.6': 'secure',
  'dst 10.244.1.6': '',
  'src 10.244.1.0': ALL_WEB,
  'dst 10.96.0.10:80': ALL_WEB,
  'dst port 8080': ALL_WEB,
  'src port 8080': '',
  'src port 40001-40002': 'busy late',
  'src port > 41000': 'lookup forwarder',
  'tcp and dst net != 10.96.0.0/16': 'secure',
  reset: 'cut',
  rst: 'cut',
  slow: 'late',
  'latency > 1s': 'late',
  'latency>=1.4 s': 'late',
  'latency > 2s': '',
  'udp and latency < 100ms': 'lookup forwarder',
  loss: 'lossy',
  'loss > 1': '',
  'loss > 5%': 'lossy',
  'status 200': ALL_WEB,
  'status 404': 'busy',
  'http 503': 'busy',
  '5xx': 'busy',
  'status >= 400': 'busy',
  'status 3xx': '',
  'http and not 4xx and not fault and not slow and not loss': 'plain idle',
  dns: 'lookup forwarder',
  'dns SHOP.test': 'lookup',
  'dns shop.test.': '',
  'dns *.zone.test': 'forwarder',
  'dns host100.zone.test': 'forwarder',
  'dns host200.zone.test': '',
  'tls *.shop.test': 'secure',
  'pay.shop.test': 'secure',
}))
  test(`"${filter}" selects ${expected || 'nothing'}`, () => assert.equal(selected(filter), expected));

test('a wrong term is told what it lacks', () => {
  for (const [filter, message] of Object.entries({
    'latency 1s': /lacks a comparison after "latency", as in "latency > 1s"/,
    'latency > 1': /"1" where a time with its unit/,
    'status teapot': /"teapot" where an HTTP status/,
    'loss > many': /"many" where a number of packets or a percentage/,
    'dst port 70000': /"70000" where a port number/,
    src: /ends after "src"/,
    'latncy > 1s': /Did you mean "latency"\?/,
    '11:07': /lacks "since", "until" or "during" before "11:07"/,
  }))
    assert.throws(() => report.filtered(filter), message, filter);
});

test('any words give a selection or a message', () => {
  const words = `src dst port pod node latency loss status http dns tls since until during slow not and or ( ) > <= != =
    1s 5% 80 5xx * a.b 11:07 +5s -1m .. 2023-11-14 10.0.0.0/8 :: constructor`.split(/\s+/);
  const property = fc.property(fc.array(fc.constantFrom(...words), {maxLength: 5}), chosen => {
    try {
      assert.ok(report.filtered(chosen.join(' ')).ids.length <= names.size);
    } catch (error) {
      if (!(error instanceof UserError)) throw error;
    }
  });
  fc.assert(property, {seed: 14, numRuns: 1000});
});

test('names have a side too', async () => {
  const tour = await explainEvidence(await gatherEvidence([TOUR]));
  const clientsOf = filter => new Set(tour.filtered(filter).ids.map(id => tour.connection(id).original.src));
  assert.deepEqual([...clientsOf('src pod client')], ['172.30.22.3']);
  // The pod reaches itself once, through a Service.
  assert.deepEqual(tour.filtered('dst pod client').ids, tour.filtered('service self').ids);
  assert.deepEqual(tour.filtered('dst service empty').ids, tour.filtered('service empty').ids);
  assert.ok(clientsOf('dst service empty').has('172.30.22.3'));
  assert.ok(clientsOf('src node master').has('172.30.22.3'));
  assert.ok(!clientsOf('src node slave').has('172.30.22.3'));
});
