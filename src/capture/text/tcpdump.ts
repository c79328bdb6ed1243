// The text of tcpdump(8).
import type {FrameDetail} from '../../packet/detail.ts';
import type {CaptureFacts, ReadContext} from '../capture.ts';
import {Clock, originOf} from './clock.ts';
import {type CaptureCommand, reachedCount} from './command.ts';
import {dumpDecoder, readDump} from './hex-dump.ts';
import {LineSorter, type Remarks} from './lines.ts';
import {readFrame, readLead} from './link-text.ts';
import type {TextForm, TextSource} from './text-capture.ts';
import {TextDetail} from './text-detail.ts';
import type {TextReader} from './text-reader.ts';
import {readBody} from './transport-text.ts';

const MOST_LISTED = 5;
const FOREIGN_NAMES =
  'the interface names are right only if tcpdump read this file on the node. If not, give the file itself.';

export function tcpdumpForm(source: TextSource, head: readonly string[], command?: CaptureCommand): TextForm {
  const ascii = command?.ascii ?? false;
  const opening = new LineSorter(false);
  Array.from(opening.packets([head], 0));
  const name = opening.remarks.interface ?? command?.interface;
  const unnamed = {mixed: name === undefined ? (opening.remarks.cooked ?? false) : name === 'any'};
  const origin = originOf(command?.timeFlags, head);

  function* writeFrames(reader: TextReader, facts: CaptureFacts): Generator<number> {
    const {printed, context} = reader;
    const sorter = new LineSorter(ascii);
    const clock = new Clock(origin);
    const dumps = dumpDecoder(context);
    let [frames, bytes] = [0, 0];
    printed.sequences.absolute = command?.absoluteSeq ?? false;
    for (const {line, text, body} of sorter.packets(source.read(), source.firstLine)) {
      const hint = readLead(printed, text, clock) ?? unnamed;
      if (clock.base) facts.timeBase = clock.base;
      // One without a time keeps its place among the others.
      reader.stamp(line, (source.framesBefore ?? 0) + ++frames, clock.time, hint);
      if (!readFrame(printed)) {
        sorter.remarks.unread.push(line);
        facts.incomplete = true;
      }
      if (body.length > 0 && !readDump(dumps, body, printed.words, reader.row)) readBody(printed, body);
      bytes += text.length + 1;
      yield bytes;
    }
    const {dropped, captured = 0, elided} = sorter.remarks;
    if (frames === 0) context.point(unnamed);
    facts.tunnels = printed.tunnelsSeen | dumps.frame.tunnelsSeen;
    if (dropped !== undefined) facts.droppedByKernel = dropped;
    if (elided || captured > frames) facts.incomplete = true;
    if (reachedCount(command, frames)) facts.cutOff = true;
    reportDoubts(reader, sorter.remarks, frames);
  }

  function reportDoubts({context, printed}: TextReader, {unread, foreignNames}: Remarks, frames: number): void {
    const report = (message: string, line?: number): void =>
      context.report({file: source.file, ...(line && {line}), message});
    if (foreignNames !== undefined) report(FOREIGN_NAMES, foreignNames);
    // Two times read the same either way, and many gaps do not all grow by chance.
    if (origin === 'first' && !command?.timeFlags && frames > 2 && frames < 7)
      report('times are taken to count from the first packet (-ttttt). If it was -ttt, put the command above them.');
    if (unread.length > 0) {
      const lines = unread.slice(0, MOST_LISTED).sort((a, b) => a - b);
      const where = `lines ${lines.join(', ')}${unread.length > lines.length ? ' and more' : ''}`;
      const what = unread.length === 1 ? 'this line was' : `${unread.length} lines (${where}) were`;
      report(`${what} not understood as tcpdump's output, and left out.`, lines[0]);
    }
    const ports = [...printed.names.unknownPorts].join(', ');
    if (ports) report(`the numbers of ports named ${ports} are not known here. Run tcpdump with -nn.`);
  }

  function detail(lines: Iterable<readonly string[]>, context: ReadContext): FrameDetail {
    const [packet] = new LineSorter(ascii).packets(lines, 0);
    return new TextDetail(packet ?? {line: 0, lines: [], text: '', body: []}, context);
  }

  return {interface: name, writeFrames, detail};
}
