import type {Capture, CaptureFacts, ReadContext, TimedFrame} from '../../capture/capture.ts';
import type {PlacedCapture} from '../../capture/points.ts';
import type {Correlator} from '../../correlate/correlator.ts';
import {Decoder, MOST_ROWS_PER_FRAME} from '../../packet/decoder.ts';
import type {Decode} from '../../packet/frame.ts';
import {frameDetail} from '../../packet/frame-detail.ts';
import {linkOf} from '../../packet/link/links.ts';
import {Col, Flag, Rows} from '../../packet/row.ts';
import type {FrameRing} from './frame-ring.ts';

const GONE = Buffer.alloc(0);

/** How the frames of one capture are decoded, and their point; undefined if each frame names its own. */
type Channel = {
  readonly link: Decode;
  readonly context: ReadContext;
  readonly point?: number;
  readonly byIndex: Map<number, number>;
};

/** `number` is the frame's own in its capture. */
export type Inlet = (number: number, time: number, bytes: Buffer, wireLength: number) => void;

/** Takes frames as they come from several captures, and gives them to the correlator in order of time. */
export class Intake {
  readonly captures: PlacedCapture[] = [];
  private readonly channels: Channel[] = [];
  private readonly rows = new Rows(MOST_ROWS_PER_FRAME);
  private waiting: number[] = [];
  /** The position of the first waiting frame to have come. */
  private oldest: number;

  constructor(
    private readonly correlator: Correlator,
    private readonly facts: CaptureFacts,
    private readonly ring: FrameRing,
  ) {
    this.oldest = ring.end;
  }

  tap(file: string, linkType: number, where: Omit<PlacedCapture, 'capture'>): Inlet {
    const {ring} = this;
    const name = where.interface;
    const placed = {...where, capture: this.captureOf(file, linkType)};
    const context = this.correlator.points.contextOf(placed);
    const point = name === 'any' ? undefined : context.point({name});
    const channel = this.channels.push({link: linkOf(linkType).decode, context, point, byIndex: new Map()}) - 1;
    this.captures.push(placed);
    return (number, time, bytes, wireLength) => {
      // A capture that is stuck must not make the others' frames wait until they are overwritten.
      if (ring.end - this.oldest > ring.size / 2) this.feed(Number.POSITIVE_INFINITY);
      this.waiting.push(ring.add(channel, number, time, bytes, wireLength));
    };
  }

  /** Hands on the frames from before that time. */
  feed(until: number): void {
    const {ring, waiting} = this;
    if (this.channels.length > 1) waiting.sort((a, b) => ring.time(a) - ring.time(b));
    const decoder = new Decoder(this.rows, this.correlator.points.shared);
    decoder.frame.view = ring.view;
    let fed = 0;
    while (fed < waiting.length && ring.time(waiting[fed]) < until) this.decode(decoder, waiting[fed++]);
    this.waiting = waiting.slice(fed);
    this.oldest = this.waiting.reduce((oldest, position) => Math.min(oldest, position), ring.end);
  }

  private decode(decoder: Decoder, position: number): void {
    const {ring} = this;
    const {words, floats} = this.rows;
    const channel = this.channels[ring.tap(position)];
    const time = ring.time(position);
    words.fill(0);
    floats[Col.Time >> 1] = time;
    floats[Col.Position >> 1] = position;
    words[Col.Frame] = ring.number(position);
    words[Col.Flags] = Flag.HasTime;
    decoder.decodeAt(channel.link, ring.start(position), ring.length(position), ring.wireLength(position), 0);
    const point = channel.point ?? pointAt(channel, decoder.frame.interfaceIndex);
    words[Col.Point] = words[decoder.frame.row + Col.Point] = point;
    this.correlator.add(this.rows, 0, time);
  }

  private captureOf(file: string, linkType: number): Capture {
    const {ring} = this;
    const frame = (position: number): TimedFrame => {
      if (!ring.holds(position)) return {linkType, bytes: GONE, wireLength: 0, stamp: null};
      const time = ring.time(position);
      const stamp = {seconds: Math.floor(time / 1e6), nanoseconds: (time % 1e6) * 1000};
      return {linkType, bytes: ring.copy(position), wireLength: ring.wireLength(position), stamp};
    };
    return {
      file,
      size: 0,
      facts: this.facts,
      // What has passed cannot be read from its start again.
      open: () => ({rows: this.rows, read: () => 0, progress: 0}),
      detail: (position, context) => frameDetail(frame(position), context),
      frame,
    };
  }
}

function pointAt({context, byIndex}: Channel, index: number): number {
  let point = byIndex.get(index);
  if (point === undefined) {
    point = context.point({index});
    byIndex.set(index, point);
  }
  return point;
}
