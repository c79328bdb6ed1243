import {HOOKS} from '../../model/rule.ts';
import {type Excerpt, isFiltered} from '../dump.ts';
import type {Framing} from '../paste/framing.ts';
import {isSentence, strayJudge} from '../paste/prose.ts';
import {type Grammar, withoutRemark} from '../paste/remarks.ts';
import type {ReadContext} from '../rules/source.ts';
import type {Doubt} from '../rules/steps.ts';
import {readCall} from './call.ts';
import type {Dialect} from './dialect.ts';
import {doubtBareRows, HIDES_INTERFACES} from './hidden-interfaces.ts';
import {chainIn, type DumpedChain, isHook, newPiece, type Piece, readPolicy, UNNAMED} from './piece.ts';
import {isProtocol, type Row, readRow, savedForm} from './row.ts';

// iptables -L.

const CHAIN = /^Chain (\S+) \((?:policy (\w+)|\d+ references?\))/;
const COLUMNS = /^(?:num +)?(pkts +bytes +)?target +prot +opt /;
/** Enough to tell a row from other text, without reading it. */
const USUAL_ROW = /^(?:\d+[KMGT]? +){0,3}(?:\S+ +)?!?\w+ +-- +(?:\S+ +\S+ +)?(?:anywhere|!?[\d.]{7}\S*) +\S/;
const ADDRESS = /^!?(?:anywhere$|\d+\.\d+\.|[\da-f]*:[\da-f]*:)/;

const isSureRow = (text: string): boolean => {
  if (USUAL_ROW.test(text) && !/^\d/.test(text)) return true;
  const row = /(?:--|[-!]f) |::|anywhere/.test(text) ? readRow(text) : undefined;
  return row !== undefined && (ADDRESS.test(row.source) || ADDRESS.test(row.destination));
};

/** Without -n, both addresses may be names. */
const isRow = (text: string): boolean => isSureRow(text) || (isProtocol(readRow(text)?.protocol) && !isSentence(text));

export const isListingLine = (line: string): boolean => CHAIN.test(line) || COLUMNS.test(line) || isSureRow(line);

const rowOf = (text: string): Row => readRow(text) as Row;

/** For what follows the columns. */
const GRAMMAR: Grammar = {isWhole: () => true, prints: /^#conn /};

export const LISTING: Framing = {
  claims: {test: isListingLine},
  holds: /^(?: *\d+[KMGT]? +\d+[KMGT]? +\S.* (?:--|[-!]f) |(?:\d+ +)?\S* +!?\w+ +-- +\S+ {2})/,
  remnant: /\s--\s.*\s\s|\bdpts?:|\bto:\d|^Chain \S+ \(/,
  mark: /^Chain \S+|(?<=^(?:\d+[KMGT]? +){0,3})(?!target |pkts |num )[A-Za-z].* -- .*/,
  block: CHAIN,
  grammar: GRAMMAR,
};

const VERBOSE: Dialect = {
  exactness: 2,
  withoutRemark(text) {
    const {rest} = rowOf(text);
    const kept = withoutRemark(`… ${rest}`, GRAMMAR).slice('… '.length);
    return kept === rest ? text : (text.slice(0, text.length - rest.length) + kept).trimEnd();
  },
  saved(text) {
    const row = rowOf(text);
    return {text: savedForm(row), from: 0, packets: row.packets};
  },
  target: text => rowOf(text).target,
  family(text) {
    const {opt, source, destination, rest} = rowOf(text);
    const shown = `${source} ${destination} ${rest.replace(/\/\*.*\*\/|".*"/g, '')}`;
    if (opt === undefined || /:/.test(source + destination) || /icmp6|ipv6-icmp|to:\[/.test(shown)) return 6;
    return /\d\.\d+\.\d+\.\d|with icmp-/.test(shown) ? 4 : undefined;
  },
};

const BRIEF: Dialect = {...VERBOSE, exactness: 1, caveat: HIDES_INTERFACES};

/** A row that tests no destination is likely to be of a chain that only some packets enter. */
function homelessDoubt(text: string): Doubt {
  const {target = 'a row', source, destination, rest} = rowOf(text);
  const isAimed = /\bdp(?:ts?:|orts )/.test(rest) || [source, destination].some(each => !/^anywhere$|\/0$/.test(each));
  const why = 'nothing tells which chain this row is in; grep the output of iptables-save';
  return {text: target, usually: isAimed, why};
}

class ListingReader {
  readonly pieces: Piece[] = [];
  private piece: Piece | undefined;
  private chain: DumpedChain | undefined;
  /** Holds the rows that a grep took from their chains. */
  private homeless: Piece | undefined;
  private dialect: Dialect | undefined;
  /** The next row may be of any chain. */
  private isAdrift = false;
  private readonly filtered: boolean;
  private readonly named: string | undefined;

  constructor(private readonly excerpt: Excerpt) {
    this.filtered = isFiltered(excerpt);
    this.named = readCall(excerpt)?.chain;
  }

  /** False if it is no line of a listing. */
  read(text: string, index: number): boolean {
    const [header, columns] = [CHAIN.exec(text), COLUMNS.exec(text)];
    if (header) {
      this.open(header[1], index).policy = readPolicy(header[2]);
      // In a grep, a row may be of any chain whose header did not match.
      this.isAdrift = this.filtered && !this.named && !this.excerpt.command?.some(word => word.includes('Chain'));
    } else if (columns) {
      this.dialect = columns[1] ? VERBOSE : BRIEF;
      this.isAdrift = false;
      // The tool prints the column heads of every chain, and people who pick rows leave them out.
      if (this.chain?.length === 0) this.chain.partial = this.filtered;
    } else if (isRow(text)) this.addRow(text, index);
    else return false;
    return true;
  }

  markGap(index: number): void {
    const {lines} = this.excerpt;
    // After the blank line that ends a chain, what is left out is other chains.
    if (this.chain && (lines[index - 1]?.trim() !== '' || isRow(lines[index + 1]?.trim() ?? '')))
      this.chain.partial = true;
    if (this.piece) this.piece.intact = false;
    this.isAdrift ||= lines[index].trim() === '--' && !this.named;
  }

  private addRow(text: string, index: number): void {
    const {excerpt, named} = this;
    if (!this.chain && named) this.open(named, index).partial = this.filtered || !this.dialect;
    const row = /^\d/.test(text) || !this.dialect ? rowOf(text) : undefined;
    const dialect = this.dialect ?? (row?.interfaces ? VERBOSE : BRIEF);
    if (!this.piece || !this.chain || this.isAdrift) {
      this.homelessChain(text, index, dialect).add({text, index, excerpt, dialect, doubt: homelessDoubt(text)});
      return;
    }
    if (dialect === BRIEF) this.piece.dialect = BRIEF;
    if (row?.number !== undefined && row.number !== this.chain.length + 1) this.chain.partial = true;
    this.chain.add({text, index, excerpt, dialect});
  }

  private homelessChain(text: string, index: number, dialect: Dialect): DumpedChain {
    this.homeless ??= this.addPiece(index, {dialect, intact: false, mixed: true});
    const name = /^(?:SNAT|MASQUERADE)$/.test(rowOf(text).target ?? '') ? UNNAMED.sourceNat : UNNAMED.other;
    return chainIn(this.homeless, name, this.excerpt, index);
  }

  private addPiece(index: number, particulars: Partial<Piece> = {}): Piece {
    const piece = newPiece(this.excerpt, index, {dialect: VERBOSE, intact: !this.filtered, ...particulars});
    this.pieces.push(piece);
    return piece;
  }

  private open(name: string, index: number): DumpedChain {
    // A table lists its built-in chains first, in the order of the hooks, so any other order begins the next table.
    const follows = (last: string): boolean =>
      !isHook(name) || (isHook(last) && HOOKS.indexOf(last) < HOOKS.indexOf(name));
    if (!this.piece || this.piece.chains.has(name) || (this.chain && !follows(this.chain.name)))
      this.piece = this.addPiece(index);
    this.chain = chainIn(this.piece, name, this.excerpt, index);
    return this.chain;
  }
}

export function readListing(excerpt: Excerpt, context: ReadContext): Piece[] {
  const reader = new ListingReader(excerpt);
  const judge = strayJudge(excerpt.lines, LISTING.remnant);
  for (const [index, line] of excerpt.lines.entries()) {
    const text = line.trim();
    if (text === '' || reader.read(text, index)) continue;
    const stray = judge(index);
    const isLost = stray === 'lost' && text[0] !== '#';
    if (isLost) context.skip(excerpt, index);
    if (isLost || stray === 'elision') reader.markGap(index);
  }
  for (const piece of reader.pieces) {
    piece.intact &&= [...piece.chains.values()].every(chain => !chain.partial);
    if (piece.dialect === BRIEF && !piece.mixed) doubtBareRows(piece);
  }
  return reader.pieces;
}
