import {basename} from 'node:path';
import type {Family} from '../../base/address.ts';
import {memo} from '../../base/maps.ts';
import {HOOKS, type Hook} from '../../model/rule.ts';
import {readCall} from './call.ts';
import {TARGET_BY_NAME} from './extensions.ts';
import {type DumpedChain, type DumpedRule, isHook, type Piece, savedText} from './piece.ts';

// Finds the table and the family of dumps that do not name them.

/** In the order in which they are assumed when nothing else decides. */
const TABLE_HOOKS = new Map<string, readonly Hook[]>([
  ['filter', ['INPUT', 'FORWARD', 'OUTPUT']],
  ['nat', ['PREROUTING', 'INPUT', 'OUTPUT', 'POSTROUTING']],
  ['mangle', HOOKS],
  ['raw', ['PREROUTING', 'OUTPUT']],
  ['security', ['INPUT', 'FORWARD', 'OUTPUT']],
]);

/** How far a table is passed on from chain to chain. */
const ROUNDS = 8;

export const hooksOf = (table: string): readonly Hook[] => TABLE_HOOKS.get(table) ?? [];

/** Old kernels have no INPUT in nat. */
const hasAllHooks = (piece: Piece, table: string): boolean =>
  TABLE_HOOKS.get(table)?.every(hook => piece.chains.get(hook)?.policy || (table === 'nat' && hook === 'INPUT')) ??
  false;

export const showsAllHooks = (piece: Piece): boolean =>
  [...TABLE_HOOKS.keys()].some(table => hasAllHooks(piece, table));

/** The input of `iptables-restore --noflush` has the framing of a whole table, but not its built-in chains. */
export const isWhole = (piece: Piece): boolean =>
  piece.intact &&
  (piece.headed ? HOOKS.some(hook => piece.chains.get(hook)?.policy) : hasAllHooks(piece, piece.table ?? ''));

function* rulesOf({chains}: Piece): Generator<DumpedRule> {
  for (const chain of chains.values()) yield* chain.sources();
}

const targetsOf = (piece: Piece): Set<string> =>
  new Set(Array.from(rulesOf(piece), ({dialect, text}) => dialect.target(text) ?? ''));

/** Leaves the tables as they are if none passes. */
function narrow(tables: string[], passes: (table: string) => boolean | undefined): string[] {
  const left = tables.filter(passes);
  return left.length > 0 ? left : tables;
}

function tablesByHooks(piece: Piece): string[] {
  const hooks = HOOKS.filter(hook => piece.chains.has(hook));
  return narrow([...TABLE_HOOKS.keys()], table => hooks.every(hook => TABLE_HOOKS.get(table)?.includes(hook)));
}

function possibleTables(piece: Piece): string[] {
  let tables = narrow(tablesByHooks(piece), table => hasAllHooks(piece, table));
  if (tables.length === 1) return tables;
  if (HOOKS.some(hook => piece.chains.get(hook)?.policy === 'drop')) tables = narrow(tables, table => table !== 'nat');
  for (const target of targetsOf(piece)) {
    tables = narrow(tables, table => TARGET_BY_NAME.get(target)?.tables?.includes(table));
  }
  // The same built-in chains as filter, but hardly ever used.
  return narrow(tables, table => table !== 'security' || basename(piece.excerpt.file).includes(table));
}

/** One piece for each rule, since two tables may have chains of one name. */
function separate(piece: Piece): Piece[] {
  return [...piece.chains.values()].flatMap(chain =>
    (chain.length > 0 ? [...chain.sources()] : [undefined]).map(source => {
      const single = Object.assign(chain.copy(source ? [source] : []), {partial: chain.partial});
      return {...piece, intact: false, chains: new Map([[chain.name, single]])};
    }),
  );
}

/** A chain is in the table of the chains that it jumps to or, failing that, of those that jump to it. */
function followJumps(pieces: readonly Piece[], open: Map<Piece, string[]>): void {
  const [holders, callers] = [new Map<string, Set<string>>(), new Map<string, Set<string>>()];
  const jumps = new Map(pieces.map(piece => [piece, [...targetsOf(piece)].filter(name => !TARGET_BY_NAME.has(name))]));
  const note = (index: typeof holders, names: Iterable<string>, table: string): void => {
    for (const name of names) if (name && !isHook(name)) index.set(name, (index.get(name) ?? new Set()).add(table));
  };
  const settle = (piece: Piece, table: string): void => {
    piece.table = table;
    open.delete(piece);
    note(holders, piece.chains.keys(), table);
    note(callers, jumps.get(piece) ?? [], table);
  };
  for (const piece of pieces) if (piece.table) settle(piece, piece.table);
  const shown = pieces.filter(piece => piece.table && !piece.mixed);
  const rulesIn = memo((chain: DumpedChain) => new Set([...chain.sources()].map(savedText)));
  const isQuoteOf = (piece: Piece, other: Piece): boolean =>
    [...piece.chains].some(([name, chain]) => {
      const held = other.chains.get(name);
      return held && chain.length > 0 && rulesIn(held).has(savedText(chain.source(0)));
    });
  const clues: ((piece: Piece, table: string) => boolean | undefined)[] = [
    (piece, table) => shown.some(other => other.table === table && isQuoteOf(piece, other)),
    (piece, table) => jumps.get(piece)?.some(name => holders.get(name)?.has(table)),
    (piece, table) => [...piece.chains.keys()].some(name => callers.get(name)?.has(table)),
    (piece, table) => [...piece.chains.keys()].some(name => holders.get(name)?.has(table)),
  ];
  for (const clue of clues) {
    for (let round = 0, before = -1; round < ROUNDS && open.size !== before; round++) {
      before = open.size;
      for (const [piece, tables] of open) {
        const left = narrow(tables, table => clue(piece, table));
        if (left.length === 1) settle(piece, left[0]);
        else open.set(piece, left);
      }
    }
  }
}

function placeInTables(found: readonly Piece[]): Piece[] {
  for (const piece of found) {
    const called = readCall(piece.excerpt)?.table;
    if (called && tablesByHooks(piece).includes(called)) piece.table ??= called;
  }
  const pieces = found.flatMap(piece => (piece.mixed && !piece.table ? separate(piece) : [piece]));
  const open = new Map<Piece, string[]>();
  for (const piece of pieces) {
    const tables = piece.table ? [piece.table] : possibleTables(piece);
    if (tables.length === 1) piece.table = tables[0];
    else open.set(piece, tables);
  }
  if (open.size > 0) followJumps(pieces, open);
  const wholes = new Map(pieces.filter(piece => piece.table && isWhole(piece)).map(piece => [piece.table, piece]));
  for (const [piece, tables] of open) {
    // A table that is shown whole has no other chains than it shows.
    const names = [...piece.chains.keys(), ...targetsOf(piece)].filter(name => name && !TARGET_BY_NAME.has(name));
    const fitting = narrow(tables, table => names.every(name => wholes.get(table)?.chains.has(name) ?? true));
    piece.table = narrow(fitting, table => basename(piece.excerpt.file).includes(table))[0];
  }
  return pieces;
}

function familyShown(piece: Piece): Family | undefined {
  for (const {dialect, text} of rulesOf(piece)) {
    const family = dialect.family(text);
    if (family) return family;
  }
  return undefined;
}

/** Gives each piece its table and family. A dump without any address goes with the node's other dumps. */
export function place(found: readonly Piece[]): Piece[] {
  for (const piece of found) piece.family ??= familyShown(piece) ?? readCall(piece.excerpt)?.family;
  const pieces = placeInTables(found);
  const known = pieces.filter(piece => piece.family);
  const ofExcerpt = new Map(known.map(piece => [piece.excerpt, piece.family]));
  const onlyIpv6 = known.length > 0 && known.every(piece => piece.family === 6);
  const shownInFull = new Set(known.filter(piece => hasAllHooks(piece, piece.table ?? '')).map(piece => piece.table));
  for (const piece of pieces) {
    const isIpv6 = (onlyIpv6 && !shownInFull.has(piece.table)) || /ip6|v6/.test(basename(piece.excerpt.file));
    piece.family ??= ofExcerpt.get(piece.excerpt) ?? (isIpv6 ? 6 : 4);
  }
  return pieces;
}
