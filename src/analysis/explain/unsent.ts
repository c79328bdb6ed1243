// Packets that no capture can show, because they fail before they leave the node that makes them.

import {icmpError} from '../../base/icmp.ts';
import {isIcmp} from '../../base/protocols.ts';
import type {Sighting} from '../../correlate/sighting.ts';
import type {Walk} from '../../dataplane/walk.ts';
import {journeyBack} from '../trace/way-back.ts';
import {headerOf} from './arrival.ts';
import type {Connection, Failure} from './connection.ts';

/** The request was handed to a socket of the last node, and nothing at all came back. */
export const wasIgnored = ({what, fate}: Failure, {refusal, summary}: Connection): boolean =>
  what === 'request' &&
  fate.kind === 'arrived' &&
  fate.visit.walk.ending.kind === 'delivered' &&
  !refusal &&
  summary.server.packets === 0;

/** How the answer to such a request would go through the server's node. */
export function unsentAnswer(failure: Failure, connection: Connection): Walk | undefined {
  if (!wasIgnored(failure, connection)) return undefined;
  const request = {visits: [failure.fate.visit], probability: 1};
  return journeyBack(connection.topology, request, {pastSocket: true})?.visits[0]?.walk;
}

/** A node tells itself, over loopback, that it found no next hop for a packet. That error is the packet's only trace. */
export function givenUp(connection: Connection): {error: Sighting; walk: Walk} | undefined {
  const {protocol, opened} = connection.summary;
  if (!isIcmp(protocol) || opened) return undefined;
  const [error] = connection.request;
  if (!error?.quote || error.src !== error.dst || icmpError(protocol, error.kind ?? 0) !== 'host-unreachable')
    return undefined;
  const [walk] = connection.scene.walks(error.point.node, {
    header: headerOf(error.quote, error.quote),
    interface: null,
  });
  return walk && {error, walk};
}
