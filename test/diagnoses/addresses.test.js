import assert from 'node:assert/strict';
import {test} from 'node:test';
import {citedBy, codesOf, onlyFaulty, recording} from './recording.js';

// Recorded in network namespaces. The connection from port 40001 meets the fault; its twin from 40002 does not.

test('the pod range overlaps the LAN', async () => {
  const [finding] = onlyFaulty(await recording('pod-range-overlap'), [40001], ['pod-range-overlap node1']);
  assert.match(citedBy(finding), /! -d 10\.244\.0\.0\/16 -j MASQUERADE.*\n.*inet 10\.244\.200\.11\/24/);
});

test("a node calls a Service with another interface's address", async () => {
  const [finding] = onlyFaulty(await recording('wrong-source'), [40001], ['wrong-source node1']);
  assert.match(finding.message, /node1\/eth0 with the source 10\.0\.2\.15, which belongs to eth1/);
});

test('a policy drops the address that masquerade gave the client', async () => {
  const codes = ['rule-drop node2', 'note unwanted-masquerade node1'];
  const [, finding] = onlyFaulty(await recording('masqueraded-then-dropped'), [40001], codes);
  assert.match(citedBy(finding), /! -s 10\.200\.0\.0\/16 .*KUBE-MARK-MASQ/);
});

test('a firewall admits no replies to low source ports', async () => {
  const lost = [40002, 40003, 40004, 40005, 40006];
  const [finding] = onlyFaulty(await recording('snat-port-refused'), lost, ['snat-port-refused node1']);
  assert.match(finding.message, /all 5 from ports below 32768 are lost and all 3 from higher ports are answered/);
});

test('a stale DNAT rule shadows the live one', async () => {
  const [, finding] = onlyFaulty(
    await recording('shadowed-dnat'),
    [40001],
    ['no-neighbour node1', 'note shadowed-dnat node1'],
  );
  assert.match(citedBy(finding), /8000 .*10\.244\.1\.9:8080\n.*8000 .*10\.244\.1\.3:8080/);
});

test('the rules know of no local endpoint on a node that has one', async () => {
  const [finding] = onlyFaulty(await recording('wrong-node-name'), [40001], ['wrong-node-name node1']);
  assert.match(finding.fix, /--hostname-override=node1/);
});

test('without the endpoints, those rules are taken at their word', async () => {
  assert.deepEqual(codesOf((await recording('wrong-node-name', /kubectl/)).get(40001)), ['no-endpoints node1']);
});
