import type {Connection} from '../analysis/explain/connection.ts';
import {wasOpen} from '../analysis/explain/outcome.ts';
import type {Change} from '../analysis/explain/rewrites.ts';
import {formatEnd, reversed, sameEnd} from '../base/address.ts';
import {Proto} from '../base/protocols.ts';
import {duration} from '../base/words.ts';
import type {Sighting} from '../correlate/sighting.ts';
import {NONE} from '../correlate/traffic.ts';
import {Facing} from '../model/topology/topology.ts';
import {backIntoPodLine, intoPodLine, socketLine} from './cilium/timeline.ts';
import {courseLines} from './course/course.ts';
import {dispatchLine} from './dispatch.ts';
import {allowLines} from './flow-lines.ts';
import {lookupLine} from './lookup.ts';
import {unseenLine} from './namespace-lines.ts';
import {nameOf} from './naming.ts';
import type {Explanation, Timeline} from './report.ts';
import {type Placed, type Section, sectionOf} from './section.ts';
import {endLine, natLine, routeLine, undoLine} from './step-lines.ts';
import {timeOfDay} from './time-of-day.ts';

function forwardSteps({topology, opening, failure}: Connection, changes: readonly Change[]): Placed[] {
  const steps: Placed[] = [];
  let end = 0;
  for (const [index, visit] of opening.visits.entries()) {
    const at = (index: number): number => opening.hops.indexOf(visit.hops[index]);
    if (visit.hops.length > 0) end = at(visit.hops.length - 1) + 1;
    const exit = visit.hops.findIndex(hop => hop.direction === 'out');
    const leaves = exit < 0 ? end : at(exit);
    const placed = visit.changes
      .filter(change => changes.includes(change))
      .map((change): Placed => {
        const shown = visit.hops.findIndex(hop => sameEnd(change.side, hop, change.after));
        return [shown < 0 ? leaves : at(shown), natLine(topology, change, visit)];
      });
    const sourceAt = visit.changes.findIndex(change => change.side === 'src');
    placed.splice(sourceAt < 0 ? placed.length : sourceAt, 0, [leaves, exit < 0 ? undefined : routeLine(visit)]);
    steps.push([leaves, dispatchLine(visit)], ...placed);
    steps.push(...allowLines(topology, visit).map((line): Placed => [leaves, line]));
    const next = opening.visits.at(index + 1);
    // A failure's own line tells where it ends.
    if (next || failure?.replay !== opening) steps.push([end, unseenLine(visit, next) ?? intoPodLine(visit)]);
  }
  return steps;
}

function backwardSteps({topology}: Connection, hops: readonly Sighting[], changes: readonly Change[]): Placed[] {
  return changes.toReversed().flatMap((change): Placed[] => {
    const index = hops.findIndex(hop => sameEnd(change.side, reversed(hop), change.before));
    if (index < 0) return [];
    const early =
      change.side === 'src' && hops[index].direction === 'in' && topology.facing(hops[index].point) === Facing.Bridge;
    return [[index, undoLine(change, early)]];
  });
}

/** It is the time of the whole connection only where that is one question and its answer. */
function firstRoundTrip({outcome, summary: {protocol, opened, client}}: Connection, latency: number | null): string {
  if (latency === null || !(wasOpen(outcome) || outcome === 'refused')) return '';
  const hasHandshake = protocol === Proto.Tcp || protocol === Proto.Sctp;
  const isWhole = outcome === 'refused' || (outcome === 'answered' && !hasHandshake && client.packets === 1);
  if (isWhole) return ` in ${duration(latency)}`;
  return `, ${hasHandshake && opened ? 'handshake' : 'first reply'} in ${duration(latency)}`;
}

export function timelineOf(
  known: Connection,
  connection: Explanation,
  changes: readonly Change[],
  from?: Sighting,
): Timeline {
  const {traffic, topology, summary, request, reply, opening, failure, refusal} = known;
  const {original, final, outcome, latency} = connection;
  const zero = from ?? request[0] ?? reply[0];
  const sections: Section[] = [];
  const add = (title: string, hops: readonly Sighting[], byClient: boolean, steps: readonly Placed[] = []): void => {
    const failed = failure && (failure.replay.hops === hops || (title === 'stuck' && failure.what === 'data'));
    const end: Placed[] =
      failed && (!refusal || ['dropped', 'logged'].includes(failure.fate.kind))
        ? [[hops.length, endLine(topology, failure, connection.findings)]]
        : [];
    if (hops.length > 0) sections.push(sectionOf(traffic, title, {hops, byClient}, zero, [...steps, ...end]));
  };
  const forward = [[0, lookupLine(known)] as Placed, [0, socketLine(known)] as Placed, ...forwardSteps(known, changes)];
  if (opening.hops !== request) add('request', request, true);
  const later = summary.client.repeats?.openings ? 'retry' : 'later';
  add(opening.hops === request ? 'request' : later, opening.hops, true, forward);
  add('reply', reply, false, [...backwardSteps(known, reply, changes), [reply.length, backIntoPodLine(known)]]);
  if (failure?.what === 'data') add('stuck', failure.replay.hops, failure.byClient);
  for (const {packet, byClient} of summary.errors ?? []) add('error', traffic.hops(packet), !byClient);
  const {reset} = summary;
  const faulty = connection.findings.some(finding => finding.severity === 'fault');
  if (reset && reset.packet !== NONE && faulty && !refusal) add('reset', traffic.hops(reset.packet), reset.byClient);

  const [near, far] = [request[0]?.point.node, request.at(-1)?.point.node];
  const server = nameOf(topology, summary.protocol, final.dst, null, false, far);
  const tries = (summary.client.repeats?.openings ?? 0) + 1;
  const translated = changes.length > 0 && wasOpen(outcome);
  const seen = final.src === original.src ? "the client's own address" : `the client as ${final.src}`;
  return {
    time: timeOfDay(traffic).tells(summary.start) ? timeOfDay(traffic).time(summary.start, true) : undefined,
    targetName: nameOf(topology, summary.protocol, original.dst, original.dport, false, near),
    clientName: nameOf(topology, summary.protocol, original.src, null, false, near),
    verdict: `${outcome}${firstRoundTrip(known, latency)}${tries > 1 ? ` after ${tries} tries` : ''}${summary.protocol === Proto.Tcp && !summary.opened ? ', seen from mid-connection' : ''}`,
    arrival: translated
      ? `${server ? `${server} (${formatEnd(final, 'dst')})` : formatEnd(final, 'dst')} sees ${seen}`
      : undefined,
    course: courseLines(known),
    sections,
  };
}
