import type {PlacedCapture, Points} from '../capture/points.ts';
import type {Rows} from '../packet/row.ts';
import type {Sample} from './clocks/samples.ts';
import type {Timebases} from './clocks/timebases.ts';
import {KeptPackets} from './connections/kept.ts';
import type {OnListed} from './connections/recorder.ts';
import type {Summary} from './connections/summary.ts';
import type {NeighbourLog} from './neighbour-log.ts';
import {type Sighting, sightingsOf} from './sighting.ts';

/** When a point had frames, on the common clock. */
export class Activity {
  frames = 0;
  first = Number.NaN;
  last = Number.NaN;
  longestGap = 0;
}

/** What the correlator has made of the captures. Only `Traffic` reads it. */
export type Recorded = {
  readonly captures: readonly PlacedCapture[];
  readonly points: Points;
  readonly kept: KeptPackets;
  /** By id. */
  readonly summaries: readonly Summary[];
  /** By point. */
  readonly activity: readonly Activity[];
  readonly neighbours: NeighbourLog;
  /** See `PacketWindow.outrun`. */
  readonly outrun: ReadonlySet<number>;
  readonly samples: readonly Sample[];
  /** A live capture has one clock, and needs none. */
  readonly timebases?: Timebases;
  /** Of a live capture: when it had its first frame, and how far it has run. */
  readonly running?: {readonly first: number; readonly last: number};
  /** Frames may have been missed anywhere, so that no absence means anything. */
  readonly isPatchy?: boolean;
  /** Reads the captures again, and keeps every packet of some connections. */
  reread?(keepsAll: (id: number) => boolean, listener?: Listener): Promise<Recorded>;
};

/** Follows a reading of the captures as it goes. */
export type Listener = {
  readonly onRow?: (rows: Rows, at: number) => void;
  readonly onListed: OnListed;
  /** Now and then, and at the end, when no packet is half analysed. */
  readonly onPause: (kept: KeptPackets) => void;
};

export type Exchange = readonly [request: readonly Sighting[], answer: readonly Sighting[]];

const MOST_LEARNED_FROM = 500;

/**
 * The sightings of the first request and answer of the first connections, which show how the network is laid out.
 * Were they all held at once, V8 would take every later sighting for long-lived, and collect none of them early.
 */
export function* earlyExchanges({summaries, kept, points}: Recorded): Generator<Exchange> {
  for (const {client, server} of summaries.slice(0, MOST_LEARNED_FROM))
    yield [sightingsOf(client.first, kept, points), sightingsOf(server.first, kept, points)];
}

export function* earlyPackets(recorded: Recorded): Generator<readonly Sighting[]> {
  for (const exchange of earlyExchanges(recorded)) yield* exchange;
}

/** Copies of a running correlator's connections. It only grows, so traffic made of it stays true while the originals change and go. */
export class Archive {
  private readonly kept = new KeptPackets();
  private readonly summaries: Summary[] = [];

  get size(): number {
    return this.summaries.length;
  }

  /** The copies have the next ids. `until` is how far the captures are known to have run, whether or not they had frames. */
  add(running: Recorded, originals: readonly Summary[], until: number): Recorded {
    const {kept, summaries} = this;
    for (const original of originals)
      summaries.push(original.copy(summaries.length, packet => kept.copy(running.kept, packet)));
    const activity = running.points.all.map(({index}) => ({
      frames: running.activity[index]?.frames ?? 0,
      first: 0,
      last: until,
      longestGap: 0,
    }));
    const first = Math.min(until, ...running.activity.map(point => point.first || until));
    return {...running, kept, summaries, activity, running: {first, last: until}};
  }
}
