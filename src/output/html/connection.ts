import {formatEnds} from '../../base/address.ts';
import type {Place} from '../../base/problem.ts';
import {counted} from '../../base/words.ts';
import {type Finding, gravityOf} from '../../view/finding.ts';
import type {Explanation, Timeline} from '../../view/report.ts';
import type {Citations} from './citations.ts';
import {ladderMarkup} from './ladder.ts';
import {type Fact, factsMarkup, html, type Markup} from './markup.ts';

const NEIGHBOURS_QUOTED = 2;

export const endsOf = ({protocol, original}: Explanation): string => `${protocol} ${formatEnds(original)}`;

export function outcomeMarkup({findings, outcome}: Explanation, {verdict}: Timeline): Markup {
  const hasFault = findings.some(({severity}) => severity === 'fault');
  return html`<span class="${hasFault ? 'fault' : outcome === 'answered' ? 'good' : 'dim'}">${verdict}</span>`;
}

function findingMarkup(finding: Finding, citations: Citations): Markup {
  const {severity, code, node, message, fix} = finding;
  const [first, ...others] = finding.evidence;
  const quoted = (place: Place, neighbours?: number): Markup =>
    html`<div>${citations.link(place, message)}${citations.quote(place, neighbours, message)}</div>`;
  const more =
    others.length > 0 &&
    html`<details class="on-paper"><summary>${counted(others.length, 'more citation')}</summary>${others.map(place => quoted(place))}</details>`;
  return html`<div class="finding ${severity}"><h4>${gravityOf(finding)}: ${code}${node && ` on ${node}`}</h4>
<p>${citations.sentence(message)}</p>${first && quoted(first, NEIGHBOURS_QUOTED)}${more}
${fix && html`<p><b>Fix:</b> ${citations.sentence(fix)}</p>`}</div>`;
}

/** All but its heading. A timeline without sections is told in words alone. */
export function connectionMarkup(
  {findings, open}: Explanation,
  {clientName, targetName, arrival, course, sections}: Timeline,
  citations: Citations,
  further: readonly Fact[] = [],
): Markup {
  const names = [clientName && `from ${clientName}`, targetName && `to ${targetName}`].filter(Boolean).join(' ');
  return html`<p>${[names, arrival].filter(Boolean).join('; ')}</p>
${factsMarkup([...course.map(({label, text}): Fact => [label, text]), ...further])}
${findings.map(finding => findingMarkup(finding, citations))}
${sections.length > 0 && ladderMarkup(sections, citations)}
${factsMarkup(open.map(text => ['open', citations.sentence(text)]))}`;
}
