import {mix} from '../base/mix.ts';
import {Col} from '../packet/row.ts';
import type {Kept, KeptPackets} from './kept.ts';
import {Link, NONE, type PacketWindow} from './window.ts';

const MOST_HELD = 2 ** 14;
/** More than the fragments of the largest datagram. */
const MOST_EARLY = 64;

/** Ties later fragments, which have no ports, to the side of a connection that their first fragment was given to. */
export class Fragments {
  private readonly sides = new Map<number, number>();
  /** Fragments that overtook their first. */
  private early: {readonly keys: number[]; readonly packet: Kept}[] = [];

  constructor(private readonly kept: KeptPackets) {}

  /** Returns the fragments that came before it. */
  first(window: PacketWindow, slot: number, side: number): Kept[] {
    if (this.sides.size >= MOST_HELD) this.sides.clear();
    const keys = keysOf(window, slot);
    for (const key of keys) this.sides.set(key, side);
    const own = this.early.filter(fragment => fragment.keys.some(key => keys.includes(key)));
    if (own.length > 0) this.early = this.early.filter(fragment => !own.includes(fragment));
    return own.map(fragment => fragment.packet);
  }

  /** The side, or NONE if the fragment has to wait for its first. */
  later(window: PacketWindow, slot: number): number {
    const keys = keysOf(window, slot);
    for (const key of keys) {
      const side = this.sides.get(key);
      if (side !== undefined) return side;
    }
    if (this.early.length === MOST_EARLY) this.kept.release(this.early.shift()?.packet ?? NONE);
    this.early.push({keys, packet: this.kept.keep(window, slot)});
    return NONE;
  }

  forgetSides(): void {
    this.sides.clear();
  }
}

/** Each sender counts its own IDs. */
function keysOf({rows: {words}, links}: PacketWindow, slot: number): number[] {
  const keys: number[] = [];
  for (let seen = slot; seen !== NONE; seen = links[seen * Link.Stride + Link.Next]) {
    const at = seen * Col.Stride;
    keys.push(mix(mix(mix(0, words[at + Col.Id]), words[at + Col.Src]), words[at + Col.Dst]));
  }
  return keys;
}
