// draft-ietf-opsawg-pcap.
import {LIMITS} from '../base/problem.ts';
import {Flag} from '../packet/row.ts';
import type {Stamp} from './capture.ts';
import type {FileWindow} from './file-window.ts';
import {Damage, damaged, impossibleLength, Records} from './records.ts';

const enum File {
  SnapLength = 16,
  LinkType = 20,
  End = 24,
}

const enum At {
  Seconds = 0,
  Fraction = 4,
  Captured = 8,
  WireLength = 12,
  End = 16,
  /** Alexey Kuznetzov's libpcap added an interface index, a protocol and a packet type. */
  ModifiedEnd = 24,
}

const VARIANTS = [
  {magic: 0xa1b2c3d4, ticksPerMicrosecond: 1, headerSize: At.End},
  {magic: 0xa1b23c4d, ticksPerMicrosecond: 1000, headerSize: At.End},
  {magic: 0xa1b2cd34, ticksPerMicrosecond: 1, headerSize: At.ModifiedEnd},
];

type Variant = (typeof VARIANTS)[number] & {readonly little: boolean};

export function pcapVariant(bytes: Buffer, at: number): Variant | undefined {
  if (at + 4 > bytes.length) return undefined;
  const variant = VARIANTS.find(({magic}) => magic === bytes.readUInt32LE(at) || magic === bytes.readUInt32BE(at));
  return variant && {...variant, little: variant.magic === bytes.readUInt32LE(at)};
}

export class PcapRecords extends Records {
  private snapLength = 0;

  constructor(
    window: FileWindow,
    start: number,
    private readonly variant: Variant,
  ) {
    super(window);
    this.following = start;
    this.flags = Flag.HasTime;
  }

  next(): boolean {
    if (this.sources.length === 0) this.readFileHeader();
    const {window} = this;
    const {little, headerSize, ticksPerMicrosecond} = this.variant;
    if (this.following >= window.size) return false;
    this.position = this.following;
    const at = this.need(headerSize);
    const {view} = window;
    const seconds = view.getUint32(at + At.Seconds, little);
    const microseconds = view.getUint32(at + At.Fraction, little) / ticksPerMicrosecond;
    const captured = view.getInt32(at + At.Captured, little);
    const wireLength = view.getInt32(at + At.WireLength, little);
    const fits = captured >>> 0 <= LIMITS.frameBytes && (captured <= wireLength || captured <= this.snapLength);
    if (!fits || microseconds > 1e6 || (captured === 0 && wireLength === 0)) throw this.damage(at, fits);
    this.time = seconds * 1e6 + microseconds;
    this.captured = captured;
    this.wireLength = wireLength;
    this.at = this.need(headerSize + captured) + headerSize;
    this.following += headerSize + captured;
    return true;
  }

  seek(position: number): void {
    if (this.sources.length === 0) this.readFileHeader();
    this.following = position;
    this.next();
  }

  stamp(): Stamp {
    const {little, headerSize, ticksPerMicrosecond} = this.variant;
    const read = (field: At): number => this.window.view.getUint32(this.at - headerSize + field, little);
    return {seconds: read(At.Seconds), nanoseconds: read(At.Fraction) * (1000 / ticksPerMicrosecond)};
  }

  private readFileHeader(): void {
    this.position = this.following;
    const at = this.need(File.End);
    const {view} = this.window;
    this.snapLength = Math.min(view.getUint32(at + File.SnapLength, this.variant.little), LIMITS.frameBytes);
    // The upper half says whether frames keep their check sequence.
    this.sources.push({linkType: view.getUint32(at + File.LinkType, this.variant.little) & 0xffff});
    this.following += File.End;
  }

  private damage(at: number, fits: boolean): Damage {
    const {bytes, view} = this.window;
    if (pcapVariant(bytes, at))
      return new Damage('a second pcap file starts here. Give them as two files, or join them with mergecap');
    const captured = view.getUint32(at + At.Captured, this.variant.little);
    return fits ? damaged('what stands here is no frame') : impossibleLength(captured);
  }
}
