import assert from 'node:assert/strict';
import {describe, test} from 'node:test';
import {assertNoAlarm, faultsOf, judge, rulesCitedBy, toPort} from './answers.js';
import {cluster} from './cluster.js';
import {curl, PORTS, redis, SERVERS, SLOW_MS, skip, stopReading} from './programs.js';
import {FORMS, record} from './recorder.js';

const causeOf = ({findings}) => findings[0]?.code;

/** Records the traffic in every form, and has `check` look at the connections to the port in each. */
async function inEachForm(t, lab, port, traffic, check) {
  for (const {form, folder, frames} of await record(lab, FORMS, traffic)) {
    await t.test(`${form}, ${frames} frames`, t => judge(t, folder, connections => check(toPort(connections, port))));
  }
}

describe('incidents other than loss', {skip, concurrency: 2}, () => {
  for (const [host, overlay, isDumped] of [
    ['node2', 'vxlan', true],
    ['router', 'routed', false],
  ]) {
    test(`a reset that a rule on ${host} forges is not blamed on the server`, async t => {
      const lab = cluster(t, {overlay, offloads: 'on'});
      await SERVERS.redis(lab);
      const fifthRequest = '-m length --length 500:65535 -m statistic --mode nth --every 1000 --packet 4';
      lab.sh(host, `iptables -A FORWARD -d ${lab.server} -p tcp ${fifthRequest} -j REJECT --reject-with tcp-reset`);
      const traffic = async () => {
        await assert.rejects(redis(lab, '-r', '10', 'echo', 'e'.repeat(600)), /reset by peer/);
        await redis(lab, 'client', 'kill', 'type', 'normal'); // The server has not heard of it.
      };
      await inEachForm(t, lab, PORTS.redis, traffic, ([connection]) => {
        const [cause] = faultsOf(connection);
        assert.deepEqual([connection.outcome, cause?.code], ['reset', 'reset-in-path']);
        assert.equal(cause.node, isDumped ? host : null);
        assert.deepEqual(
          rulesCitedBy(cause).map(line => line.includes('-j REJECT')),
          isDumped ? [true] : [],
        );
      });
    });
  }

  test('a slow application is found under TLS, with HTTP/1 and HTTP/2', async t => {
    const lab = cluster(t, {overlay: 'vxlan', offloads: 'on'});
    await Promise.all([SERVERS.nginx(lab), SERVERS.slowApplication(lab)]);
    const ask = version => curl(lab, version, `https://${lab.authority}/{page,slow,page}`);
    const traffic = () => Promise.all(['--http1.1', '--http2'].map(ask));
    await inEachForm(t, lab, PORTS.tls, traffic, connections => {
      assert.deepEqual(connections.map(causeOf), ['slow-server', 'slow-server']);
      for (const {time} of connections) assert.ok(time.serverMs > 0.95 * SLOW_MS, JSON.stringify(time));
      assertNoAlarm(connections);
    });
  });

  test('a client that stops reading is not blamed on the server or the network', async t => {
    const lab = cluster(t, {overlay: 'routed', offloads: 'on'});
    await SERVERS.nginx(lab);
    const traffic = () => stopReading(lab);
    await inEachForm(t, lab, PORTS.http, traffic, connections => {
      assert.deepEqual(connections.map(causeOf), ['zero-window']);
      assertNoAlarm(connections);
    });
  });
});
