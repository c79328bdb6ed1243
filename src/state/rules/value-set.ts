import {inRange} from '../../base/address.ts';
import type {SetEntry, Value, ValueSet} from './rule.ts';

type Key = readonly (string | number)[];

export function covers(value: Value, actual: string | number): boolean {
  if (typeof value !== 'object') return value === actual;
  if ('from' in value) return typeof actual === 'number' && value.from <= actual && actual <= value.to;
  if (typeof actual !== 'string') return false;
  return 'low' in value ? inRange(value, actual) : actual.startsWith(value.startsWith);
}

function width(value: Value): bigint | number {
  if (typeof value !== 'object') return 0;
  if ('from' in value) return value.to - value.from;
  return 'low' in value ? value.high - value.low : 1 / (1 + value.startsWith.length);
}

function isNarrower(entry: SetEntry, other: SetEntry): boolean {
  for (const [at, value] of entry.key.entries()) {
    const [mine, theirs] = [width(value), width(other.key[at])];
    if (mine < theirs || mine > theirs) return mine < theirs;
  }
  return false;
}

/** A shape has one bit for each position of a key that holds a range. Entries are hashed by their other positions. */
const shapeOf = (key: readonly Value[]): number =>
  key.reduce<number>((shape, value, at) => (typeof value === 'object' ? shape | (1 << at) : shape), 0);

function hashOf(key: readonly Value[], shape: number): string {
  let hash = '';
  for (let at = 0; at < key.length; at++) if (!(shape & (1 << at))) hash += `${key[at]} `;
  return hash;
}

/** A search for the narrowest entry that a key falls under. */
export function indexEntries<Data>(entries: readonly SetEntry<Data>[]): ValueSet<Data>['find'] {
  const shapes = new Map<number, Map<string, SetEntry<Data>[]>>();
  for (const entry of entries) {
    const shape = shapeOf(entry.key);
    const buckets = shapes.get(shape) ?? new Map<string, SetEntry<Data>[]>();
    shapes.set(shape, buckets);
    const hash = hashOf(entry.key, shape);
    const bucket = buckets.get(hash);
    if (bucket) bucket.push(entry);
    else buckets.set(hash, [entry]);
  }
  return (key: Key) => {
    let best: SetEntry<Data> | undefined;
    for (const [shape, buckets] of shapes) {
      for (const entry of buckets.get(hashOf(key, shape)) ?? []) {
        if (entry.key.every((value, at) => covers(value, key[at])) && (!best || isNarrower(entry, best))) best = entry;
      }
    }
    return best ?? shapes.get(0)?.get('')?.[0];
  };
}

export function once<T>(make: () => T): () => T {
  let made: {value: T} | undefined;
  return () => {
    made ??= {value: make()};
    return made.value;
  };
}

/** A set whose members are read when they are first needed, and indexed when they are first searched. */
export function lazySet<Data>(
  head: Pick<ValueSet, 'name' | 'type' | 'place'>,
  read: () => Pick<ValueSet<Data>, 'entries' | 'partial'>,
): ValueSet<Data> {
  const members = once(read);
  const search = once(() => indexEntries(members().entries));
  return {
    name: head.name,
    type: head.type,
    place: head.place,
    get partial() {
      return members().partial;
    },
    get entries() {
      return members().entries;
    },
    find: key => search()(key),
  };
}
