import {counted, printable} from '../base/words.ts';
import {BACKEND_COLUMNS, type BackendTable} from '../view/verdict/backends.ts';
import {columnsOf, padded, widest} from './columns.ts';
import type {Style} from './styles.ts';

type Piece = readonly [text: string, style: Style];

/** For printed text and the UI alike. A name that leaves its figures no room gets a line of its own. */
export function backendTable({title, rows: all}: BackendTable, width: number, mostRows: number): Piece[][] {
  const rows = all.slice(0, mostRows);
  const styleOf = ({isOdd}: {isOdd: boolean}): Style => (isOdd ? 'fault' : 'plain');
  const lines: Piece[][] = [
    [[printable(`backends of ${title}`), 'bold'], ...BACKEND_COLUMNS.map((name): Piece => [name, 'dim'])],
    ...rows.map((row): Piece[] => [
      [printable(`${row.isOdd ? '!' : ' '} ${row.name}`), styleOf(row)],
      ...row.cells.map((cell): Piece => [cell.isOdd ? `! ${cell.text}` : cell.text, styleOf(cell)]),
    ]),
  ];
  const [names, ...columns] = lines[0].map((_, column) => widest(lines.map(line => line[column][0])));
  const room = Math.min(names, Math.max(0, width - columns.reduce((sum, one) => sum + one + 2, 0)));
  const laidOut = lines.flatMap(([[name, style], ...cells]): Piece[][] => {
    const figures = cells.map(([text, look], column): Piece => [text.padStart(columns[column] + 2), look]);
    return columnsOf(name) <= room
      ? [[[padded(name, room), style], ...figures]]
      : [[[name, style]], [[padded('', room), 'plain'], ...figures]];
  });
  return all.length > rows.length
    ? [...laidOut, [[`  and ${counted(all.length - rows.length, 'more row')}`, 'dim']]]
    : laidOut;
}
