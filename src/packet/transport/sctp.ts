// RFC 9260.
import {SctpChunk} from '../../base/protocols.ts';
import {type Frame, type HeaderFormat, hex} from '../frame.ts';
import {Col, Flag} from '../row.ts';
import type {RowWriter} from '../row-writer.ts';
import {decodePorts, showPorts} from './ports.ts';

const enum At {
  Tag = 4,
  Checksum = 8,
  End = 12,
}

const enum Chunk {
  Length = 2,
  /** Of DATA, its own; of SACK, the cumulative one. */
  Tsn = 4,
  TsnEnd = 8,
}

/** By type, as tcpdump spells them. */
export const SCTP_CHUNKS = `DATA, INIT, INIT ACK, SACK, HB REQ, HB ACK, ABORT, SHUTDOWN, SHUTDOWN ACK, OP ERR,
  COOKIE ECHO, COOKIE ACK, ECN ECHO, ECN CWR, SHUTDOWN COMPLETE`.split(/,\s+/);

export const SCTP: HeaderFormat = {
  name: 'SCTP',
  checksum: At.Checksum,
  show: ({u8, u16, u32}) => ({
    ...showPorts(u16),
    'verification tag': hex(u32(At.Tag), 8),
    checksum: hex(u32(At.Checksum), 8),
    'first chunk': SCTP_CHUNKS[u8(At.End)] ?? u8(At.End),
  }),
};

export function decodeSctp(frame: Frame, at: number): void {
  decodePorts(frame, at);
  if (at + At.Checksum > frame.end) return;
  frame.know(Col.Seq, frame.view.getInt32(at + At.Tag), Flag.HasSeq);
  if (at + At.End > frame.wireEnd) return;
  frame.payload(at + At.End, frame.wireEnd - at - At.End);
  if (at + At.End >= frame.end) return;
  frame.note(SCTP, at);
  frame.know(Col.Kind, frame.view.getUint8(at + At.End), Flag.HasKind);
  decodeChunks(frame, at + At.End);
}

function decodeChunks(frame: Frame, start: number): void {
  const {view, end} = frame;
  for (let at = start; at + Chunk.TsnEnd <= end; ) {
    const length = view.getUint16(at + Chunk.Length);
    if (length < Chunk.Tsn) return;
    noteChunk(frame, view.getUint8(at), view.getInt32(at + Chunk.Tsn));
    at += (length + 3) & ~3;
  }
}

export function noteChunk(row: RowWriter, type: number, tsn: number): void {
  if (type === SctpChunk.Sack) row.know(Col.Sack, tsn + 1, Flag.HasSack);
  if (type !== SctpChunk.Data) return;
  const before = row.get(Col.Message);
  if (before === 0) row.set(Col.TsVal, tsn);
  row.set(Col.Message, before + 1);
}
