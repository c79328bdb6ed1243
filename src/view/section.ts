import {encryptionsOf} from '../analysis/cipher/encryptions.ts';
import {formatEnd, formatEndpoint} from '../base/address.ts';
import {icmpError, isEchoReply, isEchoRequest} from '../base/icmp.ts';
import type {Place} from '../base/problem.ts';
import {isIcmp, Proto, TcpFlag} from '../base/protocols.ts';
import type {Sighting} from '../correlate/sighting.ts';
import type {Packet, Traffic} from '../correlate/traffic.ts';
import type {Walk} from '../dataplane/walk.ts';
import {Facing} from '../model/topology/topology.ts';
import {Flag} from '../packet/row.ts';
import {vniName} from './cilium/timeline.ts';
import {cipherLines} from './cipher-lines.ts';

export type HopLine = {
  readonly kind: 'hop';
  readonly sighting: Sighting;
  /** Milliseconds since the connection's first sighting; null without times. */
  readonly ms: number | null;
  /** The time rests on an estimated clock offset. */
  readonly estimated: boolean;
  readonly src: string;
  readonly dst: string;
  /** Against the packet's hop before; at its first hop neither is set. */
  readonly changed: {readonly src: boolean; readonly dst: boolean};
  /** "into vxlan 192.168.0.107 → 192.168.0.114:8472, VNI 1", "out of vxlan", "the bridge's own copy" */
  readonly remark?: string;
};

/** Something that happened between two hops. */
export type StepLine = {
  /** `left`: it went on to where nothing was captured, which is no loss. */
  readonly kind: 'nat' | 'undo' | 'route' | 'lookup' | 'relay' | 'cipher' | 'drop' | 'lost' | 'left';
  readonly node: string | null;
  /** "DNAT", "route", "DROP", "LOST" */
  readonly label: string;
  readonly text: string;
  readonly place?: Place;
  /** Why, in short lines. */
  readonly reasons?: readonly {readonly text: string; readonly place?: Place}[];
  /** For translations and drops: the packet's walk through the node, with the rules that did not match. */
  readonly walk?: () => Walk;
};

/** One packet's part of a timeline. */
export type Section = {
  /** "request", "reply", "retry", "stuck", "reset", "error", "client", "server" */
  readonly title: string;
  /** "SYN, id 41431", "93 bytes, GET /header/list" */
  readonly summary: string;
  readonly byClient: boolean;
  readonly lines: readonly (HopLine | StepLine)[];
};

/** A step, and the index of the hop that it comes before. */
export type Placed = readonly [before: number, step: StepLine | undefined];

const FLAG_NAMES = [
  [TcpFlag.Syn, 'SYN'],
  [TcpFlag.Fin, 'FIN'],
  [TcpFlag.Rst, 'RST'],
  [TcpFlag.Ack, 'ACK'],
] as const;

function describe(traffic: Traffic, hop: Sighting, numbers: readonly string[]): string {
  const {protocol, id, payload} = hop;
  const kind = hop.kind ?? 0;
  const parts: (string | undefined | false)[] = [];
  if (protocol === Proto.Tcp && (payload === 0 || kind & (TcpFlag.Syn | TcpFlag.Fin)))
    parts.push(
      FLAG_NAMES.filter(([flag]) => kind & flag)
        .map(([, name]) => name)
        .join('-'),
    );
  if (isIcmp(protocol) && hop.kind !== null) {
    const error = icmpError(protocol, kind);
    if (error === 'too-big') parts.push(`ICMP too big, MTU ${hop.seq ?? 'unknown'}`);
    else if (error && error !== 'other') parts.push(`ICMP ${error.replace('-', ' ')}`);
    else if (isEchoRequest(protocol, kind)) parts.push('echo request');
    else parts.push(isEchoReply(protocol, kind) ? 'echo reply' : `ICMP type ${kind >> 8}, code ${kind & 255}`);
    if (hop.quote) parts.push(`about ${hop.quote.src} → ${formatEnd(hop.quote, 'dst')}`);
  }
  parts.push(
    ...numbers,
    hop.flags & (Flag.FirstFragment | Flag.LaterFragment) ? 'fragment' : false,
    id ? `id ${id}` : false,
  );
  if (payload > 0 && !isIcmp(protocol)) parts.push(`${payload} bytes`, traffic.detail(hop).label);
  return parts.filter(Boolean).join(', ');
}

function remarkOf(hop: Sighting, previous: Sighting | undefined, vniText: () => string): string | undefined {
  const {tunnel} = hop;
  if (!tunnel) return previous?.tunnel ? `out of ${previous.tunnel.kind}` : undefined;
  if (previous?.tunnel?.src === tunnel.src && previous.tunnel.dst === tunnel.dst) return `in ${tunnel.kind}`;
  const vni = tunnel.dport === null ? '' : `, ${vniText()}`;
  return `${previous && !previous.tunnel ? 'into' : 'in'} ${tunnel.kind} ${tunnel.src} → ${formatEndpoint(tunnel.dst, tunnel.dport)}${vni}`;
}

/** `zero` is the sighting that times count from. */
export function sectionOf(
  traffic: Traffic,
  title: string,
  {hops, byClient}: Packet,
  zero: Sighting,
  steps: readonly Placed[] = [],
  numbers: readonly string[] = [],
): Section {
  const {topology, clocks} = traffic;
  const {timeOf} = clocks;
  const lines: (HopLine | StepLine)[] = [];
  const encryptions = encryptionsOf(traffic, hops);
  const place = (index: number): void => {
    const here = steps.flatMap(([before, step]) => (step && Math.min(before, hops.length) === index ? step : []));
    const sealing = encryptions.filter(({before}) => before === index).flatMap(cipherLines);
    // A cipher has the packet after the sender's NAT, and before the receiver's or any end of the way.
    const isLater = ({kind, node}: StepLine): boolean =>
      ['drop', 'lost', 'left'].includes(kind) || (node !== null && node !== hops[index - 1]?.point.node);
    lines.push(...here.toSpliced(here.some(isLater) ? here.findIndex(isLater) : here.length, 0, ...sealing));
  };
  let previous: Sighting | undefined;
  for (const [index, hop] of hops.entries()) {
    place(index);
    const [time, start] = [timeOf(hop), timeOf(zero)];
    const [clock, zeroClock] = [clocks.of(hop.point), clocks.of(zero.point)];
    const [src, dst] = [formatEnd(hop, 'src'), formatEnd(hop, 'dst')];
    // A promiscuous bridge gets its copy of a frame beside the forwarding, after the port that it left by has seen it.
    const isCopy =
      topology.facing(hop.point) === Facing.Bridge &&
      hop.direction !== 'out' &&
      previous?.point.node === hop.point.node &&
      previous.direction === 'out' &&
      topology.facing(previous.point) === Facing.Pod;
    const changed = {
      src: !isCopy && !!previous && formatEnd(previous, 'src') !== src,
      dst: !isCopy && !!previous && formatEnd(previous, 'dst') !== dst,
    };
    const isAlike = (other: Sighting): boolean =>
      other.point === hop.point && other.direction === hop.direction && !other.tunnel === !hop.tunnel;
    const earlier = hop.point.mixed ? undefined : hops.slice(0, index).findLast(isAlike);
    const again = earlier && (earlier.ttl === hop.ttl ? 'a duplicate' : `again, with TTL ${hop.ttl}`);
    const resized =
      previous && previous.payload !== hop.payload ? `${hop.payload} bytes here, by segmentation offload` : undefined;
    lines.push({
      kind: 'hop',
      sighting: hop,
      ms: time === null || start === null || clock?.reference !== zeroClock?.reference ? null : (time - start) / 1000,
      estimated: clock !== zeroClock || hop.point.placed.capture.facts.approximateTimes === true,
      src,
      dst,
      changed,
      remark: hop.flooded
        ? 'a flooded copy, not meant for it'
        : isCopy
          ? "the bridge's own copy"
          : (again ?? remarkOf(hop, previous, () => vniName(topology, hop, hops)) ?? resized),
    });
    if (!isCopy && !hop.flooded) previous = hop;
  }
  place(hops.length);
  return {title, summary: describe(traffic, hops[0], numbers), byClient, lines};
}
