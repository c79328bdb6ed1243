import {printable} from '../../base/words.ts';

/** HTML that is safe as it stands. Any other value is text. */
export class Markup {
  constructor(readonly source: string) {}
}

type Part = Markup | string | number | false | null | undefined | readonly Part[];

function sourceOf(part: Part): string {
  if (part instanceof Markup) return part.source;
  if (Array.isArray(part)) return part.map(sourceOf).join('');
  if (part === false || part === null || part === undefined) return '';
  return printable(String(part)).replace(/[&<>"']/g, character => `&#${character.charCodeAt(0)};`);
}

/** A template whose values are escaped, for use between tags and in quoted attributes. */
export const html = (literals: TemplateStringsArray, ...parts: readonly Part[]): Markup =>
  new Markup(String.raw({raw: literals}, ...parts.map(sourceOf)));

export type Fact = readonly [label: string, text: Part];

export const factsMarkup = (facts: readonly Fact[]): Markup | false =>
  facts.length > 0 &&
  html`<dl class="facts">${facts.map(([label, text]) => html`<dt>${label}</dt><dd>${text}</dd>`)}</dl>`;

export const tableMarkup = (kind: string, headings: readonly Part[], rows: readonly (readonly Part[])[]): Markup =>
  html`<table class="${kind}"><thead><tr>${headings.map(text => html`<th>${text}</th>`)}</tr></thead>
${rows.map(cells => html`<tr>${cells.map(cell => html`<td>${cell}</td>`)}</tr>\n`)}</table>`;
