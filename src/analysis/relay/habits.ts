// What a site's other connections say against a link that has no rival of its own.

import {groupBy} from '../../base/maps.ts';
import type {Candidates} from './candidates.ts';
import {haveSameBytes, type Link} from './fit.ts';
import type {Leg} from './leg.ts';
import type {RelayGround} from './relay.ts';
import {Reuse} from './reuse.ts';

/** So many connections without a partner, and such a share of their like, show a habit. */
const HABIT = {least: 2, leastWithLikeData: 3, share: 0.05};

const leastAmong = ({length}: readonly Leg[]): number => Math.max(HABIT.leastWithLikeData, HABIT.share * length);

function hasAtLeast(legs: readonly Leg[], least: number, test: (leg: Leg) => boolean): boolean {
  let count = 0;
  return legs.some(leg => test(leg) && ++count >= least);
}

/** Health checks and the like are the same each time. */
const likenessOf = (back: Leg): string => `${back.target} ${back.sent}`;

/** Each part is worked out when first needed, as a site that relays nothing needs few. */
export class Habits {
  private readonly known = new Map<string, boolean>();
  private clients?: ReadonlyMap<string, Leg[]>;
  private alike?: ReadonlyMap<string, Leg[]>;
  private reuse?: {readonly keptAlive: Reuse; readonly pooled: Reuse};

  constructor(
    private readonly fronts: readonly Leg[],
    private readonly backs: readonly Leg[],
    private readonly candidates: Candidates,
    private readonly groundsFor: (front: Leg, back: Leg) => RelayGround[],
  ) {}

  speakAgainst(link: Link): boolean {
    return this.answersByItself(link) || this.mayBeReuse(link) || this.callsByItself(link);
  }

  /** Nothing says that a proxy listens there, and many of its clients have no back leg. */
  private answersByItself({front: {listener}, grounds}: Link): boolean {
    if (grounds.includes('owner') || grounds.includes('redirect')) return false;
    return this.once(listener, () => {
      this.clients ??= groupBy(this.fronts, front => front.listener);
      const clients = this.clients.get(listener) ?? [];
      const isUnrelayed = (client: Leg): boolean =>
        !client.hasFailed && this.isAlone(client, back => this.mayBeFor(client, back, listener));
      return hasAtLeast(clients, leastAmong(clients), isUnrelayed);
    });
  }

  /** The site also makes such connections when no client waits, so this one may be another of those. */
  private callsByItself({front, back, grounds}: Link): boolean {
    const hasLikeData = grounds.includes('bytes') || grounds.includes('request');
    return this.once(`${front.listener} ${likenessOf(back)} ${hasLikeData}`, () => {
      this.alike ??= groupBy(this.backs, likenessOf);
      const alike = this.alike.get(likenessOf(back)) ?? [];
      const isUnasked = (other: Leg): boolean =>
        !this.reused.keptAlive.hasOtherThan(front, other.summary.start) &&
        this.isAlone(other, client => this.mayBeFor(client, other, front.listener));
      return hasAtLeast(alike, hasLikeData ? leastAmong(alike) : HABIT.least, isUnasked);
    });
  }

  /** The back leg may be for a later request of another client, and this client's request may have gone through a pool. */
  private mayBeReuse({front, back, grounds}: Link): boolean {
    const {keptAlive, pooled} = this.reused;
    const otherClient = keptAlive.hasOtherThan(front, back.summary.start, back.asked || back.summary.start);
    const pool = (like: Leg): boolean => pooled.hasOtherThan(like, front.accepted, front.waitedUntil);
    if (grounds.includes('bytes')) return back.summary.messages?.kind === 'http' && otherClient && pool(back);
    if (grounds.includes('request') && !back.isReused) return otherClient && pool(back);
    return otherClient || (front.summary.messages?.kind === 'http' && pool(front));
  }

  private get reused(): NonNullable<Habits['reuse']> {
    // One whose bytes all pass to one partner is no source of others.
    const among = (legs: readonly Leg[]): Leg[] =>
      legs.filter(leg => leg.isReused && !this.candidates.of(leg).some(other => haveSameBytes(leg, other)));
    this.reuse ??= {
      keptAlive: new Reuse(among(this.fronts), ({listener}) => listener),
      pooled: new Reuse(among(this.backs), ({summary}) => summary.messages?.kind ?? ''),
    };
    return this.reuse;
  }

  private isAlone(leg: Leg, mayBePartner: (other: Leg) => boolean): boolean {
    return leg.isWhole && !leg.isCrowded && !this.candidates.of(leg).some(mayBePartner);
  }

  /** A later try, and a connection that was captured in part, have no grounds of their own. */
  private mayBeFor(front: Leg, back: Leg, listener: string): boolean {
    if ([front, back].some(({isWhole, hasGaps}) => !isWhole || hasGaps)) return front.listener === listener;
    const [first] = this.candidates.of(front);
    const isRetry = back.hasFailed && first.hasFailed && first.target === back.target;
    return this.groundsFor(front, isRetry ? first : back).length > 0;
  }

  private once(key: string, find: () => boolean): boolean {
    if (!this.known.has(key)) this.known.set(key, find());
    return this.known.get(key) as boolean;
  }
}
