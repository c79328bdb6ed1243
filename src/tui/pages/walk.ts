import {formatPlace, type Place} from '../../base/problem.ts';
import type {Walk} from '../../dataplane/walk.ts';
import type {Evidence} from '../../input/evidence.ts';
import {WALK_STYLES} from '../../output/styles.ts';
import {assumptionTexts} from '../../view/assumptions.ts';
import {type Fold, foldedRows, foldText, type RuleRow, stageOf} from '../../view/walk-rows.ts';
import {excerpt} from '../finding-lines.ts';
import type {Action, Hint} from '../keys.ts';
import {filled, fit, gap, type Line, rule, sideBySide, span, wrap, wrapBeside} from '../line.ts';
import {type Drawn, List} from '../list.ts';
import type {Page} from '../page.ts';

type Item = RuleRow | Fold | {readonly assumption: string};

const SIDE_BY_SIDE_FROM = 170;

/** A packet's way through one node, rule by rule, with the dump at the selected one. */
export class WalkPage implements Page {
  readonly title: string;
  private readonly folded: readonly Item[];
  private readonly unfolded = new Set<Fold>();
  private readonly list: List<Item>;
  private readonly stageWidth: number;

  constructor(
    private readonly evidence: Evidence,
    private readonly walk: Walk,
    at: Place | undefined,
  ) {
    this.title = `rules on ${walk.node}`;
    const rows = foldedRows(evidence.cluster, walk);
    this.stageWidth = 1 + Math.max(8, ...rows.map(row => stageOf('rows' in row ? row.rows[0] : row).length));
    this.folded = [...rows, ...assumptionTexts(walk.assumptions).map(assumption => ({assumption}))];
    this.list = new List(this.folded);
    const cited = rows.filter(row => 'kind' in row).filter(row => row.place);
    const asked = cited.filter(({place}) => at && place && formatPlace(place) === formatPlace(at));
    const start = asked.find(({kind}) => kind === 'drop' || kind === 'nat') ?? asked[0] ?? cited.at(-1) ?? rows.at(-1);
    this.list.select(item => item === start);
  }

  draw(width: number, height: number, focused = true): Line[] {
    const {selected} = this.list;
    const place = selected && ('rows' in selected ? selected.rows[0].place : 'place' in selected && selected.place);
    const dump = (columns: number, rows: number): Line[] =>
      place
        ? excerpt(this.evidence, place, columns, rows)
        : [rule([], columns), [span(' No line of a dump belongs to this step.', 'dim')]];
    const steps = (columns: number, rows: number): Line[] => {
      const lines = this.list.draw(columns, rows - 1, (item, room) => this.drawItem(item, room), focused);
      return [rule([span(`through ${this.walk.node}`, 'bold')], columns), ...filled(lines, rows - 1)];
    };
    if (width >= SIDE_BY_SIDE_FROM) {
      const left = Math.floor(width * 0.55);
      return sideBySide(steps(left, height), left, dump(width - left - 3, height));
    }
    const below = Math.floor(height / 3);
    return [...steps(width, height - below), ...dump(width, below)];
  }

  act(action: Action): void {
    const {selected} = this.list;
    const folds = this.folded.filter(item => 'rows' in item);
    const fold = folds.find(item => item === selected || item.rows.some(row => row === selected));
    if (action === 'unfold') this.setOpen(folds, this.unfolded.size < folds.length, fold);
    else if (fold && action === 'open') this.setOpen([fold], !this.unfolded.has(fold), fold);
    else if (fold && (action === 'left' || action === 'right')) this.setOpen([fold], action === 'right', fold);
    else this.list.move(action);
  }

  hints(): Hint[] {
    const {selected} = this.list;
    const onFold: Hint[] =
      selected && 'rows' in selected ? [['open', this.unfolded.has(selected) ? 'fold' : 'unfold']] : [];
    return [...onFold, ['down', 'next rule'], ['unfold', 'all rules']];
  }

  private setOpen(folds: readonly Fold[], open: boolean, near: Fold | undefined): void {
    const stay = near ?? this.list.selected;
    for (const fold of folds) this.unfolded[open ? 'add' : 'delete'](fold);
    this.list.items = this.folded.flatMap(item =>
      'rows' in item && this.unfolded.has(item) ? [item, ...item.rows] : item,
    );
    this.list.select(item => item === stay);
  }

  private drawItem(item: Item, width: number): Drawn {
    const {stageWidth} = this;
    if ('assumption' in item)
      return {lines: wrap([...fit([span('assumed', 'note')], stageWidth), span(item.assumption)], width, stageWidth)};
    const row = 'rows' in item ? item.rows[0] : item;
    const indent = stageWidth + Math.min(row.depth, 6);
    const lead = fit([span(stageOf(row), 'dim')], indent - 1);
    if ('rows' in item)
      return {lines: [[...lead, gap(1), span(`${this.unfolded.has(item) ? '▾' : '▸'} ${foldText(item)}`, 'dim')]]};
    const text = [
      ...lead,
      gap(item.idle ? 3 : 1),
      span(item.chain ? `${item.chain}  ` : '', item.idle ? 'dim' : 'bold'),
      span(item.text, item.idle ? 'dim' : WALK_STYLES[item.kind]),
      span(item.because.length > 0 ? `  ${item.because.join(', ')}` : '', 'dim'),
    ];
    const mark = item.mark === undefined ? [] : [span(`mark=0x${item.mark.toString(16)}`, 'changed')];
    return {lines: wrapBeside(text, mark, width, indent + 2)};
  }
}
