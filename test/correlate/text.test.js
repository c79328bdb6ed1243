import assert from 'node:assert/strict';
import {execFileSync} from 'node:child_process';
import {test} from 'node:test';
import {dns, join, u16} from '../packet/build.js';
import {pathOf} from '../support/namespaces.js';
import {DNS, DNS6, explain, healthy, MS, Network, verdicts, WEB, WEB6, way} from './network.js';

const skip = !pathOf('tcpdump') && 'needs tcpdump';

const printed = (capture, flags) =>
  execFileSync('tcpdump', ['-nn', ...flags, '-r', '-'], {
    input: capture,
    stdio: 'pipe',
    env: {...process.env, TZ: 'Asia/Tokyo'},
  });

/** Without times, only the place of the addresses tells which way a packet went. */
const addresses =
  net => `1: cni0: <BROADCAST,MULTICAST,UP,LOWER_UP> mtu 1450 qdisc noqueue state UP group default qlen 1000
    link/ether 02:00:00:00:00:0${net} brd ff:ff:ff:ff:ff:ff
    inet 10.244.${net}.1/24 scope global cni0
    inet6 fd00::${net}1/124 scope global
`;

const CHOICES = {
  'every capture': () => true,
  "one node's captures": file => file.startsWith('b/'),
  'one capture of each node': file => file.includes('eth0'),
};

for (const flags of [[], ['-S', '-tt'], ['-v'], ['-e', '-tttt'], ['-q'], ['-t'], ['-q', '-t']]) {
  for (const [which, isText] of Object.entries(CHOICES)) {
    test(`${which} as the text of tcpdump -nn ${flags.join(' ')}`, {skip}, async () => {
      const network = new Network({clocks: {b: -1500 * MS}});
      const second = {...WEB, client: '10.244.1.5:40002', seenAs: '10.244.1.5:40002'};
      // -q leaves nothing to know a packet by once NAT has changed both its ports.
      const masqueraded = flags.includes('-q') ? [{...WEB, seenAs: '10.244.1.0:40000'}] : [WEB, WEB6];
      const calls = [...masqueraded, second, DNS, DNS6];
      for (const ends of calls) {
        const flow = network.flow(way(ends));
        if (ends.target.endsWith(':53')) flow.ask(join(u16(network.draw()), dns(0x100).subarray(2)));
        else
          flow
            .open()
            .talk(2, 30 * MS)
            .close();
        network.now += 700 * MS;
      }
      const files = Object.entries(network.files()).map(([file, capture]) =>
        isText(file) ? [file.replace('.pcap', '.txt'), printed(capture, flags)] : [file, capture],
      );
      if (flags.includes('-t')) files.push(['a/ip-addr.txt', addresses(1)], ['b/ip-addr.txt', addresses(2)]);
      const answer = await network.recovered(Object.fromEntries(files));
      assert.deepEqual(verdicts(answer).sort(), calls.map(ends => healthy(ends)).sort());
    });
  }
}

const between = lines => ({'n/eth0.txt': `${lines.join('\n')}\n`});

test('in brief text, an answer with the length and ID of its query is not that query', async () => {
  const {connections} = await explain(
    between([
      '10:00:00.000100 IP 10.0.0.1.40000 > 10.0.0.2.53: 77+ TXT? long.test. (27)',
      '10:00:00.000900 IP 10.0.0.2.53 > 10.0.0.1.40000: 77| 0/0/0 (27)',
    ]),
  );
  assert.deepEqual(
    connections.map(({outcome, packetCount}) => [outcome, packetCount]),
    [['answered', 2]],
  );
});

test('in brief text, a later ping with the same number is another packet', async () => {
  const {connections} = await explain(
    between([
      '10:00:00.000100 IP 10.0.0.1 > 10.0.0.2: ICMP echo request, id 11, seq 1, length 64',
      '10:00:00.300100 IP 10.0.0.1 > 10.0.0.2: ICMP echo request, id 12, seq 1, length 64',
    ]),
  );
  assert.equal(connections.length, 2);
});
