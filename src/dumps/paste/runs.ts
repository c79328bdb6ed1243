// Cuts surveyed text into runs of one tool's lines, and decides which runs are one output.
import {LIMITS, UserError} from '../../base/problem.ts';
import {grouped} from '../../base/words.ts';
import type {Form} from '../forms.ts';
import {bareWords, isCaption, isElision, isName, isNoise, isProse, isSentence} from './prose.ts';
import {FAR, type Survey} from './survey.ts';

export function checkOutputCount(count: number): void {
  if (count > LIMITS.outputsInFile)
    throw new UserError(`has more than the limit of ${grouped(LIMITS.outputsInFile)} commands or dumps for one file`);
}

export type Run = {
  readonly form: Form;
  readonly from: number;
  /** Past the last of its lines that parses. */
  end: number;
  /** The prose between it and the run before it, by line. */
  readonly above: readonly number[];
  /** It is the rest of the run before it, which prose only interrupted. */
  readonly resumes: boolean;
};

/** What the runs of one output have shown so far. It is brought up to date only when a question is asked. */
class Output {
  private readonly marks = new Set<string>();
  private isOpen = false;
  private began = false;

  constructor(
    readonly form: Form,
    private next: number,
    private readonly survey: Survey,
  ) {}

  /** Whether the line begins another output by itself. Asked of each line in turn; `last` is the one before. */
  beginsAgainAt(index: number, last: number): boolean {
    const {lines, margins} = this.survey;
    const {once, content, neverRepeats} = this.form;
    if (margins.size > 0 && margins.get(index)?.file !== margins.get(last)?.file) return true;
    if (neverRepeats) return this.marksUpTo(index).has(this.markAt(index));
    if (!once?.test(content ? lines[index] : lines[index].trim())) return false;
    // A rule can be there twice in a row.
    const isAgain = this.began && (content !== undefined || !once.test(lines[last].trim()));
    this.began = true;
    return isAgain;
  }

  /** Whether the lines from `index` on, which stand below prose, belong to it. */
  goesOnAt(index: number, isAnnounced: boolean): boolean {
    const {frame, block, claims} = this.form;
    const marks = this.marksUpTo(index);
    const line = this.survey.lines[index].trim();
    if (this.isOpen && !frame?.opens.test(line)) return true;
    if (block?.test(line)) return !marks.has(this.markAt(index));
    if (!claims.test(line)) return true;
    let [count, repeats] = [0, 0];
    for (; this.survey.forms[index + count] === this.form; count++)
      repeats += Number(marks.has(this.markAt(index + count)));
    return !isAnnounced && !marks.has(this.markAt(index)) && 2 * repeats <= count;
  }

  private markAt(index: number): string {
    return this.form.mark?.exec(this.survey.lines[index].trim())?.[0] ?? '';
  }

  private marksUpTo(index: number): ReadonlySet<string> {
    const {frame} = this.form;
    for (; this.next < index; this.next++) {
      if (this.survey.forms[this.next] !== this.form) continue;
      const line = this.survey.lines[this.next].trim();
      this.marks.add(this.markAt(this.next));
      this.isOpen = frame !== undefined && (frame.opens.test(line) || (this.isOpen && !frame.closes.test(line)));
    }
    this.marks.delete('');
    return this.marks;
  }
}

/** A sentence that begins as a line of a dump does, with no such line next to it or no address in it. */
function isMention({lines, forms}: Survey, index: number): boolean {
  const form = forms[index];
  const isAmongSuch = forms[index - 1] === form || forms[index + 1] === form;
  if (!form?.grammar || form.content || (isAmongSuch && !/^\s*default \D*$/.test(lines[index]))) return false;
  const text = lines[index].trim();
  // The first word and the last may be names.
  const [first, ...inner] = bareWords(text).slice(0, -1);
  return (
    !/^(?:#|conntrack v)|\{(?: #.*)?$| {3}|\t/.test(text) &&
    isSentence([isName(first ?? '') ? first : '', ...inner].join(' '))
  );
}

/** The lines between two that parse. */
class Gap {
  /** Those that are prose, by index. */
  readonly prose: number[] = [];
  private others = 0;
  private hasBlank = false;

  constructor(
    private readonly lines: readonly string[],
    [from, to]: [number, number],
    mentions: ReadonlySet<number>,
    remnant?: RegExp,
  ) {
    for (let index = Math.max(from, to - FAR); index < to; index++) {
      const text = lines[index].trim();
      this.hasBlank ||= text === '';
      if (isNoise(text)) continue;
      const isHostName = /^[a-z][\w.-]*$/.test(text) && (index === 0 || lines[index - 1].trim() === '');
      if (mentions.has(index) || isHostName || (!isElision(text) && isProse(text, remnant))) this.prose.push(index);
      else this.others++;
    }
  }

  /** A caption that is set off announces something new. */
  get announces(): boolean {
    const last = this.prose.at(-1);
    return (
      last !== undefined && this.hasBlank && isCaption(this.lines[last].trim(), this.lines[last - 1]?.trim() === '')
    );
  }

  /** Only a caption parts two captures: with anything else between two packets, it may be in a payload. */
  parts({content}: Form): boolean {
    const last = this.prose.at(-1);
    if (last === undefined || content === 'objects') return false;
    return (
      content !== 'packets' ||
      (this.others === 0 && (isCaption(this.lines[last].trim(), false) || this.lines[last].startsWith('# ')))
    );
  }
}

/** `mentions` are lines that parse, and are prose all the same. `isOutput`: a command stands above the first line. */
export function findRuns(survey: Survey, isOutput: boolean): {runs: Run[]; mentions: Set<number>; hasProse: boolean} {
  const {lines, forms} = survey;
  const runs: Run[] = [];
  const mentions = new Set<number>();
  let output: Output | undefined;
  let last = -1;
  for (let index = 0; index < lines.length; index++) {
    const form = forms[index];
    if (!form) continue;
    const standsAlone = last < 0 && (isOutput || lines.length === 1);
    if (!standsAlone && isMention(survey, index)) {
      mentions.add(index);
      continue;
    }
    const same = output?.form === form && !output.beginsAgainAt(index, last) ? output : undefined;
    const gap = same && index === last + 1 ? undefined : new Gap(lines, [last + 1, index], mentions, form.remnant);
    if (gap && (!same || gap.parts(form))) {
      const resumes = !form.content && (same?.goesOnAt(index, gap.announces) ?? false);
      // Lines above the first that parses may be damaged lines of the same output.
      const start = runs.length === 0 && form.content !== 'objects' ? Math.max(0, index - FAR) : index;
      const from = gap.prose.length > 0 ? gap.prose[gap.prose.length - 1] + 1 : start;
      runs.push({form, from, end: index, above: gap.prose, resumes});
      if (!resumes) {
        output = new Output(form, index, survey);
        output.beginsAgainAt(index, index);
      }
    }
    last = index;
    runs[runs.length - 1].end = index + 1;
    checkOutputCount(runs.length);
  }
  const endsInProse = (): boolean =>
    new Gap(lines, [last + 1, lines.length], mentions, output?.form.remnant).prose.length > 0;
  return {runs, mentions, hasProse: runs.length > 0 && (runs.some(run => run.above.length > 0) || endsInProse())};
}
