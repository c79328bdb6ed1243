import type {Walk} from '../../dataplane/walk.ts';
import {assumptionTexts} from '../../view/assumptions.ts';
import type {WalkRow} from '../../view/walk-lines.ts';
import {type Fold, foldedRows, foldText, stageOf} from '../../view/walk-rows.ts';
import type {Citations} from './citations.ts';
import {html, type Markup} from './markup.ts';

/** Of a run of rules that did not match; a large cluster has thousands in a row. */
const MISSES_SHOWN = 20;
/** Each of these did match, and a way through OVN has up to about 200. */
const LOOKUPS_SHOWN = 300;

function stepRow(row: WalkRow, citations: Citations): Markup {
  const {kind, text, because, depth, place} = row;
  const reasons = because.length > 0 && html` <span class="dim">${because.join(', ')}</span>`;
  return html`<div class="step"><span class="dim">${stageOf(row)}</span>
<div style="--depth:${depth}"><span class="${kind}">${text}</span>${reasons} ${citations.link(place)}</div></div>`;
}

function folded(fold: Fold, citations: Citations): Markup {
  const shown = fold.rows.some(({step}) => step?.kind === 'lookup') ? LOOKUPS_SHOWN : MISSES_SHOWN;
  const more = fold.rows.length - shown;
  return html`<details><summary class="dim">${foldText(fold)}</summary>
${fold.rows.slice(0, shown).map(row => stepRow(row, citations))}${more > 0 && html`<p class="dim">and ${more} more</p>`}</details>`;
}

/** A packet's way through a node's rules, folded. */
export const walkMarkup = (walk: Walk, citations: Citations): Markup =>
  html`<details class="unfold"><summary>the walk through ${walk.node}</summary><div class="walk">
${foldedRows(citations.evidence.cluster, walk).map(item => ('rows' in item ? folded(item, citations) : stepRow(item, citations)))}
${assumptionTexts(walk.assumptions).map(text => html`<p class="note">assumed: ${text}</p>`)}</div></details>`;
