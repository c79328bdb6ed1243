import assert from 'node:assert/strict';
import {join} from 'node:path';
import {test} from 'node:test';
import {diceOf} from '../differential/dice.js';
import {assertNoAlarm, judge, resentIn, sum, toPort} from './answers.js';
import {cluster, countersOf, HEALTHY_CLUSTERS, lostByKernel, SEED} from './cluster.js';
import {everydayTraffic, KEEP_ALIVE_MS, PORTS, skip} from './programs.js';
import {FORMS, record} from './recorder.js';

/** A busy machine can really lose packets, which would be no false alarm. Such a recording is made again. */
async function soundRecording(t, options, tries = 3) {
  const lab = cluster(t, options);
  const recordings = await record(lab, FORMS, () => everydayTraffic(lab));
  const lost = lostByKernel(lab);
  if (lost.length === 0) return {lab, recordings};
  assert.ok(tries > 1, `the kernel keeps losing packets: ${lost}`);
  t.diagnostic(`recording again, as the kernel lost packets: ${lost}`);
  return soundRecording(t, options, tries - 1);
}

for (const [index, options] of HEALTHY_CLUSTERS.entries()) {
  test(`everyday traffic raises no alarm: ${options.family}, ${options.overlay}, offloads ${options.offloads}`, {
    skip,
  }, async t => {
    const dice = diceOf(100 * SEED + index);
    const {lab, recordings} = await soundRecording(t, {...options, pick: dice.pick});
    const counted = name => sum(['client', 'server'].map(pod => countersOf(lab, pod)[name]));
    const opened = countersOf(lab, 'server').TcpPassiveOpens;
    assert.ok(counted('TcpOutRsts') > 0, 'no health check ended in a reset');
    t.diagnostic(
      `${opened} TCP handshakes, ${recordings[0].frames} frames in each form, ${counted('TcpOutRsts')} resets, ` +
        `${counted('TcpRetransSegs')} segments resent and ${counted('TcpExtTCPDSACKRecvSegs')} reported as needless`,
    );

    for (const {form, folder} of recordings) {
      await t.test(form, t =>
        judge(t, folder, connections => {
          t.diagnostic(`${connections.length} connections`);
          assertNoAlarm(connections);
          assert.ok(connections.filter(({protocol}) => protocol === 'tcp').length >= opened);
          // With offloads the kernel counts segments that no capture holds as such.
          if (options.offloads === 'off') assert.equal(resentIn(connections), counted('TcpRetransSegs'));
          const [idle] = toPort(connections, PORTS.brief);
          assert.ok(idle.time.idleMs > KEEP_ALIVE_MS / 2, `a keep-alive is idle time: ${JSON.stringify(idle.time)}`);
        }),
      );
    }
    const point = dice.pick(lab.path);
    const alone = join(recordings[0].folder, point.node, `${point.interface}.pcap`);
    await t.test(`${point.node} ${point.interface} alone, without dumps`, t => judge(t, alone, assertNoAlarm));
  });
}
