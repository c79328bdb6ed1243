// The tables of `ps`, `network ls` and `service ls`, with any columns.

import {type Dump, type Excerpt, placeOf} from '../dump.ts';
import type {Json} from '../json.ts';
import type {Framing} from '../paste/framing.ts';
import type {ProblemList} from '../problem-list.ts';
import {containers} from './containers.ts';
import {lineOf} from './entries.ts';
import {entriesOfRow} from './objects.ts';

const HEADER =
  /^(?:(?=.*\bNAMES\b)(?:CONTAINER ID|NAMES)\s+[A-Z][A-Z\s]*|NETWORK ID\s+NAME\s+DRIVER[A-Z\s]*|ID\s+NAME\s+MODE\s+REPLICAS[A-Z\s]*)$/;
const STATUS = /\s(Up|Exited|Created|Restarting|Dead)\b/g;
const MAPPING = /\S+:[\d-]+->[\d-]+\/[a-z]+/g;
const NAME = /^[A-Za-z\d][\w.,/-]*$/;

/** Cells may be empty or hold blanks, and a paste may have lost the alignment, so each is found by its look. */
function rowOf(header: string, line: string): Json | undefined {
  // The command may say anything.
  const text = line.replace(/".*"/, '""').trim();
  const words = text.split(/\s+/);
  const Ports = text.match(MAPPING)?.join(', ');
  if (!/\bNAMES\b/.test(header)) {
    if (!/^[\da-z]{12,64}$/.test(words[0]) || words.length < 3) return undefined;
    const [ID, Name, Driver] = words;
    return header.startsWith('NETWORK') ? {ID, Name, Driver} : {Name, Replicas: '', Ports};
  }
  const columns = header.replace(/(CONTAINER|POD) ID/g, '$1').split(/\s+/);
  const at = columns.indexOf('NAMES');
  // The last word of a row that was cut or wrapped is no name.
  if (/ {2}/.test(header) && line.trimEnd().length <= header.indexOf('NAMES')) return undefined;
  const ID = columns[0] === 'CONTAINER' ? words[0] : undefined;
  const cell = at === columns.length - 1 ? words.at(-1) : at < 2 ? words[at] : cellAt(line, header.indexOf('NAMES'));
  if (!cell || !NAME.test(cell) || (ID && (!/^[\da-f]{12,64}$/.test(ID) || words.length < 2))) return undefined;
  return {ID, Names: cell, Ports, Status: [...text.matchAll(STATUS)].at(-1)?.[1]};
}

const cellAt = (line: string, column: number): string | undefined =>
  /\s/.test(line[column - 1] ?? '') ? /^\S+/.exec(line.slice(column))?.[0] : undefined;

function dump(excerpt: Excerpt, problems: ProblemList): Dump {
  const [lines, lineNumbers]: [string[], number[]] = [[], []];
  let header = '';
  for (const [index, line] of excerpt.lines.entries()) {
    if (HEADER.test(line.trim())) header = line.trim();
    else if (line.trim() !== '') {
      const row = rowOf(header, line);
      if (!row) problems.skip(placeOf(excerpt, index), 'not understood as a row of docker or podman');
      for (const entry of row ? entriesOfRow(row) : []) {
        lines.push(lineOf(entry));
        lineNumbers.push(excerpt.firstLine + index);
      }
    }
  }
  return {kind: 'state', dialect: containers, excerpt: {...excerpt, lines}, lineNumbers};
}

export const containerTables: Framing & {readonly dump: typeof dump} = {
  claims: HEADER,
  holds: /^(?:(?=[a-z]*\d)[\da-z]{12,64}\s{1,}\S|[\w.-]+\s{2,}(?:\S+->|Up |Exited |\d+\/(?:tcp|udp)))/,
  once: HEADER,
  content: 'objects',
  dump,
};
