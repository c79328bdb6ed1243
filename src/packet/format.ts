// How a header is shown to someone who asks about a frame.
import {type Address, parseAddress} from '../base/address.ts';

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
