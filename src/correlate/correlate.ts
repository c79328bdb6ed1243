import {setImmediate} from 'node:timers/promises';
import type {Cluster} from '../model/cluster.ts';
import {setRoughOffsets} from './clocks/rough.ts';
import {StepWatch} from './clocks/steps.ts';
import {Timebases} from './clocks/timebases.ts';
import {Correlator} from './correlator.ts';
import {Merge, type RowSink} from './join/merge.ts';
import type {Listener, Recorded} from './recorded.ts';
import {Traffic} from './traffic.ts';

export type CorrelateOptions = {
  /** Called now and then with the share that has been read. */
  readonly onProgress?: (share: number) => void;
  readonly signal?: AbortSignal;
};

type Input = Pick<Recorded, 'captures' | 'points'>;

const FRAMES_A_TURN = 2 ** 15;
/** No frame takes fewer bytes of a file than this, so small files need no large window. */
const SMALLEST_FRAME = 24;
/** Captures of fewer bytes keep every packet, which spares reading them again. */
const SMALL = 4 * 2 ** 20;
/** Each step of a clock costs one more reading of the captures. */
const MOST_STEPS = 4;

const sizeOf = ({captures}: Input): number => captures.reduce((sum, {capture}) => sum + capture.size, 0);

export async function correlate(
  input: Input & {readonly cluster: Cluster},
  options: CorrelateOptions = {},
): Promise<Traffic> {
  const timebases = new Timebases(input.captures, input.points);
  const isSmall = sizeOf(input) < SMALL;
  for (let steps = 0; ; steps++) {
    setRoughOffsets(input.captures, timebases);
    const watch = input.captures.length > 1 && steps < MOST_STEPS ? new StepWatch() : undefined;
    const recorded = await read(input, timebases, () => isSmall, {...options, watch});
    const found = watch?.found();
    if (!found) return new Traffic(recorded, input.cluster);
    timebases.all[found.clock].steps.push(found.step);
  }
}

/** Ids are the same in every reading with the same timebases. */
async function read(
  input: Input,
  timebases: Timebases,
  keepsAll: (id: number) => boolean,
  {onProgress, signal, watch, listener}: CorrelateOptions & {watch?: StepWatch; listener?: Listener},
): Promise<Recorded> {
  const bytes = sizeOf(input);
  const capacity = 2 ** Math.min(17, Math.ceil(Math.log2(bytes / SMALLEST_FRAME + 1024)));
  const [loose, severalClocks] = [timebases.hasText, timebases.all.length > 1];
  const {onRow, onListed, onPause} = listener ?? {};
  const correlator = new Correlator(input.points, {capacity, loose, severalClocks, keepsAll, onListed});
  const overheard: RowSink | undefined = onRow && {
    add(rows, at, time) {
      onRow(rows, at);
      correlator.add(rows, at, time);
    },
  };
  const sources = input.captures.map(placed => {
    const [timebase, reader] = [timebases.of(placed), timebases.open(placed)];
    return {reader: timebase && watch ? watch.watch(reader, timebase.index) : reader, offset: timebase?.offset ?? 0};
  });
  const merge = new Merge(sources, overheard ?? correlator);
  while (merge.feed(FRAMES_A_TURN)) {
    onPause?.(correlator.tracker.kept);
    onProgress?.(merge.bytesRead / bytes);
    await setImmediate();
    signal?.throwIfAborted();
  }
  correlator.advance(Number.POSITIVE_INFINITY);
  onPause?.(correlator.tracker.kept);
  const reread: Recorded['reread'] = (wanted, next) => read(input, timebases, wanted, {listener: next});
  return {...correlator.recorded(input.captures), timebases, reread};
}
