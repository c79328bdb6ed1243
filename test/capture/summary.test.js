import assert from 'node:assert/strict';
import {spawnSync} from 'node:child_process';
import {readFileSync} from 'node:fs';
import {test} from 'node:test';
import fc from 'fast-check';
import {pcap, ZOO} from '../packet/build.js';
import {explain} from './explain.js';
import {like, needs, readFile, readText, save} from './read.js';

const BRIDGE = 'samples/service-tour/master/docker0.pcap';
const GATE = 'test/fixtures/traced/eth0.pcap';
const tshark = (path, ...flags) =>
  spawnSync('tshark', ['-r', path, ...flags], {encoding: 'utf8', env: {...process.env, TZ: 'UTC'}}).stdout;
const columns = (text, join) =>
  text.replace(/^.+$/gm, line =>
    join(
      line
        .split('\t')
        .map(each => each.trim())
        .filter(each => each !== '→'),
    ),
  );

const STYLES = {
  plain: path => tshark(path),
  'named ports': path => tshark(path, '-Nt'),
  'dates and absolute numbers': path => tshark(path, '-t', 'ad', '-o', 'tcp.relative_sequence_numbers:FALSE'),
  'times since the frame before': path => tshark(path, '-t', 'd'),
  'ASCII arrows': path => tshark(path, '-t', 'e').replaceAll('→', '->'),
  "Wireshark's copy": path => columns(tshark(path, '-T', 'tabs'), cells => cells.join('\t')),
  "Wireshark's CSV": path =>
    '"No.","Time","Source","Destination","Protocol","Length","Info"\n' +
    columns(tshark(path, '-T', 'tabs'), cells => `"${cells.join('","').replace(' → ', '  >  ')}"`),
};

for (const [name, print] of Object.entries(STYLES)) {
  test(`tshark, ${name}: every field that is read is the capture's`, needs('tshark'), () => {
    for (const path of [BRIDGE, GATE]) {
      const truths = readFile(path).rows.filter(row => !row.Quote);
      const rows = readText(print(path)).rows.filter(row => !row.Quote);
      assert.equal(rows.length, truths.length);
      assert.ok(rows.filter(row => row.src).length > 0.9 * truths.filter(row => row.src).length);
      for (const [index, {position, point, time, relative, ...row}] of rows.entries()) {
        const truth = truths[index];
        assert.ok(Math.abs(time - rows[0].time - (truth.time - truths[0].time)) < 1, `time of ${row.frame}`);
        // The ID of a lookup stands in for the client's port.
        if (truth.dport === 53 || truth.sport === 53)
          row[truth.dport === 53 ? 'sport' : 'dport'] = truth[truth.dport === 53 ? 'sport' : 'dport'];
        assert.deepEqual(row, like(truth, row));
      }
    }
  });
}

test('tshark gives the outcomes that the capture does', needs('tshark'), () => {
  const outcomes = files => explain(files).briefs.filter(brief => !brief.endsWith('unknown'));
  const captured = outcomes({'gate/eth0.pcap': readFileSync(GATE)});
  assert.ok(captured.length > 8);
  assert.deepEqual(outcomes({'gate/eth0.txt': tshark(GATE)}), captured);
});

test('any damage to its lines leaves them readable', needs('tshark'), () => {
  const text = tshark(save(pcap(ZOO), 'zoo')) + tshark(BRIDGE);
  const piece = fc.tuple(fc.nat(text.length), fc.nat(600)).map(([at, size]) => text.slice(at, at + size));
  fc.assert(
    fc.property(fc.array(fc.oneof(piece, fc.string(), fc.constant('\n'))), parts => {
      const {rows, detail} = readText(parts.join(''), 'tshark');
      for (const index of rows.keys()) assert.equal(detail(index).text.length, 1);
    }),
    {seed: 1, numRuns: 300},
  );
});

const [C, S] = ['10.3.0.5', '10.3.1.9'];
const numbered = (...lines) => lines.map((line, index) => `${String(index + 1).padStart(5)} ${line}`);
const up = (time, rest) => `${time.toFixed(6)} ${C} → ${S} ${rest}`;
const down = (time, rest) => `${time.toFixed(6)} ${S} → ${C} ${rest}`;
const syn = (time, port = 51000, lead = '') =>
  up(time, `TCP 66 ${lead}${port} → 443 [SYN] Seq=0 Win=64240 Len=0 MSS=1460`);
const handshake = (time, port = 51000) => [
  syn(time, port),
  down(time + 0.001, `TCP 66 443 → ${port} [SYN, ACK] Seq=0 Ack=1 Win=65160 Len=0 MSS=1460`),
  up(time + 0.002, `TCP 54 ${port} → 443 [ACK] Seq=1 Ack=1 Win=502 Len=0`),
];
const again = time => up(time, 'TCP 1514 [TCP Retransmission] 51000 → 443 [ACK] Seq=1 Ack=1 Win=502 Len=1460');
const query = (time, id) => up(time, `DNS 68 Standard query ${id} A web.test`);

for (const [name, lines, expected] of [
  [
    'a SYN that is sent again',
    numbered(syn(0), syn(1, 51000, '[TCP Retransmission] ')),
    ['443, lost, unanswered shown'],
  ],
  [
    'data that never gets through',
    numbered(...handshake(0), up(0.01, 'TLSv1.3 1514 Client Hello'), again(0.3), again(0.9)),
    ['443, stalled, mtu-black-hole likely'],
  ],
  [
    'data that gets through in the end',
    numbered(
      ...handshake(0),
      up(0.01, 'TLSv1.3 1514 Client Hello'),
      again(0.3),
      again(0.9),
      down(0.91, 'TCP 54 443 → 51000 [ACK] Seq=1 Ack=1461 Win=502 Len=0'),
    ),
    ['443, answered, packet-loss shown'],
  ],
  ['a port that is used again', numbered(...handshake(0), ...handshake(70)), ['443, answered', '443, answered']],
  [
    'two lookups, of which one is answered',
    numbered(
      query(0, '0x0a0a'),
      down(0.01, 'DNS 84 Standard query response 0x0a0a A web.test A 10.3.9.9'),
      query(1, '0x0b0b'),
      query(6, '0x0b0b'),
    ),
    ['53, answered', '53, lost, unanswered shown'],
  ],
  [
    'an error that quotes nothing',
    numbered(syn(0), down(0.001, 'ICMP 94 Destination unreachable (Host administratively prohibited)')),
    ['443, refused, rule-drop likely'],
  ],
  ['a display filter', ['$ tshark -i eth0 -Y tcp.dstport==443', ...numbered(syn(0))], ['443, unknown']],
  [
    'a capture filter that hides the answer',
    [`$ tshark -i eth0 -f 'dst port 443'`, ...numbered(syn(0))],
    ['443, unknown'],
  ],
  ['frames that are left out', [` 7 ${syn(0)}`, `19 ${syn(2, 51001)}`], ['443, unknown', '443, unknown']],
  [
    'an old version, prose and remarks',
    [
      'This is what we see:',
      `  0.000000 ${C} -> ${S} TCP 51000 > https [SYN] Seq=0 Win=5840 Len=0 TSV=1 TSER=0 <-- ours`,
      'and at once',
      `  0.000100 ${S} -> ${C} TCP https > 51000 [RST, ACK] Seq=1 Ack=1 Win=0 Len=0`,
    ],
    ['443, refused, port-closed likely'],
  ],
  [
    'columns for the ports, and a decimal comma',
    [
      `No. Time Source Port Destination Port Protocol Length Info`,
      `1\t0,000000\t${C}\t51000\t${S}\t443\tTCP\t66\t51000 → 443 [SYN] Seq=0 Win=1 Len=0`,
    ],
    ['443, lost, unanswered likely'],
  ],
]) {
  test(`summary lines: ${name}`, () => {
    const {briefs, stderr} = explain({'paste.txt': lines});
    assert.deepEqual([briefs, stderr], [expected.map(rest => `${S}:${rest}`), '']);
  });
}

test('a line without ports is given to no connection where two are open', () => {
  const {rows, problems} = readText(
    numbered(...handshake(0), ...handshake(1, 51001), up(2, 'HTTP 99 GET / HTTP/1.1')).join('\n'),
  );
  assert.deepEqual([rows.at(-1).src, problems.map(({line}) => line)], [undefined, [7]]);
});

test("a lookup's client has no port, and a line's detail no secret", () => {
  assert.equal(explain({'paste.txt': numbered(query(0, '0x0a0a'))}).connections[0].client, C);
  const {detail} = readText(
    numbered(up(0, 'HTTP 99 GET /a?key=secret HTTP/1.1'), up(1, 'FTP 70 Request: PASS secret')).join('\n'),
  );
  assert.equal(detail(0).label, 'GET /a?…');
  assert.doesNotMatch(JSON.stringify([detail(0), detail(1)]), /secret/);
});

test('summary lines are found among dumps', () => {
  const text = [
    'default via 10.3.0.1 dev eth0',
    '10.3.0.0/24 dev eth0 proto kernel scope link src 10.3.0.5',
    '',
    "Capturing on 'eth0'",
    ...numbered(...handshake(0)),
  ];
  const {connections, stderr} = explain({'web/paste.txt': text});
  assert.deepEqual(
    [connections[0].request.hops[0].interface, connections[0].outcome, stderr],
    ['eth0', 'answered', ''],
  );
});

test("Wireshark's lines are found among dumps", () => {
  for (const join of [cells => cells.join('\t'), cells => `"${cells.join('","')}"`]) {
    const list = join([1, '0.000000', C, S, 'TCP', 66, '51000 > 443 [SYN] Seq=0 Win=1 Len=0']);
    const {briefs, stderr} = explain({'web/paste.txt': ['default via 10.3.0.1 dev eth0', '', list]});
    assert.deepEqual([briefs, stderr], [[`${S}:443, lost, unanswered likely`], '']);
  }
});
