// Links the legs at one site. A link needs something that speaks for it, and no rival either way.

import {groupBy} from '../../base/maps.ts';
import type {Traffic} from '../../correlate/traffic.ts';
import {Candidates} from './candidates.ts';
import {groundsOf, haveSameBytes, isComplete, type Programs} from './fit.ts';
import {Leg} from './leg.ts';
import {acceptorOf, openerOf} from './programs.ts';
import type {Relay, RelayGround} from './relay.ts';
import {Reuse} from './reuse.ts';
import type {Batch, Site} from './sites.ts';
import {statedPairs} from './stated.ts';

/** Microseconds that a proxy lets pass before it tries the same server again. */
const RETRY_PAUSE = 500_000;
/** So many connections that no client asked for, and such a share of their like, show a habit. */
const HABIT = {least: 2, leastWithLikeData: 3, share: 0.05};

/** Health checks and the like are the same each time. */
const likenessOf = (back: Leg): string => `${back.target} ${back.sent}`;

export function relaysAt(traffic: Traffic, site: Site): Relay[] {
  const legsOf = (batches: readonly Batch[]): Leg[] =>
    batches
      .flatMap(batch => batch.ids.map(id => new Leg(traffic, traffic.summaries[id], batch)))
      .sort((a, b) => a.summary.id - b.summary.id);
  const [fronts, backs] = [legsOf(site.fronts), legsOf(site.backs)];
  const portOf = ({batch: {outline}, summary}: Leg, ends: 'original' | 'final'): number | null =>
    outline.clientPorts && outline[ends].sport === outline.original.sport
      ? traffic.clientPortOf(summary)
      : outline[ends].sport;
  const state = site.node === undefined ? undefined : traffic.topology.stateOf(site.node);
  const programsOf = (front: Leg, back: Leg): Programs => ({
    acceptor: state && acceptorOf(state, front),
    opener: state && openerOf(state, back, portOf(back, 'original')),
  });
  const relayOf = (front: Leg, back: Leg, grounds: readonly RelayGround[]): Relay => ({
    front: front.summary.id,
    back: back.summary.id,
    node: site.node,
    program: programsOf(front, back).acceptor,
    grounds,
    isForFirstRequest: back.requests > 0 && front.requests > back.requests,
  });

  const stated = statedPairs(fronts, backs, leg => portOf(leg, 'final'));
  const linker = new Linker(
    fronts.filter(front => !stated.has(front)),
    backs.filter(({header}) => header?.ends === undefined),
    programsOf,
  );
  return [
    ...[...stated].map(([front, back]) => relayOf(front, back, ['proxy-header'])),
    ...linker.links().map(({front, back, grounds}) => relayOf(front, back, grounds)),
  ];
}

type Link = {readonly front: Leg; readonly back: Leg; readonly grounds: readonly RelayGround[]};

class Linker {
  private readonly candidates: Candidates;
  private readonly keptAlive: Reuse;
  private readonly pooled: Reuse;
  private readonly alike: ReadonlyMap<string, Leg[]>;
  private readonly unasked = new Map<string, number>();

  constructor(
    private readonly fronts: readonly Leg[],
    backs: readonly Leg[],
    private readonly programsOf: (front: Leg, back: Leg) => Programs,
  ) {
    const whole = backs.filter(({isWhole}) => isWhole);
    this.candidates = new Candidates(
      fronts.filter(({isWhole}) => isWhole),
      whole,
    );
    this.alike = groupBy(whole, likenessOf);
    // One whose bytes all pass to one partner is no source of others.
    const hasTwin = (leg: Leg): boolean => this.candidates.of(leg).some(other => haveSameBytes(leg, other));
    const reused = (legs: readonly Leg[]): Leg[] =>
      legs.filter(leg => !Number.isNaN(leg.summary.start) && leg.isReused && !hasTwin(leg));
    this.keptAlive = new Reuse(reused(fronts), ({listener}) => listener);
    this.pooled = new Reuse(reused(backs), ({summary}) => summary.messages?.kind ?? '');
  }

  links(): Link[] {
    return this.fronts.flatMap(front => {
      const backs = this.candidates.of(front);
      const twins = backs.filter(back => haveSameBytes(front, back));
      const opened = backs.filter(({hasFailed}) => !hasFailed);
      const [back] = twins.length > 0 ? twins : opened.length > 0 ? opened : backs;
      const link = back && {front, back, grounds: this.groundsOf(front, back)};
      return link?.grounds.length && !this.hasRival(link) && !this.mayBeReuse(link) && !this.isHabit(link) ? link : [];
    });
  }

  /** The times of the two can be compared only on one clock. */
  private groundsOf(front: Leg, back: Leg): RelayGround[] {
    const isSeenBeside = front.batch.outline.nodes.some(node => back.batch.outline.nodes.includes(node));
    return isSeenBeside ? groundsOf(front, back, this.programsOf(front, back)) : [];
  }

  private hasRival({front, back, grounds}: Link): boolean {
    const {candidates} = this;
    if (candidates.crowded.has(front) || candidates.crowded.has(back)) return true;
    // Where bytes or the request line pass unchanged, a connection with others is no rival.
    const differs = (rival: Leg, partner: Leg): boolean =>
      (grounds.includes('bytes') && isComplete(rival) && !haveSameBytes(rival, partner)) ||
      (grounds.includes('request') && rival.request !== '' && rival.request !== partner.request);
    const isOtherTry = (other: Leg): boolean =>
      other.hasFailed &&
      (back.hasFailed
        ? other.target === back.target && other.summary.start - back.summary.start >= RETRY_PAUSE
        : back.summary.server.bytes > 0);
    return (
      candidates.of(front).some(other => other !== back && !isOtherTry(other) && !differs(other, front)) ||
      candidates.of(back).some(other => other !== front && !differs(other, back))
    );
  }

  /** The back leg may be for a later request of another client, and this client's request may have gone through a pool. */
  private mayBeReuse({front, back, grounds}: Link): boolean {
    const otherClient = this.keptAlive.hasOtherThan(front, back.summary.start, back.asked || back.summary.start);
    const pool = (like: Leg): boolean => this.pooled.hasOtherThan(like, front.accepted, front.waitedUntil);
    if (grounds.includes('bytes')) return back.summary.messages?.kind === 'http' && otherClient && pool(back);
    if (grounds.includes('request') && !back.isReused) return otherClient && pool(back);
    return otherClient || (front.summary.messages?.kind === 'http' && pool(front));
  }

  /** The site also makes such connections when no client waits, so this one may be another of those. */
  private isHabit({front, back, grounds}: Link): boolean {
    const alike = this.alike.get(likenessOf(back)) ?? [];
    const key = `${front.listener} ${likenessOf(back)}`;
    const isUnasked = (other: Leg): boolean =>
      !this.candidates.crowded.has(other) &&
      !this.keptAlive.hasOtherThan(front, other.summary.start) &&
      !this.candidates.of(other).some(client => this.mayBeFor(client, other));
    const unasked = this.unasked.get(key) ?? alike.filter(isUnasked).length;
    this.unasked.set(key, unasked);
    const hasLikeData = grounds.includes('bytes') || grounds.includes('request');
    return unasked >= (hasLikeData ? Math.max(HABIT.leastWithLikeData, HABIT.share * alike.length) : HABIT.least);
  }

  /** A later try begins too late for grounds of its own. */
  private mayBeFor(front: Leg, back: Leg): boolean {
    const [first] = this.candidates.of(front);
    const isRetry = back.hasFailed && first.hasFailed && first.target === back.target;
    return this.groundsOf(front, isRetry ? first : back).length > 0;
  }
}
