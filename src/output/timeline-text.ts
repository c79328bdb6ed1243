import {stripVTControlCharacters} from 'node:util';
import chalk from 'chalk';
import {formatEnd, formatEnds} from '../base/address.ts';
import {duration, grouped, listOf, printable} from '../base/words.ts';
import {type Point, pointLabel} from '../capture/points.ts';
import type {Explanation, Story} from '../view/report.ts';
import type {HopLine, Section, StepLine} from '../view/section.ts';
import {hopTime} from '../view/times.ts';
import {findingLines, type Layout, paragraph, withPlace} from './finding-text.ts';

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
  cipher: chalk.cyan,
  drop: chalk.red.bold,
  lost: chalk.red.bold,
  left: chalk.yellow,
};

function stepLines({kind, label, text, place, reasons = []}: StepLine, layout: Layout): string[] {
  const {width} = layout;
  const lead = STEP_INDENT + ' '.repeat(LABEL_WIDTH);
  const [first, ...rest] = paragraph('', text, width - lead.length, kind === 'route' ? chalk.dim : undefined);
  const head = [STEP_INDENT + STEP_COLOURS[kind](label.padEnd(LABEL_WIDTH)) + first, ...rest.map(line => lead + line)];
  const reasonLines = reasons.flatMap(reason => {
    const indent = `${STEP_INDENT}  ${/^ */.exec(reason.text)?.[0]}`;
    return withPlace(paragraph(indent, reason.text.trim(), width), reason.place, layout);
  });
  return [...withPlace(head, place, layout), ...reasonLines];
}

const interfaceOf = (point: Point): string => pointLabel(point, '').slice(point.node.length);

function hopLine(hop: HopLine, first: boolean, columns: readonly number[], width: number): string[] {
  const {sighting, src, dst, changed, remark} = hop;
  const {point, direction} = sighting;
  const time = hopTime(hop);
  const end = (text: string, isNew: boolean): string => (isNew ? chalk.yellow.bold(printable(text)) : printable(text));
  const ends = first || changed.src || changed.dst ? `${end(src, changed.src)} → ${end(dst, changed.dst)}` : '';
  const where = `${printable(point.node).padEnd(columns[0])}  ${printable(interfaceOf(point)).padEnd(columns[1])}  ${(direction ?? '').padEnd(3)}`;
  const lines = [`${chalk.dim(time.padStart(TIME_WIDTH))}  ${where}`];
  for (const part of [ends, remark && chalk.cyan(printable(remark))]) {
    if (!part) continue;
    const longer = `${lines.at(-1)}  ${part}`;
    if (stripVTControlCharacters(longer).length <= width) lines[lines.length - 1] = longer;
    else lines.push(`${STEP_INDENT}  ${part}`);
  }
  return lines.map(line => line.trimEnd());
}

function sectionLines(sections: readonly Section[], layout: Layout): string[] {
  const {width} = layout;
  const columns = [0, 0];
  for (const line of sections.flatMap(section => section.lines)) {
    if (line.kind !== 'hop') continue;
    columns[0] = Math.max(columns[0], line.sighting.point.node.length);
    columns[1] = Math.max(columns[1], interfaceOf(line.sighting.point).length);
  }
  return sections.flatMap(({title, summary, lines}) => {
    const first = lines.find(line => line.kind === 'hop');
    return [
      ...paragraph('', summary, width - TIME_WIDTH).map((text, index) =>
        `${chalk.bold((index ? '' : title).padEnd(TIME_WIDTH - 1))} ${text}`.trimEnd(),
      ),
      ...lines.flatMap(line =>
        line.kind === 'hop' ? hopLine(line, line === first, columns, width) : stepLines(line, layout),
      ),
    ];
  });
}

function storyLines({members, latency, slowest, servers}: Story, width: number): string[] {
  const times =
    latency &&
    `; median ${duration(latency.median)}, 90% ${duration(latency.p90)}, 99% ${duration(latency.p99)}, slowest ${duration(latency.max)}${slowest ? ` (from ${formatEnd(slowest, 'src')})` : ''}`;
  const shares = servers.map(([server, count]) => `${server} ${Math.round((100 * count) / members.length)}%`);
  return [
    ...paragraph('', `one of ${grouped(members.length)} alike${times ?? ''}`, width),
    ...(servers.length > 1 ? paragraph('spread over ', listOf(shares, MOST_SERVERS), width) : []),
  ];
}

/** One connection, with the figures of the story that it stands for, and with further packets in place of the usual ones. */
export function connectionText(
  connection: Explanation,
  layout: Layout,
  story?: Story,
  further: readonly Section[] = [],
): string {
  const {width, paths} = layout;
  const {protocol, original, outcome, findings, open} = connection;
  const {time, clientName, targetName, verdict, arrival, course, sections} = connection.timeline();
  const hasFault = findings.some(({severity}) => severity === 'fault');
  const colour = hasFault ? chalk.red : outcome === 'answered' ? chalk.green : chalk.yellow;
  const who = [clientName && `from ${clientName}`, targetName && `to ${targetName}`, time && `at ${time}`]
    .filter(Boolean)
    .join(' ');
  const lines = [
    `${chalk.bold(printable(`${protocol} ${formatEnds(original)}`))}   ${colour.bold(verdict)}`,
    ...[who, arrival].flatMap(text => (text ? paragraph('', text, width) : [])),
    ...course.flatMap(({label, text}) => paragraph(label.padEnd(TIME_WIDTH), text, width)),
    ...(story && story.members.length > 1 ? storyLines(story, width) : []),
    ...findings.flatMap(finding => ['', ...findingLines(finding, layout)]),
    '',
    ...sectionLines([...sections, ...further], layout),
    ...open.flatMap(text => paragraph('open     ', paths.within(text), width)),
  ];
  return `${lines.join('\n')}\n`;
}
