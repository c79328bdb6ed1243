// What became of the packets that one end sent. They are only counted here, by the way that they went: where a way ends
// is worked out later, from one packet of it.

import type {Kept, KeptPackets} from '../connections/kept.ts';
import type {Holder, Sender} from '../connections/summary.ts';
import {NONE} from '../join/ring.ts';
import type {Charge, Entry} from './ledger.ts';

/** Packets that were seen at the same points with the same addresses. */
export type Tally = Holder & {
  readonly way: number;
  readonly sightings: number;
  /**
   * Which hops of `packet` are those of a lost one: all, those that hold `seq`, or those that were passed twice.
   * A `piece` of a large segment is counted only as one that `arrived`, and begins where it was cut.
   */
  readonly part: 'whole' | 'rest' | 'doubled' | 'piece';
  seq: number;
  /** Sent again or never answered, so that no gap in a capture explains them. `packet` is the first of them, if any. */
  lost: number;
  /** Those of them for which a late acknowledgement would account as well, had a capture only missed them. */
  unsure: number;
  /** Microseconds. */
  waited: number;
  /** Acknowledged or answered without being sent again. */
  arrived: number;
  /** Of those that nothing acknowledges: how many came before, between and after packets that were seen more often. */
  leading: number;
  between: number;
  trailing: number;
  /** The most in a row that a packet which got further has followed. */
  longestRun: number;
  wasOutdone: boolean;
  readonly latest: Holder;
};

/** Unacknowledged data that went an unusual way, or with a `packet` of NONE was never seen. */
export type Flight = Holder & {
  from: number;
  to: number;
  readonly way: number;
  readonly sightings: number;
  /** The size of each packet in it; 0 if that is not known. */
  readonly unit: number;
  /**
   * `merged`: packets that were last seen as one frame. `rest`: the part of a large segment that is not yet seen to go on
   * in pieces. `counted`: its loss has been.
   */
  readonly role: 'packets' | 'pieces' | 'resized' | 'merged' | 'rest' | 'counted';
  /** The TCP timestamp and IP ID of its latest packet; for a gap, of the one after it. */
  tick: number;
  readonly id: number;
  readonly isResent: boolean;
  /** For a gap: the receiver has asked for it. */
  isAskedFor: boolean;
  /** For a gap: when the packet after it passed the first point. */
  readonly followedAt?: number;
};

/** An echo request or DNS query that has no answer yet. `packet` is NONE if it went the way of the first. */
export type Question = Holder & {
  readonly id: number;
  readonly time: number;
  readonly way: number;
  readonly sightings: number;
  /** A later one has been answered. */
  isPassedOver: boolean;
  readonly entry?: Entry;
};

/** One packet that was sent again. */
export type Resend = {
  readonly from: number;
  readonly to: number;
  /** Its TCP timestamp. */
  readonly tick?: number;
  readonly entry?: Entry;
  /** The losses that it stands for; none once they are withdrawn. */
  blames: readonly Blame[];
  /** No point saw what it replaces stop short, so that it alone speaks for a loss. */
  readonly isOnlySign: boolean;
  /** Its blames count as `unsure`. */
  isUnsure?: boolean;
  isNeedless: boolean;
};

export type Blame = {
  readonly tally: Tally;
  readonly count: number;
  readonly waited: number;
  readonly charges: readonly Charge[];
};

export type Delivery = {
  readonly tallies: Tally[];
  /** In the order of their numbers. */
  readonly flights: Flight[];
  /** The latest that were sent again, in case the receiver says that it had them. */
  readonly resends: Resend[];
  /** The latest gap that was acknowledged. On rough clocks its packets may be read only afterwards. */
  closedGap?: Flight;
  /** The packet that was seen most often, unless that is the first. */
  readonly longest: Holder;
  /** How far the peer had acknowledged before its present packet, and the number after all that was sent again. */
  acknowledged: number;
  resentTo: number;
  /** The connection's `strays` at the latest SYN. */
  strays: number;
  /** Some transmissions could not be told apart, so its losses may be more or fewer. */
  isBlurred: boolean;
  /** The same of its bare ACKs, one of which may have taken the sightings of another. */
  hasJoinedAcks: boolean;
  /** Data that had arrived was sent again and stopped short. Nothing tells whether it was lost, merged or missed. */
  hasShortRepeat: boolean;
  /** Such data was sent again at all, and may have been lost beyond the captures without a sign. */
  hasLateRepeat: boolean;
  /** As bits modulo 32: the points that see its data only in merged frames, which are cut up again further on. */
  mergedAt: number;
  /** How often a piece of a large segment was seen at the most. */
  pieceSightings: number;
  resent: number;
  needless: number;
  reordered: number;
  duplicated: number;
  /** Stretches of data that were acknowledged, though no point saw them. */
  unseen: number;
};

/** The way of packets that were lost before any point saw them. */
export const UNSEEN = 0;
const MOST_TALLIES = 24;

/** Made when the first thing is unusual, as with most senders nothing is. */
export function deliveryOf(sender: Sender): Delivery {
  sender.delivery ??= {
    tallies: [],
    flights: [],
    resends: [],
    closedGap: undefined,
    longest: {packet: NONE},
    acknowledged: sender.acknowledged,
    resentTo: sender.acknowledged,
    strays: 0,
    isBlurred: false,
    hasJoinedAcks: false,
    hasShortRepeat: false,
    hasLateRepeat: false,
    mergedAt: 0,
    pieceSightings: 0,
    resent: 0,
    needless: 0,
    reordered: 0,
    duplicated: 0,
    unseen: 0,
  };
  return sender.delivery;
}

export const heldByDelivery = ({delivery, questions}: Sender): Holder[] => [
  ...(delivery?.tallies.flatMap(tally => [tally, tally.latest]) ?? []),
  ...(delivery ? [delivery.longest, ...delivery.flights] : []),
  ...(questions ?? []),
];

/** Past the limit, the tally that matters least makes room. */
export function tallyFor(
  sender: Sender,
  kept: KeptPackets,
  {way, sightings}: Pick<Tally, 'way' | 'sightings'>,
  part: Tally['part'] = 'whole',
): Tally {
  const {tallies} = deliveryOf(sender);
  for (const known of tallies) if (known.way === way && known.part === part) return known;
  const counts = {lost: 0, unsure: 0, waited: 0, arrived: 0, leading: 0, between: 0, trailing: 0, longestRun: 0};
  const tally = {packet: NONE, way, sightings, part, seq: 0, ...counts, wasOutdone: false, latest: {packet: NONE}};
  if (tallies.length === MOST_TALLIES) {
    const least = tallies.reduce((one, other) => (weightOf(other) < weightOf(one) ? other : one));
    kept.release(least.packet);
    kept.release(least.latest.packet);
    tallies.splice(tallies.indexOf(least), 1);
  }
  tallies.push(tally);
  return tally;
}

const weightOf = ({lost, between, trailing}: Tally): number => 1000 * lost + between + trailing;

/** `example` is copied. */
export function countLost(tally: Tally, kept: KeptPackets, example: Kept, count: number, waited: number): void {
  if (tally.lost === 0 && example !== NONE) {
    kept.release(tally.packet);
    tally.packet = kept.copy(kept, example);
  }
  tally.lost += count;
  tally.waited += waited;
}
