// Links the legs at one site. A link needs something that speaks for it, and no rival either way.

import type {Traffic} from '../../correlate/traffic.ts';
import {Candidates} from './candidates.ts';
import {groundsOf, haveSameBytes, isComplete, isOverdue, type Link, type Programs} from './fit.ts';
import {Habits} from './habits.ts';
import {Leg} from './leg.ts';
import {acceptorOf, openerOf} from './programs.ts';
import type {Relay, RelayGround} from './relay.ts';
import type {Batch, Site} from './sites.ts';
import {statedPairs} from './stated.ts';

/** Microseconds that a proxy lets pass before it tries the same server again. */
const RETRY_PAUSE = 500_000;

export function relaysAt(traffic: Traffic, site: Site): Relay[] {
  const portOf = ({batch: {outline}, summary}: Leg, ends: 'original' | 'final'): number | null =>
    outline.clientPorts && outline[ends].sport === outline.original.sport
      ? traffic.clientPortOf(summary)
      : outline[ends].sport;
  const state = site.node === undefined ? undefined : traffic.topology.stateOf(site.node);
  const programsOf = (front: Leg, back: Leg): Programs => ({
    acceptor: state && acceptorOf(state, front),
    opener: state && openerOf(state, back, portOf(back, 'original')),
  });
  // The times of the two can be compared only on one clock.
  const groundsFor = (front: Leg, back: Leg): RelayGround[] =>
    front.batch.outline.nodes.some(node => back.batch.outline.nodes.includes(node))
      ? groundsOf(front, back, programsOf(front, back))
      : [];

  const [fronts, backs] = [legsOf(traffic, site.fronts), legsOf(traffic, site.backs)];
  const stated = statedPairs(fronts, backs, leg => portOf(leg, 'final'));
  const inferred = inferredLinks(
    fronts.filter(front => !stated.has(front) && !Number.isNaN(front.summary.start)),
    backs.filter(back => back.header?.ends === undefined && !Number.isNaN(back.summary.start)),
    groundsFor,
  );
  const links = [...[...stated].map(([front, back]): Link => ({front, back, grounds: ['proxy-header']})), ...inferred];
  return links.map(({front, back, grounds}) => ({
    front: front.summary.id,
    back: back.summary.id,
    node: site.node,
    program: programsOf(front, back).acceptor,
    grounds,
    isForFirstRequest: back.requests > 0 && front.requests > back.requests,
  }));
}

/** In order of time. Summaries lie in memory in that order too, so they are sorted before they are read. */
function legsOf(traffic: Traffic, batches: readonly Batch[]): Leg[] {
  const {length} = batches;
  const keys = new Float64Array(batches.reduce((sum, {ids}) => sum + ids.length, 0));
  let count = 0;
  for (const [index, {ids}] of batches.entries()) for (const id of ids) keys[count++] = id * length + index;
  const legs: Leg[] = [];
  for (const key of keys.sort())
    legs.push(new Leg(traffic, traffic.summaries[Math.floor(key / length)], batches[key % length]));
  return legs;
}

function inferredLinks(
  fronts: readonly Leg[],
  backs: readonly Leg[],
  groundsFor: (front: Leg, back: Leg) => RelayGround[],
): Link[] {
  const candidates = new Candidates(fronts, backs);
  const habits = new Habits(fronts, backs, candidates, groundsFor);
  const links: Link[] = [];
  for (const front of fronts) {
    const own = candidates.of(front);
    if (own.length === 0) continue;
    const back = own.find(one => haveSameBytes(front, one)) ?? own.find(({hasFailed}) => !hasFailed) ?? own[0];
    const link = {front, back, grounds: groundsFor(front, back)};
    if (link.grounds.length > 0 && !hasRival(link, candidates) && !habits.speakAgainst(link)) links.push(link);
  }
  return links;
}

function hasRival({front, back, grounds}: Link, candidates: Candidates): boolean {
  if (front.isCrowded || back.isCrowded) return true;
  // Where bytes or the request line pass unchanged, a connection with others is no rival.
  const differs = (rival: Leg, partner: Leg): boolean =>
    (grounds.includes('bytes') && isComplete(rival) && !haveSameBytes(rival, partner)) ||
    (grounds.includes('request') && rival.request !== '' && rival.request !== partner.request);
  // The proxy may have queued its own clients, but an idle or one-way connection to another port is none of those.
  const isElsewhere = (other: Leg): boolean => other.listener !== front.listener && isOverdue(other, back);
  const isOtherTry = (other: Leg): boolean =>
    other.hasFailed &&
    (back.hasFailed
      ? other.target === back.target && other.summary.start - back.summary.start >= RETRY_PAUSE
      : back.summary.server.bytes > 0);
  return (
    candidates.of(front).some(other => other !== back && !isOtherTry(other) && !differs(other, front)) ||
    candidates.of(back).some(other => other !== front && !isElsewhere(other) && !differs(other, back))
  );
}
