import {stripVTControlCharacters} from 'node:util';
import chalk from 'chalk';
// Held at 0.2.2: later versions make an Intl.Segmenter as they load, which adds 12 ms to every start.
import {wrapAnsi} from 'fast-wrap-ansi';
import type {Paths} from '../base/paths.ts';
import type {Place} from '../base/problem.ts';
import {listOf, printable} from '../base/words.ts';
import {type Finding, gravityOf} from '../view/finding.ts';
import {columnsOf} from './columns.ts';

/** What printed text is laid out by. */
export type Layout = {readonly width: number; readonly paths: Paths};

const PLACES_SHOWN = 4;

const COMMAND = /`[^`]*`/g;

/** Breaks text between words. Lines after the first are indented as far as the first one's lead is wide. */
export function paragraph(lead: string, text: string, width: number, style = (line: string): string => line): string[] {
  const [plain, indent] = [printable(text), columnsOf(lead)];
  // A command passes as one word and is put back as it was: pasted, the first line of a broken one would run alone.
  const commands = [...(plain.match(COMMAND) ?? [])];
  const words = plain.replace(COMMAND, command => command.replaceAll(' ', '_')).replace(/ +/g, ' ');
  // Most text fits, and measuring it word by word would slow a small case by a twentieth.
  const wrapped = indent + columnsOf(words) <= width ? words.trim() : wrapAnsi(words, width - indent);
  return wrapped
    .replace(COMMAND, word => commands.shift() ?? word)
    .split('\n')
    .map((line, index) => (index === 0 ? chalk.dim(lead) : ' '.repeat(indent)) + style(line));
}

export function findingLines(finding: Finding, {width, paths}: Layout, indent = ''): string[] {
  const {severity, code, node, message, fix, evidence} = finding;
  const colour = severity === 'fault' ? chalk.red : chalk.yellow;
  const heading = `${colour.bold(gravityOf(finding))}  ${chalk.bold(code)}`;
  const places = listOf(
    evidence.map(place => paths.cite(place)),
    PLACES_SHOWN,
  );
  return [
    indent + heading + (node ? ` on ${printable(node)}` : ''),
    ...paragraph(`${indent}  `, paths.within(message), width),
    ...(places ? paragraph(`${indent}  see  `, places, width) : []),
    ...(fix ? paragraph(`${indent}  fix  `, fix, width) : []),
  ];
}

/** The place stands at the right edge of the last line, or below it if there is no room. */
export function withPlace(lines: string[], place: Place | undefined, {width, paths}: Layout): string[] {
  if (!place) return lines;
  const cited = printable(paths.cite(place));
  const last = lines[lines.length - 1];
  const room = width - stripVTControlCharacters(last).length - cited.length;
  return room >= 2
    ? lines.with(-1, last + ' '.repeat(room) + chalk.dim(cited))
    : [...lines, chalk.dim(cited.padStart(width))];
}
