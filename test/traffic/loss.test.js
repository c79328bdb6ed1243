import assert from 'node:assert/strict';
import {describe, test} from 'node:test';
import {diceOf} from '../differential/dice.js';
import {rewritten} from '../support/rewritten.js';
import {assertLoss, faultsOf, judge, lostIn, rulesCitedBy, toPort} from './answers.js';
import {cluster, SEED} from './cluster.js';
import {inject, WORKLOADS} from './faults.js';
import {PORTS, skip} from './programs.js';
import {FORMS, GAPS, record} from './recorder.js';

const dice = diceOf(SEED);
const anyWay = () => ({
  by: dice.pick(['client', 'server']),
  form: dice.pick(FORMS),
  family: dice.pick(['IPv4', 'IPv4', 'IPv6']),
});

function randomRule(workload, place) {
  // Packets that are merged or split out of every capture's sight cannot be counted as the rule counts them.
  const isOutOfSight = ['router', 'receiver'].includes(place);
  return {
    workload,
    place,
    tool: dice.pick(['iptables', 'nft']),
    match: dice.pick(['random', 'nth', 'limit']),
    overlay: place === 'tunnel end' ? 'vxlan' : dice.pick(['vxlan', 'routed']),
    offloads: dice.pick(isOutOfSight ? ['on', 'off'] : ['on', 'off', 'mixed']),
    ...anyWay(),
  };
}

function randomQueue(workload, place) {
  const overlay = dice.pick(['vxlan', 'routed']);
  return {workload, place, tool: 'tbf', match: 'queue', overlay, offloads: 'off', ...anyWay()};
}

const FAULTS = [
  ...Object.keys(WORKLOADS).flatMap(workload =>
    ['first node', 'router', 'tunnel end', 'second node'].map(place => randomRule(workload, place)),
  ),
  // Only TCP shows that a packet was lost after the last capture.
  ...['exchanges', 'transfer'].map(workload => randomRule(workload, 'receiver')),
  randomQueue('transfer', 'first uplink'),
  randomQueue('transfer', 'router'),
  randomQueue('stream', 'first uplink'),
];

describe('lost packets are counted, placed and blamed', {skip, concurrency: 3}, () => {
  for (const [index, planned] of FAULTS.entries()) {
    const {workload, by, place, tool, match, overlay, offloads, form, family} = planned;
    test(`${workload} by the ${by}, ${tool} ${match} at the ${place}; ${family}, ${overlay}, offloads ${offloads}, ${form}`, async t => {
      const lab = cluster(t, {family, overlay, offloads, pick: diceOf(100 * SEED + index).pick});
      const fault = await inject(lab, planned);
      const [{folder, frames}] = await record(lab, [form], fault.traffic);
      judge(t, folder, connections => {
        t.diagnostic(
          `${connections.length} connections, ${frames} frames, ${fault.dropped()} packets dropped, ${lostIn(connections)} found`,
        );
        // The older cooked form does not say on which interface a frame was seen.
        assertLoss(connections, fault, {hasInterfaces: form !== 'LINUX_SLL'});
      });
    });
  }
});

test('frames that are missing from the captures do not hide a real loss', {skip}, async t => {
  const lab = cluster(t, {overlay: 'vxlan', offloads: 'off'});
  const fault = await inject(lab, {
    workload: 'transfer',
    by: 'server',
    place: 'second node',
    tool: 'nft',
    match: 'nth',
  });
  const [{folder}] = await record(lab, ['interfaces'], fault.traffic);
  judge(t, rewritten(folder, GAPS.singly(diceOf(SEED))), connections => {
    const downloads = toPort(connections, PORTS.http);
    t.diagnostic(`${fault.dropped()} packets dropped, ${lostIn(downloads)} found`);
    const [cause] = faultsOf(downloads[0]);
    assert.deepEqual([cause?.code, cause?.node], ['packet-loss', 'node1']);
    assert.match(rulesCitedBy(cause).join(), /numgen inc/);
  });
});
