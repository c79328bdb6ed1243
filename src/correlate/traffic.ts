import type {Address, Side} from '../base/address.ts';
import type {PlacedCapture, Point} from '../capture/points.ts';
import type {Cluster} from '../model/cluster.ts';
import {Topology} from '../model/topology/topology.ts';
import type {FrameDetail} from '../packet/detail.ts';
import {Col} from '../packet/row.ts';
import {Clocks} from './clocks/clocks.ts';
import type {Kept} from './connections/kept.ts';
import type {
  Incident as MutableIncident,
  Sender as MutableSender,
  Summary as MutableSummary,
} from './connections/summary.ts';
import {Coverage} from './coverage.ts';
import {FrameIndex} from './frame-index.ts';
import {Directions} from './hops/directions.ts';
import {isLogged, withLogged} from './hops/logged-hops.ts';
import {inOrderOfTravel, withWholeSegments} from './hops/order.ts';
import {withFlooded} from './hops/stays.ts';
import {tunnelsSeenIn} from './hops/tunnel-ends.ts';
import {NONE} from './join/ring.ts';
import type {MacClaim} from './mac-claims.ts';
import type {Solicitation} from './neighbour-log.ts';
import {type Frame, frameAt, PacketStream, type Visitor} from './packet-stream.ts';
import {type Period, periodsOf} from './periods.ts';
import {earlyPackets, type Recorded} from './recorded.ts';
import {shapeOf} from './shape.ts';
import {type Sighting, sightingsOf} from './sighting.ts';
import type {Entry} from './stream/ledger.ts';

export type {Clock} from './clocks/clocks.ts';
export type {Kept} from './connections/kept.ts';
export {Sending} from './connections/settled.ts';
export {bestSeen} from './connections/summary.ts';
export {NONE} from './join/ring.ts';
export type {MacClaim} from './mac-claims.ts';
export type {Frame, StreamedPacket, Visitor} from './packet-stream.ts';
export type {Period} from './periods.ts';

type Method = (...args: never[]) => unknown;
type Frozen<Value> = Value extends readonly (infer Item)[]
  ? readonly Frozen<Item>[]
  : Value extends object
    ? {readonly [Key in keyof Value as Value[Key] extends Method ? never : Key]: Frozen<Value[Key]>}
    : Value;

export type Summary = Frozen<MutableSummary>;
export type Sender = Frozen<MutableSender>;
export type Incident = Frozen<MutableIncident>;

/** One transmission at every point that saw it, in the order of travel. */
export type Packet = {readonly hops: readonly Sighting[]; readonly byClient: boolean; readonly entry?: Frozen<Entry>};

/** All that leaves the correlator. Packets stay in rows until they are asked for. */
export class Traffic {
  /** That of the dumps, with what the captures add. */
  readonly topology: Topology;
  readonly clocks: Clocks;
  readonly coverage: Coverage;
  readonly frameIndex: FrameIndex;
  readonly points: readonly Point[];
  readonly periods: readonly Period[];
  /** By id, in order of time. */
  readonly summaries: readonly Summary[];
  private readonly directions: Directions;

  constructor(
    private readonly recorded: Recorded,
    cluster: Cluster,
  ) {
    this.points = recorded.points.all;
    this.summaries = recorded.summaries;
    this.topology = new Topology(cluster, tunnelsSeenIn(earlyPackets(recorded)));
    this.directions = new Directions(this.topology);
    this.clocks = new Clocks(recorded, this.topology);
    this.periods = periodsOf(recorded, this.clocks);
    this.frameIndex = new FrameIndex(recorded);
    this.coverage = new Coverage(recorded, this.clocks, this.topology);
  }

  /** In the order of travel, with their directions; empty for NONE. */
  hops(packet: Kept): Sighting[] {
    return this.arranged(this.sightings(packet));
  }

  /** In the order in which they were read, which is cheaper. */
  sightings(packet: Kept): Sighting[] {
    return sightingsOf(packet, this.recorded.kept, this.recorded.points);
  }

  /** When the packet was first seen, on the common clock. */
  timeOf(packet: Kept): number {
    const {kept} = this.recorded;
    return this.clocks.commonTime({point: this.points[kept.column(packet, Col.Point)], time: kept.time(packet)});
  }

  /** The one that its times lie in. Undefined if it has none. */
  periodOf({start, client, server, clientFirst}: Summary): Period | undefined {
    if (Number.isNaN(start)) return undefined;
    if (this.periods.length === 1) return this.periods[0];
    const point = this.points[this.recorded.kept.column((clientFirst ? client : server).first, Col.Point)];
    return this.periods.find(({base}) => base === this.clocks.of(point)?.base);
  }

  /** Microseconds from a request's first sighting at a point to its reply's last there. */
  roundTripAt({index}: Point, request: Kept, reply: Kept): number {
    const {kept} = this.recorded;
    return kept.timeAt(reply, index, 'last') - kept.timeAt(request, index, 'first');
  }

  /** The client's port in the first row of the connection. */
  clientPortOf({client, server}: Summary): number {
    const {kept} = this.recorded;
    return client.first === NONE
      ? kept.column(server.first, Col.Ports) & 0xffff
      : kept.column(client.first, Col.Ports) >>> 16;
  }

  /** Whether either end of the packet fits at some point, inside a tunnel or outside; or that `side` of it, inside. Cheaper than its sightings. */
  hasEnd(packet: Kept, fits: (address: Address, port: number) => boolean, side?: Side): boolean {
    const {kept, points} = this.recorded;
    const {addresses} = points.shared;
    const inRow = (row: number, src: Col, dst: Col, ports: Col): boolean =>
      (side !== 'dst' && fits(addresses.address(kept.column(row, src)), kept.column(row, ports) >>> 16)) ||
      (side !== 'src' && fits(addresses.address(kept.column(row, dst)), kept.column(row, ports) & 0xffff));
    for (let row = packet; row !== NONE; row = kept.next(row)) {
      if (inRow(row, Col.Src, Col.Dst, Col.Ports)) return true;
      if (!side && kept.column(row, Col.Tunnel) !== 0 && inRow(row, Col.OuterSrc, Col.OuterDst, Col.OuterPorts))
        return true;
    }
    return false;
  }

  /** One number for connections whose first packets differ only in the client's port, their numbers and their times. */
  shapeOf(summary: Summary): number {
    return shapeOf(this.recorded.kept, summary, this.clientPortOf(summary));
  }

  /** Reads the frame again. */
  detail({point, position}: Pick<Sighting, 'point' | 'position'>): FrameDetail {
    return point.placed.capture.detail(position, this.recorded.points.contextOf(point.placed));
  }

  framesAt({index}: Point): number {
    return this.recorded.activity[index]?.frames ?? 0;
  }

  /** Where the address was asked for by ARP or neighbour discovery, and has not answered since. */
  unanswered(address: Address): readonly Solicitation[] {
    return this.recorded.neighbours.unanswered(this.recorded.points.shared.addresses.key(address));
  }

  /** The addresses that several MACs claim, at whatever points, or that one has announced. */
  disputedAddresses(): {address: Address; claims: readonly MacClaim[]}[] {
    const {neighbours, points} = this.recorded;
    const all = neighbours.claims
      .disputed()
      .map(([key, claims]) => ({address: points.shared.addresses.address(key), claims}));
    // A host that has no address yet asks from these.
    return all.filter(({address}) => address !== '0.0.0.0' && address !== '::');
  }

  /** Every packet of those connections, in order of time. Those that were not kept are read again. */
  async packets(ids: readonly number[]): Promise<(id: number) => Packet[]> {
    const wanted = new Set(ids);
    const areKept = ids.every(id => this.summaries[id].all);
    const {summaries, kept, points} =
      (!areKept && (await this.recorded.reread?.(id => wanted.has(id)))) || this.recorded;
    return id => {
      const packets = (summaries[id].all ?? []).map(({packet, byClient, entry}) => ({
        hops: this.arranged(sightingsOf(packet, kept, points)),
        byClient,
        entry,
      }));
      return withWholeSegments(packets, hops => this.inOrder(hops));
    };
  }

  /** Reads the captures again, and holds no packet once it has been visited. */
  stream(visitor: Visitor): Promise<void> {
    return new PacketStream(this.recorded, this.clocks, sightings => this.arranged(sightings), visitor).run();
  }

  /** Every frame of a capture, whether or not it is part of a connection. */
  *frames(placed: PlacedCapture): Generator<Frame> {
    const reader = this.recorded.timebases?.open(placed);
    for (let count = reader?.read() ?? 0; reader && count > 0; count = reader.read())
      for (let at = 0; at < count * Col.Stride; at += Col.Stride) yield frameAt(reader.rows, at, this.recorded);
  }

  private inOrder(sightings: readonly Sighting[]): Sighting[] {
    return inOrderOfTravel(sightings, this.topology, this.clocks);
  }

  private arranged(all: Sighting[]): Sighting[] {
    const arrange = (captured: Sighting[]): Sighting[] =>
      withFlooded(this.topology, captured, own => this.directions.orient(this.inOrder(own)));
    return all.some(isLogged) ? withLogged(this.inOrder(all), arrange) : arrange(all);
  }
}
