import type {Address} from '../base/address.ts';
import type {Problem} from '../base/problem.ts';
import type {CaptureFacts, InterfaceHint} from '../capture/capture.ts';
import {Col, type Tunnel} from '../packet/row.ts';

// What passes between the thread that reads and merges captures and the one that correlates their rows.

export const enum Ring {
  Batches = 8,
  BatchRows = 2048,
}

/** Words of `Shared.signals`. */
export const enum Signal {
  /** How many batches the correlator is done with. */
  Consumed,
  /** The answer to a `point` message, plus 1. */
  Point,
}

export type Shared = {readonly words: Int32Array; readonly times: Float64Array; readonly signals: Int32Array};

export const share = (): Shared => ({
  words: new Int32Array(new SharedArrayBuffer(Ring.Batches * Ring.BatchRows * Col.Stride * 4)),
  times: new Float64Array(new SharedArrayBuffer(Ring.Batches * Ring.BatchRows * 8)),
  signals: new Int32Array(new SharedArrayBuffer(8)),
});

export type Order = {
  readonly shared: Shared;
  readonly captures: readonly {file: string; path: string; facts: CaptureFacts; offset: number}[];
  /** The address book so far, so that both threads give the same keys. */
  readonly addresses: readonly Address[];
  readonly tunnelPorts: ReadonlyMap<number, Tunnel>;
  readonly chunkBytes: number;
};

export type Message =
  | {readonly kind: 'point'; readonly capture: number; readonly hint: InterfaceHint}
  | {readonly kind: 'problem'; readonly problem: Problem}
  | {readonly kind: 'batch'; readonly rows: number; readonly addresses: readonly Address[]; readonly bytesRead: number}
  | {readonly kind: 'end'; readonly facts: readonly CaptureFacts[]};
