// A request without an answer, in captures that are known to miss frames.
import assert from 'node:assert/strict';
import {test} from 'node:test';
import {join, u16} from '../packet/build.js';
import {ACK, DNS, explain, MS, Network, SECOND, SYN, WEB, way} from './network.js';

const TAPS = way(WEB);
const fromPort = port => way({...DNS, client: `10.244.1.5:${port}`, seenAs: undefined});
const question = (id, name) => ({
  protocol: 'udp',
  payload: join(u16(id), u16(0x100), u16(1), [0, 0, 0, 0, 0, 0, name.length], name, [0], u16(1), u16(1)),
});

/** What is said of port 41000 after `happen`. Each of the `patchy` taps misses a segment that is acknowledged. */
async function judged(happen, patchy = TAPS) {
  const network = new Network();
  const beside = network.flow(TAPS).open().talk(3);
  for (const missing of patchy) {
    beside.segment('client', ACK, 10, {taps: TAPS.filter(tap => tap !== missing)});
    beside.talk();
  }
  happen(network);
  network.now += 3 * SECOND;
  beside.close();
  const {connections} = await explain(network.files());
  const {outcome, findings} = connections.find(({client}) => client.endsWith(':41000'));
  return [outcome, findings.find(({code}) => code === 'unanswered')?.certainty];
}

function askBesideAnother(network) {
  network.flow(fromPort(41001)).ask();
  const flow = network.flow(fromPort(41000));
  flow.send('client', question(1, 'shop'));
  return flow;
}

test('one query is not judged if its server was answering others', async () => {
  assert.deepEqual(await judged(askBesideAnother), ['unknown', undefined]);
});

test('it is shown to be unanswered if one capture on its way is sound', async () => {
  assert.deepEqual(await judged(askBesideAnother, TAPS.slice(0, -1)), ['lost', 'shown']);
});

test('it is likely unanswered if its server had fallen silent', async () => {
  const afterLastAnswer = network => {
    network.flow(fromPort(41001)).ask();
    network.now += 2 * SECOND;
    network.flow(fromPort(41000)).send('client', question(1, 'shop'));
  };
  assert.deepEqual(await judged(afterLastAnswer), ['lost', 'likely']);
});

for (const socket of ['the same', 'another']) {
  test(`it is lost if it is asked again on ${socket} socket`, async () => {
    const [outcome] = await judged(network => {
      const first = askBesideAnother(network);
      network.now += 300 * MS;
      if (socket === 'the same') first.send('client', question(1, 'shop'));
      else network.flow(fromPort(41002)).send('client', question(2, 'shop'));
    });
    assert.equal(outcome, 'lost');
  });
}

test('a SYN that is sent again is lost', async () => {
  const tryTwice = network => {
    const flow = network.flow(way({...WEB, client: '10.244.1.5:41000', seenAs: undefined}));
    const {seq} = flow.client;
    flow.segment('client', SYN);
    network.now += SECOND;
    flow.segment('client', SYN, 0, {seq});
  };
  const [outcome] = await judged(tryTwice);
  assert.equal(outcome, 'lost');
});
