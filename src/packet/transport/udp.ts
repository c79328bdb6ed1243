// RFC 768.
import {hex} from '../fields.ts';
import type {Frame, Header} from '../frame.ts';
import {Col, Flag} from '../row.ts';
import {decodeUdpTunnel} from '../tunnel/tunnels.ts';
import {decodePorts, portFields} from './ports.ts';

const enum At {
  Length = 4,
  Checksum = 6,
  End = 8,
}

export const UDP: Header = {
  name: 'UDP',
  checksum: At.Checksum,
  fields: mark => [
    ...portFields(mark),
    ['length', mark.view.getUint16(mark.at + At.Length)],
    ['checksum', hex(mark.view.getUint16(mark.at + At.Checksum), 4)],
  ],
};

export function decodeUdp(frame: Frame, at: number): void {
  decodePorts(frame, at);
  if (at + At.End > frame.end) return;
  const {view} = frame;
  const length = view.getUint16(at + At.Length) || frame.wireEnd - at;
  if (length < At.End) return;
  if (at + length < frame.wireEnd) frame.narrow(at + length);
  frame.mark(UDP, at);

  const payload = udpPayloadStart(at);
  frame.payload(payload, length - At.End);
  if (payload + 2 > frame.end) return;
  frame.set(Col.Seq, view.getUint16(payload));
  frame.flag(Flag.HasSeq);
  const tunnel = frame.tunnelByPort[frame.get(Col.Ports) & 0xffff];
  if (tunnel !== 0) decodeUdpTunnel(frame, payload, tunnel);
}

export const udpPayloadStart = (at: number): number => at + At.End;
