// RFC 9260.
import {hex} from '../fields.ts';
import type {Frame, Header} from '../frame.ts';
import {Col, Flag} from '../row.ts';
import {decodePorts, portFields} from './ports.ts';

const enum At {
  Tag = 4,
  Checksum = 8,
  End = 12,
}

/** By type, as tcpdump spells them. */
export const SCTP_CHUNKS = [
  'DATA',
  'INIT',
  'INIT ACK',
  'SACK',
  'HB REQ',
  'HB ACK',
  'ABORT',
  'SHUTDOWN',
  'SHUTDOWN ACK',
  'OP ERR',
  'COOKIE ECHO',
  'COOKIE ACK',
  'ECN ECHO',
  'ECN CWR',
  'SHUTDOWN COMPLETE',
];

export const SCTP: Header = {
  name: 'SCTP',
  checksum: At.Checksum,
  fields(mark) {
    const {view, at} = mark;
    const chunk = view.getUint8(at + At.End);
    return [
      ...portFields(mark),
      ['verification tag', hex(view.getUint32(at + At.Tag), 8)],
      ['checksum', hex(view.getUint32(at + At.Checksum), 8)],
      ['first chunk', SCTP_CHUNKS[chunk] ?? chunk],
    ];
  },
};

export function decodeSctp(frame: Frame, at: number): void {
  decodePorts(frame, at);
  if (at + At.Checksum > frame.end) return;
  frame.set(Col.Seq, frame.view.getInt32(at + At.Tag));
  frame.flag(Flag.HasSeq);
  if (at + At.End > frame.wireEnd) return;
  frame.payload(at + At.End, frame.wireEnd - at - At.End);
  if (at + At.End >= frame.end) return;
  frame.mark(SCTP, at);
  frame.set(Col.Kind, frame.view.getUint8(at + At.End));
  frame.flag(Flag.HasKind);
}
