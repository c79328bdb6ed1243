// draft-ietf-nvo3-vxlan-gpe.
import type {Frame, HeaderFormat} from '../frame.ts';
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

const NEXT_ETHERNET = 3;
const NEXT_NSH = 4;
/** By the next protocol's number. */
const CARRIED = [undefined, EtherType.Ipv4, EtherType.Ipv6, EtherType.Bridged, undefined, EtherType.Mpls];

const VXLAN_GPE: HeaderFormat = {
  name: 'VXLAN-GPE',
  show: ({u8, u24}) => ({vni: u24(At.Vni), 'next protocol': u8(At.Next)}),
};

export function decodeVxlanGpe(frame: Frame, at: number): void {
  const {view} = frame;
  if (at + At.End > frame.end || !(view.getUint8(at) & Bit.HasVni)) return;
  if (!frame.enter(Tunnel.VxlanGpe, view.getUint32(at + At.Vni) >>> 8)) return;
  frame.note(VXLAN_GPE, at);
  decodeNextProtocol(frame, at + At.End, view.getUint8(at) & Bit.HasNext ? view.getUint8(at + At.Next) : NEXT_ETHERNET);
}

/** NSH numbers its payloads in the same way. */
export function decodeNextProtocol(frame: Frame, at: number, next: number): void {
  if (next === NEXT_NSH) decodeNsh(frame, at);
  else if (CARRIED[next]) decodeCarried(frame, at, CARRIED[next]);
}
