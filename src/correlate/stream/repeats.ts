// A packet that a point saw more than once. It is a copy, or without IP IDs several that were sent within one tick of the
// sender's clock, which nothing tells apart.

import type {Point} from '../../capture/points.ts';
import {Col} from '../../packet/row.ts';
import type {Kept} from '../connections/kept.ts';
import type {Settled} from '../connections/settled.ts';
import type {Sender} from '../connections/summary.ts';
import {Likeness, likeness, samePassage} from '../join/identity.ts';
import {NONE} from '../join/ring.ts';

/** How many times a packet passed where it was first seen, where it was last seen, and anywhere at the most. */
export type Passes = {readonly first: number; readonly last: number; readonly most: number};

/** Microseconds. Devices in a row show one packet sooner than any sender repeats it. */
const NEXT_DEVICE = 10;

function copiesAt({ring, slot}: Settled, seen: number): number {
  const {words} = ring;
  let count = 0;
  for (let other = slot; other !== NONE; other = ring.next(other)) {
    const [a, b] = [seen * Col.Stride, other * Col.Stride];
    const isHere = words[a + Col.Point] === words[b + Col.Point] && samePassage(words, a, words, b);
    if (isHere && likeness(words, a, b) === Likeness.Same) count++;
  }
  return count;
}

/** A capture of several interfaces shows each packet more than once in one state: as often as it shows the `usual` one. */
function sendingsAt({ring, slot, kept}: Settled, seen: number, usual: Kept): number {
  const isHere = (words: Int32Array, at: number): boolean =>
    words[at + Col.Point] === ring.column(seen, Col.Point) && samePassage(ring.words, seen * Col.Stride, words, at);
  let each = 0;
  for (let row = usual; row !== NONE; row = kept.next(row))
    if (isHere(kept.rowsOf(row).words, kept.offsetOf(row))) each++;
  const times: number[] = [];
  for (let other = slot; other !== NONE; other = ring.next(other))
    if (isHere(ring.words, other * Col.Stride)) times.push(ring.times[other]);
  const isSpread = Math.max(...times) - Math.min(...times) >= NEXT_DEVICE;
  return each > 0 && isSpread ? Math.max(1, Math.floor(times.length / each)) : 1;
}

/** The sender's packet that was seen most often. */
export function longestOf({delivery, first}: Sender): Kept {
  const longest = delivery?.longest.packet ?? NONE;
  return longest === NONE ? first : longest;
}

/** One packet alone is no measure, since a capture may have missed some of its frames. */
function usualOf(sender: Sender): Kept {
  if (sender.usualSightings === sender.mostSightings) return longestOf(sender);
  return sender.usualSightings === sender.firstSightings ? sender.first : NONE;
}

export function passesOf(packet: Settled, sender: Sender, points: readonly Point[]): Passes {
  const {ring, slot} = packet;
  const passes = {first: 1, last: 1, most: 1};
  for (let seen = slot; seen !== NONE; seen = ring.next(seen)) {
    const {mixed} = points[ring.column(seen, Col.Point)];
    passes.last = mixed ? sendingsAt(packet, seen, usualOf(sender)) : copiesAt(packet, seen);
    if (seen === slot) passes.first = passes.last;
    passes.most = Math.max(passes.most, passes.last);
  }
  return passes;
}

/** A shorter segment was sent again from the same number, and joined with the first where that was first seen. */
export function startsInTwoSizes({ring, slot, payload}: Settled): boolean {
  const {words} = ring;
  for (let seen = slot; seen !== NONE; seen = ring.next(seen)) {
    const isHere = ring.column(seen, Col.Point) === ring.column(slot, Col.Point);
    if (
      isHere &&
      ring.column(seen, Col.Payload) !== payload &&
      samePassage(words, slot * Col.Stride, words, seen * Col.Stride)
    )
      return true;
  }
  return false;
}
