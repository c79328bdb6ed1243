// Whether the silence after a request may be no more than a gap in captures that are known to miss frames.

import {formatEnd} from '../../base/address.ts';
import {memo} from '../../base/maps.ts';
import {type Lookup, lookupsOf, type Query} from '../stream/lookups.ts';
import {Connection} from './connection.ts';
import type {Scene} from './scene.ts';

/** Microseconds. No gap is taken to last longer. */
const MOMENT = 500_000;

const momentOf = ({summary, outline}: Connection, shift = 0): string =>
  `${summary.protocol} ${formatEnd(outline.final, 'dst')} ${Math.floor(summary.start / MOMENT) + shift}`;

/** Each server, with the moments at which it took a connection. */
const answeringIn = memo((scene: Scene): ReadonlySet<string> => {
  const moments = new Set<string>();
  for (const summary of scene.traffic.summaries) {
    const connection = new Connection(scene, summary);
    if (summary.client.packets > 0 && summary.server.packets > 0 && !connection.refusal)
      moments.add(momentOf(connection));
  }
  return moments;
});

const repeats = (later: Query, {name, type}: Query): boolean =>
  later.ask.query !== null && later.name === name && later.type === type;

/** A resolver asks again on the same socket or on another. */
function isAskedAgain(connection: Connection): boolean {
  const isRepeated = (query: Query, index: number, lookup: Lookup): boolean =>
    query.summary === connection.summary &&
    (query.ask.tries > 1 || lookup.slice(index + 1).some(later => repeats(later, query)));
  return lookupsOf(connection).some(lookup => lookup.some(isRepeated));
}

/** The client behaves as one that got its answer, and the server was answering others just then. */
export function seemsAnswered(connection: Connection): boolean {
  const {start, last} = connection.summary;
  if (!(last - start < MOMENT) || isAskedAgain(connection)) return false;
  return [-1, 0, 1].some(shift => answeringIn(connection.scene).has(momentOf(connection, shift)));
}
