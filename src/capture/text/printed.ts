import {Col, Flag} from '../../packet/row.ts';
import {RowWriter} from '../../packet/row-writer.ts';
import type {ReadContext} from '../capture.ts';
import {borrowCodes, Code, type Codes, codesOf, isDigit} from './codes.ts';
import {End} from './end.ts';
import {Names} from './names.ts';
import {Sequences} from './sequences.ts';

const NO_CODES = codesOf('');

/** A place in the printed packet being read, and the row that it goes into. Patterns given to it are sticky. */
export class Printed extends RowWriter {
  readonly names: Names;
  readonly sequences = new Sequences();
  /** Those that were read last. */
  readonly src: End = new End(this);
  readonly dst: End = new End(this);
  text = '';
  codes = NO_CODES;
  at = 0;
  /** Bytes after the current IP header, if -v shows its length; else -1. */
  ipPayload = -1;
  /** Of the innermost link header that was read last. */
  macs: {readonly srcMac?: string; readonly dstMac?: string} = {};

  constructor(words: Int32Array, context: ReadContext) {
    super(words);
    this.names = new Names(context);
  }

  load(text: string): void {
    this.text = text;
    this.codes = borrowCodes(text);
    this.at = 0;
  }

  /** Moves past the pattern if it stands here. */
  take(pattern: RegExp): RegExpExecArray | null {
    pattern.lastIndex = this.at;
    const found = pattern.exec(this.text);
    if (found !== null) this.at = pattern.lastIndex;
    return found;
  }

  /** Looking at it is far cheaper than trying a pattern. */
  get next(): number {
    return this.codes[this.at];
  }

  sees(pattern: RegExp): boolean {
    return standsAt(pattern, this.text, this.at);
  }

  skip(pattern: RegExp): boolean {
    const found = this.sees(pattern);
    if (found) this.at = pattern.lastIndex;
    return found;
  }

  /** Whether these very characters stand here. */
  has(word: Codes): boolean {
    const {codes, at} = this;
    for (let index = 0; index < word.length; index++) if (codes[at + index] !== word[index]) return false;
    return true;
  }

  pass(word: Codes): boolean {
    const found = this.has(word);
    if (found) this.at += word.length;
    return found;
  }

  passSpaces(): void {
    while (this.next === Code.Space) this.at++;
  }

  /** Moves past the label and a decimal number, if both stand here, and gives the number as a 32-bit word. */
  number(label: Codes): number | undefined {
    const {codes} = this;
    let at = this.at + label.length;
    if (!isDigit(codes[at]) || !this.has(label)) return undefined;
    let value = 0;
    for (; isDigit(codes[at]); at++) value = (Math.imul(value, 10) + codes[at] - Code.Zero) | 0;
    this.at = at;
    return value;
  }

  /** Where the character comes next; `limit` if not before that. */
  find(code: Code, limit = this.text.length): number {
    const {codes} = this;
    let {at} = this;
    while (at < limit && codes[at] !== code) at++;
    return at;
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
