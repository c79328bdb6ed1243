// RFC 8300.
import type {Frame, Header} from '../frame.ts';
import {Tunnel} from '../row.ts';
import {decodeNextProtocol} from './vxlan-gpe.ts';

const enum At {
  Length = 1,
  Next = 3,
  Path = 4,
  Index = 7,
  End = 8,
}

const NSH: Header = {
  name: 'NSH',
  fields: ({view, at}) => [
    ['service path', view.getUint32(at + At.Path) >>> 8],
    ['service index', view.getUint8(at + At.Index)],
  ],
};

export function decodeNsh(frame: Frame, at: number): void {
  if (at + At.End > frame.end) return;
  const {view} = frame;
  const size = (view.getUint8(at + At.Length) & 0x3f) * 4;
  if (size < At.End || !frame.enter(Tunnel.Nsh, view.getUint32(at + At.Path) >>> 8)) return;
  frame.mark(NSH, at);
  decodeNextProtocol(frame, at + size, view.getUint8(at + At.Next));
}
