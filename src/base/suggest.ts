import {closest, distance} from 'fastest-levenshtein';

/** The name that a mistyped one was most likely meant to be, if any is near. */
export function suggest(typed: string, names: readonly string[]): string | undefined {
  if (names.length === 0) return undefined;
  const nearest = closest(typed, names);
  return distance(typed.toLowerCase(), nearest.toLowerCase()) <= Math.max(2, typed.length / 4) ? nearest : undefined;
}
