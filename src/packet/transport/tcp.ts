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
/** Two no-operations and then the timestamps, as nearly every segment has them (RFC 7323, appendix A). */
const PADDED_TIMESTAMPS = 0x0101080a;
const USUAL_END = At.End + 2 + TIMESTAMPS.size;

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
  const {view, end, words, row} = frame;
  decodePorts(frame, at);
  // An ICMP error may quote no more than the ports and the sequence number.
  if (at + At.Ack > end) return;
  words[row + Col.Seq] = view.getInt32(at + At.Seq);
  words[row + Col.Flags] |= Flag.HasSeq;
  if (at + At.Window > end) return;
  words[row + Col.Ack] = view.getInt32(at + At.Ack);
  words[row + Col.Kind] = view.getUint8(at + At.Flags);
  words[row + Col.Flags] |= Flag.HasAck | Flag.HasKind;
  const payload = tcpPayloadStart(view, at);
  if (payload < at + At.End || payload > frame.wireEnd) return;
  words[row + Col.Payload] = frame.wireEnd - payload;
  words[row + Col.Flags] |= Flag.HasPayload;
  if (at + At.End > end) return;
  frame.note(TCP, at);
  if (view.getUint16(at + At.Window) === 0) frame.flag(Flag.ShutWindow);
  if (payload < end) frame.set(Col.Message, segmentAt(frame, payload));

  const isUsual = at + USUAL_END <= Math.min(end, payload) && view.getInt32(at + At.End) === PADDED_TIMESTAMPS;
  const timestamps = isUsual ? at + At.End + 2 + At.Value : findOption(view, at, end, TIMESTAMPS);
  if (timestamps !== 0) {
    words[row + Col.TsVal] = view.getInt32(timestamps);
    words[row + Col.TsEcr] = view.getInt32(timestamps + 4);
    words[row + Col.Flags] |= Flag.HasTimestamps;
  }
  const room = payload - at - At.End - (timestamps === 0 ? 0 : TIMESTAMPS.size);
  const sack = room < SACK.size ? 0 : findOption(view, at, end, SACK);
  if (sack === 0) return;
  frame.know(Col.Sack, view.getInt32(sack), Flag.HasSack);
  if (payload === frame.wireEnd) frame.set(Col.SackSize, view.getInt32(sack + 4) - view.getInt32(sack));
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
