import {LIMITS} from '../base/problem.ts';
import type {Stamp} from './capture.ts';
import type {FileWindow} from './file-window.ts';

/** An interface as a capture file declares it. */
export type Source = {readonly linkType: number; readonly name?: string; readonly ordinal?: number};

/** A cursor over the frames of a binary file. Its fields describe the current frame. */
export abstract class Records {
  /** Where the frame's record starts in the file, and where the next record does. */
  position = 0;
  following = 0;
  /** Where the frame starts in the window's view. */
  at = 0;
  captured = 0;
  wireLength = 0;
  /** Microseconds since 1970. */
  time = 0;
  /** HasTime and the direction. */
  flags = 0;
  /** An index into `sources`. */
  source = 0;
  /** Those declared so far. */
  readonly sources: Source[] = [];
  readonly filters: string[] = [];
  /** The frames that the kernel dropped, by source. */
  readonly drops = new Map<number, number>();

  constructor(readonly window: FileWindow) {}

  /** Moves to the next frame, if there is one. Throws Damage if the file cannot be read any further. */
  abstract next(): boolean;

  /** Moves to a frame whose position `next` has given, on this cursor or on another. */
  abstract seek(position: number): void;

  abstract stamp(): Stamp | null;

  /** Where the `length` bytes of the record at `position` are in the window's view. */
  protected need(length: number): number {
    const at = this.window.reach(this.position, length);
    if (at >= 0) return at;
    const cause = `the file ends ${this.window.size - this.position} bytes into a record`;
    throw new Cut(`${cause}. It was cut short, or copied while the capture ran: stop the capture, then copy it again`);
  }
}

/** The file cannot be read from the cursor's position on. */
export class Damage extends Error {}
export class Cut extends Damage {}

export const damaged = (cause: string): Damage => new Damage(`${cause}. The file is damaged: copy it again`);

export function impossibleLength(length: number): Damage {
  const why = length > LIMITS.frameBytes ? `over the limit of ${LIMITS.frameBytes}` : 'which does not fit the file';
  return damaged(`a record claims ${length} bytes, ${why}`);
}
