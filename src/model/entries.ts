import {type Ends, reversed, sameEnds} from '../base/address.ts';
import {groupBy, memo} from '../base/maps.ts';
import type {Place} from '../base/problem.ts';
import {isIcmp} from '../base/protocols.ts';
import {rememberedBy} from './cilium/entries.ts';
import type {ConntrackEntry, NodeState, Tuple} from './node.ts';

/** What a node's conntrack or IPVS table remembers of a connection: its request as it came, and as it left. */
export type Entry = {readonly before: Ends; readonly after: Ends; readonly place: Place};

type Index = {readonly byBefore: Map<string, Entry>; readonly byAfter: Map<string, Entry>};

const keyOf = (protocol: number, {src, sport, dst, dport}: Ends): string =>
  `${protocol} ${src} ${sport} ${dst} ${dport}`;

/**
 * A switch keeps a connection in several zones, with an entry for each rewrite and more that rewrite nothing. They are
 * joined into one, from the request as it came to the request as it left.
 */
function acrossZones(entries: readonly ConntrackEntry[]): readonly ConntrackEntry[] {
  if (!entries.some(({zone}) => zone)) return entries;
  const translating = entries.filter(({original, reply}) => !sameEnds(original, reversed(reply)));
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
  return [...entries, ...joined.sort((a, b) => isTail(b) - isTail(a))];
}

const indexOf = memo((node: NodeState): Index => {
  const index: Index = {byBefore: new Map(), byAfter: new Map()};
  const add = (protocol: number, before: Tuple, after: Ends, place: Place): void => {
    // Echoes between two hosts differ only in an identifier, which Ends does not hold.
    if (isIcmp(protocol)) return;
    const entry = {before, after, place};
    index.byBefore.set(keyOf(protocol, before), entry);
    if (sameEnds(before, after)) return;
    index.byAfter.set(keyOf(protocol, {...after, src: before.src, sport: before.sport}), entry);
    index.byAfter.set(keyOf(protocol, after), entry);
  };
  for (const {protocol, before, after, place} of node.cilium ? rememberedBy(node.cilium) : [])
    add(protocol, before, after, place);
  for (const {protocol, original, server, place} of node.ipvsConnections ?? []) {
    add(protocol, original, {...original, dst: server.address, dport: server.port}, place);
  }
  for (const {protocol, original, reply, place} of acrossZones(node.conntrack ?? []))
    add(protocol, original, reversed(reply), place);
  return index;
});

/** By the request as it came to the node. */
export const entryByArrival = (node: NodeState, protocol: number, ends: Ends): Entry | undefined =>
  hasEntries(node) ? indexOf(node).byBefore.get(keyOf(protocol, ends)) : undefined;

/** By the request after all translation, or after that of its destination alone, as a bridge shows it. */
export const entryByDeparture = (node: NodeState, protocol: number, ends: Ends): Entry | undefined =>
  indexOf(node).byAfter.get(keyOf(protocol, ends));

export const hasEntries = (node: NodeState): boolean => indexOf(node).byBefore.size > 0;
