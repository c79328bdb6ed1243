import {groupBy} from '../../base/maps.ts';
import {type Glyph, lanesOf, type Rung, rungsOf} from '../../view/ladder.ts';
import type {HopLine, Section, StepLine} from '../../view/section.ts';
import {hopTime} from '../../view/times.ts';
import type {Citations} from './citations.ts';
import {html, type Markup} from './markup.ts';
import {walkMarkup} from './walk.ts';

function hopText({src, dst, changed, remark, sighting: {point, direction}}: HopLine, isFirst: boolean): Markup {
  const end = (text: string, isChanged: boolean): Markup => (isChanged ? html`<mark>${text}</mark>` : html`${text}`);
  const ends = (isFirst || changed.src || changed.dst) && html` ${end(src, changed.src)} → ${end(dst, changed.dst)}`;
  return html`<span class="where"><b>${point.node}</b> ${point.interface !== point.node && point.interface} ${direction}</span>${ends}
${remark && html`<span class="tunnel">${remark}</span>`}`;
}

function stepText({kind, label, text, place, reasons = []}: StepLine, citations: Citations): Markup {
  return html`<b class="${kind}">${label}</b> ${text} ${citations.link(place, text)}
${reasons.map(reason => html`<div class="reason">${reason.text} ${citations.link(reason.place, reason.text)}</div>`)}`;
}

function arrow({lane, from = lane, stroke}: Glyph): Markup | false {
  const where = `--at:${Math.min(from, lane)};--span:${Math.abs(lane - from)}`;
  return (
    lane !== from &&
    html`<i class="arrow ${lane > from ? 'right' : 'left'}ward${stroke === 'tunnel' && ' wrapped'}" style="${where}"></i>`
  );
}

const row = (kind: string, time: string, drawing: Markup | false, text: Markup): Markup =>
  html`<div class="rung ${kind}"><div class="time">${time}</div><div class="lanes">${drawing}</div><div class="what">${text}</div></div>\n`;

export const LEGEND = html`<p class="legend dim"><span>● seen by a capture</span> <span><b class="nat">◆</b> translated</span>
<span><b class="nat">◇</b> translation undone</span> <span><b class="tunnel">═</b> in a tunnel</span>
<span><b class="tunnel">▣</b> encrypted or decrypted</span>
<span><b class="fault">✕</b> dropped or lost</span> <span>~ a time that rests on an estimated clock</span></p>`;

export function ladderMarkup(sections: readonly Section[], citations: Citations): Markup {
  const lanes = lanesOf(sections);
  const nodes = [...groupBy(lanes, lane => lane.node).values()];

  function lineRow({line, glyph, previous}: Rung, index: number, rungs: readonly Rung[]): Markup {
    if (line.kind === 'hop') {
      const drawing = html`${arrow(glyph)}<i class="dot" style="--at:${glyph.lane}"></i>`;
      return row('hop', hopTime(line), drawing, hopText(line, !previous));
    }
    const at = (glyph.lane + (glyph.beyond ?? 0) / 3).toFixed(2);
    const sign = html`<i class="sign ${line.kind}" style="--at:${at}">${glyph.sign}</i>`;
    // A node's translations and its drop are all one walk.
    const hasLastWalk = !rungs
      .slice(index + 1)
      .some(({line: other}) => other.kind !== 'hop' && other.walk && other.node === line.node);
    const walk = line.walk && hasLastWalk && walkMarkup(line.walk(), citations);
    return html`${row('between', '', sign, stepText(line, citations))}${walk}`;
  }

  const bodies = sections.map(
    section => html`<div class="${section.byClient ? 'request' : 'reply'}">
${row('title', '', false, html`<b>${section.title}</b> ${section.summary}`)}${rungsOf(section, lanes).map(lineRow)}</div>`,
  );
  const heads = nodes.map(
    points => html`<div class="node" style="flex:${points.length}"><b>${points[0].node}</b>
<div>${points.map(point => html`<div class="lane"><span>${point.interface}</span></div>`)}</div></div>`,
  );
  return html`<div class="ladder" style="--lanes:${lanes.length}">
<div class="rung heads"><div class="time">ms</div><div class="nodes">${heads}</div></div>${bodies}</div>`;
}
