import {type Encryption, encryptionsOf} from '../analysis/cipher/encryptions.ts';
import type {Outcome} from '../analysis/explain/outcome.ts';
import {formatEnd} from '../base/address.ts';
import type {Place} from '../base/problem.ts';
import {protocolName} from '../base/protocols.ts';
import {printableJson} from '../base/words.ts';
import type {Clocks} from '../correlate/clocks/clocks.ts';
import type {Sighting} from '../correlate/sighting.ts';
import type {Clock, Packet} from '../correlate/traffic.ts';
import type {CalledAs} from '../view/cilium/timeline.ts';
import type {Course} from '../view/course/course.ts';
import {type LossPlace, placeOfLoss} from '../view/course/loss.ts';
import type {Dispatch} from '../view/dispatch.ts';
import type {Finding, Translation} from '../view/finding.ts';
import {nodesAtEnds} from '../view/naming.ts';
import type {Numbers} from '../view/packet-numbers.ts';
import type {ListedPacket} from '../view/packets.ts';
import type {RelayAnswer} from '../view/relay.ts';
import type {Explanation, Report} from '../view/report.ts';

export type HopAnswer = {
  node: string;
  interface: string;
  direction: 'in' | 'out' | null;
  file: string;
  /** Wireshark's frame number; in text, the nth packet of the file. */
  frame: number;
  /** Seconds since 1970 on the reference node's clock; in text without dates, since midnight. */
  time: number | null;
  /** Of the innermost packet as seen at this point. */
  src: string;
  dst: string;
  ttl: number | null;
  tunnel: {kind: string; src: string; dst: string; vni: number} | null;
};

/** A stretch of a packet's way on which it was encrypted. */
export type EncryptionAnswer = {
  kind: 'wireguard' | 'esp';
  /** The index in `hops` of the hop that comes next. */
  before: number;
  /** The nodes that encrypted and decrypted it; null for one where no capture shows the packet itself. */
  from: string | null;
  to: string | null;
  /** Of the outer packet. `?` stands for an address that nothing shows. */
  protocol: string;
  src: string;
  dst: string;
  /** The lines of the peers or policies. */
  evidence: Place[];
  /** The encrypted frames that hold it, by size and time. Empty if none fits, or several do. */
  frames: EncryptedFrameAnswer[];
  /** It waits for a WireGuard handshake, and `frames` are those of that handshake. */
  awaitsHandshake?: boolean;
};

export type EncryptedFrameAnswer = Pick<HopAnswer, 'node' | 'interface' | 'direction' | 'file' | 'frame' | 'time'>;

/** One transmission at every point that saw it, in the order of travel. */
export type PacketAnswer = {hops: HopAnswer[]; encrypted?: EncryptionAnswer[]};

export type ListedPacketAnswer = PacketAnswer &
  Numbers & {
    by: 'client' | 'server';
    /** It is counted in `irregular`: as `resent`, and if its data had arrived as `needless` too. */
    resent?: 'resent' | 'needless';
    /** Its share of `losses`. `what` was lost: the packet, a part that offload cut from it, or an unseen one that it replaces. */
    lost?: (LossPlace & {packets: number; what: 'itself' | 'part' | 'earlier'})[];
    /** The connection failed on it, or on another try of it. The findings say where and why. */
    failed?: true;
  };

export type ConnectionAnswer = Course & {
  protocol: string;
  /** As the client opened it. */
  client: string;
  target: string;
  /** The same two ends after the last translation. */
  seenAs: string;
  server: string;
  names: {client?: string; target?: string; server?: string};
  outcome: Outcome;
  /** From the request to its reply. */
  latencyMs: number | null;
  packetCount: number;
  /** Of payload, both ways. */
  bytes: number;
  request: PacketAnswer | null;
  reply: PacketAnswer | null;
  /** With --packets: all of them, and the ICMP errors about them. */
  packets?: ListedPacketAnswer[];
  /** `inferred`: the rules say so, and no capture shows the result. */
  translations: (Translation & {certainty: 'shown' | 'inferred'})[];
  /** Where IPVS passed the request on without NAT. */
  dispatches?: Dispatch[];
  /** With Cilium's socket load balancing: the Services that lead to `target`, which no packet would show. */
  calledAs?: CalledAs[];
  /** The connection that a proxy opened for this one, which is listed as well. */
  relay?: RelayAnswer;
  /** The cause first. */
  findings: Finding[];
  /** What the input leaves open. */
  open: string[];
};

export type ClockAnswer = {
  node: string;
  /** The node that it is measured against: itself, if no packet ties it to another. */
  reference: string;
  /** How far the node's clock is ahead of the reference node's. A bound is null if no packet gives it. */
  offsetMs: number;
  minMs: number | null;
  maxMs: number | null;
  driftPpm: number;
  /** By how much it jumped, each time. Times and `offsetMs` are given as if it had not; the bounds hold throughout. */
  stepsMs?: number[];
};

export type ExplainAnswer = {clocks: ClockAnswer[]; connections: ConnectionAnswer[]};

const milliseconds = (microseconds: number): number => Math.round(microseconds * 10) / 10_000;

/** One for each node. Those of one host have the same figures. */
export function clockAnswers({all}: Clocks): ClockAnswer[] {
  const shiftsOf = ({steps}: Clock): number[] => [
    0,
    ...steps.map((_, last) => steps.slice(0, last + 1).reduce((sum, {by}) => sum + by, 0)),
  ];
  const bound = (value: number): number | null => (Number.isFinite(value) ? milliseconds(value) : null);
  return all.flatMap(clock => {
    const {nodes, reference, offset, low, high, drift, steps} = clock;
    const base = all.find(other => other.nodes.includes(reference)) ?? clock;
    const shifts = base === clock ? [0] : shiftsOf(clock).flatMap(own => shiftsOf(base).map(other => own - other));
    return nodes.map(node => ({
      node,
      reference,
      offsetMs: milliseconds(offset),
      minMs: bound(low + Math.min(...shifts)),
      maxMs: bound(high + Math.max(...shifts)),
      driftPpm: Math.round(drift * 1e8) / 100,
      ...(steps.length > 0 && {stepsMs: steps.map(({by}) => milliseconds(by))}),
    }));
  });
}

function hopAnswer({traffic}: Report, hop: Sighting): HopAnswer {
  const {point, direction, file, frame, ttl, tunnel} = hop;
  const time = traffic.clocks.timeOf(hop);
  return {
    node: point.node,
    interface: point.interface,
    direction,
    file,
    frame,
    time: time === null ? null : Math.round(time) / 1e6,
    src: formatEnd(hop, 'src'),
    dst: formatEnd(hop, 'dst'),
    ttl,
    tunnel: tunnel && {
      kind: tunnel.kind,
      src: formatEnd(tunnel, 'src'),
      dst: formatEnd(tunnel, 'dst'),
      vni: tunnel.vni,
    },
  };
}

function encryptionAnswer({traffic}: Report, encryption: Encryption): EncryptionAnswer {
  const {cipher, before, sender, receiver, outer, frames, awaitsHandshake} = encryption;
  return {
    kind: cipher,
    before,
    from: sender?.node ?? null,
    to: receiver?.node ?? null,
    protocol: protocolName(outer.protocol),
    src: formatEnd(outer, 'src'),
    dst: formatEnd(outer, 'dst'),
    evidence: [sender, receiver].flatMap(end => end?.place ?? []),
    frames: frames.map(seen => {
      const {point, direction, file, frame} = seen;
      const time = Math.round(traffic.clocks.commonTime(seen)) / 1e6;
      return {node: point.node, interface: point.interface, direction, file, frame, time};
    }),
    ...(awaitsHandshake && {awaitsHandshake}),
  };
}

export function connectionAnswer(
  report: Report,
  connection: Explanation,
  packets?: readonly ListedPacket[],
): ConnectionAnswer {
  const {protocol, original, final, request, reply, relay, latency} = connection;
  const packetAnswer = ({hops}: Packet): PacketAnswer => {
    const encrypted = encryptionsOf(report.traffic, hops).map(each => encryptionAnswer(report, each));
    const answers = hops.map(hop => hopAnswer(report, hop));
    return encrypted.length > 0 ? {hops: answers, encrypted} : {hops: answers};
  };
  const listedAnswer = (packet: ListedPacket): ListedPacketAnswer => ({
    by: packet.byClient ? 'client' : 'server',
    ...Object.fromEntries(Object.entries(packet.numbers).filter(([, number]) => number !== undefined)),
    ...(packet.resent && {resent: packet.resent}),
    ...(packet.lost.length > 0 && {
      lost: packet.lost.map(mark => ({packets: mark.packets, what: mark.what, ...placeOfLoss(mark)})),
    }),
    ...(packet.hasFailed && {failed: true}),
    ...packetAnswer(packet),
  });
  const [near, far] = nodesAtEnds(connection);
  const overview = {
    protocol,
    client: formatEnd(original, 'src'),
    target: formatEnd(original, 'dst'),
    seenAs: formatEnd(final, 'src'),
    server: formatEnd(final, 'dst'),
    names: {
      client: report.nameOf(protocol, original.src, null, false, near),
      target: report.nameOf(protocol, original.dst, original.dport, false, near),
      server: report.nameOf(protocol, final.dst, null, false, far),
    },
    outcome: connection.outcome,
    latencyMs: latency === null ? null : milliseconds(latency),
    packetCount: connection.packetCount,
    bytes: connection.bytes,
  };
  const way = {
    request: request && packetAnswer(request),
    reply: reply && packetAnswer(reply),
    packets: packets?.map(listedAnswer),
    translations: [...connection.translations],
    dispatches: connection.dispatches.length > 0 ? [...connection.dispatches] : undefined,
    calledAs: connection.calledAs.length > 0 ? [...connection.calledAs] : undefined,
    relay,
    findings: [...connection.findings],
    open: [...connection.open],
  };
  return Object.assign(overview, connection.course(), way);
}

/** The document of `explain --json`, a connection at a time. */
export function* jsonOf(report: Report, packets?: (id: number) => ListedPacket[]): Generator<string> {
  yield `{"clocks":${printableJson(clockAnswers(report.traffic.clocks))},"connections":[`;
  let separator = '\n';
  for (const id of report.ids) {
    yield separator + printableJson(connectionAnswer(report, report.connection(id), packets?.(id)));
    separator = ',\n';
  }
  yield '\n]}\n';
}
