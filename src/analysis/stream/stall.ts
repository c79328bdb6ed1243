// Data that never got through, and the packet that is to blame: the data itself, or its acknowledgement.

import {type Incident, type Kept, NONE, type Summary} from '../../correlate/traffic.ts';
import type {Connection, Failure} from '../explain/connection.ts';
import {isLoss} from '../explain/fate.ts';

/** So many tries that were all acknowledged in vain are no chance. */
const UNHEARD = 3;

/** The ICMP error by which something on the way refused a packet of the open connection. */
export const rejectionOf = (connection: Connection, byClient: boolean): Incident | undefined =>
  connection.summary.errors?.find(
    error =>
      !error.atOpening &&
      error.byClient === byClient &&
      ['port-unreachable', 'prohibited'].includes(connection.errorOf(error) ?? ''),
  );

/** The latest try of data that is still unacknowledged, and whether it was sent again more than once. */
function latestTry(
  {client, server, closing: {retry}}: Summary,
  byClient: boolean,
): {packet: Kept; isRepeated: boolean} {
  const {repeats, acknowledged} = byClient ? client : server;
  if (retry?.byClient === byClient && retry.count > 1 && ((acknowledged - retry.seq) | 0) <= 0)
    return {packet: retry.packet, isRepeated: true};
  return {packet: repeats?.stuck ?? NONE, isRepeated: (repeats?.stuckCount ?? 0) > 1};
}

function stuckData(connection: Connection, byClient: boolean): Failure | undefined {
  const {packet, isRepeated} = latestTry(connection.summary, byClient);
  if (packet === NONE || (connection.summary.closed && !isRepeated)) return undefined;
  const failure = connection.follow('data', byClient, connection.hops(packet));
  return isRepeated || isLoss(failure.fate) || rejectionOf(connection, byClient) ? failure : undefined;
}

/** The data arrives each time, and its sender never hears of that. */
function unheardAcknowledgement(connection: Connection, isStuck: boolean): Failure | undefined {
  const {retry} = connection.summary.closing;
  if (!retry || retry.acknowledgement.packet === NONE || !(isStuck || retry.count >= UNHEARD)) return undefined;
  const failure = connection.follow('data', !retry.byClient, connection.hops(retry.acknowledgement.packet));
  const {client, server} = connection.summary;
  const mayHaveArrived = failure.fate.kind === 'arrived' || (client.finished && server.finished);
  return isLoss(failure.fate) || !mayHaveArrived ? failure : undefined;
}

export function stallOf(connection: Connection): Failure | undefined {
  const {client, server, opened, closing} = connection.summary;
  const isHalfSeen = opened && server.packets === 0;
  if (isHalfSeen || !(client.repeats || server.repeats || closing.retry)) return undefined;
  // When one direction dies both ends may repeat themselves, and only one of them in vain.
  const stuck = [false, true].flatMap(byClient => stuckData(connection, byClient) ?? []);
  return stuck.find(({fate}) => isLoss(fate)) ?? unheardAcknowledgement(connection, stuck.length > 0) ?? stuck[0];
}

/** Size is not why these packets are lost: a small one was lost too, or as large ones had been getting through. */
export function isDeadForAll(connection: Connection, {byClient, last, fate}: Failure): boolean {
  const {retry} = connection.summary.closing;
  if (retry?.byClient !== byClient) return false;
  const small = connection.hops(retry.small.packet);
  if (small.length > 0 && isLoss(fate)) return isLoss(connection.follow('data', byClient, small).fate);
  return retry.delivered >= 2 * last.payload;
}
