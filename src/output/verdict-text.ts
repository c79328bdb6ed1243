import chalk from 'chalk';
import {counted, printable} from '../base/words.ts';
import {BACKEND_COLUMNS, type BackendTable} from '../view/verdict/backends.ts';
import {type Cause, restText} from '../view/verdict/causes.ts';
import type {Verdict} from '../view/verdict/verdict.ts';
import {columnsOf} from './columns.ts';
import {type Layout, paragraph, withPlace} from './finding-text.ts';
import {STYLES} from './styles.ts';

const MOST = {causes: 12, reasons: 3, tables: 3, backends: 8};

const padded = (text: string, width: number): string => text + ' '.repeat(Math.max(0, width - columnsOf(text)));
const widest = (texts: readonly string[]): number => Math.max(0, ...texts.map(columnsOf));

const firstSentence = (message: string): string => /^.*?\.(?= [A-Z\d]|$)/.exec(message)?.[0] ?? message;

/** The first screen, as it is printed. */
export function verdictText({scope, tally, selection, causes, folds, backends}: Verdict, layout: Layout): string {
  const {width} = layout;
  const blocks = [
    [
      ...paragraph('', scope, width, chalk.bold),
      ...(selection ? paragraph('', selection, width, chalk.yellow) : []),
      ...paragraph('', tally, width),
    ],
    [...causeLines(causes, layout), ...folds.flatMap(({label, text}) => paragraph(label.padEnd(9), text, width))],
    ...backends.slice(0, MOST.tables).map(table => tableLines(table, width)),
    backends.length > MOST.tables
      ? paragraph(
          '',
          `and ${counted(backends.length - MOST.tables, 'more Service')} with several backends: --filter 'service NAME' shows one`,
          width,
          chalk.dim,
        )
      : [],
  ];
  return `${blocks.flatMap(lines => (lines.length > 0 ? lines.join('\n') : [])).join('\n\n')}\n`;
}

function causeLines(all: readonly Cause[], layout: Layout): string[] {
  const {width, paths} = layout;
  const causes = all.slice(0, MOST.causes);
  const rows = causes.map(({gravity, title, who, harm, when}) =>
    [gravity, title, who, when ? `${harm}, ${when}` : harm].map(printable),
  );
  const [gravities, titles, parties, harms] = [0, 1, 2, 3].map(column => widest(rows.map(row => row[column])));
  const digits = String(causes.length).length;
  const indent = ' '.repeat(digits + 2);
  const isTable = indent.length + gravities + titles + parties + harms + 6 <= width;
  const lines = causes.flatMap((cause, index) => {
    const [gravity, title, who, harm] = rows[index];
    const head = `${String(index + 1).padStart(digits)}  ${STYLES[cause.severity](padded(gravity, gravities))}  ${chalk.bold(title)}`;
    const facts = isTable
      ? [`${head}${padded('', titles - columnsOf(title))}  ${padded(who, parties)}  ${harm}`]
      : [head, ...paragraph(indent, `${who}: ${harm}`, width)];
    const example = cause.stories.length > 1 ? 'For one: ' : '';
    const reason =
      index < MOST.reasons
        ? paragraph(indent, example + paths.within(firstSentence(cause.finding().message)), width, chalk.dim)
        : [];
    return isTable
      ? withPlace([...facts, ...reason], cause.place, layout)
      : [...withPlace([head], cause.place, layout), ...facts.slice(1), ...reason];
  });
  const rest = all.slice(MOST.causes);
  return rest.length > 0 ? [...lines, ...paragraph('more     ', restText(rest), width)] : lines;
}

function tableLines({title, rows: all}: BackendTable, width: number): string[] {
  const rows = all.slice(0, MOST.backends);
  const columns = BACKEND_COLUMNS.map(
    (name, column) => widest([name, ...rows.map(({cells}) => cells[column].text)]) + 2,
  );
  const [heading, ...names] = [
    `backends of ${title}`,
    ...rows.map(({name, isOdd}) => `${isOdd ? '!' : ' '} ${name}`),
  ].map(printable);
  const room = Math.min(widest([heading, ...names]), Math.max(0, width - columns.reduce((sum, one) => sum + one)));
  const row = (name: string, style: (text: string) => string, cells: string): string[] =>
    columnsOf(name) <= room ? [style(padded(name, room)) + cells] : [style(name), padded('', room) + cells];
  return [
    ...row(
      heading,
      chalk.bold,
      chalk.dim(BACKEND_COLUMNS.map((name, column) => name.padStart(columns[column])).join('')),
    ),
    ...rows.flatMap(({cells, isOdd}, index) =>
      row(
        names[index],
        isOdd ? STYLES.fault : String,
        cells.map((cell, column) => (cell.isOdd ? STYLES.fault : String)(cell.text.padStart(columns[column]))).join(''),
      ),
    ),
    ...(all.length > rows.length ? [chalk.dim(`  and ${counted(all.length - rows.length, 'more row')}`)] : []),
  ];
}
