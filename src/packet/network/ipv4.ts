// RFC 791.
import {protocolName} from '../../base/protocols.ts';
import {bitNames, type Frame, type HeaderFormat, hex} from '../frame.ts';
import {Col, Flag} from '../row.ts';
import {decodeIpPayload, fillsFrame} from './ip.ts';

const enum At {
  Tos = 1,
  Length = 2,
  Id = 4,
  Fragment = 6,
  Ttl = 8,
  Protocol = 9,
  Checksum = 10,
  Src = 12,
  Dst = 16,
  End = 20,
}

const enum Fragment {
  Dont = 0x4000,
  More = 0x2000,
  Offset = 0x1fff,
}

export const IPV4: HeaderFormat = {
  name: 'IPv4',
  addresses: [At.Src, At.End],
  show: ({u8, u16, ipv4, wireSize}) => ({
    source: ipv4(At.Src),
    destination: ipv4(At.Dst),
    protocol: protocolName(u8(At.Protocol)),
    length: wireSize,
    'header length': (u8(0) & 15) * 4,
    id: u16(At.Id),
    ttl: u8(At.Ttl),
    tos: hex(u8(At.Tos), 2),
    flags: bitNames(u8(At.Fragment) >> 5, ['more fragments', "don't fragment"]),
    'fragment offset': (u16(At.Fragment) & Fragment.Offset) * 8,
    checksum: hex(u16(At.Checksum), 4),
  }),
};

export function decodeIpv4(frame: Frame, at: number): void {
  if (at + At.End > frame.end) return;
  const {view, addresses} = frame;
  const first = view.getUint8(at);
  const size = (first & 15) * 4;
  // Segmentation offload and BIG TCP leave the length at 0.
  const length = view.getUint16(at + At.Length) || frame.wireEnd - at;
  if (first >> 4 !== 4 || size < At.End || length < size) return;
  if (!frame.claim(at + (frame.depth === 0 ? At.End : size))) return;
  frame.narrow(at + length);
  frame.note(IPV4, at);

  const fragment = view.getUint16(at + At.Fragment);
  const offset = (fragment & Fragment.Offset) * 8;
  let flags = Flag.Decoded | Flag.HasTtl | Flag.HasId | Flag.HasLength;
  if (fragment & Fragment.Dont) flags |= Flag.DontFragment;
  if (fragment & Fragment.More && offset === 0) flags |= Flag.FirstFragment;
  frame.flag(flags);
  frame.set(Col.Src, addresses.ipv4(view.getInt32(at + At.Src)));
  frame.set(Col.Dst, addresses.ipv4(view.getInt32(at + At.Dst)));
  frame.set(Col.Ttl, view.getUint8(at + At.Ttl));
  frame.set(Col.Id, view.getUint16(at + At.Id));
  frame.set(Col.Length, length);
  decodeIpPayload(frame, at + size, view.getUint8(at + At.Protocol), offset);
}

export function ipv4Fills(frame: Frame, at: number): boolean {
  if (at + At.End > frame.end || frame.view.getUint8(at) >> 4 !== 4) return false;
  return fillsFrame(frame, at + frame.view.getUint16(at + At.Length));
}
