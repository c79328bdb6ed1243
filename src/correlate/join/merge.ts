import type {RowReader} from '../../capture/capture.ts';
import {Col, Flag, type Rows} from '../../packet/row.ts';

/** `time` is on the common clock, NaN if the row has none. An ICMP error's quote is the row after it. */
export type RowSink = {add(rows: Rows, at: number, time: number): void};

type Source = {readonly reader: RowReader; readonly offset: number};

/** Where the merge stands in one capture. */
class Cursor {
  readonly rows: Rows;
  /** The word at which its next frame starts, and that at which its batch ends. */
  at = 0;
  private end = 0;
  /** Its next frame's time on the common clock. Rows without a time come last, file by file. */
  time = Number.POSITIVE_INFINITY;

  constructor(
    private readonly reader: RowReader,
    private readonly offset: number,
  ) {
    this.rows = reader.rows;
  }

  /** False at the capture's end. */
  moveTo(next: number): boolean {
    const at = next < this.end ? next : 0;
    if (at === 0) this.end = this.reader.read() * Col.Stride;
    const {words, floats} = this.rows;
    const isTimed = words[at + Col.Flags] & Flag.HasTime;
    this.at = at;
    this.time = isTimed ? floats[(at + Col.Time) >> 1] - this.offset : Number.POSITIVE_INFINITY;
    return this.end > 0;
  }
}

/** Feeds the frames of all captures to the correlator in order of corrected time. */
export class Merge {
  private readonly cursors: readonly Cursor[];
  /** A binary heap of `size` indexes of cursors, earliest first, and their times in the same order. */
  private readonly heap: Int32Array;
  private readonly times: Float64Array;
  private size: number;

  /** `offset` is how many microseconds the capture's clock is ahead of the common one. */
  constructor(
    private readonly sources: readonly Source[],
    private readonly sink: RowSink,
  ) {
    this.cursors = sources
      .map(({reader, offset}) => new Cursor(reader, offset))
      .filter(cursor => cursor.moveTo(0))
      .sort((a, b) => a.time - b.time || 0);
    this.heap = Int32Array.from(this.cursors.keys());
    this.times = Float64Array.from(this.cursors, ({time}) => time);
    this.size = this.cursors.length;
  }

  get bytesRead(): number {
    return this.sources.reduce((sum, {reader}) => sum + reader.progress, 0);
  }

  /** Feeds up to so many frames; false when there are no more. */
  feed(frames: number): boolean {
    for (let left = frames; left > 0 && this.size > 0; left--) this.feedOne();
    return this.size > 0;
  }

  private feedOne(): void {
    const index = this.heap[0];
    const cursor = this.cursors[index];
    const {rows, at, time} = cursor;
    this.sink.add(rows, at, time === Number.POSITIVE_INFINITY ? Number.NaN : time);
    const next = at + (rows.words[at + Col.Flags] & Flag.Quoting ? 2 * Col.Stride : Col.Stride);
    if (cursor.moveTo(next)) this.replaceFirst(index, cursor.time);
    else this.replaceFirst(this.heap[--this.size], this.times[this.size]);
  }

  private replaceFirst(index: number, time: number): void {
    const {heap, times, size} = this;
    let place = 0;
    for (let child = 1; child < size; child = 2 * place + 1) {
      if (child + 1 < size) child += Number(times[child + 1] < times[child]);
      if (times[child] >= time) break;
      heap[place] = heap[child];
      times[place] = times[child];
      place = child;
    }
    heap[place] = index;
    times[place] = time;
  }
}
