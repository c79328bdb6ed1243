// RFC 9293; RFC 7323 for window scale and timestamps; RFC 2018 for selective acknowledgements.

import {segmentAt} from '../application/message.ts';
import {bitNames, type Frame, type HeaderFormat, hex} from '../frame.ts';
import {Col, Flag} from '../row.ts';
import {decodePorts, showPorts} from './ports.ts';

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

const END_OF_OPTIONS = 0;
const NO_OPERATION = 1;
const MSS = {kind: 2, size: 4};
const WINDOW_SCALE = {kind: 3, size: 3};
const SACK_PERMITTED = {kind: 4, size: 2};
/** With one block; it may have more. */
const SACK = {kind: 5, size: 10};
const TIMESTAMPS = {kind: 8, size: 10};

type Option = typeof MSS;

/** By bit, lowest first. */
export const TCP_FLAG_NAMES = ['FIN', 'SYN', 'RST', 'PSH', 'ACK', 'URG', 'ECE', 'CWR'];

export const TCP: HeaderFormat = {
  name: 'TCP',
  checksum: At.Checksum,
  show({view, at, end, wireSize, u8, u16, u32}) {
    const option = (wanted: Option, read: (offset: number) => string | number) => {
      const value = findOption(view, at, end, wanted);
      return value === 0 ? undefined : read(value - at);
    };
    return {
      ...showPorts(u16),
      flags: bitNames(u8(At.Flags), TCP_FLAG_NAMES),
      seq: u32(At.Seq),
      ack: u32(At.Ack),
      window: u16(At.Window),
      checksum: hex(u16(At.Checksum), 4),
      mss: option(MSS, u16),
      'window scale': option(WINDOW_SCALE, u8),
      sack: option(SACK_PERMITTED, () => 'permitted'),
      'sack from': option(SACK, u32),
      timestamp: option(TIMESTAMPS, u32),
      'timestamp echo': option(TIMESTAMPS, offset => u32(offset + 4)),
      payload: Math.max(0, at + wireSize - tcpPayloadStart(view, at)),
    };
  },
};

export function decodeTcp(frame: Frame, at: number): void {
  const {view, end} = frame;
  decodePorts(frame, at);
  // An ICMP error may quote no more than the ports and the sequence number.
  if (at + At.Ack > end) return;
  frame.know(Col.Seq, view.getInt32(at + At.Seq), Flag.HasSeq);
  if (at + At.Window > end) return;
  frame.set(Col.Ack, view.getInt32(at + At.Ack));
  frame.know(Col.Kind, view.getUint8(at + At.Flags), Flag.HasAck | Flag.HasKind);

  const payload = tcpPayloadStart(view, at);
  if (payload < at + At.End || payload > frame.wireEnd) return;
  frame.know(Col.Payload, frame.wireEnd - payload, Flag.HasPayload);
  if (at + At.End > end) return;
  frame.note(TCP, at);
  if (view.getUint16(at + At.Window) === 0) frame.flag(Flag.ShutWindow);

  frame.set(Col.Message, segmentAt(frame, payload));

  let room = payload - at - At.End;
  const timestamps = findOption(view, at, end, TIMESTAMPS);
  if (timestamps !== 0) {
    frame.set(Col.TsVal, view.getInt32(timestamps));
    frame.know(Col.TsEcr, view.getInt32(timestamps + 4), Flag.HasTimestamps);
    room -= TIMESTAMPS.size;
  }
  const sack = room < SACK.size ? 0 : findOption(view, at, end, SACK);
  if (sack !== 0) frame.know(Col.Sack, view.getInt32(sack), Flag.HasSack);
}

export const tcpPayloadStart = (view: DataView, at: number): number => at + (view.getUint8(at + At.Offset) >> 4) * 4;

/** Where the option's value is; 0 if the header has no such option or it was not captured. */
function findOption(view: DataView, header: number, captured: number, wanted: Option): number {
  const end = Math.min(captured, tcpPayloadStart(view, header));
  for (let at = header + At.End; at + wanted.size <= end; ) {
    const kind = view.getUint8(at);
    if (kind === NO_OPERATION) at++;
    else {
      const length = view.getUint8(at + 1);
      if (kind === END_OF_OPTIONS || length < At.Value) break;
      if (kind === wanted.kind && (wanted === SACK ? length >= SACK.size : length === wanted.size))
        return at + At.Value;
      at += length;
    }
  }
  return 0;
}
