import type {Connection} from '../analysis/explain/connection.ts';
import {latencyOf} from '../analysis/explain/outline.ts';
import type {Change} from '../analysis/explain/rewrites.ts';
import {formatEnd} from '../base/address.ts';
import {protocolName} from '../base/protocols.ts';
import {courseOf, diagnose} from '../findings/diagnose.ts';
import {courseAnswer} from './course/course.ts';
import {dispatchOf} from './dispatch.ts';
import {findingOf} from './finding.ts';
import {openQuestions} from './open-questions.ts';
import type {Explanation, Rewrite} from './report.ts';
import {translationOf} from './rule-words.ts';
import {timelineOf} from './timeline.ts';

function rewriteOf({kind, node, side, before, after, step, isSeen}: Change): Rewrite {
  const {rule = null, path = []} = step ? translationOf(node, step) : {};
  const [from, to] = [formatEnd(before, side), formatEnd(after, side)];
  return {kind, node, from, to, rule, path, certainty: isSeen ? 'shown' : 'inferred'};
}

export function explanationOf(connection: Connection, relay?: Explanation['relay']): Explanation {
  const {summary, traffic, request, reply, original, outcome, outline} = connection;
  const diagnoses = diagnose(connection);
  const {changes, final} = courseOf(connection, diagnoses);
  const explanation: Explanation = {
    id: summary.id,
    protocol: protocolName(summary.protocol),
    original,
    final,
    outcome,
    request: request.length > 0 ? {hops: request, byClient: true} : null,
    reply: reply.length > 0 ? {hops: reply, byClient: false} : null,
    translations: changes.filter(change => !change.moved).map(rewriteOf),
    dispatches: connection.opening.visits.flatMap(visit => dispatchOf(visit) ?? []),
    relay,
    findings: diagnoses.map(findingOf),
    latency: latencyOf(traffic, summary, outline) ?? null,
    packetCount: summary.client.packets + summary.server.packets,
    bytes: summary.client.bytes + summary.server.bytes,
    open: openQuestions(connection, changes, diagnoses),
    course: () => courseAnswer(connection),
    timeline: () => timelineOf(connection, explanation, changes),
  };
  return explanation;
}
