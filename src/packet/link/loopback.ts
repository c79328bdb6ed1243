// tcpdump.org/linktypes: LINKTYPE_NULL and LINKTYPE_LOOP.
import type {Frame, Header} from '../frame.ts';
import {decodeIp} from '../network/ip.ts';

const enum At {
  End = 4,
}

const LOOPBACK: Header = {
  name: 'Loopback',
  fields: ({view, at}) => [['family', Math.min(view.getUint32(at), view.getUint32(at, true))]],
};

/** The family's number and byte order differ from system to system, so the IP version decides. */
export function decodeLoopback(frame: Frame, at: number): void {
  if (at + At.End > frame.end) return;
  frame.mark(LOOPBACK, at);
  decodeIp(frame, at + At.End);
}
