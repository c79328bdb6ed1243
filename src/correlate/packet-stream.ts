// Every packet of the captures in turn, with no more held than the connections that are open need.

import {Col, Flag, type Rows} from '../packet/row.ts';
import type {Clocks} from './clocks/clocks.ts';
import type {KeptPackets} from './connections/kept.ts';
import type {Listed, Summary} from './connections/summary.ts';
import {isWhole, wholeFramesOf} from './hops/order.ts';
import {type Way, Ways} from './hops/ways.ts';
import {NeighbourLog} from './neighbour-log.ts';
import type {Recorded} from './recorded.ts';
import {type Sighting, sightingsOf} from './sighting.ts';
import type {Packet} from './traffic.ts';

export type Frame = Pick<Sighting, 'point' | 'position' | 'time'> & {readonly isAboutNeighbours: boolean};

export type StreamedPacket = Packet & {
  readonly id: number;
  /** Its place among its connection's packets, which is the same in every stream. */
  readonly ordinal: number;
  /** Of its first sighting, on the common clock. */
  readonly time: number;
  /** One object for the packets of a connection that go alike. */
  readonly way: Way;
  /** The connection has ended, though an ICMP error or a fragment may still follow. */
  readonly isLast: boolean;
};

export type Visitor = {
  readonly wants: (id: number) => boolean;
  /** Later packets are to show in the entries of this connection's earlier ones, which are therefore all held. */
  readonly settlesEntries?: (id: number) => boolean;
  /** Each frame as it is read, and so before its packet. */
  readonly frame?: (frame: Frame) => void;
  /** In the order of their first sightings. */
  readonly packet: (packet: StreamedPacket) => void;
  /** Now and then. */
  readonly pause?: () => void;
};

type Open = {readonly ways: Ways; readonly wholes: Packet[]};

/** The pieces of a segment follow it before so many more segments do. */
const MOST_WHOLES = 16;
const MOST_PAIRS = 4096;

export class PacketStream {
  private readonly open = new Map<number, Open>();
  private readonly counts: Uint32Array;
  /** By a packet's source and destination. */
  private readonly waysBetween = new Map<string, Ways>();
  private waiting: [Summary, Listed][] = [];

  constructor(
    private readonly recorded: Recorded,
    private readonly clocks: Clocks,
    private readonly arrange: (sightings: Sighting[]) => Sighting[],
    private readonly visitor: Visitor,
  ) {
    this.counts = new Uint32Array(recorded.summaries.length);
  }

  async run(): Promise<void> {
    const {wants, frame} = this.visitor;
    await this.recorded.reread?.(wants, {
      onRow: frame && ((rows, at) => frame(frameAt(rows, at, this.recorded))),
      onListed: (summary, listed) => this.waiting.push([summary, listed]),
      onPause: kept => this.handOn(kept),
    });
  }

  private handOn(kept: KeptPackets): void {
    const {waiting, visitor} = this;
    this.waiting = [];
    const lastOf = new Map(waiting);
    for (const [summary, listed] of waiting) {
      const isLast = lastOf.get(summary) === listed && !(summary.last < this.recorded.summaries[summary.id].last);
      visitor.packet(this.packetOf(summary.id, listed, kept, isLast));
      if (isLast) this.open.delete(summary.id);
      listed.packet = kept.release(listed.packet);
    }
    for (const summary of lastOf.keys()) if (!visitor.settlesEntries?.(summary.id)) summary.all = [];
    visitor.pause?.();
  }

  private packetOf(id: number, {packet, byClient, entry}: Listed, kept: KeptPackets, isLast: boolean): StreamedPacket {
    const open = this.open.get(id) ?? {ways: new Ways(true), wholes: []};
    this.open.set(id, open);
    const own = {hops: sightingsOf(packet, kept, this.recorded.points), byClient};
    const sightings = open.wholes.length > 0 ? [...own.hops, ...wholeFramesOf(own, open.wholes)] : own.hops;
    if (isWhole(own) && open.wholes.push(own) > MOST_WHOLES) open.wholes.shift();
    const {way, hops} = open.ways.follow(sightings, this.arrangeAsBefore);
    return {
      id,
      ordinal: this.counts[id]++,
      time: this.clocks.commonTime(own.hops[0]),
      hops,
      way,
      byClient,
      entry,
      isLast,
    };
  }

  private readonly arrangeAsBefore = (sightings: Sighting[]): Way => {
    if (this.waysBetween.size >= MOST_PAIRS) this.waysBetween.clear();
    const pair = `${sightings[0].src} ${sightings[0].dst}`;
    const ways = this.waysBetween.get(pair) ?? new Ways(false);
    this.waysBetween.set(pair, ways);
    return ways.follow(sightings, this.arrange).hops;
  };
}

export const frameAt = ({words, floats}: Rows, at: number, {points}: Recorded): Frame => ({
  point: points.all[words[at + Col.Point]],
  position: floats[(at + Col.Position) >> 1],
  time: words[at + Col.Flags] & Flag.HasTime ? floats[(at + Col.Time) >> 1] : null,
  isAboutNeighbours: NeighbourLog.concerns(words, at),
});
