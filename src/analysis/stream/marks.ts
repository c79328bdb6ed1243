// The very packets that a connection's counts of loss are about.

import {groupBy} from '../../base/maps.ts';
import {Proto} from '../../base/protocols.ts';
import type {Sighting} from '../../correlate/sighting.ts';
import type {Packet} from '../../correlate/traffic.ts';
import type {Connection} from '../explain/connection.ts';
import {type Loss, lossesOf, type Source} from './loss.ts';
import type {Stretch} from './ways.ts';

export type LossMark = Stretch & {
  /** More than one where several pieces of a large segment were lost, or tries were joined. */
  packets: number;
  /** `earlier`: a packet that this one replaces, and that no point saw. `part`: some of a segment that offload cut up. */
  readonly what: 'itself' | 'part' | 'earlier';
};

export type Marks = {
  readonly lost: readonly LossMark[];
  /** It is the packet that the connection failed on, or another try of that which got no further. */
  readonly hasFailed: boolean;
};

type Sent = Omit<Packet, 'hops'>;
type Candidate = {readonly packet: Sent; readonly count: number; readonly what: LossMark['what']};

/** Of each way: the packets that are proved lost, and those that nothing confirms. Both are used up. */
class Candidates {
  private readonly proved: Map<string, Candidate[]>;
  private readonly open: Map<string, Candidate[]>;

  constructor(packets: readonly Sent[]) {
    const proved = packets.flatMap(packet =>
      (packet.entry?.losses ?? []).map(({way, part, count, isEarlier}) => {
        const what = isEarlier ? 'earlier' : part === 'rest' ? 'part' : 'itself';
        return {key: `${packet.byClient} ${way} ${part}`, packet, count, what} as const;
      }),
    );
    const open = packets
      .filter(({entry}) => entry?.isOpen)
      .map(
        packet => ({key: `${packet.byClient} ${packet.entry?.way} whole`, packet, count: 1, what: 'itself'}) as const,
      );
    this.proved = groupBy(proved, ({key}) => key);
    this.open = groupBy(open, ({key}) => key);
  }

  *take({byClient}: Loss, {way, part, packets, spared}: Source): Generator<Candidate> {
    const key = `${byClient} ${way} ${part}`;
    let left = packets;
    this.open.get(key)?.splice(0, spared);
    for (const list of [this.proved.get(key) ?? [], this.open.get(key) ?? []]) {
      let used = 0;
      for (; left > 0 && used < list.length; left -= list[used++].count)
        yield {...list[used], count: Math.min(left, list[used].count)};
      list.splice(0, used);
    }
  }
}

export function isFailedTry({failure, refusal}: Connection, {hops, byClient}: Packet): boolean {
  if (!failure || (refusal && !['dropped', 'logged'].includes(failure.fate.kind))) return false;
  const [{last, what}, own] = [failure, hops.at(-1) as Sighting];
  if (byClient !== failure.byClient || own.point !== last.point) return false;
  if (own.position === last.position) return true;
  const isAlike = own.protocol === last.protocol && own.kind === last.kind && own.ttl === last.ttl;
  return isAlike && (own.protocol === Proto.Tcp ? own.seq === last.seq : what !== 'data');
}

/** Of all the connection's packets, the lost ones. They add up to `lossesOf`. */
export function lossMarksOf(connection: Connection, packets: readonly Sent[]): Map<Sent, LossMark[]> {
  const lost = new Map<Sent, LossMark[]>();
  const losses = lossesOf(connection).filter(loss => loss.packets > 0);
  const candidates = new Candidates(losses.length > 0 ? packets : []);
  for (const loss of losses) {
    const {after, before} = loss;
    for (const {packet, count, what} of loss.sources.flatMap(source => [...candidates.take(loss, source)])) {
      const marks = lost.get(packet) ?? [];
      const same = marks.find(mark => mark.after === after && mark.before === before && mark.what === what);
      if (same) same.packets += count;
      else lost.set(packet, [...marks, {after, before, what, packets: count}]);
    }
  }
  return lost;
}

/** One for each packet. */
export function marksOf(connection: Connection, packets: readonly Packet[]): Marks[] {
  const lost = lossMarksOf(connection, packets);
  return packets.map(packet => ({lost: lost.get(packet) ?? [], hasFailed: isFailedTry(connection, packet)}));
}
