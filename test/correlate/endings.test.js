import assert from 'node:assert/strict';
import {test} from 'node:test';
import {explainEvidence} from '../../src/view/explain.ts';
import {gather} from '../input/folder.js';
import {idle, inVain, ONLY_IN, RESETTING, rejected, STATEFUL, tapsOf, throughGate, timeout} from './endings.js';
import {ACK, back, explain, FIN, MS, Network, PSH, RST, SECOND, SYN, WEB, WEB6, way} from './network.js';

const DATA = PSH | ACK;
const SERVICE = {target: '10.96.0.7:80', server: '10.7.2.2:80'};
const DNAT = {nat: ['PREROUTING -d 10.96.0.7/32 -j DNAT --to-destination 10.7.2.2']};
const MASQUERADED = {ends: {seenAs: '10.7.2.1:40000'}, rules: {nat: ['POSTROUTING -o lan1 -j MASQUERADE']}};

/** The last connection's outcome, ending and findings. */
function told({connections}) {
  const {outcome, ending, findings} = connections.at(-1);
  const codes = findings.map(({code, severity, node}) => [severity === 'note' && 'note', code, node]);
  return [[outcome], [ending?.how, ending?.by], ...codes].map(words => words.filter(Boolean).join(' ')).join(', ');
}

function transfer(flow, from, {acknowledged = true} = {}) {
  for (let count = 0; count < 30; count++) {
    flow.segment(from, ACK, 1400);
    if (acknowledged || count < 25) flow.segment(from === 'client' ? 'server' : 'client', ACK);
  }
  return flow;
}

/** `sender` sends a segment along these taps, and the other end, which knows no such connection, resets it. */
function astray(flow, sender, taps) {
  flow.segment(sender, DATA, 50, {taps});
  flow.segment(sender === 'client' ? 'server' : 'client', RST, 0, {taps: back(taps), id: 0});
}

const untranslated = flow => astray(idle(flow, 9), 'server', back(tapsOf({})));
const movedPort = flow => astray(idle(flow, 9), 'client', tapsOf({seenAs: '10.7.2.1:1025'}));
const forgotten = seconds => flow => inVain(idle(flow, seconds), 'client', 20, ONLY_IN);

function abortedByServer(flow, options) {
  flow.open().talk(2).segment('client', DATA, 40);
  flow.segment('server', RST, 0, options?.(flow));
}

function acknowledgementsDie(flow) {
  inVain(transfer(flow.open().talk(), 'server'), 'server', 1400, {}, () => flow.segment('client', ACK, 0, ONLY_IN));
}

function refusedMidway(flow) {
  const taps = [{...flow.server.taps.at(-1), src: '10.7.1.1', dst: '10.7.1.2', routers: 0}];
  flow.open().talk();
  for (const wait of [200, 400, 800]) {
    const quote = flow.segment('client', DATA, 20, ONLY_IN);
    flow.send(
      'server',
      {protocol: 'unreachable', quote},
      {taps: [{...taps[0], src: '10.7.2.2:80', dst: '10.7.1.2:40000'}]},
    );
    flow.network.now += wait * MS;
  }
}

function association(flow, ...chunks) {
  const sent = [['client', 1], ['server', 2], ['client', 10], ['server', 11], ...chunks];
  for (const [from, chunk] of sent)
    flow.send(from, {protocol: 'sctp', tag: chunk === 1 ? 0 : 7, chunk, payload: `${flow.network.draw()}`.padEnd(16)});
}

function latePush(flow) {
  flow.ask().network.now += 40 * SECOND;
  flow.send('server', {protocol: 'udp', payload: 'news'}, ONLY_IN);
  flow.network.now += SECOND;
}

/** What is told, what happens, and the setting. */
const CASES = {
  'a close': ['answered, closed client', flow => flow.open().talk().close()],
  'no end': ['answered, open', flow => flow.open().talk()],
  'a reset after the answer': [
    'answered, reset client',
    flow =>
      flow
        .open()
        .talk()
        .segment('client', RST | ACK),
  ],
  'a reset of the SYN-ACK': [
    'answered, reset client, note reset-by-peer',
    flow => {
      for (const [from, flags] of [
        ['client', SYN],
        ['server', SYN | ACK],
        ['client', RST | ACK],
      ])
        flow.segment(from, flags);
    },
  ],
  'a reset that meets a late close_notify': [
    'answered, closed server',
    flow => {
      flow
        .open()
        .talk()
        .segment('server', FIN | ACK);
      flow.segment('client', DATA, 24);
      flow.segment('server', RST);
    },
  ],
  "a request that crosses the server's FIN": [
    'reset, reset server, reset-by-peer',
    flow => {
      flow
        .open()
        .talk()
        .segment('server', FIN | ACK);
      flow.segment('client', DATA, 200);
      flow.segment('server', RST);
    },
  ],
  'a client that says goodbye and resets': [
    'answered, reset client',
    flow => {
      flow.open().talk().segment('client', DATA, 6);
      flow.segment('client', RST | ACK);
    },
  ],
  'a client that gives up on its request': [
    'reset, reset client, reset-by-peer',
    (flow, network) => {
      flow.open().segment('client', DATA, 90);
      flow.segment('server', ACK);
      network.now += 0.5 * SECOND;
      flow.segment('client', RST | ACK);
    },
  ],
  'an aborted upload': [
    'reset, reset server, reset-by-peer',
    flow => transfer(flow.open(), 'client').segment('server', RST),
  ],
  'an aborted download': [
    'reset, reset server, reset-by-peer',
    flow => transfer(flow.open().talk(), 'server', {acknowledged: false}).segment('server', RST | ACK),
  ],
  'a download that is aborted with all of it acknowledged': [
    'answered, reset server, note reset-by-peer',
    flow => transfer(flow.open().talk(), 'server').segment('server', RST | ACK),
  ],
  'a short answer that the server resets at once': [
    'answered, reset server, note reset-by-peer',
    flow =>
      flow
        .open()
        .talk()
        .segment('server', RST | ACK),
  ],
  'an idle connection that the server resets': [
    'answered, reset server',
    flow => idle(flow, 60).segment('server', RST | ACK),
  ],
  'messages in one direction, and a reset long after them': [
    'answered, reset server',
    (flow, network) => {
      flow.open();
      for (const seconds of [1, 1, 60]) {
        flow.segment('client', DATA, 200);
        flow.segment('server', ACK);
        network.now += seconds * SECOND;
      }
      flow.segment('server', RST | ACK);
    },
  ],
  'a WINDOW_UPDATE under TLS, and a reset long after it': [
    'answered, reset server',
    (flow, network) => {
      flow.open().talk(2).segment('client', DATA, 35);
      flow.segment('server', ACK);
      network.now += 60 * SECOND;
      flow.segment('server', RST | ACK);
    },
  ],
  'a client that resets what comes after a silence': [
    'reset, reset client, reset-by-peer',
    flow => astray(idle(flow, 9), 'server', flow.server.taps),
  ],
  'a client that resets a close_notify after a silence': [
    'answered, reset client',
    flow => {
      idle(flow, 9).segment('server', DATA, 24);
      flow.segment('client', RST);
    },
  ],
  'a transfer that its control connection calls off': [
    'answered, reset server',
    (control, network) => {
      control.open().talk();
      const data = transfer(network.flow(tapsOf({client: '10.7.1.2:40002'})).open(), 'client');
      control.talk();
      data.segment('server', RST);
      control.talk().close();
    },
  ],
  "the server's reset with the IP ID 0": [
    'reset, reset server, reset-by-peer',
    flow => abortedByServer(flow, () => ({id: 0})),
  ],
  "the server's reset, which the first capture missed": [
    'reset, reset server, reset-by-peer',
    flow => abortedByServer(flow, ({server}) => ({taps: server.taps.slice(1)})),
  ],
  "a rule's reset": ['reset, reset path, reset-in-path gate', rejected, {rules: RESETTING}],
  "a rule's reset, at one point": ['reset, reset path, reset-in-path gate', rejected, {rules: RESETTING, only: 'lan0'}],
  "a node's reset": ['reset, reset path, reset-in-path gate', rejected],
  'a reset with another TTL': ['reset, reset path, reset-in-path', rejected, {only: 'lan0'}],
  'a reset with an IP ID from elsewhere': [
    'reset, reset path, reset-in-path',
    flow => abortedByServer(flow, ({server}) => ({id: (server.id + 20_000) & 0xffff})),
    {only: 'lan0'},
  ],
  'an ICMP reject in mid-connection': ['stalled, open, reset-in-path', refusedMidway, {only: 'lan0'}],
  'a silence, then an INVALID rule': [
    'stalled, open, conntrack-expired gate',
    forgotten(9),
    {rules: STATEFUL, sysctl: timeout(5)},
  ],
  'the same with no sysctl': ['stalled, open, conntrack-expired gate', forgotten(9), {rules: STATEFUL}],
  'the same at one point': [
    'stalled, open, conntrack-expired gate',
    forgotten(9),
    {rules: STATEFUL, sysctl: timeout(5), only: 'lan0'},
  ],
  'a silence within the timeout': [
    'stalled, open, lost-in-node gate',
    forgotten(9),
    {rules: STATEFUL, sysctl: timeout(600)},
  ],
  'a silence, then no DNAT': [
    'reset, reset client, conntrack-expired gate',
    untranslated,
    {ends: SERVICE, rules: DNAT, sysctl: timeout(5)},
  ],
  'the same, seen only by the client': [
    'reset, reset client, conntrack-expired gate',
    untranslated,
    {ends: SERVICE, rules: DNAT, sysctl: timeout(5), only: 'lan0'},
  ],
  'a silence, then another backend': [
    'reset, reset server, conntrack-expired gate',
    flow => astray(idle(flow, 9), 'client', tapsOf({...SERVICE, server: '10.7.2.3:80'})),
    {ends: SERVICE, rules: DNAT, sysctl: timeout(5)},
  ],
  'a silence, then another source port': [
    'reset, reset server, conntrack-expired gate',
    movedPort,
    {...MASQUERADED, sysctl: timeout(5)},
  ],
  'a silence that something beyond forgot': [
    'stalled, open, conntrack-expired',
    flow => inVain(idle(flow, 400), 'client', 20),
    {sysctl: timeout(86_400)},
  ],
  'a silence that did no harm': [
    'answered, closed client',
    flow => idle(flow, 9).talk().close(),
    {rules: STATEFUL, sysctl: timeout(5)},
  ],
  'a datagram after a silence': ['stalled, , conntrack-expired gate', latePush, MASQUERADED],
  'acknowledgements that die': ['stalled, open, lost-in-node gate', acknowledgementsDie],
  'a download that dies, and a client that gives up': [
    'stalled, timed-out client, lost-in-node gate',
    flow => {
      const {seq} = transfer(flow.open().talk(), 'server').server;
      inVain(flow, 'server', 1400, ONLY_IN);
      flow.segment('client', RST | ACK, 0, {ack: seq});
    },
  ],
  'large packets that never passed': [
    'stalled, open, mtu-black-hole gate',
    flow => inVain(flow.open().talk(), 'server', 1400, ONLY_IN),
  ],
  'large packets that never passed, and a small one after them': [
    'stalled, open, lost-in-node gate',
    flow => {
      inVain(flow.open().talk(), 'server', 1400, ONLY_IN);
      flow.segment('server', ACK, 0, ONLY_IN);
    },
  ],
  "SCTP's SHUTDOWN": [
    'answered, closed client',
    flow => association(flow, ['client', 0], ['server', 0], ['client', 7], ['server', 8]),
  ],
  "SCTP's ABORT": ['reset, reset server, reset-by-peer', flow => association(flow, ['client', 0], ['server', 6])],
};

for (const [name, [expected, act, setting]] of Object.entries(CASES))
  test(`${name}: ${expected}`, async () => assert.equal(told(await explain(throughGate(act, setting))), expected));

for (const ends of [WEB, WEB6])
  test(`a reset that begins between two nodes is placed there, for ${ends.client}`, async () => {
    const network = new Network();
    const flow = network.flow(way(ends)).open().talk();
    flow.segment('client', DATA, 40, {reach: 2});
    flow.segment('server', RST, 0, {taps: flow.server.taps.slice(2).map(tap => ({...tap, routers: tap.routers - 1}))});
    const answer = await explain(network.files());
    assert.equal(told(answer), 'reset, reset path, reset-in-path');
    assert.match(answer.connections[0].findings[0].message, /first appears at a\/eth0.* not at b\/eth0/);
  });

test('a reset is only likely to be that of an end of which nothing else is seen, or after a silence', async () => {
  const certaintyOf = async act => (await explain(throughGate(act))).connections[0].findings[0].certainty;
  const alone = flow => {
    flow.segment('client', DATA, 500);
    flow.segment('server', RST);
  };
  const afterSilence = flow => astray(idle(flow, 9), 'client', flow.client.taps);
  const certainties = [
    await certaintyOf(flow => abortedByServer(flow)),
    await certaintyOf(alone),
    await certaintyOf(afterSilence),
  ];
  assert.deepEqual(certainties, ['shown', 'likely', 'likely']);
});

test('a FIN that is sent in vain is told from one that is acknowledged', async () => {
  const storyOf = async act => {
    const report = await explainEvidence(await gather(throughGate(act, {only: 'lan0'})));
    return JSON.stringify(report.connection(report.ids[0]).timeline(), (key, value) =>
      key === 'hop' || key === 'packet' ? undefined : value,
    );
  };
  const ignored = flow => {
    const {seq} = idle(flow, 5).client;
    for (const wait of [200, 400, 800]) {
      flow.segment('client', FIN | ACK, 0, {seq});
      flow.network.now += wait * MS;
    }
  };
  assert.match(await storyOf(ignored), /closed by the client after 5\.0\d+ s, and the server never acknowledged that/);
  assert.match(await storyOf(flow => idle(flow, 5).close()), /closed by the client after 5\.0\d+ s"/);
});

test('the ending is timed from the first packet to the first FIN', async () => {
  const {connections} = await explain(throughGate(flow => idle(flow, 3).close()));
  assert.equal(Math.round(connections[0].ending.afterMs), 3000);
});
