import chalk from 'chalk';
import {groupBy} from '../base/maps.ts';
import {counted, grouped, listOf, percent, printable} from '../base/words.ts';
import type {Diff} from '../view/diff.ts';
import type {Example, Result} from '../view/diff-example.ts';
import type {ChangedLine, Difference} from '../view/difference.ts';
import {named} from '../view/trace.ts';
import {changeLines} from './change-text.ts';
import {type Layout, paragraph, withPlace} from './finding-text.ts';

type Limits = Readonly<Record<'differences' | 'lines' | 'results' | 'targets', number>>;

const FEW: Limits = {differences: 8, lines: 6, results: 3, targets: 3};
const ALL: Limits = {differences: Infinity, lines: Infinity, results: Infinity, targets: Infinity};

const HEADINGS: Readonly<Record<Difference['kind'], readonly [string, (text: string) => string]>> = {
  broken: ['broken', chalk.red.bold],
  'may-break': ['may break', chalk.yellow.bold],
  opened: ['now works', chalk.green.bold],
  server: ['other server', chalk.yellow],
  source: ['other source', chalk.yellow],
  path: ['other path', chalk.yellow],
  failure: ['fails otherwise', chalk.bold],
};

const INDENT = '   ';
const lead = (word: string): string => INDENT + word.padEnd(8);

const more = (count: number, noun: string, indent = lead('')): string[] =>
  count > 0 ? [chalk.dim(`${indent}and ${counted(count, `more ${noun}`)}; --all lists them`)] : [];

function resultText(result: Result, {client, target}: Example, showsWay: boolean): string {
  const {outcome, works, server, serverName, seenAs, node, nextHop, translations, finding} = result;
  const to = named(serverName, server);
  if (outcome === 'dropped' || outcome === 'refused')
    return `${outcome} on ${node}${server === target ? '' : `, on its way to ${to}`}${finding ? `: ${finding.code}` : ''}`;
  const way = `${result.interface ? ` by ${result.interface}` : ''}${nextHop ? ` via ${nextHop}` : ''}`;
  const where = serverName?.startsWith('node') ? '' : ` on ${node}`;
  const through = [...new Set(translations.map(({kind}) => kind))].join(' and ');
  return [
    outcome === 'delivered' ? `reaches ${to}${where}${showsWay ? way : ''}` : `leaves ${node}${way} for ${to}`,
    seenAs === client ? '' : `, as ${seenAs}`,
    through && `, through ${through}`,
    works ? '' : `, ${result.answerFails ? 'but the answer fails' : 'and fails'}${finding ? `: ${finding.code}` : ''}`,
  ].join('');
}

function sideLines(
  word: string,
  example: Example,
  other: Example,
  {kind}: Difference,
  {width}: Layout,
  limits: Limits,
): string[] {
  const textsOf = (side: Example) => groupBy(side.results, result => resultText(result, side, kind === 'path'));
  const [own, theirs] = [textsOf(example), textsOf(other)];
  const rows = [...own].sort(([a], [b]) => Number(theirs.has(a)) - Number(theirs.has(b)));
  const lines = rows.slice(0, limits.results).flatMap(([text, results], at) => {
    const share = results.reduce((sum, {probability}) => sum + probability, 0);
    const odds = share === 0 ? 'or ' : share < 0.9999 ? `${percent(share)} ` : '';
    return paragraph(lead(at === 0 ? word : ''), odds + text, width, results[0].works ? String : chalk.red);
  });
  return [...lines, ...more(rows.length - limits.results, 'way')];
}

function quoted(lines: readonly ChangedLine[], word: string, layout: Layout, most: number): string[] {
  const shown = lines.slice(0, most).sort((a, b) => Number(a.side === 'after') - Number(b.side === 'after'));
  const rows = shown.flatMap(({side, text, place}, at) => {
    const [sign, style] = side === 'before' ? ['-', chalk.magenta] : ['+', chalk.cyan];
    return withPlace(paragraph(`${lead(at === 0 ? word : '')}${sign} `, text, layout.width, style), place, layout);
  });
  return [...rows, ...more(lines.length - most, 'line')];
}

function differenceLines(difference: Difference, number: number, layout: Layout, limits: Limits): string[] {
  const {kind, certainty, doubts, service, affected, also, lines, before, after} = difference;
  const {width, paths} = layout;
  const [heading, style] = HEADINGS[kind];
  const example = service === 'removed' ? before : after;
  const from = example.clientName || !example.interface ? '' : ` at ${example.interface} of ${example.node}`;
  const traits = `${example.tos ? `, TOS 0x${example.tos.toString(16)}` : ''}${example.length ? `, ${example.length} bytes` : ''}`;
  // A node without a route picks no source address.
  const client = (example.client === '?' && example.clientName) || named(example.clientName, example.client);
  const ends = `${example.protocol} ${client}${from} → ${named(example.targetName, example.target)}${traits}`;
  const title = `${chalk.bold(String(number).padEnd(2))} ${style(certainty === 'likely' && kind !== 'may-break' ? `${heading} (likely)` : heading)}`;
  const failure = (kind === 'opened' ? before : after).results.find(({finding}) => finding)?.finding;
  const why = service
    ? `The Service was ${service}.`
    : ['broken', 'opened'].includes(kind)
      ? failure?.message
      : undefined;
  const isOnlyExample = affected.length === 1 && affected[0].clients.length === 1 && affected[0].ports.length === 1;
  return [
    `${title}  ${chalk.bold(printable(ends))}`,
    ...sideLines('before', before, after, difference, layout, limits),
    ...sideLines('after', after, before, difference, layout, limits),
    ...quoted(lines, 'lines', layout, limits.lines),
    ...(why
      ? withPlace(
          paragraph(lead(kind === 'opened' && !service ? 'was' : 'why'), paths.within(why), width),
          lines.some(({place}) => place.line === failure?.evidence[0]?.line) || service
            ? undefined
            : failure?.evidence[0],
          layout,
        )
      : []),
    ...(isOnlyExample ? [] : affected.slice(0, limits.targets)).flatMap(({target, ports, clients}, at) =>
      paragraph(
        lead(at === 0 ? 'affects' : ''),
        `${target} (${listOf(ports, limits.targets)}) from ${listOf(clients, limits.targets + 1)}`,
        width,
      ),
    ),
    ...more(affected.length - limits.targets, 'target'),
    ...also.flatMap(({kind, affected}) =>
      paragraph(
        lead('also'),
        `${kind === 'opened' ? `fails from ${before.node}` : HEADINGS[kind][0]}: ${listOf(
          affected.map(({target}) => target),
          limits.targets,
        )}`,
        width,
      ),
    ),
    ...doubts
      .filter(text => !why?.includes(text))
      .flatMap((text, at) =>
        paragraph(lead(at > 0 ? '' : kind === 'may-break' ? 'only if' : 'assumed'), paths.within(text), width),
      ),
  ];
}

function verdictOf({differences, unknown}: Diff): string {
  if (differences.length === 0)
    return unknown.length > 0
      ? chalk.bold('no difference in behaviour, in what could be compared')
      : chalk.green.bold('no difference in behaviour found');
  const kinds = [...groupBy(differences, ({kind}) => kind)].map(([kind, {length}]) =>
    HEADINGS[kind][1](`${grouped(length)} ${HEADINGS[kind][0]}`),
  );
  const isHarmless = differences[0].kind !== 'broken' && differences[0].kind !== 'may-break';
  return `${counted(differences.length, 'difference')} in behaviour (${kinds.join(', ')})${isHarmless ? '; no probe broke' : ''}`;
}

function probedText({connections, nodes, services, allServices, changedLines}: Diff['probed']): string {
  const where = listOf([...new Set(nodes.flatMap(({before, after}) => [before, after]))]);
  const called =
    services < allServices
      ? `${grouped(services)} of ${counted(allServices, 'Service')}`
      : counted(services, 'Service');
  const targets = allServices > 0 ? `, to ${called} among others` : '';
  return `${counted(connections, 'new connection')} and ${connections === 1 ? 'its answer' : 'their answers'} on ${where}${targets}; ${counted(changedLines, 'line')} of the dumps ${changedLines === 1 ? 'differs' : 'differ'}`;
}

export function diffText(diff: Diff, title: string, layout: Layout, showsAll: boolean): string {
  const {differences, otherLines, otherLineCount, unknown, probed, changes} = diff;
  const [{width}, limits] = [layout, showsAll ? ALL : FEW];
  const lines = [`${chalk.bold(printable(title))}: ${verdictOf(diff)}`, ...changeLines(changes, layout), ''];
  for (const [at, difference] of differences.slice(0, limits.differences).entries())
    lines.push(...differenceLines(difference, at + 1, layout, limits), '');
  if (differences.length > limits.differences)
    lines.push(...more(differences.length - limits.differences, 'difference', ''), '');
  if (otherLineCount > 0)
    lines.push(
      `${counted(otherLineCount, 'changed line')} made no difference to any probe:`,
      ...quoted(otherLines, '', layout, limits.lines),
      '',
    );
  lines.push(...paragraph('probed        ', probedText(probed), width));
  for (const {what, why, nodes} of unknown)
    lines.push(
      ...paragraph('not compared  ', `${what}${nodes.length > 0 ? ` on ${listOf(nodes)}` : ''}: ${why}`, width),
    );
  return `${lines.join('\n')}\n`;
}
