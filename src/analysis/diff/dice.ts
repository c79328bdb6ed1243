import {mix} from '../../base/mix.ts';

/** Choices that look random, and are the same in every run. */
export class Dice {
  private throws = 0;

  below(count: number): number {
    return (mix(mix(0x2545f491, ++this.throws), this.throws) >>> 0) % count;
  }

  oneIn(count: number): boolean {
    return this.below(count) === 0;
  }

  /** Undefined only for an empty list. */
  pick<Item>(items: readonly Item[]): Item {
    return items[this.below(items.length)];
  }
}

/** At most so many items, at even distances and with the first. */
export const spread = <Item>(items: readonly Item[], most: number): readonly Item[] =>
  items.length <= most ? items : Array.from({length: most}, (_, at) => items[Math.floor((at * items.length) / most)]);

/** The first of each list, then the second of each, so that a long list does not keep a short one waiting. */
export function* inTurns<Item>(lists: readonly (readonly Item[])[]): Generator<Item> {
  let open = lists;
  for (let at = 0; open.length > 0; at++) {
    open = open.filter(list => at < list.length);
    for (const list of open) yield list[at];
  }
}
