import {formatPlace, type Place, type Problem} from '../base/problem.ts';
import {counted} from '../base/words.ts';

const MOST_LISTED = 5;

/** `outcome` says whether the first of the two places is followed, or neither. */
export type Disagree = (subject: string, used: Place, other: Place, outcome?: 'used' | 'unknown') => void;

/** Holds each problem once, and all the lines of a file that were skipped for one reason as one problem. */
export class ProblemList {
  readonly all: Problem[] = [];
  private readonly reported = new Set<string>();
  private readonly skipped = new Map<string, {index: number; lines: Set<number>; listed: number[]}>();
  private readonly disagreements = new Map<string, {index: number; first: Problem; count: number}>();

  readonly report = (problem: Problem): void => {
    const key = `${problem.file}\n${problem.line}\n${problem.offset}\n${problem.message}`;
    if (!this.reported.has(key)) this.all.push(problem);
    this.reported.add(key);
  };

  skip({file, line}: Place, why: string): void {
    const entry = this.skipped.get(`${file}\n${why}`) ?? {index: this.all.length, lines: new Set(), listed: []};
    this.skipped.set(`${file}\n${why}`, entry);
    const {index, lines, listed} = entry;
    if (lines.has(line)) return;
    lines.add(line);
    if (listed.length < MOST_LISTED) listed.push(line);
    const where = `${listed.join(', ')}${lines.size > listed.length ? ', …' : ''}`;
    const message = lines.size === 1 ? `line skipped: ${why}` : `${lines.size} lines skipped (${where}): ${why}`;
    this.all[index] = {file, line: listed[0], message};
  }

  /** Tells that two dumps of one node differ, once for each two files and each subject. */
  readonly disagree: Disagree = (subject, used, other, outcome = 'used') => {
    const key = `${subject}\n${used.file}\n${other.file}`;
    const message = `${subject} differs from ${formatPlace(used)}`;
    const entry = this.disagreements.get(key) ?? {index: this.all.length, first: {...other, message}, count: 0};
    this.disagreements.set(key, entry);
    const more = entry.count++ > 0 ? ` (and in ${counted(entry.count - 1, 'more place')})` : '';
    const effect =
      outcome === 'used'
        ? 'that one is followed, and nothing that rests on the difference is proved'
        : 'what they differ in is taken to be unknown';
    const cure = 'Give only one of them or, if they are of two nodes, name each node';
    this.all[entry.index] = {...entry.first, message: `${entry.first.message}${more}; ${effect}. ${cure}`};
  };
}
