import {groupBy} from '../base/maps.ts';
import {withoutUrlSecrets} from '../base/url-secrets.ts';
import type {Evidence} from './evidence.ts';
import type {InputFile} from './files.ts';
import {whyNotText} from './foreign.ts';
import type {Piece} from './pieces.ts';
import {lineBatches} from './text/batches.ts';

/**
 * Reads a file again when one of its lines is to be shown, and keeps the last stretch that it read. Packets' text may
 * hold their payload, so it is left out unless it is the very line asked for.
 */
export function sourceLines(files: readonly InputFile[], pieces: readonly Piece[]): Evidence['linesAround'] {
  const captures = pieces.filter(({capture}) => capture);
  const capturesIn = groupBy(captures, ({input}) => input.file);
  const isPacketText = (file: string, line: number): boolean =>
    (capturesIn.get(file) ?? []).some(({section}) => {
      const {firstLine = 1, lines} = section?.excerpt ?? {};
      return line >= firstLine && (!lines || line < firstLine + lines.length);
    });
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
      .map((text, index) => ({line: from + index, text: withoutUrlSecrets(text)}))
      .filter(each => each.line === line || !isPacketText(file, each.line));
  };
}
