import {Col, Flag} from '../../packet/row.ts';
import {Cursor} from './cursor.ts';
import type {Hosts} from './hosts.ts';
import type {Sequences} from './sequences.ts';

/** The printed packet being read, and the row that it goes into. One object serves every packet of a capture. */
export class Printed extends Cursor {
  row = 0;
  quoted = false;
  /** The outermost tunnel, as Col.Tunnel holds it, and how many have been entered. */
  tunnel = 0;
  depth = 0;
  /** Over all packets: a bit for each kind of tunnel met. */
  tunnelsSeen = 0;
  /** Bytes after the current IP header, if -v shows its length; else -1. */
  ipPayload = -1;
  /** Of the innermost link header. */
  srcMac: string | undefined;
  dstMac: string | undefined;

  constructor(
    readonly words: Int32Array,
    readonly hosts: Hosts,
    readonly sequences: Sequences,
  ) {
    super();
  }

  start(text: string, row: number): void {
    this.text = text;
    this.at = 0;
    this.row = row;
    this.quoted = false;
    this.depth = 0;
    this.srcMac = undefined;
    this.dstMac = undefined;
  }

  get(column: Col): number {
    return this.words[this.row + column];
  }

  /** Sets a column, and the flag that says it is known. */
  set(column: Col, value: number, known = 0): void {
    this.words[this.row + column] = value;
    this.words[this.row + Col.Flags] |= known;
  }

  /** The key of a host of the current packet. */
  host(name: string): number {
    return this.hosts.key(name, this.get(Col.Flags) & Flag.Ipv6 ? 6 : 4);
  }

  flag(flags: number): void {
    this.words[this.row + Col.Flags] |= flags;
  }
}
