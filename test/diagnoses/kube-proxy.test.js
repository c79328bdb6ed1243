import assert from 'node:assert/strict';
import {test} from 'node:test';
import {citedBy, codesOf, recording} from './recording.js';

// Clusters programmed by a real kube-proxy, with one thing broken, and only the dumps that bear on it.
// Each row: the recording, the failing client's port, its faults, and the first line that the cause cites.
const CASES = [
  ['bad-checksum', 49020, ['bad-checksum node2']],
  ['bridge-netfilter-off', 51002, ['reply-not-translated node1'], /^node1.*bridge-nf-call-iptables = 0/],
  ['conntrack-full', 37086, ['conntrack-full node1'], /^node1.*nf_conntrack_max = 4/],
  ['dead-target', 48732, ['no-neighbour node1'], /^node1.*DNAT.*10\.244\.22\.99/],
  ['forward-policy', 53244, ['rule-drop node2'], /^node2.*:FORWARD DROP/],
  ['forwarding-off', 48162, ['forwarding-off node2'], /^node2.*ip_forward = 0/],
  ['hairpin-off', 52248, ['hairpin-off node1'], /^node1.*hairpin off/],
  ['host-firewall', 51402, ['rule-drop worker2'], /^worker2.*-A INPUT .*DROP/],
  ['missing-route', 55968, ['missing-route node1'], /^node1.*default via/],
  ['mtu', 47198, ['mtu-black-hole']],
  ['no-masquerade', 40952, ['no-masquerade node1'], /^node1.*POSTROUTING .*ACCEPT/],
  ['reply-blocked', 47176, ['lost-between-nodes']],
  ['reverse-path', 50278, ['rp-filter worker2'], /^worker2.*rp_filter = 1/],
  ['stale-conntrack', 35353, ['stale-conntrack node1'], /^node1.*sport=35353.*10\.244\.78\.99/],
  ['stale-vtep', 43050, ['wrong-mac node2'], /^node1.*lladdr 5e:1a:77:c0:3b:12/],
  ['two-backends', 49004, ['rule-drop node2'], /^node2.iptables-legacy-save.*DROP/],
];

for (const [name, port, codes, cited] of CASES) {
  test(`${name}: ${codes.join(', ')}, and no fault beside it`, async () => {
    const connections = await recording(name);
    const faultsOf = connection => codesOf(connection).filter(code => !code.startsWith('note'));
    assert.deepEqual(faultsOf(connections.get(port)), codes);
    if (cited) assert.match(citedBy(connections.get(port).findings[0]), cited);
    connections.delete(port);
    for (const twin of connections.values()) assert.deepEqual([twin.outcome, ...faultsOf(twin)], ['answered']);
  });
}
