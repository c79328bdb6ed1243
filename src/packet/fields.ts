import {type Address, parseAddress} from '../base/address.ts';

export const hex = (value: number, digits: number): string => `0x${value.toString(16).padStart(digits, '0')}`;

export const bytesAt = (view: DataView, at: number, end: number): Buffer =>
  Buffer.from(view.buffer, view.byteOffset + at, end - at);

export const macAt = (view: DataView, at: number): string =>
  Array.from(bytesAt(view, at, at + 6), byte => byte.toString(16).padStart(2, '0')).join(':');

export const ipv4At = (view: DataView, at: number): Address => bytesAt(view, at, at + 4).join('.');

export const ipv6At = (view: DataView, at: number): Address =>
  parseAddress(Array.from({length: 8}, (_, group) => view.getUint16(at + 2 * group).toString(16)).join(':')) as Address;

/** The names of the bits that are set, lowest first. */
export const bitNames = (value: number, names: readonly string[]): string =>
  names.filter((_, bit) => value & (1 << bit)).join(', ') || 'none';
