// draft-ietf-nvo3-vxlan-gpe.
import type {HeaderFormat} from '../format.ts';
import type {Frame} from '../frame.ts';
import {decodeCarried, EtherType} from '../link/ethernet.ts';
import {Tunnel} from '../row.ts';
import {decodeNsh} from './nsh.ts';

const enum At {
  Next = 3,
  Vni = 4,
  End = 8,
}

const enum Bit {
  HasVni = 0x08,
  HasNext = 0x04,
}

const enum Next {
  Ipv4 = 1,
  Ipv6 = 2,
  Ethernet = 3,
  Nsh = 4,
  Mpls = 5,
}

const VXLAN_GPE: HeaderFormat = {
  name: 'VXLAN-GPE',
  show: ({u8, u24}) => ({vni: u24(At.Vni), 'next protocol': u8(At.Next)}),
};

export function decodeVxlanGpe(frame: Frame, at: number): void {
  const {view} = frame;
  if (at + At.End > frame.end || !(view.getUint8(at) & Bit.HasVni)) return;
  if (!frame.enter(Tunnel.VxlanGpe, view.getUint32(at + At.Vni) >>> 8)) return;
  frame.note(VXLAN_GPE, at);
  decodeNextProtocol(frame, at + At.End, view.getUint8(at) & Bit.HasNext ? view.getUint8(at + At.Next) : Next.Ethernet);
}

/** NSH numbers its payloads in the same way. */
export function decodeNextProtocol(frame: Frame, at: number, next: number): void {
  if (next === Next.Nsh) decodeNsh(frame, at);
  else if (next === Next.Ipv4) decodeCarried(frame, at, EtherType.Ipv4);
  else if (next === Next.Ipv6) decodeCarried(frame, at, EtherType.Ipv6);
  else if (next === Next.Ethernet) decodeCarried(frame, at, EtherType.Bridged);
  else if (next === Next.Mpls) decodeCarried(frame, at, EtherType.Mpls);
}
