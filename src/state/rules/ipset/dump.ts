import type {Excerpt} from '../../excerpt.ts';
import {isElision, isFiltered, type ReadContext, toolCall} from '../source.ts';

/** One set as `ipset save` or `ipset list` prints it. */
export type SetDump = {
  readonly name: string;
  readonly excerpt: Excerpt;
  readonly index: number;
  type?: string;
  header: string;
  cut: boolean;
  readonly members: {readonly text: string; readonly index: number}[];
};

export const isIpsetLine = (line: string): boolean =>
  /^(?:create \S+ (?:hash|bitmap|list):|Type: (?:hash|bitmap|list):|add \S+ [\da-f]+[.:][\da-f.:]+(?:[,/ ]|$))/.test(
    line,
  );

export const callsIpset = (excerpt: Excerpt): boolean => toolCall(excerpt, /(^|\/)ipset$/) !== undefined;

export function readSetDumps(excerpt: Excerpt, context: ReadContext): SetDump[] {
  const sets = new Map<string, SetDump>();
  const filtered = isFiltered(excerpt);
  const counts = new Map<SetDump, number>();
  const listed = new Set<SetDump>();
  let set: SetDump | undefined;
  const open = (name: string, index: number, cut: boolean): SetDump => {
    const opened = {name, excerpt, index, header: '', cut, members: []};
    sets.set(name, opened);
    return opened;
  };

  for (const [index, raw] of excerpt.lines.entries()) {
    const line = raw.trim();
    if (line === '') continue;
    const added = /^add (\S+) +(.+)/.exec(line);
    if (added) {
      if (set?.name !== added[1]) set = sets.get(added[1]) ?? open(added[1], index, true);
      set.members.push({text: added[2], index});
      continue;
    }
    const created = /^create (\S+) +(\S+)(.*)/.exec(line);
    const [, label, value] = /^([A-Z][a-z ]+):(?: +(.*))?$/.exec(line) ?? [];
    if (created) {
      set = open(created[1], index, filtered);
      [set.type, set.header] = [created[2], created[3]];
    } else if (label === 'Name' && value) set = open(value, index, true);
    else if (set && label === 'Type') set.type = value;
    else if (set && label === 'Header') set.header = value ?? '';
    else if (set && label === 'Number of entries') counts.set(set, Number(value));
    else if (set && label === 'Members') {
      listed.add(set);
      set.cut = filtered;
    } else if (set && label) continue;
    else if (set && listed.has(set) && !isElision(line)) set.members.push({text: line, index});
    else {
      if (set) set.cut = true;
      if (!isElision(line)) context.skip(excerpt, index, set ? undefined : 'no line above it names its ipset');
    }
  }
  for (const [counted, count] of counts) counted.cut = counted.members.length < count;
  return [...sets.values()];
}
