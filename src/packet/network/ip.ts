// What IPv4 and IPv6 share.
import {Proto} from '../../base/protocols.ts';
import type {Frame} from '../frame.ts';
import {Col, Flag, Tunnel} from '../row.ts';
import {decodeIcmp} from '../transport/icmp.ts';
import {decodeSctp} from '../transport/sctp.ts';
import {decodeTcp} from '../transport/tcp.ts';
import {decodeUdp} from '../transport/udp.ts';
import {decodeGre} from '../tunnel/gre.ts';
import {decodeIpv4} from './ipv4.ts';
import {decodeIpv6} from './ipv6.ts';

export function decodeIp(frame: Frame, at: number): void {
  if (at >= frame.end) return;
  if (frame.view.getUint8(at) >> 4 === 6) decodeIpv6(frame, at);
  else decodeIpv4(frame, at);
}

/** `offset` is the fragment's, in bytes. */
export function decodeIpPayload(frame: Frame, at: number, protocol: number, offset: number): void {
  // Protocol 255 is reserved, and in a row it means ARP.
  frame.set(Col.Proto, protocol === Proto.Arp ? 0 : protocol);
  if (offset !== 0) {
    frame.know(Col.Seq, offset, Flag.LaterFragment | Flag.HasSeq);
    frame.payload(at, frame.wireEnd - at);
  } else if (protocol === Proto.Tcp) decodeTcp(frame, at);
  else if (protocol === Proto.Udp) decodeUdp(frame, at);
  else if (protocol === Proto.Icmp || protocol === Proto.Icmp6) decodeIcmp(frame, at, protocol);
  else if (protocol === Proto.Sctp) decodeSctp(frame, at);
  else {
    frame.payload(at, frame.wireEnd - at);
    if (protocol === Proto.Gre) decodeGre(frame, at);
    // RFC 2003, RFC 2473 and RFC 4213: either IP version directly inside either.
    else if ((protocol === Proto.Ipip || protocol === Proto.Ipv6) && frame.enter(Tunnel.Ipip, 0)) decodeIp(frame, at);
  }
}

/** Whether a packet that ends there leaves no more of the frame than padding could be. */
export const fillsFrame = (frame: Frame, end: number): boolean => end <= frame.wireEnd && frame.wireEnd - end < 32;
