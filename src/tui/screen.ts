import {Writable} from 'node:stream';
import type {WriteStream} from 'node:tty';

const ENTER = '\x1b[?1049h\x1b[?25l\x1b[?7l';
const LEAVE = '\x1b[?7h\x1b[?25h\x1b[?1049l';
const BEGIN_UPDATE = '\x1b[?2026h';
const END_UPDATE = '\x1b[?2026l';

/**
 * The alternate screen, on which only the rows that changed are written.
 *
 * Ink draws the bars into this stream: its first line goes to the top and the others to the bottom. The rows between
 * them come ready-made, because Ink clears a full screen for every frame and takes about 45 ms to fill 200×60 cells.
 */
export class Screen extends Writable {
  private bars: readonly string[] = [];
  private body: readonly string[] = [];
  private onTerminal: readonly string[] = [];
  /** Set while the screen is open. */
  private resized?: () => void;
  private isDue = false;

  constructor(private readonly terminal: WriteStream) {
    super({decodeStrings: false});
  }

  get columns(): number {
    return this.terminal.columns || 80;
  }

  get rows(): number {
    return this.terminal.rows || 24;
  }

  open(onResize: () => void): void {
    this.resized = () => {
      this.onTerminal = [];
      onResize();
    };
    this.terminal.on('resize', this.resized).write(ENTER);
  }

  close(): void {
    if (this.resized) this.terminal.off('resize', this.resized).write(LEAVE);
    this.resized = undefined;
  }

  setBody(rows: readonly string[]): void {
    this.body = rows;
    this.paintSoon();
  }

  override _write(frame: string, _encoding: string, done: () => void): void {
    if (frame !== '') this.bars = frame.split('\n');
    this.paintSoon();
    done();
  }

  /** Once for all that happens in one turn of the event loop, such as keys that came together. */
  private paintSoon(): void {
    if (!this.isDue) setImmediate(() => this.paint());
    this.isDue = true;
  }

  private paint(): void {
    this.isDue = false;
    if (!this.resized) return;
    const [top = '', ...bottom] = this.bars;
    const middle = Array.from({length: Math.max(0, this.rows - 1 - bottom.length)}, (_, row) => this.body[row] ?? '');
    const rows = [top, ...middle, ...bottom].slice(-this.rows);
    const updates = rows.map((row, at) => (row === this.onTerminal[at] ? '' : `\x1b[${at + 1}H\x1b[2K${row}`)).join('');
    this.onTerminal = rows;
    this.terminal.write(BEGIN_UPDATE + updates + END_UPDATE);
  }
}
