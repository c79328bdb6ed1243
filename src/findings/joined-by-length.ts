import {sameEnds} from '../base/address.ts';
import type {Sighting} from '../correlate/sighting.ts';

/** Brief text shows nothing else of a datagram, so what looks like NAT may be two of one length. */
export const isJoinedByLength = (hops: readonly Sighting[]): boolean =>
  hops.some(({id, seq, ack}) => id === null && seq === null && ack === null) &&
  hops.some(hop => !sameEnds(hop, hops[0]));

export const TWO_PACKETS =
  'Only their length and one end tie its hops together, so they may be of two packets. `tcpdump -v` or `-w` would tell.';
