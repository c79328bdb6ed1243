import {groupBy} from '../../base/maps.ts';
import {formatProblem} from '../../base/problem.ts';
import {counted, grouped} from '../../base/words.ts';
import type {Report} from '../../view/report.ts';
import {BACKEND_COLUMNS, type BackendTable} from '../../view/verdict/backends.ts';
import {type Cause, restText} from '../../view/verdict/causes.ts';
import {caveatsOf} from '../../view/verdict/caveats.ts';
import type {Verdict} from '../../view/verdict/verdict.ts';
import type {Citations} from './citations.ts';
import {type Fact, factsMarkup, html, type Markup, tableMarkup} from './markup.ts';
import type {Timelines} from './timelines.ts';

/** How many of each are in view, and how many the page holds. */
const CAUSES = {open: 12, most: 500};
const CAVEATS = {open: 2, most: 500};
const TABLES = {open: 3, most: 100};
const BACKENDS = {open: 12, most: 200};
const CAUSES_IN_WORDS = 3;
const LINKS_OF_CAUSE = 6;

/** The first few, and the others behind a click. */
function firstFew<Item>(
  items: readonly Item[],
  {open, most}: {open: number; most: number},
  noun: string,
  paint: (some: readonly Item[], from: number) => Markup | Markup[],
  told = (rest: readonly Item[]): string => counted(rest.length, `more ${noun}`),
): Markup {
  const beyond = items.length > most && html`<p class="dim">Not listed: ${told(items.slice(most))}</p>`;
  const more =
    items.length > open &&
    html`<details class="more"><summary>${told(items.slice(open))}</summary>${paint(items.slice(open, most), open)}${beyond}</details>`;
  return html`${paint(items.slice(0, open), 0)}${more}`;
}

/** What the terminal warns of. */
export function caveatsMarkup(report: Report, citations: Citations): Markup | false {
  const warnings = report.evidence.problems.map(problem => ['warning', formatProblem(problem)] as const);
  const facts = [...groupBy([...caveatsOf(report), ...warnings], ([label]) => label)].map(
    ([label, own]): Fact => [
      label,
      firstFew(own, CAVEATS, 'such line', some => some.map(([, text]) => html`<div>${citations.sentence(text)}</div>`)),
    ],
  );
  return facts.length > 0 && html`<div class="caveats">${factsMarkup(facts)}</div>`;
}

function causeMarkup(cause: Cause, rank: number, timelines: Timelines, citations: Citations): Markup {
  const {severity, gravity, title, who, harm, when, place, stories} = cause;
  const told = stories.filter(story => timelines.anchorOf(story)).slice(0, LINKS_OF_CAUSE);
  const links = told.map(
    story =>
      html`<a href="#${timelines.anchorOf(story)}">${timelines.partiesOf(story)}</a> (${grouped(story.members.length)})`,
  );
  if (stories.length > told.length) links.push(html`${grouped(stories.length - told.length)} more`);
  const message = rank <= CAUSES_IN_WORDS ? cause.finding().message : '';
  const whose = cause.isVaried && 'For one: ';
  return html`<li><span class="rank">${rank}</span><div class="name"><b class="${severity}">${gravity}</b>
<a href="#${(told[0] && timelines.anchorOf(told[0])) ?? 'undrawn'}"><b>${title}</b></a></div>
<div>${who}</div><div>${harm}${when && html`, <span class="when">${when}</span>`}</div><div class="line">${citations.link(place, `${message} ${who}`)}</div>
${message && html`<p class="dim">${whose}${citations.sentence(message)}</p>`}${message && cause.effect && html`<p class="dim">${cause.effect}</p>`}
${stories.length > 1 && told.length > 0 && html`<p class="dim">Timelines: ${links.map((link, index) => html`${index > 0 && ', '}${link}`)}</p>`}</li>\n`;
}

export function causesMarkup({causes, folds}: Verdict, timelines: Timelines, citations: Citations): Markup {
  const list = (some: readonly Cause[], from: number): Markup =>
    html`<ol class="causes">${some.map((cause, index) => causeMarkup(cause, from + index + 1, timelines, citations))}</ol>`;
  return html`${causes.length > 0 && firstFew(causes, CAUSES, 'cause', list, rest => `${counted(rest.length, 'more cause')}: ${restText(rest)}`)}
${factsMarkup(folds.map(({label, text}) => [label, html`${text} <a class="on-screen" href="#${label}">show</a>`]))}`;
}

function backendTable({title, rows}: BackendTable): Markup {
  const table = (some: BackendTable['rows']): Markup =>
    tableMarkup(
      'backends',
      [html`<b>${title}</b>`, ...BACKEND_COLUMNS],
      some.map(({name, cells, isOdd}) => [
        isOdd ? html`<b class="odd fault">▲ ${name}</b>` : name,
        ...cells.map(({text, isOdd}) => (isOdd ? html`<mark class="fault">${text}</mark>` : text)),
      ]),
    );
  return firstFew(rows, BACKENDS, 'backend', table);
}

export const backendsMarkup = ({backends}: Verdict): Markup | false =>
  backends.length > 0 &&
  html`<h2>Backends</h2>${firstFew(backends, TABLES, 'Service', some => some.map(backendTable))}
${backends[0].rows[0].isOdd && html`<p class="dim"><span class="fault">▲</span> does worse than the others</p>`}`;
