// RFC 7348; draft-smith-vxlan-group-policy; draft-hasmit-otv, whose header differs only by its overlay ID.
import {type Frame, type HeaderFormat, hex} from '../frame.ts';
import {decodeEthernet} from '../link/ethernet.ts';
import {Col, Tunnel} from '../row.ts';

const enum At {
  Vni = 4,
  End = 8,
}

const enum Bit {
  GroupPolicy = 0x80,
  HasVni = 0x08,
}

const OTV_PORT = 8472;

const VXLAN: HeaderFormat = {name: 'VXLAN', show: ({u8, u24}) => ({vni: u24(At.Vni), flags: hex(u8(0), 2)})};

const OTV: HeaderFormat = {name: 'OTV', show: ({u24, u32}) => ({overlay: u32(0) & 0xffffff, instance: u24(At.Vni)})};

/** Linux runs VXLAN on OTV's port, and leaves the overlay ID at 0 unless a group policy takes its place. */
export const isOtv = (flags: number, overlay: number): boolean => overlay !== 0 && (flags & Bit.GroupPolicy) === 0;

export function decodeVxlan(frame: Frame, at: number): void {
  if (at + At.End > frame.end) return;
  const {view} = frame;
  const flags = view.getUint8(at);
  const otv = isOtv(flags, view.getInt32(at) & 0xffffff);
  // NAT can give any datagram a tunnel's port.
  if (otv ? flags & ~Bit.HasVni || (frame.get(Col.Ports) & 0xffff) !== OTV_PORT : !(flags & Bit.HasVni)) return;
  if (!frame.enter(otv ? Tunnel.Otv : Tunnel.Vxlan, view.getInt32(at + At.Vni) >>> 8)) return;
  frame.note(otv ? OTV : VXLAN, at);
  decodeEthernet(frame, at + At.End);
}
