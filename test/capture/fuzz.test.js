// No input may throw, hang, or give rows that break the contract. FUZZ_RUNS asks for a longer, unseeded run.
import assert from 'node:assert/strict';
import {test} from 'node:test';
import fc from 'fast-check';
import {isBinaryCapture} from '../../src/capture/binary.ts';
import {looksLikeTcpdumpText} from '../../src/capture/text/text-capture.ts';
import {cooked, cooked2, ethernet, join, pcap, pcapng, TUNNELS, ZOO} from '../packet/build.js';
import {needs, readBytes, readText, save, tcpdump} from './read.js';

const runs = process.env.FUZZ_RUNS ? {numRuns: Number(process.env.FUZZ_RUNS)} : {numRuns: 300, seed: 1};
const FRAMES = [...ZOO, ...Object.values(TUNNELS).map(([packet]) => ethernet(0x800, packet))];

function exercise({rows, detail}) {
  for (const [index, row] of rows.entries()) {
    assert.equal(Boolean(row.Quoting), Boolean(rows[index + 1]?.Quote));
    assert.equal(row.frame, (rows[index - 1]?.frame ?? 0) + (row.Quote ? 0 : 1));
    assert.ok(row.point && !Number.isNaN(row.time));
    const {layers, label, srcMac, mss, checksum, outerChecksum, text = []} = detail(index);
    assert.doesNotMatch(JSON.stringify([layers, label, srcMac, mss, checksum, outerChecksum]), /NaN|undefined/);
    assert.ok(text.every(line => typeof line === 'string'));
  }
}

const edits = fc.array(fc.tuple(fc.nat(), fc.oneof(fc.constantFrom(0, 1, 4, 0x45, 0xff), fc.nat(255))), {maxLength: 6});
const mutated = seeds =>
  fc.tuple(fc.constantFrom(...seeds), edits, fc.option(fc.nat(), {freq: 2})).map(([seed, changes, cut]) => {
    const bytes = Buffer.from(seed);
    for (const [at, value] of changes) bytes[at % bytes.length] = value;
    return cut === null ? bytes : bytes.subarray(0, 1 + (cut % bytes.length));
  });

test('the decoder takes any frame, and never looks past its end', () => {
  const packets = FRAMES.map(frame => frame.subarray(14));
  const nflog = packet => join([2, 0, 0, 0, 8, 0, 4, 0, 0, 0, 0, 1, 99, 0, 9, 0], packet);
  const links = [
    [1, FRAMES],
    [113, packets.map(packet => cooked(0, packet))],
    [276, packets.map(packet => cooked2(1, 0, packet))],
    [239, packets.map(nflog)],
  ].map(([linkType, seeds]) => fc.tuple(fc.constant(linkType), fc.array(mutated(seeds), {minLength: 10})));
  // A detail is decoded from a copy of just that frame, so reading past it would throw.
  const property = fc.property(fc.oneof(...links), ([linkType, frames]) =>
    exercise(readBytes(pcap(frames, {linkType}))),
  );
  fc.assert(property, runs);
});

test('the readers take any file', () => {
  const files = [true, false].flatMap(little => {
    const ng = pcapng(little);
    const declared = ng.interface(1, {2: 'eth0', 9: [9], 11: '\0tcp', 14: ng.long(1n)});
    const blocks = [ng.packet(0, 1n, ZOO[0], {2: ng.word(1)}), ng.simple(ZOO[1]), ng.statistics(0, {5: ng.long(1n)})];
    return [
      pcap(ZOO.slice(0, 3), {little}),
      join(ng.section(), declared, ...blocks, ng.section(), declared, blocks[0]),
    ];
  });
  const property = fc.property(mutated(files), bytes => {
    fc.pre(isBinaryCapture(bytes));
    exercise(readBytes(bytes, {chunkBytes: 64}));
  });
  fc.assert(property, runs);
});

test('the text reader takes any damage to real text', needs('tcpdump'), () => {
  const file = save(pcap(FRAMES), 'zoo');
  const text = ['-nn', '-nnevv', '-nnvt', '-nnX', '-nnA -tttt'].map(flags => tcpdump(file, flags)).join('');
  const piece = length => fc.tuple(fc.nat(text.length), fc.nat(length)).map(([at, size]) => text.slice(at, at + size));
  const pieces = fc.array(fc.oneof(piece(900), piece(20), fc.string({unit: 'binary'}), fc.constant('\n')));
  const property = fc.property(pieces, parts => {
    looksLikeTcpdumpText(parts);
    exercise(readText(parts.join(''), parts[0] && `tcpdump ${parts[0].slice(0, 40)}`));
  });
  fc.assert(property, runs);
});

test('lines at the length limit end, whatever they repeat', () => {
  const starts = ['', '09:15:02.100200 ', '09:15:02.100200 IP a.1 > b.2: ', '09:15:02.100200 IP a > b: '];
  const units = [
    ' ',
    'a',
    '1',
    '.',
    'a.',
    '[',
    '(',
    'a > b: ',
    'IP ',
    'ICMP ',
    '1 A? ',
    'HBH ',
    ', ethertype ',
    '[](http',
  ];
  for (const start of starts) {
    for (const unit of units) {
      const line = start + unit.repeat(2 ** 20 / unit.length - 40);
      looksLikeTcpdumpText([line]);
      exercise(readText(`${line}\n${unit.repeat(2 ** 20 / unit.length)}`));
    }
  }
});
