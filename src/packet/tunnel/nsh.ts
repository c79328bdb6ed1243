// RFC 8300.
import type {Frame, HeaderFormat} from '../frame.ts';
import {Tunnel} from '../row.ts';
import {decodeNextProtocol} from './vxlan-gpe.ts';

const enum At {
  Length = 1,
  Next = 3,
  Path = 4,
  Index = 7,
  End = 8,
}

const NSH: HeaderFormat = {
  name: 'NSH',
  show: ({u8, u24}) => ({'service path': u24(At.Path), 'service index': u8(At.Index)}),
};

export function decodeNsh(frame: Frame, at: number): void {
  if (at + At.End > frame.end) return;
  const {view} = frame;
  const size = (view.getUint8(at + At.Length) & 0x3f) * 4;
  if (size < At.End || !frame.enter(Tunnel.Nsh, view.getUint32(at + At.Path) >>> 8)) return;
  frame.note(NSH, at);
  decodeNextProtocol(frame, at + size, view.getUint8(at + At.Next));
}
