import type {Side} from '../base/address.ts';
import {duration} from '../base/words.ts';
import type {Finding} from '../view/finding.ts';
import {lanesOf, type Rung, rungsOf} from '../view/ladder.ts';
import {nodesAtEnds} from '../view/naming.ts';
import type {Explanation, Timeline} from '../view/report.ts';
import type {HopLine, Section, StepLine} from '../view/section.ts';
import {hopTime} from '../view/times.ts';
import {findingBody, findingHeading} from './finding-lines.ts';
import {filled, fit, gap, type Line, rule, type Span, type Style, span, widthOf, wrap, wrapBeside} from './line.ts';
import {type Drawn, List} from './list.ts';
import {type Context, endpoint, OUTCOME_STYLES, shortPlace} from './page.ts';
import {Rails} from './rails.ts';

export type LadderItem = Rung | {readonly finding: Finding} | {readonly open: string};

const LEAST_TIME_WIDTH = 9;
const DELAY_WIDTH = 10;
const DELAY_COLUMN_FROM = 120;

/** A connection's packets on their way across the lanes, and then what was found. */
export class Ladder {
  readonly list: List<LadderItem>;
  private readonly timeline: Timeline;
  private readonly rails: Rails;
  private readonly interfaceWidth: number;
  private readonly timeWidth: number;

  /** With `only`, that one packet; otherwise those that tell the connection's story. */
  constructor(
    private readonly context: Context,
    readonly connection: Explanation,
    only?: Section,
  ) {
    this.timeline = connection.timeline();
    const sections = only ? [only] : this.timeline.sections;
    this.rails = new Rails(lanesOf([...this.timeline.sections, ...sections]));
    const rungs = sections.flatMap(section => rungsOf(section, this.rails.lanes));
    const names = rungs.map(({line}) => (line.kind === 'hop' ? span(line.sighting.point.interface).width : 0));
    this.interfaceWidth = Math.max(0, ...names);
    this.timeWidth = Math.max(LEAST_TIME_WIDTH, ...rungs.map(rung => timeOf(rung).length));
    const remarks = [...connection.findings.map(finding => ({finding})), ...connection.open.map(open => ({open}))];
    this.list = new List<LadderItem>(only ? rungs : [...rungs, ...remarks]);
    this.list.select(item => 'glyph' in item && styleOf(item) === 'fault');
  }

  heightAt(width: number): number {
    return this.list.items.reduce((sum, item) => {
      const {above = [], lines} = this.drawItem(item, width - 1);
      return sum + above.length + lines.length;
    }, this.heading(width).length);
  }

  draw(width: number, height: number, focused: boolean): Line[] {
    const heading = this.heading(width);
    const isCut = !focused && this.heightAt(width) > height;
    const room = Math.max(0, height - heading.length - (isCut ? 1 : 0));
    const rows = this.list.draw(width, room, (item, columns) => this.drawItem(item, columns), focused);
    return [...heading, ...(isCut ? [...filled(rows, room), [span(' ↕ Enter shows all of it', 'dim')]] : rows)];
  }

  private layout(width: number): {margin: number; pitch: number; textWidth: number} {
    const margin = this.timeWidth + 1 + (width >= DELAY_COLUMN_FROM ? DELAY_WIDTH : 0);
    const pitch = this.rails.pitchFor(Math.max(width * 0.25, (width - margin) * 0.5 - 12));
    return {margin, pitch, textWidth: width - margin - this.rails.widthAt(pitch)};
  }

  private heading(width: number): Line[] {
    const {protocol, original, outcome} = this.connection;
    const {time, verdict, targetName, arrival, course} = this.timeline;
    const [near] = nodesAtEnds(this.connection);
    const client = endpoint(this.context, protocol, original.src, original.sport, near);
    const target = endpoint(this.context, protocol, original.dst, original.dport, near);
    const title = [span(`${protocol} ${client} → ${target}`, 'bold'), gap(2), span(verdict, OUTCOME_STYLES[outcome])];
    if (time) title.push(gap(2), span(`at ${time}`, 'dim'));
    const {margin, pitch} = this.layout(width - 1);
    const unit = span('ms'.padStart(this.timeWidth + 1), 'dim');
    const about = [targetName, arrival].filter(text => text !== undefined);
    const shown = about.join(': ').length < width ? about.join(': ') : about[about.length - 1];
    return [
      ...(widthOf(title) + 3 <= width ? [rule(title, width)] : wrap([span('─ ', 'dim'), ...title], width, 2)),
      ...(shown ? wrap([gap(2), span(shown, 'dim')], width, 2) : []),
      ...course.flatMap(({label, text}) => wrap([span(`  ${label.padEnd(6)}`, 'dim'), span(text)], width, 8)),
      ...this.rails.heading(pitch).map((line, row) => [...fit(row === 0 ? [unit] : [], margin + 1), ...line]),
    ];
  }

  private drawItem(item: LadderItem, width: number): Drawn {
    if ('finding' in item)
      return {above: [[]], lines: [findingHeading(item.finding), ...findingBody(item.finding, width)]};
    if ('open' in item) return {lines: wrap([span('open  ', 'note'), span(item.open)], width, 6)};
    const {line, glyph, opens} = item;
    const {margin, pitch, textWidth} = this.layout(width);
    const delay = delayOf(item);
    const inMargin = width >= DELAY_COLUMN_FROM;

    const time = span(timeOf(item).padStart(this.timeWidth));
    const times = inMargin ? [time, span(delay.padStart(DELAY_WIDTH), 'dim')] : [time];
    const texts =
      line.kind === 'hop'
        ? this.hopText(line, item.previous, inMargin ? '' : delay, textWidth)
        : stepText(line, styleOf(item), textWidth);
    const heading = opens && [span(opens.title, 'bold'), gap(2), span(opens.summary)];
    return {
      above: heading && [heading],
      lines: texts.map((text, row) => [
        ...fit(row === 0 ? times : [], margin),
        ...this.rails.draw(pitch, styleOf(item), row === 0 ? glyph : undefined),
        ...text,
      ]),
    };
  }

  private hopText(hop: HopLine, previous: HopLine | undefined, delay: string, width: number): Line[] {
    const {sighting, changed, remark} = hop;
    const where = [
      ...fit([span(sighting.point.interface, 'lane')], this.interfaceWidth + 1),
      span((sighting.direction ?? '').padEnd(4), 'dim'),
    ];
    const end = (side: Side): Span => span(hop[side], changed[side] ? 'changed' : 'plain');
    const ends = [end('src'), span(' → '), end('dst')];
    const parts = [
      ...(!previous || changed.src || changed.dst ? [ends] : []),
      ...(remark ? [[span(remark, sighting.tunnel || previous?.sighting.tunnel ? 'tunnel' : 'dim')]] : []),
    ];
    const right = delay ? [span(delay, 'dim')] : [];
    const whole = [...where, ...parts.flatMap(part => [gap(1), ...part, gap(1)]).slice(0, -1)];
    if (widthOf(whole) + delay.length + (delay ? 1 : 0) <= width) return wrapBeside(whole, right, width);
    return [...wrapBeside(where, right, width), ...parts.flatMap(part => wrap([gap(2), ...part], width, 2))];
  }
}

const STYLES: Readonly<Record<StepLine['kind'], Style>> = {
  nat: 'nat',
  undo: 'note',
  route: 'dim',
  lookup: 'dim',
  relay: 'nat',
  cipher: 'tunnel',
  drop: 'fault',
  lost: 'fault',
  left: 'note',
};

const styleOf = ({line, glyph}: Rung): Style =>
  line.kind !== 'hop' ? STYLES[line.kind] : glyph.stroke === 'tunnel' || line.sighting.tunnel ? 'tunnel' : 'lane';

const timeOf = ({line}: Rung): string => (line.kind === 'hop' ? hopTime(line) : '');

function delayOf({line, previous}: Rung): string {
  if (line.kind !== 'hop' || line.ms === null || !previous || previous.ms === null) return '';
  return `${line.ms < previous.ms ? '' : '+'}${duration((line.ms - previous.ms) * 1000)}`;
}

function stepText({label, text, place, reasons = []}: StepLine, style: Style, width: number): Line[] {
  const head = [span(label && `${label} `, style), span(text, style === 'dim' ? 'dim' : 'plain')];
  // A narrow ladder leaves the conditions and their places to the walk, which Enter opens.
  const cited = width >= 70;
  return [
    ...wrapBeside(head, cited || style !== 'dim' ? shortPlace(place) : [], width, 2),
    ...reasons
      .filter(reason => cited || !reason.place)
      .flatMap(reason => wrapBeside([gap(2), span(reason.text, 'dim')], shortPlace(reason.place), width, 2)),
  ];
}
