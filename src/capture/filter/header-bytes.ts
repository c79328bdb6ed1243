// The bytes that `ip[9]` or `tcp[13]` reads, as far as a header's fields give them.
import {addressValue} from '../../base/address.ts';
import {hasPorts, isIcmp, Proto} from '../../base/protocols.ts';
import type {FilteredPacket} from './logic.ts';

/** A number of which only the bits of `known` are. The others are 0 in `value`. */
export type Bits = {readonly value: number; readonly known: number};

export const UNKNOWN: Bits = {value: 0, known: 0};

const DONT_FRAGMENT = 0x4000;
const MORE_FRAGMENTS = 0x2000;
const OFFSET = 0x1fff;
/** An IPv6 and a TCP header, with the most options. */
const LONGEST_BARE_SEGMENT = 100;

/** Offload cuts and merges TCP data, so its length at one point says nothing of that at another. */
export const steadyLength = ({protocol, length}: FilteredPacket): number | undefined =>
  protocol === Proto.Tcp && (length ?? 0) > LONGEST_BARE_SEGMENT ? undefined : length;

/** Those bytes that the packet surely has. */
export function headerBytes(layer: string, packet: FilteredPacket): readonly Bits[] {
  const {protocol, ttl, fragment} = packet;
  const [src, dst] = [packet.src, packet.dst].map(addressValue);
  const length = steadyLength(packet);
  if (layer === 'ether') return [];
  if (layer === 'ip') {
    const start = [{value: 0x40, known: 0xf0}, ...field(1), ...field(2, length), ...field(2), ...fragmentField(packet)];
    return [...start, ...field(1, ttl), ...field(1, protocol), ...field(2), ...field(4, src), ...field(4, dst)];
  }
  if (layer !== 'ip6') return transportBytes(packet);
  const start = [{value: 0x60, known: 0xf0}, ...field(3), ...field(2, length && length - 40)];
  const fixed = [...start, ...field(1, fragment ? 44 : protocol), ...field(1, ttl)];
  return [...fixed, ...field(16, src), ...field(16, dst), ...(fragment ? field(8) : transportBytes(packet))];
}

function transportBytes({protocol, sport, dport, tcpFlags, icmpType, icmpCode}: FilteredPacket): Bits[] {
  if (isIcmp(protocol)) return [...field(1, icmpType), ...field(1, icmpCode), ...field(6)];
  if (!hasPorts(protocol)) return [];
  const rest = protocol === Proto.Tcp ? [...field(9), ...field(1, tcpFlags), ...field(6)] : field(4);
  return [...field(2, sport), ...field(2, dport), ...rest];
}

function fragmentField({fragment, dontFragment}: FilteredPacket): Bits[] {
  const flag = dontFragment ? DONT_FRAGMENT : 0;
  const value = flag | (fragment === 'first' ? MORE_FRAGMENTS : 0);
  const known = flag | (fragment === 'later' ? 0 : MORE_FRAGMENTS | OFFSET);
  return [8, 0].map(shift => ({value: (value >> shift) & 0xff, known: (known >> shift) & 0xff}));
}

function field(size: number, value?: number | bigint | null): Bits[] {
  if (value === undefined || value === null || value < 0) return Array(size).fill(UNKNOWN);
  const byte = (index: number): number => Number((BigInt(value) >> BigInt(8 * (size - 1 - index))) & 0xffn);
  return Array.from({length: size}, (_, index) => ({value: byte(index), known: 0xff}));
}
