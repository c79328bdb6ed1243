import {stripVTControlCharacters} from 'node:util';
import chalk from 'chalk';
import {formatPlace, type Place} from '../base/place.ts';
import {printable} from '../base/printable.ts';
import {endOf} from '../explain/headers.ts';
import {duration} from '../explain/naming.ts';
import type {Connection, HopLine, Section, StepLine, Story} from '../explain/report.ts';
import {findingLines, paragraph} from './finding-text.ts';

const TIME_WIDTH = 9;
const STEP_INDENT = ' '.repeat(TIME_WIDTH + 4);
const LABEL_WIDTH = 12;
const MOST_SERVERS = 6;

const STEP_COLOURS: Record<StepLine['kind'], (text: string) => string> = {
  nat: chalk.yellow.bold,
  undo: chalk.yellow,
  route: chalk.dim,
  lookup: chalk.cyan,
  relay: chalk.cyan,
  drop: chalk.red.bold,
  lost: chalk.red.bold,
};

/** `plain` is the line without its colours. The place stands at the right edge, or below if there is no room. */
function withPlace(line: string, plain: string, place: Place | undefined, width: number): string[] {
  if (!place) return [line];
  const cited = printable(formatPlace(place));
  const room = width - plain.length - cited.length;
  return room >= 2 ? [line + ' '.repeat(room) + chalk.dim(cited)] : [line, chalk.dim(cited.padStart(width))];
}

function stepLines({kind, label, text, place, reasons}: StepLine, width: number): string[] {
  const [name, rest] = [label.padEnd(LABEL_WIDTH), printable(text)];
  const head = withPlace(
    STEP_INDENT + STEP_COLOURS[kind](name) + (kind === 'route' ? chalk.dim(rest) : rest),
    STEP_INDENT + name + rest,
    place,
    width,
  );
  return head.concat(
    reasons.flatMap(reason => {
      const lines = paragraph(`${STEP_INDENT}  ${/^ */.exec(reason.text)?.[0]}`, reason.text.trim(), width);
      const last = lines.pop() as string;
      return [...lines, ...withPlace(last, stripVTControlCharacters(last), reason.place, width)];
    }),
  );
}

function hopLine(
  {sighting: {point, direction}, ms, estimated, src, dst, changed, remark}: HopLine,
  first: boolean,
  columns: readonly number[],
): string {
  const time = ms === null ? '' : `${estimated ? '~' : ''}${ms.toFixed(3)}`;
  const end = (text: string, isNew: boolean): string => (isNew ? chalk.yellow.bold(printable(text)) : printable(text));
  const ends = first || changed.src || changed.dst ? `${end(src, changed.src)} → ${end(dst, changed.dst)}` : '';
  const rest = [ends, remark && chalk.cyan(printable(remark))].filter(Boolean).join('  ');
  const where = `${printable(point.node).padEnd(columns[0])}  ${printable(point.interface).padEnd(columns[1])}  ${(direction ?? '').padEnd(3)}`;
  return `${chalk.dim(time.padStart(TIME_WIDTH))}  ${where}  ${rest}`.trimEnd();
}

function sectionLines(sections: readonly Section[], width: number): string[] {
  const columns = [0, 0];
  for (const line of sections.flatMap(section => section.lines)) {
    if (line.kind !== 'hop') continue;
    columns[0] = Math.max(columns[0], line.sighting.point.node.length);
    columns[1] = Math.max(columns[1], line.sighting.point.interface.length);
  }
  return sections.flatMap(({title, summary, lines}) => {
    const first = lines.find(line => line.kind === 'hop');
    return [
      `${chalk.bold(title.padEnd(8))} ${printable(summary)}`.trimEnd(),
      ...lines.flatMap(line => (line.kind === 'hop' ? hopLine(line, line === first, columns) : stepLines(line, width))),
    ];
  });
}

function storyLines({members, latency, slowest, servers}: Story, width: number): string[] {
  const times =
    latency &&
    `; median ${duration(latency.median)}, 90% ${duration(latency.p90)}, 99% ${duration(latency.p99)}, slowest ${duration(latency.max)} ${slowest ? ` (from ${endOf(slowest, 'src')})` : ''}`;
  const shares = servers
    .slice(0, MOST_SERVERS)
    .map(([server, count]) => `${server} ${Math.round((100 * count) / members.length)}%`);
  const more = servers.length > MOST_SERVERS ? ` and ${servers.length - MOST_SERVERS} more` : '';
  return [
    ...paragraph('', `one of ${members.length.toLocaleString('en')} alike${times ?? ''}`, width),
    ...(servers.length > 1 ? paragraph('spread over ', shares.join(', ') + more, width) : []),
  ];
}

/** One connection, with the figures of the story that it stands for, and with further packets in place of the usual ones. */
export function connectionText(
  connection: Connection,
  width: number,
  story?: Story,
  further: readonly Section[] = [],
): string {
  const {protocol, original, outcome, findings, open} = connection;
  const {clientName, targetName, verdict, arrival, sections} = connection.timeline();
  const colour = findings.some(({severity}) => severity === 'fault')
    ? chalk.red
    : outcome === 'answered'
      ? chalk.green
      : chalk.yellow;
  const who = [clientName ? `from ${clientName}` : '', targetName ? `to ${targetName}` : ''].filter(Boolean).join(' ');
  const lines = [
    `${chalk.bold(printable(`${protocol} ${endOf(original, 'src')} → ${endOf(original, 'dst')}`))}   ${colour.bold(verdict)}`,
    ...[who, arrival].filter(text => !!text).flatMap(text => paragraph('', text as string, width)),
    ...(story && story.members.length > 1 ? storyLines(story, width) : []),
    ...findings.flatMap(finding => ['', ...findingLines(finding, width)]),
    '',
    ...sectionLines([...sections, ...further], width),
    ...open.flatMap(text => paragraph('open     ', text, width)),
  ];
  return `${lines.join('\n')}\n`;
}
