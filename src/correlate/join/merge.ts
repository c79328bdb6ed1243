import type {RowReader} from '../../capture/capture.ts';
import {Col, Flag, type Rows} from '../../packet/row.ts';

/** `time` is on the common clock, NaN if the row has none. An ICMP error's quote is the row after it. */
export type RowSink = {add(rows: Rows, at: number, time: number): void};

type Source = {readonly reader: RowReader; readonly offset: number};

/** Feeds the frames of all captures to the correlator in order of corrected time. */
export class Merge {
  /** By source: the word at which its next frame starts, and that at which its batch ends. */
  private readonly at: Int32Array;
  private readonly end: Int32Array;
  /** By source: its next frame's time on the common clock. Rows without a time come last, file by file. */
  private readonly times: Float64Array;
  /** A binary heap of sources, earliest first. */
  private readonly heap: number[];

  /** `offset` is how many microseconds the capture's clock is ahead of the common one. */
  constructor(
    private readonly sources: readonly Source[],
    private readonly sink: RowSink,
  ) {
    this.at = new Int32Array(sources.length);
    this.end = new Int32Array(sources.length);
    this.times = new Float64Array(sources.length);
    this.heap = [...sources.keys()].filter(source => this.moveTo(source, 0));
    this.heap.sort((a, b) => this.times[a] - this.times[b] || 0);
  }

  get bytesRead(): number {
    return this.sources.reduce((sum, {reader}) => sum + reader.progress, 0);
  }

  /** Feeds up to so many frames; false when there are no more. */
  feed(frames: number): boolean {
    const {heap, times, sink} = this;
    for (; frames > 0 && heap.length > 0; frames--) {
      let source = heap[0];
      const {rows} = this.sources[source].reader;
      const at = this.at[source];
      sink.add(rows, at, times[source] === Number.POSITIVE_INFINITY ? Number.NaN : times[source]);
      if (!this.moveTo(source, at + (rows.words[at + Col.Flags] & Flag.Quoting ? 2 * Col.Stride : Col.Stride))) {
        source = heap.pop() as number;
        if (heap.length === 0) break;
      }
      let index = 0;
      for (let child = 1; child < heap.length; child = 2 * index + 1) {
        if (child + 1 < heap.length) child += Number(times[heap[child + 1]] < times[heap[child]]);
        if (times[heap[child]] >= times[source]) break;
        heap[index] = heap[child];
        index = child;
      }
      heap[index] = source;
    }
    return heap.length > 0;
  }

  /** False at the capture's end. */
  private moveTo(source: number, next: number): boolean {
    const {reader, offset} = this.sources[source];
    const at = next < this.end[source] ? next : 0;
    if (at === 0) this.end[source] = reader.read() * Col.Stride;
    const {words, floats} = reader.rows;
    const isTimed = words[at + Col.Flags] & Flag.HasTime;
    this.at[source] = at;
    this.times[source] = isTimed ? floats[(at + Col.Time) >> 1] - offset : Number.POSITIVE_INFINITY;
    return this.end[source] > 0;
  }
}
