import assert from 'node:assert/strict';
import {spawnSync} from 'node:child_process';
import {cpSync, mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync} from 'node:fs';
import {tmpdir} from 'node:os';
import {dirname, join} from 'node:path';
import {test} from 'node:test';
import {gatherEvidence} from '../../src/input/gather.ts';
import {reportText} from '../../src/output/report-text.ts';
import {explainEvidence} from '../../src/view/explain.ts';
import {root} from './hopline.js';

const POLICY = `${root}samples/policy-drop`;
const sample = file => readFileSync(`${POLICY}/${file}`);

/** A folder with those files. A value that is a string starting with the project's root is copied. */
function folderOf(context, files) {
  const folder = mkdtempSync(join(tmpdir(), 'hopline-'));
  context.after(() => rmSync(folder, {recursive: true}));
  for (const [name, content] of Object.entries(files)) {
    const path = join(folder, name);
    mkdirSync(dirname(path), {recursive: true});
    if (typeof content === 'string' && content.startsWith(root)) cpSync(content, path, {recursive: true});
    else writeFileSync(path, content);
  }
  return folder;
}

const run = (cwd, ...words) =>
  spawnSync(process.execPath, [`${root}dist/cli.js`, 'explain', ...words], {cwd, encoding: 'utf8'});
/** On one line, so that no test depends on where the text wraps. */
const told = (cwd, ...words) => run(cwd, '.', ...words).stdout.replace(/\s+/g, ' ');

/** A little-endian pcap with each frame changed, or left out. */
function edited(pcap, change) {
  const parts = [pcap.subarray(0, 24)];
  for (let at = 24; at < pcap.length; at += 16 + pcap.readUInt32LE(at + 8)) {
    const frame = change(pcap.subarray(at + 16, at + 16 + pcap.readUInt32LE(at + 8)));
    if (!frame) continue;
    const head = Buffer.from(pcap.subarray(at, at + 16));
    head.writeUInt32LE(frame.length, 8);
    parts.push(head, frame);
  }
  return Buffer.concat(parts);
}

const syns = (src, dst) =>
  [0, 1].map(second => `10:00:0${second}.000000 IP ${src} > ${dst}: Flags [S], seq 7, win 64240, length 0\n`).join('');

test('a loose file is named once in a hop, a finding and its placement', context => {
  const folder = folderOf(context, {'vmk1.pcap': sample('node1/eth0.pcap'), 'vmk2.pcap': sample('node2/eth0.pcap')});
  const text = told(folder);
  assert.match(text, /0\.000 vmk1 out /);
  assert.doesNotMatch(text, /(vmk\d)[ /]\1/);
});

test('one folder with everything in it has one placement for each node', context => {
  const files = ['node1', 'node2'].flatMap(node =>
    readdirSync(`${POLICY}/${node}`).map(file => [`${node}-${file}`, sample(`${node}/${file}`)]),
  );
  const text = told(folderOf(context, Object.fromEntries(files)));
  assert.equal(text.match(/ placed /g).length, 2);
  assert.match(text, /and 11 other files on node1 \(cni0, eth0, /);
});

test('captures from different times lose nothing between the nodes', context => {
  const text = told(folderOf(context, {node1: `${POLICY}/node1`, node2: `${root}samples/mtu-black-hole/node2`}));
  assert.doesNotMatch(text, /lost-between-nodes|LOST/);
  assert.match(text, /node1 and node2 saw no packet in common/);
});

test("without routes, a SYN that never reaches a neighbouring node's address is lost between the nodes", context => {
  const folder = folderOf(context, {
    'node1/ip-addr.txt': sample('node1/ip-addr.txt'),
    'node2/ip-addr.txt': sample('node2/ip-addr.txt'),
    'node1/eth0.txt': syns('192.168.56.107.40000', '192.168.56.114.10250'),
    'node2/eth0.txt': syns('192.168.56.9.40000', '192.168.56.114.22').replaceAll('seq 7', 'seq 9000'),
  });
  assert.match(told(folder, '--filter', 'port 10250'), /lost-between-nodes .* LOST not seen at node2 eth0/);
  assert.match(told(folder, '--filter', 'port 22'), /fix Look at the firewall of node2/);
});

test('a known cause stands in the LOST line', context => {
  const folder = folderOf(context, {'.': POLICY});
  writeFileSync(
    `${folder}/node1/sysctl.txt`,
    'net.netfilter.nf_conntrack_count = 64\nnet.netfilter.nf_conntrack_max = 64\n',
  );
  for (const file of readdirSync(folder, {recursive: true}).filter(name => /(cni0|eth0|flannel.1)\.pcap/.test(name)))
    writeFileSync(join(folder, file), sample(file).subarray(0, 24));
  assert.match(told(folder, '--filter', 'port 54308'), /LOST not seen at node1 cni0: likely conntrack table full/);
});

test('a capture filter on the Service address is named as a possible cause', context => {
  const folder = folderOf(context, {'.': POLICY});
  const service = Buffer.from([10, 96, 0, 47]);
  for (const file of readdirSync(folder, {recursive: true}).filter(name => name.endsWith('.pcap')))
    writeFileSync(
      join(folder, file),
      edited(sample(file), frame => frame.includes(service) && frame),
    );
  assert.match(told(folder), /A capture filter on 10\.96\.0\.47:80 would hide it too/);
});

test('a snap length that cuts a tunnel packet short is named', context => {
  const folder = folderOf(context, {'a.pcap': edited(sample('node1/eth0.pcap'), frame => frame.subarray(0, 68))});
  assert.match(told(folder), /:8472 unknown .* holds too little of the packet to open it/);
});

test('a rule cited from `iptables -L` without -v comes with its caveat', context => {
  const data = dst => `10:00:00.000000 IP 10.0.0.9.40000 > ${dst}: Flags [P.], seq 1:11, ack 1, win 502, length 10\n`;
  const folder = folderOf(context, {
    'n1/eth0.txt': data('10.0.0.1.80'),
    'n1/docker0.txt': data('172.17.0.2.8080').replace('.000000', '.000100'),
    'n1/nat.txt': `$ iptables -t nat -L -n
Chain PREROUTING (policy ACCEPT)
target     prot opt source               destination
DNAT       tcp  --  0.0.0.0/0            0.0.0.0/0            tcp dpt:80 to:172.17.0.2:8080
`,
  });
  assert.match(told(folder), /unknown, seen from mid-connection/);
  assert.match(told(folder), / nat\.txt:4 .* open `iptables -L` without `-v` shows no interface matches/);
});

test('a route that overrides the one to the pod is cited, and leaving the captures is no loss', async context => {
  const folder = folderOf(context, {
    'kubectl.json': sample('kubectl.json'),
    'node1/ip-addr.txt': sample('node1/ip-addr.txt'),
    'node1/ip-route.txt': `10.244.78.3 via 192.168.56.1 dev eth0\n${sample('node1/ip-route.txt')}`,
    'node1/cni0.txt': syns('10.244.22.3.40000', '10.244.78.3.8080'),
    'node1/eth0.txt': syns('10.244.22.3.40000', '10.244.78.3.8080').replaceAll('.000000', '.000100'),
  });
  assert.match(
    told(folder),
    /the route to 10\.244\.78\.3\/32 wins .* see node1\/ip-route\.txt:1, node1\/ip-route\.txt:4/,
  );
  const {stories} = await explainEvidence(await gatherEvidence([folder]));
  assert.equal(stories[0].example.timeline().sections[0].lines.at(-1).kind, 'left');
});

test('a client outside the source ranges, whose request is routed on, is told so', context => {
  const folder = folderOf(context, {
    'kubectl.json': sample('kubectl.json'),
    'node1/ip-addr.txt': sample('node1/ip-addr.txt'),
    'node1/ip-route.txt': sample('node1/ip-route.txt'),
    'node1/cni0.txt': syns('10.244.22.3.40000', '203.0.113.11.80'),
    'node1/eth0.txt': syns('192.168.56.107.40000', '203.0.113.11.80').replaceAll('.000000', '.000100'),
  });
  assert.match(told(folder), /10\.244\.22\.3 is outside the source ranges of Service default\/fenced/);
});

test('an old conntrack entry is the cause, with no doubt cast on the rules', context => {
  const query = (time, dst) => `10:00:00.000${time} IP 10.0.0.9.40000 > ${dst}.53: 7+ A? a.example. (27)\n`;
  const folder = folderOf(context, {
    'n1/veth1.txt': query(100, '10.96.0.10') + query(100, '10.96.0.10').replace(':00.', ':05.'),
    'n1/eth0.txt': query(200, '10.1.0.99') + query(200, '10.1.0.99').replace(':00.', ':05.'),
    'n1/iptables-save.txt':
      '# Generated by iptables-save v1.8.9 on Sat Jan  2 10:00:00 2027\n*nat\n:PREROUTING ACCEPT [0:0]\n:POSTROUTING ACCEPT [0:0]\n-A PREROUTING -d 10.96.0.10/32 -j DNAT --to-destination 10.1.0.3\nCOMMIT\n',
    'n1/ip-route.txt': 'default via 10.2.0.1 dev eth0\n10.0.0.9 dev veth1 scope link\n',
    'n1/ip-addr.txt': sample('node1/ip-addr.txt'),
    'n1/conntrack.txt':
      'udp 17 28 src=10.0.0.9 dst=10.96.0.10 sport=40000 dport=53 [UNREPLIED] src=10.1.0.99 dst=10.0.0.9 sport=53 dport=40000 mark=0 use=1\n',
  });
  const text = told(folder);
  assert.match(text, /stale-conntrack on n1 .* by a conntrack entry and no saved rule conntrack\.txt:1/);
  assert.doesNotMatch(text, /rules-disagree|The rule may be in/);
});

test('an empty capture, and a filter that selects nothing, say so', context => {
  const log = '$ tcpdump -nn -i eth0 port 80\nlistening on eth0, link-type EN10MB (Ethernet)\n^C\n0 packets captured\n';
  assert.match(told(folderOf(context, {'log.txt': log})), /no packet was captured/);
  assert.match(run(POLICY, '.', '--filter', 'port 1').stderr, /the filter selects no connection/);
});

test('a tour fits 80 columns', async () => {
  const report = await explainEvidence(await gatherEvidence([`${root}samples/service-tour`]));
  const lines = [...reportText(report, {width: 80})].join('').split('\n');
  // A folder's path is never broken.
  assert.deepEqual(
    lines.filter(line => line.length > 80 && !line.includes(root)),
    [],
  );
});

test('NO_COLOR holds on a terminal', () => {
  const script = `process.stdout.isTTY = true; require('node:tty').isatty = () => true; import(${JSON.stringify(`${root}dist/cli.js`)})`;
  const output = env =>
    spawnSync(process.execPath, ['-e', script, 'explain', POLICY], {
      env: {TERM: 'xterm-256color', ...env},
      encoding: 'utf8',
    }).stdout;
  assert.ok(output({}).includes('\x1b['));
  assert.match(output({NO_COLOR: '1'}), /^tcp /);
});
