export const TCP = 6;
export const UDP = 17;

const DONT_FRAGMENT = 0x4000;
const NOP_NOP_TIMESTAMPS = 0x0101080a;

function sum(bytes, from, to, start = 0) {
  let total = start;
  for (let at = from; at < to; at += 2) total += (bytes[at] << 8) | bytes[at + 1];
  return total;
}

const checksum = total => 0xffff - (total % 0xffff);

const transportBytes = protocol => (protocol === TCP ? 32 : 8);

/**
 * Writes an IP packet's headers and the four bytes of `tag` at `at`, and returns the packet's length. The rest of the
 * payload is taken to be zero. An end is a port and an address of 4 or 16 bytes.
 */
export function writePacket(bytes, at, packet, src, dst, ttl) {
  const {protocol, size} = packet;
  const width = src.address.length;
  const carried = transportBytes(protocol) + size;
  const start = at + (width === 4 ? 20 : 40);
  bytes.fill(0, at, start + transportBytes(protocol) + 4);
  bytes.set(src.address, start - 2 * width);
  bytes.set(dst.address, start - width);
  if (width === 4) {
    bytes.writeUInt32BE(0x45000000 + 20 + carried, at);
    bytes.writeUInt16BE(packet.id & 0xffff, at + 4);
    bytes.writeUInt16BE(DONT_FRAGMENT, at + 6);
    bytes.writeUInt16BE((ttl << 8) | protocol, at + 8);
    bytes.writeUInt16BE(checksum(sum(bytes, at, start)), at + 10);
  } else {
    bytes.writeUInt32BE(0x60000000 + packet.flowHash, at);
    bytes.writeUInt32BE(carried * 0x10000 + (protocol << 8) + ttl, at + 4);
  }
  bytes.writeUInt16BE(src.port, start);
  bytes.writeUInt16BE(dst.port, start + 2);
  if (protocol === TCP) {
    bytes.writeUInt32BE(packet.seq >>> 0, start + 4);
    bytes.writeUInt32BE(packet.ack >>> 0, start + 8);
    bytes.writeUInt32BE(0x8000fa00 + (packet.flags << 16), start + 12);
    bytes.writeUInt32BE(NOP_NOP_TIMESTAMPS, start + 20);
    bytes.writeUInt32BE(packet.timestamp >>> 0, start + 24);
  } else bytes.writeUInt16BE(carried, start + 4);
  const payload = start + transportBytes(protocol);
  if (size > 0) bytes.writeUInt32BE(packet.tag >>> 0, payload);
  const total = sum(bytes, start - 2 * width, payload + 4, protocol + carried);
  bytes.writeUInt16BE(checksum(total), start + (protocol === TCP ? 16 : 6));
  return payload + size - at;
}

export const VXLAN_BYTES = 36;

/** Writes the IPv4, UDP and VXLAN headers for an inner frame of `length` bytes. The UDP checksum is left out. */
export function writeVxlan(bytes, at, {id, flowHash}, src, dst, length) {
  bytes.fill(0, at, at + VXLAN_BYTES);
  bytes.writeUInt32BE(0x45000000 + VXLAN_BYTES + length, at);
  bytes.writeUInt16BE((id * 3) & 0xffff, at + 4);
  bytes.writeUInt16BE((64 << 8) | UDP, at + 8);
  bytes.set(src, at + 12);
  bytes.set(dst, at + 16);
  bytes.writeUInt16BE(checksum(sum(bytes, at, at + 20)), at + 10);
  bytes.writeUInt16BE(0x8000 | flowHash, at + 20);
  bytes.writeUInt16BE(8472, at + 22);
  bytes.writeUInt16BE(16 + length, at + 24);
  bytes.writeUInt32BE(0x08000000, at + 28);
  bytes.writeUInt32BE(1 << 8, at + 32);
}
