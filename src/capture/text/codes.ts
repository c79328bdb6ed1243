// A character of a string is several times slower to get at than one of a typed array.

export type Codes = Uint16Array;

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
  ClosingBracket = 93,
  t = 116,
  Brace = 123,
}

/** More than any word that is looked for. */
const MARGIN = 32;

let shared = new Uint16Array(1024);
let bytes = Buffer.from(shared.buffer);

export const codesOf = (text: string): Codes => Uint16Array.from(text, character => character.charCodeAt(0));

/** The codes of a text and a zero after them, good until the next call. */
export function borrowCodes(text: string): Codes {
  if (text.length + MARGIN > shared.length) {
    shared = new Uint16Array(2 * (text.length + MARGIN));
    bytes = Buffer.from(shared.buffer);
  }
  bytes.write(text, 'utf16le');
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
