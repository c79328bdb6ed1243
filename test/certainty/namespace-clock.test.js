// A clock belongs to a host, whichever of its namespaces a capture was taken in.
import assert from 'node:assert/strict';
import {writeFileSync} from 'node:fs';
import {join} from 'node:path';
import {test} from 'node:test';
import {explain} from '../../src/index.ts';
import {HOUR, MS, SECOND} from '../correlate/network.js';
import {framesIn, stepped} from '../support/rewritten.js';
import {recording} from './verdicts.js';

const FOLDER = recording('lost-in-node');
const [{time: START}] = framesIn(FOLDER);

/** node2 is an hour ahead. A further capture, by a clock as far ahead, shares no packet with the others. */
async function withCaptureBy(command) {
  const folder = stepped(FOLDER, {at: 0, by: HOUR}, /^node2\//);
  const time = ((START + HOUR) / SECOND).toFixed(6);
  const lines = [`${command} -tt -nn -i tap0`, `${time} IP 172.19.0.2.5000 > 172.19.0.3.8125: UDP, length 20`];
  writeFileSync(join(folder, 'terminal.txt'), `${lines.join('\n')}\n`);
  const {clocks, connections} = await explain([folder]);
  const [hop] = connections.find(({client}) => client === '172.19.0.2:5000').request.hops;
  return {clockOf: name => clocks.find(({node}) => node === name), hop};
}

test("a namespace has its host's clock, though no packet ties them", async () => {
  const {clockOf, hop} = await withCaptureBy('root@node2:~# ip netns exec green tcpdump');
  assert.equal(hop.node, 'green');
  assert.deepEqual(clockOf('green'), {...clockOf('node2'), node: 'green'});
  assert.deepEqual([clockOf('green').reference, Math.round(clockOf('green').offsetMs)], ['node1', HOUR / MS]);
  assert.ok(Math.abs(hop.time * SECOND - START) < MS, `${hop.time}`);
});

test('a namespace of a further host has a clock of its own', async () => {
  const {clockOf, hop} = await withCaptureBy('root@node3:~# ip netns exec green tcpdump');
  assert.equal(hop.node, 'green');
  assert.deepEqual([clockOf('green').reference, clockOf('green').offsetMs], ['green', 0]);
});
