import {MOST_ROWS_PER_FRAME} from '../../packet/decoder.ts';
import {Col, Flag, Rows} from '../../packet/row.ts';
import {BATCH_ROWS, type InterfaceHint, type ReadContext, type RowReader} from '../capture.ts';
import {Printed} from './printed.ts';

const LAST_ROW = (BATCH_ROWS - MOST_ROWS_PER_FRAME) * Col.Stride;

type PointKey = string | number | boolean | undefined;

/** Makes batches of rows from text of any form. `writeFrames` writes a frame at each step, and gives the bytes read so far. */
export class TextReader implements RowReader {
  readonly rows = new Rows(BATCH_ROWS);
  readonly printed: Printed;
  progress = 0;
  /** The first word of the current frame's row. */
  row = 0;
  private readonly frames: Iterator<number, void>;
  private readonly points = new Map<PointKey, number>();

  constructor(
    readonly context: ReadContext,
    private readonly size: number,
    writeFrames: (reader: TextReader) => Iterator<number, void>,
  ) {
    this.printed = new Printed(this.rows.words, context);
    this.frames = writeFrames(this);
  }

  read(): number {
    const words = this.rows.words.fill(0);
    for (this.row = 0; this.row <= LAST_ROW; ) {
      this.printed.start(this.row);
      const {done, value} = this.frames.next();
      this.progress = Math.min(this.size, value ?? this.size);
      if (done) break;
      this.row += (words[this.row + Col.Flags] & Flag.Quoting ? 2 : 1) * Col.Stride;
    }
    return this.row / Col.Stride;
  }

  /** Says where and when the current frame was seen. It comes before the frame's headers, so that a quote gets it too. */
  stamp(line: number, frame: number, time: number, hint: InterfaceHint): void {
    const {rows, row, points} = this;
    const key = hint.index ?? hint.name ?? hint.mixed;
    const point = points.get(key) ?? this.addPoint(key, hint);
    rows.floats[(row + Col.Time) >> 1] = time;
    rows.floats[(row + Col.Position) >> 1] = line;
    rows.words[row + Col.Point] = point;
    rows.words[row + Col.Frame] = frame;
  }

  private addPoint(key: PointKey, hint: InterfaceHint): number {
    const point = this.context.point(hint);
    this.points.set(key, point);
    return point;
  }
}
