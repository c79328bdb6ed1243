// The export streams packets. Those that --packets lists are worked out whole, and the two must agree.
import assert from 'node:assert/strict';
import {test} from 'node:test';
import {gatherEvidence} from '../../src/input/gather.ts';
import {FrameQueue} from '../../src/output/frame-queue.ts';
import {explainEvidence} from '../../src/view/explain.ts';
import {ACK, MS, Network, WEB, way} from '../correlate/network.js';
import {gather, ROOT, TOUR} from '../input/folder.js';

const framesOf = ({hops}) => hops.map(({point, position, direction}) => `${point.index} ${position} ${direction}`);

async function assertAgree(evidence) {
  const {traffic, ids} = await explainEvidence(evidence);
  const streamed = new Map(ids.map(id => [id, []]));
  await traffic.stream({wants: id => streamed.has(id), packet: one => streamed.get(one.id).push(framesOf(one))});
  const packetsOf = await traffic.packets(ids);
  assert.ok(ids.length > 0);
  for (const id of ids) assert.deepEqual(streamed.get(id), packetsOf(id).map(framesOf));
}

for (const path of [TOUR, `${ROOT}samples/mtu-black-hole`, `${ROOT}test/fixtures/hosts/swarm.sbox-forwarding`])
  test(`${path.replace(ROOT, '')}: each streamed packet has the hops of the listed one`, async () =>
    assertAgree(await gatherEvidence([path])));

test('a streamed piece has the hops of the segment that it was cut from', async () => {
  const [network, taps] = [new Network(), way({...WEB, tunnel: true})];
  const flow = network.flow(taps).open();
  const {seq} = flow.client;
  flow.segment('client', ACK, 3000, {taps: taps.slice(0, 3)});
  for (const offset of [0, 1000, 2000]) flow.segment('client', ACK, 1000, {seq: seq + offset, taps: taps.slice(3)});
  flow.talk().close();
  await assertAgree(await gather(network.files()));
});

test('far more frames than are held at once come out in order, each once, with the lost ones marked', async () => {
  const network = new Network();
  for (let port = 40000; port < 41000; port++) {
    const flow = network.flow(way({...WEB, tunnel: true, client: `10.244.1.5:${port}`})).open();
    if (port % 100 === 0) {
      flow.segment('client', ACK, 100, {reach: 3});
      network.now += 200 * MS;
      flow.segment('client', ACK, 100);
    }
    flow.talk().close();
  }
  const report = await explainEvidence(await gather(network.files()));
  const {clocks, points} = report.traffic;
  const frames = [];
  const add = (point, position, time, comment) => frames.push({key: `${point.index} ${position}`, time, comment});
  const queue = new FrameQueue(clocks, points, () => true, add);
  await report.frameComments(false).tell(queue);
  const early = frames.length;
  queue.release();
  const total = points.reduce((sum, point) => sum + report.traffic.framesAt(point), 0);
  assert.ok(total > 50_000 && early > total / 2, `${early} of ${total}`);
  assert.deepEqual([frames.length, new Set(frames.map(({key}) => key)).size], [total, total]);
  assert.ok(frames.every(({time, comment}, at) => comment !== '' && time >= (frames[at - 1]?.time ?? 0)));
  assert.equal(frames.filter(({comment}) => comment.startsWith('LOST')).length, 10);
});
