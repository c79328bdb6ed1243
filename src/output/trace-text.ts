import chalk from 'chalk';
import {groupBy} from '../base/maps.ts';
import {percent, printable} from '../base/words.ts';
import {type Branch, named, type Trace} from '../view/trace.ts';
import type {TraceStep} from '../view/walk-lines.ts';
import {stageOf} from '../view/walk-rows.ts';
import {changeLines} from './change-text.ts';
import {findingLines, type Layout, paragraph} from './finding-text.ts';
import {STYLES, WALK_STYLES} from './styles.ts';

type Numbered = Branch & {readonly number: number};

const STAGE_WIDTH = 21;
const MOST_ALIKE = 12;

function stepLines(step: TraceStep, previous: TraceStep | undefined, {width, paths}: Layout): string[] {
  const repeated = previous?.stage === step.stage && previous.node === step.node && step.kind !== 'interface';
  const stage = repeated ? '' : printable(stageOf(step));
  const lead = `  ${stage.padEnd(STAGE_WIDTH)} ${'  '.repeat(step.depth)}`;
  const text = printable(step.text);
  const because = printable(step.because.join(', '));
  const place = step.place ? printable(paths.cite(step.place)) : '';
  const beside =
    because && lead.length + text.length + because.length + place.length + 4 <= width ? `  ${because}` : '';
  const room = width - lead.length - text.length - beside.length - place.length;
  const fits = place !== '' && room >= 2;
  return [
    ...(previous?.node === step.node ? [] : [chalk.bold(printable(step.node))]),
    chalk.dim(lead) + STYLES[WALK_STYLES[step.kind]](text) + beside + (fits ? ' '.repeat(room) + chalk.dim(place) : ''),
    ...(because && !beside ? paragraph(' '.repeat(lead.length + 2), because, width) : []),
    ...(place && !fits ? [chalk.dim(place.padStart(width))] : []),
  ];
}

const listing = (steps: readonly TraceStep[], layout: Layout): string[] =>
  steps.flatMap((step, index) => stepLines(step, steps[index - 1], layout));

function verdict({outcome, server, serverName, seenAs, node, findings, request}: Branch): string {
  const fault = findings.find(({severity}) => severity === 'fault');
  const to = named(serverName, server);
  const caveat = fault?.certainty === 'likely' ? 'as far as the dumps tell, ' : '';
  if (outcome === 'dropped' || outcome === 'refused')
    return chalk.red(printable(`${caveat}${outcome} on ${node}, on its way to ${to}: ${fault?.code}`));
  if (outcome === 'left' && !fault && request.at(-1)?.stage === 'in')
    return printable(`comes into ${node} on its way to ${to}, and the dumps do not tell what follows`);
  const where = serverName?.startsWith('node') ? '' : ` on ${node}`;
  const text =
    outcome === 'delivered' ? `reaches ${to}${where}, as ${seenAs}` : `leaves ${node} for ${to}, as ${seenAs}`;
  return printable(text) + (fault ? chalk.red(`: ${fault.code}`) : '');
}

const oddsOf = ({probability}: Pick<Branch, 'probability'>): string => (probability > 0 ? percent(probability) : 'or');

/** Branches with one shape differ only in the endpoint, and in its node if that is another. */
function shapeOf({request, reply, outcome, findings, probability, number}: Numbered): string {
  const course = [...request, ...reply].map(({node, kind, stage}) => `${node === request[0].node} ${kind} ${stage}`);
  return probability > 0 ? `${outcome} ${findings.map(({code}) => code)} ${course}` : String(number);
}

function summary(groups: readonly Numbered[][]): string[] {
  const digits = String(groups.flat().length).length;
  const row = (number: string, odds: string, text: string): string =>
    `  ${chalk.bold(number.padStart(digits))}  ${odds.padStart(5)}  ${text}`;
  return groups.flatMap(group => {
    const rest = group.slice(MOST_ALIKE);
    const like = chalk.dim(`  like ${group[0].number}`);
    const share = percent(rest.reduce((sum, {probability}) => sum + probability, 0));
    return [
      ...group
        .slice(0, MOST_ALIKE)
        .map((branch, index) => row(String(branch.number), oddsOf(branch), verdict(branch) + (index > 0 ? like : ''))),
      ...(rest.length > 0 ? [row('', share, `${rest.length} more endpoints${like}`)] : []),
    ];
  });
}

function commonStart([first, ...others]: readonly Branch[]): number {
  const differs = (step: TraceStep, index: number): boolean =>
    others.some(({request}) => JSON.stringify(request[index]) !== JSON.stringify(step));
  return others.length > 0 ? Math.max(0, first.request.findIndex(differs)) : 0;
}

function assumed(assumptions: readonly string[], {width, paths}: Layout): string[] {
  const lines = assumptions.flatMap((text, index) =>
    paragraph(index === 0 ? 'assumed  - ' : '         - ', paths.within(text), width),
  );
  return lines.length > 0 ? ['', ...lines] : [];
}

/** With `everyBranch`, branches that are like an earlier one are listed in full too. */
export function traceText(trace: Trace, layout: Layout, everyBranch: boolean): string {
  const {width} = layout;
  const branches = trace.branches.map((branch, index) => ({...branch, number: index + 1}));
  const groups = [...groupBy(branches, branch => (everyBranch ? branch.number : shapeOf(branch))).values()];
  const ends = `${trace.protocol} ${named(trace.clientName, trace.client)} → ${named(trace.targetName, trace.target)}`;
  const lines = [
    chalk.bold(printable(ends)),
    ...(trace.nodeReason ? [chalk.dim(printable(`starting on ${trace.node}, ${trace.nodeReason}`))] : []),
    ...changeLines(trace.changes, layout),
    '',
    ...summary(groups),
  ];
  const probable = groups.map(([first]) => first).filter(({probability}) => probability > 0);
  const shared = commonStart(probable);
  const everywhere = probable[0].assumptions.filter(text =>
    probable.every(({assumptions}) => assumptions.includes(text)),
  );
  if (shared > 0) lines.push('', ...listing(probable[0].request.slice(0, shared), layout));
  for (const branch of probable) {
    const title = `${chalk.bold.underline(`branch ${branch.number}`)}  ${oddsOf(branch)}  ${printable(named(branch.serverName, branch.server))}`;
    lines.push('', ...(branches.length > 1 ? [title] : []));
    lines.push(...listing(branch.request.slice(shared), layout));
    if (branch.reply.length > 0) lines.push('', chalk.bold.underline('the way back'), ...listing(branch.reply, layout));
    for (const finding of branch.findings) lines.push('', ...findingLines(finding, layout));
    const own = branch.assumptions.filter(text => !everywhere.includes(text));
    lines.push(...assumed(own, layout));
  }
  lines.push(...assumed(everywhere, layout));
  const doubtful = branches.filter(({probability}) => probability === 0);
  if (doubtful.length > 0) lines.push('');
  for (const {number, doubts} of doubtful)
    lines.push(...paragraph(`branch ${number} only if: `, layout.paths.within(doubts.join(' ')), width));
  return `${lines.join('\n')}\n`;
}
