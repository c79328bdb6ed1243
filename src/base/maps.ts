/** Builds something once for each object that it is asked about, and lets go of it with that object. */
export function memo<Key extends object, Value>(build: (key: Key) => Value): (key: Key) => Value {
  const built = new WeakMap<Key, Value>();
  return key => {
    const known = built.get(key);
    if (known !== undefined || built.has(key)) return known as Value;
    const value = build(key);
    built.set(key, value);
    return value;
  };
}

const SMALL = 16;

/** The same for large keys only. A cluster has tens of thousands of small ones, and weak references slow the collector. */
export function memoIfLarge<Key extends object, Value>(
  sizeOf: (key: Key) => number,
  build: (key: Key) => Value,
): (key: Key) => Value {
  const remembered = memo(build);
  return key => (sizeOf(key) > SMALL ? remembered(key) : build(key));
}

export function groupBy<Item, Key>(items: Iterable<Item>, keyOf: (item: Item) => Key): Map<Key, Item[]> {
  const groups = new Map<Key, Item[]>();
  for (const item of items) {
    const key = keyOf(item);
    const group = groups.get(key);
    if (group) group.push(item);
    else groups.set(key, [item]);
  }
  return groups;
}
