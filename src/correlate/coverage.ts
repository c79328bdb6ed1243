import {groupBy} from '../base/maps.ts';
import {Proto} from '../base/protocols.ts';
import type {Gap} from '../capture/capture.ts';
import {captureFilter} from '../capture/filter/filter.ts';
import type {PlacedCapture, Point} from '../capture/points.ts';
import type {Port, Topology} from '../model/topology/topology.ts';
import {Col, Flag} from '../packet/row.ts';
import {tunnelsByPort} from '../packet/tunnel/tunnels.ts';
import type {Clocks} from './clocks/clocks.ts';
import {NONE} from './join/ring.ts';
import {type Activity, earlyPackets, type Recorded} from './recorded.ts';
import {type Sighting, sightingsOf} from './sighting.ts';

/**
 * Why a capture may lack a packet that passed it. `quiet`: it has no frames on both sides of that moment. `untied`: its
 * clock cannot be compared. `outrun`: frames came too fast to be joined. `cut`: some are too short to be recognised.
 * `brief`: it may have stopped before an answer was due. `patchy`: it lacks other packets that are known to have passed.
 */
export type Weakness = 'quiet' | 'untied' | 'outrun' | 'cut' | 'brief' | 'patchy';

/** A capture that would have shown a packet. */
export type Watch = Port & {readonly file: string; readonly weakness?: Weakness};

type Unread = Readonly<Record<'segments' | 'tunnels', ReadonlySet<string>>>;
type Header = Parameters<ReturnType<typeof captureFilter>>[0];

/** With fewer frames, the gaps between them say nothing about when a capture stopped. */
const SPARSE = 200;
/** Microseconds. */
const LONGEST_QUIET = 60e6;
/** By so much a packet's time at the next point may differ from its last sighting, on the common clock. */
const SLACK = 0.1e6;
/** Bytes of a tunnel's header, an Ethernet header and an IP header. */
const SMALLEST_CARGO = 42;
const CARRIERS: readonly number[] = [Proto.Ipip, Proto.Ipv6, Proto.Gre];

const nameOf = (port: Port): string => `${port.node}/${port.interface}`;

/** Absence is evidence only where a capture was running, covered that time, and was not filtered against the packet. */
export class Coverage {
  private readonly filters = new Map<string, ReturnType<typeof captureFilter>>();
  private readonly pointsOf: ReadonlyMap<PlacedCapture, readonly Point[]>;
  private readonly capturesAt: ReadonlyMap<string, readonly {readonly placed: PlacedCapture}[]>;
  private readonly tunnelPorts: ReturnType<typeof tunnelsByPort>;
  private heard?: Set<string>;
  private unreadPorts?: Unread;

  constructor(
    private readonly recorded: Recorded,
    private readonly clocks: Clocks,
    private readonly topology: Topology,
  ) {
    this.tunnelPorts = tunnelsByPort(recorded.points.shared.tunnelPorts);
    this.pointsOf = groupBy(recorded.points.all, point => point.placed);
    const ports = recorded.captures.flatMap(placed =>
      [...new Set([placed, ...(this.pointsOf.get(placed) ?? [])].map(nameOf))].map(name => ({name, placed})),
    );
    this.capturesAt = groupBy(ports, ({name}) => name);
  }

  /** The best capture that would have shown `header` at the port just after the sighting. */
  watch(port: Port, after: Sighting, header: Header, isWrapped = false): Watch | undefined {
    const candidates = [port, {...port, interface: 'any'}].flatMap(each => this.capturesAt.get(nameOf(each)) ?? []);
    if (candidates.length === 0 || this.recorded.isPatchy || this.missedEachOther(port.node, after.point.node))
      return undefined;
    // A tunnel packet that one capture opens and another cannot is two packets, so neither's absence means anything.
    if (isWrapped ? this.unread.tunnels.has(nameOf(port)) : this.mayCarryIp(after)) return undefined;
    const watches = candidates.flatMap(({placed}): Watch[] => {
      const points = this.pointsOf.get(placed) ?? [];
      const own = points.find(point => point.node === port.node && point.interface === port.interface);
      const isThere = own || (placed.node === port.node && [port.interface, 'any'].includes(placed.interface));
      const state =
        isThere && this.passes(placed, header, after) && this.stateAt(placed, own ? this.runWith(own) : points, after);
      if (!state) return [];
      const weakness = state === 'running' ? this.joiningWeakness(port, after) : state;
      return [{node: port.node, interface: port.interface, file: placed.capture.file, weakness}];
    });
    return watches.find(({weakness}) => !weakness) ?? watches.at(-1);
  }

  /** The capture went on for that many microseconds after the sighting, or was so quiet that it may have. */
  waited(sighting: Sighting, span: number): boolean {
    const points = this.runWith(sighting.point);
    const {frames, longestGap} = this.activityOf(points);
    const time = this.clocks.commonTime(sighting);
    const gap = this.gapsOf(points).find(({from, to}) => from < time + span && time < to);
    if (gap) return !gap.certain && frames < SPARSE;
    const mayBeQuiet = !sighting.point.placed.capture.facts.cutOff && (frames < SPARSE || longestGap > span);
    return mayBeQuiet || this.outlasted(sighting, span);
  }

  /** The capture has frames from that many microseconds after the sighting. */
  outlasted(sighting: Sighting, span: number): boolean {
    return this.activityOf(this.runWith(sighting.point)).last - this.clocks.commonTime(sighting) > span;
  }

  private mayCarryIp({protocol, tunnel, dport, payload}: Sighting): boolean {
    if (tunnel || protocol !== Proto.Udp) return !tunnel && CARRIERS.includes(protocol);
    return payload >= SMALLEST_CARGO && !!this.tunnelPorts[dport ?? 0];
  }

  private joiningWeakness(port: Port, after: Sighting): Weakness | undefined {
    if (this.recorded.outrun.has(Math.floor(this.clocks.commonTime(after) / 1e6))) return 'outrun';
    return this.unread.segments.has(nameOf(port)) ? 'cut' : undefined;
  }

  /** The ports with segments that were cut too short, and those with packets that may be tunnels and could not be opened. */
  private get unread(): Unread {
    if (this.unreadPorts) return this.unreadPorts;
    const {summaries, kept, points} = this.recorded;
    const unread = {segments: new Set<string>(), tunnels: new Set<string>()};
    for (const {client, server, protocol, unreadable} of summaries) {
      const ports = kept.column(client.first === NONE ? server.first : client.first, Col.Ports);
      if (unreadable === 0 && !CARRIERS.includes(protocol) && !this.tunnelPorts[ports & 0xffff]) continue;
      for (const seen of [client, server].flatMap(sender => sightingsOf(sender.first, kept, points))) {
        if (unreadable > 0) unread.segments.add(nameOf(seen.point));
        if (this.mayCarryIp(seen)) unread.tunnels.add(nameOf(seen.point));
      }
    }
    this.unreadPorts = unread;
    return unread;
  }

  /** On the common clock. */
  private gapsOf([point]: readonly Point[]): Gap[] {
    return (point?.placed.capture.facts.gaps ?? []).map(({from, to, certain}) => {
      const common = (time: number): number => this.clocks.commonTime({point, time});
      return {from: common(from) - (certain ? SLACK : 0), to: common(to), certain};
    });
  }

  /** The points that began and ended with this one. A file that holds several nodes was merged from separate captures. */
  private runWith(point: Point): readonly Point[] {
    const points = this.pointsOf.get(point.placed) ?? [];
    return points.every(({node}) => node === point.node) ? points : [point];
  }

  /** One node got packets from the other, yet no packet is in the captures of both: they ran at different times. */
  private missedEachOther(one: string, other: string): boolean {
    if (this.clocks.areTied(one, other)) return false;
    const {topology} = this;
    this.heard ??= new Set(
      earlyPackets(this.recorded)
        .flat()
        .flatMap(({tunnel, point, src}) => {
          const sender = tunnel ? topology.ownerOf(tunnel.src) : !topology.ownerOf(src) && topology.homeOf(src);
          return sender ? `${sender} ${point.node}` : [];
        }),
    );
    return this.heard.has(`${one} ${other}`) || this.heard.has(`${other} ${one}`);
  }

  private passes(placed: PlacedCapture, header: Header, after: Sighting): boolean {
    const {facts} = placed.capture;
    const {src, dst, dport, flags, point} = after;
    const isBareTcp = header.protocol === Proto.Tcp && !after.tunnel;
    const isSummarised = facts.summarised || point.placed.capture.facts.summarised;
    if (facts.droppedByKernel || (isSummarised && !isBareTcp && point.placed !== placed)) return false;
    if (!facts.filter) return true;
    const kept = facts.filterKeeps;
    if (kept) return kept.addresses.includes(src) || kept.addresses.includes(dst) || kept.ports.includes(dport ?? -1);
    if (!this.filters.has(facts.filter)) this.filters.set(facts.filter, captureFilter(facts.filter));
    const fragment = flags & (Flag.FirstFragment | Flag.OuterFragment) ? 'first' : undefined;
    return this.filters.get(facts.filter)?.({...header, fragment}) === true;
  }

  /** Undefined if the capture was not running then, or may well have stopped. */
  private stateAt(
    {capture}: PlacedCapture,
    points: readonly Point[],
    after: Sighting,
  ): 'running' | Weakness | undefined {
    const {frames, first, last, longestGap} = this.activityOf(points);
    const {incomplete, cutOff} = capture.facts;
    const time = this.clocks.commonTime(after);
    const quietIf = (mayBeQuiet: boolean): Weakness | undefined => (mayBeQuiet ? 'quiet' : undefined);
    if (incomplete && !capture.frame) return undefined;
    if (frames === 0) return quietIf(!incomplete);
    if (Number.isNaN(time + first)) return quietIf(points.includes(after.point));
    const gap = this.gapsOf(points).find(({from, to}) => from <= time && time < to);
    // Between two runs, or a ring's last file and its first, a capture counts as it does past its ends.
    if (gap)
      return quietIf(!gap.certain && frames < SPARSE && Math.min(time - gap.from, gap.to - time) < LONGEST_QUIET);
    const isTied = this.clocks.of(points[0])?.reference === this.clocks.of(after.point)?.reference;
    if (first <= time && time < last) return isTied ? 'running' : 'untied';
    if ((incomplete || cutOff) && time >= last) return undefined;
    const beyond = Math.max(first - time, time - last);
    return quietIf(frames < SPARSE ? beyond < LONGEST_QUIET : beyond < 3 * longestGap && longestGap > SLACK);
  }

  private activityOf(points: readonly Point[]): Activity {
    const active = points.map(({index}) => this.recorded.activity[index]).filter(activity => activity?.frames > 0);
    // A missing file is no sign that the interface is a quiet one.
    const lacksFile = points[0]?.placed.capture.facts.gaps?.some(({from}) => Number.isFinite(from));
    const gaps = active.flatMap(({longestGap}) => (longestGap > 0 && !lacksFile ? longestGap : []));
    return {
      frames: active.reduce((sum, {frames}) => sum + frames, 0),
      first: Math.min(...active.map(({first}) => first)),
      last: Math.max(...active.map(({last}) => last)),
      longestGap: gaps.length > 0 ? Math.min(...gaps) : 0,
    };
  }
}
