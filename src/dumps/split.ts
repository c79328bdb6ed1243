// Cuts text into the outputs of single tools. A line goes to the form that claims it, or else stays with the line before.
import {LIMITS, UserError} from '../base/problem.ts';
import {grouped} from '../base/words.ts';
import {type Dump, type Excerpt, failureIn, placeOf} from './dump.ts';
import {FORMS, type Form} from './forms.ts';
import {isCaption, isElision, isNoise, isProse, isSentence} from './paste/prose.ts';
import {findRuns, type Run} from './paste/runs.ts';
import {FAR, indentOf, type Survey, survey} from './paste/survey.ts';
import type {ProblemList} from './problem-list.ts';
import {isRulesDump} from './rules/ruleset.ts';

/** A dump, and the prose that stands between it and the one before it. */
export type FoundDump = Dump & {readonly above?: {readonly line: number; readonly prose: readonly string[]}};

const SAYS_PICKED = /\b(?:relevant|excerpts?|abridged|trimmed|truncated|shortened)\b.*[:)]$/i;

/** Whether a caption says that what follows it is not all. */
export const announcesPart = (caption: string): boolean => SAYS_PICKED.test(caption.trim());

/** Empty if nothing in the excerpt is recognised. */
export function splitDumps(pasted: Excerpt, problems: ProblemList): FoundDump[] {
  const found = survey(pasted);
  const {runs, mentions, hasProse} = findRuns(found, pasted.command !== undefined);
  if (runs.length === 0) return unclaimedDump(pasted, problems);
  for (const index of found.outdated)
    problems.skip(placeOf(pasted, index), 'the newer side of this diff is read, and does not have it');
  let previous: Excerpt = pasted;
  let {command} = pasted;
  let indent = 0;
  return runs.flatMap((run, position): FoundDump[] => {
    const {form, from, above, resumes} = run;
    const to = endOf(run, runs[position + 1], found.lines.length);
    const prose = above.map(index => found.lines[index].trim());
    const caption = prose.at(-1) ?? '';
    // A command speaks for what follows it, up to the first prose that ends an output.
    if (position > 0 && prose.length > 0 && !resumes) command = undefined;
    // A capture's command says nothing of what the other commands of its line printed.
    const spoken = command?.[0] === ';' && form.content !== 'packets' ? undefined : command;
    if (!resumes) indent = sharedIndent(found, from, to);
    const margin = found.margins.get(found.forms.indexOf(form, from));
    const excerpt: Excerpt = {
      ...pasted,
      firstLine: pasted.firstLine + from,
      lines: linesOf(found, {form, from, to, indent}, mentions),
      command: margin?.file && !spoken ? ['grep', margin.file] : spoken,
      quoted: spoken ? position === 0 && cutsOff(caption, spoken, form) : pasted.quoted || hasProse,
      picked: (position === 0 && pasted.picked) || margin?.picked || announcesPart(caption),
      resumes: resumes ? previous : undefined,
    };
    previous = excerpt;
    const dump = form.dump(excerpt, problems);
    if (dump && !form.content) checkEntryCount(dump, run);
    const lead = margin?.file ? [margin.file] : prose;
    return dump ? [lead.length > 0 ? {...dump, above: {line: excerpt.firstLine, prose: lead}} : dump] : [];
  });
}

/** Where the lines of a run end. Those of a log that goes on far below a dump are not the dump's. */
function endOf({form, end}: Run, next: Run | undefined, count: number): number {
  const limit = next?.from ?? count;
  return form.content || next?.resumes ? limit : Math.min(limit, end + FAR);
}

/** Whether prose between a command and a dump makes the dump a quote, and not that command's output. */
function cutsOff(prose: string, command: readonly string[], {printedBy}: Form): boolean {
  const isOtherOutput = printedBy !== undefined && !printedBy.test(command.join(' '));
  return prose !== '' && (isOtherOutput || (isSentence(prose) && isCaption(prose, false)));
}

function checkEntryCount(dump: Dump, {from, end}: Run): void {
  const isDeferred = dump.kind === 'state' && dump.dialect.deferred;
  if (!isDeferred && end - from > LIMITS.entryLines)
    throw new UserError(
      `has more than the limit of ${grouped(LIMITS.entryLines)} lines of rules or routes in one dump`,
    );
}

/** Output that is empty, or that no line of gives away, is known by its command alone. */
function unclaimedDump(excerpt: Excerpt, problems: ProblemList): Dump[] {
  if (isRulesDump(excerpt)) return [{kind: 'rules', excerpt}];
  const command = excerpt.command?.join(' ') ?? '';
  const form = FORMS.find(each => each.command?.test(command));
  if (!form || failureIn(excerpt.lines)) return [];
  // Words such as "see the attachment" in its place are no empty output.
  const filled = excerpt.lines.map(line => line.trim()).filter(line => !isNoise(line));
  const isTalk =
    filled.length > 0 && !form.content && isProse(filled[0]) && !form.details?.test(filled[0].split(' ')[0]);
  return isTalk ? [] : [form.dump(excerpt, problems) ?? []].flat();
}

function sharedIndent({lines, forms}: Survey, from: number, to: number): number {
  let indent = Number.POSITIVE_INFINITY;
  for (let index = from; index < to && indent > 0; index++)
    if (forms[index] && lines[index].trim() !== '') indent = Math.min(indent, indentOf(lines[index]));
  return indent;
}

type Span = {readonly form: Form; readonly from: number; readonly to: number; readonly indent: number};

/** The lines of a run, less their indentation and the prose that its reader could mistake. */
function linesOf({lines, forms}: Survey, {form, from, to, indent}: Span, silenced: Set<number>): readonly string[] {
  const own = to - from === lines.length ? lines : lines.slice(from, to);
  const isTalk = (line: string, at: number): boolean =>
    form.content === 'objects' && !forms[from + at] && line !== '' && isProse(line.trim()) && !isElision(line);
  if (indent === 0 && silenced.size === 0 && !own.some(isTalk)) return own;
  return own.map((line, at) =>
    isTalk(line, at) || silenced.has(from + at) ? '' : line.slice(Math.min(indent, indentOf(line))),
  );
}
