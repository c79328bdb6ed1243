// Hands a dialect the lines of one dump that the tool wrote, and accounts for the others.

import type {NodeState} from '../model/node.ts';
import {isFiltered, placeOf, type StateDump} from './dump.ts';
import type {ResolveHost} from './hosts.ts';
import {leadsHops} from './linux/ip-route.ts';
import {isDetail, strayJudge} from './paste/prose.ts';
import {toolText} from './paste/remarks.ts';
import type {ProblemList} from './problem-list.ts';

type Context = {
  readonly resolveHost: ResolveHost;
  readonly problems?: ProblemList;
  /** The node as the dumps before this one show it, where this one is read into another. */
  readonly known?: NodeState;
};

/** `texts` has a line for each of the excerpt's, blank where that is prose. */
type Sorted = {readonly texts: readonly string[]; readonly elided: Set<number>; readonly strays: Set<number>};

function sortLines({dialect, excerpt, lineNumbers}: StateDump): Sorted {
  const {lines} = excerpt;
  const [elided, strays] = [new Set<number>(), new Set<number>()];
  const {grammar, details, remnant, runOn} = dialect;
  if (!grammar || lineNumbers) return {texts: lines.map(line => line.trim()), elided, strays};
  const judge = strayJudge(lines, remnant);
  const texts = lines.map((line, index) => {
    const text = toolText(excerpt, line, grammar);
    if (runOn?.test(text) && dialect.claims.test(text)) strays.add(index);
    if (text === '' || dialect.claims.test(text) || isDetail(details, line, text) || leadsHops(text, lines[index + 1]))
      return text;
    const stray = judge(index);
    if (stray === 'elision') elided.add(index);
    else if (stray === 'lost' && !remnant?.test(text)) strays.add(index);
    return stray === 'prose' ? '' : text;
  });
  return {texts, elided, strays};
}

/** Returns whether the dump is all that its command prints. */
export function readState(node: NodeState, dump: StateDump, {resolveHost, problems, known = node}: Context): boolean {
  const {dialect, excerpt, lineNumbers} = dump;
  const {texts, elided, strays} = sortLines(dump);
  const lines = texts.filter(text => text !== '');
  const typed = excerpt.command?.join(' ') ?? '';
  const command = dialect.printedBy?.test(typed) === false ? '' : typed;
  const above = excerpt.quoted ? 'prose' : command ? 'command' : 'file';
  const isFramed = dialect.isWhole?.(lines, above, known) ?? above !== 'prose';
  const partial = isFiltered(excerpt) || elided.size > 0 || !isFramed;
  const facts = {filtered: isFiltered(excerpt), isJson: lineNumbers !== undefined, place: placeOf(excerpt, 0)};
  const read = dialect.open(node, {command, partial, lines, resolveHost, ...facts});
  let lostData = false;
  for (let index = 0; index < texts.length; index++) {
    const text = texts[index];
    if (text === '' || elided.has(index)) continue;
    const place = {file: excerpt.file, line: lineNumbers?.[index] ?? excerpt.firstLine + index};
    const result = !strays.has(index) && read(text, place);
    if (result === true) continue;
    problems?.skip(place, result || `not understood as output of ${dialect.name}`);
    lostData ||= /[\d*xX][.:/]/.test(text) || (dialect.remnant?.test(text) ?? false);
  }
  if (lostData) dialect.doubt?.(node);
  return !partial && !lostData;
}
