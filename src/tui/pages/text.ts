import type {Action, Hint} from '../keys.ts';
import type {Line} from '../line.ts';
import {Scroll} from '../list.ts';
import type {Page} from '../page.ts';

/** Lines to read and scroll through. */
export class TextPage implements Page {
  private readonly scroll = new Scroll();
  private laidOut?: {readonly width: number; readonly height: number; readonly lines: readonly Line[]};

  constructor(
    readonly title: string,
    private readonly layOut: (width: number, height: number) => readonly Line[],
  ) {}

  draw(width: number, height: number): Line[] {
    if (this.laidOut?.width !== width || this.laidOut.height !== height)
      this.laidOut = {width, height, lines: this.layOut(width, height)};
    return this.scroll.draw(this.laidOut.lines, height);
  }

  /** Lays the text out anew, and stays at the same line. */
  refresh(): void {
    this.laidOut = undefined;
  }

  act(action: Action): void {
    this.scroll.move(action);
  }

  hints(): Hint[] {
    return [['down', 'scroll']];
  }
}
