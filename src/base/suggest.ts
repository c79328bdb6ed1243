import {createRequire} from 'node:module';

/** The name that a mistyped one was most likely meant to be, if any is near. */
export function suggest(typed: string, names: readonly string[]): string | undefined {
  if (names.length === 0) return undefined;
  const {closest, distance}: typeof import('fastest-levenshtein') = createRequire(import.meta.url)(
    'fastest-levenshtein',
  );
  const nearest = closest(typed, names);
  return distance(typed.toLowerCase(), nearest.toLowerCase()) <= Math.max(2, typed.length / 4) ? nearest : undefined;
}
