// RFC 9293; RFC 7323 for window scale and timestamps.
import {bitNames, hex} from '../fields.ts';
import type {Field, Frame, Header, Mark} from '../frame.ts';
import {Col, Flag} from '../row.ts';
import {decodePorts, portFields} from './ports.ts';

const enum At {
  Seq = 4,
  Ack = 8,
  Offset = 12,
  Flags = 13,
  Window = 14,
  Checksum = 16,
  End = 20,
  /** Within an option. */
  Value = 2,
}

const enum Option {
  Last = 0,
  Nop = 1,
  Mss = 2,
  WindowScale = 3,
  SackPermitted = 4,
  Timestamps = 8,
}

const enum Size {
  Mss = 4,
  WindowScale = 3,
  SackPermitted = 2,
  Timestamps = 10,
}

const FLAG_NAMES = ['FIN', 'SYN', 'RST', 'PSH', 'ACK', 'URG', 'ECE', 'CWR'];

export const TCP: Header = {
  name: 'TCP',
  checksum: At.Checksum,
  fields(mark) {
    const {view, at} = mark;
    return [
      ...portFields(mark),
      ['flags', bitNames(view.getUint8(at + At.Flags), FLAG_NAMES)],
      ['seq', view.getUint32(at + At.Seq)],
      ['ack', view.getUint32(at + At.Ack)],
      ['window', view.getUint16(at + At.Window)],
      ['checksum', hex(view.getUint16(at + At.Checksum), 4)],
      ...optionFields(mark),
      ['payload', Math.max(0, mark.wireEnd - tcpPayloadStart(view, at))],
    ];
  },
};

function optionFields({view, at, end}: Mark): Field[] {
  const fields: Field[] = [];
  const show = (kind: Option, size: Size, name: string, read: (value: number) => Field[1]): void => {
    const value = findOption(view, at, end, kind, size);
    if (value !== 0) fields.push([name, read(value)]);
  };
  show(Option.Mss, Size.Mss, 'mss', value => view.getUint16(value));
  show(Option.WindowScale, Size.WindowScale, 'window scale', value => view.getUint8(value));
  show(Option.SackPermitted, Size.SackPermitted, 'sack', () => 'permitted');
  show(Option.Timestamps, Size.Timestamps, 'timestamp', value => view.getUint32(value));
  show(Option.Timestamps, Size.Timestamps, 'timestamp echo', value => view.getUint32(value + 4));
  return fields;
}

export function decodeTcp(frame: Frame, at: number): void {
  const {view, end} = frame;
  decodePorts(frame, at);
  // An ICMP error may quote no more than the ports and the sequence number.
  if (at + At.Ack > end) return;
  frame.set(Col.Seq, view.getInt32(at + At.Seq));
  frame.flag(Flag.HasSeq);
  if (at + At.Window > end) return;
  frame.set(Col.Ack, view.getInt32(at + At.Ack));
  frame.set(Col.Kind, view.getUint8(at + At.Flags));
  frame.flag(Flag.HasAck | Flag.HasKind);

  const payload = tcpPayloadStart(view, at);
  if (payload < at + At.End || payload > frame.wireEnd) return;
  frame.set(Col.Payload, frame.wireEnd - payload);
  frame.flag(Flag.HasPayload);
  if (at + At.End > end) return;
  frame.mark(TCP, at);

  const timestamps = findOption(view, at, end, Option.Timestamps, Size.Timestamps);
  if (timestamps === 0) return;
  frame.set(Col.TsVal, view.getInt32(timestamps));
  frame.set(Col.TsEcr, view.getInt32(timestamps + 4));
  frame.flag(Flag.HasTimestamps);
}

export const tcpPayloadStart = (view: DataView, at: number): number => at + (view.getUint8(at + At.Offset) >> 4) * 4;

/** Where the option's value is; 0 if the header has no such option or it was not captured. */
function findOption(view: DataView, header: number, captured: number, wanted: Option, size: Size): number {
  const end = Math.min(captured, tcpPayloadStart(view, header));
  for (let at = header + At.End; at + size <= end; ) {
    const kind = view.getUint8(at);
    if (kind === Option.Nop) at++;
    else {
      const length = view.getUint8(at + 1);
      if (kind === Option.Last || length < At.Value) break;
      if (kind === wanted && length === size) return at + At.Value;
      at += length;
    }
  }
  return 0;
}
