// RFC 768.
import {dnsAt} from '../application/message.ts';
import {type Frame, type HeaderFormat, hex} from '../frame.ts';
import {Col, Flag} from '../row.ts';
import {UDP_TUNNELS} from '../tunnel/tunnels.ts';
import {decodePorts, showPorts} from './ports.ts';

const enum At {
  Length = 4,
  Checksum = 6,
  End = 8,
}

export const UDP: HeaderFormat = {
  name: 'UDP',
  checksum: At.Checksum,
  show: ({u16}) => ({...showPorts(u16), length: u16(At.Length), checksum: hex(u16(At.Checksum), 4)}),
};

export function decodeUdp(frame: Frame, at: number): void {
  decodePorts(frame, at);
  if (at + At.End > frame.end) return;
  const {view} = frame;
  const length = view.getUint16(at + At.Length) || frame.wireEnd - at;
  if (length < At.End) return;
  if (at + length < frame.wireEnd) frame.narrow(at + length);
  frame.note(UDP, at);

  const payload = udpPayloadStart(at);
  frame.payload(payload, length - At.End);
  if (payload + 2 > frame.end) return;
  frame.know(Col.Seq, view.getUint16(payload), Flag.HasSeq);
  const tunnel = frame.tunnelByPort[frame.get(Col.Ports) & 0xffff];
  if (tunnel !== 0) UDP_TUNNELS[tunnel](frame, payload);
  else frame.set(Col.Message, dnsAt(frame, payload));
}

export const udpPayloadStart = (at: number): number => at + At.End;
