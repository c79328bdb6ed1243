// How a connection ended, and what went before that: who spoke last, a silence, data that was sent over and over.
import type {Holder} from '../connections/summary.ts';

/** What tells one host's packets from another's, as the first point to see a packet shows it. */
export type Stamp = {readonly point: number; readonly ttl: number; readonly id: number; readonly idsCount: boolean};

/** A stamp as one small integer, since each packet leaves one. */
export const packStamp = (point: number, ttl: number, id: number, idsCount: boolean): number =>
  ((point & 31) << 25) | (Number(idsCount) << 24) | (ttl << 16) | (id & 0xffff);

export const stampOf = (packed: number): Stamp => ({
  point: packed >> 25,
  ttl: (packed >> 16) & 255,
  id: packed & 0xffff,
  idsCount: (packed & (1 << 24)) !== 0,
});

/** Further from the last, an IP ID is not from the same counter. */
const ID_LEAP = 4096;

/** Linux gives a reset the ID 0 where it has no socket. */
export const leapsFrom = ({id, idsCount}: Stamp, next: number): boolean =>
  idsCount && next !== 0 && Math.abs(((next - id) << 16) >> 16) > ID_LEAP;

/** The first RST or ABORT, and how things stood then. */
export type Abort = Holder & {
  readonly byClient: boolean;
  readonly time: number;
  /** Which ends had sent a FIN or SHUTDOWN. */
  readonly senderHadFinished: boolean;
  readonly peerHadFinished: boolean;
  /** See `Closing.turn`. */
  readonly turn: number;
  /** Microseconds since data was last sent. */
  readonly waited: number;
  /** Data had been sent over and over before it. */
  readonly followsStall: boolean;
  /** It went the way of that end's other packets, with their TTL and an IP ID that fits. */
  readonly isLikeOthers: boolean;
  /** The end in whose name it came went on as if it knew nothing of it. */
  isDisowned: boolean;
};

/** A silence after which the two ends have not yet heard each other. `packet` ended it; NONE if it went the usual way. */
export type Silence = Holder & {
  readonly byClient: boolean;
  /** Microseconds. */
  readonly length: number;
  readonly end: number;
  /** TCP: what an answer must acknowledge, and whether the packet went on where its sender had stopped. */
  readonly upTo: number;
  readonly isInOrder: boolean;
  /** It is a FIN or a reset with no data, so that nothing is lost with it. */
  readonly isFarewell: boolean;
  readonly wasHalfClosed: boolean;
  /** The server had sent something before it. */
  readonly wasAnswered: boolean;
};

/** The same data, sent again and again. Packets are kept from the second time on. */
export type Retry = Holder & {
  readonly byClient: boolean;
  readonly seq: number;
  readonly since: number;
  count: number;
  /** Bytes that the sender had got through since the other end last spoke. */
  readonly delivered: number;
  /** The other end's latest acknowledgement of this very data, and the sender's latest small packet. */
  readonly acknowledgement: Holder;
  readonly small: Holder;
};

export class Closing {
  /** When the latest packet was first seen. */
  heard = Number.NaN;
  /** Bytes that one end has sent since the other last sent any: above 0 the client's, below 0 the server's. */
  turn = 0;
  /** Of each end's latest packet other than a reset, packed. */
  clientStamp = 0;
  serverStamp = 0;
  /** Who sent the first FIN or SHUTDOWN, and how many microseconds after the start. */
  closedBy: 'client' | 'server' | null = null;
  closedAfter = 0;
  abort: Abort | null = null;
  silence: Silence | null = null;
  retry: Retry | null = null;
}

export const heldByClosing = ({abort, silence, retry}: Closing): Holder[] =>
  [abort, silence, retry, retry?.acknowledgement, retry?.small].filter(holder => !!holder);
