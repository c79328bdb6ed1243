import type {Family} from '../../base/address.ts';
import {groupBy} from '../../base/maps.ts';
import type {Ruleset} from '../../model/rule.ts';
import {type Excerpt, isFiltered} from '../dump.ts';
import type {ReadContext} from '../rules/source.ts';
import {asksByName, assignBackends, plainBackendOf} from './backends.ts';
import {readCall} from './call.ts';
import {commandsOf, isCommandLine, readCommands} from './commands.ts';
import {isListingLine, readListing} from './listing.ts';
import {buildTable} from './merge.ts';
import {DumpedChain, newPiece, type Piece} from './piece.ts';
import {hooksOf, isWhole, place} from './placement.ts';
import {isSaveLine, readSaved} from './save.ts';

export const isIptablesLine = (line: string): boolean => isSaveLine(line) || isListingLine(line) || isCommandLine(line);

type Dump = {
  readonly excerpt: Excerpt;
  readonly pieces: Piece[];
  /** The warning that the other back end has tables too. */
  readonly legacyWarning?: {readonly index: number; readonly family: Family};
  /** iptables said that it cannot print some table. */
  readonly incompatible: boolean;
};

function readDump(excerpt: Excerpt, context: ReadContext): Dump {
  const call = readCall(excerpt);
  const first = excerpt.lines.find(line => line[0] !== '#' && isIptablesLine(line.trim()));
  const pieces = (first && isListingLine(first.trim()) ? readListing : readSaved)(excerpt, context);
  let legacyWarning: Dump['legacyWarning'];
  let incompatible = false;
  for (let index = 0; index < excerpt.lines.length; index++) {
    const line = excerpt.lines[index];
    if (line[0] !== '#') continue;
    if (/tables-legacy tables present/.test(line)) legacyWarning = {index, family: line.includes('ip6tables') ? 6 : 4};
    if (/^# Table .* (is incompatible|contains incompatible)/.test(line)) {
      incompatible = true;
      context.skip(excerpt, index, 'iptables could not print this table; add the output of `nft list ruleset`');
    }
  }
  for (const piece of pieces) piece.backend = call?.backend ?? (legacyWarning ? 'iptables-nft' : piece.backend);
  return {excerpt, pieces, legacyWarning, incompatible};
}

const familiesOf = ({excerpt, pieces}: Dump): Family[] =>
  (pieces.length > 0 ? pieces : [readCall(excerpt)]).flatMap(each => each?.family ?? []);

/** With no command to say so, a single table may be all that was asked for, and so may several without `filter`. */
function showsAll({excerpt, pieces, incompatible}: Dump): boolean {
  const call = readCall(excerpt);
  const askedForAll = call
    ? call.saves && !call.table
    : pieces.length > 1 && pieces.some(({table}) => table === 'filter');
  return askedForAll && !isFiltered(excerpt) && !incompatible && pieces.every(piece => piece.headed && isWhole(piece));
}

/** A plain `iptables-save` says that the tables which it lacks are empty. */
function absencesIn({excerpt, pieces}: Dump, names: ReadonlySet<string>): Piece[] {
  const call = readCall(excerpt);
  const lacking = [...names].filter(name => call && !pieces.some(({table}) => table === name));
  const known = {family: call?.family, backend: call?.backend ?? pieces[0]?.backend, intact: true, headed: true};
  const empty = (hook: string): DumpedChain => Object.assign(new DumpedChain(hook, excerpt, 0), {policy: 'accept'});
  return lacking.map(table =>
    newPiece(excerpt, 0, {...known, table, chains: new Map(hooksOf(table).map(hook => [hook, empty(hook)]))}),
  );
}

/** `completeFamilies` and `unread` are as the iptables dumps alone have them. */
export function readIptables(
  excerpts: readonly Excerpt[],
  context: ReadContext,
): Required<Pick<Ruleset, 'tables' | 'completeFamilies' | 'unread'>> & Pick<Ruleset, 'plainBackend'> {
  const isTyped = ({lines}: Excerpt): boolean =>
    isCommandLine(lines.find(line => isIptablesLine(line.trim()))?.trim() ?? '');
  const dumps = excerpts.filter(excerpt => !isTyped(excerpt)).map(excerpt => readDump(excerpt, context));
  const typed = excerpts.filter(isTyped).flatMap(commandsOf);
  const shown = place(dumps.flatMap(dump => dump.pieces));
  const names = new Set([...shown, ...typed].map(({table}) => table as string));
  const absences = new Set(dumps.filter(showsAll).flatMap(dump => absencesIn(dump, names)));
  const printed = [...absences, ...shown];
  const pieces = [...printed, ...readCommands(typed, printed, context)];
  assignBackends(pieces);
  const groups = [...groupBy(pieces, ({family, table, backend}) => `${family} ${table} ${backend}`).values()];
  const tables = groups
    .filter(group => !group.every(piece => absences.has(piece)))
    .map(group => buildTable(group, context));

  const unread = dumps.flatMap((dump): NonNullable<Ruleset['unread']> => {
    const {excerpt, legacyWarning, incompatible} = dump;
    const ofNft = incompatible ? [{backend: 'nftables', family: familiesOf(dump)[0] ?? 4} as const] : [];
    if (!legacyWarning) return ofNft;
    const {index, family} = legacyWarning;
    if (tables.some(table => table.backend !== 'iptables-nft' && table.families.includes(family))) return ofNft;
    const tool = `${family === 4 ? 'iptables' : 'ip6tables'}-legacy-save`;
    const why = `the legacy back end has rules too, which no dump shows; add the output of \`${tool}\``;
    context.skip(excerpt, index, why);
    return [...ofNft, {backend: 'iptables-legacy', family}];
  });
  const warnsOfLegacy = dumps.some(({legacyWarning, excerpt}) => legacyWarning && !asksByName(excerpt));
  const plainBackend = warnsOfLegacy ? 'iptables-nft' : plainBackendOf(printed);
  return {tables, completeFamilies: dumps.filter(showsAll).flatMap(familiesOf), unread, plainBackend};
}
