// Recordings of Docker Swarm's ingress mesh, Docker's resolver, and macvlan and ipvlan pods, whole and with parts left out.
import assert from 'node:assert/strict';
import {readdirSync} from 'node:fs';
import {test} from 'node:test';
import {gatherState} from '../../src/input/saved-state.ts';
import {explained, hopline, points, root} from '../explain/hopline.js';

const SWARM = 'test/fixtures/hosts/swarm.sbox-forwarding';
const FILES = readdirSync(root + SWARM, {recursive: true}).filter(file => file.includes('/'));
const HOSTS = /^(manager|worker)\//;
const LOST = ['--filter', 'port 46892'];
const TO_MESH = ['--from', '192.168.40.200', '--to', '192.168.40.21:8080'];

const without = pattern => FILES.filter(file => !pattern.test(file));
const wayOf = ({hops}) => hops.map(({node}) => node).filter((node, at, all) => node !== all[at - 1]);
const causeOf = ({findings: [{code, node}]}) => [code, node];
const rewritesOf = ({translations}) => translations.map(({kind, node}) => `${kind} ${node}`);
const traced = (files, ...words) => JSON.parse(hopline(['trace', '--json', ...files, ...words], {cwd: SWARM}).stdout);
const ALL_REWRITES = ['DNAT manager', 'DNAT manager-sbox', 'SNAT manager-sbox', 'REDIRECT web'];
const THROUGH_MESH = ['manager', 'manager-sbox', 'manager-ingress', 'manager', 'worker', 'worker-ingress', 'web'];

async function nodesOf(files) {
  return (await gatherState(files.map(file => `${root}${SWARM}/${file}`))).cluster.nodes;
}

test('namespaces are joined although both hosts have the same indexes, addresses and container MACs', async () => {
  const nodes = await nodesOf(FILES);
  assert.deepEqual(Object.fromEntries([...nodes.values()].map(({name, host}) => [name, host])), {
    manager: 'manager',
    'manager-ingress': 'manager',
    'manager-sbox': 'manager',
    web: 'worker',
    worker: 'worker',
    'worker-ingress': 'worker',
    'worker-sbox': 'worker',
  });
  assert.equal(nodes.get('worker').interfaces.get('veth6dbe9ea').peer.node, 'worker-sbox');
  assert.equal(nodes.get('worker-ingress').interfaces.get('vxlan0').lower.node, 'worker');
});

test('where only the indexes speak, and for two hosts alike, nothing is paired', async () => {
  const nodes = await nodesOf(without(/fdb|neigh/));
  for (const name of ['manager-sbox', 'worker-sbox']) {
    assert.equal(nodes.get(name).host, name);
    assert.equal(nodes.get(name).interfaces.get('eth1').peer, undefined);
  }
});

test("a namespace is not paired with another host's veth when its own host has no dump", async () => {
  const nodes = await nodesOf(FILES.filter(file => /^(manager|worker-sbox)\//.test(file)));
  assert.equal(nodes.get('worker-sbox').host, 'worker-sbox');
});

test('a packet is followed through every namespace, and through its host twice, on one clock for each host', () => {
  const {connections, clocks} = explained(SWARM, '.', ...LOST);
  const [lost] = connections;
  const hops = lost.request.hops.filter(hop => hop.node !== 'worker-sbox');
  assert.deepEqual(wayOf({hops}), THROUGH_MESH);
  assert.deepEqual(rewritesOf(lost), ALL_REWRITES);
  assert.deepEqual(causeOf(lost), ['forwarding-off', 'manager-sbox']);
  const offsets = Object.fromEntries(clocks.map(({node, offsetMs}) => [node, offsetMs]));
  assert.deepEqual([offsets['manager-sbox'], offsets['manager-ingress']], [offsets.manager, offsets.manager]);
  assert.deepEqual([offsets.web, offsets['worker-ingress']], [offsets.worker, offsets.worker]);
  assert.ok(Math.abs(offsets.worker - offsets.manager - 31.4) < 0.1);
});

test("a bridge's flooded copy is marked, and is no part of the way", () => {
  assert.match(hopline(['explain', '.', ...LOST], {cwd: SWARM}).stdout, /worker-sbox +eth0 +in +a flooded copy/);
  const [lost] = explained(SWARM, ...without(/-ingress\//), ...LOST).connections;
  assert.equal(lost.server, '10.0.0.5:80');
  assert.deepEqual(rewritesOf(lost), ALL_REWRITES);
});

test('namespaces that have dumps and no capture are walked', () => {
  const [lost] = explained(
    SWARM,
    ...FILES.filter(file => HOSTS.test(file) || !file.endsWith('.pcap')),
    ...LOST,
  ).connections;
  assert.deepEqual(rewritesOf(lost), ALL_REWRITES);
  assert.deepEqual(causeOf(lost), ['forwarding-off', 'manager-sbox']);
});

for (const [what, files] of [
  ['only the hosts have dumps', FILES.filter(file => HOSTS.test(file))],
  ['the namespace at fault has none', without(/^manager-sbox/)],
]) {
  test(`no other namespace is blamed where ${what}`, () => {
    const [lost] = explained(SWARM, ...files, ...LOST).connections;
    assert.deepEqual(causeOf(lost), ['unanswered', null]);
    assert.deepEqual(
      lost.translations.slice(0, 3).map(({inUnseenNamespace = false}) => inUnseenNamespace),
      [false, true, true],
    );
    const {stdout} = hopline(['explain', ...files, ...LOST], {cwd: SWARM});
    assert.match(stdout, /no dump +it passes another namespace of this host, behind veth84f078b/);
    assert.doesNotMatch(stdout, /vxlan0 +out +out of vxlan/);
  });
}

test('captures alone show which namespaces share a clock', () => {
  const {clocks} = explained(SWARM, ...FILES.filter(file => file.endsWith('.pcap')));
  const offsetOf = name => clocks.find(({node}) => node === name).offsetMs;
  assert.equal(offsetOf('web'), offsetOf('worker-ingress'));
  assert.ok(Math.abs(offsetOf('web') - offsetOf('manager') - 31.4) < 1);
});

test('trace goes through the mesh, and finds where the answer is dropped', () => {
  const [branch] = traced(['.'], ...TO_MESH).branches;
  assert.deepEqual(wayOf({hops: branch.request}), THROUGH_MESH);
  assert.deepEqual(rewritesOf(branch), ALL_REWRITES);
  assert.deepEqual(causeOf(branch), ['forwarding-off', 'manager-sbox']);
});

test('trace says that it ends at a namespace without a dump', () => {
  const [branch] = traced(without(/^manager-sbox/), ...TO_MESH).branches;
  assert.deepEqual([branch.outcome, branch.server, branch.findings], ['delivered', '172.18.0.2:8080', []]);
  assert.match(branch.assumptions.join(), /namespace on the bridge docker_gwbridge of manager/);
});

test("check does not look for kube-proxy's rules in a pod", () => {
  const input = `1: lo: <LOOPBACK,UP,LOWER_UP> mtu 65536 qdisc noqueue state UNKNOWN
    inet 127.0.0.1/8 scope host lo
2: eth0@if6: <BROADCAST,MULTICAST,UP,LOWER_UP> mtu 1440 qdisc noqueue state UP
    link/ether 3a:cf:ca:d6:58:3b brd ff:ff:ff:ff:ff:ff link-netnsid 0
    inet 172.30.22.4/24 scope global eth0
`;
  const {stdout} = hopline(['check', '.', 'inner=-'], {cwd: 'samples/service-tour', input});
  assert.match(stdout, /3 nodes and 15 Services/);
  assert.doesNotMatch(stdout, /Services against rules on inner/);
});

test("a query to Docker's resolver gets its own answer, although dockerd sends its ID on", () => {
  const lookups = explained('test/fixtures/hosts/docker.dns', 'app').connections.filter(({client}) =>
    client.startsWith('127.'),
  );
  assert.deepEqual(
    lookups.map(({target, server, outcome, findings}) => [target, server, outcome, findings]),
    Array(2).fill(['127.0.0.11:53', '127.0.0.11:49175', 'answered', []]),
  );
});

test("a frame for a macvlan or ipvlan never meets the host's FORWARD", () => {
  const {connections} = explained('test/fixtures/hosts/links.pod-firewall', '.');
  assert.deepEqual(connections.map(causeOf), Array(2).fill(['unanswered', null]));
  assert.deepEqual(points(connections[0].request), ['node1/eth1 in', 'node1/bond0 in', 'node1/bond0.100 in']);
  assert.match(connections[1].findings[0].message, /macvlan or ipvlan on bond0\.101/);
});
