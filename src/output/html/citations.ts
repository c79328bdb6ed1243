import {groupBy} from '../../base/maps.ts';
import type {Place} from '../../base/problem.ts';
import type {Evidence} from '../../input/evidence.ts';
import {html, type Markup} from './markup.ts';
import {type Line, objectsText, type Passage, passageAt} from './passage.ts';

type Cited = {
  readonly place: Place;
  readonly anchor: string;
  readonly passage: Passage | undefined;
  /** What is said where it is cited. */
  readonly said: Set<string>;
};

const LONGEST_LINE = 2000;
const MOST_OBJECT_LINES = 200;
const MOST_QUOTED_OBJECT_LINES = 16;
/** About what each further citation adds to the dumps, where its neighbours are mostly there already. */
const BYTES_EACH = 800;

const escaped = (character: string): string => `_${character.charCodeAt(0).toString(16)}`;
const cut = (text: string): string =>
  `${text.slice(0, LONGEST_LINE).trimEnd().replaceAll('\t', '  ')}${text.length > LONGEST_LINE ? '…' : ''}`;

function linesMarkup(lines: readonly Line[], attributesOf: (line: number) => Markup | false | undefined): Markup {
  const rows = lines.map(({line, text}, index) => {
    const gap = index > 0 && line > lines[index - 1].line + 1 && html`<div><i>⋮</i></div>`;
    return html`${gap}<div${attributesOf(line)}><i>${line}</i> <code>${cut(text)}</code></div>`;
  });
  return html`<div class="lines" style="--digits:${String(lines.at(-1)?.line).length}">${rows}</div>`;
}

function objectsMarkup(objects: readonly string[], said: string, most: number): Markup {
  const lines = objectsText(objects, said);
  const shown = lines.length > most ? [...lines.slice(0, most), `… ${lines.length - most} more lines`] : lines;
  return html`<pre>${shown.map(line => html`${cut(line)}\n`)}</pre>`;
}

/** Whoever reads the page does not have the files, so it holds each cited passage once, for all that link to it. */
export class Citations {
  private readonly cited = new Map<string, Cited>();

  constructor(readonly evidence: Evidence) {}

  get bytes(): number {
    return this.cited.size * BYTES_EACH;
  }

  /** Words that may name files, and hold commands between backticks. */
  sentence(text: string): Markup {
    const parts = text.split(/`([^`]+)`/);
    return html`${parts.map((part, index) => (index % 2 ? html`<code>${part}</code>` : this.evidence.paths.within(part)))}`;
  }

  /** `said` tells which object is meant, where several share the line. */
  link(place: Place | null | undefined, said = ''): Markup | undefined {
    if (!place) return undefined;
    const [{anchor, passage}, label] = [this.cite(place, said), this.evidence.paths.cite(place)];
    return passage ? html`<a class="place" href="#${anchor}">${label}</a>` : html`<span class="place">${label}</span>`;
  }

  /** The line where it is cited, with so many of its neighbours on each side. */
  quote(place: Place, neighbours = 0, said = ''): Markup | undefined {
    const {passage} = this.cite(place, said);
    if (!passage || 'objects' in passage)
      return passage && objectsMarkup(passage.objects, said, MOST_QUOTED_OBJECT_LINES);
    const at = passage.lines.findIndex(({line}) => line === place.line);
    const near = passage.lines.slice(Math.max(0, at - neighbours), at + neighbours + 1);
    return linesMarkup(near, line => neighbours > 0 && line === place.line && html` class="cited"`);
  }

  /** Each is hidden until a link leads to one of its lines. */
  passages(): Markup[] {
    const files = groupBy(this.cited.values(), ({place}) => place.file);
    return [...files].flatMap(([file, all]) => {
      const blocks: {lines: Map<number, Line>; anchors: Map<number, string>}[] = [];
      const panels: Markup[] = [];
      for (const {place, anchor, passage, said} of all.sort((a, b) => a.place.line - b.place.line)) {
        if (!passage) continue;
        if ('objects' in passage) {
          const objects = objectsMarkup(passage.objects, [...said].join(' '), MOST_OBJECT_LINES);
          const title = html`${this.evidence.paths.cite(place)} <span class="dim">only what hopline reads of it</span>`;
          panels.push(panel(title, html`<div id="${anchor}">${objects}</div>`));
          continue;
        }
        if (!blocks.at(-1)?.lines.has(place.line)) blocks.push({lines: new Map(), anchors: new Map()});
        const block = blocks[blocks.length - 1];
        for (const each of passage.lines) if (!block.anchors.has(each.line)) block.lines.set(each.line, each);
        block.anchors.set(place.line, anchor);
      }
      for (const {lines, anchors} of blocks) {
        const sorted = [...lines.values()].sort((a, b) => a.line - b.line);
        const body = linesMarkup(sorted, line => anchors.has(line) && html` id="${anchors.get(line)}"`);
        panels.push(panel(html`${this.evidence.paths.file(file)}`, body));
      }
      return panels;
    });
  }

  private cite(place: Place, said: string): Cited {
    const anchor = `at-${this.evidence.paths.cite(place).replace(/[^A-Za-z\d./:-]/g, escaped)}`;
    const cited = this.cited.get(anchor) ?? {place, anchor, passage: passageAt(this.evidence, place), said: new Set()};
    cited.said.add(said);
    this.cited.set(anchor, cited);
    return cited;
  }
}

/** Nothing has the id that closes it, so the page stays where it is. */
const panel = (title: Markup, body: Markup): Markup =>
  html`<aside class="source"><header><b>${title}</b> <a href="#closed">close</a></header><div>${body}</div></aside>\n`;
