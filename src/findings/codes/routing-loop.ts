import type {Failure} from '../../analysis/explain/connection.ts';
import {listOf} from '../../base/words.ts';
import {routingOf} from '../../dataplane/steps.ts';
import {byIcmpError, packetName} from '../claims.ts';
import type {Claim, Definition} from '../definition.ts';

/** A packet may well pass a node twice. */
const TURNS = 3;

/** The captures show it leave by one interface again and again, each time with a lower TTL. */
function seenCircling(failure: Failure): Claim | undefined {
  const {hops, visits} = failure.replay;
  const last = hops.findLast(hop => hop.direction === 'out');
  const turns = hops.filter(hop => hop.point === last?.point && hop.direction === 'out' && hop.dst === last.dst);
  if (!last || new Set(turns.map(({ttl}) => ttl)).size < TURNS) return undefined;
  const circle = visits.slice(visits.findIndex(visit => visit.hops.includes(turns[1])));
  const routes = new Map(
    circle
      .filter(({agrees}) => agrees)
      .flatMap(({node, walk}) => {
        const place = routingOf(walk)?.route?.place;
        return place ? [[node, place] as const] : [];
      }),
  );
  const nodes = [...new Set(circle.map(({node}) => node))].sort();
  return {
    node: nodes[0],
    message: `The ${packetName(failure)} for ${last.dst} goes round in a circle, through ${listOf(nodes)}, until its TTL runs out.`,
    fix: `Correct the route to ${last.dst} on one of the routers in the circle.`,
    evidence: [...routes.values()],
  };
}

export const routingLoop: Definition = {
  code: 'routing-loop',
  ofFailure: (failure, connection) =>
    seenCircling(failure) ??
    byIcmpError(connection, {'time-exceeded': 'The TTL ran out: routes go in a circle, unless this is a traceroute.'}),
};
