// RFC 1071; RFC 9260 appendix A; Linux's Documentation/networking/checksum-offloads.rst.
import {Proto} from '../base/protocols.ts';
import type {Checksum} from './detail.ts';
import {bytesAt, type FoundHeader} from './frame.ts';
import {IPV4} from './network/ipv4.ts';
import {ROUTING} from './network/ipv6.ts';
import {ICMP} from './transport/icmp.ts';
import {SCTP} from './transport/sctp.ts';
import {TCP} from './transport/tcp.ts';
import {UDP} from './transport/udp.ts';

/** A transport header, with the IP header before it and the extension headers between them. */
export type Segment = {
  readonly ip: FoundHeader;
  readonly extensions: readonly FoundHeader[];
  readonly transport: FoundHeader;
};

const ALL_ONES = 0xffff;

export const fold = (sum: number): number => sum % ALL_ONES || ALL_ONES;

function sum(view: DataView, start: number, end: number): number {
  let total = 0;
  let at = start;
  for (; at + 1 < end; at += 2) total += view.getUint16(at);
  return at < end ? total + (view.getUint8(at) << 8) : total;
}

/** The pseudo-header's sum, without the length. */
function pseudoSum({ip, transport: {format}}: Segment): number {
  const [start, end] = ip.format.addresses ?? [0, 0];
  const protocol = format === TCP ? Proto.Tcp : format === UDP ? Proto.Udp : Proto.Icmp6;
  return sum(ip.view, ip.at + start, ip.at + end) + protocol;
}

/** Some drivers leave the length out of a segment that they are about to split. */
export const isPartial = (stored: number, pseudo: number, length: number): boolean =>
  stored === fold(pseudo + length) || stored === fold(pseudo);

const storedAt = ({at, format}: FoundHeader): number => at + (format.checksum ?? 0);

/** `inner` is a segment inside this one, if its checksum is left to a device: this one's may already count on that. */
export function judgeChecksum(segment: Segment, fragmented: boolean, inner?: Segment): Checksum {
  const {ip, extensions, transport} = segment;
  const {format, view, at, end, wireEnd} = transport;
  const whole = end === wireEnd && !fragmented;
  if (format === SCTP) return judgeCrc(transport, whole);
  const stored = view.getUint16(storedAt(transport));
  if (format === UDP && stored === 0) return 'absent';
  const pseudo = format === ICMP ? 0 : pseudoSum(segment) + wireEnd - at;
  if (whole && fold(pseudo + sum(view, at, end)) === ALL_ONES) return 'correct';
  if (format !== ICMP && isPartial(stored, pseudoSum(segment), wireEnd - at)) return 'offloaded';
  if (inner) {
    const completed = ALL_ONES - view.getUint16(storedAt(inner.transport));
    if (fold(pseudo + sum(view, at, inner.transport.at) + completed) === ALL_ONES) return 'offloaded';
  }
  // With a source route, the sum covers the final destination and not the header's.
  const routed = ip.format === IPV4 ? at - ip.at > 20 : extensions.some(({format}) => format === ROUTING);
  return whole && !routed ? 'wrong' : 'unknown';
}

function judgeCrc(transport: FoundHeader, whole: boolean): Checksum {
  const {view, at, end} = transport;
  const field = storedAt(transport);
  const stored = view.getInt32(field, true);
  if (stored === 0) return 'offloaded';
  if (!whole) return 'unknown';
  let crc = -1;
  for (const byte of Buffer.from(bytesAt(view, at, end)).fill(0, field - at, field - at + 4)) {
    crc ^= byte;
    for (let bit = 0; bit < 8; bit++) crc = (crc >>> 1) ^ (crc & 1 ? 0x82f63b78 : 0);
  }
  return ~crc === stored ? 'correct' : 'wrong';
}
