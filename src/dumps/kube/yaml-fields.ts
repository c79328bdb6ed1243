// Most of an object is fields that nobody reads, and the YAML parser is far slower than a look at the indentation.
import {FIELDS, type Fields, isKind} from './fields.ts';

const KEY = /^( *(?:- +)?)([\w./-]+):( .*)?$/;
const KIND = /^ *(?:- +)?kind: (\w+)$/;
/** Its anchor may be in any field. */
const ALIAS = /[:-] +\*\S/;
const SPACE = 32;

/** It is part of the value of a key that stands in that column. kubectl does not indent a list's dashes. */
function isBelow(line: string, column: number): boolean {
  let at = 0;
  while (at <= column && line.charCodeAt(at) === SPACE) at++;
  return (
    at > column || at === line.length || line[at] === '#' || (at === column && /^-( |$)/.test(line.slice(at, at + 2)))
  );
}

function kindIn(lines: readonly string[], from: number, to: number): string | undefined {
  const column = KEY.exec(lines[from])?.[1].length ?? -1;
  for (let index = from; index < to; index++) {
    const kind = lines[index].startsWith('kind: ', column) && KIND.exec(lines[index])?.[1];
    if (kind) return kind;
  }
  return undefined;
}

/** The indexes of the lines of one object that hopline reads; undefined where that cannot be told without parsing it. */
export function linesRead(
  lines: readonly string[],
  from: number,
  to: number,
  kindOfList?: string,
): number[] | undefined {
  const kind = kindIn(lines, from, to) ?? kindOfList;
  if (!isKind(kind)) return undefined;
  const root: Fields = {apiVersion: true, kind: true, ...FIELDS[kind]};
  const kept: number[] = [];
  const open: {column: number; fields: Fields}[] = [{column: -1, fields: root}];
  for (let index = from; index < to; ) {
    const found = KEY.exec(lines[index]);
    if (!found) return undefined;
    const [, lead, key, value] = found;
    while (open[open.length - 1].column >= lead.length) open.pop();
    const {fields} = open[open.length - 1];
    const inner = fields !== true && Object.hasOwn(fields, key) ? fields[key] : undefined;
    let end = index + 1;
    if (inner && inner !== true && !value) open.push({column: lead.length, fields: inner});
    else while (end < to && isBelow(lines[end], lead.length)) end++;
    // The line with the dash starts an element, so it stays, and its value if that begins there.
    const last = inner || (lead.includes('-') && value) ? end : index + Number(lead.includes('-'));
    for (; index < last; index++) {
      if (lines[index].includes('*') && ALIAS.test(lines[index])) return undefined;
      kept.push(index);
    }
    index = end;
  }
  return kept;
}
