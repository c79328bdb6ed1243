// RFC 8926.
import {hex} from '../fields.ts';
import type {Frame, Header} from '../frame.ts';
import {decodeCarried, EtherType} from '../link/ethernet.ts';
import {Tunnel} from '../row.ts';

const enum At {
  Protocol = 2,
  Vni = 4,
  End = 8,
}

const GENEVE: Header = {
  name: 'Geneve',
  fields: ({view, at}) => [
    ['vni', view.getUint32(at + At.Vni) >>> 8],
    ['protocol', hex(view.getUint16(at + At.Protocol), 4)],
    ['option bytes', optionBytes(view, at)],
  ],
};

const optionBytes = (view: DataView, at: number): number => (view.getUint8(at) & 0x3f) * 4;

export function decodeGeneve(frame: Frame, at: number): void {
  const {view} = frame;
  if (at + At.End > frame.end || view.getUint8(at) >> 6 !== 0) return;
  const protocol = view.getUint16(at + At.Protocol);
  if (protocol <= EtherType.LongestLength || !frame.enter(Tunnel.Geneve, view.getInt32(at + At.Vni) >>> 8)) return;
  frame.mark(GENEVE, at);
  decodeCarried(frame, at + At.End + optionBytes(view, at), protocol);
}
