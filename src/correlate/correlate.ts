import {availableParallelism} from 'node:os';
import {setImmediate} from 'node:timers/promises';
import type {PlacedCapture, Points} from '../capture/points.ts';
import {Clocks} from './clocks.ts';
import {Correlator} from './correlator.ts';
import {Merge} from './merge.ts';
import {roughClocks} from './rough-clocks.ts';

export type CorrelateOptions = {
  /** Whether to keep every packet of the connection with that id. Ids are the same in every run over the same captures. */
  readonly keepsAll?: (id: number) => boolean;
  /** Called now and then with the share that has been read. */
  readonly onProgress?: (share: number) => void;
  readonly signal?: AbortSignal;
};

/** Bytes. Below this, starting a thread takes longer than it saves. */
const WORTH_A_THREAD = 48 * 2 ** 20;
const FRAMES_A_TURN = 2 ** 15;
/** No frame takes fewer bytes of a file than this, so small files need no large window. */
const SMALLEST_FRAME = 24;

/** Reads all the captures. The clocks are not yet measured, since that needs to know the nodes' layout. */
export async function correlate(
  captures: readonly PlacedCapture[],
  points: Points,
  {keepsAll = () => false, onProgress, signal}: CorrelateOptions = {},
): Promise<{correlator: Correlator; clocks: Clocks}> {
  const timebases = roughClocks(captures, points);
  const bytes = captures.reduce((sum, {capture}) => sum + capture.size, 0);
  const rows = Math.min(bytes / SMALLEST_FRAME + 1024, captures.length > 32 ? 2 ** 18 : 2 ** 17);
  const correlator = new Correlator(points, {
    capacity: 2 ** Math.ceil(Math.log2(rows)),
    loose: [...timebases.values()].some(timebase => timebase.isText),
    severalClocks: new Set([...timebases].map(([placed, {kind}]) => `${placed.node} ${kind}`)).size > 1,
    keepsAll,
  });
  const sources = captures.map(placed => ({placed, offset: timebases.get(placed)?.offset ?? 0}));
  const threaded = bytes >= WORTH_A_THREAD && availableParallelism() > 1 && captures.every(({capture}) => capture.path);
  const feed = threaded ? (await import('./threaded-merge.ts')).threadedMerge : merge;
  for await (const bytesRead of feed(sources, correlator)) {
    onProgress?.(bytesRead / bytes);
    await setImmediate();
    signal?.throwIfAborted();
  }
  correlator.advance(Number.POSITIVE_INFINITY);
  return {correlator, clocks: new Clocks(timebases)};
}

function* merge(
  sources: readonly {placed: PlacedCapture; offset: number}[],
  correlator: Correlator,
): Generator<number> {
  const readers = sources.map(({placed, offset}) => ({
    reader: placed.capture.open(correlator.points.contextOf(placed)),
    offset,
  }));
  const merging = new Merge(readers, correlator);
  while (merging.feed(FRAMES_A_TURN)) yield merging.bytesRead;
}
