import type {Action} from './keys.ts';
import {filled, highlighted, type Line, span} from './line.ts';

/** Where a key that moves leads, between 0 and `last`. */
export function moved(action: Action, from: number, page: number, last: number): number {
  const steps: Partial<Record<Action, number>> = {
    up: -1,
    down: 1,
    pageUp: -page,
    pageDown: page,
    first: -from,
    last: last - from,
  };
  return Math.max(0, Math.min(from + (steps[action] ?? 0), last));
}

/** An item's lines. `above` belongs to it but is never highlighted: a heading. */
export type Drawn = {readonly above?: readonly Line[]; readonly lines: readonly Line[]};

type Panes<Item> = {heading?: readonly Line[]; row(item: Item, width: number): Line; preview(rows: number): Line[]};

/** A cursor over items of any height. Only those on the screen are drawn. */
export class List<Item> {
  index = 0;
  private top = 0;
  private shown = 1;

  constructor(public items: readonly Item[]) {}

  get selected(): Item | undefined {
    return this.items[this.index];
  }

  get position(): string {
    return `${Math.min(this.index + 1, this.items.length)}/${this.items.length}`;
  }

  /** Falls back on the first item. */
  select(test: (item: Item) => boolean): void {
    this.index = Math.max(0, this.items.findIndex(test));
  }

  move(action: Action): void {
    this.index = moved(action, this.index, this.shown, this.items.length - 1);
  }

  /** Leaves the first column to the cursor, so `drawItem` has one less than `width`. */
  draw(width: number, height: number, drawItem: (item: Item, width: number) => Drawn, focused = true): Line[] {
    if (this.items.length === 0) return [];
    const drawn = new Map<number, Line[]>();
    const linesAt = (index: number): Line[] => {
      const lines =
        drawn.get(index) ?? marked(drawItem(this.items[index], width - 1), focused && index === this.index, width);
      drawn.set(index, lines);
      return lines;
    };
    const topShowing = (index: number): number => {
      let top = index;
      for (let used = linesAt(top).length; top > 0; top--) {
        used += linesAt(top - 1).length;
        if (used > height) break;
      }
      return top;
    };
    // The item after the cursor stays in sight too: after a drop, that is its finding.
    const ahead = topShowing(Math.min(this.index + 1, this.items.length - 1));
    this.top = Math.min(this.index, Math.max(this.top, ahead));
    if (this.items.length - this.top < height) this.top = Math.min(this.top, topShowing(this.items.length - 1));
    const lines: Line[] = [];
    let next = this.top;
    while (next < this.items.length && lines.length < height) lines.push(...linesAt(next++));
    this.shown = Math.max(1, next - this.top - 1);
    return lines.slice(0, height);
  }

  /** The list gets the rows it needs, up to a third of the screen or so, and the preview of its selection the rest. */
  drawOver(width: number, height: number, {heading = [], row, preview}: Panes<Item>): Line[] {
    const rows = Math.min(heading.length + this.items.length, Math.ceil(height * 0.35));
    const lines = this.draw(width, rows - heading.length, (item, room) => ({lines: [row(item, room)]}));
    return [...filled([...heading, ...lines], rows), ...preview(height - rows)];
  }
}

function marked({above = [], lines}: Drawn, selected: boolean, width: number): Line[] {
  const indented = (line: Line): Line => [span(' '), ...line];
  const [first, ...rest] = lines;
  return [
    ...above.map(indented),
    selected ? highlighted([span('>'), ...first], width) : indented(first),
    ...rest.map(indented),
  ];
}
