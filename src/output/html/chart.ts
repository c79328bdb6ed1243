// Lengths along the time axis are percentages, so the chart fits any width and its text keeps its size.

import {grouped} from '../../base/words.ts';
import type {TimeOfDay} from '../../view/time-of-day.ts';
import type {History, Period} from '../../view/verdict/history.ts';
import type {Fold} from '../../view/verdict/scans.ts';
import {html, type Markup} from './markup.ts';

const BARS_HEIGHT = 36;
const LATENCY_HEIGHT = 72;
/** One fault among thousands must still be seen. */
const LEAST_BAR = 2;
const MOST_TICKS = 4;
const MOST_TIMES = 8;
/** Further right, a time would stick out of a narrow page. */
const LAST_TIME_AT = 0.9;
/** A minute, an hour and a day. */
const UNITS = [60e6, 3600e6, 86_400e6];

const percent = (share: number): string => `${(100 * share).toFixed(2)}%`;
const decadeName = (power: number): string =>
  power >= 6 ? `${grouped(10 ** (power - 6))} s` : power >= 3 ? `${10 ** (power - 3)} ms` : `${10 ** power} µs`;

/** Each period is a column that tells its figures to the pointer. */
function plot(
  periods: readonly Period[],
  height: number,
  draw: (period: Period) => Markup | false,
  grid?: Markup[],
): Markup {
  const columns = periods.map(
    (period, index) =>
      html`<svg x="${percent(index / periods.length)}" width="${percent(1 / periods.length)}"><title>${period.text}</title><rect class="column" width="100%" height="100%"/>${draw(period)}</svg>`,
  );
  return html`<svg class="plot" height="${height}" role="img">${grid}${columns}</svg>`;
}

function bars(periods: readonly Period[], name: string, kind: 'connections' | 'faults'): Markup {
  const most = Math.max(...periods.map(period => period[kind]));
  const bar = (period: Period): Markup | false => {
    const height = Math.max(LEAST_BAR, Math.round((BARS_HEIGHT * period[kind]) / most));
    return (
      period[kind] > 0 &&
      html`<rect class="${kind}" x="8%" width="84%" y="${BARS_HEIGHT - height}" height="${height}"/>`
    );
  };
  return html`<p>${name} <span class="dim">${most > 0 ? `(up to ${grouped(most)})` : '(none)'}</span></p>${most > 0 && plot(periods, BARS_HEIGHT, bar)}`;
}

function latencies(periods: readonly Period[]): Markup | false {
  const powerOf = (microseconds: number): number => Math.log10(Math.max(1, microseconds));
  const powers = periods.flatMap(({latency}) => (latency ? [latency.median, latency.max].map(powerOf) : []));
  if (powers.length === 0) return false;
  const [low, high] = [Math.floor(Math.min(...powers)), Math.floor(Math.max(...powers)) + 1];
  const y = (power: number): string => ((LATENCY_HEIGHT * (high - power)) / (high - low)).toFixed(1);
  const every = Math.ceil((high - low) / MOST_TICKS);
  const grid = Array.from({length: Math.floor((high - low) / every) + 1}, (_, index) => high - index * every).map(
    power =>
      html`<line class="grid" x2="100%" y1="${y(power)}" y2="${y(power)}"/><text x="-5" y="${y(power)}">${decadeName(power)}</text>`,
  );
  const mark = ({latency}: Period): Markup | false =>
    !!latency &&
    html`<line class="range" x1="50%" x2="50%" y1="${y(powerOf(latency.median))}" y2="${y(powerOf(latency.max))}"/><circle cx="50%" cy="${y(powerOf(latency.median))}" r="2.5"/>`;
  return html`<p>latency <span class="dim">● median, │ up to the slowest</span></p>${plot(periods, LATENCY_HEIGHT, mark, grid)}`;
}

/** Marked at round times. */
function timeAxis(periods: readonly Period[], clock: TimeOfDay): Markup {
  const step = periods[0].to - periods[0].from;
  let apart = step * Math.ceil(periods.length / MOST_TIMES);
  while (UNITS.some(unit => unit % apart !== 0 && apart % unit !== 0)) apart += step;
  const ticks = periods.map(({from}, index) => {
    const share = index / periods.length;
    return (
      from % apart === 0 &&
      share < LAST_TIME_AT &&
      html`<g><line x1="${percent(share)}" x2="${percent(share)}" y2="5"/><text x="${percent(share)}" y="17">${clock.time(from, apart % 1e6 > 0)}</text></g>`
    );
  });
  return html`<svg class="axis" height="22">${ticks}</svg>`;
}

export function chartMarkup({periods, step}: History, clock: TimeOfDay, folds: readonly Fold[]): Markup {
  const without = folds.length > 0 && `, without the ${folds.map(({label}) => label).join(' and the ')}`;
  return html`<figure class="chart"><h2>Over time <small class="dim">in steps of ${step}${without}</small></h2>
${bars(periods, 'new connections', 'connections')}${bars(periods, 'with a fault', 'faults')}${latencies(periods)}
${timeAxis(periods, clock)}</figure>`;
}
