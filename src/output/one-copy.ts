// Wireshark follows a connection by its addresses, and takes a second frame of one packet for a retransmission.

import {formatEnd} from '../base/address.ts';
import type {Sighting} from '../correlate/sighting.ts';
import {type Packet, Sending} from '../correlate/traffic.ts';

/** A point, and the connection's ends as they look there. */
type Vantage = {readonly point: number; readonly addresses: string; readonly ends: string; readonly inTunnel: boolean};

function vantageOf(hop: Sighting, byClient: boolean): Vantage {
  const [client, server] = byClient ? (['src', 'dst'] as const) : (['dst', 'src'] as const);
  return {
    point: hop.point.index,
    addresses: `${hop[client]} ${hop[server]}`,
    ends: `${formatEnd(hop, client)} ${formatEnd(hop, server)}`,
    inTunnel: hop.tunnel !== null,
  };
}

const withBytes = ({hops}: Packet): Sighting[] => hops.filter(({point}) => point.placed.capture.frame);

/** The one that saw most packets, which lies before any loss. Of equals, the nearest to the client. */
function bestVantage(packets: readonly Packet[]): Vantage | undefined {
  const seen = new Map<string, {vantage: Vantage; count: number; last?: Packet}>();
  for (const packet of packets)
    for (const hop of withBytes(packet)) {
      const vantage = vantageOf(hop, packet.byClient);
      const key = `${vantage.point} ${vantage.ends} ${vantage.inTunnel}`;
      const known = seen.get(key) ?? {vantage, count: 0};
      seen.set(key, {vantage, count: known.count + Number(known.last !== packet), last: packet});
    }
  const ranked = [...seen.values()].sort(
    (a, b) => b.count - a.count || Number(a.vantage.inTunnel) - Number(b.vantage.inTunnel),
  );
  return ranked[0]?.vantage;
}

/** Chooses one hop for each of a connection's packets: at one point, and for what that did not see, the most alike. */
export function oneCopyOf(packets: readonly Packet[]): (packet: Packet) => Sighting[] {
  const best = bestVantage(packets);
  return packet => {
    const likeness = (hop: Sighting): number => {
      const own = vantageOf(hop, packet.byClient);
      const traits = ['ends', 'addresses', 'point', 'inTunnel'] as const;
      return traits.reduce((sum, trait) => 2 * sum + Number(own[trait] === best?.[trait]), 0);
    };
    const hops = withBytes(packet).map(hop => ({hop, score: likeness(hop)}));
    const chosen = hops.sort((a, b) => b.score - a.score)[0]?.hop;
    // That point has the data of such a piece in a larger frame.
    const isPiece = packet.entry?.sending === Sending.Repeat && chosen?.point.index !== best?.point;
    return chosen && !isPiece ? [chosen] : [];
  };
}
