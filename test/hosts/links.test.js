import assert from 'node:assert/strict';
import {test} from 'node:test';
import {auditOf} from '../../src/view/audit.ts';
import {explainEvidence} from '../../src/view/explain.ts';
import {traceOf} from '../../src/view/trace.ts';
import {explain, SECOND} from '../correlate/network.js';
import {hopline, root} from '../explain/hopline.js';
import {gather} from '../input/folder.js';
import {balanced, onBond, VIP} from './links.js';

const HOSTS = `${root}test/fixtures/hosts`;
const without = (files, unwanted) => Object.fromEntries(Object.entries(files).filter(([name]) => !unwanted.test(name)));
const only = async files => (await explain(files)).connections[0];
const codesOf = findings => findings.map(({code, node}) => `${code} ${node}`);

test('direct routing and tunnelling are steps of a recorded timeline', () => {
  const {stdout} = hopline(['explain', `${HOSTS}/lvs.tour`]);
  assert.match(stdout, /lb +eth0 +in .*\n +IPVS +to 192\.168\.40\.27 by direct routing .* lb\/ipvsadm\.txt:5\n/);
  assert.match(stdout, /IPVS +to 192\.168\.40\.33 by tunnel .* lb\/ipvsadm\.txt:7\n.*\n.* out +into ipip/);
});

test('a recorded route names its VRF', () => {
  assert.match(hopline(['explain', `${HOSTS}/links.vrf`]).stdout, /dev cni1 table 10 .*\n +in the VRF blue /);
});

test("a macvlan's frame goes out by its VLAN, the bond and the port", () => {
  const {connections} = JSON.parse(hopline(['explain', `${HOSTS}/links.macvlan`, '--json']).stdout);
  const {reply} = connections.find(({target}) => target === '10.30.0.50:80');
  assert.deepEqual(
    reply.hops.map(hop => `${hop.interface} ${hop.direction}`),
    ['bond0.100 out', 'bond0 out', 'eth1 out'],
  );
});

test('trace starts a client of a VRF in that VRF', () => {
  const {stdout} = hopline(['trace', `${HOSTS}/links.vrf`, '--from', '10.88.1.2', '--to', '10.32.0.1:80']);
  assert.match(stdout, /leaves node1 for 10\.32\.0\.1:80, as 10\.32\.0\.2/);
});

for (const [by, unwanted, server] of [
  ['the MAC that the frame left for', /^real/, '10.0.0.12'],
  ['the node that saw it next', /ip-neigh/, '10.0.0.12'],
  ['nothing, if nothing shows it', /ip-neigh|real.*pcap/, null],
])
  test(`the real server is told by ${by}`, async () => {
    const {dispatches, outcome, findings} = await only(without(balanced(), unwanted));
    assert.deepEqual([dispatches.map(each => each.server), outcome, findings], [[server], 'answered', []]);
  });

test('a story counts connections by their real server', async () => {
  const {stories} = await explainEvidence(await gather(balanced()));
  assert.deepEqual(stories[0].servers, [['10.0.0.12:80', 1]]);
});

test('a director does not see answers, so their absence there is no fault', async () => {
  const act = (flow, network) => {
    flow.send('client', {protocol: 'udp', payload: 'question'});
    network.now += 5 * SECOND;
    network.flow([{...flow.client.taps[0], src: '10.0.0.9:5', dst: '10.0.0.1:6'}]).send('client', {protocol: 'udp'});
  };
  const {outcome, findings} = await only(without(balanced({protocol: 'UDP', port: 53, act}), /real.*pcap/));
  assert.deepEqual([outcome, findings], ['unknown', []]);
});

for (const forwards of [0, 1])
  test(`a real server without the address, with ip_forward ${forwards}, is found by every command`, async () => {
    const files = balanced({hasAddress: false, forwards});
    assert.deepEqual(codesOf((await only(files)).findings), ['vip-missing real2']);
    const {cluster} = await gather(files);
    const {branches} = traceOf(cluster, {from: '203.0.113.9', to: `${VIP}:80`, node: 'director'});
    assert.deepEqual(branches.map(({findings}) => codesOf(findings)).sort(), [[], ['vip-missing real2']]);
    assert.deepEqual(codesOf(auditOf(cluster).findings), ['vip-missing real2']);
  });

test('a real server that redirects the address needs none', async () => {
  const files = balanced({hasAddress: false});
  files['real2/iptables-save.txt'] = files['real2/iptables-save.txt'].replace(
    /COMMIT\n$/,
    `-A PREROUTING -d ${VIP}/32 -j REDIRECT\nCOMMIT\n`,
  );
  assert.deepEqual(auditOf((await gather(files)).cluster).findings, []);
});

test('a bond that hears all its ports is not blamed', async () => {
  const {findings} = await only(onBond({port: 'eth2', bond: 'all_slaves_active 1'}));
  assert.deepEqual(codesOf(findings), ['unanswered null']);
});
