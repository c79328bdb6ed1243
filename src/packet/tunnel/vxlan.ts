// RFC 7348; draft-smith-vxlan-group-policy; draft-hasmit-otv, whose header differs only by its overlay ID.
import {hex} from '../fields.ts';
import type {Frame, Header} from '../frame.ts';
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

const VXLAN: Header = {
  name: 'VXLAN',
  fields: ({view, at}) => [
    ['vni', view.getUint32(at + At.Vni) >>> 8],
    ['flags', hex(view.getUint8(at), 2)],
  ],
};

const OTV: Header = {
  name: 'OTV',
  fields: ({view, at}) => [
    ['overlay', view.getUint32(at) & 0xffffff],
    ['instance', view.getUint32(at + At.Vni) >>> 8],
  ],
};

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
  frame.mark(otv ? OTV : VXLAN, at);
  decodeEthernet(frame, at + At.End);
}
