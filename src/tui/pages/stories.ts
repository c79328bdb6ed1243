import {parseEndpoint} from '../../base/address.ts';
import {memo} from '../../base/maps.ts';
import {duration} from '../../base/words.ts';
import {nodesAtEnds} from '../../view/naming.ts';
import type {Explanation, Story} from '../../view/report.ts';
import {verdictOf} from '../../view/verdict/verdict.ts';
import type {Action, Hint} from '../keys.ts';
import {Ladder} from '../ladder.ts';
import {fit, gap, type Line, span} from '../line.ts';
import {List} from '../list.ts';
import {type Context, endpoint, OUTCOME_STYLES, type Page} from '../page.ts';
import {ConnectionPage} from './connection.ts';

/** A story, or with `id` one of its connections. */
type Entry = {readonly story: Story; readonly id?: number};

const WIDE_FROM = 140;
const MOST_SERVERS = 8;

const serversOf = memo((story: Story) => story.servers.slice(0, MOST_SERVERS));

/** Stories, the most harmful first, over the ladder of the selected one. */
export class StoriesPage implements Page {
  private readonly list = new List<Entry>([]);
  /** By their keys, which outlast a filter and the snapshots of a live capture. */
  private readonly unfolded = new Set<Story['key']>();

  /** All of the report's, unless some are given. */
  constructor(
    private context: Context,
    private readonly chosen?: readonly Story[],
  ) {
    this.listEntries();
  }

  get title(): string {
    return this.chosen ? `connections ${this.list.position}` : this.list.position;
  }

  /** A cursor that was moved stays on its story. */
  show(context: Context): void {
    const followed = this.list.index > 0 ? this.list.selected : undefined;
    this.context = context;
    this.listEntries();
    this.list.select(({story, id}) => id === followed?.id && story.key === followed?.story.key);
  }

  draw(width: number, height: number): Line[] {
    const {selected} = this.list;
    if (!selected) return [[], [span('  No connections.', 'dim')]];
    const finding = width - 1 >= WIDE_FROM ? 'FINDING' : 'FINDING / LATENCY';
    const titles = ['', 'OUTCOME', 'COUNT', 'PROTO', 'CLIENT', 'TARGET', 'LATENCY', finding, 'SERVER'];
    const heading = titles.map(title => [span(title, 'dim')]);
    return this.list.drawOver(width, height, {
      heading: [[gap(1), ...columns(heading, width - 1)]],
      row: (entry, room) => columns(this.cells(entry, room), room),
      preview: rows => new Ladder(this.context, this.connectionOf(selected)).draw(width, rows, false),
    });
  }

  act(action: Action): void {
    const {selected} = this.list;
    if (!selected) return;
    const {story} = selected;
    if (action === 'open' || action === 'packets') {
      const page = new ConnectionPage(this.context, this.connectionOf(selected));
      this.context.host.push(page);
      if (action === 'packets') page.act(action);
    } else if (action === 'left' || (action === 'right' && selected.id === undefined && story.members.length > 1)) {
      this.unfolded[action === 'right' ? 'add' : 'delete'](story.key);
      this.listEntries();
      this.list.select(entry => entry.story === story);
    } else this.list.move(action);
  }

  hints(): Hint[] {
    if (!this.list.selected) return [];
    const {key, members} = this.list.selected.story;
    const fold: Hint = this.unfolded.has(key) ? ['left', 'fold'] : ['right', 'unfold'];
    return [['open', 'ladder'], ...(members.length > 1 ? [fold] : [])];
  }

  private listEntries(): void {
    this.list.items = (this.chosen ?? verdictOf(this.context.report).stories).flatMap(story =>
      this.unfolded.has(story.key) ? [{story}, ...story.members.map(id => ({story, id}))] : {story},
    );
  }

  private connectionOf({story, id}: Entry): Explanation {
    return id === undefined ? story.example : this.context.report.connection(id);
  }

  private cells(entry: Entry, width: number): Line[] {
    const {story} = entry;
    const {protocol, original, final, outcome, findings, latency} = this.connectionOf(entry);
    const isGroup = entry.id === undefined && story.members.length > 1;
    const [near, far] = nodesAtEnds(this.connectionOf(entry));
    const named = (address: string, port: number | null, at = near): string =>
      endpoint(this.context, protocol, address, port, at);
    const typical = isGroup ? (story.latency?.median ?? null) : latency;
    const tail = isGroup && story.latency && width >= WIDE_FROM ? `  p99 ${duration(story.latency.p99)}` : '';
    const servers = isGroup ? serversOf(story) : [];
    const translated = final.dst !== original.dst || final.dport !== original.dport;
    const shares = servers.map(([server, share]) => {
      const parsed = parseEndpoint(server);
      return `${parsed ? named(parsed.address, parsed.port, far) : server} ×${share}`;
    });
    const server = shares.length > 1 ? shares.join('  ') : translated ? named(final.dst, final.dport, far) : '';
    const fold = this.unfolded.has(story.key) ? '▾' : '▸';
    return [
      [span(isGroup ? fold : entry.id === undefined ? '' : '·', 'dim')],
      [span(outcome, OUTCOME_STYLES[outcome])],
      [span(entry.id === undefined ? String(story.members.length).padStart(5) : '')],
      [span(protocol, 'dim')],
      [span(named(original.src, entry.id === undefined ? null : original.sport))],
      [span(named(original.dst, original.dport), 'bold')],
      [span(typical === null ? '' : duration(typical).padStart(8)), span(tail, 'dim')],
      findings.map(({code, severity}, index) => span(index > 0 ? `, ${code}` : code, severity)),
      [span(server, 'dim')],
    ];
  }
}

/** A narrow screen has one last column: the finding if there is one, or else the latency. */
function columns(cells: readonly Line[], width: number): Line {
  const [latency, finding] = cells.slice(6);
  const isWide = width >= WIDE_FROM;
  const name = isWide ? Math.min(34, Math.floor((width - 75) / 3)) : Math.floor((width - 43) / 2);
  const widths = [1, 8, 5, 5, name, name, ...(isWide ? [23, 24, width - 2 * name - 75] : [width - 2 * name - 25])];
  const shown = isWide ? cells : [...cells.slice(0, 6), finding.length > 0 ? finding : latency];
  return shown.flatMap((cell, index) => [gap(index > 0 ? 1 : 0), ...fit(cell, widths[index])]);
}
