// RFC 2784 and RFC 2890.
import {type Frame, type HeaderFormat, hex} from '../frame.ts';
import {decodeCarried} from '../link/ethernet.ts';
import {Tunnel} from '../row.ts';
import {decodeErspan, ErspanType} from './erspan.ts';

const enum At {
  Protocol = 2,
  End = 4,
}

const enum Bit {
  Checksum = 0x8000,
  Routing = 0x4000,
  Key = 0x2000,
  Sequence = 0x1000,
  Version = 0x0007,
}

const GRE: HeaderFormat = {
  name: 'GRE',
  show: ({view, at, u16}) => ({protocol: hex(u16(At.Protocol), 4), key: u16(0) & Bit.Key ? keyOf(view, at) : 'none'}),
};

/** Each optional field takes a word. */
const sizeOf = (flags: number, field: Bit): number => (flags & field ? 4 : 0);

const keyOf = (view: DataView, at: number): number =>
  view.getUint32(at + At.End + sizeOf(view.getUint16(at), Bit.Checksum));

export function decodeGre(frame: Frame, at: number): void {
  if (at + At.End > frame.end) return;
  const {view} = frame;
  const flags = view.getUint16(at);
  const end = at + At.End + sizeOf(flags, Bit.Checksum) + sizeOf(flags, Bit.Key) + sizeOf(flags, Bit.Sequence);
  if (end > frame.end || !frame.enter(Tunnel.Gre, flags & Bit.Key ? keyOf(view, at) : 0)) return;
  frame.note(GRE, at);
  if (flags & (Bit.Routing | Bit.Version)) return;
  const protocol = view.getUint16(at + At.Protocol);
  if (protocol === ErspanType.OneOrTwo || protocol === ErspanType.Three) {
    decodeErspan(frame, end, protocol, (flags & Bit.Sequence) !== 0);
  } else decodeCarried(frame, end, protocol);
}
