import {Col, copyRow, Flag, Rows} from '../../packet/row.ts';
import {NONE, type Ring} from '../join/ring.ts';

/** The first row of a packet in `KeptPackets`, or NONE. */
export type Kept = number;

const enum Block {
  Bits = 9,
  Rows = 1 << Bits,
}

/** The few packets of each connection that outlive the window, as lists of rows. */
export class KeptPackets {
  private readonly blocks: Rows[] = [];
  private readonly links: Int32Array[] = [];
  private used = 0;
  private free = NONE;

  /** Copies the packet whose first sighting is in that slot, or adds it to one that is kept. A quote follows its error. */
  keep(ring: Ring, first: number, onto: Kept = NONE): Kept {
    let packet = onto;
    let last = onto;
    while (last !== NONE && this.next(last) !== NONE) last = this.next(last);
    for (let slot = first; slot !== NONE; slot = ring.next(slot)) {
      last = this.append(last, ring.rows, slot * Col.Stride);
      if (packet === NONE) packet = last;
      if (ring.column(slot, Col.Flags) & Flag.Quoting)
        last = this.append(last, ring.rows, ring.quoteOf(slot) * Col.Stride);
    }
    return packet;
  }

  /** Copies a packet that another store keeps. */
  copy(from: KeptPackets, packet: Kept): Kept {
    let first = NONE;
    let last = NONE;
    for (let row = packet; row !== NONE; row = from.next(row)) {
      last = this.append(last, from.rowsOf(row), from.offsetOf(row));
      if (first === NONE) first = last;
    }
    return first;
  }

  /** Returns NONE, for the place that held it. */
  release(kept: Kept): Kept {
    for (let row = kept; row !== NONE; ) {
      const next = this.next(row);
      this.link(row, this.free);
      this.free = row;
      row = next;
    }
    return NONE;
  }

  next(row: number): number {
    return this.links[row >> Block.Bits][row & (Block.Rows - 1)];
  }

  rowsOf(row: number): Rows {
    return this.blocks[row >> Block.Bits];
  }

  /** Where the row starts in `rowsOf(row)`. */
  offsetOf(row: number): number {
    return (row & (Block.Rows - 1)) * Col.Stride;
  }

  column(row: number, column: Col): number {
    return this.rowsOf(row).words[this.offsetOf(row) + column];
  }

  /** The points of a packet, as bits modulo 32. */
  pointsOf(packet: Kept): number {
    let points = 0;
    for (let row = packet; row !== NONE; row = this.next(row)) points |= 1 << this.column(row, Col.Point);
    return points;
  }

  /** The earliest or latest time at which a point saw the packet. */
  timeAt(packet: Kept, point: number, which: 'first' | 'last'): number {
    let time = Number.NaN;
    for (let row = packet; row !== NONE; row = this.next(row))
      if (this.column(row, Col.Point) === point && (which === 'last' || Number.isNaN(time))) time = this.time(row);
    return time;
  }

  time(row: number): number {
    return this.rowsOf(row).floats[(this.offsetOf(row) + Col.Time) >> 1];
  }

  private append(last: number, rows: Rows, at: number): number {
    let row = this.free;
    if (row !== NONE) this.free = this.next(row);
    else {
      row = this.used++;
      if (row >> Block.Bits === this.blocks.length) {
        this.blocks.push(new Rows(Block.Rows));
        this.links.push(new Int32Array(Block.Rows));
      }
    }
    copyRow(rows, at, this.rowsOf(row), this.offsetOf(row));
    this.link(row, NONE);
    if (last !== NONE) this.link(last, row);
    return row;
  }

  private link(row: number, next: number): void {
    this.links[row >> Block.Bits][row & (Block.Rows - 1)] = next;
  }
}
