import {formatPlace} from '../base/place.ts';
import {protocolName} from '../base/protocols.ts';
import type {Sighting} from '../correlate/sighting.ts';
import type {Summary} from '../correlate/summary.ts';
import {Case} from './case.ts';
import {diagnose} from './diagnoses/diagnoses.ts';
import {natOf} from './fit.ts';
import {endOf} from './headers.ts';
import {mayBeTranslated} from './origin.ts';
import type {Connection} from './report.ts';
import type {Change} from './rewrites.ts';
import type {Site} from './site.ts';
import {timelineOf} from './timeline.ts';

/** With what grouping needs to know of it. */
export type Explained = Connection & {
  /** It may owe something to a conntrack entry, so another connection that looks the same may differ. */
  readonly individual: boolean;
  /** The node that translated it to one of its own sockets, and the one whose own socket opened it. */
  readonly acceptedAt?: string;
  readonly openedAt?: string;
};

export function explainConnection(site: Site, summary: Summary, relay?: Connection['relay']): Explained {
  const known = new Case(site, summary);
  const {request, reply, opening, original, outcome, failure} = known;
  const findings = diagnose(known);
  // What the rules would have done after the packet was last seen did not happen, unless the cause shows that it did.
  const cutShort =
    failure?.what === 'request' &&
    ['vanished', 'lost'].includes(failure.fate.kind) &&
    findings[0]?.code !== 'no-neighbour';
  const lastSeen = opening.visits.findLastIndex(visit => visit.hops.length > 0);
  const changes: Change[] = opening.visits.flatMap((visit, index) =>
    visit.changes.filter(({rewrite}) => !(cutShort && index >= lastSeen && rewrite.certainty === 'inferred')),
  );
  const final = opening.visits.length > 0 ? (changes.at(-1)?.after ?? original) : known.final;
  const timedAt = roundTrip(request, reply);
  const [first] = request;
  const last = opening.visits.at(-1);
  const translatedHere = last?.changes.some(change => change.side === 'dst');
  const connection: Explained = {
    id: summary.id,
    protocol: protocolName(summary.protocol),
    original,
    final,
    outcome,
    request: first ? {hops: request, byClient: true} : null,
    reply: reply.length > 0 ? {hops: reply, byClient: false} : null,
    translations: changes.filter(change => !change.moved).map(change => change.rewrite),
    relay,
    findings,
    latency: timedAt ? (timedAt[1].time as number) - (timedAt[0].time as number) : null,
    packetCount: summary.client.packets + summary.server.packets,
    bytes: summary.client.bytes + summary.server.bytes,
    open: openQuestions(known, changes),
    timeline: () => timelineOf(known, connection, changes),
    individual: opening.visits.some(
      (visit, index) =>
        site.entries.has(site.layout.stateOf(visit.node)) &&
        (outcome !== 'answered' ||
          (index === 0 && mayBeTranslated(site, first)) ||
          (!visit.hops.some(hop => hop.direction === 'out') && visit.walk.steps.some(step => step.kind === 'nat'))),
    ),
    acceptedAt:
      translatedHere &&
      last?.hops.every(hop => hop.direction !== 'out') &&
      (site.layout.owner(final.dst) ?? last.node) === last.node &&
      !site.names.podAt(final.dst)
        ? last.node
        : undefined,
    openedAt:
      first?.direction === 'out' && (site.layout.home(first.src) ?? first.point.node) === first.point.node
        ? first.point.node
        : undefined,
  };
  return connection;
}

/** The request and the reply at the first point that saw both. */
export function roundTrip(request: readonly Sighting[], reply: readonly Sighting[]): [Sighting, Sighting] | undefined {
  for (const asked of request) {
    const answered = reply.findLast(hop => hop.point === asked.point);
    if (answered && asked.time !== null && answered.time !== null) return [asked, answered];
  }
  return undefined;
}

function openQuestions({site, opening, original, request}: Case, changes: readonly Change[]): string[] {
  const open: string[] = [];
  for (const {node, undecided, walk, before, allowed} of opening.visits) {
    if (undecided) {
      const servers = [...new Set(undecided.map(step => endOf(step.after, 'dst')))];
      open.push(
        `${node} sends ${endOf(before, 'dst')} to one of ${servers.length} endpoints (${servers.slice(0, 3).join(', ')}${servers.length > 3 ? ', …' : ''}), and no capture shows which. \`conntrack -L\` there would.`,
      );
    }
    for (const {side, step} of changes.filter(({rewrite}) => rewrite.node === node && rewrite.rule)) {
      const other = allowed
        .map(one => natOf(one, side))
        .find(one => one && step && one.place.line !== step.place.line && one.after[side] === step.after[side]);
      if (other)
        open.push(
          `The rule at ${formatPlace(other.place)} would give the same result, and the dumps of ${node} do not rule it out. All of \`iptables-save -c\` would.`,
        );
      open.push(...(walk.doubted ?? []).filter(text => !open.includes(text)));
    }
  }
  const ruleless = changes
    .filter(({rewrite, moved, before}) => !rewrite.rule && !moved && !before)
    .map(({rewrite}) => rewrite.node);
  for (const node of new Set(ruleless)) {
    const {rules, ipvs} = site.layout.stateOf(node);
    const commands = [
      !rules.tables.some(({backend}) => backend === 'nftables') && 'nft list ruleset',
      !ipvs && 'ipvsadm -Ln',
      'iptables-legacy-save',
    ];
    if (rules.tables.length > 0)
      open.push(
        `The rule may be in \`${commands.filter(Boolean).join('` or `')}\` on ${node}. NAT by an eBPF program is in no dump.`,
      );
  }
  const [first] = request;
  const state = first && site.layout.stateOf(first.point.node);
  if (
    state &&
    first.direction === 'out' &&
    first.dst === original.dst &&
    site.layout.owner(first.src) === state.name &&
    site.names.podAt(first.dst) &&
    !state.conntrack
  ) {
    open.push(
      `It was first seen leaving ${state.name}, after any NAT there. \`conntrack -L\` on that node would show what the client called.`,
    );
  }
  return open;
}
