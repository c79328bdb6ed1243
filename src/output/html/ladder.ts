import {groupBy} from '../../base/maps.ts';
import type {Evidence} from '../../input/evidence.ts';
import {type Glyph, lanesOf, type Rung, rungsOf} from '../../view/ladder.ts';
import type {HopLine, Section, StepLine} from '../../view/section.ts';
import {hopTime} from '../../view/times.ts';
import {html, type Markup} from './markup.ts';
import {placeLabel} from './quote.ts';
import {walkMarkup} from './walk.ts';

/** A URL's query may hold a token, and the page is for passing on. */
const withoutQuery = (summary: string): string => summary.replace(/\?\S+/, '?…');

function hopText({src, dst, changed, remark, sighting}: HopLine, isFirst: boolean): Markup {
  const end = (text: string, isChanged: boolean): Markup => (isChanged ? html`<mark>${text}</mark>` : html`${text}`);
  const ends = (isFirst || changed.src || changed.dst) && html` ${end(src, changed.src)} → ${end(dst, changed.dst)}`;
  return html`<span class="dim">${sighting.point.interface} ${sighting.direction}</span>${ends}
${remark && html`<span class="tunnel">(${remark})</span>`}`;
}

function stepText({kind, label, text, place, reasons = []}: StepLine): Markup {
  return html`<b class="${kind}">${label}</b> ${text}${placeLabel(place)}
${reasons.map(reason => html`<div class="reason">${reason.text}${placeLabel(reason.place)}</div>`)}`;
}

function arrow({lane, from = lane, stroke}: Glyph): Markup | false {
  const where = `--at:${Math.min(from, lane)};--span:${Math.abs(lane - from)}`;
  return (
    lane !== from &&
    html`<i class="arrow ${lane > from ? 'right' : 'left'}${stroke === 'tunnel' && ' wrapped'}" style="${where}"></i>`
  );
}

export function ladderMarkup(sections: readonly Section[], evidence: Evidence): Markup {
  const lanes = lanesOf(sections);
  const nodes = [...groupBy(lanes, lane => lane.node).values()];
  const row = (time: string, drawing: Markup | false, text: Markup, kind = ''): Markup =>
    html`<tr class="${kind}"><td class="time">${time}</td><td class="lanes" colspan="${lanes.length}">${drawing}</td>
<td class="what">${text}</td></tr>\n`;

  function lineRow({line, glyph, previous}: Rung, index: number, rungs: readonly Rung[]): Markup {
    if (line.kind === 'hop') {
      const drawing = html`${arrow(glyph)}<i class="dot" style="--at:${glyph.lane}"></i>`;
      return row(hopTime(line), drawing, hopText(line, !previous));
    }
    const sign = html`<i class="sign ${line.kind}" style="--at:${glyph.lane + (glyph.beyond ?? 0) / 3}">${glyph.sign}</i>`;
    // A node's translations and its drop are all one walk.
    const hasLastWalk = !rungs
      .slice(index + 1)
      .some(({line: other}) => other.kind !== 'hop' && other.walk && other.node === line.node);
    const walk = line.walk && hasLastWalk && walkMarkup(line.walk(), evidence);
    return html`${row('', sign, stepText(line))}${walk && html`<tr><td></td><td colspan="${lanes.length + 1}">${walk}</td></tr>`}`;
  }

  const bodies = sections.map(
    section => html`<tbody class="${section.byClient ? 'request' : 'reply'}">
${row('', false, html`<b>${section.title}</b> ${withoutQuery(section.summary)}`, 'title')}${rungsOf(section, lanes).map(lineRow)}</tbody>`,
  );
  return html`<div class="scroll"><table class="ladder" style="--lanes:${lanes.length}"><thead>
<tr><td></td>${nodes.map(points => html`<th class="node" colspan="${points.length}">${points[0].node}</th>`)}<td></td></tr>
<tr><td class="time">ms</td>${lanes.map(point => html`<th class="lane">${point.interface}</th>`)}<td></td></tr>
</thead>${bodies}</table></div>`;
}
