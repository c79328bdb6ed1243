// Command lines that change rules: `iptables -t nat -A …`, in a script, a report or a terminal log.
import {groupBy} from '../../base/maps.ts';
import type {Table} from '../../model/rule.ts';
import type {Excerpt} from '../dump.ts';
import type {ReadContext} from '../rules/source.ts';
import {SAVED} from './dialect.ts';
import {applyEdit, type EditLine, parseEdit} from './edits.ts';
import {lineOf, newPiece, type Piece} from './piece.ts';
import {isWhole} from './placement.ts';

const START = /^(?:ip(6?)tables(?:-(legacy|nft))? +(?=-)|(?=-t \w+ -[AI] ))/;

export const isCommandLine = (line: string): boolean => START.test(line) && parseEdit(line) !== undefined;

type Command = EditLine & Required<Pick<Piece, 'table' | 'family'>> & Pick<Piece, 'backend'>;

export function commandsOf(excerpt: Excerpt): Command[] {
  return excerpt.lines.flatMap((line, index) => {
    if (!isCommandLine(line.trim())) return [];
    const text = excerpt.strict ? line.trim() : SAVED.withoutRemark(line.trim());
    const [, six, named] = START.exec(text) ?? [];
    const backend = named ? (`iptables-${named}` as Table['backend']) : undefined;
    const edit = parseEdit(text);
    return edit ? {edit, text, excerpt, index, table: edit.table ?? 'filter', family: six ? 6 : 4, backend} : [];
  });
}

/** What the commands of one file make of one table. A dump above them is their start; one below them is their result. */
function pieceOf(commands: readonly Command[], dumps: readonly Piece[], context: ReadContext): Piece | undefined {
  const [{excerpt, index, table, family, backend}] = commands;
  const shown = dumps.filter(
    piece =>
      piece.excerpt.file === excerpt.file &&
      piece.table === table &&
      piece.family === family &&
      (!backend || !piece.backend || piece.backend === backend),
  );
  const suggested = commands.some(command => !command.excerpt.command);
  const piece = newPiece(excerpt, index, {table, family, backend, dialect: shown.at(-1)?.dialect ?? SAVED, suggested});
  for (const command of commands) {
    const {chain: name} = command.edit;
    const showsChain = (dump: Piece): boolean => isWhole(dump) || dump.chains.get(name ?? '')?.partial === false;
    const base = shown.findLast(showsChain);
    if (base && lineOf(base) > command.excerpt.firstLine + command.index) continue;
    for (const chain of name ? [base?.chains.get(name)] : (base?.chains.values() ?? []))
      if (chain && !piece.chains.has(chain.name)) piece.chains.set(chain.name, chain.copy(chain.sources(), command));
    applyEdit(piece, command, context);
  }
  return piece.chains.size > 0 ? piece : undefined;
}

export function readCommands(all: readonly Command[], dumps: readonly Piece[], context: ReadContext): Piece[] {
  const groups = groupBy(all, ({excerpt, table, family, backend}) => `${excerpt.file}\n${table} ${family} ${backend}`);
  return [...groups.values()].flatMap(commands => pieceOf(commands, dumps, context) ?? []);
}
