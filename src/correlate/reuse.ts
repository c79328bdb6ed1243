import {Col} from '../packet/row.ts';
import type {KeptPackets} from './kept.ts';
import type {Summary} from './summary.ts';
import {Link, NONE, type PacketWindow} from './window.ts';

// Datagrams have no numbers that tell two flows with the same addresses apart, so the way that they took must.

const FIRST_TTLS = [64, 128, 255];

/** The client's datagram in that slot is another flow's, though one of its sightings has this flow's addresses. */
export function isAnotherFlow(summary: Summary, kept: KeptPackets, window: PacketWindow, slot: number): boolean {
  const {client, server} = summary;
  if (client.first === NONE) return false;
  const {words} = window.rows;
  const row = slot * Col.Stride;
  const point = kept.column(client.first, Col.Point);
  // Containers on two nodes may have the same addresses.
  if (window.points[point].node !== window.points[words[row + Col.Point]].node) {
    return (
      ((client.points | server.points) & window.links[slot * Link.Stride + Link.Points]) === 0 &&
      FIRST_TTLS.includes(words[row + Col.Ttl]) &&
      kept.column(client.first, Col.Ttl) === words[row + Col.Ttl]
    );
  }
  if (server.packets === 0) return false;

  // Once conntrack has forgotten an answered flow, the same call may be sent to another endpoint.
  const [before, now] = [new Set<string>(), new Set<string>()];
  for (let seen = client.first; seen !== NONE; seen = kept.next(seen)) {
    before.add(destinationOf(kept.rowsOf(seen).words, kept.offsetOf(seen)));
  }
  for (let seen = slot; seen !== NONE; seen = window.links[seen * Link.Stride + Link.Next]) {
    now.add(destinationOf(words, seen * Col.Stride));
  }
  return [...before].some(end => !now.has(end)) && [...now].some(end => !before.has(end));
}

const destinationOf = (words: Int32Array, at: number): string =>
  `${words[at + Col.Dst]} ${words[at + Col.Ports] & 0xffff}`;
