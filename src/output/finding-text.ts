import chalk from 'chalk';
import type {Finding} from '../base/finding.ts';
import {formatPlace} from '../base/place.ts';
import {printable} from '../base/printable.ts';

const PLACES_SHOWN = 4;

/** Breaks text between words. Lines after the first are indented as far as the first one's lead is long. */
export function paragraph(lead: string, text: string, width: number, style = (line: string): string => line): string[] {
  const lines = [''];
  for (const word of printable(text).split(' ')) {
    const line = lines[lines.length - 1];
    if (line && lead.length + line.length + 1 + word.length > width) lines.push(word);
    else lines[lines.length - 1] = line ? `${line} ${word}` : word;
  }
  return lines.map((line, index) => (index === 0 ? chalk.dim(lead) : ' '.repeat(lead.length)) + style(line));
}

export function findingLines(finding: Finding, width: number, indent = ''): string[] {
  const {severity, certainty, code, node, message, fix, evidence} = finding;
  const colour = severity === 'fault' ? chalk.red : chalk.yellow;
  const heading = `${colour.bold(`${certainty === 'likely' && severity === 'fault' ? 'likely ' : ''}${severity}`)}  ${chalk.bold(code)}`;
  const more = evidence.length > PLACES_SHOWN ? ` and ${evidence.length - PLACES_SHOWN} more` : '';
  const places = evidence.slice(0, PLACES_SHOWN).map(formatPlace).join(', ') + more;
  return [
    indent + heading + (node ? ` on ${printable(node)}` : ''),
    ...paragraph(`${indent}  `, message, width),
    ...(places ? paragraph(`${indent}  see  `, places, width) : []),
    ...(fix ? paragraph(`${indent}  fix  `, fix, width) : []),
  ];
}
