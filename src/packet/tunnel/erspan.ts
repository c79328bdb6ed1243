// draft-foschiano-erspan.
import type {Frame, Header} from '../frame.ts';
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

const IP_FRAME = 2;

const ERSPAN: Header = {
  name: 'ERSPAN',
  fields: ({view, at}) => [
    ['session', sessionOf(view, at)],
    ['vlan', view.getUint16(at) & 0xfff],
  ],
};

const sessionOf = (view: DataView, at: number): number => view.getUint16(at + At.Session) & 0x3ff;

export function decodeErspan(frame: Frame, at: number, type: ErspanType, sequenced: boolean): void {
  if (at + At.EndOfThree > frame.end) return;
  const {view} = frame;
  // Type I has no header, and is told from type II by GRE's lack of a sequence number.
  const bare = type === ErspanType.OneOrTwo && !sequenced;
  frame.refine(Tunnel.Erspan, bare ? 0 : sessionOf(view, at));
  if (!bare) frame.mark(ERSPAN, at);
  if (type === ErspanType.OneOrTwo) decodeEthernet(frame, bare ? at : at + At.EndOfTwo);
  else {
    const format = view.getUint16(at + At.Format);
    const decode = ((format >> 10) & 0x1f) === IP_FRAME ? decodeIp : decodeEthernet;
    decode(frame, at + (format & 1 ? At.EndOfSubheader : At.EndOfThree));
  }
}
