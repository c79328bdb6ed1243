import chalk from 'chalk';
import {counted, printable} from '../base/words.ts';
import type {BackendTable} from '../view/verdict/backends.ts';
import {type Cause, firstSentence, restText} from '../view/verdict/causes.ts';
import type {Verdict} from '../view/verdict/verdict.ts';
import {backendTable} from './backend-table.ts';
import {columnsOf, padded, widest} from './columns.ts';
import {type Layout, paragraph, withPlace} from './finding-text.ts';
import {STYLES} from './styles.ts';

const MOST = {causes: 12, reasons: 3, tables: 3, backends: 8};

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
    const example = cause.isVaried ? 'For one: ' : '';
    const reason =
      index < MOST.reasons
        ? [example + firstSentence(cause.finding().message), cause.effect ?? []]
            .flat()
            .flatMap(text => paragraph(indent, paths.within(text), width, chalk.dim))
        : [];
    const hasRoom =
      indent.length +
        gravities +
        titles +
        parties +
        columnsOf(harm) +
        8 +
        columnsOf(cause.place ? paths.cite(cause.place) : '') <=
      width;
    if (!isTable) return [...withPlace([head], cause.place, layout), ...facts.slice(1), ...reason];
    return hasRoom
      ? [...withPlace(facts, cause.place, layout), ...reason]
      : withPlace([...facts, ...reason], cause.place, layout);
  });
  const rest = all.slice(MOST.causes);
  return rest.length > 0 ? [...lines, ...paragraph('more     ', restText(rest), width)] : lines;
}

const tableLines = (table: BackendTable, width: number): string[] =>
  backendTable(table, width, MOST.backends).map(row => row.map(([text, style]) => STYLES[style](text)).join(''));
