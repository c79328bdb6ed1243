import type {RowReader} from '../../capture/capture.ts';
import {Col, Flag, type Rows} from '../../packet/row.ts';
import {AGREEMENT, difference, type Pair, SharedPackets} from './shared-packets.ts';

/** A clock jumped `by` so many microseconds, after it read `after` and before it read `before`. */
export type Step = {
  readonly by: number;
  readonly after: number;
  readonly before: number;
  /** For a step back: no capture that shows it has an earlier time from before it. */
  readonly since: number;
};

const SIDES = ['a', 'b'] as const;
type Side = (typeof SIDES)[number];

const MOST_KEYS = 2 ** 12;
/** Microseconds. No queue holds packets for longer. */
const LONGEST_DELAY = 10e6;

/** A reader whose rows pass through `visit` first. An object literal with a getter would slow each look at `rows`. */
class Through implements RowReader {
  readonly rows: Rows;

  constructor(
    private readonly reader: RowReader,
    private readonly visit: (words: Int32Array, floats: Float64Array, end: number) => void,
  ) {
    this.rows = reader.rows;
  }

  get progress(): number {
    return this.reader.progress;
  }

  read(): number {
    const count = this.reader.read();
    this.visit(this.rows.words, this.rows.floats, count * Col.Stride);
    return count;
  }
}

/** Only some packets were sampled, so the frame at which the clock jumped is found by the jump in the capture's own times. */
export function withoutStep(reader: RowReader, {by, after, before, since}: Step): RowReader {
  let previous = Number.NaN;
  let stepped = false;
  return new Through(reader, (_, floats, end) => {
    for (let at = Col.Time >> 1; at < end >> 1; at += Col.Stride >> 1) {
      const time = floats[at];
      const jumpsHere = by > 0 ? time > after + by / 2 && time - previous > 0.9 * by : time < previous + by / 10;
      const isPast = by > 0 ? time >= before : time > after - by / 10 && time >= before;
      const beginsPast =
        since > before && Number.isNaN(previous) && time < (before + since) / 2 && time > before - AGREEMENT;
      stepped ||= jumpsHere || isPast || beginsPast;
      previous = time;
      if (stepped) floats[at] = time - by;
    }
  });
}

/** Finds where a capture first runs backwards. */
class Order {
  stepBack?: Step;
  private since = Number.POSITIVE_INFINITY;
  /** By point, since the interfaces of one file may be written out of order. */
  private readonly latest: number[] = [];

  follow(words: Int32Array, floats: Float64Array, end: number): void {
    const timeAt = (at: number): number => floats[(at + Col.Time) >> 1];
    const isBrief = Math.abs(timeAt(end - Col.Stride) - timeAt(0)) < AGREEMENT;
    // No step lies within so short a time, so the first and last rows tell all.
    const stride = isBrief && end > Col.Stride ? end - Col.Stride : Col.Stride;
    for (let at = 0; at < end && !this.stepBack; at += stride) {
      if (!(words[at + Col.Flags] & Flag.HasTime)) continue;
      const time = timeAt(at);
      const after = this.latest[words[at + Col.Point]];
      if (time < after - AGREEMENT) this.stepBack = {by: time - after, after, before: time, since: this.since};
      this.since = Math.min(this.since, time);
      this.latest[words[at + Col.Point]] = time;
    }
  }
}

/** Watches all that is read for a clock that runs backwards, and for two that jump apart. */
export class StepWatch {
  private readonly shared = new SharedPackets(MOST_KEYS);
  private readonly orders: {readonly clock: number; readonly order: Order}[] = [];

  watch(reader: RowReader, clock: number): RowReader {
    const order = new Order();
    this.orders.push({clock, order});
    return new Through(reader, (words, floats, end) => {
      order.follow(words, floats, end);
      this.shared.sample(clock, words, floats, end);
    });
  }

  /** One step. Others show once it is taken out. */
  found(): {readonly clock: number; readonly step: Step} | undefined {
    const backwards = this.orders.filter(({order}) => order.stepBack);
    const setBack = (clock: number): Step[] =>
      backwards.flatMap(each => (each.clock === clock && each.order.stepBack) || []);
    for (const pairs of this.shared.byClocks().sort((a, b) => b.length - a.length)) {
      const back = SIDES.find(side => setBack(pairs[0][side].clock).length > 0);
      const [earlier, later] = stretchesOf(pairs, back) ?? [];
      if (!earlier || !later) continue;
      const {clock, step} = stepBetween(earlier, later, back);
      const isSeenInOrder = step.by < 0 && setBack(clock).length > 0;
      return {clock, step: isSeenInOrder ? {...together(setBack(clock)), by: step.by} : step};
    }
    // A file that was put together from several of one period goes back to about its own start.
    const isStep = (steps: Step[]): boolean =>
      steps.length > 1 || steps.some(({before, since}) => Math.abs(before - since) > LONGEST_DELAY);
    const clock = this.orders.find(each => isStep(setBack(each.clock)))?.clock;
    return clock === undefined ? undefined : {clock, step: together(setBack(clock))};
  }
}

/** A step back as a clock's own captures show it, which is short by the pause between two frames. */
function together(steps: readonly Step[]): Step {
  const after = Math.max(...steps.map(step => step.after));
  const before = Math.min(...steps.map(step => step.before));
  return {by: before - after, after, before, since: Math.min(...steps.map(step => step.since))};
}

/** The packets before and after two clocks first jump apart. One that was set `back` cannot put them in order. */
function stretchesOf(pairs: readonly Pair[], back: Side | undefined): [Pair[], Pair[]] | undefined {
  const [runs] = SIDES.flatMap(side => (side === back ? [] : [runsBy(side, pairs)])).sort(
    (a, b) => a.length - b.length,
  );
  let steady: Pair[] | undefined;
  for (const run of runs.filter(({length}) => length > 1)) {
    const jump = steady ? Math.abs(middle(run) - middle(steady)) : 0;
    if (jump < LONGEST_DELAY && !goesBothWays(run)) continue;
    if (steady && jump > AGREEMENT) return [steady, run];
    steady = run;
  }
  return undefined;
}

/** In order of one clock's time, cut wherever the difference jumps. */
function runsBy(side: Side, pairs: readonly Pair[]): Pair[][] {
  const runs: Pair[][] = [];
  let last = Number.NaN;
  for (const pair of pairs.toSorted((one, other) => one[side].time - other[side].time)) {
    if (!(Math.abs(difference(pair) - last) <= AGREEMENT)) runs.push([]);
    runs[runs.length - 1].push(pair);
    last = difference(pair);
  }
  return runs;
}

/** A delay moves the difference for one direction only, or the two apart. A step moves both alike. */
function goesBothWays(run: readonly Pair[]): boolean {
  return SIDES.some(side => {
    const sent = new Set(run.map(pair => `${pair[side].src} ${pair[side].dst}`));
    return run.some(pair => sent.has(`${pair[side].dst} ${pair[side].src}`));
  });
}

function middle(run: readonly Pair[]): number {
  const differences = Float64Array.from(run, difference).sort();
  const outliers = run.length >> 4;
  return (differences[outliers] + differences[run.length - 1 - outliers]) / 2;
}

/** Only the one clock's move against the other shows. It is put down to a clock that ran backwards, else to the one that gained. */
function stepBetween(earlier: readonly Pair[], later: readonly Pair[], back?: Side): {clock: number; step: Step} {
  const last = earlier[earlier.length - 1];
  const first = later[0];
  const gainOfB = middle(later) - middle(earlier);
  const [gainer, loser] = gainOfB > 0 ? (['b', 'a'] as const) : (['a', 'b'] as const);
  const side = back === loser || first[loser].time < last[loser].time ? loser : gainer;
  const after = last[side].time;
  const before = first[side].time;
  return {clock: last[side].clock, step: {by: side === 'b' ? gainOfB : -gainOfB, after, before, since: before}};
}
