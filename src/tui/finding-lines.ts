import type {Finding} from '../base/finding.ts';
import type {Evidence} from '../input/evidence.ts';
import {excerpt} from './excerpt.ts';
import {gap, type Line, span, wrap} from './line.ts';

const READABLE = 120;
const EXCERPT_HEIGHT = 6;

export const findingHeading = ({severity, certainty, code, node}: Finding): Line => [
  span(certainty === 'likely' && severity === 'fault' ? 'likely fault' : severity, severity),
  gap(2),
  span(code, 'bold'),
  span(node ? ` on ${node}` : ''),
];

export const findingBody = ({message, fix}: Finding, width: number): Line[] => [
  ...wrap([gap(2), span(message)], Math.min(width, READABLE), 2),
  ...(fix ? wrap([span('  fix  ', 'good'), span(fix)], Math.min(width, READABLE), 7) : []),
];

/** Each line that a finding rests on, in its file. */
export const findingEvidence = (finding: Finding, evidence: Evidence, width: number): Line[] =>
  finding.evidence.flatMap(place => [[], ...excerpt(evidence, place, width, EXCERPT_HEIGHT)]);
