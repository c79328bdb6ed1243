import type {Action, Hint} from '../keys.ts';
import {type Line, span} from '../line.ts';
import {moved} from '../list.ts';
import type {Page} from '../page.ts';

/** Lines to read and scroll through. */
export class TextPage implements Page {
  private top = 0;
  private page = 1;
  private last = Number.POSITIVE_INFINITY;
  private laidOut?: {readonly width: number; readonly height: number; readonly lines: readonly Line[]};

  constructor(
    readonly title: string,
    private readonly layOut: (width: number, height: number) => readonly Line[],
  ) {}

  draw(width: number, height: number): Line[] {
    if (this.laidOut?.width !== width || this.laidOut.height !== height)
      this.laidOut = {width, height, lines: this.layOut(width, height)};
    const {lines} = this.laidOut;
    this.page = Math.max(1, height - 1);
    this.last = Math.max(0, lines.length - height);
    this.top = Math.min(this.top, this.last);
    const shown = lines.slice(this.top, this.top + height);
    const below = this.last - this.top;
    return below > 0 && shown.length > 1 ? shown.with(-1, [span(` ↓ ${below + 1} more lines`, 'dim')]) : shown;
  }

  /** Lays the text out anew, and stays at the same line. */
  refresh(): void {
    this.laidOut = undefined;
  }

  act(action: Action): void {
    this.top = moved(action, this.top, this.page, this.last);
  }

  hints(): Hint[] {
    return [['down', 'scroll']];
  }
}
