import type {Evidence} from '../input/evidence.ts';
import {type Finding, gravityOf} from '../view/finding.ts';
import {excerpt} from './excerpt.ts';
import {gap, type Line, span, wrap} from './line.ts';

const READABLE = 120;
const EXCERPT_HEIGHT = 6;
const CONTINUED = span(' \\');

export const findingHeading = (finding: Finding): Line => [
  span(gravityOf(finding), finding.severity),
  gap(2),
  span(finding.code, 'bold'),
  span(finding.node ? ` on ${finding.node}` : ''),
];

/** A command that is broken goes on after a backslash: pasted, its first line would otherwise run alone. */
function wrapAdvice(line: Line, width: number, hang: number): Line[] {
  let isInCommand = false;
  return wrap(line, Math.min(width, READABLE) - CONTINUED.width, hang).map(part => {
    for (const {text} of part) if (text.split('`').length % 2 === 0) isInCommand = !isInCommand;
    return isInCommand ? [...part, CONTINUED] : part;
  });
}

export const findingBody = ({message, fix}: Finding, width: number): Line[] => [
  ...wrap([gap(2), span(message)], Math.min(width, READABLE), 2),
  ...(fix ? wrapAdvice([span('  fix  ', 'good'), span(fix)], width, 7) : []),
];

/** With each line that the finding rests on, in its file. */
export const findingInFull = (finding: Finding, evidence: Evidence, width: number): Line[] => [
  ...findingBody(finding, width),
  ...finding.evidence.flatMap(place => [[], ...excerpt(evidence, place, width, EXCERPT_HEIGHT)]),
];
