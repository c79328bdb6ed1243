// tcpdump.org/linktypes: LINKTYPE_LINUX_SLL and LINKTYPE_LINUX_SLL2.
import {type Decode, type Frame, type HeaderFormat, type HeaderReader, type HeaderValues, hex} from '../frame.ts';
import {Col, Flag} from '../row.ts';
import {decodeEtherType} from './ethernet.ts';

const V1 = {packetType: 1, addressLength: 5, address: 6, protocol: 14, end: 16};
const V2 = {packetType: 10, addressLength: 11, address: 12, protocol: 0, end: 20};
const INDEX_IN_V2 = 4;
const MAC_SIZE = 6;

type Offsets = typeof V1;

/** By the kernel's PACKET_ number. */
const PACKET_TYPES = ['to this host', 'broadcast', 'multicast', 'to another host', 'outgoing'];
const DIRECTIONS = [Flag.In, Flag.In | Flag.ToGroup, Flag.In | Flag.ToGroup, Flag.In | Flag.OtherHost, Flag.Out];

export const COOKED_V1: HeaderFormat = {name: 'Linux cooked v1', show: header => showCooked(header, V1)};

export const COOKED_V2: HeaderFormat = {
  name: 'Linux cooked v2',
  show: header => ({'interface index': header.u32(INDEX_IN_V2), ...showCooked(header, V2)}),
};

const showCooked = ({u8, u16, mac}: HeaderReader, offsets: Offsets): HeaderValues => ({
  direction: PACKET_TYPES[u8(offsets.packetType)] ?? u8(offsets.packetType),
  source: u8(offsets.addressLength) === MAC_SIZE ? mac(offsets.address) : undefined,
  type: hex(u16(offsets.protocol), 4),
});

export const decodeCookedV1: Decode = (frame, at) => decodeCooked(frame, at, V1);
export const decodeCookedV2: Decode = (frame, at) => decodeCooked(frame, at, V2);

function decodeCooked(frame: Frame, at: number, offsets: Offsets): void {
  if (at + offsets.end > frame.end) return;
  const {view} = frame;
  frame.note(offsets === V1 ? COOKED_V1 : COOKED_V2, at);
  if (offsets === V2) frame.interfaceIndex = view.getInt32(at + INDEX_IN_V2);
  frame.flag(DIRECTIONS[view.getUint8(at + offsets.packetType)] ?? 0);
  if (view.getUint8(at + offsets.addressLength) === MAC_SIZE)
    frame.set(Col.SrcMac, view.getInt32(at + offsets.address + 2));
  decodeEtherType(frame, at + offsets.end, view.getUint16(at + offsets.protocol));
}
