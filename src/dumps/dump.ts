import type {Dialect} from './dialect.ts';
import {DIALECTS} from './dialects.ts';
import type {Excerpt} from './excerpt.ts';
import {parseJsonItems} from './json.ts';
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
  const lines: string[] = [];
  const lineNumbers: number[] = [];
  for (const {value, place} of items) {
    for (const line of dialect.json.print(value)) {
      lines.push(line);
      lineNumbers.push(place.line);
    }
  }
  return {kind: 'state', dialect, excerpt: {file, firstLine, lines, command}, lineNumbers};
}
