import assert from 'node:assert/strict';
import {join} from 'node:path';
import {test} from 'node:test';
import {check} from '../../src/index.ts';
import {ROOT} from '../input/folder.js';
import {citedBy, onlyFaulty, recording} from './recording.js';

// Recorded in network namespaces. The connection from port 40001 meets the fault; its twin from 40002 does not.

// The kernel did masquerade the tunnel packet, but no longer damages it, so the switch wrote the checksum 0xffff.
test('the tunnel packet is masqueraded along with the one inside', async () => {
  const codes = ['bad-checksum node2', 'note tunnel-masqueraded node1'];
  const [, finding] = onlyFaulty(await recording('tunnel-masqueraded'), [40001], codes);
  assert.match(citedBy(finding), /^node1.*--mark 0x4000\/0x4000 -j MASQUERADE/);
});

for (const [name, peer, certainty] of [
  ['tunnel-endpoint-shared', '10.0.2.15', 'shown'],
  ['tunnel-endpoint-stale', '198.51.100.12', 'likely'],
]) {
  test(`${name}: the tunnel leads to ${peer}`, async () => {
    const [finding] = onlyFaulty(await recording(name), [40001], ['wrong-tunnel-endpoint node1']);
    assert.equal(finding.certainty, certainty);
    assert.ok(citedBy(finding).includes(`dst ${peer}`));
  });
}

test('the network refuses pod addresses', async () => {
  const [finding] = onlyFaulty(await recording('pod-address-refused'), [40001], ['lost-between-nodes']);
  assert.match(finding.fix, /source and destination check/);
});

test('a rule that no dump shows', async () => {
  const [finding] = onlyFaulty(await recording('lost-in-node'), [40001], ['lost-in-node node2']);
  assert.match(finding.fix, /a rule .*conntrack -S.*bpftool/);
});

test('path MTU discovery that works is a note', async () => {
  const [finding] = onlyFaulty(await recording('fragmentation-needed'), [40001], ['note fragmentation-needed']);
  assert.match(finding.message, /^192\.168\.56\.1 dropped a packet of 1450 bytes.* MTU is 1300/);
});

test('path MTU discovery fails where the node drops the ICMP error', async () => {
  const codes = ['mtu-black-hole node1', 'note fragmentation-needed'];
  const [, finding] = onlyFaulty(await recording('fragmentation-needed-ignored'), [40001], codes);
  assert.match(finding.message, /last seen at node1\/eth0, and not at node1\/veth-client/);
});

test('check names a tunnel that leads back to its own node, and not the MAC that is then wrong', async () => {
  const {findings} = await check([join(ROOT, 'test/fixtures/faults/tunnel-endpoint-shared')]);
  assert.deepEqual(
    findings.map(({code, node}) => `${code} ${node}`),
    ['wrong-tunnel-endpoint node1', 'wrong-tunnel-endpoint node2'],
  );
});
