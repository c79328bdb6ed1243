// tcpdump.org/linktypes: LINKTYPE_NFLOG; linux/netfilter/nfnetlink_log.h.
import type {Frame, HeaderFormat} from '../frame.ts';
import {decodeIp} from '../network/ip.ts';
import {Flag} from '../row.ts';

const enum At {
  Group = 2,
  End = 4,
}

const enum Attribute {
  Type = 2,
  Value = 4,
}

const enum Nfula {
  InDevice = 4,
  OutDevice = 5,
  Payload = 9,
}

const NFLOG: HeaderFormat = {name: 'NFLOG', show: ({u16}) => ({group: u16(At.Group)})};

export function decodeNflog(frame: Frame, start: number): void {
  if (start + At.End > frame.end) return;
  const {view} = frame;
  frame.note(NFLOG, start);
  let direction = 0;
  for (let at = start + At.End; at + Attribute.Value + 4 <= frame.end; ) {
    // Lengths and types are in the capturing host's byte order, and every type is small.
    const little = view.getUint8(at + Attribute.Type) !== 0 && view.getUint8(at + Attribute.Type) < 0x40;
    const length = view.getUint16(at, little);
    const type = view.getUint16(at + Attribute.Type, little);
    if (type === Nfula.Payload) {
      frame.flag(direction);
      decodeIp(frame, at + Attribute.Value);
      return;
    }
    if (type === Nfula.OutDevice || (type === Nfula.InDevice && direction === 0)) {
      direction = type === Nfula.OutDevice ? Flag.Out : Flag.In;
      frame.interfaceIndex = view.getInt32(at + Attribute.Value);
    }
    if (length < Attribute.Value) return;
    at += (length + 3) & ~3;
  }
}
