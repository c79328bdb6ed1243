import {formatPlace, type Place} from '../../base/problem.ts';
import type {Evidence} from '../../input/evidence.ts';
import {html, type Markup} from './markup.ts';

const LONGEST_LINE = 600;

export const placeLabel = (place: Place | null | undefined): Markup =>
  html`${place && html`<span class="place">${formatPlace(place)}</span>`}`;

/** The user's own line, since whoever reads the page does not have the files. A capture's text may hold payload. */
export function quote(evidence: Evidence, place: Place): Markup | undefined {
  const [line] = evidence.linesAround(place, 0, 0);
  if (!line || /^\s*(0x[\da-f]{4}:|\d\d:\d\d:\d\d\.\d+ )/.test(line.text)) return undefined;
  const text = line.text.trim().replaceAll('\t', ' ');
  return html`<pre>${text.slice(0, LONGEST_LINE)}${text.length > LONGEST_LINE && '…'}</pre>`;
}
