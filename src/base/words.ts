/** With commas between the thousands. `toLocaleString` would load locale data, which slows every start. */
export const grouped = (count: number): string => String(count).replace(/\B(?=(\d{3})+$)/g, ',');

export const counted = (count: number, noun: string): string => `${grouped(count)} ${noun}${count === 1 ? '' : 's'}`;

export const listOf = (items: readonly string[], most = 4): string =>
  items.slice(0, most).join(', ') + (items.length > most ? ` and ${items.length - most} more` : '');

export const percent = (share: number, digits = 3): string => `${Number((share * 100).toPrecision(digits))}%`;

export function duration(microseconds: number): string {
  const size = Math.abs(microseconds);
  if (size >= 3600e6) return `${Math.trunc(microseconds / 3600e6)} h ${((size % 3600e6) / 1e6).toFixed(3)} s`;
  if (size >= 1e6) return `${(microseconds / 1e6).toFixed(3)} s`;
  return `${(microseconds / 1000).toFixed(size >= 10_000 ? 1 : size >= 1000 ? 2 : 3)} ms`;
}

/** Text from a capture or dump, with whatever a terminal would obey replaced by a visible mark. */
export const printable = (text: string): string => text.replace(/[\p{Cc}\p{Bidi_Control}\u2028\u2029]/gu, '\ufffd');

/** Those of the same characters that JSON.stringify leaves as they are. Ranges are several times faster than classes. */
const RAW_IN_JSON = /[\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069]/g;

const escaped = (character: string): string => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`;

/** JSON that is safe on a terminal, and parses to the very same value. */
export const printableJson = (value: unknown, indent?: number): string =>
  JSON.stringify(value, null, indent).replace(RAW_IN_JSON, escaped);
