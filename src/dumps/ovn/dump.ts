// Turns the output of ovn-nbctl and ovn-sbctl into rows.
import type {Place} from '../../base/problem.ts';
import type {NodeState} from '../../model/node.ts';
import {joinedOvn} from '../../model/ovn/rows.ts';
import {type Dump, type Excerpt, placeOf} from '../dump.ts';
import type {Framing} from '../paste/framing.ts';
import {isElision, isProse} from '../paste/prose.ts';
import {toolText} from '../paste/remarks.ts';
import type {ProblemList} from '../problem-list.ts';
import {type OvnListing, ovnCommand, UUID} from './listing.ts';
import {logicalFlows} from './logical-flows.ts';
import {COLUMN, isClosed} from './records.ts';
import {nbShow} from './show.ts';
import {aclList, lbList, natList} from './summaries.ts';
import {TABLES} from './tables.ts';

export const OVN_LISTINGS: readonly OvnListing[] = [logicalFlows, aclList, lbList, natList, nbShow];

export const RECORDS: Framing = {
  claims: new RegExp(`^_uuid *: ${UUID}$`),
  holds: /^[a-z_][a-z\d_]* *: (?!flags=)/,
  command: ovnCommand('list'),
};

const isTalk = (line: string): boolean => line === '' || isElision(line) || isProse(line);

export function readListing({name, open, grammar}: OvnListing, excerpt: Excerpt, problems: ProblemList): Dump {
  const rows = joinedOvn([]);
  const read = open(rows);
  for (const [index, untrimmed] of excerpt.lines.entries()) {
    const [line, place] = [grammar ? toolText(excerpt, untrimmed, grammar) : untrimmed.trim(), placeOf(excerpt, index)];
    const result = line === '' || read(line, place);
    if (result !== true && (result || !isTalk(line)))
      problems.skip(place, result || `not understood as output of ${name}`);
  }
  return {kind: 'ovn', excerpt, rows};
}

type Draft = {readonly row: Record<string, string>; readonly place: Place; readonly damaged: Place[]};

function recordsIn(excerpt: Excerpt): Draft[] {
  const records: Draft[] = [];
  for (const [index, untrimmed] of excerpt.lines.entries()) {
    const [line, place] = [untrimmed.trim(), placeOf(excerpt, index)];
    const [, column, value = ''] = COLUMN.exec(line) ?? [];
    if (column === '_uuid') records.push({row: Object.create(null), place, damaged: []});
    const record = records.at(-1);
    if (record && column && isClosed(value)) record.row[column] = value;
    else if (column || !isTalk(line)) record?.damaged.push(place);
  }
  return records;
}

/** Undefined for the records of another database. */
export function readRecords(excerpt: Excerpt, problems: ProblemList): Dump | undefined {
  const records = recordsIn(excerpt).map(record => ({
    ...record,
    table: TABLES.find(({columns}) => columns.every(column => column in record.row)),
  }));
  const isOwn = records.some(({table}) => table);
  if (!isOwn && !RECORDS.command?.test(excerpt.command?.join(' ') ?? '')) return undefined;
  const rows = joinedOvn([]);
  for (const {row, place, damaged, table} of isOwn ? records : []) {
    for (const each of damaged) problems.skip(each, 'this value is cut short or broken in two');
    if (table) table.add(rows, row, place);
    else problems.skip(place, 'this record is cut short, or of a table that is not used');
  }
  return {kind: 'ovn', excerpt, rows};
}

export function shareOvn(nodes: Iterable<NodeState>, dumps: readonly (Dump | undefined)[]): void {
  const parts = dumps.flatMap(dump => (dump?.kind === 'ovn' ? dump.rows : []));
  if (parts.length === 0) return;
  const ovn = joinedOvn(parts);
  for (const node of nodes) node.ovn = ovn;
}
