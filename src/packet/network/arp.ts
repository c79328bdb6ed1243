// RFC 826, for IPv4 over Ethernet.
import {Proto} from '../../base/protocols.ts';
import type {Frame, HeaderFormat} from '../frame.ts';
import {Col, Flag} from '../row.ts';

const enum At {
  ProtocolAndSizes = 2,
  Operation = 6,
  SenderMac = 8,
  Sender = 14,
  TargetMac = 18,
  Target = 24,
  End = 28,
}

export const enum ArpOperation {
  Request = 1,
  Reply = 2,
}

const IPV4_OVER_ETHERNET = 0x0800_06_04;

export const ARP: HeaderFormat = {
  name: 'ARP',
  show: ({u16, ipv4, mac}) => ({
    operation: ['request', 'reply'][u16(At.Operation) - 1] ?? u16(At.Operation),
    sender: ipv4(At.Sender),
    'sender MAC': mac(At.SenderMac),
    target: ipv4(At.Target),
    'target MAC': mac(At.TargetMac),
  }),
};

export function decodeArp(frame: Frame, at: number): void {
  const {view, addresses} = frame;
  if (at + At.End > frame.end || view.getUint32(at + At.ProtocolAndSizes) !== IPV4_OVER_ETHERNET) return;
  if (!frame.claim(at + At.End)) return;
  frame.note(ARP, at);
  frame.flag(Flag.Decoded | Flag.HasKind);
  frame.set(Col.Proto, Proto.Arp);
  frame.set(Col.Kind, view.getUint16(at + At.Operation));
  frame.set(Col.Src, addresses.ipv4(view.getInt32(at + At.Sender)));
  frame.set(Col.Dst, addresses.ipv4(view.getInt32(at + At.Target)));
  if (frame.depth === 0 && frame.get(Col.Kind) === ArpOperation.Reply)
    frame.set(Col.SrcMac, view.getInt32(at + At.SenderMac + 2));
}
