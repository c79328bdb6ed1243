// Captures beside Cilium's maps. Under BPF host routing a pod's device shows only what the pod sends.
import assert from 'node:assert/strict';
import {test} from 'node:test';
import {ACK, explain, Network, PSH, RST, SECOND, SYN, verdicts} from '../correlate/network.js';
import {clusterIn, deviceOf, endOf, identityOf, LEGACY, PER_PACKET} from './cluster.js';

const NATIVE = {routing: 'native', ...PER_PACKET};
const CLIENT = endOf('client:40000');

/** A packet with these ends on a link, after so many routers. */
const seen = (at, src, dst, routers, link) => ({at, src, dst, routers, link: link.split(' ')});

/** From the client's pod to `far`, and back as far as the client's node. */
function ways(target, server) {
  const request = [
    seen(`a/${deviceOf('client')}`, CLIENT, target, 0, 'client a'),
    seen('a/eth0', CLIENT, server, 1, 'a b'),
    seen('b/eth0', CLIENT, server, 1, 'a b'),
  ];
  const reply = [
    seen(`b/${deviceOf('far')}`, server, CLIENT, 0, 'far b'),
    seen('b/eth0', server, CLIENT, 1, 'b a'),
    seen('a/eth0', server, CLIENT, 1, 'b a'),
  ];
  return {request, reply};
}

/** Other pings from each point, before and after, show that the captures were running. */
async function explained(dumps, {request, reply}, talk, sees) {
  const network = new Network({sees});
  const others = [...request, ...reply].map(tap => network.flow([{...tap, src: '10.9.9.1', dst: '224.0.0.1'}]));
  const tick = seq => {
    for (const other of others) other.send('client', {protocol: 'echo', identifier: 1, seq, answer: 0});
    network.now += 3 * SECOND;
  };
  const flow = network.flow(request);
  flow.server.taps = reply;
  tick(1);
  talk(flow, network);
  network.now += 3 * SECOND;
  tick(2);
  const {connections} = await explain({...dumps, ...network.files()});
  return {connections: connections.filter(({protocol}) => protocol !== 'icmp')};
}

const endings = answer => verdicts(answer).map(line => line.split(' ').slice(4).join(' '));

const DUMPS = {
  'all dumps': clusterIn(NATIVE),
  'the maps alone': clusterIn({...NATIVE, without: /\/ip/}),
  'no status': clusterIn({...NATIVE, without: /status|config/}),
  'only the status': clusterIn({...NATIVE, without: /cilium-bpf/}),
  "none of Cilium's dumps": clusterIn({...NATIVE, without: /cilium-/}),
  'no dumps': {},
};
const TO_DNS = ways(endOf('far:53'), endOf('far:53'));
const TO_SERVICE = ways(endOf('service:80'), endOf('far:8080'));

for (const [what, dumps] of Object.entries(DUMPS)) {
  test(`a reply that ends at the NIC is no loss, with ${what}`, async () => {
    assert.deepEqual(endings(await explained(dumps, TO_DNS, flow => flow.ask())), ['answered']);
    const asksOften = (flow, network) => {
      for (let round = 0; round < 8; round++, network.now += SECOND) flow.ask();
    };
    assert.deepEqual(endings(await explained(dumps, TO_SERVICE, asksOften)), ['answered']);
    const {connections} = await explained(dumps, TO_SERVICE, flow =>
      flow
        .open()
        .talk(20, SECOND / 10)
        .close(),
    );
    assert.deepEqual(
      connections.map(({outcome, findings}) => [outcome, findings]),
      [['answered', []]],
    );
  });

  test(`a client that resets the SYN-ACK is not taken to have got it untranslated, with ${what}`, async () => {
    const {connections} = await explained(dumps, TO_SERVICE, flow => {
      flow.segment('client', SYN);
      flow.segment('server', SYN | ACK);
      flow.segment('client', RST);
    });
    assert.deepEqual(endings({connections}), ['answered']);
  });

  test(`the client's device alone does not show that nothing came back, with ${what}`, async () => {
    const answer = await explained(
      dumps,
      TO_DNS,
      flow => flow.ask(),
      at => at.includes(deviceOf('client')),
    );
    assert.deepEqual(endings(answer), ['unknown']);
  });
}

test('under legacy host routing, a reply that ends at the NIC is lost', async () => {
  const answer = await explained(clusterIn({...NATIVE, ...LEGACY}), TO_DNS, flow => flow.ask());
  assert.deepEqual(endings(answer), ['lost lost-in-node']);
});

test('a balancer with direct return is not expected to see the answer', async () => {
  const [client, target, server] = ['outside:40000', 'a:30080', 'far:53'].map(end => endOf(end));
  const request = [seen('a/eth0', client, target, 0, 'outside a'), seen('a/eth0', client, server, 1, 'a b')];
  const ending = async lbMode => {
    const dumps = clusterIn({...NATIVE, lbMode});
    dumps['a/cilium-bpf-lb-list.txt'] = dumps['a/cilium-bpf-lb-list.txt'].replaceAll(':8080', ':53');
    const ask = flow => flow.send('client', {protocol: 'udp', payload: 'question'});
    return endings(await explained(dumps, {request, reply: []}, ask));
  };
  assert.deepEqual(await ending('DSR'), ['unknown']);
  assert.match((await ending('SNAT'))[0], /^lost/);
});

const ctLine = (kind, from, to, revNat = 0) =>
  `TCP ${kind} ${from} -> ${to} expires=400 Packets=0 Bytes=0 RxFlagsSeen=0x00 LastRxReport=0 TxFlagsSeen=0x02 LastTxReport=380 Flags=0x0000 [ ] RevNAT=${revNat} SourceSecurityID=0 IfIndex=0 BackendID=0\n`;

test('conntrack tells which backend a packet was dropped on its way to', async () => {
  const [target, policies] = [endOf('service:81'), {client: ['Allow Egress 7 ANY']}];
  const request = ways(target, target).request.slice(0, 1);
  const verdictWith = async backend => {
    const entries = ctLine('SVC', CLIENT, target, 401) + ctLine('OUT', CLIENT, backend, 401);
    const dumps = clusterIn({...NATIVE, policies, files: backend && {'a/cilium-bpf-ct-list.txt': entries}});
    return verdicts(await explained(dumps, {request, reply: []}, flow => flow.segment('client', SYN)));
  };
  for (const backend of [endOf('near:8080'), endOf('far:8080')])
    assert.deepEqual(await verdictWith(backend), [`${CLIENT} ${target} ${CLIENT} ${backend} lost policy-drop`]);
  assert.deepEqual(await verdictWith(undefined), [`${CLIENT} ${target} ${CLIENT} ${target} lost policy-drop`]);
});

test('a policy is blamed for the middle of a connection only if conntrack shows who opened it', async () => {
  const server = endOf('far:8080');
  const policies = {far: [`Allow Ingress ${identityOf('near')} ANY`]};
  const faultsWith = async entries => {
    const dumps = clusterIn({...NATIVE, policies, files: entries && {'b/cilium-bpf-ct-list.txt': entries}});
    const {connections} = await explained(dumps, ways(server, server), (flow, network) => {
      for (let again = 0; again < 4; again++, network.now += SECOND) flow.segment('client', PSH | ACK, 20, {reach: 3});
    });
    return connections.flatMap(({findings}) => findings.map(({code}) => code)).filter(code => code === 'policy-drop');
  };
  assert.deepEqual(await faultsWith(ctLine('IN', CLIENT, server)), ['policy-drop']);
  assert.deepEqual(await faultsWith(ctLine('OUT', server, CLIENT)), []);
  assert.deepEqual(await faultsWith(undefined), []);
});
