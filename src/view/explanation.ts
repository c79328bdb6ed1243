import type {Connection} from '../analysis/explain/connection.ts';
import {latencyOf} from '../analysis/explain/outline.ts';
import type {Change} from '../analysis/explain/rewrites.ts';
import {formatEnd} from '../base/address.ts';
import {memo} from '../base/maps.ts';
import {protocolName} from '../base/protocols.ts';
import type {Sighting} from '../correlate/sighting.ts';
import type {NatStep} from '../dataplane/walk.ts';
import {courseOf} from '../findings/diagnose.ts';
import type {Survey} from '../survey/survey.ts';
import {calledAs} from './cilium/timeline.ts';
import {courseAnswer} from './course/course.ts';
import {dispatchOf} from './dispatch.ts';
import {findingOf} from './finding.ts';
import {mayBeTwoPackets, openQuestions} from './open-questions.ts';
import {relayAnswer, withLegs} from './relay.ts';
import type {Explanation, Rewrite} from './report.ts';
import {translationOf} from './rule-words.ts';
import {timelineOf} from './timeline.ts';

/** Thousands of connections share one step, whose lines do not depend on the node's name. */
const citationOf = memo((step: NatStep): Pick<Rewrite, 'rule' | 'path'> => translationOf('', step));

function rewriteOf(connection: Connection, change: Change): Rewrite {
  const {kind, node, side, before, after, step, hidden} = change;
  const isSeen = change.isSeen && !mayBeTwoPackets(connection, change);
  const {rule = null, path = []} = step ? citationOf(step) : {};
  const [from, to] = [formatEnd(before, side), formatEnd(after, side)];
  const rewrite: Rewrite = {kind, node, from, to, rule, path, certainty: isSeen ? 'shown' : 'inferred'};
  return hidden ? {...rewrite, inUnseenNamespace: true} : rewrite;
}

function relayOf(survey: Survey, id: number): Explanation['relay'] {
  const relay = survey.relays.get(id);
  if (!relay) return undefined;
  const ends = survey.endsOf(relay.back);
  return relayAnswer(relay, formatEnd(ends, 'src'), formatEnd(ends, 'dst'));
}

/** As a later leg, its timeline counts from `zero` and ends with itself. */
export function explanationOf(survey: Survey, id: number, zero?: Sighting): Explanation {
  const connection = survey.connection(id);
  const {summary, traffic, request, reply, original, outcome, outline} = connection;
  const diagnoses = survey.diagnose(connection);
  const {changes, final} = courseOf(connection, diagnoses);
  const explanation: Explanation = {
    id: summary.id,
    protocol: protocolName(summary.protocol),
    original,
    final,
    outcome,
    request: request.length > 0 ? {hops: request, byClient: true} : null,
    reply: reply.length > 0 ? {hops: reply, byClient: false} : null,
    translations: changes.filter(change => !change.moved).map(change => rewriteOf(connection, change)),
    dispatches: connection.opening.visits.flatMap(visit => dispatchOf(visit) ?? []),
    calledAs: calledAs(connection),
    relay: relayOf(survey, id),
    frontId: survey.relaysTo.get(id)?.front,
    findings: diagnoses.map(findingOf),
    latency: latencyOf(traffic, summary, outline) ?? null,
    packetCount: summary.client.packets + summary.server.packets,
    bytes: summary.client.bytes + summary.server.bytes,
    open: openQuestions(connection, changes, diagnoses),
    course: () => courseAnswer(connection),
    timeline() {
      const own = timelineOf(connection, explanation, changes, zero);
      if (zero) return own;
      const legs = survey.chainFrom(id).map(relay => {
        const leg = explanationOf(survey, relay.back, request[0] ?? reply[0]);
        return {relay, explanation: leg, timeline: leg.timeline()};
      });
      const front = survey.relaysTo.get(id);
      return withLegs(explanation, own, legs, front && {relay: front, ends: survey.endsOf(front.front)});
    },
  };
  return explanation;
}
