import type {Place} from '../base/problem.ts';
import type {Ovn} from '../model/ovn/rows.ts';
import type {Dialect} from './dialect.ts';
import {DIALECTS} from './dialects.ts';
import {lineFinder, parseJsonItems} from './json.ts';
import {asListing, isKubeObject, type KubeItem} from './kube/item.ts';

export type StateDump = {
  readonly kind: 'state';
  readonly dialect: Dialect;
  readonly excerpt: Excerpt;
  /** Where the excerpt was printed from JSON: the line of the user's file that each of its lines stands for. */
  readonly lineNumbers?: readonly number[];
};

/** The output of one tool, recognised by its content. */
export type Dump =
  | StateDump
  | {readonly kind: 'rules'; readonly excerpt: Excerpt}
  | {readonly kind: 'kube'; readonly items: readonly KubeItem[]}
  | {readonly kind: 'ovn'; readonly excerpt: Excerpt; readonly rows: Ovn}
  | {readonly kind: 'tcpdump'; readonly excerpt: Excerpt};

/** Takes away the indentation that all lines share. */
export function dedent(lines: readonly string[]): readonly string[] {
  let shared = Number.POSITIVE_INFINITY;
  for (const line of lines) {
    const indent = line.search(/\S/);
    if (indent === 0) return lines;
    if (indent > 0) shared = Math.min(shared, indent);
  }
  return lines.map(line => line.slice(shared));
}

const FAILURE = /not found|permission|not permitted|No such|cannot stat|must be root|syntax error|^error|^usage/i;

/** The message of a command that printed little else. Its silence is then no evidence. */
export function failureIn(lines: readonly string[]): string | undefined {
  const filled = lines.slice(0, 20).filter(line => line.trim() !== '');
  return filled.length < 6 ? filled.find(line => FAILURE.test(line))?.trim() : undefined;
}

/** Undefined for the JSON of any other tool. Throws SyntaxError. */
export function jsonDump(text: string, {file, firstLine, command}: Omit<Excerpt, 'lines'>): Dump | undefined {
  // `ip -j addr show DEVICE` has empty objects in place of the other devices.
  const items = parseJsonItems(text, {file, line: firstLine}).filter(({value}) => Object.keys(value).length > 0);
  if (items.length === 0) return text.includes('"items"') ? {kind: 'kube', items} : undefined;
  if (isKubeObject(items[0].value)) return {kind: 'kube', items: asListing(items, command)};
  const dialect = DIALECTS.find(({json}) => json?.claims(items[0].value));
  if (!dialect?.json) return undefined;
  const {header, print} = dialect.json;
  const [lines, lineNumbers] = header ? [[header], [firstLine]] : [[], []];
  const lineOf = lineFinder(text);
  for (const {value, place} of items) {
    for (const line of print(value)) {
      const offset = typeof line === 'string' ? undefined : lineOf(line.at);
      lines.push(typeof line === 'string' ? line : line.text);
      lineNumbers.push(offset === undefined ? place.line : firstLine + offset);
    }
  }
  return {kind: 'state', dialect, excerpt: {file, firstLine, lines, command}, lineNumbers};
}

/** The output of one command: a whole file, or the part of a terminal log between two prompts. */
export type Excerpt = {
  readonly file: string;
  /** The number, in the user's file, of `lines[0]`. */
  readonly firstLine: number;
  /** Without line ends, colour codes, quoting or the indentation that all share. One entry for each line of the file. */
  readonly lines: readonly string[];
  /** The words of the command that printed it, without `sudo`, if a prompt shows them. A pipe is the word `|`. */
  readonly command?: readonly string[];
  /** It is set in prose, with no command right above it. Only the tool's own framing can then show it to be whole. */
  readonly quoted?: boolean;
  /** Its lines were picked from longer output, as grep's prefixes or its caption show. */
  readonly picked?: boolean;
  /** The excerpt just above, if this is the rest of the same output and only prose stands between them. */
  readonly resumes?: Excerpt;
  /** It is to be read with every repair off. */
  readonly strict?: boolean;
};

/** Tells of a line that was not understood, by its index in `lines`. */
export type SkipLine = (index: number, why?: string) => void;

const PASSES_ALL = new Set(['cat', 'less', 'more', 'tee', 'nl', 'sudo']);
const PICKS = /^(?:[efz]?grep|rg|head|tail|sed|awk|diff)$/;

/** The output went through something that may have dropped lines. */
export const isFiltered = ({command = [], picked = false}: Excerpt): boolean =>
  picked ||
  PICKS.test(command[0] ?? '') ||
  command.some((word, at) => command[at - 1] === '|' && !PASSES_ALL.has(word));

export const placeOf = ({file, firstLine}: Excerpt, index: number): Place => ({file, line: firstLine + index});

/** The words of the command from the tool's name up to the first pipe, if it ran that tool. */
export function toolCall({command = []}: Excerpt, tool: RegExp): string[] | undefined {
  const start = command.findIndex(word => tool.test(word));
  const pipe = command.indexOf('|');
  if (start < 0 || (pipe >= 0 && pipe < start) || /^(cat|grep|less|head|tail)$/.test(command[0])) return undefined;
  return command.slice(start, pipe < 0 ? undefined : pipe);
}
