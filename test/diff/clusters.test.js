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
  });

  test(`${mode}: Services that were removed are one difference`, async () => {
    const {differences} = await compared(before, cluster(mode, {services: 2}));
    assert.deepEqual(
      differences.map(each => [each.kind, each.service, targetsOf(each)]),
      [['broken', 'removed', ['Service default/svc-2', 'Service default/svc-3']]],
    );
  });

  test(`${mode}: two healthy nodes behave alike`, async () => {
    assert.deepEqual(outline(await diff([saved(before)], {nodes: ['node1', 'node2']})), []);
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
