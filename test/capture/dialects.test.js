// Every form that the real tcpdump prints must give the rows of the capture that it printed, as far as it holds them.
import assert from 'node:assert/strict';
import {test} from 'node:test';
import {cooked, cooked2, pcap, ZOO} from '../packet/build.js';
import {like, needs, readFile, readText, save, tcpdump} from './read.js';

const SAMPLES = ['wlo1', 'docker0'].map(name => `samples/service-tour/master/${name}.pcap`);
const IPV4 = ZOO.filter(frame => frame.readUInt16BE(12) === 0x800).map(frame => frame.subarray(14));
const isMpls = frame => frame.readUInt16BE(12) === 0x8847;
/** The dump of -x starts at the label, and is not read. */
const MPLS = save(pcap(ZOO.filter(isMpls)), 'mpls');
const FILES = [
  ...SAMPLES,
  save(pcap(ZOO.filter(frame => !isMpls(frame))), 'zoo'),
  save(pcap(IPV4, {linkType: 101}), 'raw'),
  save(
    pcap(
      IPV4.map((packet, index) => cooked(index % 5, packet)),
      {linkType: 113},
    ),
    'cooked',
  ),
  save(
    pcap(
      IPV4.map((packet, index) => cooked2(99999, index % 5, packet)),
      {linkType: 276},
    ),
    'cooked2',
  ),
];
const DAY = 86400e6;
const PLAIN = ['src', 'proto', 'sport', 'kind', 'tunnel', 'tsVal'];
const VERBOSE = [...PLAIN, 'ttl', 'id', 'length', 'DontFragment', 'FirstFragment', 'LaterFragment'];
const BYTES = [...VERBOSE, 'payload', 'seq', 'ack'];
const ofDay = time => time % DAY;
const sinceFirst = (time, first) => time - first;

/** The flags, the fields that must be there, and how the time relates to the true one. */
const DIALECTS = [
  ['-nn', PLAIN, ofDay],
  ['-nn -#', PLAIN, ofDay],
  ['-nn --nano', PLAIN, ofDay],
  ['-nnS -tt', PLAIN, time => time],
  ['-nn -t', PLAIN, () => undefined],
  ['-nn -t -#', PLAIN, () => undefined],
  ['-nn -tttt', PLAIN, time => time],
  ['-nn -ttttt', PLAIN, sinceFirst],
  ['-nn -ttt', PLAIN, sinceFirst],
  ['-nnv', VERBOSE, ofDay],
  ['-nnvvv', VERBOSE, ofDay],
  ['-nnvv -t', VERBOSE, () => undefined],
  ['-nne', [...PLAIN, 'srcMac', 'direction'], ofDay],
  ['-nnev -t', [...VERBOSE, 'srcMac', 'direction'], () => undefined],
  ['-nnq', ['src'], ofDay],
  ['-nnqe', ['src'], ofDay],
  ['-nnA', PLAIN, ofDay],
  ['-nnvA -t', VERBOSE, () => undefined],
  ['-nnx', BYTES, ofDay],
  ['-nnvX', BYTES, ofDay],
  ['-nneXX', BYTES, ofDay],
];

function compare(text, binary, label, required, timeOf) {
  const frames = binary.rows.filter(row => !row.Quote);
  assert.deepEqual(text.problems, [], label);
  assert.equal(text.rows.at(-1).frame, frames.length, label);
  for (const {position, point, time, relative, ...row} of text.rows) {
    const where = `${label}, line ${position}`;
    const truth = binary.rows.find(each => each.frame === row.frame && each.Quote === row.Quote);
    assert.equal(time, timeOf(truth.time, frames[0].time), where);
    // -q prints a UDP tunnel as UDP, and an error without -v names only the tunnel's far end.
    if (truth.tunnel && !row.tunnel && (label.includes('q') || row.Quote)) continue;
    assert.deepEqual(row, like(truth, row), where);
    if (!row.Quote) for (const field of required) assert.equal(row[field], truth[field], `${where}: ${field}`);
  }
}

for (const [flags, required, timeOf] of DIALECTS) {
  test(`tcpdump ${flags}`, needs('tcpdump'), () => {
    for (const file of required === BYTES ? FILES : [...FILES, MPLS]) {
      // Evenly spaced frames look the same in the two relative forms.
      const command = flags.endsWith(' -ttt') && !SAMPLES.includes(file) ? `tcpdump ${flags}` : undefined;
      compare(readText(tcpdump(file, flags), command), readFile(file), `${file} ${flags}`, required, timeOf);
    }
  });
}

test('every sequence number of a whole conversation is made absolute again', needs('tcpdump'), () => {
  const numbers = ({rows}) => rows.filter(row => row.proto === 6 && !row.Quote).map(row => [row.seq, row.ack || 0]);
  for (const flags of ['-nnvv', '-nnvvS']) {
    for (const file of SAMPLES) assert.deepEqual(numbers(readText(tcpdump(file, flags))), numbers(readFile(file)));
  }
});

test('text and bytes agree on labels, MACs and checksums', needs('tcpdump'), () => {
  const fields = {label: 0, dns: 0, mss: 0, srcMac: 0, dstMac: 0, checksum: 0, outerChecksum: 0};
  const verdicts = new Set();
  for (const file of SAMPLES) {
    const [text, binary] = [readText(tcpdump(file, '-nnevvA')), readFile(file)];
    for (const [index, row] of [...binary.rows.entries()].reverse()) {
      if (row.Quote || (row.proto !== 6 && row.proto !== 17)) continue;
      const expected = like(binary.detail(index), fields);
      assert.deepEqual(like(text.detail(index), fields), expected, `${file}, frame ${row.frame}`);
      verdicts.add(expected.outerChecksum);
    }
  }
  assert.deepEqual([...verdicts].sort(), ['absent', 'offloaded', 'wrong']);
});

const eachLine = change => text => text.split('\n').flatMap(change).join('\n');
const DAMAGE = {
  'tabs turned to spaces': text => text.replaceAll('\t', '        '),
  'lost indentation': eachLine(line => line.trimStart()),
  'blank lines between all': eachLine(line => [line, '']),
  ...Object.fromEntries(
    [80, 97, 120].flatMap(width => [
      [`a terminal of ${width} columns`, eachLine(line => line.match(new RegExp(`.{1,${width}}`, 'g')) ?? [])],
      [
        `words wrapped at ${width}`,
        eachLine(line => line.match(new RegExp(`(?:^\\s+)?\\S.{0,${width}}(?= |$)`, 'g')) ?? []),
      ],
    ]),
  ),
};

for (const [name, damage] of Object.entries(DAMAGE)) {
  test(`${name} change no row`, needs('tcpdump'), () => {
    const bare = ({position, ...row}) => row;
    for (const flags of ['-nn', '-nnvv', '-nne']) {
      for (const file of SAMPLES) {
        const text = tcpdump(file, flags);
        const [damaged, clean] = [readText(damage(text)), readText(text)];
        for (const [index, row] of clean.rows.entries()) {
          const lines = damage(clean.detail(index).text.join('\n'));
          assert.deepEqual(bare(damaged.rows[index]), bare(row), lines);
        }
        assert.deepEqual(damaged.problems, [], flags);
      }
    }
  });
}
