import {groupBy, memo} from '../base/maps.ts';
import {Proto} from '../base/protocols.ts';
import {captureFilter} from '../capture/filter/filter.ts';
import type {PlacedCapture, Point} from '../capture/points.ts';
import type {Port, Topology} from '../model/topology/topology.ts';
import {Col, Flag} from '../packet/row.ts';
import {tunnelsByPort} from '../packet/tunnel/tunnels.ts';
import type {Clocks} from './clocks/clocks.ts';
import {NONE} from './join/ring.ts';
import {earlyPackets, type Recorded} from './recorded.ts';
import {type Run, runOf, SLACK} from './run.ts';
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
/** Bytes of a tunnel's header, an Ethernet header and an IP header. */
const SMALLEST_CARGO = 42;
const CARRIERS: readonly number[] = [Proto.Ipip, Proto.Ipv6, Proto.Gre];

const nameOf = (port: Port): string => `${port.node}/${port.interface}`;
const isAmong = (names: ReadonlySet<string>, port: Port): boolean => names.size > 0 && names.has(nameOf(port));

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
    const views = this.viewsOf(port);
    if (views.length === 0 || this.recorded.isPatchy || this.missedEachOther(port.node, after.point.node))
      return undefined;
    // A tunnel packet that one capture opens and another cannot is two packets, so neither's absence means anything.
    if (isWrapped ? isAmong(this.unread.tunnels, port) : this.mayCarryIp(after)) return undefined;
    let best: Watch | undefined;
    for (const {placed, run} of views) {
      const state = this.passes(placed, header, after) && this.stateAt(placed, run, after);
      if (!state) continue;
      const weakness = state === 'running' ? this.joiningWeakness(port, after) : state;
      best = {node: port.node, interface: port.interface, file: placed.capture.file, weakness};
      if (!weakness) break;
    }
    return best;
  }

  /** The capture went on for that many microseconds after the sighting, or was so quiet that it may have. */
  waited(sighting: Sighting, span: number): boolean {
    const {frames, longestGap, gaps} = this.runWith(sighting.point);
    const time = this.clocks.commonTime(sighting);
    const gap = gaps.find(({from, to}) => from < time + span && time < to);
    if (gap) return !gap.certain && frames < SPARSE;
    const mayBeQuiet = !sighting.point.placed.capture.facts.cutOff && (frames < SPARSE || longestGap > span);
    return mayBeQuiet || this.outlasted(sighting, span);
  }

  /** The capture has frames from that many microseconds after the sighting. */
  outlasted(sighting: Sighting, span: number): boolean {
    return this.runWith(sighting.point).last - this.clocks.commonTime(sighting) > span;
  }

  private mayCarryIp({protocol, tunnel, dport, payload}: Sighting): boolean {
    if (tunnel || protocol !== Proto.Udp) return !tunnel && CARRIERS.includes(protocol);
    return payload >= SMALLEST_CARGO && !!this.tunnelPorts[dport ?? 0];
  }

  private joiningWeakness(port: Port, after: Sighting): Weakness | undefined {
    if (this.recorded.outrun.has(Math.floor(this.clocks.commonTime(after) / 1e6))) return 'outrun';
    return isAmong(this.unread.segments, port) ? 'cut' : undefined;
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

  /** The captures that take in the port. */
  private readonly viewsOf = memo((port: Port): readonly {placed: PlacedCapture; run: Run}[] =>
    [port, {node: port.node, interface: 'any'}]
      .flatMap(each => this.capturesAt.get(nameOf(each)) ?? [])
      .flatMap(({placed}) => {
        const points = this.pointsOf.get(placed) ?? [];
        const own = points.find(point => point.node === port.node && point.interface === port.interface);
        const isThere = own || (placed.node === port.node && [port.interface, 'any'].includes(placed.interface));
        return isThere ? {placed, run: own ? this.runWith(own) : this.runOf(points)} : [];
      }),
  );

  /** The points that began and ended with this one. A file that holds several nodes was merged from separate captures. */
  private readonly runWith = memo((point: Point): Run => {
    const points = this.pointsOf.get(point.placed) ?? [];
    return this.runOf(points.every(({node}) => node === point.node) ? points : [point]);
  });

  private readonly runOf = memo((points: readonly Point[]): Run => runOf(points, this.recorded, this.clocks));

  /** One node got packets from the other, yet no packet is in the captures of both: they ran at different times. */
  private missedEachOther(one: string, other: string): boolean {
    if (this.clocks.areTied(one, other)) return false;
    this.heard ??= new Set(this.sendersAndReceivers());
    return this.heard.has(`${one} ${other}`) || this.heard.has(`${other} ${one}`);
  }

  private *sendersAndReceivers(): Generator<string> {
    const {topology} = this;
    for (const packet of earlyPackets(this.recorded)) {
      for (const {tunnel, point, src} of packet) {
        const sender = tunnel ? topology.ownerOf(tunnel.src) : !topology.ownerOf(src) && topology.homeOf(src);
        if (sender) yield `${sender} ${point.node}`;
      }
    }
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
  private stateAt({capture}: PlacedCapture, run: Run, after: Sighting): 'running' | Weakness | undefined {
    const {points, frames, first, last, longestGap, gaps} = run;
    const {incomplete, cutOff} = capture.facts;
    const time = this.clocks.commonTime(after);
    const quietIf = (mayBeQuiet: boolean): Weakness | undefined => (mayBeQuiet ? 'quiet' : undefined);
    if (incomplete && !capture.frame) return undefined;
    if (frames === 0) return quietIf(!incomplete);
    if (Number.isNaN(time + first)) return quietIf(points.includes(after.point));
    const gap = gaps.find(({from, to}) => from <= time && time < to);
    // Between two runs, or a ring's last file and its first, a capture counts as it does past its ends.
    if (gap)
      return quietIf(!gap.certain && frames < SPARSE && Math.min(time - gap.from, gap.to - time) < LONGEST_QUIET);
    const isTied = this.clocks.of(points[0])?.reference === this.clocks.of(after.point)?.reference;
    if (first <= time && time < last) return isTied ? 'running' : 'untied';
    if ((incomplete || cutOff) && time >= last) return undefined;
    const beyond = Math.max(first - time, time - last);
    return quietIf(frames < SPARSE ? beyond < LONGEST_QUIET : beyond < 3 * longestGap && longestGap > SLACK);
  }
}
