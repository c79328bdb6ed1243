import {NONE} from '../join/ring.ts';
import {Closing, heldByClosing} from '../stream/closing.ts';
import {type Delivery, heldByDelivery, type Question} from '../stream/delivery.ts';
import type {Entry} from '../stream/ledger.ts';
import type {Messages} from '../stream/messages.ts';
import {FirstWords} from '../stream/messages-first.ts';
import {heldByTiming, Timing} from '../stream/timing.ts';
import type {Kept} from './kept.ts';

/** Something that keeps a packet. */
export type Holder = {packet: Kept};

/** Strays, ICMP errors and later fragments have no entry. */
export type Listed = Holder & {readonly byClient: boolean; readonly entry?: Entry};

/** What one end of a connection sent. */
export class Sender {
  packets = 0;
  /** Of payload, retransmissions left out. */
  bytes = 0;
  first: Kept = NONE;
  /** A later packet that passed more points than the first. */
  widest: Kept = NONE;
  /** As bits modulo 32: the points of the widest packet, those of the first, and the one that saw the first first. */
  points = 0;
  firstPoints = 0;
  origin = 0;
  /** The way of most of its recent packets, and the lead that this has over others. */
  way = 0;
  lead = 0;
  /** A packet that went another way than most, or less far: in TCP the first such that is still unacknowledged. */
  odd: Kept = NONE;
  /** The largest IP length that passed all of `points`. */
  largest = 0;
  /** TCP: the first sequence number, and the one after all that it sent. Valid once `counting`. Of echoes, `next` is the latest number. */
  start = 0;
  next = 0;
  acknowledged = 0;
  counting = false;
  /** Until then, the point whose relative numbers they are, as in tshark's lines. */
  relativeAt = NONE;
  finished = false;
  /** Null while nothing has gone wrong, as with most. */
  repeats: Repeats | null = null;
  delivery: Delivery | null = null;
  questions: Question[] | null = null;

  /** The way of the first packet and how often that was seen, and the most that any was. */
  firstWay = 0;
  firstSightings = 0;
  mostSightings = 0;
  /** The last such most that a second packet came to. */
  usualSightings = 0;
  /** Its latest TCP timestamp, and when its latest data was last seen. */
  tick = 0;
  arrival = Number.NaN;

  /** Replaces each packet that it keeps by what `change` makes of it. */
  changePackets(change: (packet: Kept) => Kept): void {
    const {repeats} = this;
    for (const key of ['first', 'widest', 'odd'] as const) this[key] = change(this[key]);
    if (repeats) for (const key of ['lastOpening', 'stuck'] as const) repeats[key] = change(repeats[key]);
  }
}

/** The packet of one sender that the most points saw. */
export const bestSeen = ({first, widest}: Pick<Sender, 'first' | 'widest'>): Kept => (widest === NONE ? first : widest);

export class Repeats {
  /** Of the SYN or SYN-ACK. */
  openings = 0;
  lastOpening: Kept = NONE;
  /** The latest retransmission that no acknowledgement has answered, and how often its data was sent again. */
  stuck: Kept = NONE;
  stuckCount = 0;
  /** A packet passed all points after `stuck` first failed to. */
  othersPassed = false;
}

/** A reset, or an ICMP error about the connection. */
export type Incident = {
  packet: Kept;
  /** Who sent the reset, or the packet that the ICMP error quotes. */
  readonly byClient: boolean;
  /** No answer had been seen before it. */
  readonly atOpening: boolean;
};

/** All that is remembered of a connection. Its size does not grow with the number of packets. */
export class Summary {
  readonly client = new Sender();
  readonly server = new Sender();
  /** The server's first packet after the client's first, where that is not `server.first`. */
  answer: Kept = NONE;
  /** It began with a SYN, an echo request or an INIT, so who the client is is not a guess. */
  opened = false;
  /** TCP and SCTP: the client sent something other than a SYN, a reset or an INIT. */
  proceeded = false;
  /** Packets of an earlier connection with the same ports that its SYN provoked. */
  strays = 0;
  /** TCP segments whose flags the snap length cut off at every point. */
  unreadable = 0;
  /** On the common clock. */
  last: number;
  /** When data was last sent. */
  moved = Number.NaN;
  reset: Incident | null = null;
  /** ICMP errors, the first of each kind. */
  errors: Incident[] | null = null;
  /** What the analysers of `stream/` have found. They have no methods, which `copy` would lose. */
  timing = new Timing();
  messages: Messages = null;
  first = new FirstWords();
  closing = new Closing();
  /** Every packet, if asked for. */
  all: Listed[] | null = null;

  constructor(
    /** Unique among the connections that are held. */
    readonly id: number,
    readonly protocol: number,
    readonly start: number,
    /** The first packet that the captures hold is the client's. */
    readonly clientFirst: boolean,
  ) {
    this.last = start;
  }

  get closed(): boolean {
    return this.reset !== null || (this.client.finished && this.server.finished);
  }

  /** One that no longer changes with this, and whose packets are where `keep` puts them. */
  copy(id: number, keep: (packet: Kept) => Kept): Summary {
    const {client, server, ...rest} = structuredClone(this);
    const copy = Object.assign(new Summary(id, this.protocol, this.start, this.clientFirst), rest, {id});
    Object.assign(copy.client, client);
    Object.assign(copy.server, server);
    copy.changePackets(keep);
    return copy;
  }

  sender(byClient: boolean): Sender {
    return byClient ? this.client : this.server;
  }

  /** Replaces each packet that it keeps by what `change` makes of it. */
  changePackets(change: (packet: Kept) => Kept): void {
    this.client.changePackets(change);
    this.server.changePackets(change);
    this.answer = change(this.answer);
    const found = [
      heldByDelivery(this.client),
      heldByDelivery(this.server),
      heldByTiming(this.timing),
      heldByClosing(this.closing),
    ];
    for (const holder of [this.reset ?? [], this.errors ?? [], this.all ?? [], ...found].flat())
      holder.packet = change(holder.packet);
  }
}
