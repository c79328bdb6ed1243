import type {Place} from '../base/place.ts';
import type {Problem} from '../base/problem.ts';

const MOST_LISTED = 5;

/** Holds each problem once, and all the lines of a file that were skipped for one reason as one problem. */
export class ProblemList {
  readonly all: Problem[] = [];
  private readonly reported = new Set<string>();
  private readonly skipped = new Map<string, {index: number; lines: Set<number>; listed: number[]}>();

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
}
