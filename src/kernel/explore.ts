import {copyOf, type Run} from './run.ts';

/** How many moves all runs with no, one and two doubts may take together. Runs with more are not followed. */
const MOVES_BY_DOUBTS = [2_000_000, 50_000, 5_000];

const NONE: readonly number[] = [];

export type Exploration = {
  /** Those with fewer doubts first. */
  readonly ended: Run[];
  /** The keys of questions whose other reading was not followed. */
  readonly unexplored: Set<string>;
  /** False if there were too many random outcomes to follow them all. */
  readonly complete: boolean;
};

/** Takes a run to its end along every outcome of every choice. */
export function explore(start: Run): Exploration {
  const waiting: {run: Run; doubt?: string}[][] = MOVES_BY_DOUBTS.map(() => []);
  const ended: Run[] = [];
  const unexplored = new Set<string>();
  let complete = true;
  waiting[0].push({run: copyOf(start)});

  for (const [doubts, queue] of waiting.entries()) {
    let movesLeft = MOVES_BY_DOUBTS[doubts];
    for (const {run, doubt} of queue) {
      if (movesLeft <= 0) {
        if (doubts === 0) complete = false;
        else if (doubts === 1) unexplored.add(doubt ?? run.doubts[0]);
        continue;
      }
      while (!run.ending && run.agenda) {
        const before = copyOf(run);
        const move = run.agenda.head;
        run.agenda = run.agenda.tail;
        move(run);
        movesLeft--;
        for (let fork = run.forks; fork; fork = fork.tail) {
          const other = {run: fork.tail ? copyOf(before) : before, doubt: fork.head.doubt ?? doubt};
          other.run.script = fork.head.choices;
          waiting[fork.head.doubt === undefined ? doubts : doubts + 1]?.push(other);
        }
        run.script = NONE;
        run.choices = NONE;
        run.forks = undefined;
      }
      if (run.ending !== 'unwanted') ended.push(run);
    }
  }
  return {ended, unexplored, complete};
}
