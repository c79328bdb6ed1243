import stringWidth from 'fast-string-width';

/** ASCII, and the arrows, boxes and shapes of the ladder: one column each, with no need to look for graphemes. */
export const NARROW = /^[ -~·µ…›←-⇿─-◿✕]*$/;

export const columnsOf = (text: string): number => (NARROW.test(text) ? text.length : stringWidth(text));

export const padded = (text: string, width: number): string => text + ' '.repeat(Math.max(0, width - columnsOf(text)));

export const widest = (texts: readonly string[]): number =>
  texts.reduce((most, text) => Math.max(most, columnsOf(text)), 0);
