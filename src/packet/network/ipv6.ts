// RFC 8200; RFC 4302 for the authentication header.
import {protocolName} from '../../base/protocols.ts';
import {type Frame, type HeaderFormat, hex} from '../frame.ts';
import {Col, Flag} from '../row.ts';
import {decodeIpPayload, fillsFrame} from './ip.ts';

const enum At {
  PayloadLength = 4,
  Next = 6,
  HopLimit = 7,
  Src = 8,
  Dst = 24,
  End = 40,
}

const enum Next {
  HopByHop = 0,
  Routing = 43,
  Fragment = 44,
  Authentication = 51,
  Nothing = 59,
  DestinationOptions = 60,
}

const enum Extension {
  Length = 1,
  FragmentOffset = 2,
  SegmentsLeft = 3,
  FragmentId = 4,
  End = 8,
}

const enum Mask {
  FlowLabel = 0xfffff,
  Offset = 0xfff8,
  More = 1,
}

const IPV6: HeaderFormat = {
  name: 'IPv6',
  addresses: [At.Src, At.End],
  show: ({u8, u16, u32, ipv6, wireSize}) => ({
    source: ipv6(At.Src),
    destination: ipv6(At.Dst),
    'next header': protocolName(u8(At.Next)),
    'payload length': wireSize - At.End,
    'hop limit': u8(At.HopLimit),
    'traffic class': hex((u16(0) >> 4) & 0xff, 2),
    'flow label': hex(u32(0) & Mask.FlowLabel, 5),
  }),
};

export const ROUTING: HeaderFormat = {
  name: 'IPv6 routing',
  show: ({u8}) => ({'segments left': u8(Extension.SegmentsLeft)}),
};

const FRAGMENT: HeaderFormat = {
  name: 'IPv6 fragment',
  show: ({u16, u32}) => ({
    id: u32(Extension.FragmentId),
    offset: u16(Extension.FragmentOffset) & Mask.Offset,
    'more fragments': u16(Extension.FragmentOffset) & Mask.More ? 'yes' : 'no',
  }),
};

const OPTIONS: HeaderFormat = {name: 'IPv6 extension', show: ({u8}) => ({'next header': protocolName(u8(0))})};

export function decodeIpv6(frame: Frame, at: number): void {
  const {view, addresses} = frame;
  if (at + At.End > frame.end || view.getUint8(at) >> 4 !== 6 || !frame.claim(at + At.End)) return;
  const next = view.getUint8(at + At.Next);
  const payloadLength = view.getUint16(at + At.PayloadLength);
  // Jumbograms and BIG TCP leave the length at 0.
  if (payloadLength !== 0 || next === Next.Nothing) frame.narrow(at + At.End + payloadLength);
  frame.note(IPV6, at);

  frame.flag(Flag.Decoded | Flag.Ipv6 | Flag.HasTtl | Flag.HasId | Flag.HasLength);
  frame.set(Col.Src, addresses.ipv6(view, at + At.Src));
  frame.set(Col.Dst, addresses.ipv6(view, at + At.Dst));
  frame.set(Col.Ttl, view.getUint8(at + At.HopLimit));
  frame.set(Col.Id, view.getInt32(at) & Mask.FlowLabel);
  frame.set(Col.Length, frame.wireEnd - at);
  decodeExtensions(frame, at + At.End, next);
}

function decodeExtensions(frame: Frame, start: number, first: number): void {
  const {view} = frame;
  let at = start;
  let next = first;
  let offset = 0;
  while (isExtension(next) && offset === 0 && at + Extension.End <= frame.end) {
    const length = view.getUint8(at + Extension.Length);
    let size = next === Next.Authentication ? (length + 2) * 4 : (length + 1) * 8;
    if (next === Next.Fragment) {
      const fragment = view.getUint16(at + Extension.FragmentOffset);
      size = Extension.End;
      offset = fragment & Mask.Offset;
      if (fragment & Mask.More && offset === 0) frame.flag(Flag.FirstFragment);
      frame.set(Col.Id, view.getInt32(at + Extension.FragmentId));
    }
    if (at + size > frame.wireEnd) break;
    frame.note(next === Next.Fragment ? FRAGMENT : next === Next.Routing ? ROUTING : OPTIONS, at);
    next = view.getUint8(at);
    at += size;
  }
  decodeIpPayload(frame, at, next, offset);
}

const isExtension = (next: number): boolean =>
  next === Next.HopByHop ||
  next === Next.Routing ||
  next === Next.Fragment ||
  next === Next.Authentication ||
  next === Next.DestinationOptions;

export function ipv6Fills(frame: Frame, at: number): boolean {
  if (at + At.End > frame.end || frame.view.getUint8(at) >> 4 !== 6) return false;
  return fillsFrame(frame, at + At.End + frame.view.getUint16(at + At.PayloadLength));
}
