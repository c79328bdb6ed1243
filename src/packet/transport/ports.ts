// TCP, UDP and SCTP all begin with the two ports.
import type {Field, Frame, Mark} from '../frame.ts';
import {Col, Flag} from '../row.ts';

const enum At {
  Src = 0,
  Dst = 2,
  End = 4,
}

export const portFields = ({view, at}: Mark): Field[] => [
  ['source port', view.getUint16(at + At.Src)],
  ['destination port', view.getUint16(at + At.Dst)],
];

export function decodePorts(frame: Frame, at: number): void {
  if (at + At.End > frame.end) return;
  frame.set(Col.Ports, frame.view.getInt32(at));
  frame.flag(Flag.HasPorts);
}
