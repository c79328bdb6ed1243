import type {Connection} from '../../analysis/explain/connection.ts';
import {isStated, type Relay} from '../../analysis/relay/relay.ts';
import {gatewayErrorOf} from '../../analysis/stream/said.ts';
import {formatEnd} from '../../base/address.ts';
import type {Claim, Definition} from '../definition.ts';

/** It takes two connections, so `relayed.ts` asks for its claim. */
export const upstreamFailed: Definition = {
  code: 'upstream-failed',
  supersedes: ['http-error', 'slow-server', 'reset-by-peer'],
  isAboutTarget: true,
};

/** A front leg that suffered, each leg behind it, and the claim about the last, if that has a fault. */
export type Chain = {
  readonly front: Connection;
  readonly relays: readonly Relay[];
  readonly last: Connection;
  readonly root: Claim | undefined;
};

const FATES = {refused: 'was refused', lost: 'got no answer', stalled: 'stalled', reset: 'was reset'};

function symptomOf({summary, outline}: Connection, {program}: Relay): string {
  const proxy = `${program ?? 'The proxy'} at ${formatEnd(outline.final, 'dst')}`;
  const {closedBy, abort} = summary.closing;
  const status = gatewayErrorOf(summary);
  if (status) return `${proxy} answered ${status}`;
  if (abort && !abort.byClient) return `${proxy} reset the connection`;
  return closedBy === 'server' ? `${proxy} hung up without an answer` : `${proxy} gave no answer`;
}

export function upstreamClaim({front, relays, last, root}: Chain): Claim {
  const {outcome} = last;
  const fate = outcome === 'answered' || outcome === 'unknown' ? 'brought no answer' : FATES[outcome];
  const backend = formatEnd(last.outline.final, 'dst');
  const way = relays.length === 1 ? 'its connection' : `the last of ${relays.length + 1} legs,`;
  const unless = 'The legs are linked because no other connection fits, which is no proof.';
  return {
    ...root,
    node: root?.node ?? null,
    isNote: !root,
    message: `${symptomOf(front, relays[0])}, because ${way} to the backend ${backend}${relays.length > 1 ? ',' : ''} ${fate}.${root ? ` ${root.message}` : ''}`,
    fix: root
      ? root.fix
      : `The request reached ${backend}. Read that server's log, and compare its time with the proxy's timeout.`,
    restsOn: [...(root?.restsOn ?? []), !relays.every(isStated) && {unless}],
  };
}
