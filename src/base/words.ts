/** With commas between the thousands. `toLocaleString` would load locale data, which slows every start. */
export const grouped = (count: number): string => String(count).replace(/\B(?=(\d{3})+$)/g, ',');

export const counted = (count: number, noun: string): string => `${grouped(count)} ${noun}${count === 1 ? '' : 's'}`;

export const listOf = (items: readonly string[], most = 4): string =>
  items.slice(0, most).join(', ') + (items.length > most ? ` and ${items.length - most} more` : '');

export function duration(microseconds: number): string {
  const size = Math.abs(microseconds);
  if (size >= 3600e6) return `${Math.trunc(microseconds / 3600e6)} h ${((size % 3600e6) / 1e6).toFixed(3)} s`;
  if (size >= 1e6) return `${(microseconds / 1e6).toFixed(3)} s`;
  return `${(microseconds / 1000).toFixed(size >= 10_000 ? 1 : size >= 1000 ? 2 : 3)} ms`;
}
