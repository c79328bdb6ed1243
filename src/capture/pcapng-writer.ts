// draft-ietf-opsawg-pcapng.
import type {TimedFrame} from './capture.ts';
import {Block, BYTE_ORDER_MAGIC, Option, padded} from './pcapng-format.ts';

const CHUNK_BYTES = 2 ** 18;
const VERSION_1_0 = 1;
const UNKNOWN_LENGTH = 0xffffffff;
const NANOSECONDS = Buffer.of(9);
const MOST_BYTES_A_CHARACTER = 3;
const LONGEST_TEXT = 0xfffc / MOST_BYTES_A_CHARACTER;
/** The first byte of a filter tells an expression from a program. */
const AS_TEXT = '\0';
const NO_STAMP = {seconds: 0, nanoseconds: 0};
const NO_DATA = new Uint8Array(0);

type Options = readonly (readonly [Option, Buffer | string])[];

const textOption = (code: Option, text: string | undefined): Options =>
  text ? [[code, text.length > LONGEST_TEXT ? text.slice(0, LONGEST_TEXT) : text]] : [];

/** The 64 bits of a number of nanoseconds, which no double holds. */
function wordsOf(seconds: number, nanoseconds: number): [high: number, low: number] {
  if (seconds * 1e9 + nanoseconds < 0) return [0, 0];
  const upper = Math.floor(seconds / 2 ** 16) * 1e9;
  const rest = (upper % 2 ** 16) * 2 ** 16 + (seconds % 2 ** 16) * 1e9 + nanoseconds;
  return [(Math.floor(upper / 2 ** 16) + Math.floor(rest / 2 ** 32)) >>> 0, rest >>> 0];
}

/** Writes one section with times in nanoseconds. `write` gets the file in order, in chunks that it may keep. */
export class PcapngWriter {
  /** By name and link type. */
  private readonly interfaces = new Map<string, Map<number, number>>();
  private declared = 0;
  private chunk = Buffer.alloc(0);
  private view = new DataView(this.chunk.buffer);
  private used = 0;

  constructor(private readonly write: (chunk: Uint8Array) => void) {
    this.block(Block.Section, [BYTE_ORDER_MAGIC, VERSION_1_0, UNKNOWN_LENGTH, UNKNOWN_LENGTH], NO_DATA, []);
  }

  /** The number of an interface, which is declared if it is new. `add` does this too, but one may have no frames. */
  declare(name: string, linkType: number, filter?: string): number {
    const known = this.interfaces.get(name)?.get(linkType);
    if (known !== undefined) return known;
    this.interfaces.set(name, new Map(this.interfaces.get(name)).set(linkType, this.declared));
    const options: Options = [
      ...textOption(Option.NameOrFlags, name),
      [Option.Resolution, NANOSECONDS],
      ...textOption(Option.Filter, filter && AS_TEXT + filter),
    ];
    this.block(Block.Interface, [linkType, 0], NO_DATA, options);
    return this.declared++;
  }

  /** With `time`, in microseconds, its stamp is moved there. It keeps the nanoseconds that a double cannot hold. */
  add(interfaceName: string, {linkType, bytes, wireLength, stamp}: TimedFrame, comment?: string, time?: number): void {
    const id = this.declare(interfaceName, linkType);
    const {seconds, nanoseconds} = stamp ?? NO_STAMP;
    const shift = stamp && time !== undefined ? Math.round((time - (seconds * 1e6 + nanoseconds / 1000)) * 1000) : 0;
    const wholeSeconds = Math.trunc(shift / 1e9);
    const [high, low] = wordsOf(seconds + wholeSeconds, nanoseconds + (shift - wholeSeconds * 1e9));
    this.block(Block.Packet, [id, high, low, bytes.length, wireLength], bytes, textOption(Option.Comment, comment));
  }

  /** Records that the kernel dropped frames while capturing on a declared interface. */
  addDrops(id: number, count: number): void {
    const value = Buffer.alloc(8);
    value.writeBigUInt64LE(BigInt(count));
    this.block(Block.Statistics, [id, 0, 0], NO_DATA, [[Option.SystemDrops, value]]);
  }

  /** Hands over what is still held. Call it after the last frame. */
  flush(): void {
    if (this.used > 0) this.write(this.chunk.subarray(0, this.used));
    this.chunk = Buffer.alloc(0);
    this.used = 0;
  }

  private block(type: Block, fields: readonly number[], data: Uint8Array, options: Options): void {
    let most = 16 + 4 * fields.length + padded(data.length);
    for (const option of options) most += 8 + MOST_BYTES_A_CHARACTER * option[1].length;
    if (this.used + most > this.chunk.length) {
      this.flush();
      // Zeroed, which makes the padding and the end of the options.
      this.chunk = Buffer.alloc(Math.max(most, CHUNK_BYTES));
      this.view = new DataView(this.chunk.buffer);
    }
    const {chunk, view, used: start} = this;
    let at = start + 8;
    for (let index = 0; index < fields.length; index++, at += 4) view.setUint32(at, fields[index], true);
    chunk.set(data, at);
    at += padded(data.length);
    for (const option of options) at = this.option(at, option[0], option[1]);
    if (options.length > 0) at += 4;
    this.used = at + 4;
    view.setUint32(start, type, true);
    view.setUint32(start + 4, this.used - start, true);
    view.setUint32(at, this.used - start, true);
  }

  private option(at: number, code: Option, value: Buffer | string): number {
    const {chunk, view} = this;
    const length = typeof value === 'string' ? chunk.write(value, at + 4) : value.copy(chunk, at + 4);
    view.setUint16(at, code, true);
    view.setUint16(at + 2, length, true);
    return at + 4 + padded(length);
  }
}
