import type {Excerpt} from '../../excerpt.ts';
import {HOOKS} from '../rule.ts';
import {isElision, isFiltered, type ReadContext} from '../source.ts';
import {readCall} from './call.ts';
import type {Dialect} from './dialect.ts';
import {DumpedChain, isHook, type Piece, readPolicy} from './piece.ts';
import {type Row, readRow, savedForm} from './row.ts';

// iptables -L.

const CHAIN = /^[+>]?Chain (\S+) \((?:policy (\w+)|\d+ references?\))/;
const COLUMNS = /^(?:num +)?(pkts +bytes +)?target +prot +opt /;
/** Enough to tell a row from other text, without reading it. */
const USUAL_ROW = /^(?:\d+[KMGT]? +){0,3}(?:\S+ +)?!?\w+ +-- +\S+ +\S/;

export function isListingLine(line: string): boolean {
  const text = line.trim();
  return CHAIN.test(text) || (/anywhere|0\.0\.0\.0\/0|::\/0/.test(text) && readRow(text) !== undefined);
}

const rowOf = (text: string): Row => readRow(text) as Row;

const VERBOSE: Dialect = {
  exactness: 2,
  saved(text) {
    const row = rowOf(text);
    return {text: savedForm(row), from: 0, packets: row.packets};
  },
  target: text => rowOf(text).target,
  family(text) {
    const {opt, source, destination, rest} = rowOf(text);
    const shown = `${source} ${destination} ${rest.replace(/\/\*.*\*\//, '')}`;
    if (opt === undefined || /:/.test(source + destination) || /icmp6|ipv6-icmp|to:\[/.test(shown)) return 6;
    return /\d\.\d+\.\d+\.\d|with icmp-/.test(shown) ? 4 : undefined;
  },
};

const BRIEF: Dialect = {
  ...VERBOSE,
  exactness: 1,
  caveat: '`iptables -L` without `-v` shows no interface matches, so a rule may apply to fewer packets than it seems',
};

const isRow = (text: string): boolean =>
  USUAL_ROW.test(text) && !/^\d/.test(text) ? true : readRow(text) !== undefined;

export function readListing(excerpt: Excerpt, context: ReadContext): Piece[] {
  const pieces: Piece[] = [];
  const filtered = isFiltered(excerpt);
  let piece: Piece | undefined;
  let chain: DumpedChain | undefined;
  let dialect: Dialect | undefined;

  const open = (name: string, index: number): DumpedChain => {
    // A table lists its built-in chains first, in the order of the hooks, so any other order begins the next table.
    const follows = (last: string): boolean =>
      !isHook(name) || (isHook(last) && HOOKS.indexOf(last) < HOOKS.indexOf(name));
    if (!piece || piece.chains.has(name) || (chain && !follows(chain.name))) {
      piece = {excerpt, index, chains: new Map(), dialect: VERBOSE, intact: !filtered, headed: false};
      pieces.push(piece);
    }
    const opened = new DumpedChain(name, excerpt, index);
    opened.partial = filtered;
    piece.chains.set(name, opened);
    return opened;
  };

  const named = readCall(excerpt)?.chain;
  let elided = false;
  for (const [index, line] of excerpt.lines.entries()) {
    const text = line.trim();
    if (text === '' || (text[0] === '#' && !isElision(text)) || /^[-<] *\d/.test(text)) continue;
    const header = CHAIN.exec(text);
    const columns = COLUMNS.exec(text);
    if (header) {
      chain = open(header[1], index);
      chain.policy = readPolicy(header[2]);
      // In a grep, a row may be of any chain whose header did not match.
      elided = filtered && !named;
    } else if (columns) {
      dialect = columns[1] ? VERBOSE : BRIEF;
      elided = false;
    } else if (isRow(text)) {
      if (!chain && named) {
        chain = open(named, index);
        chain.partial = true;
      }
      if (!piece || !chain || elided) {
        context.skip(excerpt, index, 'nothing tells which chain this rule is in; grep the output of iptables-save');
        continue;
      }
      dialect ??= rowOf(text).interfaces ? VERBOSE : BRIEF;
      if (dialect === BRIEF) piece.dialect = BRIEF;
      chain.add({text, index, excerpt, dialect});
    } else {
      if (!isElision(text)) context.skip(excerpt, index);
      // After the blank line that ends a chain, what is left out is other chains.
      if (chain && excerpt.lines[index - 1]?.trim() !== '') chain.partial = true;
      if (piece) piece.intact = false;
      elided ||= text === '--';
    }
  }
  return pieces;
}
