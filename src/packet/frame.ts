import {type Address, parseAddress} from '../base/address.ts';
import {mix} from '../base/mix.ts';
import {LIMITS} from '../base/problem.ts';
import type {AddressBook} from './address-book.ts';
import {Col, Flag, type Tunnel} from './row.ts';
import {RowWriter} from './row-writer.ts';

/** Decodes the header at `at` and all that follows. One that is cut short or malformed leaves the row as it was. */
export type Decode = (frame: Frame, at: number) => void;

const enum Size {
  Hashed = 16,
  Ports = 4,
}

/** The frame being decoded. */
export class Frame extends RowWriter {
  view: DataView = new DataView(new ArrayBuffer(0));
  /** Where the captured bytes of the current packet end, and where it would end had all been captured. */
  end = 0;
  wireEnd = 0;
  /** Tunnels and pseudowires, those around a quote included. */
  nesting = 0;
  /** The kernel's ifindex, if the link header has one. */
  interfaceIndex = 0;
  /** Over all frames: whether any tunnel lay too deep to open. */
  tooDeep = false;
  /** Collected only for a frame that someone asks about. */
  headers: FoundHeader[] | null = null;

  constructor(
    words: Int32Array,
    readonly addresses: AddressBook,
    readonly tunnelByPort: Uint8Array,
  ) {
    super(words);
  }

  note(format: HeaderFormat, at: number): void {
    this.headers?.push({format, view: this.view, at, end: this.end, wireEnd: this.wireEnd, quoted: this.quoted});
  }

  mayNest(): boolean {
    if (this.nesting++ < LIMITS.tunnelDepth) return true;
    this.tooDeep = true;
    return false;
  }

  /** Says whether to go on into the tunnel. */
  enter(kind: Tunnel, id: number): boolean {
    if (!this.mayNest()) return false;
    this.depth++;
    this.nameTunnel(kind, id);
    return true;
  }

  /**
   * Gives the row to the IP or ARP packet whose header ends at `headerEnd`, unless too little of it is there.
   * A quote that stops short of the inner ports says more as the tunnel packet that it is.
   */
  claim(headerEnd: number): boolean {
    if (this.depth === 0) return headerEnd <= this.end;
    if (headerEnd + (this.quoted ? Size.Ports : 0) > this.end) return false;
    this.moveOutward();
    return true;
  }

  /** Leaves out what follows the current packet, such as Ethernet padding. */
  narrow(wireEnd: number): void {
    this.wireEnd = wireEnd;
    if (wireEnd < this.end) this.end = wireEnd;
  }

  /** Records the size of the payload that starts at `at`, and the hash of its start if that was captured. */
  payload(at: number, size: number): void {
    const {view} = this;
    const stop = at + Math.min(size, Size.Hashed);
    this.know(Col.Payload, size, Flag.HasPayload);
    if (stop > this.end) return;
    let hash = 1;
    let next = at;
    for (; next + 4 <= stop; next += 4) hash = mix(hash, view.getInt32(next));
    for (; next < stop; next++) hash = mix(hash, view.getUint8(next));
    this.know(Col.Ack, hash, Flag.HasAck);
  }
}

// How a header is shown to someone who asks about a frame.

/** Values by their names, in the order in which they are shown. Those that are false or undefined are left out. */
export type HeaderValues = Readonly<Record<string, string | number | false | undefined>>;

/** One kind of header. A decoder notes one only once its fixed part is known to be there. */
export type HeaderFormat = {
  readonly name: string;
  show(header: HeaderReader): HeaderValues;
  /** Of an IP header: where the addresses that a pseudo-header repeats start and end. */
  readonly addresses?: readonly [start: number, end: number];
  /** Of a transport header: where its checksum is. */
  readonly checksum?: number;
};

/** Where the decoder found a header. `end` and `wireEnd` are those of the packet around it, or of an IP header's own. */
export type FoundHeader = {
  readonly format: HeaderFormat;
  readonly view: DataView;
  readonly at: number;
  readonly end: number;
  readonly wireEnd: number;
  readonly quoted: boolean;
};

export type HeaderReader = ReturnType<typeof readerOf>;

/** Offsets count from the header's start. */
const readerOf = ({view, at, end, wireEnd}: FoundHeader) => ({
  view,
  at,
  end,
  wireSize: wireEnd - at,
  u8: (offset: number) => view.getUint8(at + offset),
  u16: (offset: number) => view.getUint16(at + offset),
  u24: (offset: number) => view.getUint32(at + offset) >>> 8,
  u32: (offset: number) => view.getUint32(at + offset),
  mac: (offset: number) => macAt(view, at + offset),
  ipv4: (offset: number) => ipv4At(view, at + offset),
  ipv6: (offset: number) => ipv6At(view, at + offset),
});

export const show = (header: FoundHeader | undefined): HeaderValues => header?.format.show(readerOf(header)) ?? {};

export const hex = (value: number, digits: number): string => `0x${value.toString(16).padStart(digits, '0')}`;

export const bytesAt = (view: DataView, at: number, end: number): Buffer =>
  Buffer.from(view.buffer, view.byteOffset + at, end - at);

const macAt = (view: DataView, at: number): string =>
  Array.from(bytesAt(view, at, at + 6), byte => byte.toString(16).padStart(2, '0')).join(':');

export const ipv4At = (view: DataView, at: number): Address => bytesAt(view, at, at + 4).join('.');

export const ipv6At = (view: DataView, at: number): Address =>
  parseAddress(Array.from({length: 8}, (_, group) => view.getUint16(at + 2 * group).toString(16)).join(':')) as Address;

/** The names of the bits that are set, lowest first. */
export const bitNames = (value: number, names: readonly string[]): string =>
  names.filter((_, bit) => value & (1 << bit)).join(', ') || 'none';
