import {mix} from '../base/mix.ts';
import {isIcmp} from '../base/protocols.ts';
import {Col} from '../packet/row.ts';
import type {KeptPackets} from './connections/kept.ts';
import {NONE} from './join/ring.ts';
import type {Summary} from './traffic.ts';

/** 53 bits of hash over the first packets each way, less the client's port, sequence numbers and times. */
export function shapeOf(kept: KeptPackets, summary: Summary, clientPort: number): number {
  const {client, server, protocol} = summary;
  let low = protocol;
  let high = Number(summary.opened) + 2 * Number(summary.clientFirst);
  const packets = [client.first, client.widest, server.first, server.widest, summary.answer];
  for (let index = 0; index < packets.length; index++) {
    for (let row = packets[index]; row !== NONE; row = kept.next(row)) {
      const {words} = kept.rowsOf(row);
      const at = kept.offsetOf(row);
      const ports = words[at + Col.Ports];
      const own = index < 2 ? ports >>> 16 : ports & 0xffff;
      // An echo has its identifier for both ports.
      const other = isIcmp(protocol) ? 0 : index < 2 ? ports & 0xffff : ports >>> 16;
      const flags = mix(mix(1, 2 * index + Number(own === clientPort)), words[at + Col.Flags]);
      const place = mix(flags, words[at + Col.Point] + (words[at + Col.Ttl] << 24));
      const link = mix(mix(words[at + Col.OuterDst], words[at + Col.DstMac]), words[at + Col.OuterSrc]);
      const src = mix(place, words[at + Col.Src]);
      const dst = mix(link, words[at + Col.Dst]);
      low = mix(mix(mix(low, src), dst), other + (words[at + Col.Kind] << 16));
      high = mix(mix(high ^ dst, other), low ^ src);
    }
  }
  return (high >>> 11) * 2 ** 32 + (low >>> 0);
}
