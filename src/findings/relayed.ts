// Carries a fault of a proxy's own connection over to the client that felt it.

import type {Connection} from '../analysis/explain/connection.ts';
import type {Relay} from '../analysis/relay/relay.ts';
import {gatewayErrorOf} from '../analysis/stream/said.ts';
import {upstreamClaim, upstreamFailed} from './codes/upstream-failed.ts';
import {type Diagnosis, diagnose, faultsFirst, isFault, weighed} from './diagnose.ts';

/** With `isPassedOn`, it repeats the last leg's own fault. */
export type Relayed = Diagnosis & {readonly isPassedOn?: boolean};

/** Of its first request, as later ones are not followed. */
export const hasSuffered = ({summary}: Connection): boolean => summary.server.bytes === 0 || !!gatewayErrorOf(summary);

/** The diagnoses of the first of `legs`, given those that it has by itself. Each relay joins two neighbours. */
export function withUpstream(legs: readonly Connection[], relays: readonly Relay[], own: Diagnosis[]): Relayed[] {
  const [front] = legs;
  const last = legs[legs.length - 1];
  const isSymptom = ({definition}: Diagnosis): boolean => !!upstreamFailed.supersedes?.includes(definition.code);
  if (!legs.every(hasSuffered) || own.some(one => isFault(one) && !isSymptom(one))) return own;

  const hasFailed = last.outcome !== 'answered' && last.outcome !== 'unknown';
  const root = hasFailed ? diagnose(last, []).find(isFault) : undefined;
  const isUnanswered =
    !!gatewayErrorOf(front.summary) && last.summary.server.bytes === 0 && last.summary.client.bytes > 0;
  if (!root && (!isUnanswered || own.some(isFault))) return own;
  const claim = upstreamClaim({front, relays, last, root: root?.claim});
  const {doubts} = weighed(front.topology, {definition: upstreamFailed, claim});
  const found = {definition: upstreamFailed, claim, doubts: [...(root?.doubts ?? []), ...doubts], isPassedOn: !!root};
  return faultsFirst([found, ...own.filter(one => !isSymptom(one))]);
}
