import type {Evidence} from './evidence.ts';
import type {InputFile} from './files.ts';
import {whyNotText} from './foreign.ts';
import {lineBatches} from './text/batches.ts';

/** Reads a file again when one of its lines is to be shown, and keeps the last stretch that it read. */
export function sourceLines(files: readonly InputFile[]): Evidence['linesAround'] {
  const inputs = new Map(files.map(input => [input.file, input]));
  const kept = new Map<string, {first: number; lines: string[]; reachesEnd: boolean}>();
  return ({file, line}, before, after) => {
    const input = inputs.get(file);
    if (!input || whyNotText(input.head)) return [];
    const [from, to] = [Math.max(1, line - before), line + after];
    let stretch = kept.get(file);
    if (!stretch || from < stretch.first || (to >= stretch.first + stretch.lines.length && !stretch.reachesEnd)) {
      stretch = {first: 1, lines: [], reachesEnd: true};
      for (const batch of lineBatches(input.body)) {
        if (stretch.first + stretch.lines.length > to) {
          stretch.reachesEnd = false;
          break;
        }
        if (stretch.lines.length === 0 && stretch.first + batch.length <= from) stretch.first += batch.length;
        else stretch.lines = stretch.lines.concat(batch);
      }
      kept.set(file, stretch);
    }
    const {first, lines} = stretch;
    return lines
      .slice(Math.max(0, from - first), Math.max(0, to - first + 1))
      .map((text, index) => ({line: from + index, text}));
  };
}
