import chalk from 'chalk';
import {groupBy} from '../base/maps.ts';
import {counted, listOf, printable} from '../base/words.ts';
import type {Audit} from '../view/audit.ts';
import {changeLines} from './change-text.ts';
import {findingLines, type Layout, paragraph} from './finding-text.ts';

const MOST_ALIKE = 10;

export function checkText({findings, unchecked, nodes, services, changes}: Audit, layout: Layout): string {
  const {width} = layout;
  const lines = changes ? [...changeLines(changes, layout), ''] : [];
  for (const [first, ...others] of groupBy(findings, ({code, node}) => `${code} ${node}`).values()) {
    lines.push(...findingLines(first, layout), '');
    for (const other of others.slice(0, MOST_ALIKE - 1))
      lines.push(...findingLines(other.fix === first.fix ? {...other, fix: undefined} : other, layout), '');
    const hidden = others.length + 1 - MOST_ALIKE;
    if (hidden > 0)
      lines.push(chalk.dim(printable(`and ${hidden} more of ${first.code} on ${first.node}; --json lists all`)), '');
  }
  for (const {what, needs, nodes} of unchecked) {
    const where = nodes.length > 0 ? ` on ${listOf(nodes)}` : '';
    lines.push(...paragraph('not checked  ', `${what}${where}; that needs ${needs}`, width));
  }
  const faults = findings.filter(({severity}) => severity === 'fault').length;
  const notes = findings.length > faults ? ` and ${counted(findings.length - faults, 'note')}` : '';
  const isComplete = unchecked.length === 0;
  const verdict =
    faults > 0 ? chalk.red.bold(counted(faults, 'fault')) : (isComplete ? chalk.green : chalk).bold('No fault');
  const scope =
    counted(nodes.length, 'node') +
    (services > 0 ? ` and ${counted(services, 'Service')}` : '') +
    (changes ? ', with the change' : '');
  const found = `${verdict}${notes} found in`;
  const unmade = `${counted(unchecked.length, 'check')} could not be made`;
  if (isComplete) lines.push(`${found} ${scope}.`);
  else lines.push('', `${found} what could be checked of ${scope}; ${unmade}.`);
  return `${lines.join('\n')}\n`;
}
