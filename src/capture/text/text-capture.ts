import type {FrameDetail} from '../../packet/detail.ts';
import type {Capture, CaptureFacts, ReadContext} from '../capture.ts';
import {type CaptureCommand, readCommand, SELECTS_LINES} from './command.ts';
import {BANNER, LineSorter, startsPacket} from './lines.ts';
import {parseSummaryLine, SUMMARY_BANNER, startsSummary} from './summary/line.ts';
import {summaryForm} from './summary/summary.ts';
import {tcpdumpForm} from './tcpdump.ts';
import {TextReader} from './text-reader.ts';

/** The output of one tcpdump or tshark command. */
export type TextSource = {
  readonly file: string;
  readonly size: number;
  /** The command's words, if a prompt shows them. */
  readonly command?: readonly string[];
  readonly firstLine: number;
  /** The packets that earlier commands printed into the same file. */
  readonly framesBefore?: number;
  /** Batches of lines, one entry for each line of the file, rid of what pasting added around them. */
  read(): Iterable<readonly string[]>;
  /** One of the same lines, counted from 0. */
  lineAt(index: number): string | undefined;
};

/** How one tool's text is read, as far as its first lines and its command tell. */
export type TextForm = {
  /** The one that the banner or the command's -i names. */
  readonly interface?: string;
  /** As a TextReader asks, and notes the facts that the text gives. */
  writeFrames(reader: TextReader, facts: CaptureFacts): Iterator<number, void>;
  /** Of the frame that the batches of lines start with. */
  detail(lines: Iterable<readonly string[]>, context: ReadContext): FrameDetail;
};

const HEAD_LINES = 200;

/** A tcpdump that ran and printed no packet counts, as evidence that there was none. One that failed does not. */
export function looksLikeTcpdumpText(lines: readonly string[], words?: readonly string[]): boolean {
  const command = readCommand(words);
  const head = lines.slice(0, HEAD_LINES);
  if (head.some(line => startsPacket(line) || parseSummaryLine(line))) return true;
  if (command?.silent) return false;
  if (command?.program === 'tshark') return head.every(line => SUMMARY_BANNER.test(line) || isBlank(line));
  const ran = head.some(line => BANNER.test(line) && /listening on|packets? captured/.test(line));
  return ran || (command !== undefined && head.every(isBlank));
}

const isBlank = (line: string): boolean => /^\s*(?:\^C)?$/.test(line);

const isSummary = (head: readonly string[], command: CaptureCommand | undefined): boolean =>
  command ? command.program === 'tshark' : !head.some(startsPacket) && head.some(startsSummary);

export function textCapture(source: TextSource): Capture & {interface?: string} {
  const {file, size, firstLine} = source;
  const command = readCommand(source.command);
  const head = headOf(source);
  const summarised = isSummary(head, command);
  const form = (summarised ? summaryForm : tcpdumpForm)(source, head, command);
  const sifted = command?.sifted ?? source.command?.some(word => SELECTS_LINES.test(word));
  const facts: CaptureFacts = {
    ...(command?.filter && {filter: command.filter}),
    ...(sifted && {incomplete: true}),
    ...(summarised && {summarised}),
  };
  return {
    file,
    size,
    interface: form.interface,
    facts,
    open: context => new TextReader(context, size, reader => form.writeFrames(reader, facts)),
    detail: (line, context) => form.detail(linesFrom(source, line - firstLine), context),
  };
}

/** Batches of one line each, since few are wanted. */
function* linesFrom(source: TextSource, first: number): Generator<readonly string[]> {
  for (let index = first, line = source.lineAt(index); line !== undefined; line = source.lineAt(++index)) yield [line];
}

export function countPackets(source: TextSource): number {
  const sorter = new LineSorter(readCommand(source.command)?.ascii ?? false);
  return Array.from(sorter.packets(source.read(), source.firstLine)).length;
}

function headOf(source: TextSource): string[] {
  const head: string[] = [];
  for (const batch of source.read()) if (head.push(...batch.slice(0, HEAD_LINES - head.length)) >= HEAD_LINES) break;
  return head;
}
