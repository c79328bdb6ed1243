// tshark and the kernel's logs list a packet's fields, where tcpdump describes its headers one by one.

import {Col, Flag} from '../../../packet/row.ts';
import {TCP_FLAG_NAMES} from '../../../packet/transport/tcp.ts';
import type {InterfaceHint} from '../../capture.ts';
import {lastFourBytes} from '../names.ts';
import type {Printed} from '../printed.ts';
import type {TextReader} from '../text-reader.ts';

/** The columns of a row, each absent where the text does not give it. */
export type Fields = {
  src: string;
  /** Empty in an ARP reply. */
  dst: string;
  protocol: number;
  /** Those that no other field implies. */
  flags: number;
  sport?: number;
  dport?: number;
  kind?: number;
  ttl?: number;
  id?: number;
  length?: number;
  payload?: number;
  /** Worked out from a length, by taking the headers to be as usual. It finds a packet, and never tells two apart. */
  likelyPayload?: number;
  seq?: number;
  ack?: number;
  tsVal?: number;
  tsEcr?: number;
  window?: number;
  sack?: number;
  sackEnd?: number;
  message?: number;
  /** Of neighbour discovery. */
  target?: string;
  /** Of an ARP reply. */
  claimedMac?: string;
  quote?: Fields;
};

/** One frame. Without `fields` it is neither IP nor ARP, or too little is told of it. */
export type Listed = {
  readonly line: number;
  readonly frame: number;
  readonly time?: number;
  readonly point: InterfaceHint;
  readonly fields?: Fields;
};

export const UDP_OR_ICMP_HEADER = 8;

/** Without options or extension headers. */
export const ipHeaderOf = ({src}: Fields): number => (src.includes(':') ? 40 : 20);

export const sameFlow = (a: Fields, b: Fields): boolean =>
  a.src === b.src && a.dst === b.dst && a.sport === b.sport && a.dport === b.dport;

/** Other words are passed over. */
export const tcpFlagsNamed = (words: readonly string[]): number =>
  words.reduce((flags, word) => flags | (1 << TCP_FLAG_NAMES.indexOf(word.toUpperCase().replace('ECN', 'ECE'))), 0) &
  0xff;

export function writeListed(reader: TextReader, {line, frame, time, point, fields}: Listed): void {
  reader.stamp(line, frame, time ?? 0, point);
  if (time !== undefined) reader.printed.flag(Flag.HasTime);
  if (fields) writeFields(reader.printed, fields);
}

export function writeFields(printed: Printed, fields: Fields): void {
  const set = (column: Col, value: number | undefined, known = 0): void => {
    if (value !== undefined) printed.know(column, value, known);
  };
  const {src, dst, sport, dport, target, flags, quote} = fields;
  const isAbsolute = !(flags & Flag.RelativeSeq);
  printed.flag(flags | Flag.Decoded | (src.includes(':') ? Flag.Ipv6 : 0));
  set(Col.Src, printed.address(src));
  if (dst !== '') set(Col.Dst, printed.address(dst));
  if (sport !== undefined && dport !== undefined) set(Col.Ports, (sport << 16) | dport, Flag.HasPorts);
  set(Col.Proto, fields.protocol);
  set(Col.Kind, fields.kind, Flag.HasKind);
  set(Col.Ttl, fields.ttl, Flag.HasTtl);
  set(Col.Id, fields.id, Flag.HasId);
  set(Col.Length, fields.length, Flag.HasLength);
  set(Col.Payload, fields.likelyPayload);
  set(Col.Payload, fields.payload, Flag.HasPayload);
  set(Col.Seq, target === undefined ? fields.seq : printed.address(target), isAbsolute ? Flag.HasSeq : 0);
  set(Col.Ack, fields.ack, isAbsolute ? Flag.HasAck : 0);
  set(Col.TsVal, fields.tsVal, Flag.HasTimestamps);
  set(Col.TsEcr, fields.tsEcr);
  set(Col.Sack, fields.sack, Flag.HasSack);
  set(Col.Message, fields.message);
  if (fields.payload === 0 && fields.sackEnd !== undefined) set(Col.SackSize, fields.sackEnd - (fields.sack ?? 0));
  if (fields.claimedMac) set(Col.SrcMac, lastFourBytes(fields.claimedMac));
  if (fields.window === 0) printed.flag(Flag.ShutWindow);
  if (quote) printed.quote(() => writeFields(printed, quote));
}
