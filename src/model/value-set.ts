import {inRange} from '../base/address.ts';
import {groupBy} from '../base/maps.ts';
import type {Place} from '../base/problem.ts';
import type {SetEntry, Value, ValueSet} from './rule.ts';

type Key = readonly (string | number)[];

const FEW_ENTRIES = 8;

export function covers(value: Value, actual: string | number): boolean {
  if (typeof value !== 'object') return value === actual;
  if ('from' in value) return typeof actual === 'number' && value.from <= actual && actual <= value.to;
  if (typeof actual !== 'string') return false;
  return 'low' in value ? inRange(value, actual) : actual.startsWith(value.startsWith);
}

export function width(value: Value): bigint | number {
  if (typeof value !== 'object') return 0;
  if ('from' in value) return value.to - value.from;
  return 'low' in value ? value.high - value.low : 1 / (1 + value.startsWith.length);
}

function isNarrower(entry: SetEntry, other: SetEntry): boolean {
  if (entry.key.length !== other.key.length) return other.key.length === 0;
  for (const [at, value] of entry.key.entries()) {
    const [mine, theirs] = [width(value), width(other.key[at])];
    if (mine < theirs || mine > theirs) return mine < theirs;
  }
  return false;
}

function narrowest<Entry extends SetEntry>(entries: readonly Entry[], key: Key, sofar?: Entry): Entry | undefined {
  let best = sofar;
  for (const entry of entries) {
    if (entry.key.every((value, at) => covers(value, key[at])) && (!best || isNarrower(entry, best))) best = entry;
  }
  return best;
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
  for (const [shape, alike] of groupBy(entries, ({key}) => shapeOf(key))) {
    const buckets = groupBy(alike, ({key}) => hashOf(key, shape));
    shapes.set(shape, buckets);
  }
  return (key: Key) => {
    let best: SetEntry<Data> | undefined;
    for (const [shape, buckets] of shapes) {
      best = narrowest(buckets.get(hashOf(key, shape)) ?? [], key, best);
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

type Members<Data> = Pick<ValueSet<Data>, 'entries' | 'partial'>;

/** A set whose members are read when they are first needed, and indexed when they are first searched. */
export class LazySet<Data> implements ValueSet<Data> {
  #search: ValueSet<Data>['find'] | undefined;
  #members: Members<Data> | undefined;

  constructor(
    readonly name: string,
    readonly type: string,
    readonly place: Place,
    private readonly source: Members<Data> | (() => Members<Data>),
  ) {}

  get partial(): boolean {
    return this.read().partial;
  }

  get entries(): readonly SetEntry<Data>[] {
    return this.read().entries;
  }

  find(key: Key): SetEntry<Data> | undefined {
    // Most are the handful of choices in one rule, for which an index costs more than it saves.
    if (this.entries.length <= FEW_ENTRIES) return narrowest(this.entries, key);
    this.#search ??= indexEntries(this.entries);
    return this.#search(key);
  }

  /** For when its source has changed. */
  forget(): void {
    this.#members = undefined;
    this.#search = undefined;
  }

  private read(): Members<Data> {
    this.#members ??= typeof this.source === 'function' ? this.source() : this.source;
    return this.#members;
  }
}
