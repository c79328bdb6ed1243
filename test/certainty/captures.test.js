// The same traffic, captured less well, has the same faults.
import assert from 'node:assert/strict';
import {existsSync} from 'node:fs';
import {join} from 'node:path';
import {test} from 'node:test';
import {explain} from '../../src/index.ts';
import {MS, SECOND} from '../correlate/network.js';
import {ethernet, ipv4, u32, udp} from '../packet/build.js';
import {framesIn, rewritten, snapped, stepped} from '../support/rewritten.js';
import {RECORDINGS, recording, verdictsOf} from './verdicts.js';

/** A SYN in VXLAN has 124 bytes. With fewer, its checksum cannot be tested, and only the place of the loss is left. */
const withoutChecksums = verdicts => JSON.parse(JSON.stringify(verdicts).replaceAll('bad-checksum', 'lost-in-node'));

for (const name of RECORDINGS) {
  test(`${name}: a short snap length keeps the faults, and adds none`, async () => {
    const whole = await verdictsOf(recording(name));
    assert.deepEqual(await verdictsOf(snapped(recording(name), 128)), whole);
    assert.deepEqual(await verdictsOf(snapped(recording(name), 96)), withoutChecksums(whole));
  });
}

const NODE2 = /^node2\//;
const reachesNode2 = name => existsSync(join(recording(name), 'node2')) && framesIn(recording(name), NODE2).length > 0;

for (const name of RECORDINGS.filter(reachesNode2)) {
  test(`${name}: a clock that is stepped forwards changes no verdict`, async () => {
    const folder = recording(name);
    const [steady, frames] = [await verdictsOf(folder), framesIn(folder, NODE2)];
    for (const [share, by] of [
      [0.2, SECOND],
      [0.5, 60 * SECOND],
      [0.8, SECOND],
    ]) {
      const at = frames[Math.floor(share * frames.length)].time;
      assert.deepEqual({share, ...(await verdictsOf(stepped(folder, {at, by}, NODE2)))}, {share, ...steady});
    }
  });
}

/** Each time that the traffic of a recording with one clock passes to the other node, all that follows is later. */
function delayed(folder, delay) {
  const times = node => framesIn(folder, new RegExp(`^${node}/`)).map(({time}) => ({node, time}));
  const all = [...times('node1'), ...times('node2')].sort((a, b) => a.time - b.time);
  const arrivals = all.filter(({node}, index) => index > 0 && node !== all[index - 1].node);
  const later = time => time + delay * arrivals.filter(arrival => arrival.time <= time).length;
  return rewritten(folder, frames => frames.map(frame => ({...frame, time: later(frame.time)})));
}

/** In each half of a round trip, more frames than the join holds at first. */
const FLOOD = 280_000;

/** Datagrams, all different, that arrive at node1 from `start` on. */
function flooded(folder, start, duration) {
  const flood = Array.from({length: FLOOD}, (_, index) => {
    const bytes = ethernet(0x800, ipv4(17, udp(8125, u32(index)), {dst: '192.168.56.11'}));
    return {time: start + Math.floor((duration * index) / FLOOD), wireLength: bytes.length, bytes};
  });
  return rewritten(folder, frames => [...frames, ...flood].sort((a, b) => a.time - b.time), /^node1\/eth0/);
}

/** For each TCP connection, the points that saw each of its packets. */
async function waysIn(folder) {
  const {connections} = await explain([folder], {filter: 'tcp', packets: true});
  return connections.map(({packets}) =>
    packets.map(({hops}) => hops.map(hop => `${hop.node}/${hop.interface}`).join()),
  );
}

test('a long delay between the nodes on a busy link loses no packet, and leaves a real loss in its place', async () => {
  const [quiet, delay] = [recording('lost-in-node'), 200 * MS];
  const slow = delayed(quiet, delay);
  const [{request}] = (await explain([slow], {filter: 'port 40002'})).connections;
  const [left, arrived] = request.hops.filter(hop => hop.interface === 'eth0').map(({time}) => time * SECOND);
  assert.ok(arrived - left > 0.9 * delay);
  const busy = flooded(slow, Math.round(left), 2 * delay);
  assert.deepEqual(await waysIn(busy), await waysIn(quiet));
  assert.deepEqual(await verdictsOf(busy), {...(await verdictsOf(quiet)), '10.0.0.1:50000': ['unknown']});
});
