// When each end first spoke. A proxy's two connections share no header field, but it cannot pass on what it has not yet had.
import type {Settled} from '../connections/settled.ts';
import type {FramePlace} from './messages-place.ts';

export const NEVER = -1;

/** Times are whole microseconds after the connection's start, at a packet's first sighting. */
export class FirstWords {
  /** The server's SYN-ACK. */
  accepted = NEVER;
  /** The client's first data, or its first HTTP request, and the server's first data. */
  asked = NEVER;
  answered = NEVER;
  /** The longest that one of these or the opening took from its first sighting to its last. */
  transit = 0;
  /** The captures missed the first data of an end, so these are the times of later data. */
  isLate = false;
  /** The frame that starts with a PROXY header. */
  header: FramePlace | null = null;
}

export function noteTime(
  first: FirstWords,
  what: 'accepted' | 'asked' | 'answered',
  start: number,
  packet: Settled,
): void {
  first[what] = Math.floor(Math.max(0, packet.time - start) || 0);
  noteTransit(first, packet);
}

export function noteTransit(first: FirstWords, {time, arrival}: Settled): void {
  first.transit = Math.max(first.transit, Math.ceil(arrival - time) | 0);
}
