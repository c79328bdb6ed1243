import assert from 'node:assert/strict';
import {spawnSync} from 'node:child_process';
import {once} from 'node:events';
import {test} from 'node:test';
import pcapParser from 'pcap-parser';
import {binaryCapture, isBinaryCapture} from '../../src/capture/binary.ts';
import {PcapngWriter} from '../../src/capture/pcapng-writer.ts';
import {cooked2, ethernet, ipv4, join, pcap, pcapng, tcp, ZOO} from '../packet/build.js';
import {like, needs, readBytes, readFile, save} from './read.js';

const SAMPLE = 'samples/service-tour/master/wlo1.pcap';
const PACKET = ipv4(6, tcp());
const FRAME = ethernet(0x800, PACKET);
const column = (rows, name) => rows.map(row => row[name]);

for (const little of [true, false]) {
  const order = little ? 'little-endian' : 'big-endian';

  test(`${order} pcap in microseconds, in nanoseconds and modified`, () => {
    for (const [magic, extra, time] of [
      [0xa1b2c3d4, [], 1700000001_000250],
      [0xa1b23c4d, [], 1700000001e6 + 0.25],
      [0xa1b2cd34, Array(8).fill(0), 1700000001_000250],
    ]) {
      const {rows, problems} = readBytes(pcap([FRAME, FRAME], {little, magic, extra}));
      assert.deepEqual([rows[1].time, rows[1].frame, rows[1].dport, problems], [time, 2, 80, []]);
    }
  });

  test(`${order} pcapng, followed by a section in the other order`, () => {
    const [one, two] = [pcapng(little), pcapng(!little)];
    const file = join(
      one.section(),
      one.interface(1, {2: 'eth0', 9: [9], 11: '\0port 80'}),
      one.interface(101, {2: 'idle'}),
      one.packet(0, 1700000000_123456750n, FRAME, {1: 'note', 2: one.word(2)}),
      one.simple(FRAME),
      one.statistics(0, {5: one.long(3n)}),
      one.statistics(0, {5: one.long(5n), 7: one.long(1n)}),
      two.section(),
      two.interface(276, {2: 'any', 9: [0x80 | 10], 14: two.long(100n)}),
      two.packet(0, 1536n, cooked2(9, 0, PACKET)),
    );
    const {rows, points, facts, capture, detail} = readBytes(file);
    assert.deepEqual(column(rows, 'time'), [1700000000_123456 + 0.75, undefined, 101_500000]);
    assert.deepEqual(column(rows, 'direction'), ['out', undefined, 'in']);
    assert.deepEqual(points, [{name: 'eth0'}, {name: 'idle', ordinal: 1}, {index: 9}]);
    assert.deepEqual([facts.filter, facts.droppedByKernel], ['port 80', 6]);
    assert.deepEqual(column([2, 0, 2, 1].map(detail), 'linkType'), [276, 1, 276, 1]);
    assert.deepEqual(capture.frame(rows[0].position).stamp, {seconds: 1700000000, nanoseconds: 123456750});
  });
}

test('the size of a chunk changes nothing', () => {
  assert.deepEqual(readFile(SAMPLE, {chunkBytes: 1}).rows, readFile(SAMPLE, {chunkBytes: 2 ** 20}).rows);
});

test('an error and its quote stay together over many batches', () => {
  const {rows} = readBytes(pcap(Array(40).fill(ZOO).flat()));
  assert.equal(rows.at(-1).frame, 40 * ZOO.length);
  assert.ok(rows.every((row, index) => Boolean(row.Quoting) === Boolean(rows[index + 1]?.Quote)));
});

test('pcap-parser finds the same frames', async () => {
  const theirs = [];
  const parser = pcapParser.parse(SAMPLE).on('packet', ({header, data}) => {
    theirs.push([header.timestampSeconds * 1e6 + header.timestampMicroseconds, header.originalLength, data]);
  });
  await once(parser, 'end');
  const {rows, capture} = readFile(SAMPLE);
  const frames = rows
    .filter(row => !row.Quote)
    .map(row => {
      const frame = capture.frame(row.position);
      return {...row, ...frame, bytes: Buffer.from(frame.bytes)};
    });
  assert.ok(theirs.length > 200);
  assert.deepEqual(
    frames.map(({time, wireLength, bytes}) => [time, wireLength, bytes]),
    theirs,
  );
});

const THREE = pcap([FRAME, FRAME, FRAME]);
const SECOND = 24 + 16 + FRAME.length;
const changed = (file, at, bytes) => join(file.subarray(0, at), bytes, file.subarray(at + bytes.length));
const ng = pcapng(true);
const NG = join(ng.section(), ng.interface(1), ng.packet(0, 1n, FRAME));
const mangled = file => Buffer.from(file.toString('latin1').replaceAll('\n', '\r\n'), 'latin1');
const CLEAN = ethernet(0x800, ipv4(6, tcp(), {src: '1.1.1.1', dst: '2.2.2.2'}).subarray(0, 40));

for (const [name, file, frames, offset, message] of [
  ['a file cut in a frame', THREE.subarray(0, SECOND + 30), 1, SECOND, /ends 30 bytes into a record.*up to 1 are used/],
  ['a file cut in its header', THREE.subarray(0, 10), 0, 0, /cut short.*No frame/],
  [
    'a length past the limit',
    changed(THREE, SECOND + 8, [0, 0, 0, 0xff]),
    1,
    SECOND,
    /4278190080 bytes, over the limit/,
  ],
  ['a tail of zeros', join(THREE, Array(64).fill(0)), 3, THREE.length, /no frame/],
  ['two files joined with cat', join(THREE, THREE), 3, THREE.length, /mergecap/],
  [
    'a block whose lengths differ',
    join(NG, changed(ng.packet(0, 1n, FRAME), 4, [40])),
    1,
    NG.length,
    /claims 40 bytes/,
  ],
  ['a frame longer than its block', join(NG, changed(ng.packet(0, 1n, FRAME), 20, [200])), 1, NG.length, /claims 200/],
  ['an undeclared interface', join(NG, ng.packet(4, 1n, FRAME)), 1, NG.length, /interface 4/],
  ['a pcap through a terminal', mangled(pcap([CLEAN, FRAME, FRAME])), 1, 24 + 16 + CLEAN.length, /without -t/],
  ['a pcapng through a terminal', mangled(NG), 0, 0, /without -t/],
]) {
  test(`${name} is reported, and what came before it is kept`, () => {
    assert.ok(isBinaryCapture(file));
    const {rows, problems, facts} = readBytes(file);
    assert.deepEqual([rows.length, column(problems, 'offset'), facts.incomplete], [frames, [offset], true]);
    assert.match(problems[0].message, message);
  });
}

test('HTTP line ends are not taken for the work of a terminal', () => {
  const file = pcap([join(CLEAN, 'GET / HTTP/1.1\r\n\r\n')]);
  assert.deepEqual(like(readBytes(file), {problems: []}), {problems: []});
});

test("tcpdump's messages may come before the file", () => {
  const {rows, detail} = readBytes(join('tcpdump: listening on eth0, link-type EN10MB (Ethernet)\n', THREE));
  assert.deepEqual([rows.length, detail(2).bytes], [3, FRAME]);
});

test('an unknown link type is named', () => {
  assert.match(readBytes(pcap([FRAME], {linkType: 127})).problems[0].message, /link type 127/);
});

test('text is no binary capture', () => {
  for (const text of ['', '\n\r\r\n', '*nat\nCOMMIT\n']) assert.equal(isBinaryCapture(Buffer.from(text)), false);
});

function rewritten() {
  const chunks = [];
  const writer = new PcapngWriter(chunk => chunks.push(chunk));
  const {rows, capture} = readFile(SAMPLE);
  for (let round = 0; round < 12; round++) {
    for (const row of rows.filter(each => !each.Quote))
      writer.add('master/wlo1', capture.frame(row.position), round ? undefined : `é ${row.frame}`);
  }
  writer.add(
    'slave/tunl0',
    {linkType: 101, bytes: PACKET, wireLength: 99, stamp: {seconds: 1700000000, nanoseconds: 1}},
    'last',
  );
  writer.flush();
  assert.ok(chunks.length > 1);
  return {path: save(Buffer.concat(chunks)), rows};
}

test('what is written as pcapng reads back the same', () => {
  const {path, rows} = rewritten();
  const bare = ({position, point, ...row}) => row;
  const back = readFile(path);
  assert.deepEqual(back.rows.slice(0, rows.length).map(bare), rows.map(bare));
  assert.deepEqual(column(back.points, 'name'), ['master/wlo1', 'slave/tunl0']);
  assert.deepEqual(binaryCapture(path, path).frame(back.rows.at(-1).position).bytes, PACKET);
});

test('tshark reads what is written', needs('tshark'), () => {
  const fields = ['interface_name', 'time_epoch', 'len', 'comment'].flatMap(name => ['-e', `frame.${name}`]);
  const {stdout, status} = spawnSync('tshark', ['-n', '-r', rewritten().path, '-T', 'fields', ...fields]);
  const lines = stdout.toString().trimEnd().split('\n');
  assert.equal(status, 0);
  assert.match(lines[0], /^master\/wlo1\t.*\té 1$/);
  assert.equal(lines.at(-1), 'slave/tunl0\t1700000000.000000001\t99\tlast');
});

test("editcap's pcapng gives the rows of the pcap", needs('editcap'), () => {
  const converted = save('', 'converted');
  spawnSync('editcap', ['-F', 'pcapng', SAMPLE, converted]);
  const bare = ({position, ...row}) => row;
  assert.deepEqual(readFile(converted).rows.map(bare), readFile(SAMPLE).rows.map(bare));
});
