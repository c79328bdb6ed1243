import {formatPlace} from '../../base/problem.ts';
import type {Position} from '../netfilter/chains.ts';
import type {Header, Step} from '../walk.ts';
import {oldestFirst, type Run} from './run.ts';

// All that the rest of a walk depends on, as text. Two runs for which it is the same have the same future.

export const tupleOf = ({src, sport, dst, dport}: Header): string => `${src} ${sport} ${dst} ${dport}`;

export function milestoneKey(step: Step): string {
  switch (step.kind) {
    case 'rule':
    case 'hook':
    case 'rebind':
      return `${step.kind} ${step.hook}`;
    case 'tap':
      return `${step.interface} ${step.direction} ${tupleOf(step.header)}`;
    case 'nat':
      return `${formatPlace(step.place)} ${step.via.map(({rule}) => rule.place.line)} ${tupleOf(step.after)}`;
    case 'route':
      return `route ${step.local} ${step.device} ${step.via} ${step.route?.place.line}`;
    case 'dispatch':
      return formatPlace(step.server.place);
    case 'bridge':
      return `bridge ${step.port}`;
    case 'encapsulate':
    case 'decapsulate':
    case 'encrypt':
    case 'decrypt':
      return `${step.kind} ${step.device}`;
    case 'lookup':
      return `${step.lookup.flow?.place.line}`;
    case 'port':
      return step.port;
    case 'redirect':
      return `${step.to} ${step.device}`;
    case 'policy':
    case 'track':
    case 'bypass':
      return step.kind;
  }
}

/** Where a run stands in the rules, and what it has settled for good. */
export function placeKey({connection, answers, blind, passedGap}: Run, position: Position): string {
  const {base, via} = position.frame;
  let key = `${formatPlace(base.place)} ${base.base?.type} ${via.at(-1)?.rule.place.line}`;
  for (let at: Position | undefined = position; at; at = at.frame.caller)
    key += ` ${at.frame.chain.name} ${at.index} ${at.loose}`;
  for (const answer of oldestFirst(answers)) if (answer.unusual) key += ` ${answer.key}`;
  return `${key} ${connection.state} ${connection.status} ${connection.done} ${blind} ${passedGap}`;
}

/** What rules can change about a packet on their way, which random ones multiply. */
export function baggageKey(run: Run, markBits: number): string {
  const {header, connection, inner, routedBy} = run;
  const marks = [run.mark, connection.mark, inner?.connection.mark, routedBy?.mark].map(mark => (mark ?? 0) & markBits);
  const fields = [header, inner?.header, routedBy?.header].map(each => `${each?.ttl} ${each?.tos}`);
  const tracking = JSON.stringify([connection.tracking, inner?.connection.tracking, run.changedSets]);
  return `${marks} ${fields} ${tracking} ${run.diverted?.line} ${run.ipsec.bundle?.policy.place.line}`;
}
