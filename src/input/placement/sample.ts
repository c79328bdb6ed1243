import {memo} from '../../base/maps.ts';
import {isIcmp, Proto} from '../../base/protocols.ts';
import type {Capture, ReadContext} from '../../capture/capture.ts';
import {AddressBook} from '../../packet/address-book.ts';
import {Col, Flag} from '../../packet/row.ts';

export type SampledFrame = {
  /** What NAT and tunnels leave alone, and how its time counts; absent if other packets may well have the same. */
  readonly identity?: string;
  /** A retransmission would have another identity. */
  readonly isSentOnce: boolean;
  /** What changes from one interface of a node to the next, and not along a wire. */
  readonly wrapping: string;
  /** NaN if it has no time. */
  readonly microseconds: number;
  /** The last four bytes of each; 0 if the capture has none. */
  readonly macs: readonly [number, number];
  /** Of the outermost header. */
  readonly addresses: readonly [string, string];
  readonly direction: 'in' | 'out' | undefined;
};

const MOST_FRAMES = 4000;
const IDENTITY = [Col.Proto, Col.Kind, Col.Payload, Col.Seq, Col.Ack, Col.TsVal, Col.Id];

/** For a look into a capture before it is placed. Its problems are left for the real reading to report. */
export const probingContext = (): ReadContext => ({
  addresses: new AddressBook(),
  point: () => 0,
  tunnelPorts: new Map(),
  resolveHost: () => undefined,
  chunkBytes: 2 ** 16,
  report() {},
});

/** The first decoded frames of a capture. */
export const sampleOf = memo((capture: Capture): readonly SampledFrame[] => {
  const frames: SampledFrame[] = [];
  const context = probingContext();
  const book = context.addresses;
  const reader = capture.open(context);
  const {words, floats} = reader.rows;
  for (let seen = 0, count = reader.read(); count > 0 && seen < MOST_FRAMES; seen += count, count = reader.read()) {
    for (let at = 0; at < count * Col.Stride; at += Col.Stride) {
      const flags = words[at + Col.Flags];
      if (!(flags & Flag.Decoded) || flags & Flag.Quote) continue;
      const join = (...columns: Col[]): string => columns.map(column => words[at + column]).join();
      const [src, dst] = words[at + Col.Tunnel] ? [Col.OuterSrc, Col.OuterDst] : [Col.Src, Col.Dst];
      const isStamped = (flags & Flag.HasTimestamps) !== 0 || (!(flags & Flag.Ipv6) && words[at + Col.Id] !== 0);
      const isNumbered =
        words[at + Col.Seq] !== 0 &&
        (words[at + Col.Proto] === Proto.Tcp || (isIcmp(words[at + Col.Proto]) && words[at + Col.Ports] !== 0));
      const {timeBase = 'epoch'} = capture.facts;
      const isComparable = (isStamped || isNumbered) && flags & Flag.HasTime && timeBase !== 'start';
      frames.push({
        identity: isComparable ? `${timeBase} ${join(...IDENTITY)} ${isStamped || join(Col.Ports)}` : undefined,
        isSentOnce: isStamped || words[at + Col.Proto] !== Proto.Tcp,
        wrapping: join(Col.SrcMac, Col.DstMac, Col.Ttl, Col.Tunnel, Col.Src, Col.Dst),
        microseconds: flags & Flag.HasTime ? floats[(at + Col.Time) >> 1] : Number.NaN,
        macs: [words[at + Col.SrcMac], words[at + Col.DstMac]],
        addresses: [book.address(words[at + src]), book.address(words[at + dst])],
        direction: flags & Flag.Out ? 'out' : flags & Flag.In ? 'in' : undefined,
      });
    }
  }
  return frames;
});
