// A character of a string is several times slower to get at than one of a typed array.

export type Codes = Uint8Array;

export const enum Code {
  Space = 32,
  Parenthesis = 40,
  Comma = 44,
  Minus = 45,
  Dot = 46,
  Zero = 48,
  Nine = 57,
  Colon = 58,
  T = 84,
  t = 116,
  Brace = 123,
}

/** More than any word that is looked for. */
const MARGIN = 32;

const encoder = new TextEncoder();
let shared = new Uint8Array(1024);

export const codesOf = (text: string): Codes => encoder.encode(text);

/** A code for each character of a text and a zero after them, good until the next call. All but ASCII reads as `?`. */
export function borrowCodes(text: string): Codes {
  if (text.length + MARGIN > shared.length) shared = new Uint8Array(2 * (text.length + MARGIN));
  const isAscii = encoder.encodeInto(text, shared).written === text.length;
  if (!isAscii) encoder.encodeInto(text.replace(/[\x80-\uffff]/g, '?'), shared);
  shared[text.length] = 0;
  return shared;
}

export const isDigit = (code: number): boolean => code >= Code.Zero && code <= Code.Nine;

/** The digits between two places. */
export function numberAt(codes: Codes, from: number, to: number): number {
  let value = 0;
  for (let at = from; at < to; at++) value = value * 10 + codes[at] - Code.Zero;
  return value;
}
