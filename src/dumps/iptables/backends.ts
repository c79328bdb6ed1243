// Finds the back end of dumps that do not tell it. A node is taken to have two only where its dumps name two.
import {basename} from 'node:path';
import {groupBy} from '../../base/maps.ts';
import type {Ruleset, Table} from '../../model/rule.ts';
import type {Excerpt} from '../dump.ts';
import {readCall} from './call.ts';
import type {Piece} from './piece.ts';
import {isWhole} from './placement.ts';

const LEGACY_FILE = /tables\W?legacy|legacy\W?(?:save|ip6?tables|rules)|(?:^|[-_.])legacy(?:\.\w+)?$/;
const NFT_FILE = /tables\W?nft/;

/** The same chains with as many rules each, which holds across dialects and counters. */
const haveSameShape = (piece: Piece, other: Piece): boolean =>
  piece.chains.size === other.chains.size &&
  [...piece.chains].every(([name, chain]) => other.chains.get(name)?.length === chain.length);

/** The back end that the user asked for by name, which need not be that of plain `iptables`. */
function askedFor({excerpt}: Pick<Piece, 'excerpt'>): Table['backend'] | undefined {
  return readCall(excerpt)?.backend ?? (LEGACY_FILE.test(basename(excerpt.file)) ? 'iptables-legacy' : undefined);
}

/** That of plain `iptables`; undefined if no dump tells. */
function defaultOf(pieces: readonly Piece[], tables: ReadonlyMap<string, Piece[]>): Table['backend'] | undefined {
  const told = pieces.filter(piece => piece.backend);
  const untold = pieces.filter(piece => !piece.backend && isWhole(piece));
  const rivalsOf = (piece: Piece): Piece[] =>
    tables.get(keyOf(piece))?.filter(other => other.backend && isWhole(other)) ?? [];
  const twin = untold.flatMap(piece => rivalsOf(piece).filter(other => haveSameShape(piece, other))).at(0);
  const [only, second] = new Set(told.map(piece => piece.backend));
  if (second) return twin?.backend ?? told.find(piece => !askedFor(piece))?.backend ?? 'iptables-nft';
  const differs = untold.some(piece => rivalsOf(piece).some(other => !haveSameShape(piece, other)));
  if (!differs || told.some(piece => !askedFor(piece))) return only;
  return only === 'iptables-nft' ? 'iptables-legacy' : 'iptables-nft';
}

const keyOf = ({family, table}: Piece): string => `${family} ${table}`;

export const asksByName = (excerpt: Excerpt): boolean =>
  askedFor({excerpt}) !== undefined || NFT_FILE.test(basename(excerpt.file));

/** That of a dump which was asked for by no name, where the node has another back end too. */
export function plainBackendOf(pieces: readonly Piece[]): Ruleset['plainBackend'] {
  const plain = pieces.find(piece => isWhole(piece) && !asksByName(piece.excerpt));
  const hasTwo = pieces.some(({backend}) => backend !== plain?.backend);
  return hasTwo ? (plain?.backend as Ruleset['plainBackend']) : undefined;
}

export function assignBackends(pieces: readonly Piece[]): void {
  for (const piece of pieces) piece.backend ??= askedFor(piece);
  const backend = defaultOf(pieces, groupBy(pieces, keyOf));
  for (const piece of pieces) piece.backend ??= backend;
  const hasOnlyOne = pieces.every(piece => piece.backend === 'iptables-legacy' && !askedFor(piece));
  if (hasOnlyOne && pieces.some(piece => piece.isOld)) for (const piece of pieces) piece.backend = undefined;
}
