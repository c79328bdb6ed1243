// Which packets the tallies count. It is kept only for a connection whose every packet is.

import type {Sending, Settled} from '../connections/settled.ts';
import type {Tally} from './delivery.ts';

export type Entry = {
  readonly way: number;
  /** The numbers of its data; equal if it has none. */
  from: number;
  to: number;
  sending: Sending;
  /** Nothing acknowledges it, or it is a question without an answer. */
  isOpen: boolean;
  /** `isEarlier`: what was lost is not this packet, but one that it replaces and that no point saw as such. */
  losses: readonly (Pick<Tally, 'way' | 'part'> & {readonly count: number; readonly isEarlier: boolean})[];
};

/** One packet's share of a tally's `lost`. */
export type Charge = {readonly entry: Entry; readonly loss: Entry['losses'][number]};

/** More packets than this are hardly ever in flight. */
const LOOKED_BACK = 8192;

export const isBefore = (a: number, b: number): boolean => ((a - b) | 0) < 0;

export function charge(entry: Entry, {way, part}: Tally, count = 1, isEarlier = false): Charge {
  const loss = {way, part, count, isEarlier};
  entry.losses = [...entry.losses, loss];
  entry.isOpen = false;
  return {entry, loss};
}

export function refund({entry, loss}: Charge): void {
  entry.losses = entry.losses.filter(other => other !== loss);
}

/** The entries before the packet's, of its sender or of the other end, the latest first. */
export function* entriesBefore({listed, entry: own}: Settled, ofSender: boolean, most = LOOKED_BACK): Generator<Entry> {
  const all = listed ?? [];
  const index = all.findLastIndex(({entry}) => entry === own);
  for (let at = index - 1; at >= Math.max(0, index - most); at--) {
    const {entry, byClient} = all[at];
    if (entry && (byClient === all[index].byClient) === ofSender) yield entry;
  }
}

/** The latest sendings of those numbers were `count` lost packets, as `resend` shows. With `way`, only those that went it. */
export function chargeData(
  resend: Settled,
  tally: Tally,
  count: number,
  from: number,
  to: number,
  way?: number,
): Charge[] {
  if (!resend.entry || count === 0) return [];
  const found: Entry[] = [];
  const overlaps = (entry: Entry, first: number, last: number): boolean =>
    isBefore(entry.from, last) && isBefore(first, entry.to) && entry.from !== entry.to;
  for (const entry of tally.sightings > 0 ? entriesBefore(resend, true) : []) {
    const isSuperseded = found.some(later => overlaps(entry, later.from, later.to));
    if ((way ?? entry.way) === entry.way && overlaps(entry, from, to) && !isSuperseded) found.push(entry);
    const isWhole = found.at(-1) === entry && !isBefore(from, entry.from);
    if (found.length === count || isWhole) break;
  }
  if (found.length === 0) return [charge(resend.entry, tally, count, true)];
  return found.map((entry, index) => charge(entry, tally, index === 0 ? count - found.length + 1 : 1));
}
