import {formatPlace, type Place} from '../base/place.ts';
import type {Evidence} from '../input/evidence.ts';
import {type Line, rule, span, wrap} from './line.ts';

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
  const path = formatPlace(place);
  return [
    rule([span(path.length > width - 4 ? `…${path.slice(5 - width)}` : path, 'bold')], width),
    ...above.slice(Math.max(0, above.length - room)).map(numbered),
    ...own,
    ...around.filter(({line}) => line > place.line).map(numbered),
  ].slice(0, height);
}
