import type {RowReader} from '../../capture/capture.ts';
import type {PlacedCapture, Point, Points} from '../../capture/points.ts';
import {Col, Flag} from '../../packet/row.ts';
import {type Step, withoutStep} from './steps.ts';

/** One host's way of counting time, which all its captures that count alike share. */
export type Timebase = {
  readonly index: number;
  /** Text may count from its own first packet, from midnight, or in an unknown time zone. */
  readonly kind: string;
  /** Microseconds that it is ahead of the common clock, well enough to merge by. */
  offset: number;
  /** Taken out of its times as they are read. */
  readonly steps: Step[];
};

/** Microseconds. Time zones lie further apart. */
const LESS_THAN_A_ZONE = 60e6;

/** For each point. A host's namespaces have one clock, unless they print its time in different zones. */
export function clockNames(points: readonly Point[], timebases: Timebases | undefined): string[] {
  const firstOffsets = new Map<string, number>();
  return points.map(({host, node, placed}) => {
    const {kind, offset = 0} = timebases?.of(placed) ?? {};
    const name = `${host} ${kind}`;
    if (!firstOffsets.has(name)) firstOffsets.set(name, offset);
    return Math.abs(offset - (firstOffsets.get(name) as number)) < LESS_THAN_A_ZONE ? name : `${name} ${node}`;
  });
}

export class Timebases {
  readonly all: Timebase[] = [];
  /** Some frames are lines of text. */
  hasText = false;
  private readonly byCapture = new Map<PlacedCapture, Timebase>();

  constructor(
    captures: readonly PlacedCapture[],
    private readonly points: Points,
  ) {
    const byName = new Map<string, Timebase>();
    for (const [index, placed] of captures.entries()) {
      const reader = placed.capture.open({...points.contextOf(placed), chunkBytes: 2 ** 14});
      if (reader.read() === 0) continue;
      const {frame, facts} = placed.capture;
      this.hasText ||= !frame;
      if (!(reader.rows.words[Col.Flags] & Flag.HasTime)) continue;
      const kind = facts.timeBase === 'start' ? `start ${index}` : (facts.timeBase ?? 'epoch');
      // Each namespace may print the time of day in a zone of its own.
      const name = `${kind === 'epoch' ? placed.host : placed.node} ${kind}`;
      const timebase = byName.get(name) ?? {index: this.all.length, kind, offset: 0, steps: []};
      this.all[timebase.index] = timebase;
      byName.set(name, timebase);
      this.byCapture.set(placed, timebase);
    }
  }

  /** Undefined for a capture without times. */
  of(placed: PlacedCapture): Timebase | undefined {
    return this.byCapture.get(placed);
  }

  /** Its rows, with times that run on evenly where the clock was stepped. */
  open(placed: PlacedCapture): RowReader {
    return (this.of(placed)?.steps ?? []).reduce(withoutStep, placed.capture.open(this.points.contextOf(placed)));
  }
}
