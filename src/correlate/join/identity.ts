import {mix} from '../../base/mix.ts';
import {Proto, TcpFlag} from '../../base/protocols.ts';
import {Col, Flag} from '../../packet/row.ts';
import {isCut} from './cut.ts';

// A packet is recognised by what NAT leaves alone. Checksums are never compared: offload and NAT both change them.

export const NO_KEY = 0;
export const FIRST_EPHEMERAL_PORT = 32768;

/** A hash that every sighting of one packet shares, or NO_KEY if the row holds too little, as text may. */
export function identityKey(words: Int32Array, at: number): number {
  const flags = words[at + Col.Flags];
  const protocol = words[at + Col.Proto];
  if (flags & Flag.LaterFragment) return flags & Flag.HasId ? mix(words[at + Col.Id], words[at + Col.Seq]) | 1 : NO_KEY;
  if (protocol === Proto.Tcp) {
    const kind = words[at + Col.Kind];
    // The length stays out, so that the first piece of a split segment finds the whole. Text omits a bare ACK's seq.
    if (words[at + Col.Payload] === 0 && kind & TcpFlag.Ack) {
      return flags & Flag.HasAck ? mix(mix(kind, 1), words[at + Col.Ack]) | 1 : NO_KEY;
    }
    return flags & Flag.HasSeq ? mix(2, words[at + Col.Seq]) | 1 : NO_KEY;
  }
  const size = mix(protocol, words[at + Col.Payload]);
  // IPv6 has its ID only in fragments, which conntrack joins and cuts anew.
  if (flags & Flag.Ipv6) return flags & Flag.HasSeq ? mix(size, words[at + Col.Seq]) | 1 : NO_KEY;
  return flags & Flag.HasId ? mix(size, words[at + Col.Id]) | 1 : NO_KEY;
}

/** What even the barest line of text shares with every other sighting of its packet. */
export const looseKey = (words: Int32Array, at: number): number =>
  mix(mix(3, words[at + Col.Proto]), words[at + Col.Payload]) | 1;

const ENDS = [Col.Src, Col.Dst, Col.Ports];

/** A hidden port beside a known one would look like NAT. */
const NEVER_CHANGING = Flag.Ipv6 | Flag.LaterFragment | Flag.NoSrcPort | Flag.NoDstPort;

/** How sure it is that two rows show one transmission, judged without their addresses and times. */
export const enum Sameness {
  Different,
  /** Nothing but the protocol and length to go by. */
  Possible,
  /** The same content, which a retransmission or another sender's datagram may have too. */
  Content,
  /** The same TCP segment at the same tick of its sender's clock; only duplicate ACKs share that. */
  Tick,
  /** The same content and the same IPv4 ID, which is not 0. */
  Unique,
}

export function sameness(words: Int32Array, a: number, others: Int32Array, b: number): Sameness {
  const flagsA = words[a + Col.Flags];
  const flagsB = others[b + Col.Flags];
  const both = flagsA & flagsB;
  const protocol = words[a + Col.Proto];
  if (protocol !== others[b + Col.Proto] || (flagsA ^ flagsB) & NEVER_CHANGING) return Sameness.Different;
  // A log's reader has already joined the lines of each packet.
  if (both & Flag.Logged && words[a + Col.Point] === others[b + Col.Point]) return Sameness.Different;
  const id = words[a + Col.Id];
  const refragmented = both & Flag.Ipv6 && (flagsA | flagsB) & Flag.FirstFragment;
  if (both & Flag.HasId && id !== others[b + Col.Id] && !refragmented) return Sameness.Different;
  if (both & Flag.HasSeq && words[a + Col.Seq] !== others[b + Col.Seq]) return Sameness.Different;
  if (both & Flag.HasAck && words[a + Col.Ack] !== others[b + Col.Ack]) return Sameness.Different;
  const ticks = (both & Flag.HasTimestamps) !== 0;
  if (ticks && (words[a + Col.TsVal] !== others[b + Col.TsVal] || words[a + Col.TsEcr] !== others[b + Col.TsEcr])) {
    return Sameness.Different;
  }
  const unique = (both & (Flag.HasId | Flag.Ipv6)) === Flag.HasId && id !== 0;
  let compared = both & Flag.HasKind ? -1 : 0;
  if (both & Flag.HasPayload && words[a + Col.Payload] !== others[b + Col.Payload]) {
    const split =
      protocol === Proto.Tcp && both & Flag.HasSeq && words[a + Col.Payload] > 0 && others[b + Col.Payload] > 0;
    if (!split) return Sameness.Different;
    compared &= ~(TcpFlag.Psh | TcpFlag.Fin | TcpFlag.Cwr);
  }
  if ((words[a + Col.Kind] ^ others[b + Col.Kind]) & compared) return Sameness.Different;
  if (unique) return Sameness.Unique;
  if (ticks) return Sameness.Tick;
  // A line that shows only a segment's payload fits any connection's alike.
  const showsNoHeader = protocol === Proto.Tcp && !(both & (Flag.HasKind | Flag.HasPayload | Flag.HasLength));
  if (showsNoHeader && ENDS.some(column => words[a + column] !== others[b + column])) return Sameness.Different;
  return both & (Flag.HasSeq | Flag.HasAck) ? Sameness.Content : Sameness.Possible;
}

export const enum Likeness {
  None,
  /** One port is the same. */
  Port,
  /** That port is one that a client drew at random. */
  DrawnPort,
  /** One end is the same, address and port. */
  End,
  Same,
}

/** How much of their addresses and ports two rows share. */
export function likeness(words: Int32Array, a: number, b: number): Likeness {
  const lacksPorts =
    (words[a + Col.Flags] ^ words[b + Col.Flags]) & Flag.HasPorts && (isCut(words, a) || isCut(words, b));
  const ports = lacksPorts ? 0 : words[a + Col.Ports] ^ words[b + Col.Ports];
  const source = words[a + Col.Src] === words[b + Col.Src] && ports >>> 16 === 0;
  const destination = words[a + Col.Dst] === words[b + Col.Dst] && (ports & 0xffff) === 0;
  if (source && destination) return Likeness.Same;
  if (source || destination) return Likeness.End;
  if (lacksPorts) return Likeness.None;
  if (ports >>> 16 !== 0 && (ports & 0xffff) !== 0) return Likeness.None;
  const port = ports >>> 16 === 0 ? words[a + Col.Ports] >>> 16 : words[a + Col.Ports] & 0xffff;
  return port >= FIRST_EPHEMERAL_PORT ? Likeness.DrawnPort : Likeness.Port;
}

/** Each has the other's source for its destination, and the two ports differ. */
export function isTurnedRound(words: Int32Array, a: number, b: number): boolean {
  const ports = words[a + Col.Ports];
  const hasTurnedPorts = ports !== words[b + Col.Ports] && words[b + Col.Ports] === ((ports << 16) | (ports >>> 16));
  return hasTurnedPorts && words[a + Col.Src] === words[b + Col.Dst] && words[a + Col.Dst] === words[b + Col.Src];
}

export const sameTtl = (words: Int32Array, a: number, b: number): boolean =>
  (words[a + Col.Flags] & words[b + Col.Flags] & Flag.HasTtl) !== 0 && words[a + Col.Ttl] === words[b + Col.Ttl];

/** Their frames have different source MACs. A bridge keeps that, and a tunnel's frame shows only the outer one. */
export function fromTwoSenders(words: Int32Array, a: number, b: number): boolean {
  return (
    (words[a + Col.Tunnel] | words[b + Col.Tunnel]) === 0 &&
    words[a + Col.SrcMac] !== words[b + Col.SrcMac] &&
    words[a + Col.SrcMac] !== 0 &&
    words[b + Col.SrcMac] !== 0
  );
}

/** The two rows crossed their interface the same way: as far as they show, nothing has forwarded the packet in between. */
export function samePassage(words: Int32Array, a: number, others: Int32Array, b: number): boolean {
  return (
    words[a + Col.Ttl] === others[b + Col.Ttl] &&
    words[a + Col.SrcMac] === others[b + Col.SrcMac] &&
    words[a + Col.DstMac] === others[b + Col.DstMac] &&
    words[a + Col.Tunnel] === others[b + Col.Tunnel] &&
    words[a + Col.OuterSrc] === others[b + Col.OuterSrc] &&
    ((words[a + Col.Flags] ^ others[b + Col.Flags]) & (Flag.In | Flag.Out)) === 0
  );
}
