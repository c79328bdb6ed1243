import {Col, Flag, type Tunnel} from './row.ts';

/** Those of the frame as a whole, and of no packet in it. */
export const FRAME_FLAGS = Flag.HasTime | Flag.In | Flag.Out | Flag.OtherHost | Flag.ToGroup;

/** Fills cleared rows, from bytes or from text. One object serves every frame of a capture. */
export class RowWriter {
  /** The first word of the row being written. */
  row = 0;
  quoted = false;
  /** The outermost tunnel, as Col.Tunnel holds it, and how many have been entered. */
  tunnel = 0;
  depth = 0;
  /** Over all frames: a bit for each kind of tunnel met. */
  tunnelsSeen = 0;

  constructor(readonly words: Int32Array) {}

  start(row: number, quoted = false): void {
    this.row = row;
    this.quoted = quoted;
    this.depth = 0;
  }

  get(column: Col): number {
    return this.words[this.row + column];
  }

  set(column: Col, value: number): void {
    this.words[this.row + column] = value;
  }

  flag(flags: number): void {
    this.words[this.row + Col.Flags] |= flags;
  }

  /** Sets a column, and the flags that say what is known by it. */
  know(column: Col, value: number, flags: number): void {
    this.set(column, value);
    this.flag(flags);
  }

  /** Notes the tunnel just entered, or what a later header says that it is more exactly. */
  nameTunnel(kind: Tunnel, id: number): void {
    if (this.depth === 1) this.tunnel = kind | (id << 8);
    this.tunnelsSeen |= 1 << kind;
  }

  /** Clears a tunnel packet's row for the packet inside it. The outermost one is kept in the Outer columns. */
  moveOutward(): void {
    const {words, row} = this;
    const flags = words[row + Col.Flags];
    const kept = flags & (FRAME_FLAGS | Flag.Quote | Flag.OuterFragment);
    words[row + Col.Flags] = flags & Flag.FirstFragment ? kept | Flag.OuterFragment : kept;
    if (words[row + Col.Tunnel] === 0) {
      words[row + Col.Tunnel] = this.tunnel;
      words[row + Col.OuterSrc] = words[row + Col.Src];
      words[row + Col.OuterDst] = words[row + Col.Dst];
      words[row + Col.OuterPorts] = words[row + Col.Ports];
    }
    for (let column = Col.Ports; column <= Col.Ack; column++) words[row + column] = 0;
    words[row + Col.Message] = 0;
  }

  /** Gives the next row to the packet that an ICMP error quotes, if `write` finds one. A quote's own quote gets none. */
  quote(write: () => void): void {
    if (this.quoted) return;
    const error = this.row;
    this.start(error + Col.Stride, true);
    write();
    if (this.get(Col.Flags) === 0) this.row = error;
    else linkQuote(this.words, error);
  }
}

/** Ties the row after an error's to it, as the packet that it quotes. */
export function linkQuote(words: Int32Array, error: number): void {
  const quote = error + Col.Stride;
  words.copyWithin(quote, error, error + Col.Flags);
  words[quote + Col.Flags] |= Flag.Quote | (words[error + Col.Flags] & Flag.HasTime);
  words[error + Col.Flags] |= Flag.Quoting;
}
