import type {Place} from '../base/problem.ts';
import type {Evidence} from '../input/evidence.ts';
import {type Finding, gravityOf} from '../view/finding.ts';
import {gap, type Line, rule, span, wrap} from './line.ts';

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

/** JSON dumps may hold a whole ruleset on one line. */
const MOST_CHARACTERS = 2000;

/** The user's own file around a place. The line itself is wrapped, so that all of it can be read. */
export function excerpt(evidence: Evidence, place: Place, width: number, height: number): Line[] {
  const around = evidence.linesAround(place, height, height);
  const digits = String(around.at(-1)?.line).length;
  const numbered = ({line, text}: (typeof around)[number]): Line => [
    span(`${line === place.line ? '>' : ' '}${String(line).padStart(digits)}  `, line === place.line ? 'nat' : 'dim'),
    span(text.slice(0, MOST_CHARACTERS), line === place.line ? 'bold' : 'dim'),
  ];
  const own = around.filter(({line}) => line === place.line).flatMap(line => wrap(numbered(line), width, digits + 3));
  const above = around.filter(({line}) => line < place.line);
  const room = Math.max(0, (height - 1 - own.length) >> 1);
  const path = evidence.paths.cite(place);
  return [
    rule([span(path.length > width - 4 ? `…${path.slice(5 - width)}` : path, 'bold')], width),
    ...above.slice(Math.max(0, above.length - room)).map(numbered),
    ...own,
    ...around.filter(({line}) => line > place.line).map(numbered),
  ].slice(0, height);
}
