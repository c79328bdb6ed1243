import {UserError} from '../base/problem.ts';
import {PcapngWriter} from '../capture/pcapng-writer.ts';
import type {PlacedCapture, Point} from '../capture/points.ts';
import type {Frame, Traffic} from '../correlate/traffic.ts';
import type {Report, Story} from '../view/report.ts';
import {FrameQueue} from './frame-queue.ts';

const ETHERNET = 1;

const nameOf = (point: Point): string => `${point.node}/${point.interface}`;

/** Those of the first frame at each of the capture's points that has one. */
function linkTypesIn(traffic: Traffic, placed: PlacedCapture): Map<Point, number | undefined> {
  const due = traffic.points.filter(point => point.placed === placed && traffic.framesAt(point) > 0).length;
  const types = new Map<Point, number | undefined>();
  for (const {point, position} of traffic.frames(placed)) {
    if (!types.has(point)) types.set(point, placed.capture.frame?.(position).linkType);
    if (types.size === due) break;
  }
  return types;
}

/** That an interface saw nothing is evidence too, as far as its capture's filter and drops allow. */
function declareInterfaces(writer: PcapngWriter, {traffic}: Report, captures: readonly PlacedCapture[]): void {
  const linkTypes = new Map(captures.flatMap(placed => [...linkTypesIn(traffic, placed)]));
  const counted = new Set<PlacedCapture>();
  for (const point of traffic.points) {
    const {frame, facts} = point.placed.capture;
    if (!frame) continue;
    const id = writer.declare(nameOf(point), linkTypes.get(point) ?? ETHERNET, facts.filter);
    if (facts.droppedByKernel && !counted.has(point.placed)) writer.addDrops(id, facts.droppedByKernel);
    counted.add(point.placed);
  }
}

/** Of the frames outside connections, `oneCopy` keeps only ARP and neighbour discovery, and a filtered report those only where a finding rests on them. */
function othersWanted({filter, stories}: Report, oneCopy: boolean): (frame: Frame) => boolean {
  const lacksNeighbour = ({example}: Story): boolean => example.findings.some(({code}) => code === 'no-neighbour');
  if (filter !== '' && !stories.some(lacksNeighbour)) return () => false;
  return filter !== '' || oneCopy ? ({isAboutNeighbours}) => isAboutNeighbours : () => true;
}

/** Writes the frames in order of corrected time. `leftOut` are the files that are text. */
export async function writeMergedPcapng(
  report: Report,
  write: (bytes: Uint8Array) => void,
  oneCopy = false,
): Promise<{leftOut: string[]; hasCopies: boolean}> {
  const {captures} = report.evidence;
  const binary = captures.filter(({capture}) => capture.frame);
  if (binary.length === 0)
    throw new UserError("--pcapng needs the packets' bytes, and tcpdump's text has none: capture with tcpdump -w FILE");
  const writer = new PcapngWriter(write);
  declareInterfaces(writer, report, binary);
  const {clocks, points} = report.traffic;
  const names = points.map(nameOf);
  const queue = new FrameQueue(clocks, points, othersWanted(report, oneCopy), (point, position, time, comment) => {
    const frame = point.placed.capture.frame?.(position);
    if (frame) writer.add(names[point.index], frame, comment, time);
  });
  const comments = report.frameComments(oneCopy);
  await comments.tell(queue);
  queue.release();
  writer.flush();
  const leftOut = captures.flatMap(({capture}) => (capture.frame ? [] : capture.file));
  return {leftOut: [...new Set(leftOut)], hasCopies: comments.hasCopies};
}
