import {formatEnds} from '../../base/address.ts';
import {formatPlace} from '../../base/problem.ts';
import {counted, duration, listOf} from '../../base/words.ts';
import type {Evidence} from '../../input/evidence.ts';
import {type Finding, gravityOf} from '../../view/finding.ts';
import type {Explanation, Story, Timeline} from '../../view/report.ts';
import {ladderMarkup} from './ladder.ts';
import {html, type Markup} from './markup.ts';
import {quote} from './quote.ts';

const SERVERS_SHOWN = 8;
const PLACES_SHOWN = 8;

export const endsOf = ({protocol, original}: Explanation): string => `${protocol} ${formatEnds(original)}`;

export const verdictOf = ({hasFault, example}: Story, {verdict}: Timeline): Markup =>
  html`<span class="${hasFault ? 'fault' : example.outcome === 'answered' ? 'good' : 'dim'}">${verdict}</span>`;

const withCommands = (text: string): Markup =>
  html`${text.split(/`([^`]+)`/).map((part, index) => (index % 2 ? html`<code>${part}</code>` : part))}`;

export const findingTitle = (finding: Finding): string =>
  `${gravityOf(finding)}: ${finding.code}${finding.node ? ` on ${finding.node}` : ''}`;

export function findingMarkup(finding: Finding, evidence: Evidence, footer?: Markup): Markup {
  const [first, ...others] = finding.evidence
    .slice(0, PLACES_SHOWN)
    .map(place => html`<div><code class="place">${formatPlace(place)}</code>${quote(evidence, place)}</div>`);
  return html`<div class="finding ${finding.severity}"><h3>${findingTitle(finding)}</h3><p>${withCommands(finding.message)}</p>${first}
${others.length > 0 && html`<details><summary class="dim">more evidence</summary>${others}</details>`}
${finding.fix && html`<p><b>Fix:</b> ${withCommands(finding.fix)}</p>`}${footer}</div>`;
}

function groupMarkup({members, latency, servers}: Story): Markup {
  const times = latency && Object.entries(latency).map(([name, value]) => `${name} ${duration(value)}`);
  const spread = servers.map(([endpoint, count]) => `${endpoint} × ${count}`);
  return html`<p class="dim">One of ${counted(members.length, 'connection')} that went this way.
${times && `Latency: ${times.join(', ')}.`} ${servers.length > 1 && html`Servers: ${listOf(spread, SERVERS_SHOWN)}.`}</p>`;
}

export function storyMarkup(story: Story, timeline: Timeline, number: number, evidence: Evidence): Markup {
  const {example} = story;
  const {clientName, targetName, arrival, course, sections} = timeline;
  const names = [clientName && `from ${clientName}`, targetName && `to ${targetName}`].filter(Boolean).join(' ');
  return html`<article class="story" id="story-${number}">
<h3>${number}. ${endsOf(example)} · ${verdictOf(story, timeline)}</h3>
<p>${[names, arrival].filter(Boolean).join('; ')}</p>${story.members.length > 1 && groupMarkup(story)}
${course.map(({label, text}) => html`<p><b>${label}</b> ${text}</p>`)}
${ladderMarkup(sections, evidence)}
${example.findings.map(finding => findingMarkup(finding, evidence))}
${example.open.map(text => html`<p class="dim">Open: ${withCommands(text)}</p>`)}</article>\n`;
}
