import {duration, grouped} from '../base/words.ts';
import type {Report} from '../view/report.ts';
import {historyOf, type Period} from '../view/verdict/history.ts';
import {gap, type Line, type Style, span} from './line.ts';

/** A full block would run into the row above. */
const BARS = '▁▂▃▄▅▆▇';
const LABEL_WIDTH = 10;
const SCALE_WIDTH = 17;
const MOST_COLUMNS = 120;

/** A row of bars each for new connections, faults and latency, over a time axis. Empty if there is no time to divide. */
export function historyLines(report: Report, width: number): Line[] {
  const room = Math.min(MOST_COLUMNS, width - LABEL_WIDTH - SCALE_WIDTH);
  const history = historyOf(report, room);
  if (!history) return [];
  const {periods, from, to, step} = history;
  const each = Math.floor(room / periods.length);
  const row = (
    label: string,
    style: Style,
    measure: (period: Period) => number,
    named: (most: number) => string,
  ): Line => {
    const values = periods.map(measure);
    const most = Math.max(...values);
    const bars = values.map(value =>
      value > 0
        ? span(BARS[Math.ceil((BARS.length * value) / most) - 1].repeat(each), style)
        : span('·'.padEnd(each), 'dim'),
    );
    return [
      span(` ${label}`.padEnd(LABEL_WIDTH), 'dim'),
      ...bars,
      span(most > 0 ? `  up to ${named(most)}` : '  none', 'dim'),
    ];
  };
  const between = each * periods.length - from.length - to.length;
  return [
    row('new', 'lane', ({connections}) => connections, grouped),
    row('faults', 'fault', ({faults}) => faults, grouped),
    row('latency', 'note', ({latency}) => latency?.max ?? 0, duration),
    [gap(LABEL_WIDTH), span(`${from}${' '.repeat(Math.max(1, between))}${to}  ${step} a bar`, 'dim')],
  ];
}
