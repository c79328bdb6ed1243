// RFC 792 and RFC 1191; RFC 4443 and RFC 4861 for IPv6.
import {icmpError, isEchoReply, isEchoRequest} from '../../base/icmp.ts';
import {Icmp6Type, Proto} from '../../base/protocols.ts';
import {type Frame, type HeaderFormat, type HeaderReader, type HeaderValues, hex} from '../frame.ts';
import {decodeIp} from '../network/ip.ts';
import {Col, Flag} from '../row.ts';

const enum At {
  Code = 1,
  Checksum = 2,
  Id = 4,
  Seq = 6,
  End = 8,
  TargetEnd = 24,
}

function roleOf(protocol: number, kind: number): 'echo' | 'error' | 'too big' | 'neighbour' | 'other' {
  if (isEchoRequest(protocol, kind) || isEchoReply(protocol, kind)) return 'echo';
  const type = kind >> 8;
  if (protocol === Proto.Icmp6 && type > Icmp6Type.ParameterProblem)
    return type === Icmp6Type.NeighbourSolicitation || type === Icmp6Type.NeighbourAdvertisement
      ? 'neighbour'
      : 'other';
  const error = icmpError(protocol, kind);
  return error === 'too-big' ? 'too big' : error ? 'error' : 'other';
}

export const ICMP: HeaderFormat = {name: 'ICMP', checksum: At.Checksum, show: header => showIcmp(header, Proto.Icmp)};
const ICMP6: HeaderFormat = {name: 'ICMPv6', checksum: At.Checksum, show: header => showIcmp(header, Proto.Icmp6)};

function showIcmp({view, at, end, u8, u16, ipv6}: HeaderReader, protocol: number): HeaderValues {
  const role = roleOf(protocol, u16(0));
  return {
    type: u8(0),
    code: u8(At.Code),
    checksum: hex(u16(At.Checksum), 4),
    ...(role === 'echo' && {id: u16(At.Id), seq: u16(At.Seq)}),
    mtu: role === 'too big' && mtuAt(view, at, protocol),
    target: role === 'neighbour' && at + At.TargetEnd <= end && ipv6(At.End),
  };
}

/** The MTU stands where an echo has its identifier and sequence number; in IPv4, only the latter. */
const mtuAt = (view: DataView, at: number, protocol: number): number =>
  protocol === Proto.Icmp6 ? view.getInt32(at + At.Id) : view.getUint16(at + At.Seq);

/** Whether a message of that type and code quotes a packet. */
export const isIcmpError = (protocol: number, kind: number): boolean =>
  ['error', 'too big'].includes(roleOf(protocol, kind));

export function decodeIcmp(frame: Frame, at: number, protocol: number): void {
  if (at + At.Checksum > frame.end) return;
  const {view} = frame;
  const kind = view.getUint16(at);
  frame.know(Col.Kind, kind, Flag.HasKind);
  if (at + At.End > frame.end) return;
  frame.note(protocol === Proto.Icmp6 ? ICMP6 : ICMP, at);

  const role = roleOf(protocol, kind);
  const body = at + At.End;
  if (role === 'echo') {
    frame.set(Col.Ports, view.getUint16(at + At.Id) * 0x10001);
    frame.know(Col.Seq, view.getUint16(at + At.Seq), Flag.HasPorts | Flag.HasSeq);
  } else if (role === 'too big') frame.know(Col.Seq, mtuAt(view, at, protocol), Flag.HasSeq);
  else if (role === 'neighbour' && at + At.TargetEnd <= frame.end)
    frame.know(Col.Seq, frame.addresses.ipv6(view, body), Flag.HasSeq);
  if (role === 'error' || role === 'too big') decodeQuote(frame, body);
  else frame.payload(body, frame.wireEnd - body);
}

function decodeQuote(frame: Frame, at: number): void {
  frame.know(Col.Payload, frame.wireEnd - at, Flag.HasPayload);
  frame.quote(() => decodeIp(frame, at));
}
