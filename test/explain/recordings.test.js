import assert from 'node:assert/strict';
import {test} from 'node:test';
import {explained, points} from './hopline.js';

const recorded = name => explained(`test/fixtures/explain/${name}`, '.').connections;

test("a promiscuous bridge's duplicates are one packet, and no fault", () => {
  const [connection, ...others] = recorded('promiscuous-bridge');
  assert.deepEqual([others, connection.findings, connection.outcome], [[], [], 'answered']);
  assert.deepEqual(points(connection.request), [
    'kw-1/veth8edac1ba in',
    'kw-1/veth07efe3cf out',
    'kw-1/br0 in',
    'kw-1/br0 out',
    'kw-1/veth07efe3cf out',
  ]);
  assert.equal(connection.reply.hops.length, 6);
});

test('text without TTLs or dumps is ordered by its corrected times, not by whose addresses it has', () => {
  const [{client, server, request}] = recorded('nodeport-brief');
  assert.deepEqual([client, server], ['192.168.44.200:42370', '10.62.78.3:8080']);
  assert.deepEqual(
    request.hops.map(hop => hop.node),
    ['cp', 'cp', 'cp', 'wk'],
  );
});

for (const [name, code] of [
  ['unlisted-hairpin-off', 'hairpin-off'],
  ['ipvs-hairpin-off', 'hairpin-off'],
  ['ipv6-missing-route', 'missing-route'],
]) {
  test(`${name}: a cause that the dumps leave open is named as likely`, () => {
    const found = recorded(name).map(({findings}) => findings.map(finding => [finding.code, finding.certainty]));
    assert.deepEqual(found, [[], [[code, 'likely']]]);
  });
}

test("a health check's reset acknowledges the SYN-ACK, so that arrived though the client's node did not capture it", () => {
  const {outcome, findings} = recorded('check-with-missed-answer').find(({client}) => client.endsWith(':39394'));
  assert.deepEqual([outcome, findings.filter(({severity}) => severity === 'fault')], ['answered', []]);
});

test('a reset that acknowledges comes from a socket, though the capture missed it before its DNAT', () => {
  const [{outcome, findings}] = recorded('check-with-missed-reset');
  assert.deepEqual([outcome, findings.filter(({severity}) => severity === 'fault')], ['answered', []]);
});

test("no loss comes of a capture that lacks the same frame of the server's first two packets", () => {
  const [{outcome, findings, losses = []}] = recorded('opening-missed-twice');
  assert.deepEqual([outcome, findings.map(({code}) => code), losses], ['answered', ['slow-server'], []]);
});

test('a probe to a busy client shows no loss, though offload hid the first sending on its way', () => {
  const [{losses = [], irregular}] = recorded('probe-to-a-busy-client');
  assert.deepEqual([losses, irregular.server.resent], [[], 2]);
});

test('a D-SACK that starts at a repeat which looks like its first sending also speaks for the repeats after it', () => {
  const [{losses = [], irregular}] = recorded('overtaken-within-a-tick');
  assert.deepEqual([losses, irregular.client.resent > 0], [[], true]);
});

test('a segment that was sent twice within a tick is not lost where a patchy capture shows it once', () => {
  assert.deepEqual(recorded('overtaken-and-missed')[0].losses ?? [], []);
});

test('a probe that repeats the last piece of a large segment shows no loss', () => {
  assert.deepEqual(recorded('probe-of-a-piece')[0].losses ?? [], []);
});

test('segments that were merged for a stretch are not sent again, though rough clocks put the merged frame first', () => {
  assert.deepEqual(recorded('merged-frame-read-first')[0].losses ?? [], []);
});

test('a burst of needless repeats shows no loss, though the busy receiver reports only some', () => {
  const [{losses = [], irregular}] = recorded('repeats-reported-in-part');
  assert.deepEqual([losses, irregular.client.resent, irregular.client.needless], [[], 26, 9]);
});
