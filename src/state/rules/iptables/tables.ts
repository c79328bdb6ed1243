import {basename} from 'node:path';
import type {Family} from '../../../base/address.ts';
import type {Excerpt} from '../../excerpt.ts';
import type {Table} from '../rule.ts';
import {isFiltered, type ReadContext} from '../source.ts';
import {readCall} from './call.ts';
import {isListingLine, readListing} from './listing.ts';
import {buildTable, haveSameShape, isWhole} from './merge.ts';
import type {Piece} from './piece.ts';
import {place} from './placement.ts';
import {isSaveLine, readSaved} from './save.ts';

export const isIptablesLine = (line: string): boolean =>
  isSaveLine(line) || isListingLine(line) || line.startsWith('# Warning: iptables-legacy tables present');

type Dump = {
  readonly excerpt: Excerpt;
  readonly pieces: Piece[];
  /** The index of the warning that the other back end has tables too, or -1. */
  readonly legacyWarning: number;
  readonly showsAll: boolean;
};

function readDump(excerpt: Excerpt, context: ReadContext): Dump {
  const call = readCall(excerpt);
  const first = excerpt.lines.find(line => isSaveLine(line) || isListingLine(line));
  const pieces = (first && isListingLine(first) ? readListing : readSaved)(excerpt, context);
  let legacyWarning = -1;
  let incompatible = false;
  for (let index = 0; index < excerpt.lines.length; index++) {
    const line = excerpt.lines[index];
    if (line[0] !== '#') continue;
    if (/tables-legacy tables present/.test(line)) legacyWarning = index;
    if (/^# Table .* (is incompatible|contains incompatible)/.test(line)) {
      incompatible = true;
      context.skip(excerpt, index, 'iptables could not print this table; add the output of `nft list ruleset`');
    }
  }
  for (const piece of pieces) piece.backend = call?.backend ?? (legacyWarning < 0 ? piece.backend : 'iptables-nft');
  // With no command to say otherwise, a single table may be all that was asked for.
  const askedForAll = call ? call.saves && !call.table : pieces.length > 1;
  const isIntact = !isFiltered(excerpt) && !incompatible && pieces.every(piece => piece.headed && piece.intact);
  return {excerpt, pieces, legacyWarning, showsAll: askedForAll && isIntact};
}

const wasAskedForLegacy = ({excerpt}: Piece): boolean =>
  readCall(excerpt)?.backend === 'iptables-legacy' || basename(excerpt.file).includes('legacy');

/** Splits the pieces of one table and family. One that does not tell its back end was read by the node's default. */
function byBackend(pieces: readonly Piece[]): Piece[][] {
  const nft = pieces.find(piece => piece.backend === 'iptables-nft');
  for (const piece of pieces) {
    const differsFromNft = nft && piece.headed && isWhole(piece) && isWhole(nft) && !haveSameShape(piece, nft);
    if (!piece.backend && (differsFromNft || wasAskedForLegacy(piece))) piece.backend = 'iptables-legacy';
  }
  const legacy = pieces.find(piece => piece.backend === 'iptables-legacy');
  const isLegacy = (piece: Piece): boolean => {
    if (piece.backend || !legacy || nft) return piece.backend === 'iptables-legacy';
    return !wasAskedForLegacy(legacy) || haveSameShape(piece, legacy);
  };
  return [pieces.filter(piece => !isLegacy(piece)), pieces.filter(isLegacy)].filter(group => group.length > 0);
}

export function readIptables(
  excerpts: readonly Excerpt[],
  context: ReadContext,
): {tables: Table[]; completeFamilies: Family[]} {
  const dumps = excerpts.map(excerpt => readDump(excerpt, context));
  const groups = new Map<string, Piece[]>();
  for (const piece of place(dumps.flatMap(dump => dump.pieces))) {
    const key = `${piece.family} ${piece.table}`;
    if (!groups.get(key)?.push(piece)) groups.set(key, [piece]);
  }
  const tables = [...groups.values()].flatMap(byBackend).map(pieces => buildTable(pieces, context));

  const warned = dumps.find(dump => dump.legacyWarning >= 0);
  if (warned && tables.every(table => table.backend === 'iptables-nft')) {
    const why = 'the legacy back end has rules too, which no dump shows; add the output of `iptables-legacy-save`';
    context.skip(warned.excerpt, warned.legacyWarning, why);
  }
  const completeFamilies = dumps
    .filter(dump => dump.showsAll)
    .flatMap(({excerpt, pieces}) => (pieces.length > 0 ? pieces.map(piece => piece.family) : readCall(excerpt)?.family))
    .filter(family => family !== undefined);
  return {tables, completeFamilies};
}
