import {type Ends, reversed, sameEnds, withEnd} from '../base/address.ts';
import {groupBy, memo} from '../base/maps.ts';
import {mix} from '../base/mix.ts';
import type {Place} from '../base/problem.ts';
import {isIcmp} from '../base/protocols.ts';
import {rememberedBy} from './cilium/entries.ts';
import type {ConntrackEntry, ConntrackTable} from './conntrack.ts';
import type {NodeState} from './node.ts';

/** What a node's conntrack or IPVS table remembers of a connection: its request as it came, and as it left. */
export type Entry = {readonly before: Ends; readonly after: Ends; readonly place: Place};

type Remembered = Entry & {readonly protocol: number};
type List = {readonly length: number; at(index: number): Remembered};

const keyOf = (protocol: number, {src, sport, dst, dport}: Ends): string =>
  `${protocol} ${src} ${sport} ${dst} ${dport}`;

/**
 * A switch keeps a connection in several zones, with an entry for each rewrite and more that rewrite nothing. They are
 * joined into one, from the request as it came to the request as it left.
 */
function acrossZones(table: ConntrackTable): ConntrackEntry[] {
  const translating: ConntrackEntry[] = [];
  for (const entry of table) if (!sameEnds(entry.original, reversed(entry.reply))) translating.push(entry);
  const byBefore = groupBy(translating, ({protocol, original}) => keyOf(protocol, original));
  const followers = new Set<string>();
  const joined = translating.map(first => {
    const chain = [first];
    for (const {protocol, reply} of chain) {
      const key = keyOf(protocol, reversed(reply));
      const next = byBefore.get(key)?.find(each => chain.every(({zone = 0}) => zone !== (each.zone ?? 0)));
      if (next && followers.add(key)) chain.push(next);
    }
    return {...first, reply: chain[chain.length - 1].reply};
  });
  // The last word stands, so the whole chains come after their own tails.
  const isTail = ({protocol, original}: ConntrackEntry): number => Number(followers.has(keyOf(protocol, original)));
  return joined.sort((a, b) => isTail(b) - isTail(a));
}

const fromConntrack = ({protocol, original, reply, place}: ConntrackEntry): Remembered => ({
  protocol,
  before: original,
  after: reversed(reply),
  place,
});

/** The last word stands. */
function listOf({cilium, ipvsConnections = [], conntrack}: NodeState): List {
  const first = [
    ...(cilium ? rememberedBy(cilium) : []),
    ...ipvsConnections.map(({protocol, original, server, place}) => {
      return {protocol, before: original, after: {...original, dst: server.address, dport: server.port}, place};
    }),
  ];
  const last = conntrack?.hasZones ? acrossZones(conntrack).map(fromConntrack) : [];
  const lastFrom = first.length + (conntrack?.length ?? 0);
  return {
    length: lastFrom + last.length,
    at: index =>
      conntrack && index >= first.length && index < lastFrom
        ? fromConntrack(conntrack.at(index - first.length))
        : (first[index] ?? last[index - lastFrom]),
  };
}

function hashOf(protocol: number, {src, sport, dst, dport}: Ends): number {
  let hash = mix(protocol, ((sport ?? 0) << 16) | (dport ?? 0));
  for (let at = 0; at < src.length; at++) hash = mix(hash, src.charCodeAt(at));
  for (let at = 0; at < dst.length; at++) hash = mix(hash, dst.charCodeAt(at));
  return hash;
}

/** Finds the last entry by the ends that `endsOf` gives it. A Map with a key for each would outweigh the table. */
function indexBy(
  list: List,
  endsOf: (entry: Remembered) => Ends | undefined,
): (protocol: number, ends: Ends) => number {
  const heads = new Int32Array(2 ** Math.ceil(Math.log2(list.length + 1))).fill(-1);
  const earlier = new Int32Array(list.length);
  for (let index = 0; index < list.length; index++) {
    const entry = list.at(index);
    // Echoes between two hosts differ only in an identifier, which Ends does not hold.
    const ends = isIcmp(entry.protocol) ? undefined : endsOf(entry);
    if (!ends) continue;
    const bucket = hashOf(entry.protocol, ends) & (heads.length - 1);
    earlier[index] = heads[bucket];
    heads[bucket] = index;
  }
  return (protocol, ends) => {
    for (let index = heads[hashOf(protocol, ends) & (heads.length - 1)]; index >= 0; index = earlier[index]) {
      const entry = list.at(index);
      if (entry.protocol === protocol && keyOf(protocol, endsOf(entry) as Ends) === keyOf(protocol, ends)) return index;
    }
    return -1;
  };
}

const entriesOf = memo(listOf);
const arrivals = memo((list: List) => indexBy(list, ({before}) => before));
const departures = memo((list: List) => [
  indexBy(list, ({before, after}) => (sameEnds(before, after) ? undefined : after)),
  indexBy(list, ({before, after}) => (sameEnds(before, after) ? undefined : withEnd(after, 'src', before))),
]);

/** By the request as it came to the node. */
export function entryByArrival(node: NodeState, protocol: number, ends: Ends): Entry | undefined {
  const list = entriesOf(node);
  const index = list.length > 0 ? arrivals(list)(protocol, ends) : -1;
  return index < 0 ? undefined : list.at(index);
}

/** By the request after all translation, or after that of its destination alone, as a bridge shows it. */
export function entryByDeparture(node: NodeState, protocol: number, ends: Ends): Entry | undefined {
  const list = entriesOf(node);
  const index = Math.max(...departures(list).map(find => find(protocol, ends)));
  return index < 0 ? undefined : list.at(index);
}

export const hasEntries = (node: NodeState): boolean => entriesOf(node).length > 0;
