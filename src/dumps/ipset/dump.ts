import {type Excerpt, isFiltered, toolCall} from '../dump.ts';
import type {Framing} from '../paste/framing.ts';
import {strayJudge} from '../paste/prose.ts';
import {type Grammar, toolText} from '../paste/remarks.ts';
import type {SetSource} from '../rules/sets.ts';
import type {ReadContext} from '../rules/source.ts';

/** One set as `ipset save` or `ipset list` prints it. */
export type SetDump = SetSource & {readonly name: string; type?: string; header: string};

const SAVED = /^(?:create \S+ (?:hash|bitmap|list):|add \S+ [\da-f]+[.:][\da-f.:]+(?:[,/ ]|$))/;
const FIELD = /^(Name|Type|Revision|Header|Size in memory|References|Number of entries|Members):(?: +(.*))?$/;
const OPTIONS = '(?: +(?:timeout|packets|bytes|comment|nomatch|wildcard|skb[a-z]+)\\b.*)? *$';
/** An address, port or MAC, then its options. */
const MEMBER = new RegExp(String.raw`^[\dA-Fa-f]*[\d:]\S*${OPTIONS}`);
const ADDED = new RegExp(String.raw`^add (\S+) +(\S+${OPTIONS}|\S*[\d:].*)`);

const GRAMMAR: Grammar = {isWhole: head => !/^(?:add|create) \S+$|^\S+ in$/.test(head)};

export const IPSET_SAVE: Framing = {
  claims: SAVED,
  holds: /^add \S+ \S+(?:$| [a-z]+ [\d"]| nomatch)/,
  remnant: /^(?:add|create) \S+ \S*[\d:*X<]/,
  mark: /^create \S+|^add \S+ \S+/,
  block: /^create /,
  grammar: GRAMMAR,
};

export const IPSET_LIST: Framing = {
  claims: /^(?:Name: \S+$|Type: (?:hash|bitmap|list):)/,
  holds: new RegExp(`${MEMBER.source}|${FIELD.source.replace('Name|', '')}`),
  remnant: /^[\dxX*<]\S*[.:]\S+$/,
  mark: /^Name: \S+/,
  block: /^Name: /,
  grammar: GRAMMAR,
};

export const isIpsetLine = (line: string): boolean => SAVED.test(line) || /^Type: (?:hash|bitmap|list):/.test(line);

export const callsIpset = (excerpt: Excerpt): boolean => toolCall(excerpt, /(^|\/)ipset$/) !== undefined;

export function readSetDumps(excerpt: Excerpt, context: ReadContext): SetDump[] {
  const all: SetDump[] = [];
  const sets = new Map<string, SetDump>();
  const filtered = isFiltered(excerpt);
  const counts = new Map<SetDump, number>();
  const listed = new Set<SetDump>();
  const judge = strayJudge(excerpt.lines, new RegExp(`${IPSET_SAVE.remnant?.source}|${IPSET_LIST.remnant?.source}`));
  let set: SetDump | undefined;
  const open = (name: string, index: number, partial: boolean): SetDump => {
    const opened = {name, excerpt, index, header: '', partial, members: []};
    sets.set(name, opened);
    all.push(opened);
    return opened;
  };
  /** The members of a `list:set` are names, which only their count or their place tells from prose. */
  const isMember = (of: SetDump, line: string, index: number): boolean => {
    if (of.type !== 'list:set') return MEMBER.test(line);
    const isDue = counts.has(of) ? of.members.length < (counts.get(of) ?? 0) : excerpt.lines[index - 1].trim() !== '';
    return isDue && new RegExp(`^\\S+${OPTIONS}`).test(line) && !/^(?:\.{3}|…)$/.test(line);
  };

  for (const [index, raw] of excerpt.lines.entries()) {
    const line = toolText(excerpt, raw, GRAMMAR);
    if (line === '') continue;
    const added = ADDED.exec(line);
    if (added && (sets.has(added[1]) || /[\d:]/.test(added[2]))) {
      if (set?.name !== added[1]) set = sets.get(added[1]) ?? open(added[1], index, true);
      set.members.push({text: added[2], index});
      continue;
    }
    const created = /^create (\S+) +([a-z]+:\S+)(.*)/.exec(line);
    const [, label, value] = FIELD.exec(line) ?? [];
    if (created) {
      set = open(created[1], index, filtered);
      [set.type, set.header] = [created[2], created[3]];
    } else if (label === 'Name' && value) set = open(value, index, true);
    else if (set && label === 'Type') set.type = value;
    else if (set && label === 'Header') set.header = value ?? '';
    else if (set && label === 'Number of entries') counts.set(set, Number.parseInt(value, 10));
    else if (set && label === 'Members') {
      listed.add(set);
      set.partial = filtered;
    } else if (set && label) continue;
    else if (set && listed.has(set) && isMember(set, line, index)) set.members.push({text: line, index});
    else {
      const stray = judge(index);
      if (set && stray !== 'prose') set.partial = true;
      if (stray === 'lost') context.skip(excerpt, index, set ? undefined : 'no line above it names its ipset');
    }
  }
  // In prose, a `create` line with nothing below it is a quote.
  if (excerpt.quoted && all.length === 1 && !listed.has(all[0])) all[0].partial ||= all[0].members.length === 0;
  for (const [counted, count] of counts) counted.partial = counted.members.length < count;
  return all;
}
