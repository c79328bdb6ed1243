// Wireshark follows a connection by its addresses, and takes a second frame of one packet for a retransmission.

import {formatEnd} from '../base/address.ts';
import {memo} from '../base/maps.ts';
import type {Sighting} from '../correlate/sighting.ts';
import {Sending, type StreamedPacket} from '../correlate/traffic.ts';

/** A point, and the connection's ends as they look there. */
type Vantage = {readonly point: number; readonly addresses: string; readonly ends: string; readonly inTunnel: boolean};
type Counted = {readonly vantage: Vantage; count: number};

const TRAITS = ['ends', 'addresses', 'point', 'inTunnel'] as const;

function vantageOf(hop: Sighting, byClient: boolean): Vantage | undefined {
  if (!hop.point.placed.capture.frame) return undefined;
  const [client, server] = byClient ? (['src', 'dst'] as const) : (['dst', 'src'] as const);
  return {
    point: hop.point.index,
    addresses: `${hop[client]} ${hop[server]}`,
    ends: `${formatEnd(hop, client)} ${formatEnd(hop, server)}`,
    inTunnel: hop.tunnel !== null,
  };
}

/** The one that saw most packets, which lies before any loss. Of equals, the nearest to the client. */
function bestOf(ways: Iterable<{packet: StreamedPacket; count: number}>): Counted | undefined {
  const seen = new Map<string, Counted & {last: StreamedPacket}>();
  for (const {packet, count} of ways)
    for (const hop of packet.hops) {
      const vantage = vantageOf(hop, packet.byClient);
      if (!vantage) continue;
      const key = `${vantage.point} ${vantage.ends} ${vantage.inTunnel}`;
      const known = seen.get(key);
      if (known?.last !== packet) seen.set(key, {vantage, count: (known?.count ?? 0) + count, last: packet});
    }
  return [...seen.values()].sort(
    (a, b) => b.count - a.count || Number(a.vantage.inTunnel) - Number(b.vantage.inTunnel),
  )[0];
}

/** Chooses one hop for each packet: at one point for each connection, and for what that did not see, the most alike. */
export class OneCopy {
  private readonly counting = new Map<number, Map<StreamedPacket['way'], {packet: StreamedPacket; count: number}>>();
  private readonly best = new Map<number, Vantage | undefined>();
  private readonly choiceFor = memo((_way: StreamedPacket['way']): {index?: number} => ({}));

  /** Every packet is counted before any is chosen for. */
  count(packet: StreamedPacket): void {
    const {id, way} = packet;
    if (this.best.has(id)) return;
    const ways = this.counting.get(id) ?? new Map();
    ways.set(way, {packet, count: (ways.get(way)?.count ?? 0) + 1});
    this.counting.set(id, ways);
    if (!packet.isLast) return;
    this.best.set(id, bestOf(ways.values())?.vantage);
    this.counting.delete(id);
  }

  /** An index into its hops, or -1. */
  choose({id, way, hops, byClient, entry}: StreamedPacket): number {
    const [best, choice] = [this.best.get(id), this.choiceFor(way)];
    if (choice.index === undefined) {
      const scores = hops.map(hop => {
        const own = vantageOf(hop, byClient);
        return own ? TRAITS.reduce((sum, trait) => 2 * sum + Number(own[trait] === best?.[trait]), 0) : -1;
      });
      choice.index = scores.indexOf(Math.max(0, ...scores));
    }
    // That point has the data of such a piece in a larger frame.
    const isPiece = entry?.sending === Sending.Repeat && hops[choice.index]?.point.index !== best?.point;
    return isPiece ? -1 : choice.index;
  }
}
