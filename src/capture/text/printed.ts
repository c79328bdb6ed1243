import {Col, Flag} from '../../packet/row.ts';
import {RowWriter} from '../../packet/row-writer.ts';
import type {ReadContext} from '../capture.ts';
import {Names} from './names.ts';
import {Sequences} from './sequences.ts';

/** A place in the printed packet being read, and the row that it goes into. Patterns given to it are sticky. */
export class Printed extends RowWriter {
  readonly names: Names;
  readonly sequences = new Sequences();
  text = '';
  at = 0;
  /** Bytes after the current IP header, if -v shows its length; else -1. */
  ipPayload = -1;
  /** Of the innermost link header that was read last. */
  macs: {readonly srcMac?: string; readonly dstMac?: string} = {};

  constructor(words: Int32Array, context: ReadContext) {
    super(words);
    this.names = new Names(context);
  }

  /** Moves past the pattern if it stands here. */
  take(pattern: RegExp): RegExpExecArray | null {
    pattern.lastIndex = this.at;
    const found = pattern.exec(this.text);
    if (found !== null) this.at = pattern.lastIndex;
    return found;
  }

  sees(pattern: RegExp): boolean {
    return standsAt(pattern, this.text, this.at);
  }

  skip(pattern: RegExp): boolean {
    const found = this.sees(pattern);
    if (found) this.at = pattern.lastIndex;
    return found;
  }

  /** The key of an address, or of a name that stands for one, in the current packet's family. */
  address(name: string): number {
    return this.names.key(name, this.get(Col.Flags) & Flag.Ipv6 ? 6 : 4);
  }
}

export function standsAt(pattern: RegExp, text: string, at = 0): boolean {
  pattern.lastIndex = at;
  return pattern.test(text);
}
