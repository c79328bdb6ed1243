// RFC 2003, RFC 2473 and RFC 4213: either IP version directly inside either.
import type {Frame} from '../frame.ts';
import {decodeIp} from '../network/ip.ts';
import {Tunnel} from '../row.ts';

export function decodeIpip(frame: Frame, at: number): void {
  if (frame.enter(Tunnel.Ipip, 0)) decodeIp(frame, at);
}
