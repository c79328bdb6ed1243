// Names every connection by an anchor, and lists those that are not drawn, a line for each.

import {createHash} from 'node:crypto';
import {type Ends, formatEnd, formatEnds} from '../../base/address.ts';
import {counted, duration, grouped} from '../../base/words.ts';
import type {Report, Story} from '../../view/report.ts';
import {type TimeOfDay, timeOfDay} from '../../view/time-of-day.ts';
import {html, type Markup} from './markup.ts';

/** A connection, by its place among the members of its story. */
export type Entry = {readonly story: Story; readonly index: number};

/** A browser lays out only the lists that are open, so a long one comes in parts. */
const ROWS_IN_PART = 500;
const FEW_ROWS = 20;

export const entriesOf = (story: Story): Entry[] => story.members.map((_, index) => ({story, index}));
export const exampleOf = (story: Story): Entry => ({story, index: story.members.indexOf(story.example.id)});

export class Roll {
  private readonly clock: TimeOfDay;

  constructor(private readonly report: Report) {
    this.clock = timeOfDay(report.traffic);
  }

  /** Made of its ends and its time, so that no filter changes it, and a page on other captures has no such anchor. */
  anchorOf(entry: Entry, ends = formatEnds(this.endsOf(entry))): string {
    const {summaries} = this.report.traffic;
    const id = entry.story.members[entry.index];
    const {start} = summaries[id];
    const isAlone = !Number.isNaN(start) && summaries[id - 1]?.start !== start;
    const name = `${entry.story.protocol} ${ends} ${start} ${isAlone || id}`;
    return `c${createHash('sha1').update(name).digest().readUIntBE(0, 6).toString(36)}`;
  }

  timeOf({story, index}: Entry): string {
    const {start} = story.figures[index];
    return this.clock.tells(start) ? this.clock.time(start, true) : '';
  }

  /** The first `most` of them. Where they are of several stories, each says how it ended. */
  list(entries: readonly Entry[], most: number, areAlike: boolean): Markup {
    const listed = entries.slice(0, most);
    const rows = (part: readonly Entry[]): Markup =>
      html`<div class="rows">${part.map(entry => this.row(entry, areAlike))}</div>`;
    const parts = Array.from({length: Math.ceil(listed.length / ROWS_IN_PART)}, (_, index) => {
      const from = index * ROWS_IN_PART;
      const part = listed.slice(from, from + ROWS_IN_PART);
      if (listed.length <= ROWS_IN_PART) return rows(part);
      return html`<details><summary>${grouped(from + 1)}–${grouped(from + part.length)} <span class="dim">${this.timeOf(part[0])}</span></summary>${rows(part)}</details>\n`;
    });
    const unlisted = entries.length - listed.length;
    return html`${parts}${unlisted > 0 && html`<p class="note">${counted(unlisted, 'later connection')} not listed, to keep the page small. Choose among them with <code>--filter</code>.</p>`}`;
  }

  private row(entry: Entry, isAlike: boolean): Markup {
    const {story, index} = entry;
    const {backend, longestWait} = story.figures[index];
    const ends = formatEnds(this.endsOf(entry));
    const anchor = this.anchorOf(entry, ends);
    const server = formatEnd(backend, 'dst');
    const words = [
      this.timeOf(entry),
      isAlike ? ends : `${story.protocol} ${ends}`,
      !ends.endsWith(` ${server}`) && `→ ${server}`,
      !isAlike && [story.outcome, ...story.findings.map(({definition}) => definition.code)].join(', '),
      longestWait >= 0 && duration(longestWait),
    ];
    return html`<a id=${anchor} href=#${anchor}>${words.filter(Boolean).join(' ')}</a>`;
  }

  /** Explaining a connection takes a hundred times as long as reading its port, which will do unless NAT came first. */
  private endsOf({story, index}: Entry): Ends {
    const {traffic} = this.report;
    const summary = traffic.summaries[story.members[index]];
    const ends = {...story.target, src: story.figures[index].client};
    if (ends.sport === null) return ends;
    const sport = traffic.clientPortOf(summary);
    const isSeen = traffic.hasEnd(summary.client.first, (address, port) => address === ends.src && port === sport);
    return isSeen ? {...ends, sport} : this.report.connection(summary.id).original;
  }
}

export const membersMarkup = (summary: string, count: number, body: Markup | readonly Markup[]): Markup =>
  html`<details class="members${count <= FEW_ROWS && ' on-paper'}"><summary>${summary}</summary>${body}</details>`;
