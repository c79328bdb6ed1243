import {statSync} from 'node:fs';
import {frameDetail} from '../packet/frame-detail.ts';
import {Flag} from '../packet/row.ts';
import {BinaryReader} from './binary-reader.ts';
import type {Capture, CaptureFacts, Span, TimedFrame} from './capture.ts';
import {FileWindow} from './file-window.ts';
import {PcapRecords, pcapVariant} from './pcap.ts';
import {isPcapng, PcapngRecords} from './pcapng.ts';
import {Cut, Damage, type Records} from './records.ts';

const HEAD_BYTES = 2 ** 16;
const LOOKUP_BYTES = 2 ** 15;
const SKIM_BYTES = 2 ** 20;
const LONGEST_BANNER = 1024;
const MANGLED_PCAPNG = '\r\n\r\r\r\n';
const MANGLED =
  'a terminal has put a carriage return before every line feed in this capture. ' +
  'Capture again without one (kubectl exec and ssh without -t), or write to a file and copy that';

/** Where a pcap file starts. With `2>&1`, or through a terminal, tcpdump's messages come first. */
function pcapStart(head: Buffer): number | undefined {
  if (pcapVariant(head, 0)) return 0;
  const banner = /^(?:[ -~]*\r?\n)+/.exec(head.toString('latin1', 0, LONGEST_BANNER))?.[0];
  return banner && pcapVariant(head, banner.length) ? banner.length : undefined;
}

const isMangledPcapng = (head: Buffer): boolean =>
  head.toString('latin1', 0, MANGLED_PCAPNG.length) === MANGLED_PCAPNG && head.includes(0);

export const isBinaryCapture = (head: Buffer): boolean =>
  pcapStart(head) !== undefined || isPcapng(head) || isMangledPcapng(head);

/** A pcap or pcapng file. `file` is the name to show; `path` is where its bytes are, uncompressed. */
export function binaryCapture(file: string, path: string): Capture {
  const {size} = statSync(path);
  const headWindow = new FileWindow(path, size, HEAD_BYTES);
  headWindow.reach(0, Math.min(size, HEAD_BYTES));
  const head = headWindow.bytes;
  const start = pcapStart(head) ?? 0;
  const variant = pcapVariant(head, start);
  const recordsIn = (window: FileWindow): Records =>
    variant ? new PcapRecords(window, start, variant) : new PcapngRecords(window);

  const mangledAt = mangledFrom(head, start, recordsIn(headWindow));
  // The readable part ends inside the first record that was changed, so that reading stops there with the cause.
  const readable = mangledAt === undefined ? size : mangledAt + 1;
  const cause = mangledAt === undefined ? undefined : MANGLED;
  const facts: CaptureFacts = {};
  let lookup: Records | undefined;

  function frame(position: number): TimedFrame {
    lookup ??= recordsIn(new FileWindow(path, readable, LOOKUP_BYTES));
    lookup.seek(position);
    const {window, at, captured, wireLength, sources, source} = lookup;
    return {
      linkType: sources[source].linkType,
      bytes: window.bytes.subarray(at, at + captured),
      wireLength: Math.max(wireLength, captured),
      stamp: lookup.stamp(),
    };
  }

  return {
    file,
    size,
    facts,
    frame,
    open: context =>
      new BinaryReader(file, recordsIn(new FileWindow(path, readable, context.chunkBytes)), facts, context, cause),
    detail(position, context) {
      const raw = frame(position);
      return frameDetail({...raw, bytes: Buffer.from(raw.bytes)}, context);
    },
    span: () => spanOf(recordsIn(new FileWindow(path, readable, SKIM_BYTES))),
  };
}

function spanOf(records: Records): Span {
  const span = {frames: 0, first: Number.NaN, last: Number.NaN, longestSilence: 0, cut: false};
  try {
    for (; records.next(); span.frames++) {
      if (!(records.flags & Flag.HasTime)) continue;
      if (Number.isNaN(span.first)) span.first = records.time;
      else span.longestSilence = Math.max(span.longestSilence, records.time - span.last);
      span.last = records.time;
    }
  } catch (error) {
    if (!(error instanceof Damage)) throw error;
    span.cut = true;
  }
  return span;
}

/** Where a terminal first changed the file: no line feed stands alone, and the records do not follow on. */
function mangledFrom(head: Buffer, start: number, records: Records): number | undefined {
  const first = head.indexOf('\r\n', start);
  if (first < 0 || /[^\r]\n/.test(head.toString('latin1', start))) return undefined;
  try {
    while (records.following < head.length && records.next());
    return undefined;
  } catch (error) {
    if (!(error instanceof Damage)) throw error;
    return error instanceof Cut && !isMangledPcapng(head) ? undefined : first;
  }
}
