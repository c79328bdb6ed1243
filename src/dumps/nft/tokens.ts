import {Unreadable} from '../rules/steps.ts';

/** `nft -S` prints the port of an address as a name in quotes. */
const TOKEN = /"[^"]*"|[{}(),;]|@[^\s{}(),;":]+|[^\s{}(),;"]+(?:(?<=:)"[^"]*")?/g;

export const tokenize = (text: string): string[] => text.match(TOKEN) ?? [];

export const unquote = (token: string): string => (token[0] === '"' ? token.slice(1, -1) : token);

const joinTokens = (tokens: readonly string[]): string => {
  const text = tokens.join(' ');
  return text.includes(' ,') ? text.replaceAll(' , ', text.includes('{') ? ', ' : ',') : text;
};

/** Splits `a , b , c` at a separator. */
export function splitAt(tokens: readonly string[], separator: string): string[][] {
  const parts: string[][] = [[]];
  for (const token of tokens) {
    if (token === separator) parts.push([]);
    else parts[parts.length - 1].push(token);
  }
  return parts;
}

export class Tokens {
  at = 0;

  constructor(private readonly list: readonly string[]) {}

  get done(): boolean {
    return this.at >= this.list.length;
  }

  /** Empty past the end. */
  peek(ahead = 0): string {
    return this.list[this.at + ahead] ?? '';
  }

  next(): string {
    if (this.done) throw new Unreadable('it ends too soon');
    return this.list[this.at++];
  }

  take(word: string): boolean {
    if (this.peek() !== word) return false;
    this.at++;
    return true;
  }

  rest(): string[] {
    return this.list.slice(this.at);
  }

  holdsAhead(word: string): boolean {
    return this.list.includes(word, this.at);
  }

  /** The value after a keyword, if the keyword is next. */
  option(word: string): string | undefined {
    return this.take(word) ? this.next() : undefined;
  }

  /** `a,b,c` */
  commaList(): string[] {
    const words = [this.next()];
    while (this.take(',')) words.push(this.next());
    return words;
  }

  /** What stands between the brace that is next and its partner. */
  block(): string[] {
    if (!this.take('{')) throw new Unreadable('a brace is missing');
    const start = this.at;
    for (let depth = 1; depth > 0; ) {
      const token = this.next();
      if (token === '{') depth++;
      else if (token === '}') depth--;
    }
    return this.list.slice(start, this.at - 1);
  }

  textFrom(start: number): string {
    return joinTokens(this.list.slice(start, this.at));
  }
}
