/** A place in one packet's text. Patterns given to it are sticky. */
export class Cursor {
  text = '';
  at = 0;

  /** Moves past the pattern if it stands here. */
  take(pattern: RegExp): RegExpExecArray | null {
    pattern.lastIndex = this.at;
    const found = pattern.exec(this.text);
    if (found !== null) this.at = pattern.lastIndex;
    return found;
  }

  sees(pattern: RegExp): boolean {
    pattern.lastIndex = this.at;
    return pattern.test(this.text);
  }

  skip(pattern: RegExp): boolean {
    const found = this.sees(pattern);
    if (found) this.at = pattern.lastIndex;
    return found;
  }
}

/** Decimal digits as a 32-bit word. Number() is several times slower on a fresh string. */
export function word(digits: string): number {
  let value = 0;
  for (let at = 0; at < digits.length; at++) value = (Math.imul(value, 10) + digits.charCodeAt(at) - 48) | 0;
  return value;
}
