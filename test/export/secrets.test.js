import assert from 'node:assert/strict';
import {execFileSync} from 'node:child_process';
import {readFileSync} from 'node:fs';
import {test} from 'node:test';
import {dump} from 'js-yaml';
import {explain, trace} from '../../src/index.ts';
import {Citations} from '../../src/output/html/citations.ts';
import {html} from '../../src/output/html/markup.ts';
import {htmlOf} from '../../src/output/html/page.ts';
import {reportText} from '../../src/output/report-text.ts';
import {frameLines} from '../../src/tui/pages/frame.ts';
import {needs, save} from '../capture/read.js';
import {enter, gather} from '../input/folder.js';
import {ethernet, icmp, ipv4, pcap, tcp} from '../packet/build.js';
import {runHopline} from '../support/hopline.js';
import {reportOn} from '../tui/drive.js';

/** Long enough that some of it is on one line, however a dump is wrapped. */
const SECRET = 'ZQZQZQZQZQZQ';
const LEAK = /ZQZQ|5a ?51 *5a ?51/;

const PAYLOADS = [
  `GET /cart?key=${SECRET} HTTP/1.1\r\nCookie: id=${SECRET}\r\nReferer: http://shop.example/?key=${SECRET}\r\n\r\n`,
  `GET /cart;jsessionid=${SECRET} HTTP/1.1\r\n\r\n`,
  `GET /cart#${SECRET} HTTP/1.1\r\n\r\n`,
  `GET http://ada:${SECRET}@shop.example/cart HTTP/1.1\r\n\r\n`,
  `GET http://ada:${SECRET.repeat(20)}@shop.example/cart HTTP/1.1\r\n\r\n`,
  `CONNECT ada:${SECRET}@shop.example:443 HTTP/1.1\r\n\r\n`,
  `PROPFIND /files?${SECRET} HTTP/1.1\r\n\r\n`,
  `HTTP/1.1 302 Found\r\nLocation: /done?code=${SECRET}\r\n\r\n`,
  `${SECRET}&more=1 HTTP/1.1\r\n\r\n`,
];

const ends = {src: '10.7.0.2', dst: '10.7.0.3'};
const packets = PAYLOADS.map((payload, index) => ipv4(6, tcp({payload, ports: [41000 + index, 80]}), ends));
const refusal = ipv4(1, icmp(3, 13, 0, packets[0]), {src: ends.dst, dst: ends.src});
const CAPTURE = pcap([...packets, refusal].map(packet => ethernet(0x800, packet)));

const URL = `https://ada:${SECRET}@wiki.example/page?key=${SECRET}`;
const STATE = `$ curl '${URL}'
$ ip addr
2: eth0: <BROADCAST,UP> mtu 1500 state UP
    inet 10.7.0.3/24 scope global eth0
$ iptables-save
*filter
:INPUT ACCEPT [0:0]
:FORWARD ACCEPT [0:0]
:OUTPUT ACCEPT [0:0]
-A INPUT -m string --string "/cart?key=${SECRET}" --algo bm -j ACCEPT
-A INPUT -p tcp -m comment --comment "see ${URL}" -j DROP
COMMIT
`;

/** All that the commands, the library, the page and the UI say of the current folder. */
async function everyOutput() {
  const report = await reportOn('.');
  const packetsOf = await report.packets(report.ids);
  const hops = report.ids.flatMap(packetsOf).flatMap(packet => packet.hops);
  const query = {from: ends.src, to: `${ends.dst}:80`};
  const {stdout, stderr} = runHopline(['trace', '.', '--misses', '--from', query.from, '--to', query.to]);
  return {
    text: [...reportText(report, {width: 120, all: true, packets: packetsOf})].join(''),
    library: JSON.stringify([await explain(['.'], {packets: true}), await trace(['.'], query)]),
    trace: stdout + stderr,
    page: htmlOf(report),
    frames: hops
      .flatMap(hop =>
        frameLines(report, hop, 200)
          .flat()
          .map(({text}) => text),
      )
      .join(''),
    excerpts: JSON.stringify(report.evidence.linesAround({file: 'web/log.txt', line: 11}, 10, 1000)),
  };
}

async function assertNoLeak() {
  const outputs = await everyOutput();
  for (const [name, output] of Object.entries(outputs)) assert.doesNotMatch(output, LEAK, name);
  assert.match(outputs.text, /GET \/cart\?…/);
  assert.match(outputs.frames, /GET http:\/\/…@shop.example\/cart/);
  assert.match(outputs.excerpts, /see https:\/\/…@wiki.example\/page\?…/);
}

test('no output shows the secrets of a URL in a capture or a dump', async () => {
  enter({'web/eth0.pcap': CAPTURE, 'web/log.txt': STATE, 'web/fetch.txt': `error: no such page ${URL}\n`});
  await assertNoLeak();
  runHopline(['explain', '.', '--pcapng', 'merged']);
  const comments = readFileSync('merged', 'latin1').match(/connection \d+: [ -~]*/g);
  assert.doesNotMatch(comments.join(), LEAK);
});

for (const flags of ['-nn', '-nnvv', '-nnA', '-nnX', '-nnvxx']) {
  test(`nor in the text of tcpdump ${flags}`, needs('tcpdump'), async () => {
    const printed = execFileSync('tcpdump', [flags, '-r', save(CAPTURE)], {encoding: 'utf8', stdio: 'pipe'});
    assert.match(printed, LEAK);
    enter({'web/log.txt': `${STATE}$ tcpdump ${flags} -i eth0\n${printed}`});
    await assertNoLeak();
  });
}

test("nor in tshark's", needs('tshark'), async () => {
  const printed = execFileSync('tshark', ['-nr', save(CAPTURE)], {encoding: 'utf8', stdio: 'pipe'});
  assert.match(printed, LEAK);
  enter({'web/log.txt': STATE, 'web/eth0.txt': printed});
  for (const [name, output] of Object.entries(await everyOutput())) assert.doesNotMatch(output, LEAK, name);
});

const SERVICE = {
  apiVersion: 'v1',
  kind: 'Service',
  metadata: {name: 'cart', namespace: 'shop', annotations: {note: SECRET}},
  spec: {clusterIP: '10.96.0.9', ports: [{port: 80}]},
};
const POD = {
  apiVersion: 'v1',
  kind: 'Pod',
  metadata: {name: 'cart-1', namespace: 'shop'},
  spec: {containers: [{env: [{name: 'A', value: SECRET}]}]},
};
const LIST = {apiVersion: 'v1', kind: 'List', items: [POD, SERVICE, {kind: 'Secret', data: {a: SECRET}}]};

/** A dump, the start of the line that is cited, and what the page must show around it. */
const NEIGHBOURHOODS = {
  'a terminal log': [
    `$ env\nA=${SECRET}\n$ A=${SECRET} ip route\ndefault via 10.7.0.1 dev eth0\n10.7.0.0/24 dev eth0 scope link\n$ cat notes\n${SECRET}\n`,
    'default via',
    /10.7.0.0\/24 dev/,
  ],
  'a paste without prompts': [
    `A=${SECRET}\ndefault via 10.7.0.1 dev eth0\n10.7.0.0/24 dev eth0 scope link\n  value: ${SECRET}\n`,
    'default via',
    /10.7.0.0\/24 dev/,
  ],
  sysctl: [
    `net.ipv4.ip_forward = 0\nnet.ipv4.tcp_fastopen_key = ${SECRET}\nnet.ipv4.tcp_syncookies = 1\nnet.ipv6.conf.all.stable_secret = ${SECRET}\n`,
    'net.ipv4.ip_forward',
    /tcp_syncookies/,
  ],
  iptables: [
    `*filter
:INPUT ACCEPT [0:0]
-A INPUT -m string --string "${SECRET}" --algo bm -j ACCEPT
-A INPUT -p udp -m comment --comment "password ${SECRET}" -j ACCEPT
-A INPUT -i lo -j ACCEPT   <-- log in with ${SECRET}
-A INPUT -j DROP
COMMIT
`,
    '-A INPUT -j DROP',
    /-i lo -j ACCEPT/,
  ],
  'a script': [
    `export A=${SECRET}\niptables -A INPUT -j DROP\ncurl -u ada:${SECRET} wiki.example\n`,
    'iptables -A',
    /INPUT -j DROP/,
  ],
  nftables: [
    `table ip f {\n\tchain in {\n\t\t# ${SECRET}\n\t\tiif lo accept\n\t\tdrop\n\t}\n}\n    value: ${SECRET}\n`,
    'drop',
    /chain in .*iif lo accept/s,
  ],
  ss: [
    `State Recv-Q Send-Q Local Address:Port Peer Address:Port\nLISTEN 0 128 0.0.0.0:179 0.0.0.0:*\n\t cubic md5keys:10.7.0.2/32=${SECRET}\n`,
    'LISTEN',
    /0.0.0.0:179/,
  ],
  'the kernel log': [
    `[    0.000000] Command line: root=/dev/sda a=${SECRET}\n[   12.000000] nf_conntrack: nf_conntrack: table full, dropping packet\n`,
    '[   12',
    /table full/,
  ],
};

/** All that a page would hold if it cited these places. */
function passagesOf(evidence, places) {
  const citations = new Citations(evidence);
  const quotes = places.map(place => citations.quote(place, 2, 'Service shop/cart'));
  return html`${quotes}${citations.passages()}`.source;
}

for (const [name, [text, cited, shown]] of Object.entries(NEIGHBOURHOODS)) {
  test(`the lines around a citation of ${name} hold no secret`, async () => {
    const line = text.split('\n').findIndex(each => each.trim().startsWith(cited)) + 1;
    const passages = passagesOf(await gather({'web/dump.txt': text, 'web/eth0.pcap': CAPTURE}), [
      {file: 'web/dump.txt', line},
    ]);
    assert.match(passages, shown);
    assert.doesNotMatch(passages, LEAK);
  });
}

for (const [name, text] of Object.entries({
  JSON: JSON.stringify(LIST, null, 4),
  'JSON on one line': JSON.stringify(LIST),
  YAML: dump(LIST),
})) {
  test(`an object cited in ${name} shows no annotation, environment or other object`, async () => {
    const evidence = await gather({'objects.txt': text});
    const passages = passagesOf(evidence, [evidence.cluster.objects.services[0].place]);
    assert.match(passages, /clusterIP: 10.96.0.9/);
    assert.doesNotMatch(passages, LEAK);
  });
}
