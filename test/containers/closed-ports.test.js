import assert from 'node:assert/strict';
import {readdirSync} from 'node:fs';
import {rm} from 'node:fs/promises';
import {join} from 'node:path';
import {test} from 'node:test';
import {explain} from '../../src/index.ts';
import {addresses, folderOf} from '../advice/texts.js';
import {hostsFolder} from './host.js';

const refusal = (client, server) =>
  [
    '$ tcpdump -nn -i any',
    `10:00:00.000000 eth0  In  IP ${client}.40000 > ${server}: Flags [S], seq 1000, win 64240, length 0`,
    `10:00:00.000100 eth0  Out IP ${server} > ${client}.40000: Flags [R.], seq 0, ack 1001, win 0, length 0`,
  ].join('\n');

async function closed(t, {host = {}, inside = {}}) {
  const folder = hostsFolder({dock1: {'conntrack.txt': null, ...host}});
  for (const name of readdirSync(join(folder, 'dock1')))
    if (name.endsWith('.pcap')) await rm(join(folder, 'dock1', name));
  const {connections} = await explain([
    folder,
    ...(Object.keys(inside).length > 0 ? [join(folderOf(t, inside), 'web')] : []),
  ]);
  const [finding] = connections[0].findings;
  assert.equal(finding.code, 'port-closed');
  return `${finding.message} ${finding.fix}`;
}

const open = rules => rules.replace(':INPUT DROP', ':INPUT ACCEPT');

for (const [port, told] of [
  [8081, /publishes that port only at 127.0.0.1:8081\..* -p 192.168.40.21:8081:80 /],
  [81, /web has its port 81 published as 8082\..* call 192.168.40.21:8082/],
  // Two containers have a port 80.
  [80, /with a reset\. Start the server/],
]) {
  test(`the host's closed port ${port} is told with what is published`, async t => {
    const host = {'iptables-save.txt': open, 'tcpdump.txt': refusal('192.168.40.200', `192.168.40.21.${port}`)};
    assert.match(await closed(t, {host}), told);
  });
}

for (const [port, sockets, told] of [
  [
    81,
    ['0.0.0.0:80', '127.0.0.11:40001'],
    /in container web.* 8082 leads there\. What listens there is at 0.0.0.0:80\. .* -p 8082:80 instead/,
  ],
  [81, ['127.0.0.1:81'], /open only at 127.0.0.1:81\..* Have the server listen on 0.0.0.0\./],
  [81, ['[::]:81'], /open only at \[::]:81, so not for IPv4/],
  [8082, ['0.0.0.0:81'], /8082 is the host's port for it; that of the container is 81/],
]) {
  test(`port ${port} of a container that listens at ${sockets}`, async t => {
    const inside = {
      'web/ip-addr.txt': addresses({eth0: '172.17.0.2/16'}),
      'web/ss.txt': [
        'Netid State Recv-Q Send-Q Local Address:Port Peer Address:Port',
        ...sockets.map(end => `tcp LISTEN 0 128 ${end} *:*`),
      ],
      'web/tcpdump.txt': refusal('172.17.0.3', `172.17.0.2.${port}`),
    };
    assert.match(await closed(t, {inside}), told);
  });
}

test('a refused REDIRECT points at the proxy', async t => {
  const redirect = rules =>
    open(rules).replace(
      '-A PREROUTING ',
      '-A PREROUTING -p tcp -m tcp --dport 25 -j REDIRECT --to-ports 2525\n-A PREROUTING ',
    );
  const host = {'iptables-save.txt': redirect, 'tcpdump.txt': refusal('192.168.40.200', '192.168.40.21.25')};
  assert.match(await closed(t, {host}), /A rule redirects it to port 2525/);
});
