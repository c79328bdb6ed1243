// Finds what a DNS forwarder asked on a client's behalf. The two queries share only their name, a host and the time.

import {countBefore} from '../../base/sorted.ts';
import {labelIn} from '../../packet/application/message.ts';
import {Connection} from '../explain/connection.ts';
import type {Scene} from '../explain/scene.ts';
import {type Lookup, lookupsIn, type Query, successOf, unsettledIn} from './lookups.ts';

/** `isOwn`: they come from the very address that the client asked, not just from its node. */
export type Upstream = {readonly queries: readonly Query[]; readonly isOwn: boolean};

/** Microseconds: for which a forwarder may wait on an earlier query for the name, and may take to send one. */
const EARLIER = 10e6;
const LATER = 1e6;
const CLOCK_ERROR = 50_000;
const MOST_LOOKED_AT = 64;

/** The forwarder's own queries for the name, if none of them got an answer that it could use. */
export function failedUpstreamOf(scene: Scene, asked: Query): Upstream | undefined {
  const {ask, name, original, final} = asked;
  const until = ask.end + (ask.answer === 0 ? LATER : CLOCK_ERROR);
  const alike = lookupsIn(scene).byLabel.get(labelIn(ask.question)) ?? [];
  const next = countBefore(alike, ([first]) => first.ask.start < ask.start);
  const isMeanwhile = (query: Query): boolean =>
    !(query.ask.start > until || ask.start - query.ask.end > (query.ask.answer === 0 ? EARLIER : CLOCK_ERROR));
  const isOnward = (query: Query): boolean =>
    query.name === name &&
    query.summary !== asked.summary &&
    !(query.final.dst === final.dst && query.final.dport === final.dport) &&
    query.original.dst !== original.dst &&
    isMeanwhile(query);
  const near = alike.slice(Math.max(0, next - MOST_LOOKED_AT), next + MOST_LOOKED_AT).filter(one => one.some(isOnward));

  const own = near.filter(([first]) => first.original.src === final.dst);
  const found = own.length > 0 ? own : near.filter(lookup => isFromSameNode(scene, asked, lookup));
  const queries = found.some(successOf) ? [] : found.flatMap(unsettledIn).filter(isOnward);
  return queries.length > 0 ? {queries, isOwn: own.length > 0} : undefined;
}

/** A cache on a node listens on one address, and asks from another. */
function isFromSameNode(scene: Scene, asked: Query, [first]: Lookup): boolean {
  const {topology} = scene;
  const arrived = new Connection(scene, asked.summary).request.at(-1);
  const [sent] = new Connection(scene, first.summary).request;
  if (!arrived || !sent || sent.point.node !== arrived.point.node) return false;
  const {node} = sent.point;
  const staysThere = arrived.direction === 'in' || topology.ownerOf(asked.final.dst) === node;
  return staysThere && (sent.direction === 'out' || topology.ownerOf(first.original.src) === node);
}
