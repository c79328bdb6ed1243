import {printable} from '../base/words.ts';
import {columnsOf, NARROW} from '../output/columns.ts';
import {STYLES, type Style} from '../output/styles.ts';

export type {Style};
export type Span = {readonly text: string; readonly width: number; readonly style: Style};
export type Line = readonly Span[];

const graphemes = new Intl.Segmenter();

/** The only way for text to get into a pane, so that all of it is printable. */
export function span(raw: string, style: Style = 'plain'): Span {
  const text = printable(raw.replaceAll('\t', '  '));
  return {text, width: columnsOf(text), style};
}

export const gap = (width: number): Span => span(' '.repeat(Math.max(0, width)));
export const widthOf = (line: Line): number => line.reduce((sum, {width}) => sum + width, 0);

function headOf(text: string, width: number): string {
  if (NARROW.test(text)) return text.slice(0, Math.max(0, width));
  let head = '';
  let room = width;
  for (const {segment} of graphemes.segment(text)) {
    room -= columnsOf(segment);
    if (room < 0) break;
    head += segment;
  }
  return head;
}

/** Exactly `width` columns: padded, or cut with an ellipsis. */
export function fit(line: Line, width: number): Line {
  const spare = width - widthOf(line);
  if (spare >= 0) return [...line, gap(spare)];
  const kept: Span[] = [];
  let room = width - 1;
  for (const part of line) {
    if (room < 0) break;
    const next = part.width > room ? span(`${headOf(part.text, room)}…`, part.style) : part;
    kept.push(next);
    room -= part.width;
  }
  return [...kept, gap(width - widthOf(kept))];
}

/** `right` keeps its place at the edge, and `left` gives way. */
export const spread = (left: Line, right: Line, width: number): Line =>
  right.length === 0 ? left : [...fit(left, width - widthOf(right) - 1), gap(1), ...right];

/** Breaks between words, and inside a word that is wider than a line. Later lines are indented by `hang`. */
export function wrap(line: Line, width: number, hang = 0): Line[] {
  if (widthOf(line) <= width || width - hang < 2) return [line];
  const lines: Span[][] = [[]];
  let used = 0;
  const breakLine = (): void => {
    lines.push([gap(hang)]);
    used = hang;
  };
  for (const {text, style} of line) {
    for (let word of text.match(/ +|[^ ]+/g) ?? []) {
      if (used + columnsOf(word) > width) {
        if (used > hang) breakLine();
        if (word.startsWith(' ')) continue;
      }
      for (let head = headOf(word, width - used); word !== ''; head = headOf(word, width - used)) {
        const part = span(head || word, style);
        lines[lines.length - 1].push(part);
        used += part.width;
        word = word.slice(part.text.length);
        if (word !== '') breakLine();
      }
    }
  }
  return lines;
}

/** Wraps `left`, and puts `right` at the edge of the last line, or on one of its own. */
export function wrapBeside(left: Line, right: Line, width: number, hang = 0): Line[] {
  const lines = wrap(left, width, hang);
  if (right.length === 0) return lines;
  const last = lines[lines.length - 1];
  if (widthOf(last) + widthOf(right) + 1 <= width) return lines.with(-1, spread(last, right, width));
  return [...lines, spread([], right, width)];
}

export const rule = (title: Line, width: number): Line => {
  const head = title.length > 0 ? [span('─ ', 'dim'), ...title, gap(1)] : [];
  return [...head, span('─'.repeat(Math.max(0, width - widthOf(head))), 'dim')];
};

export const highlighted = (line: Line, width: number): Line =>
  fit(line, width).map(part => ({...part, style: part.style === 'changed' ? 'selectedChanged' : 'selected'}));

export const filled = (lines: readonly Line[], height: number): Line[] =>
  Array.from({length: Math.max(0, height)}, (_, row) => lines[row] ?? []);

export const sideBySide = (left: readonly Line[], leftWidth: number, right: readonly Line[]): Line[] =>
  filled(left, Math.max(left.length, right.length)).map((line, row) => [
    ...fit(line, leftWidth),
    span(' │ ', 'dim'),
    ...(right[row] ?? []),
  ]);

/** With escape codes, and exactly `width` columns wide. */
export function painted(line: Line, width: number): string {
  const parts = fit(line, width);
  let output = '';
  let run = '';
  parts.forEach(({text, style}, index) => {
    run += text;
    if (parts[index + 1]?.style === style) return;
    output += STYLES[style](run);
    run = '';
  });
  return output;
}
