// Tells the names that a resolver made from its search path from names that merely start alike.

/** The labels that all the names start with. */
export function stemOf(names: readonly string[]): string {
  const [first, ...others] = names.map(name => name.split('.'));
  const differs = first.findIndex((label, index) => others.some(labels => labels[index] !== label));
  return first.slice(0, differs < 0 ? undefined : differs).join('.');
}

/** One is the other with a domain added, or their domains lie one inside the other, as a pod's do. */
export function areOnOnePath(a: string, b: string): boolean {
  const stem = stemOf([a, b]);
  const [short, long] = a.length < b.length ? [a, b] : [b, a];
  return stem !== '' && a !== b && long.endsWith(short.slice(stem.length));
}

export const isSearch = (names: readonly string[]): boolean =>
  names.some((name, index) => index > 0 && areOnOnePath(names[index - 1], name));
