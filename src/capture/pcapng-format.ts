// draft-ietf-opsawg-pcapng: what the reader and the writer share.
export const enum Block {
  Interface = 1,
  ObsoletePacket = 2,
  SimplePacket = 3,
  Statistics = 5,
  Packet = 6,
  Section = 0x0a0d0d0a,
}

export const enum Option {
  End = 0,
  Comment = 1,
  /** An interface's name, or a packet's flags. */
  NameOrFlags = 2,
  Resolution = 9,
  Filter = 11,
  TimeOffset = 14,
  InterfaceDrops = 5,
  SystemDrops = 7,
}

export const BYTE_ORDER_MAGIC = 0x1a2b3c4d;

export const padded = (length: number): number => (length + 3) & ~3;
