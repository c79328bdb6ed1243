/**
 * A decoded frame is a row of 32-bit words in a typed array, so that the hot path makes no object per frame.
 * All but the Outer, Tunnel and Mac columns describe the innermost IP packet. A column that does not apply is 0.
 */
export const enum Col {
  /** A float64 in words 0 and 1: microseconds since 1970 on the node's own clock. */
  Time = 0,
  /** A float64 in words 2 and 3: where the frame's record starts in its file; in text, its line number. */
  Position = 2,
  /** An index into `Points`. */
  Point = 4,
  /** Wireshark's frame number. */
  Frame = 5,
  Flags = 6,
  /** A key of the `AddressBook`. In ARP, the sender's protocol address. */
  Src = 7,
  /** In ARP, the target's protocol address. */
  Dst = 8,
  /** Source port << 16 | destination port. An ICMP echo has its identifier in both halves. */
  Ports = 9,
  /** The IP protocol after any extension headers, or Proto.Arp. */
  Proto = 10,
  Ttl = 11,
  /** TCP flags; ICMP type << 8 | code; the ARP operation; the type of the first SCTP chunk. */
  Kind = 12,
  /** The IPv4 ID, the ID of an IPv6 fragment, or else the IPv6 flow label. */
  Id = 13,
  /** Bytes of the IP packet, header included, however few were captured. */
  Length = 14,
  /** Bytes after the transport header. For UDP by its own header, so a first fragment has those of the whole datagram. */
  Payload = 15,
  /**
   * TCP: the sequence number. UDP: the first two payload bytes, which in DNS are the ID. ICMP echo: the sequence number.
   * SCTP: the verification tag. "Fragmentation needed" and "too big": the MTU. Neighbour solicitation and advertisement:
   * the target's address key. A later fragment: its offset in bytes.
   */
  Seq = 16,
  /** TCP: the acknowledgement number. All else but ICMP errors: a hash of the first 16 payload bytes, or of all if fewer. */
  Ack = 17,
  /** TCP, with HasTimestamps: the sender's timestamp. SCTP, without that flag: the TSN of the first DATA chunk. */
  TsVal = 18,
  TsEcr = 19,
  /** The outermost tunnel: its `Tunnel` | VNI or key << 8. */
  Tunnel = 20,
  OuterSrc = 21,
  OuterDst = 22,
  OuterPorts = 23,
  /** The last four bytes of the outermost link header's source address. In an ARP reply outside any tunnel, of the MAC that it claims. */
  SrcMac = 24,
  /** The last four bytes of its destination address. Cooked headers have none. */
  DstMac = 25,
  /** What the payload starts with, as `application/message.ts` packs it. SCTP: how many DATA chunks were captured. */
  Message = 26,
  /** A TCP segment without payload has this in its place: the bytes in its first SACK block, or 0. */
  SackSize = Message,
  /**
   * With HasSack. TCP: where the first selectively acknowledged block starts, counted as Ack is.
   * SCTP: the cumulative TSN of a SACK chunk, plus 1.
   */
  Sack = 27,
  /** `copyRow` has a line for each two. */
  Stride = 28,
}

export const enum Flag {
  /** Without this the frame is neither IP nor ARP, and only Time, Position, Point and Frame are set. */
  Decoded = 1,
  Ipv6 = 1 << 1,
  DontFragment = 1 << 2,
  FirstFragment = 1 << 3,
  LaterFragment = 1 << 4,
  /** The tunnel packet around this one is the first of several fragments. */
  OuterFragment = 1 << 5,
  /** An ICMP error whose next row, flagged Quote, is the packet that it quotes. The two are never in separate batches. */
  Quoting = 1 << 6,
  /**
   * No frame of its own. Its Time, Position, Point and Frame are the error's.
   * Text without -v gives only Src and Dst, and for "port unreachable" Proto and the destination port, without HasPorts.
   */
  Quote = 1 << 7,

  // The direction, where the capture records it.
  In = 1 << 8,
  Out = 1 << 9,
  /** Set beside In: addressed to a MAC that is not this device's. */
  OtherHost = 1 << 10,

  // What is known: a short snap length and tcpdump's text each leave things out.
  HasTime = 1 << 11,
  HasTtl = 1 << 12,
  HasId = 1 << 13,
  HasLength = 1 << 14,
  HasPayload = 1 << 15,
  HasPorts = 1 << 16,
  HasKind = 1 << 17,
  /** For TCP: the absolute number. Text that has only a relative one sets RelativeSeq instead. */
  HasSeq = 1 << 18,
  HasAck = 1 << 19,
  HasTimestamps = 1 << 20,
  /** Seq and Ack, where neither 0 nor flagged as absolute, count from a start that is the same only within this capture and these ports. */
  RelativeSeq = 1 << 21,

  /** The outermost link header sends it to a broadcast or multicast address. */
  ToGroup = 1 << 22,
  /**
   * A rule logged or traced it, inside the node. With In, this is how it arrived. Without, it is on its way through: it
   * may yet be translated or dropped, and has not left by its point's interface.
   */
  Logged = 1 << 23,
  /** Set beside HasPorts: that port is hidden, and its half of Ports only tells one exchange from another. */
  NoSrcPort = 1 << 24,
  NoDstPort = 1 << 25,
  /** Set beside Logged: the rule may come after NAT was done or undone, so these need not be the addresses it arrived with. */
  Midway = 1 << 26,
  /** The snap length cut its transport header, and other sightings of the packet have filled in what they could. */
  Cut = 1 << 27,
  HasSack = 1 << 28,
  /** TCP: it advertises a window of 0, as most resets do too. */
  ShutWindow = 1 << 29,
  /** On a packet's first sighting: offload has given another one a payload of another size. */
  Resized = 1 << 30,
}

export const enum Tunnel {
  None,
  Vxlan,
  VxlanGpe,
  Otv,
  Geneve,
  Ipip,
  Gre,
  Erspan,
  Nsh,
}

export const TUNNEL_NAMES = ['', 'vxlan', 'vxlan-gpe', 'otv', 'geneve', 'ipip', 'gre', 'erspan', 'nsh'] as const;

/** Rows, with a float64 view for Time and Position: those of the row at word `at` are `floats[(at + column) >> 1]`. */
export class Rows {
  readonly words: Int32Array;
  readonly floats: Float64Array;
  readonly pairs: BigInt64Array;

  constructor(capacity: number) {
    this.words = new Int32Array(capacity * Col.Stride);
    this.floats = new Float64Array(this.words.buffer);
    this.pairs = new BigInt64Array(this.words.buffer);
  }
}

/** Two words at a time. In a loop, V8 would check both arrays anew for each pair. */
export function copyRow({pairs: from}: Rows, at: number, {pairs: to}: Rows, into: number): void {
  const a = at >> 1;
  const b = into >> 1;
  to[b] = from[a];
  to[b + 1] = from[a + 1];
  to[b + 2] = from[a + 2];
  to[b + 3] = from[a + 3];
  to[b + 4] = from[a + 4];
  to[b + 5] = from[a + 5];
  to[b + 6] = from[a + 6];
  to[b + 7] = from[a + 7];
  to[b + 8] = from[a + 8];
  to[b + 9] = from[a + 9];
  to[b + 10] = from[a + 10];
  to[b + 11] = from[a + 11];
  to[b + 12] = from[a + 12];
  to[b + 13] = from[a + 13];
}
