import type {Point} from '../capture/points.ts';
import type {Clocks} from '../correlate/clocks/clocks.ts';
import type {Sighting} from '../correlate/sighting.ts';
import type {Frame} from '../correlate/traffic.ts';
import type {FrameSink} from '../view/frame-comments.ts';

/** `time` is in microseconds, on the reference's clock. */
export type HandOn = (point: Point, position: number, time: number, comment: string) => void;

/** Microseconds that a frame waits for the pieces that offload cut from it, and for its first fragment. */
const PATIENCE = 200_000;

/** The frames that wait at one point, in the order of its file. They are too many for an object each. */
class Line {
  readonly positions: number[] = [];
  readonly times: number[] = [];
  readonly commonTimes: number[] = [];
  /** Null for one that is left out unless it gets a comment. */
  readonly comments: (string | null)[] = [];
  /** The first that has not been handed on. */
  next = 0;
  private found = 0;

  constructor(readonly point: Point) {}

  indexOf(position: number): number {
    const {positions} = this;
    if (positions[++this.found] === position) return this.found;
    let [low, high] = [0, positions.length - 1];
    while (low < high) {
      const middle = (low + high) >> 1;
      if (positions[middle] < position) low = middle + 1;
      else high = middle;
    }
    this.found = low;
    return positions[low] === position ? low : -1;
  }

  forgetHandedOn(): void {
    for (const column of [this.positions, this.times, this.commonTimes, this.comments]) column.splice(0, this.next);
    this.next = 0;
  }
}

const isEarlier = (a: Line, b: Line): boolean =>
  (a.times[a.next] - b.times[b.next] || a.point.index - b.point.index) < 0;

/** Holds frames until their comments have come, and hands them on in order of corrected time. */
export class FrameQueue implements FrameSink {
  private readonly lines: Line[];
  private reached = Number.NEGATIVE_INFINITY;

  /** `wants` says which frames are handed on even without a comment. */
  constructor(
    private readonly clocks: Clocks,
    points: readonly Point[],
    private readonly wants: (frame: Frame) => boolean,
    private readonly handOn: HandOn,
  ) {
    this.lines = points.map(point => new Line(point));
  }

  readonly frame = (frame: Frame): void => {
    if (!frame.point.placed.capture.frame) return;
    const line = this.lines[frame.point.index];
    line.positions.push(frame.position);
    line.times.push(this.clocks.timeOf(frame) ?? 0);
    line.commonTimes.push(this.clocks.commonTime(frame));
    line.comments.push(this.wants(frame) ? '' : null);
  };

  comment({point, position}: Sighting, comment: string, mark: string): void {
    const line = this.lines[point.index];
    const index = line.indexOf(position);
    if (index >= 0) line.comments[index] = mark + (line.comments[index] || comment);
  }

  reach(time: number): void {
    if (time > this.reached) this.reached = time;
  }

  readonly pause = (): void => {
    const settled = this.reached - PATIENCE;
    const unsettled = this.lines.flatMap(
      ({times, commonTimes}) => times[commonTimes.findIndex(time => !(time < settled))] ?? [],
    );
    this.release(Math.min(...unsettled));
  };

  release(before = Number.POSITIVE_INFINITY): void {
    const isDue = ({times, next}: Line): boolean => next < times.length && times[next] < before;
    // The earliest is last.
    const due = this.lines.filter(isDue).sort((a, b) => (isEarlier(a, b) ? 1 : -1));
    for (let line = due.pop(); line; line = due.pop()) {
      const index = line.next++;
      const comment = line.comments[index];
      if (comment !== null) this.handOn(line.point, line.positions[index], line.times[index], comment);
      if (!isDue(line)) continue;
      let at = due.length;
      for (; at > 0 && isEarlier(due[at - 1], line); at--) due[at] = due[at - 1];
      due[at] = line;
    }
    for (const line of this.lines) line.forgetHandedOn();
  }
}
