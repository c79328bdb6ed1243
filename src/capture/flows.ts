import {formatEndpoint} from '../base/address.ts';
import {hasPorts, Proto, protocolName} from '../base/protocols.ts';
import {endpointHash} from '../packet/address-book.ts';
import {Col, Flag, TUNNEL_NAMES, Tunnel} from '../packet/row.ts';
import type {Capture, CaptureFacts} from './capture.ts';
import type {PlacedCapture, Points} from './points.ts';

/** Both directions between two ends of the innermost IP header. `a` sent the first packet. */
export type Flow = {
  readonly proto: string;
  /** The names of the protocols that `other` stands for. */
  readonly protocols?: readonly string[];
  readonly a: string;
  readonly b: string;
  readonly packets: number;
  /** Of IP; null if some packet's length is not known. */
  readonly bytes: number | null;
  readonly tunnels: readonly string[];
};

export type Contents = {
  readonly packets: number;
  readonly ipPackets: number;
  /** The first packet's time, in nanoseconds from `timeBase`, or else from 1970. */
  readonly first: bigint | null;
  readonly timeBase: CaptureFacts['timeBase'];
  /** From the earliest packet to the latest. */
  readonly seconds: number | null;
  readonly tunnels: readonly string[];
  readonly interfaces: readonly {readonly name: string; readonly packets: number}[];
  readonly flows: readonly Flow[];
};

type Tally = {
  readonly proto: number;
  readonly src: number;
  readonly dst: number;
  /** -1 where there are none. */
  readonly srcPort: number;
  readonly dstPort: number;
  /** An earlier flow with the same hash. */
  readonly next: Tally | undefined;
  others: Set<number> | undefined;
  packets: number;
  bytes: number;
  tunnels: number;
};

const OTHER = 0;
const NAMES = new Map([
  [Proto.Tcp, 'tcp'],
  [Proto.Udp, 'udp'],
  [Proto.Sctp, 'sctp'],
  [Proto.Icmp, 'icmp'],
  [Proto.Icmp6, 'icmp6'],
]);

const tunnelNames = (bits: number): string[] =>
  TUNNEL_NAMES.filter((_, kind) => kind !== Tunnel.None && bits & (1 << kind));

class Counter {
  readonly tallies: Tally[] = [];
  readonly byPoint: number[] = [];
  packets = 0;
  ipPackets = 0;
  earliest = Infinity;
  latest = -Infinity;
  private readonly byHash = new Map<number, Tally>();

  count(words: Int32Array, time: number, row: number): void {
    const flags = words[row + Col.Flags];
    const proto = words[row + Col.Proto];
    const tunnel = words[row + Col.Tunnel] & 0xff;
    if (flags & Flag.Quote) return;
    this.packets++;
    this.byPoint[words[row + Col.Point]] = (this.byPoint[words[row + Col.Point]] ?? 0) + 1;
    if (flags & Flag.HasTime) {
      this.earliest = Math.min(this.earliest, time);
      this.latest = Math.max(this.latest, time);
    }
    if (!(flags & Flag.Decoded) || (proto === Proto.Arp && tunnel === Tunnel.None)) return;
    this.ipPackets++;
    if (flags & Flag.LaterFragment) return;

    let tally: Tally;
    if (proto === Proto.Arp) {
      const ports = words[row + Col.OuterPorts];
      const carrier = ports ? Proto.Udp : Proto.Gre;
      tally = this.find(carrier, words[row + Col.OuterSrc], words[row + Col.OuterDst], ports, ports !== 0);
    } else {
      const ported = hasPorts(proto) && (flags & Flag.HasPorts) !== 0;
      tally = this.find(proto, words[row + Col.Src], words[row + Col.Dst], words[row + Col.Ports], ported);
      tally.tunnels |= 1 << tunnel;
    }
    tally.packets++;
    tally.bytes += flags & Flag.HasLength ? words[row + Col.Length] : Number.NaN;
  }

  private find(protocol: number, src: number, dst: number, ports: number, ported: boolean): Tally {
    const proto = NAMES.has(protocol) && (ported || !hasPorts(protocol)) ? protocol : OTHER;
    const srcPort = ported ? ports >>> 16 : -1;
    const dstPort = ported ? ports & 0xffff : -1;
    const hash = (endpointHash(src, srcPort) + endpointHash(dst, dstPort)) >> 1;
    const next = this.byHash.get(hash);
    let tally = next;
    for (; tally !== undefined; tally = tally.next) {
      if (tally.proto !== proto) continue;
      if (tally.src === src && tally.dst === dst && tally.srcPort === srcPort && tally.dstPort === dstPort) break;
      if (tally.src === dst && tally.dst === src && tally.srcPort === dstPort && tally.dstPort === srcPort) break;
    }
    if (tally === undefined) {
      tally = {proto, src, dst, srcPort, dstPort, next, others: undefined, packets: 0, bytes: 0, tunnels: 0};
      this.byHash.set(hash, tally);
      this.tallies.push(tally);
    }
    if (proto === OTHER) tally.others = (tally.others ?? new Set<number>()).add(protocol);
    return tally;
  }
}

/** Reads the captures to their ends. */
export function readContents(captures: readonly PlacedCapture[], points: Points): Contents {
  const counter = new Counter();
  let first: bigint | null = null;
  for (const placed of captures) {
    const reader = placed.capture.open(points.contextOf(placed));
    const {words, floats} = reader.rows;
    for (let count = reader.read(); count > 0; count = reader.read()) {
      if (counter.packets === 0 && words[Col.Flags] & Flag.HasTime) first = exactTime(placed.capture, floats);
      for (let row = 0; row < count * Col.Stride; row += Col.Stride)
        counter.count(words, floats[(row + Col.Time) >> 1], row);
    }
  }
  const {addresses} = points.shared;
  const end = (key: number, port: number): string => formatEndpoint(addresses.address(key), port < 0 ? null : port);
  const {packets, ipPackets, earliest, latest, byPoint, tallies} = counter;
  const nodes = new Set(points.all.map(point => point.node));
  return {
    packets,
    ipPackets,
    first,
    timeBase: captures[0].capture.facts.timeBase,
    seconds: earliest <= latest ? (latest - earliest) / 1e6 : null,
    tunnels: tunnelNames(captures.reduce((bits, {capture}) => bits | (capture.facts.tunnels ?? 0), 0)),
    interfaces: points.all.map(point => ({
      name: nodes.size > 1 ? `${point.node}/${point.interface}` : point.interface,
      packets: byPoint[point.index] ?? 0,
    })),
    flows: tallies.map(tally => ({
      proto: NAMES.get(tally.proto) ?? 'other',
      protocols: tally.others && [...tally.others].map(protocolName),
      a: end(tally.src, tally.srcPort),
      b: end(tally.dst, tally.dstPort),
      packets: tally.packets,
      bytes: Number.isNaN(tally.bytes) ? null : tally.bytes,
      tunnels: tunnelNames(tally.tunnels),
    })),
  };
}

function exactTime(capture: Capture, row: Float64Array): bigint {
  const stamp = capture.frame?.(row[Col.Position >> 1]).stamp;
  return stamp
    ? BigInt(stamp.seconds) * 1_000_000_000n + BigInt(stamp.nanoseconds)
    : BigInt(Math.round(row[Col.Time >> 1] * 4)) * 250n;
}
