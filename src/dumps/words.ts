// Words: those of a line, and tables of them.

export const wordsOf = (line: string): string[] => line.split(/\s+/);

/** The word that follows `key`. */
export function after(words: readonly string[], key: string): string | undefined {
  const index = words.indexOf(key);
  return index < 0 ? undefined : words[index + 1];
}

/** Reads decimal or 0x hexadecimal. */
export const parseCount = (text = ''): number | undefined =>
  /^(?:\d{1,15}|0x[\da-f]{1,12})$/i.test(text) ? Number(text) : undefined;

/** A key may be several words, which then mean the same. */
export const byWord = <const Meaning>(table: Readonly<Record<string, Meaning>>): ReadonlyMap<string, Meaning> =>
  new Map(Object.entries(table).flatMap(([words, meaning]) => wordsOf(words).map(word => [word, meaning] as const)));
