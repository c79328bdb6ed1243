// What other connections, other dumps and `check` add to a fault.
import assert from 'node:assert/strict';
import {readdirSync, readFileSync} from 'node:fs';
import {join} from 'node:path';
import {test} from 'node:test';
import {lacking} from '../../src/findings/advice/dumps.ts';
import {emptyNode} from '../../src/model/node.ts';
import {explainEvidence} from '../../src/view/explain.ts';
import {GATE} from '../advice/texts.js';
import {ACK, explain, Network, RST, SYN, way} from '../correlate/network.js';
import {traced} from '../findings/twins.js';
import {gather, ROOT} from '../input/folder.js';
import {folderOf, objects, recorded} from '../kernel/saved-state.js';
import {announced, OWNER, onLink, printed, RIVAL, refusedBy, replied, servedBy} from './link.js';

const toldOf = ({findings}) => findings.map(({certainty, severity, code}) => `${certainty} ${severity} ${code}`);
const codesOf = ({findings}) => findings.map(({severity, code}) => (severity === 'note' ? `note ${code}` : code));

function filesIn(folder) {
  const names = readdirSync(folder, {recursive: true}).filter(name => /\.(txt|json|pcap)$/.test(name));
  return Object.fromEntries(names.map(name => [name, readFileSync(join(folder, name))]));
}

test('a second MAC is shown to be the cause once the first is heard from again', async () => {
  const [, refused] = await onLink(servedBy(OWNER, 40001), announced(RIVAL), refusedBy(RIVAL, 40002), replied(OWNER));
  const [cause] = refused.findings;
  assert.deepEqual(codesOf(refused), ['duplicate-address', 'note port-closed']);
  assert.equal(cause.certainty, 'shown');
  assert.match(cause.message, new RegExp(`met ${RIVAL}, while ${OWNER} answers`));
  assert.deepEqual(
    cause.evidence.map(({line}) => line),
    [2, 4],
  );
});

test('two MACs that take turns are a note where nothing fails', async () => {
  const [served] = await onLink(replied(OWNER), replied(RIVAL), replied(OWNER), servedBy(OWNER, 40001));
  assert.deepEqual(toldOf(served), ['likely note duplicate-address']);
});

const CALICO = 'ee:ee:ee:ee:ee:ee';
const INNOCENT = {
  'a proxy': [replied(OWNER), ...[2, 3, 4].map(host => replied(RIVAL, `10.7.2.${host}`)), replied(OWNER)],
  "Calico's placeholder": [replied(OWNER), replied(CALICO), replied(OWNER)],
  'an address that moved before anything was served': [replied(RIVAL), announced(OWNER)],
};
for (const [name, events] of Object.entries(INNOCENT))
  test(`${name} is no duplicate`, async () => {
    assert.deepEqual((await onLink(...events, refusedBy(OWNER, 40001))).map(codesOf), [['port-closed']]);
  });

test('one address on two links is no duplicate', async () => {
  const {connections} = await explain({
    'gate/lan1.txt': printed([replied(OWNER), [], replied(OWNER), refusedBy(OWNER, 40001)]),
    'gate/lan2.txt': printed([[], replied(RIVAL)]),
  });
  assert.deepEqual(connections.map(codesOf), [['port-closed']]);
});

function refuse(flow) {
  flow.segment('client', SYN);
  flow.segment('server', RST | ACK);
}
const serve = flow => flow.open().talk().close();

/** Connections from a pod of node1 to the Service `web`, each as [backend, what it does]. */
async function toWeb(acts, edit = text => text) {
  const network = new Network();
  for (const [index, [backend, act]] of acts.entries()) {
    const ends = {client: `10.244.22.3:${41000 + index}`, target: '10.96.0.84:80', server: `${backend}:8080`};
    const [first, last] = way({...ends, nodes: ['node1']});
    act(
      network.flow([
        {...first, at: 'node1/cni0'},
        {...last, at: `node1/${backend.includes('.78.') ? 'flannel.1' : 'veth9'}`},
      ]),
    );
  }
  const files = filesIn(folderOf('iptables'));
  return (await explain({...files, 'kubectl.json': edit(String(files['kubectl.json'])), ...network.files()}))
    .connections;
}
const withoutEndpoint = address =>
  objects(find => {
    const slice = find('EndpointSlice', 'web');
    slice.endpoints = slice.endpoints.filter(({addresses}) => addresses[0] !== address);
  });

test('a backend that refuses while its sibling answers is blamed, and not the targetPort', async () => {
  const [, {findings}] = await toWeb([
    ['10.244.78.3', serve],
    ['10.244.78.4', refuse],
  ]);
  assert.match(findings[0].message, /Another backend .* answered on that port: 10\.244\.78\.3:8080/);
  assert.match(findings[0].fix, /^The port is right, so look at pod spare/);
});

test('where all backends refuse, the targetPort is the suspect', async () => {
  const [, {findings}] = await toWeb([
    ['10.244.78.3', refuse],
    ['10.244.78.4', refuse],
  ]);
  assert.match(findings[0].message, /No other backend that was tried answered either/);
  assert.match(findings[0].fix, /targetPort/);
});

test('drift leads where the stale rule chose the server, follows another fault, and spares what works', async () => {
  const acts = [
    ['10.244.78.4', refuse],
    ['10.244.78.3', refuse],
    ['10.244.78.4', serve],
  ];
  const connections = await toWeb(acts, withoutEndpoint('10.244.78.4'));
  assert.deepEqual(connections.map(codesOf), [['drift', 'note port-closed'], ['port-closed', 'note drift'], []]);
  assert.equal(connections[0].findings[0].node, 'node1');
});

test('port-closed says where the node listens instead, and does not ask for ss again', async () => {
  const network = new Network();
  const [tap] = way({client: '10.7.1.2:40000', target: '10.7.1.1:5432', nodes: ['gate']});
  refuse(network.flow([{...tap, at: 'gate/lan0'}]));
  const dumps = Object.entries(GATE).map(([name, lines]) => [name, lines.join('\n')]);
  const sockets = 'LISTEN 0 128 127.0.0.1:5432 0.0.0.0:* users:(("postgres",pid=7,fd=3))\n';
  const {connections} = await explain({...Object.fromEntries(dumps), 'gate/ss.txt': sockets, ...network.files()});
  const [{message, fix}] = connections[0].findings;
  assert.match(message, /open only at 127\.0\.0\.1:5432 \(postgres\)/);
  assert.doesNotMatch(fix, /`ss/);
});

const withRange = cidr =>
  objects((_, items) =>
    items.push({
      apiVersion: 'networking.k8s.io/v1',
      kind: 'ServiceCIDR',
      metadata: {name: 'all'},
      spec: {cidrs: [cidr]},
    }),
  );
const withoutFar = objects((find, items) => items.splice(items.indexOf(find('Service', 'far')), 1));
const VACANCIES = [
  ['a port that the Service lacks', 'iptables', '10.96.0.47:81', {}, 'shown'],
  ['a free address in nftables mode', 'nftables', '10.43.1.2:80', {}, 'shown'],
  ['a free address, by the rules alone', 'iptables', '10.96.1.2:80', {'kubectl.json': null}, 'likely'],
  ['a free address in a ServiceCIDR', 'iptables', '10.99.0.1:80', {'kubectl.json': withRange('10.96.0.0/12')}, 'shown'],
  ['an address beyond the ClusterIPs', 'iptables', '10.99.0.1:80', {}, undefined],
  ['a Service that only the rules have', 'iptables', '10.96.0.47:80', {'kubectl.json': withoutFar}, undefined],
];
for (const [name, mode, to, edits, certainty] of VACANCIES)
  test(`no-such-service is ${certainty ?? 'not reported'} for ${name}`, async () => {
    const findings = await traced(recorded(mode, edits), {from: '10.244.22.3', node: 'node1', to});
    assert.equal(findings.find(({code}) => code === 'no-such-service')?.certainty, certainty);
  });

const DUMPS = [
  'rules',
  'rule counters',
  'legacy rules',
  'nft',
  'ipvs',
  'ipvs connections',
  'routes',
  'conntrack',
  'conntrack counters',
  'nstat',
  'queues',
  'link counters',
];

test('no finding or open question of a recording asks for a dump that all its nodes have', async () => {
  const groups = ['faults', 'explain'].map(group => join(ROOT, 'test/fixtures', group));
  const folders = groups.flatMap(group => readdirSync(group).map(name => join(group, name)));
  const asked = [];
  let held = 0;
  for (const folder of folders) {
    const report = await explainEvidence(await gather(filesIn(folder)));
    const nodes = [...report.traffic.topology.cluster.nodes.values()];
    for (const {original, findings, open} of report.ids.map(report.connection)) {
      const lacked = nodes.flatMap(node => lacking(node, original.dst, ...DUMPS));
      const commands = lacking(emptyNode('bare'), original.dst, ...DUMPS).filter(command => !lacked.includes(command));
      // A finding of no node is about somewhere else, and a second look at another time is a new dump.
      const told = findings.flatMap(({node, message, fix = ''}) => (node ? [message, fix] : []));
      const texts = [...told, ...open].filter(text => !text.includes('again while capturing'));
      asked.push(...texts.filter(text => commands.some(command => text.includes(command))));
      held += commands.length;
    }
  }
  assert.ok(held > 0);
  assert.deepEqual(asked, []);
});
