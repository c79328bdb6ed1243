import {LIMITS} from '../../../base/limits.ts';
import type {Excerpt} from '../../excerpt.ts';
import {isElision, isFiltered, LazyChain, type ReadContext, type RuleSource} from '../source.ts';
import {tokenize, unquote} from './tokens.ts';

// Finds the tables, chains and sets of `nft list`, and leaves their contents unread.

export type DumpedRule = RuleSource & {readonly innerChain?: string};

export class DumpedChain extends LazyChain<DumpedRule> {
  /** Its `type … hook …` line. */
  hook: RuleSource | undefined;

  protected sourceAt(index: number): DumpedRule {
    return {text: this.excerpt.lines[index].trim(), index, excerpt: this.excerpt};
  }
}

export type DumpedSet = {
  readonly name: string;
  readonly excerpt: Excerpt;
  readonly index: number;
  type: string;
  /** The type is given by `typeof`. */
  byExample: boolean;
  partial: boolean;
  readonly lines: {readonly text: string; readonly index: number}[];
};

export type DumpedTable = {
  /** Undefined for chains that were cut out of their table. */
  readonly family: string | undefined;
  readonly name: string;
  readonly excerpt: Excerpt;
  readonly index: number;
  readonly chains: Map<string, DumpedChain>;
  readonly sets: Map<string, DumpedSet>;
  dormant: boolean;
  intact: boolean;
};

export const TABLE = /^table (?:(ip6?|inet|bridge|netdev|arp) )?(\S+) ?\{(?: *#.*)?$/;
export const BLOCK = /^(chain|set|map) (\S+) ?\{(?: *#.*)?$/;

function openBraces(text: string): number {
  if (!text.includes('{') && !text.includes('}')) return 0;
  if (text.endsWith('}') && text.indexOf('{') >= 0 && text.indexOf('{') === text.lastIndexOf('{')) return 0;
  return tokenize(text).reduce((open, token) => open + Number(token === '{') - Number(token === '}'), 0);
}

class DumpReader {
  readonly tables: DumpedTable[] = [];
  private table: DumpedTable | undefined;
  /** The chain being read, and the anonymous ones inside it. */
  private chains: DumpedChain[] = [];
  private set: DumpedSet | undefined;
  private inElements = false;
  /** How deep the reader is in something that it passes over. */
  private ignored = 0;
  private readonly filtered: boolean;

  constructor(
    private readonly excerpt: Excerpt,
    private readonly context: ReadContext,
  ) {
    this.filtered = isFiltered(excerpt);
  }

  /** Returns the index of the last line that it used. */
  read(text: string, index: number): number {
    const opens = text.endsWith('{') || text.includes('{ #');
    if (text === '' || (text[0] === '#' && !text.includes(' counter packets ') && !isElision(text))) return index;
    if (opens && this.open(text, index)) return index;
    if (this.ignored > 0) this.ignored += openBraces(text);
    else if (isElision(text)) this.cut(text === '--');
    else if (this.set) this.readSetLine(this.set, text, index);
    else if (this.chains.length > 0) return this.readChainLine(text, index);
    else if (opens) this.ignored = 1;
    else if (text === '}') this.table = undefined;
    else if (this.table && text.startsWith('flags ')) this.table.dormant = text.includes('dormant');
    else if (!(this.table && text.startsWith('comment ')) && text !== 'flush ruleset') {
      this.context.skip(this.excerpt, index, 'it is in no chain or set; use the whole output of `nft list ruleset`');
      this.cut(false);
    }
    return index;
  }

  /** Lines are missing here. After a gap in a grep, the next line may be of any chain. */
  cut(leaves: boolean): void {
    for (const open of [...this.chains, this.set]) if (open) open.partial = true;
    if (this.table) this.table.intact = false;
    if (leaves) [this.chains, this.set, this.inElements, this.ignored] = [[], undefined, false, 0];
  }

  private open(text: string, index: number): boolean {
    const [, kind, quoted] = BLOCK.exec(text) ?? [];
    const header = kind ? null : TABLE.exec(text);
    if (!kind && !header) return false;
    if (this.chains.length > 0 || this.set || this.ignored > 0 || (header && this.table)) this.cut(true);
    const {excerpt} = this;
    if (header || !this.table) {
      const [family, name] = header ? [header[1] ?? 'ip', unquote(header[2])] : [undefined, 'unnamed'];
      const intact = header !== null && !this.filtered;
      this.table = {family, name, excerpt, index, chains: new Map(), sets: new Map(), dormant: false, intact};
      this.tables.push(this.table);
    }
    if (kind === 'chain') this.openChain(unquote(quoted), index);
    else if (kind) {
      this.set = {name: unquote(quoted), excerpt, index, type: '', byExample: false, partial: false, lines: []};
      this.table.sets.set(this.set.name, this.set);
    }
    return true;
  }

  private openChain(name: string, index: number): void {
    const chain = new DumpedChain(name, this.excerpt, index);
    this.table?.chains.set(name, chain);
    this.chains.push(chain);
  }

  private readSetLine(set: DumpedSet, text: string, index: number): void {
    if (this.inElements || text.startsWith('elements')) {
      set.lines.push({text: this.inElements ? text : text.slice(text.indexOf('{') + 1), index});
      this.inElements = !/\};?$/.test(text);
    } else if (text === '}') this.set = undefined;
    else if (text.startsWith('type')) {
      set.byExample = text.startsWith('typeof');
      set.type = text.slice(text.indexOf(' ') + 1).replace(';', '');
    }
    // Packets add to such a set, and its members expire.
    else if (/^flags .*(dynamic|timeout)|^timeout /.test(text)) set.partial = true;
  }

  private readChainLine(first: string, index: number): number {
    const {excerpt} = this;
    const chain = this.chains[this.chains.length - 1];
    if (first[0] === '}') this.chains.pop();
    else if (first.startsWith('type ')) chain.hook = {text: first, index, excerpt};
    else if (first.startsWith('policy ') && chain.hook)
      chain.hook = {...chain.hook, text: `${chain.hook.text} ${first}`};
    else if (first.startsWith('comment ')) return index;
    else if (/(jump|goto) \{( #.*)?$/.test(first)) this.openInner(chain, first, index);
    else {
      let [text, last] = [first, index];
      // A set may run over several lines.
      for (let open = openBraces(first); open > 0 && last + 1 < excerpt.lines.length; ) {
        const more = excerpt.lines[++last].trim();
        if (BLOCK.test(more) || TABLE.test(more)) return this.refuse(index, last - 1, 'a brace is never closed');
        text += ` ${more}`;
        open += openBraces(more);
      }
      if (last === index) chain.addLine(index);
      else chain.add({text, index, excerpt});
      return last;
    }
    return index;
  }

  private refuse(index: number, last: number, why: string): number {
    this.context.skip(this.excerpt, index, why);
    this.cut(false);
    return last;
  }

  private openInner(chain: DumpedChain, text: string, index: number): void {
    if (this.chains.length >= LIMITS.ruleNesting) {
      this.refuse(index, index, `chains are nested more than ${LIMITS.ruleNesting} deep`);
      this.ignored = 1;
      return;
    }
    const innerChain = `{line ${this.excerpt.firstLine + index}}`;
    chain.add({text, index, excerpt: this.excerpt, innerChain});
    this.openChain(innerChain, index);
  }
}

export function readTableDumps(excerpt: Excerpt, context: ReadContext): DumpedTable[] {
  const reader = new DumpReader(excerpt, context);
  const {lines} = excerpt;
  for (let index = 0; index < lines.length; index++) index = reader.read(lines[index].trim(), index);
  reader.cut(true);
  return reader.tables;
}
