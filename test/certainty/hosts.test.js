// A clock belongs to a host, whichever of its namespaces a capture was taken in.
import assert from 'node:assert/strict';
import {test} from 'node:test';
import {explain} from '../correlate/network.js';

const SYN = 'IP 192.0.2.1.40000 > 192.0.2.2.80: Flags [S], seq 700, win 64240, length 0';
const SYN_ACK = 'IP 192.0.2.2.80 > 192.0.2.1.40000: Flags [S.], seq 300, ack 701, win 64240, length 0';

/** west is five seconds ahead of east. The capture in the namespace shares no packet with theirs. */
async function withNamespaceOn(host) {
  const {clocks, connections} = await explain({
    'terminal.txt': `root@east:~# tcpdump -tt -nn -i eth0
1700000000.000000 ${SYN}
1700000000.000300 ${SYN_ACK}
root@west:~# tcpdump -tt -nn -i eth0
1700000005.000100 ${SYN}
1700000005.000200 ${SYN_ACK}
root@${host}:~# ip netns exec green tcpdump -tt -nn -i tap0
1700000007.000000 IP 172.19.0.2.5000 > 172.19.0.3.8125: UDP, length 20
`,
  });
  const [hop] = connections.find(({protocol}) => protocol === 'udp').request.hops;
  const {reference, offsetMs} = clocks.find(({node}) => node === 'green');
  return {node: hop.node, time: hop.time, reference, offsetMs};
}

for (const [title, host, expected] of [
  [
    "a namespace has its host's offset, though no packet ties them",
    'west',
    {reference: 'east', offsetMs: 5000, time: 1700000002},
  ],
  ['a namespace of the reference host has no offset', 'east', {reference: 'east', offsetMs: 0, time: 1700000007}],
  [
    'a namespace of a further host has a clock of its own',
    'north',
    {reference: 'green', offsetMs: 0, time: 1700000007},
  ],
]) {
  test(title, async () => assert.deepEqual(await withNamespaceOn(host), {node: 'green', ...expected}));
}
