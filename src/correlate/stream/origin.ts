// Whether a packet came from where another began, or is first seen further on.

import {Col} from '../../packet/row.ts';
import type {Kept, KeptPackets} from '../connections/kept.ts';
import type {Settled} from '../connections/settled.ts';
import {samePassage} from '../join/identity.ts';
import {NONE} from '../join/ring.ts';

function originOf(packet: Kept, kept: KeptPackets): number {
  let origin = packet;
  for (let row = packet; row !== NONE; row = kept.next(row))
    if (kept.column(row, Col.Ttl) > kept.column(origin, Col.Ttl)) origin = row;
  return origin;
}

function furthestOf(packet: Kept, kept: KeptPackets): number {
  let furthest = packet;
  for (let row = packet; row !== NONE; row = kept.next(row))
    if (kept.column(row, Col.Ttl) <= kept.column(furthest, Col.Ttl)) furthest = row;
  return furthest;
}

/** One was last seen where the other was, though offload may have hidden it in a larger frame on the way. */
export function endsAlike(one: Kept, other: Kept, kept: KeptPackets): boolean {
  const [a, b] = [furthestOf(one, kept), furthestOf(other, kept)];
  return (
    kept.column(a, Col.Point) === kept.column(b, Col.Point) &&
    samePassage(kept.rowsOf(a).words, kept.offsetOf(a), kept.rowsOf(b).words, kept.offsetOf(b))
  );
}

/** It was sent smaller than it was first read, as on rough clocks when it was merged for a stretch. */
export const wasSentSmaller = (packet: Kept, kept: KeptPackets): boolean =>
  kept.column(originOf(packet, kept), Col.Payload) < kept.column(packet, Col.Payload);

/** The packet was seen where the other began, and in the same state. */
export const passesOrigin = (other: Kept, packet: Settled): boolean => packet.passes(originOf(other, packet.kept));

/** When the packet passed the point where the other began. NaN if it was not seen there. */
export function timeAtOrigin(other: Kept, {ring, slot, kept}: Settled): number {
  const point = kept.column(originOf(other, kept), Col.Point);
  for (let seen = slot; seen !== NONE; seen = ring.next(seen))
    if (ring.column(seen, Col.Point) === point) return ring.times[seen];
  return Number.NaN;
}

/** It begins as a piece of the other. It passes that one's origin only later, as its own repeat, which is joined with it. */
export function isJoinedPiece(whole: Kept, {ring, slot, kept}: Settled): boolean {
  const origin = originOf(whole, kept);
  const isAt = (seen: number, words: Int32Array, at: number): boolean =>
    ring.column(seen, Col.Point) === words[at + Col.Point] && samePassage(ring.words, seen * Col.Stride, words, at);
  let seen = slot;
  while (seen !== NONE && !isAt(seen, kept.rowsOf(origin).words, kept.offsetOf(origin))) seen = ring.next(seen);
  if (seen === slot) return false;
  while (seen !== NONE && !isAt(seen, ring.words, slot * Col.Stride)) seen = ring.next(seen);
  return seen !== NONE;
}
