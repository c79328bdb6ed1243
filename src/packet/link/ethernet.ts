// IEEE 802.3 and 802.1Q; RFC 1042 for SNAP.
import {type Frame, type HeaderFormat, hex} from '../frame.ts';
import {decodeArp} from '../network/arp.ts';
import {decodeIpv4} from '../network/ipv4.ts';
import {decodeIpv6} from '../network/ipv6.ts';
import {Col, Flag} from '../row.ts';
import {decodeMpls} from './mpls.ts';

export const enum EtherType {
  LongestLength = 1500,
  Ipv4 = 0x0800,
  Arp = 0x0806,
  Bridged = 0x6558,
  Vlan = 0x8100,
  Ipv6 = 0x86dd,
  Mpls = 0x8847,
  MplsMulticast = 0x8848,
  ServiceVlan = 0x88a8,
  OldServiceVlan = 0x9100,
}

const enum At {
  Dst = 0,
  Src = 6,
  Type = 12,
  End = 14,
}

const enum Tag {
  Type = 2,
  End = 4,
}

const enum Snap {
  Start = 0xaaaa0300,
  Type = 6,
  End = 8,
}

/** In the first byte of a MAC. */
export const GROUP_BIT = 1;

export const ETHERNET: HeaderFormat = {
  name: 'Ethernet',
  show: ({mac, u16}) => ({source: mac(At.Src), destination: mac(At.Dst), type: hex(u16(At.Type), 4)}),
};

export const VLAN: HeaderFormat = {name: 'VLAN', show: ({u8, u16}) => ({id: u16(0) & 0xfff, priority: u8(0) >> 5})};

export function decodeEthernet(frame: Frame, at: number): void {
  if (at + At.End > frame.end) return;
  const {view} = frame;
  frame.note(ETHERNET, at);
  if (frame.depth === 0) {
    frame.set(Col.DstMac, view.getInt32(at + At.Dst + 2));
    frame.set(Col.SrcMac, view.getInt32(at + At.Src + 2));
    if (view.getUint8(at + At.Dst) & GROUP_BIT) frame.flag(Flag.ToGroup);
  }
  decodeEtherType(frame, at + At.End, view.getUint16(at + At.Type));
}

export function decodeEtherType(frame: Frame, start: number, firstType: number): void {
  const {view} = frame;
  let at = start;
  let type = firstType;
  for (; isTag(type) && at + Tag.End <= frame.end; at += Tag.End) {
    frame.note(VLAN, at);
    type = view.getUint16(at + Tag.Type);
  }
  if (type <= EtherType.LongestLength && at + Snap.End <= frame.end && view.getUint32(at) === Snap.Start) {
    type = view.getUint16(at + Snap.Type);
    at += Snap.End;
  }
  if (type === EtherType.Ipv4) decodeIpv4(frame, at);
  else if (type === EtherType.Ipv6) decodeIpv6(frame, at);
  else if (type === EtherType.Arp) decodeArp(frame, at);
  else if (type === EtherType.Mpls || type === EtherType.MplsMulticast) decodeMpls(frame, at);
}

/** What a tunnel carries: a whole Ethernet frame, or what would follow the header of one. */
export function decodeCarried(frame: Frame, at: number, type: number): void {
  if (type === EtherType.Bridged) decodeEthernet(frame, at);
  else decodeEtherType(frame, at, type);
}

export function looksLikeEthernet(frame: Frame, at: number): boolean {
  if (at + At.End > frame.end) return false;
  const type = frame.view.getUint16(at + At.Type);
  return type === EtherType.Ipv4 || type === EtherType.Ipv6 || type === EtherType.Arp || isTag(type);
}

const isTag = (type: number): boolean =>
  type === EtherType.Vlan || type === EtherType.ServiceVlan || type === EtherType.OldServiceVlan;
