// draft-foschiano-erspan.
import type {Frame, HeaderFormat} from '../frame.ts';
import {decodeEthernet} from '../link/ethernet.ts';
import {decodeIp} from '../network/ip.ts';
import {Tunnel} from '../row.ts';

/** As GRE names them. */
export const enum ErspanType {
  OneOrTwo = 0x88be,
  Three = 0x22eb,
}

const enum At {
  Session = 2,
  EndOfTwo = 8,
  Format = 10,
  EndOfThree = 12,
  EndOfSubheader = 20,
}

const SESSION = 0x3ff;
const IP_FRAME = 2;

const ERSPAN: HeaderFormat = {
  name: 'ERSPAN',
  show: ({u16}) => ({session: u16(At.Session) & SESSION, vlan: u16(0) & 0xfff}),
};

export function decodeErspan(frame: Frame, at: number, type: ErspanType, sequenced: boolean): void {
  if (at + At.EndOfThree > frame.end) return;
  const {view} = frame;
  // Type I has no header, and is told from type II by GRE's lack of a sequence number.
  const bare = type === ErspanType.OneOrTwo && !sequenced;
  frame.nameTunnel(Tunnel.Erspan, bare ? 0 : view.getUint16(at + At.Session) & SESSION);
  if (!bare) frame.note(ERSPAN, at);
  if (type === ErspanType.OneOrTwo) decodeEthernet(frame, bare ? at : at + At.EndOfTwo);
  else {
    const format = view.getUint16(at + At.Format);
    const decode = ((format >> 10) & 0x1f) === IP_FRAME ? decodeIp : decodeEthernet;
    decode(frame, at + (format & 1 ? At.EndOfSubheader : At.EndOfThree));
  }
}
