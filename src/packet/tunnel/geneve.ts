// RFC 8926.
import {type Frame, type HeaderFormat, hex} from '../frame.ts';
import {decodeCarried, EtherType} from '../link/ethernet.ts';
import {Tunnel} from '../row.ts';

const enum At {
  Protocol = 2,
  Vni = 4,
  End = 8,
}

const GENEVE: HeaderFormat = {
  name: 'Geneve',
  show: ({u8, u16, u24}) => ({
    vni: u24(At.Vni),
    protocol: hex(u16(At.Protocol), 4),
    'option bytes': optionBytes(u8(0)),
  }),
};

const optionBytes = (first: number): number => (first & 0x3f) * 4;

export function decodeGeneve(frame: Frame, at: number): void {
  const {view} = frame;
  if (at + At.End > frame.end || view.getUint8(at) >> 6 !== 0) return;
  const protocol = view.getUint16(at + At.Protocol);
  if (protocol <= EtherType.LongestLength || !frame.enter(Tunnel.Geneve, view.getInt32(at + At.Vni) >>> 8)) return;
  frame.note(GENEVE, at);
  decodeCarried(frame, at + At.End + optionBytes(view.getUint8(at)), protocol);
}
