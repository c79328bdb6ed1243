// draft-ietf-opsawg-pcapng.
import {LIMITS} from '../base/problem.ts';
import {Flag} from '../packet/row.ts';
import type {Stamp} from './capture.ts';
import {Block, BYTE_ORDER_MAGIC, Option, padded} from './pcapng-format.ts';
import {damaged, impossibleLength, Records} from './records.ts';

const enum At {
  Length = 4,
  ByteOrder = 8,
}

const enum Size {
  /** A block with no body: its type, and its length twice. */
  Smallest = 12,
  Trailer = 4,
}

const enum Interface {
  LinkType = 8,
  SnapLength = 12,
  Options = 16,
}

const enum Packet {
  Interface = 8,
  TimeHigh = 12,
  TimeLow = 16,
  Captured = 20,
  WireLength = 24,
  Data = 28,
}

const enum Simple {
  WireLength = 8,
  Data = 12,
}

const enum Statistics {
  Interface = 8,
  Options = 20,
}

const DIRECTIONS = [0, Flag.In, Flag.Out, 0];
const PROMISCUOUS = 4;

export const isPcapng = (bytes: Buffer): boolean =>
  bytes.length >= Size.Smallest &&
  bytes.readUInt32BE(0) === Block.Section &&
  [bytes.readUInt32BE(At.ByteOrder), bytes.readUInt32LE(At.ByteOrder)].includes(BYTE_ORDER_MAGIC);

export class PcapngRecords extends Records {
  private little = true;
  private firstSource = 0;
  private readonly sections: {position: number; little: boolean; firstSource: number}[] = [];
  private readonly clocks: ReturnType<typeof clockOf>[] = [];
  private readonly snapLengths: number[] = [];
  /** Every declaration before this position has been read. */
  private known = 0;

  next(): boolean {
    while (this.following < this.window.size) if (this.readBlock()) return true;
    return false;
  }

  seek(position: number): void {
    // Declarations may stand anywhere, so they are gathered on the way to the furthest frame yet asked for.
    if (this.known < position) {
      this.jump(this.known);
      while (this.following < position) this.readBlock();
      this.known = position;
    }
    this.jump(position);
    this.readBlock();
  }

  stamp(): Stamp | null {
    if (!(this.flags & Flag.HasTime)) return null;
    const read = (field: Packet): bigint => BigInt(this.word(this.at - Packet.Data + field));
    const {ticksPerSecond, offsetSeconds} = this.clocks[this.source];
    const ticks = (read(Packet.TimeHigh) << 32n) + read(Packet.TimeLow) + offsetSeconds * ticksPerSecond;
    const nanoseconds = ((ticks % ticksPerSecond) * 1_000_000_000n) / ticksPerSecond;
    return {seconds: Number(ticks / ticksPerSecond), nanoseconds: Number(nanoseconds)};
  }

  private jump(position: number): void {
    const section = this.sections.findLast(each => each.position <= position);
    if (section) ({little: this.little, firstSource: this.firstSource} = section);
    this.following = position;
  }

  private word(at: number): number {
    return this.window.view.getUint32(at, this.little);
  }

  private halfWord(at: number): number {
    return this.window.view.getUint16(at, this.little);
  }

  /** Says whether the block holds a frame. */
  private readBlock(): boolean {
    this.position = this.following;
    const start = this.need(Size.Smallest);
    const type = this.word(start);
    if (type === Block.Section) this.readSection(start);
    const length = this.word(start + At.Length);
    if (length < Size.Smallest || length > LIMITS.frameBytes || length & 3) throw impossibleLength(length);
    const at = this.need(length);
    const end = at + length - Size.Trailer;
    if (this.word(end) !== length) throw impossibleLength(length);
    this.following += length;

    if (type === Block.Packet) return this.readPacket(at, end, this.word(at + Packet.Interface));
    if (type === Block.SimplePacket) return this.readSimplePacket(at, end);
    if (type === Block.ObsoletePacket) return this.readPacket(at, end, this.halfWord(at + Packet.Interface));
    if (type === Block.Interface) this.readInterface(at, end);
    if (type === Block.Statistics) this.readStatistics(at, end);
    return false;
  }

  private readSection(at: number): void {
    this.little = this.window.view.getUint32(at + At.ByteOrder, true) === BYTE_ORDER_MAGIC;
    this.firstSource = this.sources.length;
    this.sections.push({position: this.position, little: this.little, firstSource: this.firstSource});
  }

  private readInterface(at: number, end: number): void {
    if (at + Interface.Options > end) throw impossibleLength(end + Size.Trailer - at);
    const {view, bytes} = this.window;
    const option = (code: Option, size: number): number => this.findOption(at + Interface.Options, end, code, size);
    const text = (value: number, skip: number): string =>
      bytes.toString('utf8', value + skip, value + this.halfWord(value - 2)).split('\0')[0];

    const name = option(Option.NameOrFlags, 1);
    const linkType = this.halfWord(at + Interface.LinkType);
    this.sources.push({linkType, name: name ? text(name, 0) : undefined, ordinal: this.sources.length});
    this.snapLengths.push(this.word(at + Interface.SnapLength) || LIMITS.frameBytes);

    const resolution = option(Option.Resolution, 1);
    const offset = option(Option.TimeOffset, 8);
    this.clocks.push(clockOf(resolution ? bytes[resolution] : 6, offset ? view.getBigInt64(offset, this.little) : 0n));

    // The first byte says whether the rest is an expression or compiled code.
    const filter = option(Option.Filter, 2);
    if (filter) this.filters.push(bytes[filter] === 0 ? text(filter, 1) : '<compiled code>');
  }

  private readStatistics(at: number, end: number): void {
    const counts = [Option.InterfaceDrops, Option.SystemDrops]
      .map(code => this.findOption(at + Statistics.Options, end, code, 8))
      .filter(value => value !== 0)
      .map(value => Number(this.window.view.getBigUint64(value, this.little)));
    // Each block counts from the start of the capture.
    if (counts.length > 0)
      this.drops.set(this.firstSource + this.word(at + Statistics.Interface), counts[0] + (counts[1] ?? 0));
  }

  private readPacket(at: number, end: number, id: number): boolean {
    const data = at + Packet.Data;
    const captured = data > end ? 0 : this.word(at + Packet.Captured);
    if (data + captured > end) throw impossibleLength(captured);
    this.choose(id);
    const clock = this.clocks[this.source];
    const high = this.word(at + Packet.TimeHigh);
    const rest = high * clock.restPerHigh + this.word(at + Packet.TimeLow);
    this.time = high * clock.wholePerHigh + clock.offset + rest / clock.ticksPerMicrosecond;
    this.at = data;
    this.captured = captured | 0;
    this.wireLength = this.word(at + Packet.WireLength) | 0;
    this.flags = Flag.HasTime;
    const option = this.findOption(data + padded(captured), end, Option.NameOrFlags, 4);
    if (option !== 0) {
      const flags = this.word(option);
      this.flags |= ((flags >> 2) & 7) === PROMISCUOUS ? Flag.In | Flag.OtherHost : DIRECTIONS[flags & 3];
    }
    return true;
  }

  private readSimplePacket(at: number, end: number): boolean {
    if (at + Simple.Data > end) throw impossibleLength(Size.Smallest);
    this.choose(0);
    this.at = at + Simple.Data;
    this.wireLength = this.word(at + Simple.WireLength) | 0;
    this.captured = Math.min(this.wireLength >>> 0, this.snapLengths[this.source], end - this.at);
    this.time = 0;
    this.flags = 0;
    return true;
  }

  private choose(id: number): void {
    if (this.firstSource + id >= this.sources.length)
      throw damaged(`a frame is of interface ${id}, which is not declared`);
    this.source = (this.firstSource + id) | 0;
  }

  /** Where the option's value is; 0 if there is none of at least that size. */
  private findOption(start: number, end: number, wanted: Option, size: number): number {
    for (let at = start; at + 4 <= end; ) {
      const code = this.halfWord(at);
      const length = this.halfWord(at + 2);
      if (code === Option.End || at + 4 + length > end) break;
      if (code === wanted && length >= size) return at + 4;
      at += 4 + padded(length);
    }
    return 0;
  }
}

/** The resolution's top bit says whether the rest is a power of two or of ten. */
function clockOf(resolution: number, offsetSeconds: bigint) {
  const ticksPerSecond = (resolution & 0x80 ? 2n : 10n) ** BigInt(resolution & 0x7f);
  const ticksPerMicrosecond = Number(ticksPerSecond) / 1e6;
  // 2^32 ticks are `wholePerHigh` microseconds and `restPerHigh` ticks, which keeps times exact.
  const wholePerHigh = Math.floor(2 ** 32 / ticksPerMicrosecond);
  const restPerHigh = 2 ** 32 - wholePerHigh * ticksPerMicrosecond;
  const offset = Number(offsetSeconds) * 1e6;
  return {ticksPerSecond, offsetSeconds, ticksPerMicrosecond, wholePerHigh, restPerHigh, offset};
}
