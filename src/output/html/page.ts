import {groupBy} from '../../base/maps.ts';
import {formatProblem} from '../../base/problem.ts';
import {counted, grouped} from '../../base/words.ts';
import type {Report, Story, Timeline} from '../../view/report.ts';
import {tallyOf} from '../../view/stories.ts';
import {clockOfNode} from '../../view/times.ts';
import {html, type Markup} from './markup.ts';
import {endsOf, findingMarkup, findingTitle, storyMarkup, verdictOf} from './story.ts';
import {STYLE} from './style.ts';

type Drawn = {readonly story: Story; readonly timeline: Timeline; readonly number: number};

/** More would make a page that no ticket system takes. Faults come first, so they are the last to be left out. */
const MOST_STORIES = 200;
const LINKS_SHOWN = 12;

const link = (number: number): Markup => html`<a href="#story-${number}">${number}</a>`;
const membersOf = (stories: readonly Story[]): number => stories.reduce((sum, {members}) => sum + members.length, 0);

const table = (headings: readonly string[], rows: readonly (readonly (Markup | string | undefined)[])[]): Markup =>
  html`<div class="scroll"><table class="list"><tr>${headings.map(text => html`<th>${text}</th>`)}</tr>
${rows.map(cells => html`<tr>${cells.map(cell => html`<td>${cell}</td>`)}</tr>\n`)}</table></div>`;

function faults(drawn: readonly Drawn[], {evidence}: Report): Markup[] {
  const all = drawn.flatMap(each =>
    each.story.example.findings.filter(({severity}) => severity === 'fault').map(finding => ({...each, finding})),
  );
  const alike = groupBy(all, ({finding}) => findingTitle(finding) + JSON.stringify(finding.evidence[0]));
  return [...alike.values()].map(group => {
    const links = group.slice(0, LINKS_SHOWN).map(({number}) => html` ${link(number)}`);
    const count = counted(membersOf(group.map(({story}) => story)), 'connection');
    const footer = html`<p>${count}, drawn in${links}${group.length > LINKS_SHOWN && ' …'}</p>`;
    return findingMarkup(group[0].finding, evidence, footer);
  });
}

function inputs({traffic, missing, evidence}: Report): Markup {
  const nodes = [...groupBy(traffic.points, point => point.node)].map(([node, seen]) => [
    node,
    seen.map(point => `${point.interface} (${grouped(traffic.framesAt(point))})`).join(', '),
    clockOfNode(node, traffic.clocks.all),
  ]);
  return html`<h2>What this rests on</h2>${table(['Node', 'Interfaces (frames)', 'Clock'], nodes)}
${missing.map(({node, commands}) => html`<p>Missing from ${node}: <code>${commands.join('; ')}</code></p>`)}
${evidence.placements.map(({file, node, reason}) => html`<p class="dim">${file} is taken to be from ${node}: ${reason}</p>`)}
${evidence.problems.map(problem => html`<p class="note">${formatProblem(problem)}</p>`)}`;
}

/** One page that runs no script and loads nothing. */
export function htmlOf(report: Report): string {
  const {stories, evidence} = report;
  const drawn = stories
    .slice(0, MOST_STORIES)
    .map((story, index) => ({story, timeline: story.example.timeline(), number: index + 1}));
  const title = tallyOf(stories);
  const rows = drawn.map(({story, timeline, number}) => [
    link(number),
    html`<code>${endsOf(story.example)}</code>`,
    timeline.targetName,
    grouped(story.members.length),
    verdictOf(story, timeline),
  ]);
  const leftOut = membersOf(stories.slice(MOST_STORIES));
  return html`<!doctype html>
<html lang="en"><head><meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>hopline: ${title}</title><style>${STYLE}</style></head><body>
<h1>${title}</h1>
<p class="dim">Made by hopline from packet captures and the nodes' saved state.</p>
${stories.some(story => story.hasFault) && html`<h2>Findings</h2>${faults(drawn, report)}`}
<h2>Connections</h2>
${rows.length > 1 && table(['', 'Example', 'Target', 'Count', 'Outcome'], rows)}
${leftOut > 0 && html`<p class="note">Not drawn: ${counted(leftOut, 'more connection')}. Choose among them with --filter.</p>`}
<p class="dim">● seen by a capture &nbsp; <span class="nat">◆</span> translated &nbsp; <span class="nat">◇</span> translation undone &nbsp;
<span class="tunnel">═</span> in a tunnel &nbsp; <span class="fault">✕</span> dropped or lost &nbsp; ~ a time that rests on an estimated clock offset</p>
${drawn.map(({story, timeline, number}) => storyMarkup(story, timeline, number, evidence))}
${inputs(report)}
</body></html>
`.source;
}
