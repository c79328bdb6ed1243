import {setImmediate} from 'node:timers/promises';
import {formatEnd, SIDES} from '../base/address.ts';
import {formatPlace, UserError} from '../base/problem.ts';
import {printable} from '../base/words.ts';
import type {Capture} from '../capture/capture.ts';
import {PcapngWriter} from '../capture/pcapng-writer.ts';
import type {Point} from '../capture/points.ts';
import type {Sighting} from '../correlate/sighting.ts';
import type {Packet} from '../correlate/traffic.ts';
import {endsOfPacket, type ListedPacket, RESENT_WORDS} from '../view/packets.ts';
import type {Explanation, Report, Story} from '../view/report.ts';
import {oneCopyOf} from './one-copy.ts';

/** `time` is in microseconds, on the reference's clock. */
type Entry = {point: Point; position: number; time: number; comment?: string};

/** The frames to write, by their capture and their position in it. */
type Chosen = Map<Capture, Map<number, Entry>>;

const ETHERNET = 1;
/** Between them, a signal can be heard. */
const FRAMES_PER_TURN = 4096;

const microsecondsOf = (nanoseconds: bigint): number =>
  Number(nanoseconds / 1000n) + Number(nanoseconds % 1000n) / 1000;
const nameOf = (point: Point): string => `${point.node}/${point.interface}`;

const entryOf = ({traffic}: Report, seen: Pick<Sighting, 'point' | 'position' | 'time'>, comment?: string): Entry => ({
  point: seen.point,
  position: seen.position,
  time: traffic.clocks.timeOf(seen) ?? 0,
  comment,
});

/** What changed since the hop before, with the rule that did it. */
function rewrites({translations}: Explanation, {hops, byClient}: Packet, index: number): string[] {
  if (index === 0) return [];
  return SIDES.flatMap(side => {
    const [from, to] = [formatEnd(hops[index - 1], side), formatEnd(hops[index], side)];
    if (from === to) return [];
    const rewrite = translations.find(each => (byClient ? each.from : each.to) === from);
    if (!rewrite) return [];
    const rule = rewrite.rule ? ` (${formatPlace(rewrite.rule)})` : '';
    return `${rewrite.kind}${byClient ? '' : ' undone'} ${from} to ${to} on ${rewrite.node}${rule}`;
  });
}

function commentsOf(connection: Explanation, number: number, packet: Packet): string[] {
  const {protocol, original, outcome, findings} = connection;
  const fault = findings.find(({severity}) => severity === 'fault');
  const cause = fault ? ` (${fault.certainty === 'likely' ? 'likely ' : ''}${fault.code})` : '';
  const name = `connection ${number}: ${protocol} ${formatEnd(original, 'src')} > ${formatEnd(original, 'dst')}, ${outcome}${cause}`;
  return packet.hops.map(({point, direction}, index, hops) => {
    const where = `${nameOf(point)}${direction ? ` ${direction}` : ''}`;
    const hop = `to the ${packet.byClient ? 'server' : 'client'}, hop ${index + 1} of ${hops.length}: ${where}`;
    return printable([name, hop, ...rewrites(connection, packet, index)].join('; '));
  });
}

/** For the frame at that hop. One frame of a lost packet says LOST, so that Wireshark can count them. */
function markOf(connection: Explanation, packet: ListedPacket, isTelling: (hop: number) => boolean): string {
  const ends = endsOfPacket(connection, packet).map(([before, {label, text, place}]) => {
    const where = `${text}${place ? ` (${formatPlace(place)})` : ''}`;
    if (isTelling(Math.max(0, before - 1))) return `${label} ${where}`;
    return `${label === 'LOST' ? 'lost' : 'dropped'} ${where}`;
  });
  const marks = [...ends, ...(packet.resent ? [RESENT_WORDS[packet.resent]] : [])];
  return marks.map(mark => `${printable(mark)}; `).join('');
}

/** Resolves to whether some packet is written more than once. */
async function addConnections(report: Report, chosen: Chosen, oneCopy: boolean): Promise<boolean> {
  let hasCopies = false;
  const packetsOf = await report.packets(report.ids);
  report.ids.forEach((id, order) => {
    const connection = report.connection(id);
    // Most packets of a connection go the same way, and share their comments.
    const byWay = new Map<string, string[]>();
    const packets = packetsOf(id);
    const hopsOf = oneCopy ? oneCopyOf(packets) : ({hops}: Packet) => hops;
    for (const packet of packets) {
      const way = packet.byClient + packet.hops.map(hop => ` ${hop.point.index} ${hop.src} ${hop.dst}`).join();
      const comments = byWay.get(way) ?? commentsOf(connection, order + 1, packet);
      byWay.set(way, comments);
      const hops = hopsOf(packet);
      hasCopies ||= hops.length > 1;
      for (const hop of hops) {
        const [index, entries] = [packet.hops.indexOf(hop), chosen.get(hop.point.placed.capture)];
        const mark = markOf(connection, packet, at => oneCopy || at === index);
        // The pieces of a large segment share its frame, which keeps the marks of them all.
        const earlier = entries?.get(hop.position)?.comment;
        entries?.set(hop.position, entryOf(report, hop, mark + (earlier ?? comments[index])));
      }
    }
  });
  return hasCopies;
}

function addOthers(report: Report, chosen: Chosen, onlyAboutNeighbours: boolean): void {
  for (const placed of report.evidence.captures) {
    const entries = chosen.get(placed.capture);
    for (const frame of entries ? report.traffic.frames(placed) : [])
      if (!entries?.has(frame.position) && (frame.isAboutNeighbours || !onlyAboutNeighbours))
        entries?.set(frame.position, entryOf(report, frame));
  }
}

/** That an interface saw nothing is evidence too, as far as its capture's filter and drops allow. */
function declareInterfaces(writer: PcapngWriter, points: readonly Point[], entries: readonly Entry[]): void {
  const positions: number[] = [];
  for (const {point, position} of entries) positions[point.index] ??= position;
  const counted = new Set<Capture>();
  for (const point of points) {
    const {capture} = point.placed;
    if (!capture.frame) continue;
    const linkType = point.index in positions ? capture.frame(positions[point.index]).linkType : ETHERNET;
    const id = writer.declare(nameOf(point), linkType, capture.facts.filter);
    if (capture.facts.droppedByKernel && !counted.has(capture)) writer.addDrops(id, capture.facts.droppedByKernel);
    counted.add(capture);
  }
}

/**
 * Writes the frames in order of corrected time. `leftOut` are the files that are text. Of the frames outside connections,
 * `oneCopy` keeps only ARP and neighbour discovery, and a filtered report those only where a finding rests on them.
 */
export async function writeMergedPcapng(
  report: Report,
  write: (bytes: Uint8Array) => void,
  oneCopy = false,
): Promise<{leftOut: string[]; hasCopies: boolean}> {
  const onlyConnections = report.filter !== '';
  const captures = report.evidence.captures.map(({capture}) => capture);
  const chosen: Chosen = new Map(captures.filter(({frame}) => frame).map(capture => [capture, new Map()]));
  if (chosen.size === 0)
    throw new UserError("--pcapng needs the packets' bytes, and tcpdump's text has none: capture with tcpdump -w FILE");
  const hasCopies = await addConnections(report, chosen, oneCopy);
  const lacksNeighbour = ({example}: Story): boolean => example.findings.some(({code}) => code === 'no-neighbour');
  if (!onlyConnections || report.stories.some(lacksNeighbour)) addOthers(report, chosen, onlyConnections || oneCopy);

  const entries = [...chosen.values()].flatMap(each => [...each.values()]);
  entries.sort((a, b) => a.time - b.time || a.point.index - b.point.index || a.position - b.position);
  const writer = new PcapngWriter(write);
  declareInterfaces(writer, report.evidence.points.all, entries);
  for (const [index, {point, position, time, comment}] of entries.entries()) {
    if (index % FRAMES_PER_TURN === 0) await setImmediate();
    const frame = point.placed.capture.frame?.(position);
    if (!frame) continue;
    // A double cannot hold nanoseconds, so the frame's own are moved by the correction.
    const nanoseconds =
      frame.nanoseconds && frame.nanoseconds + BigInt(Math.round((time - microsecondsOf(frame.nanoseconds)) * 1000));
    writer.add(nameOf(point), {...frame, nanoseconds}, comment);
  }
  writer.flush();
  return {leftOut: [...new Set(captures.filter(capture => !chosen.has(capture)).map(({file}) => file))], hasCopies};
}
