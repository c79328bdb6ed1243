import assert from 'node:assert/strict';
import {test} from 'node:test';
import {writeLargeCluster} from '../../bench/large-cluster.js';
import {diff} from '../../src/index.ts';
import {compared, edited, filesIn, outline, saved} from './states.js';

function cluster(mode, sizes) {
  const folder = saved({});
  writeLargeCluster(folder, {mode, services: 4, endpoints: 2, nodes: 2, ...sizes});
  return filesIn(folder);
}

const targetsOf = ({affected}) => affected.map(({target}) => target);

/** svc-0-0 is made anew, under another name and at another address. */
const REPLACED = [
  ['svc-0-0', 'svc-0-new'],
  [/10\.128\.0\.3\b/g, '10.128.0.99'],
];

for (const mode of ['iptables', 'nftables', 'ipvs']) {
  const before = cluster(mode);

  test(`${mode}: a pod that was replaced is no difference`, async () => {
    const {differences, otherLines, probed} = await compared(before, edited(before, ...REPLACED));
    assert.deepEqual([differences, otherLines, probed.services], [[], [], 4]);
    assert.ok(probed.changedLines > 0);
  });

  test(`${mode}: a node that still sends to the old pod is broken`, async () => {
    const stale = Object.entries(before).filter(([name]) => name.startsWith('node2/'));
    const {differences} = await compared(before, {...edited(before, ...REPLACED), ...Object.fromEntries(stale)});
    assert.deepEqual(
      differences.map(each => [each.kind, each.after.node, targetsOf(each)]),
      [['broken', 'node2', ['Service default/svc-0']]],
    );
  });

  test(`${mode}: and so it is beside a node that sends to the new one`, async () => {
    const stale = Object.entries(before).filter(([name]) => name.startsWith('node2/'));
    const state = saved({...edited(before, ...REPLACED), ...Object.fromEntries(stale)});
    const {differences} = await diff([state], {nodes: ['node1', 'node2']});
    assert.deepEqual(
      differences.map(each => [each.kind, targetsOf(each)]),
      [['broken', ['Service default/svc-0']]],
    );
    assert.match(outline({differences})[0], /^broken \+ .*10\.128\.0\.3:8080/);
  });

  test(`${mode}: Services that were removed are one difference`, async () => {
    const {differences} = await compared(before, cluster(mode, {services: 2}));
    assert.deepEqual(
      differences.map(each => [each.kind, each.service, targetsOf(each)]),
      [['broken', 'removed', ['Service default/svc-2', 'Service default/svc-3']]],
    );
  });

  test(`${mode}: and so are Services that were added, with their node ports`, async () => {
    const {differences} = await compared(before, cluster(mode, {services: 12}));
    assert.deepEqual(
      differences.map(each => [each.kind, each.service]),
      [['opened', 'added']],
    );
  });

  test(`${mode}: two healthy nodes behave alike`, async () => {
    const {differences, otherLines} = await diff([saved(before)], {nodes: ['node1', 'node2']});
    assert.deepEqual([differences, otherLines], [[], []]);
    const state = saved(before);
    assert.deepEqual(outline(await diff([`${state}/node1`], {after: [`${state}/node2`]})), []);
  });
}

test('what works from one node and not from another is told once', async () => {
  const changes = ['node2: iptables -t raw -A PREROUTING -d 10.96.0.11 -j DROP'];
  const found = await diff([saved(cluster('iptables'))], {nodes: ['node1', 'node2'], changes});
  assert.deepEqual(
    found.differences.map(each => [each.kind, each.before.node, each.after.node, targetsOf(each)]),
    [['broken', 'node1', 'node2', ['Service default/svc-1']]],
  );
});

test('one rule on all nodes is one cause, and is found among more Services than are probed', async () => {
  const state = saved(cluster('iptables', {services: 900, endpoints: 5}));
  const rule = 'iptables -I FORWARD -m conntrack --ctorigdst 10.96.3.20 -j DROP';
  const {differences, probed} = await diff([state], {changes: [`node1: ${rule}`, `node2: ${rule}`]});
  assert.deepEqual(
    differences.map(each => [each.kind, targetsOf(each), each.lines.map(({node}) => node).sort()]),
    [['broken', ['Service default/svc-778'], ['node1', 'node2']]],
  );
  assert.ok(probed.services < probed.allServices);
});

for (const [change, code] of [
  ['node2: sysctl -w net.ipv4.ip_forward=0', 'forwarding-off'],
  ['node2: iptables -I INPUT -p udp --dport 8472 -j DROP', 'rule-drop'],
  ['node1: ip route del 10.129.0.0/16', 'missing-route'],
]) {
  test(`${code} on one of two nodes is one difference, though it stops connections from both`, async () => {
    const state = saved(cluster('iptables', {endpoints: 1}));
    const {differences} = await diff([state], {nodes: ['node1', 'node2'], changes: [change]});
    assert.deepEqual(
      differences.map(({kind, after, also}) => [kind, after.results[0].finding?.code, also[0]?.kind]),
      [['broken', code, 'opened']],
    );
  });
}

test("a client is not put behind a pod's link on one node and outside the other", async () => {
  const rule = 'iptables -I FORWARD -i veth+ -j DROP';
  const changes = [`node1: ${rule} -s 198.51.100.7`, `node2: ${rule} -s 198.51.100.8`].flatMap(each => [
    each,
    each.replace('-I FORWARD -i veth+', '-t raw -I PREROUTING -m physdev --physdev-is-in'),
  ]);
  const {differences} = await diff([saved(cluster('iptables'))], {nodes: ['node1', 'node2'], changes});
  assert.deepEqual(
    differences.filter(({before, after}) => before.interface.startsWith('veth') !== after.interface.startsWith('veth')),
    [],
  );
});

for (const [inputs, left] of [
  ['with the objects', {}],
  ['from the maps alone', {'kubectl.json': null}],
]) {
  test(`cilium: a new Service breaks nothing by dropping outsiders at its ClusterIP, ${inputs}`, async () => {
    const [few, many] = [4, 6].map(services => ({...cluster('cilium', {services}), ...left}));
    const kinds = async (...sides) => [...new Set((await compared(...sides)).differences.map(({kind}) => kind))];
    assert.deepEqual(await kinds(few, many), ['opened']);
    assert.deepEqual(await kinds(many, few), ['broken']);
  });
}

test('a new Service without endpoints breaks nothing by refusing its callers', async () => {
  const before = cluster('iptables');
  const objects = JSON.parse(before['kubectl.json']);
  const {metadata, spec, ...service} = objects.items.find(({kind}) => kind === 'Service');
  const address = {clusterIP: '10.96.9.9', clusterIPs: ['10.96.9.9']};
  objects.items.push({
    ...service,
    metadata: {...metadata, name: 'new'},
    spec: {type: 'ClusterIP', ports: [{port: 80}], ...address},
  });
  const rule =
    '-A KUBE-SERVICES -d 10.96.9.9/32 -p tcp -m tcp --dport 80 -j REJECT --reject-with icmp-port-unreachable';
  const after = edited(before, [/(\*filter[^*]*?)COMMIT/g, `$1${rule}\nCOMMIT`]);
  assert.deepEqual(outline(await compared(before, after)), [`broken + ${rule}`]);
  assert.deepEqual(outline(await compared(before, {...after, 'kubectl.json': JSON.stringify(objects)})), []);
});
