// RFC 3032; RFC 4448 for Ethernet over MPLS.
import type {Frame, HeaderFormat} from '../frame.ts';
import {decodeIp} from '../network/ip.ts';
import {ipv4Fills} from '../network/ipv4.ts';
import {ipv6Fills} from '../network/ipv6.ts';
import {Tunnel} from '../row.ts';
import {decodeEthernet, looksLikeEthernet} from './ethernet.ts';

const enum At {
  Bottom = 2,
  Ttl = 3,
  End = 4,
}

const CONTROL_WORD = 4;

const MPLS: HeaderFormat = {name: 'MPLS', show: ({u8, u32}) => ({label: u32(0) >>> 12, ttl: u8(At.Ttl)})};

export function decodeMpls(frame: Frame, start: number): void {
  const {view} = frame;
  let at = start;
  for (let bottom = 0; bottom === 0; at += At.End) {
    if (at + At.End >= frame.end) return;
    frame.note(MPLS, at);
    bottom = view.getUint8(at + At.Bottom) & 1;
  }
  const ethernet = ethernetStart(frame, at);
  if (ethernet === undefined) decodeIp(frame, at);
  else if (frame.mayNest()) {
    if ((frame.tunnel & 0xff) === Tunnel.Gre && frame.depth === 1)
      frame.nameTunnel(Tunnel.Otv, view.getUint32(at - At.End) >>> 12);
    decodeEthernet(frame, ethernet);
  }
}

/** Nothing in a label says what follows it, and a MAC address can begin as an IP header does. */
function ethernetStart(frame: Frame, at: number): number | undefined {
  if (ipv4Fills(frame, at) || ipv6Fills(frame, at)) return undefined;
  if (looksLikeEthernet(frame, at)) return at;
  const mayBeControlWord = frame.view.getUint8(at) >> 4 === 0;
  return mayBeControlWord && looksLikeEthernet(frame, at + CONTROL_WORD) ? at + CONTROL_WORD : undefined;
}
