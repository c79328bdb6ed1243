import {Col} from '../../packet/row.ts';
import type {Settled} from '../connections/settled.ts';
import {NONE} from '../join/ring.ts';

/** The payloads of a segment that offload has resized on its way. */
export type Sizes = {
  readonly largest: number;
  /** Where it began, which on rough clocks need not be its first sighting. */
  readonly sent: number;
  /** Where it was last seen. */
  readonly furthest: number;
  /** It was sent small, and last seen in a frame with the packets that follow it. */
  readonly isMerged: boolean;
  /** It was merged only for a stretch, so it stands for no other packet. */
  readonly isSplitAgain: boolean;
};

/** The points that saw it in a frame of that size, as bits modulo 32. */
export function pointsWith({ring, slot}: Settled, payload: number): number {
  let points = 0;
  for (let seen = slot; seen !== NONE; seen = ring.next(seen))
    if (ring.column(seen, Col.Payload) === payload) points |= 1 << ring.column(seen, Col.Point);
  return points;
}

export function sizesOf({ring, slot, payload}: Settled): Sizes {
  let [origin, last, widest] = [slot, slot, slot];
  for (let seen = slot; seen !== NONE; seen = ring.next(seen)) {
    if (ring.column(seen, Col.Ttl) > ring.column(origin, Col.Ttl)) origin = seen;
    if (ring.column(seen, Col.Ttl) <= ring.column(last, Col.Ttl)) last = seen;
    if (ring.column(seen, Col.Payload) >= ring.column(widest, Col.Payload)) widest = seen;
  }
  const largest = ring.column(widest, Col.Payload);
  const hasGrown =
    ring.column(origin, Col.Payload) < largest && ring.column(origin, Col.Ttl) > ring.column(last, Col.Ttl);
  // A merged frame has the time of its first piece, so on rough clocks it may be read before the point that sent that.
  const isMerged = hasGrown && ring.column(widest, Col.Ttl) === ring.column(last, Col.Ttl);
  return {
    largest,
    sent: ring.column(origin, Col.Payload),
    furthest: isMerged ? largest : ring.column(last, Col.Payload),
    isMerged,
    isSplitAgain: hasGrown && !isMerged && payload < largest,
  };
}
