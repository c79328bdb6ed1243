import {LIMITS} from '../../base/problem.ts';
import {type Excerpt, isFiltered} from '../dump.ts';
import type {Framing} from '../paste/framing.ts';
import {isElision, isSentence, isSpeech, type Stray, strayJudge} from '../paste/prose.ts';
import {type Grammar, toolText, withoutRemark} from '../paste/remarks.ts';
import type {SetSource} from '../rules/sets.ts';
import {LazyChain, type ReadContext, type RuleSource} from '../rules/source.ts';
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

/** Each of its `members` is a line, which may hold several. `byExample`: the type is given by `typeof`. */
export type DumpedSet = SetSource & {readonly name: string; type: string; byExample: boolean; flags: string};

export const emptySet = (name: string, excerpt: Excerpt, index: number): DumpedSet => ({
  name,
  excerpt,
  index,
  type: '',
  byExample: false,
  flags: '',
  partial: false,
  members: [],
});

/** A line of a set's declaration, other than its elements. */
export function readSetClause(set: DumpedSet, text: string): void {
  if (text.startsWith('type')) {
    set.byExample = text.startsWith('typeof');
    set.type = text.slice(text.indexOf(' ') + 1).replace(';', '');
  }
  if (/^(?:flags|auto-merge|timeout)\b/.test(text)) set.flags += ` ${text}`;
  // Packets add to such a set, and its members expire.
  if (/dynamic|timeout/.test(set.flags)) set.partial = true;
}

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

const TABLE = /^table (?:(ip6?|inet|bridge|netdev|arp) )?(\S+) ?\{(?: *#.*)?$/;
const BLOCK = /^(chain|set|map) (\S+) ?\{(?: *#.*)?$/;

const GRAMMAR: Grammar = {
  isWhole: () => true,
  marksOnly: true,
  prints:
    /^(?:[;^*] |;$|- |\([a-z@][^)]* [|&^<>]|(?:<=?|<<|>>) (?:"|[\da-f]*:)|# (?:handle \d|count \d|xt_|.* counter packets ))/,
};

export const NFT: Framing = {
  claims: new RegExp(
    `${TABLE.source}|${BLOCK.source}|^# Warning: table \\w+ \\S+ is managed|^add (?:table|chain|rule) (?:ip6?|inet) `,
  ),
  holds: /^[\s}]/,
  remnant: /[{}@]|\b(?:accept|drop|counter|jump|goto|[sd]addr|[sd]port|masquerade)\b/,
  mark: /^table \S+ \S+/,
  block: /./,
  grammar: GRAMMAR,
};

export const opensBlock = (line: string): boolean =>
  [TABLE, BLOCK].some(shape => shape.test(withoutRemark(line, GRAMMAR)));

/** A rule's first word is a keyword, or what old versions make of an iptables match. */
const RULE_START = /^(?:[a-z][a-z\d_]*(?:[ ;]|$)|[@(}]|#.* counter packets )/;
const VERDICT = /\b(?:accept|drop|return|jump|goto|reject|[sd]nat|masquerade|redirect|vmap|set)\b|;$/;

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
  private readonly judge: (index: number) => Stray;

  constructor(
    private readonly excerpt: Excerpt,
    private readonly context: ReadContext,
  ) {
    this.filtered = isFiltered(excerpt);
    this.judge = strayJudge(excerpt.lines, NFT.remnant);
  }

  /** Returns the index of the last line that it used. */
  read(text: string, index: number): number {
    const opens = text.endsWith('{') || text.includes('{ #');
    if (text === '' || (text[0] === '#' && !text.includes(' counter packets ') && !isElision(text))) return index;
    if (opens && this.open(text, index)) return index;
    if (this.ignored > 0) this.ignored += openBraces(text);
    else if (this.set && this.isSetLine(text)) this.readSetLine(this.set, text, index);
    else if (this.chains.length > 0 && this.isChainLine(text, index)) return this.readChainLine(text, index);
    else if (this.set || this.chains.length > 0) this.stray(text, index);
    else if (opens) this.ignored = 1;
    else if (text === '}') this.table = undefined;
    else if (this.table && text.startsWith('flags ')) this.table.dormant = text.includes('dormant');
    else if (!(this.table && text.startsWith('comment ')) && text !== 'flush ruleset')
      this.stray(text, index, 'it is in no chain or set; use the whole output of `nft list ruleset`');
    return index;
  }

  private stray(text: string, index: number, why?: string): void {
    const stray = this.judge(index);
    if (stray === 'lost') this.context.skip(this.excerpt, index, why);
    if (stray !== 'prose') this.cut(text === '--');
  }

  private isSetLine(text: string): boolean {
    if (!this.inElements) return /^(?:[a-z-]+(?:[ ;]|$)|})/.test(text) && !isElision(text);
    // Every line of elements but the last ends in a comma, unless somebody typed them.
    return /^[\w"*}].*[,{}];?$|^}|^[\d"]\S*$/.test(text) || (/^\d/.test(text) && !isSentence(text));
  }

  /** nft indents the rules of a chain. A line that stands out from them is prose, or the rest of a wrapped rule. */
  private isChainLine(text: string, index: number): boolean {
    const {lines} = this.excerpt;
    if (!RULE_START.test(text)) return false;
    if (lines[index].startsWith('\t\t') || text[0] === '}') return true;
    const chain = this.chains[this.chains.length - 1];
    const indentAt = (at: number): number => lines[at].search(/\S/);
    const last = chain.length > 0 ? chain.source(chain.length - 1) : chain.hook;
    if (indentAt(index) > indentAt(chain.index)) return !isElision(text) && !isSpeech(text.split(' ', 1)[0]);
    const goesOnWithLast =
      last?.index === index - 1 && indentAt(last.index) > indentAt(index) && !VERDICT.test(last.text);
    return !goesOnWithLast && !isSentence(text) && !isElision(text);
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
      this.set = emptySet(unquote(quoted), excerpt, index);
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
      set.members.push({text: this.inElements ? text : text.slice(text.indexOf('{') + 1), index});
      this.inElements = !/\};?$/.test(text);
    } else if (text === '}') this.set = undefined;
    else readSetClause(set, text);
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
        const more = toolText(excerpt, excerpt.lines[++last], GRAMMAR);
        if (BLOCK.test(more) || TABLE.test(more)) return this.refuse(index, last - 1, 'a brace is never closed');
        text += ` ${more}`;
        open += openBraces(more);
      }
      if (last === index && excerpt.lines[index].trimEnd().endsWith(text)) chain.addLine(index);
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
  for (let index = 0; index < lines.length; index++)
    index = reader.read(toolText(excerpt, lines[index], GRAMMAR), index);
  reader.cut(true);
  return reader.tables;
}
