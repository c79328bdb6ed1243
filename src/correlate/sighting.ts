import type {Ends} from '../base/address.ts';
import {hasPorts} from '../base/protocols.ts';
import type {Point, Points} from '../capture/points.ts';
import {Col, Flag, TUNNEL_NAMES} from '../packet/row.ts';
import type {Kept, KeptPackets} from './connections/kept.ts';
import {NONE} from './join/ring.ts';

/** One row as a value. Null stands for what the capture does not hold. */
export type Sighting = Ends & {
  readonly point: Point;
  /** The file that holds the frame, and its number there. */
  readonly file: string;
  readonly frame: number;
  /** Grows through the whole capture, which `frame` does not in a rotated one. */
  readonly position: number;
  /** Microseconds on the point's own clock. */
  readonly time: number | null;
  readonly protocol: number;
  readonly flags: number;
  /** See Col.Kind, Col.Seq and the rest. */
  readonly kind: number | null;
  readonly ttl: number | null;
  readonly id: number | null;
  readonly length: number | null;
  readonly payload: number;
  readonly seq: number | null;
  readonly ack: number | null;
  readonly tsVal: number | null;

  readonly srcMac: number;
  readonly dstMac: number;
  readonly tunnel: (Ends & {readonly kind: string; readonly vni: number}) | null;
  /** What an ICMP error quotes. */
  quote: Sighting | null;
  /** As far as is known. `Traffic.hops` fills in what the capture does not record. */
  direction: 'in' | 'out' | null;
  /** A bridge's copy for a port that the frame is not meant for. It is no part of the packet's way. */
  flooded?: boolean;
};

/** In the order in which they were read, which is not yet the order of travel. */
export function sightingsOf(packet: Kept, kept: KeptPackets, points: Points): Sighting[] {
  const sightings: Sighting[] = [];
  for (let row = packet; row !== NONE; row = kept.next(row)) {
    const sighting = sightingAt(row, kept, points);
    if (sighting.flags & Flag.Quote) sightings[sightings.length - 1].quote = sighting;
    else sightings.push(sighting);
  }
  return sightings;
}

function sightingAt(row: number, kept: KeptPackets, points: Points): Sighting {
  const {words, floats} = kept.rowsOf(row);
  const at = kept.offsetOf(row);
  const {addresses} = points.shared;
  const flags = words[at + Col.Flags];
  const protocol = words[at + Col.Proto];
  const ported = hasPorts(protocol) && flags & Flag.HasPorts;
  const ports = words[at + Col.Ports];
  const tunnel = words[at + Col.Tunnel];
  const outerPorts = words[at + Col.OuterPorts];
  const point = points.all[words[at + Col.Point]];
  const position = floats[(at + Col.Position) >> 1];
  const {capture} = point.placed;
  return {
    point,
    file: capture.fileAt?.(position) ?? capture.file,
    frame: words[at + Col.Frame],
    position,
    time: flags & Flag.HasTime ? floats[(at + Col.Time) >> 1] : null,
    protocol,
    flags,
    src: addresses.address(words[at + Col.Src]),
    sport: ported && !(flags & Flag.NoSrcPort) ? ports >>> 16 : null,
    dst: addresses.address(words[at + Col.Dst]),
    dport: ported && !(flags & Flag.NoDstPort) ? ports & 0xffff : null,
    kind: flags & Flag.HasKind ? words[at + Col.Kind] : null,
    ttl: flags & Flag.HasTtl ? words[at + Col.Ttl] : null,
    id: flags & Flag.HasId && !(flags & Flag.Ipv6) ? words[at + Col.Id] : null,
    length: flags & Flag.HasLength ? words[at + Col.Length] : null,
    payload: words[at + Col.Payload],
    seq: flags & Flag.HasSeq ? words[at + Col.Seq] >>> 0 : null,
    ack: flags & Flag.HasAck ? words[at + Col.Ack] >>> 0 : null,
    tsVal: flags & Flag.HasTimestamps ? words[at + Col.TsVal] >>> 0 : null,

    srcMac: words[at + Col.SrcMac],
    dstMac: words[at + Col.DstMac],
    tunnel:
      tunnel === 0
        ? null
        : {
            kind: TUNNEL_NAMES[tunnel & 255],
            vni: tunnel >>> 8,
            src: addresses.address(words[at + Col.OuterSrc]),
            sport: outerPorts === 0 ? null : outerPorts >>> 16,
            dst: addresses.address(words[at + Col.OuterDst]),
            dport: outerPorts === 0 ? null : outerPorts & 0xffff,
          },
    quote: null,
    direction: flags & Flag.In ? 'in' : flags & Flag.Out ? 'out' : null,
  };
}

/** A MAC's last four bytes, as sightings have them. */
export const macKey = (mac: string): number => Number.parseInt(mac.replaceAll(':', '').slice(-8), 16) | 0;
