// draft-ietf-opsawg-pcapng.
import type {TimedFrame} from './capture.ts';
import {Block, BYTE_ORDER_MAGIC, Option, padded} from './pcapng-format.ts';

const CHUNK_BYTES = 2 ** 18;
const VERSION_1_0 = 1;
const UNKNOWN_LENGTH = 0xffffffff;
const NANOSECONDS = Uint8Array.of(9);
const LONGEST_OPTION = 0xfffc;
/** The first byte of a filter tells an expression from a program. */
const AS_TEXT = '\0';
const NO_DATA = new Uint8Array(0);

type Options = readonly (readonly [Option, Uint8Array])[];

const textOption = (code: Option, text: string | undefined): Options =>
  text ? [[code, Buffer.from(text).subarray(0, LONGEST_OPTION)]] : [];

/** Writes one section with times in nanoseconds. `write` gets the file in order, in chunks that it may keep. */
export class PcapngWriter {
  private readonly interfaces = new Map<string, number>();
  private chunk = Buffer.alloc(0);
  private used = 0;

  constructor(private readonly write: (chunk: Uint8Array) => void) {
    this.block(Block.Section, [BYTE_ORDER_MAGIC, VERSION_1_0, UNKNOWN_LENGTH, UNKNOWN_LENGTH], NO_DATA, []);
  }

  /** The number of an interface, which is declared if it is new. `add` does this too, but one may have no frames. */
  declare(name: string, linkType: number, filter?: string): number {
    const key = `${linkType} ${name}`;
    let id = this.interfaces.get(key);
    if (id === undefined) {
      id = this.interfaces.size;
      this.interfaces.set(key, id);
      const options: Options = [
        ...textOption(Option.NameOrFlags, name),
        [Option.Resolution, NANOSECONDS],
        ...textOption(Option.Filter, filter && AS_TEXT + filter),
      ];
      this.block(Block.Interface, [linkType, 0], NO_DATA, options);
    }
    return id;
  }

  add(interfaceName: string, {linkType, bytes, wireLength, nanoseconds}: TimedFrame, comment?: string): void {
    const time = nanoseconds === null || nanoseconds < 0n ? 0n : BigInt.asUintN(64, nanoseconds);
    const id = this.declare(interfaceName, linkType);
    const fields = [id, Number(time >> 32n), Number(BigInt.asUintN(32, time)), bytes.length, wireLength];
    this.block(Block.Packet, fields, bytes, textOption(Option.Comment, comment));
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
    this.chunk = this.chunk.subarray(this.used);
    this.used = 0;
  }

  private block(type: Block, fields: readonly number[], data: Uint8Array, options: Options): void {
    const optionBytes = options.reduce((total, [, value]) => total + 4 + padded(value.length), options.length && 4);
    const length = 12 + 4 * fields.length + padded(data.length) + optionBytes;
    if (this.used + length > this.chunk.length) {
      this.flush();
      // Zeroed, which makes the padding and the end of the options.
      this.chunk = Buffer.alloc(Math.max(length, CHUNK_BYTES));
    }
    const {chunk} = this;
    let at = this.used;
    for (const word of [type, length, ...fields]) at = chunk.writeUInt32LE(word, at);
    chunk.set(data, at);
    at += padded(data.length);
    for (const [code, value] of options) {
      at = chunk.writeUInt16LE(value.length, chunk.writeUInt16LE(code, at));
      chunk.set(value, at);
      at += padded(value.length);
    }
    this.used = chunk.writeUInt32LE(length, this.used + length - 4);
  }
}
