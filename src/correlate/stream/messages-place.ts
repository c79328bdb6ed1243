import {Col} from '../../packet/row.ts';
import type {Settled} from '../connections/settled.ts';

/** Enough to read a frame again, at a small part of the cost of keeping its packet. */
export type FramePlace = {readonly point: number; readonly position: number};

export const placeOf = ({ring}: Settled, seen: number): FramePlace => ({
  point: ring.column(seen, Col.Point),
  position: ring.rows.floats[(seen * Col.Stride + Col.Position) >> 1],
});
