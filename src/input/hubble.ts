// Through its relay, Hubble prints the flows of all nodes in one stream.
import {groupBy} from '../base/maps.ts';
import {events} from '../dumps/cilium/events.ts';
import {nodeOfFlow} from '../dumps/cilium/hubble.ts';
import type {Piece} from './pieces.ts';

export const holdsEvents = ({dump}: Piece): boolean => dump?.kind === 'state' && dump.dialect === events;

/** A piece for each node that the flows name, as if a prompt of that node stood above them. */
export function byNodeOfFlows(piece: Piece): Piece[] {
  const {input, dump, section} = piece;
  if (!holdsEvents(piece) || dump?.kind !== 'state' || !section) return [piece];
  const {excerpt} = dump;
  const named = excerpt.lines.flatMap((line, index) => {
    const host = nodeOfFlow(line);
    return host || events.claims.test(line.trim())
      ? {host, line, number: dump.lineNumbers?.[index] ?? excerpt.firstLine + index}
      : [];
  });
  if (named.every(({host}) => !host)) return [piece];
  return [...groupBy(named, ({host}) => host)].map(([host, own]) => ({
    input,
    section: host ? {...section, host, target: undefined} : section,
    dump: {
      ...dump,
      excerpt: {...excerpt, lines: own.map(({line}) => line)},
      lineNumbers: own.map(({number}) => number),
    },
  }));
}
