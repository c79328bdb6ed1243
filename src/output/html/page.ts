import {groupBy} from '../../base/maps.ts';
import {grouped} from '../../base/words.ts';
import type {Report} from '../../view/report.ts';
import {timeOfDay} from '../../view/time-of-day.ts';
import {clockOfNode} from '../../view/times.ts';
import {historyOf} from '../../view/verdict/history.ts';
import {isSmall, verdictOf} from '../../view/verdict/verdict.ts';
import {chartMarkup} from './chart.ts';
import {Citations} from './citations.ts';
import {backendsMarkup, causesMarkup, caveatsMarkup} from './first-screen.ts';
import {html, type Markup, tableMarkup} from './markup.ts';
import {STYLE} from './style.ts';
import {ROOM, type Room, Timelines} from './timelines.ts';

const MOST_PERIODS = 80;

function captures({traffic}: Report): Markup {
  const nodes = [...groupBy(traffic.points, point => point.node)].map(([node, seen]) => [
    node,
    seen.map(point => `${point.interface} (${grouped(traffic.framesAt(point))})`).join(', '),
    clockOfNode(node, traffic.clocks.all),
  ]);
  return html`<h2>Captures</h2>${tableMarkup('captures', ['node', 'interfaces (frames)', 'clock'], nodes)}`;
}

/** One page that runs no script and loads nothing. */
export function htmlOf(report: Report, room: Room = ROOM): string {
  const verdict = verdictOf(report);
  const {scope, tally, selection, causes, folds} = verdict;
  const citations = new Citations(report.evidence);
  const timelines = new Timelines(report, verdict, citations, room);
  const history = !isSmall(report) && historyOf(report, MOST_PERIODS);
  const title = [selection, causes[0] ? `${causes[0].title}, ${causes[0].who}` : tally].filter(Boolean).join('; ');
  return html`<!doctype html>
<html lang="en"><head><meta charset="utf-8">
<title>hopline: ${title}</title>
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<style>${STYLE}</style></head><body>
<header><p class="scope">${scope.split(/(?<=, )/).map(part => html`<span>${part}</span>`)}</p>${selection && html`<p class="selection">${selection}</p>`}
<h1>${tally}</h1>${caveatsMarkup(report, citations)}</header>
${causesMarkup(verdict, timelines, citations)}
${history && chartMarkup(history, timeOfDay(report.traffic), folds)}
${backendsMarkup(verdict)}
${timelines.markup()}
${captures(report)}
<p class="dim">Made by hopline from packet captures and the nodes' saved state.</p>
${citations.passages()}</body></html>
`.source;
}
