// TCP, UDP and SCTP all begin with the two ports.
import type {Frame, HeaderReader, HeaderValues} from '../frame.ts';
import {Col, Flag} from '../row.ts';

const enum At {
  Src = 0,
  Dst = 2,
  End = 4,
}

export const showPorts = (u16: HeaderReader['u16']): HeaderValues => ({
  'source port': u16(At.Src),
  'destination port': u16(At.Dst),
});

export function decodePorts(frame: Frame, at: number): void {
  if (at + At.End <= frame.end) frame.know(Col.Ports, frame.view.getInt32(at), Flag.HasPorts);
}
