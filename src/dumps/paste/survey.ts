// Finds the form of each line. Only if some line has none is anything repaired.
import type {Excerpt} from '../dump.ts';
import {type Form, formOf, formWithoutRemark} from '../forms.ts';
import {leadsHops} from '../linux/ip-route.ts';
import {isDiff, type Margin, stripMargins} from './margins.ts';
import {isDetail} from './prose.ts';
import {withoutRemark} from './remarks.ts';
import {joinAroundWarnings, joinAtEdge, joinAtOptions} from './wrapped.ts';

export type Survey = {
  readonly lines: readonly string[];
  /** Undefined for a line that is blank or does not parse. */
  readonly forms: readonly (Form | undefined)[];
  readonly margins: ReadonlyMap<number, Margin>;
  /** The lines that a diff shows to be gone. They are blank in `lines`. */
  readonly outdated: readonly number[];
};

/** So far from any line that parses, the text is something else, such as a log. */
export const FAR = 10_000;

const MOST_REPAIRED = 1_000_000;

export const indentOf = (line: string): number => line.search(/\S|$/);

/** The form of a line that no form claims as it stands: a detail of the current one, or any line with a remark. */
function formOfUnclaimed(
  line: string,
  next: string | undefined,
  current: Form | undefined,
  repairs: boolean,
): Form | undefined {
  const text = line.trim();
  if (leadsHops(text, next)) return formOf('nexthop via ');
  const remarked = repairs ? formWithoutRemark(text) : undefined;
  if (remarked || !current) return remarked;
  const bare = repairs && current.grammar ? withoutRemark(text, current.grammar) : line;
  return current.holds?.test(bare) || isDetail(current.details, line, text) ? current : undefined;
}

/** `odd` are the lines that do not parse. */
function formsOf(lines: readonly string[], strict: boolean): {forms: (Form | undefined)[]; odd: Set<number>} {
  const forms = new Array<Form | undefined>(lines.length);
  const odd = new Set<number>();
  let current: Form | undefined;
  let [indent, lastParsed, interrupted] = [0, 0, false];
  for (let index = 0; index < lines.length; index++) {
    if (lines[index] === '') continue;
    const line = indent === 0 ? lines[index] : lines[index].slice(Math.min(indent, indentOf(lines[index])));
    const isOutdented = indent > 0 && indentOf(lines[index]) < indent;
    const isHeld = current?.holds?.test(line) && !(isOutdented && current.content);
    const isNear = index - lastParsed < FAR;
    let form = isHeld && !interrupted ? current : undefined;
    if (!form) {
      const text = line.trim();
      if (text === '') continue;
      const claimed = current?.claims.test(text) ? current : formOf(text);
      const keeps = isOutdented && current?.content ? undefined : current;
      form = claimed ?? (isHeld ? current : formOfUnclaimed(line, lines[index + 1], keeps, isNear && !strict));
      if (form && (form !== current || (claimed && interrupted))) indent = indentOf(lines[index]);
    }
    forms[index] = form;
    // After prose, another tool's line may follow at any indentation. A payload goes on.
    interrupted = !form && (interrupted || !current?.content || lines[index - 1]?.trim() === '');
    if (form) {
      current = form;
      lastParsed = index;
    } else if (isNear && odd.size < MOST_REPAIRED) odd.add(index);
  }
  return {forms, odd};
}

/** Blanks the older side of a diff. */
function dropOutdated(lines: string[], odd: ReadonlySet<number>): number[] {
  const bare = (line: string): string =>
    line.slice(1).replace(/^ *(?:\[\d+:\d+] |(?:\d+[KMGT]? +){2})?|\[\d+:\d+]$/g, '');
  const older = [...odd].filter(index => /^[-<]/.test(lines[index]) && formOf(lines[index].slice(1).trim()));
  const newer = new Set(lines.filter(line => /^[+>]/.test(line)).map(bare));
  const gone = older.filter(index => !newer.has(bare(lines[index])));
  for (const index of older) lines[index] = '';
  for (const index of odd) if (/^(?:@@ |\d+(?:,\d+)?[acd]\d+(?:,\d+)?$)/.test(lines[index])) lines[index] = '...';
  return gone;
}

export function survey({lines: pasted, strict = false}: Excerpt): Survey {
  const whole = strict ? pasted : joinAroundWarnings(pasted);
  let {forms, odd} = formsOf(whole, strict);
  if (strict || odd.size === 0) return {lines: whole, forms, margins: new Map(), outdated: []};

  const lines = [...whole];
  const outdated = isDiff(lines) ? dropOutdated(lines, odd) : [];
  const margins = stripMargins(lines, odd, line => formOf(line)?.grammar !== undefined);
  if (margins.size > 0) ({forms, odd} = formsOf(lines, false));
  // Packets are left to their reader, and so are the lines below them.
  const parsed: number[] = [];
  let isPackets = false;
  for (const [index, form] of forms.entries()) {
    isPackets = form ? form.content === 'packets' : isPackets;
    if (isPackets) odd.delete(index);
    else if (form) parsed.push(index);
  }
  joinAtEdge(lines, odd, parsed);
  joinAtOptions(lines, odd);
  const changed = [...odd].some(index => lines[index] !== whole[index]);
  return {lines, forms: changed ? formsOf(lines, false).forms : forms, margins, outdated};
}
