// tcpdump.org/linktypes: LINKTYPE_NULL and LINKTYPE_LOOP.
import type {Frame, HeaderFormat} from '../frame.ts';
import {decodeIp} from '../network/ip.ts';

const FAMILY_SIZE = 4;

const LOOPBACK: HeaderFormat = {
  name: 'Loopback',
  show: ({view, at}) => ({family: Math.min(view.getUint32(at), view.getUint32(at, true))}),
};

/** The family's number and byte order differ from system to system, so the IP version decides. */
export function decodeLoopback(frame: Frame, at: number): void {
  if (at + FAMILY_SIZE > frame.end) return;
  frame.note(LOOPBACK, at);
  decodeIp(frame, at + FAMILY_SIZE);
}
