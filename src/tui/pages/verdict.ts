import {memo} from '../../base/maps.ts';
import {counted} from '../../base/words.ts';
import {backendTable} from '../../output/backend-table.ts';
import {padded, widest} from '../../output/columns.ts';
import type {Report, Story} from '../../view/report.ts';
import type {BackendTable} from '../../view/verdict/backends.ts';
import type {Cause} from '../../view/verdict/causes.ts';
import type {Fold} from '../../view/verdict/scans.ts';
import {verdictOf} from '../../view/verdict/verdict.ts';
import {findingHeading, findingInFull} from '../finding-lines.ts';
import {historyLines} from '../history.ts';
import type {Action, Hint} from '../keys.ts';
import {filled, gap, type Line, rule, type Style, span, spread, widthOf, wrap} from '../line.ts';
import {List} from '../list.ts';
import {type Context, type Page, shortPlace} from '../page.ts';
import {ConnectionPage} from './connection.ts';
import {StoriesPage} from './stories.ts';

type Entry = {
  /** It outlasts a filter and the snapshots of a live capture. */
  readonly key: string;
  readonly stories: readonly Story[];
  lines(width: number): Line[];
  preview(width: number): Line[];
};

/** Columns are as wide as these need. */
const ALIGNED = 30;
const LEAST_PREVIEW = 6;
/** With fewer rows, the causes need them all. */
const HISTORY_FROM = 18;

function causeEntries({evidence}: Report, causes: readonly Cause[]): Entry[] {
  const first = causes.slice(0, ALIGNED);
  const [gravities, titles, parties, harms] = [
    first.map(({gravity}) => gravity),
    first.map(({title}) => title),
    first.map(({who}) => who),
    first.map(harmOf),
  ].map(widest);
  const digits = String(causes.length).length;
  return causes.map((cause, index) => ({
    key: cause.key,
    stories: cause.stories,
    lines(width) {
      const head = [
        span(`${String(index + 1).padStart(digits)}  `),
        span(padded(cause.gravity, gravities + 2), cause.severity),
        span(padded(cause.title, titles), 'bold'),
      ];
      const placed = (line: Line): Line =>
        widthOf([...line, ...shortPlace(cause.place)]) < width ? spread(line, shortPlace(cause.place), width) : line;
      return widthOf(head) + parties + harms + 4 <= width
        ? [placed([...head, span(`  ${padded(cause.who, parties)}  ${harmOf(cause)}`)])]
        : [placed(head), ...wrap([gap(digits + 2), span(`${cause.who}: ${harmOf(cause)}`)], width, digits + 2)];
    },
    preview(width) {
      const [finding, {length}] = [cause.finding(), cause.stories];
      const which = length > 1 ? [span(`  for one of ${counted(length, 'group')}`, 'dim')] : [];
      const effect = cause.effect ? wrap([gap(2), span(cause.effect)], width, 2) : [];
      return [
        rule([...findingHeading(finding), ...which], width),
        ...effect,
        ...findingInFull(finding, evidence, width),
      ];
    },
  }));
}

const harmOf = ({harm, when}: Cause): string => (when ? `${harm}, ${when}` : harm);

const foldEntry = ({label, text, stories}: Fold): Entry => ({
  key: label,
  stories,
  lines: width => wrap([span(label.padEnd(9), 'dim'), span(text)], width, 9),
  preview: width => [rule([], width)],
});

function tableEntry(table: BackendTable): Entry {
  const odd = table.rows.filter(({isOdd}) => isOdd).map(({name}) => name);
  const verdict =
    odd.length > 0
      ? span(`${odd.join(', ')} ${odd.length > 1 ? 'stand' : 'stands'} out`, 'fault')
      : span('none stands out');
  return {
    key: `backends ${table.title}`,
    stories: table.stories,
    lines: () => [[span('backends ', 'dim'), span(`of ${table.title}: `), verdict]],
    preview: width => [
      rule([], width),
      ...backendTable(table, width - 1, table.rows.length).map(row => [gap(1), ...row.map(piece => span(...piece))]),
    ],
  };
}

const entriesOf = memo((report: Report): Entry[] => {
  const {causes, folds, backends} = verdictOf(report);
  return [...causeEntries(report, causes), ...folds.map(foldEntry), ...backends.map(tableEntry)];
});

/** The first screen: what is wrong, the most harmful first, over the details of the selected line. */
export class VerdictPage implements Page {
  private readonly list = new List<Entry>([]);
  private head?: {readonly report: Report; readonly size: string; readonly lines: Line[]};

  constructor(public context: Context) {}

  get title(): string {
    return this.entries.selected ? this.list.position : '';
  }

  draw(width: number, height: number): Line[] {
    const head = this.headLines(width, height);
    const {selected, items} = this.entries;
    if (!selected) return [...head, [span(' No faults and no notes.', 'dim')]];
    const room = Math.max(1, height - head.length);
    const needed = items.slice(0, room).reduce((sum, entry) => sum + entry.lines(width - 1).length, 0);
    const rows = Math.min(needed, Math.max(Math.ceil(room / 2), Math.min(room - LEAST_PREVIEW, 12)));
    const listed = this.list.draw(width, rows, (entry, inner) => ({lines: entry.lines(inner)}));
    return [...head, ...filled(listed, rows), ...selected.preview(width)].slice(0, height);
  }

  act(action: Action): void {
    const {context} = this;
    const stories = this.entries.selected?.stories ?? [];
    if (action !== 'open' || stories.length === 0) this.list.move(action);
    else if (stories.length === 1 && stories[0].members.length === 1)
      context.host.push(new ConnectionPage(context, stories[0].example));
    else context.host.push(new StoriesPage(context, stories));
  }

  hints(): Hint[] {
    return this.entries.selected ? [['open', 'open']] : [];
  }

  private headLines(width: number, height: number): Line[] {
    const [{report}, size] = [this.context, `${width} ${height}`];
    if (this.head?.report === report && this.head.size === size) return this.head.lines;
    const {scope, selection, tally} = verdictOf(report);
    const told = (text: string | undefined, style: Style): Line[] =>
      text ? wrap([gap(1), span(text, style)], width, 1) : [];
    const history = height >= HISTORY_FROM ? historyLines(report, width) : [];
    this.head = {
      report,
      size,
      lines: [...told(scope, 'bold'), ...told(selection, 'note'), ...told(tally, 'plain'), ...history, []],
    };
    return this.head.lines;
  }

  private get entries(): List<Entry> {
    const entries = entriesOf(this.context.report);
    if (this.list.items !== entries) {
      const key = this.list.index > 0 ? this.list.selected?.key : undefined;
      this.list.items = entries;
      this.list.select(entry => entry.key === key);
    }
    return this.list;
  }
}
