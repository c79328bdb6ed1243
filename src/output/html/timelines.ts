// Spends the page's room: on timelines first, then on findings in words, and on a line for each other connection.

import {groupBy} from '../../base/maps.ts';
import {counted, duration, grouped, listOf} from '../../base/words.ts';
import type {Report, Story} from '../../view/report.ts';
import {membersIn} from '../../view/stories.ts';
import {clientsOf, hostName, someOf, targetKey, targetName} from '../../view/verdict/parties.ts';
import type {Verdict} from '../../view/verdict/verdict.ts';
import type {Citations} from './citations.ts';
import {connectionMarkup, endsOf, outcomeMarkup} from './connection.ts';
import {LEGEND} from './ladder.ts';
import {type Fact, html, type Markup, tableMarkup} from './markup.ts';
import {type Entry, entriesOf, exampleOf, membersMarkup, Roll} from './roll.ts';

/** In characters. With its lines, a full page stays near 10 MB, which is what ticket systems take. */
export const ROOM = {timelines: 1.5e6, findings: 2.2e6, lines: 64_000};
export type Room = typeof ROOM;

/** Up to this many connections, each has a timeline of its own. */
const FEW_CONNECTIONS = 100;
const DRAWN_OF_FOLD = 3;
const CLIENTS_DRAWN = 4;
const OPEN_INDEX = 25;
const SERVERS_SHOWN = 8;

type Told = {readonly anchor: string; readonly outcome: Markup; readonly body: Markup};
/** Connections that have only a line, under what they have in common. */
type Rest = {readonly title: string; readonly entries: readonly Entry[]; readonly hasFault: boolean};

const firstOfEach = <Item>(items: readonly Item[], keyOf: (item: Item) => string): Item[] =>
  [...groupBy(items, keyOf).values()].map(([first]) => first);

const codesOf = ({findings}: Story): string => findings.map(({definition}) => definition.code).join(', ');
const kindOf = (story: Story): string => [story.outcome, codesOf(story)].filter(Boolean).join(': ');
const clientOf = ({story, index}: Entry): string => story.figures[index].client;

function groupFacts(story: Story): Fact[] {
  const [{members, latency, servers}, clients] = [story, clientsOf(story).length];
  const times = latency && Object.entries(latency).map(([name, value]) => `${name} ${duration(value)}`);
  const spread = servers.map(([endpoint, count]) => `${endpoint} × ${grouped(count)}`);
  const alike: Fact = [
    'alike',
    `this is one of ${grouped(members.length)}${clients > 1 ? `, from ${counted(clients, 'client')}` : ''}${times ? `; first reply: ${times.join(', ')}` : ''}`,
  ];
  return members.length < 2 ? [] : servers.length < 2 ? [alike] : [alike, ['servers', listOf(spread, SERVERS_SHOWN)]];
}

export class Timelines {
  private readonly roll: Roll;
  private readonly told = new Map<Story, Told>();
  private readonly folded: ReadonlySet<Story>;
  /** The stories that are not told: those of each fold, and the others by kind. */
  private readonly rests = new Map<object | string, Rest>();
  private readonly quotas: Map<Story | Rest, number>;
  private spent = 0;

  constructor(
    private readonly report: Report,
    private readonly verdict: Verdict,
    private readonly citations: Citations,
    private readonly room: Room,
  ) {
    this.roll = new Roll(report);
    this.folded = new Set(verdict.folds.flatMap(({stories}) => stories));
    this.tellStories();
    const untold = (stories: readonly Story[]): Story[] => stories.filter(story => !this.told.has(story));
    const others = untold(verdict.stories).filter(story => !this.folded.has(story));
    for (const [kind, stories] of groupBy(others, kindOf)) this.rests.set(kind, restOf(kind, stories));
    for (const fold of verdict.folds) this.rests.set(fold, restOf(fold.label, untold(fold.stories)));
    this.quotas = this.shareLines();
  }

  /** To its timeline; undefined if there was no room for that. */
  anchorOf(story: Story): string | undefined {
    return this.told.get(story)?.anchor;
  }

  partiesOf(story: Story): string {
    const clients = someOf(clientsOf(story), client => hostName(this.report, client, story), 'client');
    return `${clients} → ${targetName(this.report, story)}`;
  }

  markup(): Markup {
    const {stories, folds} = this.verdict;
    const main = stories.filter(story => this.told.has(story) && !this.folded.has(story));
    const rests = [...this.rests].flatMap(([key, rest]) => (typeof key === 'string' ? rest : []));
    const undrawn = rests.reduce((sum, {entries}) => sum + entries.length, 0);
    const heading = html`<h2 id="undrawn">Without a timeline</h2><p>The page has no room to draw ${counted(undrawn, 'more connection')}.
Choose among them with <code>--filter</code>.</p>`;
    const foldSections = folds.map(fold => {
      const articles = fold.stories.filter(story => this.told.has(story)).map(story => this.article(story));
      const title = `${counted(membersIn(fold.stories), 'connection')}: ${fold.text}`;
      return html`<h2 id="${fold.label}">${fold.label === 'scan' ? 'Port scan' : 'Chatter'}</h2>
<details class="fold"><summary>${title}</summary>${articles}${this.restMarkup(this.rests.get(fold) as Rest)}</details>`;
    });
    return html`${main.length > 0 && html`<h2>Timelines</h2>${this.index(main)}${LEGEND}${main.map(story => this.article(story))}`}
${undrawn > 0 && html`${heading}${rests.map(rest => this.restMarkup(rest))}`}${foldSections}`;
  }

  /** Each kind is drawn whatever the room. Then each cause has its turn, and each target, before any has a second. */
  private tellStories(): void {
    const {stories, causes, folds} = this.verdict;
    const main = stories.filter(story => !this.folded.has(story));
    for (const story of firstOfEach(stories, story => `${this.folded.has(story)} ${kindOf(story)}`))
      this.tell(story, true);
    const inTurn = new Set([
      ...causes.map(({stories: [first]}) => first),
      ...firstOfEach(main, story => `${targetKey(story)} ${kindOf(story)}`),
      ...main,
      ...folds.flatMap(fold =>
        fold.stories.slice(0, this.report.ids.length > FEW_CONNECTIONS ? DRAWN_OF_FOLD : undefined),
      ),
    ]);
    for (const story of inTurn) {
      const isDrawn = this.hasRoom('timelines');
      if (!this.told.has(story) && (isDrawn || (story.findings.length > 0 && this.hasRoom('findings'))))
        this.tell(story, isDrawn);
    }
  }

  private hasRoom(part: 'timelines' | 'findings'): boolean {
    return this.spent + this.citations.bytes < this.room[part];
  }

  private tell(story: Story, isDrawn: boolean): void {
    this.told.set(story, this.explained(exampleOf(story), isDrawn, groupFacts(story)));
  }

  private explained(entry: Entry, isDrawn: boolean, facts: readonly Fact[] = []): Told {
    const connection = this.report.connection(entry.story.members[entry.index]);
    const timeline = connection.timeline();
    const body = isDrawn
      ? connectionMarkup(connection, timeline, this.citations, facts)
      : connectionMarkup(connection, {...timeline, sections: []}, this.citations, [
          ...facts,
          ['hops', 'not drawn, to keep the page small'],
        ]);
    this.spent += body.source.length;
    return {anchor: this.roll.anchorOf(entry), outcome: outcomeMarkup(connection, timeline), body};
  }

  /** Faults first. Short lists stay whole, and the long ones share what is left. */
  private shareLines(): Map<Story | Rest, number> {
    const lists = [
      ...[...this.told.keys()].map(story => ({key: story, size: story.members.length - 1})),
      ...[...this.rests.values()].map(rest => ({key: rest, size: rest.entries.length})),
    ].sort((a, b) => a.size - b.size);
    const quotas = new Map<Story | Rest, number>();
    let left = this.room.lines;
    for (const hasFault of [true, false]) {
      const own = lists.filter(({key}) => key.hasFault === hasFault);
      for (const [index, {key, size}] of own.entries()) {
        const quota = Math.min(size, Math.floor(left / (own.length - index)));
        quotas.set(key, quota);
        left -= quota;
      }
    }
    return quotas;
  }

  private index(stories: readonly Story[]): Markup | false {
    const rows = stories.map(story => {
      const {anchor, outcome} = this.told.get(story) as Told;
      const codes = codesOf(story);
      return [
        html`<a href="#${anchor}">${this.partiesOf(story)}</a>`,
        this.roll.timeOf({story, index: 0}),
        grouped(story.members.length),
        html`${story.members.length > 1 ? html`<span class="${story.hasFault ? 'fault' : story.outcome === 'answered' ? 'good' : 'dim'}">${story.outcome}</span>` : outcome} ${codes && html`<span class="dim">(${codes})</span>`}`,
      ];
    });
    const table = tableMarkup('index', ['from → to', 'first', 'count', 'outcome'], rows);
    if (rows.length > OPEN_INDEX) return membersMarkup(`an index of all ${grouped(rows.length)}`, rows.length, table);
    return rows.length > 2 && table;
  }

  private article(story: Story): Markup {
    const {anchor, outcome, body} = this.told.get(story) as Told;
    const example = exampleOf(story);
    const others = entriesOf(story).toSpliced(example.index, 1);
    const drawn = new Set(this.alsoDrawn(example, others));
    const listed = others.filter(entry => !drawn.has(entry));
    const list = html`${[...drawn].map(entry => this.member(entry))}${this.roll.list(listed, this.quotas.get(story) ?? 0, true)}`;
    return html`<article class="story"><h3 id="${anchor}"><a href="#${anchor}">${endsOf(story.example)}</a> ${outcome}
<span class="when">${this.roll.timeOf(example)}</span></h3>${body}
${others.length > 0 && membersMarkup(`${counted(others.length, 'other connection')} that went this way`, others.length, list)}</article>\n`;
  }

  /** A fault's words and fix name the client, and one story may have several from outside the cluster. */
  private alsoDrawn(example: Entry, others: readonly Entry[]): readonly Entry[] {
    if (!this.hasRoom('findings')) return [];
    if (this.report.ids.length <= FEW_CONNECTIONS) return others;
    return example.story.hasFault ? firstOfEach([example, ...others], clientOf).slice(1, CLIENTS_DRAWN) : [];
  }

  /** The anchor is inside, so that a link to it opens the timeline. */
  private member(entry: Entry): Markup {
    const {anchor, outcome, body} = this.explained(entry, true);
    const ends = endsOf(this.report.connection(entry.story.members[entry.index]));
    return html`<details><summary><code>${this.roll.timeOf(entry)} ${ends}</code> ${outcome}</summary>
<div class="connection" id="${anchor}"><a class="on-screen" href="#${anchor}">link to this connection</a>${body}</div></details>`;
  }

  private restMarkup(rest: Rest): Markup | false {
    const {title, entries} = rest;
    const list = this.roll.list(entries, this.quotas.get(rest) ?? 0, false);
    return (
      entries.length > 0 && membersMarkup(`${counted(entries.length, 'connection')}, ${title}`, entries.length, list)
    );
  }
}

const restOf = (title: string, stories: readonly Story[]): Rest => ({
  title,
  entries: stories.flatMap(entriesOf).sort((a, b) => a.story.members[a.index] - b.story.members[b.index]),
  hasFault: stories.some(({hasFault}) => hasFault),
});
