import {LIMITS, UserError} from '../../base/problem.ts';
import {grouped} from '../../base/words.ts';
import {type Body, readPart} from '../body.ts';
import {cleanLines} from './clean.ts';

/** Small enough that its text is dropped before a garbage collection has to move it. */
const BATCH_BYTES = 2 ** 16;
const MOST_RECENT = 3;
const NEWLINE = 10;

/** The cleaned lines of a file of any size. A line past the limit is cut there. */
export class FileLines {
  /** Of every batch that has been read, and of the one after them. */
  private readonly starts = [{offset: 0, line: 0}];
  private readonly recent: {readonly line: number; readonly lines: string[]}[] = [];

  constructor(private readonly body: Body) {}

  *batches(): Generator<string[]> {
    for (let index = 0; this.starts[index].offset < this.body.size; index++) yield this.read(index);
  }

  /** Counted from 0. Undefined past the end. */
  at(wanted: number): string | undefined {
    for (const {line, lines} of this.recent)
      if (wanted >= line && wanted < line + lines.length) return lines[wanted - line];
    for (;;) {
      const index = this.starts.findLastIndex(({line}) => line <= wanted);
      const {offset, line} = this.starts[index];
      if (offset >= this.body.size) return undefined;
      const isLast = index === this.starts.length - 1;
      const lines = this.read(index);
      if (isLast && wanted >= line + lines.length) continue;
      if (this.recent.push({line, lines}) > MOST_RECENT) this.recent.shift();
      return lines[wanted - line];
    }
  }

  private read(index: number): string[] {
    const {offset, line} = this.starts[index];
    const {lines, next} = batchAt(this.body, offset);
    this.starts[index + 1] ??= {offset: next, line: line + lines.length};
    return lines;
  }
}

function batchAt(body: Body, offset: number): {lines: string[]; next: number} {
  let chunk = readPart(body, offset, BATCH_BYTES);
  if (!chunk.includes(NEWLINE)) chunk = readPart(body, offset, LIMITS.lineLength);
  if (chunk.length === 0) return {lines: [], next: body.size};
  const end = offset + chunk.length < body.size ? chunk.lastIndexOf(NEWLINE) + 1 : chunk.length;
  const lines = cleanLines(chunk.toString('utf8', 0, end || chunk.length));
  return {lines, next: end > 0 ? offset + end : startOfNextLine(body, offset + chunk.length)};
}

function startOfNextLine(body: Body, from: number): number {
  for (let offset = from; offset < body.size; offset += BATCH_BYTES) {
    const found = readPart(body, offset, BATCH_BYTES).indexOf(NEWLINE);
    if (found >= 0) return offset + found + 1;
  }
  return body.size;
}

/** Counts them without cutting the text, which would take the memory that the limit is there to save. */
export function checkLineCount(text: string): void {
  if (text.length <= LIMITS.dumpLines) return;
  const end = text.includes('\n') ? '\n' : '\r';
  for (let at = text.indexOf(end), count = 1; at >= 0; at = text.indexOf(end, at + 1), count++) {
    if (count > LIMITS.dumpLines)
      throw new UserError(`has more than the limit of ${grouped(LIMITS.dumpLines)} lines for a dump`);
  }
}

/** `ip -j` prints everything on one line, which may be as long as it likes. */
export function checkLineLength(lines: readonly string[]): void {
  const index = lines.findIndex(line => line.length > LIMITS.lineLength && !/^[[{]/.test(line));
  if (index >= 0) throw new UserError(`line ${index + 1} is longer than the limit of ${LIMITS.lineLength} characters`);
}
