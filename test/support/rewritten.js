// Copies of recorded cases with some files changed. `only` is a pattern for a file's path within the case, such as
// /^node2\//. Times are microseconds since 1970.
import assert from 'node:assert/strict';
import {cpSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync} from 'node:fs';
import {tmpdir} from 'node:os';
import {join} from 'node:path';

const MAGIC = 0xa1b2c3d4;
const FILE_HEADER = 24;
const SNAP_LENGTH_AT = 16;
const RECORD_HEADER = 16;
const ALL = /./;

const scratch = mkdtempSync(join(tmpdir(), 'hopline-rewritten-'));
process.on('exit', () => rmSync(scratch, {recursive: true}));

/** An empty folder that is removed when the tests end. */
export const newFolder = () => mkdtempSync(join(scratch, 'case-'));

function copyOf(folder) {
  const copy = newFolder();
  cpSync(folder, copy, {recursive: true});
  return copy;
}

function capturesIn(folder, only) {
  const files = readdirSync(folder, {recursive: true}).filter(file => file.endsWith('.pcap') && only.test(file));
  assert.ok(files.length > 0, `no capture in ${folder} matches ${only}`);
  return files;
}

function framesOf(pcap) {
  assert.equal(pcap.readUInt32LE(0), MAGIC, 'only little-endian pcap in microseconds is rewritten');
  const frames = [];
  for (let at = FILE_HEADER; at < pcap.length; ) {
    const [seconds, micros, kept, wireLength] = [0, 4, 8, 12].map(field => pcap.readUInt32LE(at + field));
    at += RECORD_HEADER + kept;
    frames.push({time: seconds * 1e6 + micros, wireLength, bytes: pcap.subarray(at - kept, at)});
  }
  return frames;
}

function recordOf({time, wireLength, bytes}) {
  const header = Buffer.alloc(RECORD_HEADER);
  const fields = [Math.floor(time / 1e6), time % 1e6, bytes.length, wireLength];
  for (const [index, field] of fields.entries()) header.writeUInt32LE(field, 4 * index);
  return Buffer.concat([header, bytes]);
}

/** The frames of the captures that match, as {time, wireLength, bytes}, earliest first. */
export const framesIn = (folder, only = ALL) =>
  capturesIn(folder, only)
    .flatMap(file => framesOf(readFileSync(join(folder, file))))
    .sort((a, b) => a.time - b.time);

/** A copy in which each capture that matches holds `change(frames, file)`. */
export function rewritten(folder, change, only = ALL) {
  const copy = copyOf(folder);
  for (const file of capturesIn(folder, only)) {
    const pcap = readFileSync(join(folder, file));
    const records = change(framesOf(pcap), file).map(recordOf);
    writeFileSync(join(copy, file), Buffer.concat([pcap.subarray(0, FILE_HEADER), ...records]));
  }
  return copy;
}

/** As if taken with `tcpdump -s length`. */
export function snapped(folder, length, only = ALL) {
  const cut = frame => ({...frame, bytes: frame.bytes.subarray(0, length)});
  const copy = rewritten(folder, frames => frames.map(cut), only);
  for (const file of capturesIn(copy, only)) {
    const pcap = readFileSync(join(copy, file));
    pcap.writeUInt32LE(length, SNAP_LENGTH_AT);
    writeFileSync(join(copy, file), pcap);
  }
  return copy;
}

/** As if the clock was set forwards `by` that much, or backwards if it is negative, `at` that time. */
export const stepped = (folder, {at, by}, only = ALL) =>
  rewritten(folder, frames => frames.map(frame => (frame.time < at ? frame : {...frame, time: frame.time + by})), only);

/** As if the capture was stopped `at` that time. A frame of that very time is kept. */
export const stopped = (folder, at, only = ALL) =>
  rewritten(folder, frames => frames.filter(({time}) => time <= at), only);
