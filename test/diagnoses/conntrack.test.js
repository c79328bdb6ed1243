import assert from 'node:assert/strict';
import {test} from 'node:test';
import {citedBy, codesOf, onlyFaulty, recording} from './recording.js';

// Recorded in network namespaces. The connection from port 40001 meets the fault; its twin from 40002 does not.

// In these two the server sent one segment 50 MB ahead of its window, from a raw socket.
test('a segment that escapes DNAT makes the client reset', async () => {
  const [finding] = onlyFaulty(await recording('invalid-reset-dnat'), [40001], ['invalid-reset node1']);
  assert.match(finding.message, /frame 23 at node1\/veth-client.* from 10\.244\.2\.2:8080 instead of 10\.96\.0\.20:80/);
  assert.match(citedBy(finding), /tcp_be_liberal = 0\n.*invalid=2/);
});

test('a segment that escapes masquerade makes the node reset', async () => {
  const [finding] = onlyFaulty(await recording('invalid-reset-snat'), [40001], ['invalid-reset node1']);
  assert.match(finding.message, /node1 itself answered it with a reset/);
  assert.match(finding.fix, /INVALID in INPUT/);
});

test("without a capture at the client, a reset is not called the node's", async () => {
  const connections = await recording('invalid-reset-snat', /veth/);
  // Its TTL still shows that the client did not send it.
  assert.deepEqual([...connections.values()].flatMap(codesOf), ['note reset-in-path']);
});

test('aborts, closes with unread data and an INVALID segment that a rule drops are no faults', async () => {
  assert.deepEqual([...(await recording('ordinary-resets')).values()].map(codesOf), [[], [], [], [], []]);
});

// The races of the next two were not provoked: a rule that the dumps lack dropped the one packet after POSTROUTING.
test('one of two DNS queries is lost, be it the second or the first', async () => {
  const [finding] = onlyFaulty(await recording('dns-twin-lost'), [40001, 40003], ['dns-twin-lost node1']);
  assert.equal(finding.certainty, 'likely');
  assert.match(finding.message, /took 5\.0\d+ s.*conntrack -S/);
});

test('the first SYN is lost in the node and its retry passes', async () => {
  const [finding] = onlyFaulty(await recording('syn-lost'), [40001], ['syn-lost node1']);
  assert.match(finding.message, /1\.0\d+ s late.*node1\/veth-client and not at node1\/eth0/);
  assert.match(finding.fix, /--random-fully.*table full/);
  assert.doesNotMatch(finding.fix, /IPVS/);
  assert.match(citedBy(finding), /-j MASQUERADE$/);
});

test('a retried SYN is a note where no capture shows the place', async () => {
  onlyFaulty(await recording('syn-lost', /eth0/), [40001], ['note syn-lost']);
});

test('a node that sees one direction only drops it as INVALID', async () => {
  const connections = await recording('asymmetric-route');
  assert.deepEqual(codesOf(connections.get(40002)), []);
  // node1 gets only the SYN-ACK of the first; node2 gets all but the SYN-ACK of the second.
  assert.deepEqual(codesOf(connections.get(40001)), ['asymmetric-route node1']);
  assert.deepEqual(codesOf(connections.get(40003)), ['asymmetric-route node2']);
  assert.match(citedBy(connections.get(40003).findings[0]), /^node2.*--ctstate INVALID -j DROP/);
});

// The timeout was set to 40 s. The twin was silent for 33 s.
test('IPVS forgets an idle connection', async () => {
  const [finding] = onlyFaulty(await recording('ipvs-idle-timeout'), [40001], ['ipvs-idle-timeout node1']);
  assert.match(finding.message, /silent for 47 s, and IPVS forgets one after 40 s/);
  assert.match(citedBy(finding), /Timeout.* 40 120 300/);
});

test('a silence below the default timeout is not blamed when no dump shows a shorter one', async () => {
  assert.deepEqual(codesOf((await recording('ipvs-idle-timeout', /timeouts/)).get(40001)), ['reset-in-path node1']);
});

test('IPVS sends a reused port to a server of weight 0', async () => {
  const [finding] = (await recording('ipvs-port-reuse')).get(40001).findings;
  assert.deepEqual([finding.code, finding.certainty], ['ipvs-port-reuse', 'shown']);
  assert.match(citedBy(finding), /conn_reuse_mode = 0\n.*10\.244\.2\.2:8080 +Masq +0 /);
  const [guess] = onlyFaulty(await recording('ipvs-port-reuse', /sysctl/), [40001], ['ipvs-port-reuse node1']);
  assert.equal(guess.certainty, 'likely');
});
