import type {Finding} from '../../base/finding.ts';
import type {Case, Failure} from '../case.ts';
import {badChecksum} from './bad-checksum.ts';
import {conntrackFull} from './conntrack-full.ts';
import type {Cause, Remark} from './diagnosis.ts';
import {droppedByNode} from './dropped-by-node.ts';
import {localFallback} from './local-fallback.ts';
import {lostBetweenNodes} from './lost-between-nodes.ts';
import {lostInNode} from './lost-in-node.ts';
import {missingRoute} from './missing-route.ts';
import {mtuBlackHole} from './mtu-black-hole.ts';
import {noMasquerade} from './no-masquerade.ts';
import {noNeighbour} from './no-neighbour.ts';
import {portClosed} from './port-closed.ts';
import {portMoved} from './port-moved.ts';
import {possibleDrop} from './possible-drop.ts';
import {rejected} from './rejected.ts';
import {replyNotTranslated} from './reply-not-translated.ts';
import {rulesDisagree} from './rules-disagree.ts';
import {staleConntrack} from './stale-conntrack.ts';
import {timeWaitClash} from './time-wait-clash.ts';
import {unanswered} from './unanswered.ts';
import {wrongMac} from './wrong-mac.ts';

/** The first that knows an answer gives the cause, so the more specific come first. */
const CAUSES: readonly Cause[] = [
  staleConntrack,
  wrongMac,
  badChecksum,
  localFallback,
  mtuBlackHole,
  droppedByNode,
  missingRoute,
  noNeighbour,
  conntrackFull,
  replyNotTranslated,
  portClosed,
  rejected,
  noMasquerade,
  lostBetweenNodes,
  possibleDrop,
  lostInNode,
  unanswered,
];

const REMARKS: readonly Remark[] = [portMoved, timeWaitClash, rulesDisagree];

export function causeOf(failure: Failure, connection: Case): Finding | undefined {
  for (const cause of CAUSES) {
    const finding = cause(failure, connection);
    if (finding) return finding;
  }
  return undefined;
}

export function diagnose(connection: Case): Finding[] {
  const cause = connection.failure && causeOf(connection.failure, connection);
  return [cause, ...REMARKS.map(remark => remark(connection))].filter(finding => finding !== undefined);
}
