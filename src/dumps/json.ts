import type {Place} from '../base/problem.ts';
import {wordsOf} from './words.ts';

export type Json = {readonly [field: string]: unknown};
export type JsonItem = {readonly value: Json; readonly place: Place};

/** A line of a tool's text form. `at` is what the JSON has at its place, next after that of the line before. */
export type PrintedLine = string | {readonly text: string; readonly at: string};

const isObject = (value: unknown): value is Json =>
  typeof value === 'object' && value !== null && !Array.isArray(value);

export const objectOf = (value: unknown): Json => (isObject(value) ? value : {});
export const objectsOf = (value: unknown): Json[] => (Array.isArray(value) ? value.filter(isObject) : []);
export const textOf = (value: unknown): string | undefined => (typeof value === 'string' ? value : undefined);
/** A port as a number or as digits. */
export const portOf = (value: unknown): number | undefined =>
  (typeof value === 'number' || typeof value === 'string') && /^[1-9]\d{0,4}$/.test(`${value}`)
    ? Number(value)
    : undefined;
export const textsOf = (value: unknown): string[] =>
  Array.isArray(value) ? value.filter(each => typeof each === 'string') : [];

/** The members of an array or of a Kubernetes list, or else the one object. Throws SyntaxError. */
export function parseJsonItems(text: string, start: Place): JsonItem[] {
  const document: unknown = JSON.parse(text);
  const {items, kind} = objectOf(document);
  const list = Array.isArray(document) ? document : items;
  if (!Array.isArray(list)) return [{value: objectOf(document), place: start}];
  // The API server's lists name the kind once, as in PodList.
  const itemKind = textOf(kind)?.replace(/List$/, '');
  const values = objectsOf(list).map(value => (itemKind && !value.kind ? {...value, kind: itemKind} : value));
  const offsets = lineOffsets(text, text.indexOf('[', list === items ? text.indexOf('"items"') : 0));
  const placed = offsets.length === values.length;
  return values.map((value, index) => ({
    value,
    place: placed ? {file: start.file, line: start.line + offsets[index]} : start,
  }));
}

/** The line on which each member of an indented array opens, counted from 0. */
function lineOffsets(text: string, bracket: number): number[] {
  const opening = /^\[\s*?(\n[ \t]*\{)/.exec(text.slice(bracket, bracket + 200))?.[1];
  if (!opening) return [];
  const offsets: number[] = [];
  const brace = opening.length - 1;
  for (let at = text.indexOf('\n'), line = 1; at >= 0; at = text.indexOf('\n', at + 1), line++) {
    if (text[at + brace] === '{' && at > bracket && text.startsWith(opening, at)) offsets.push(line);
  }
  return offsets;
}

/** Gives the lines, counted from 0, of texts that it is asked for in order. After one is missed it gives none. */
export function lineFinder(text: string): (wanted: string) => number | undefined {
  let [from, line, lineEnd] = [0, 0, text.indexOf('\n')];
  return wanted => {
    const at = from < 0 ? from : text.indexOf(wanted, from);
    from = at < 0 ? at : at + wanted.length;
    for (; lineEnd >= 0 && lineEnd < at; line++) lineEnd = text.indexOf('\n', lineEnd + 1);
    return at < 0 ? undefined : line;
  };
}

/** ` word value` for each field that is present. Where the text form has another word, a field is given as `field:word`. */
export const printFields = (item: Json, fields: string): string =>
  wordsOf(fields)
    .map(each => each.split(':'))
    .map(([field, word = field]) => (item[field] === undefined ? '' : ` ${word} ${item[field]}`))
    .join('');
