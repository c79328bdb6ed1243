import type {PlacedCapture, Point, Points} from '../capture/points.ts';
import {Col, Flag, type Rows} from '../packet/row.ts';
import {Samples} from './clocks/samples.ts';
import type {OnListed} from './connections/recorder.ts';
import type {Analyser, Settled} from './connections/settled.ts';
import type {Summary} from './connections/summary.ts';
import {Tracker} from './connections/tracker.ts';
import {PacketWindow, type WindowOptions} from './join/window.ts';
import {NeighbourLog} from './neighbour-log.ts';
import {Activity, type Recorded} from './recorded.ts';
import {ClosingWatch} from './stream/closing-watch.ts';
import {DeliveryWatch} from './stream/delivery-watch.ts';
import {MessageReader} from './stream/messages.ts';
import {Timer} from './stream/timing.ts';

export type CorrelatorOptions = WindowOptions & {
  /** There is more than one clock to time. */
  readonly severalClocks: boolean;
  /** Whether to keep every packet of the connection with that id. */
  readonly keepsAll: (id: number) => boolean;
  readonly onListed?: OnListed;
};

/** Each has a call of its own, since one call in a loop would have to look up the method for every packet. */
class Analysers implements Analyser {
  private readonly delivery: DeliveryWatch;
  private readonly timer = new Timer();
  private readonly messages = new MessageReader();
  private readonly closing = new ClosingWatch();

  constructor(
    points: readonly Point[],
    private readonly samples: Samples | null,
  ) {
    this.delivery = new DeliveryWatch(points);
  }

  packet(summary: Summary, byClient: boolean, packet: Settled): void {
    this.delivery.packet(summary, byClient, packet);
    this.timer.packet(summary, byClient, packet);
    this.messages.packet(summary, byClient, packet);
    this.closing.packet(summary, byClient, packet);
    this.samples?.packet(summary, byClient, packet);
  }
}

/** Rows go in, in order of time; summaries of connections build up in `tracker`. Files and live capture both use it. */
export class Correlator {
  readonly tracker: Tracker;
  private readonly samples = new Samples();
  private readonly neighbours = new NeighbourLog();
  private readonly activity: Activity[] = [];
  private readonly window: PacketWindow;

  constructor(
    readonly points: Points,
    options: CorrelatorOptions,
  ) {
    const analysers = new Analysers(points.all, options.severalClocks ? this.samples : null);
    this.tracker = new Tracker(points.all, options.keepsAll, analysers, options.onListed);
    this.window = new PacketWindow(options, points.all, this.tracker);
  }

  /** `time` is on the common clock, NaN if the row has none. The row of a quote is read with its error's, so skip it. */
  add(rows: Rows, at: number, time: number): void {
    const {words} = rows;
    const point = words[at + Col.Point];
    while (point >= this.activity.length) this.activity.push(new Activity());
    const activity = this.activity[point];
    if (activity.frames++ === 0) activity.first = time;
    else if (time - activity.last > activity.longestGap) activity.longestGap = time - activity.last;
    activity.last = time;
    if (!(words[at + Col.Flags] & Flag.Decoded)) return;
    if (NeighbourLog.concerns(words, at)) this.neighbours.add(rows, at, time);
    else this.window.add(rows, at, time);
  }

  /** Settles the packets that were first seen before that time. Infinity settles all. */
  advance(time: number): void {
    this.window.advance(time);
  }

  /** It goes on changing while rows are added, and has holes once connections are retired. */
  recorded(captures: readonly PlacedCapture[]): Recorded {
    const {points, activity, neighbours, window, samples} = this;
    const [kept, summaries] = [this.tracker.kept, this.tracker.summaries as Summary[]];
    return {captures, points, activity, neighbours, kept, summaries, outrun: window.outrun, samples: samples.all};
  }
}
