import {Clock} from '../clock.ts';
import type {SummaryLine} from './line.ts';

const SECONDS = /^-?\d+[.,]\d+$/;
/** Seconds. A larger number counts from 1970. */
const LONGEST_CAPTURE = 1e8;

const secondsOf = (text: string): number => Number(text.replace(',', '.'));

/** Times since the first packet grow, and times since the one before do not. */
export function showsGaps(lines: readonly SummaryLine[], format: string | undefined): boolean {
  if (format !== undefined) return format.startsWith('d');
  const times = lines.flatMap(({time = ''}) => (SECONDS.test(time) ? secondsOf(time) : []));
  const falls = times.filter((time, index) => time < times[index - 1] / 2).length;
  return falls > times.length / 10;
}

/** Turns the Time column of one capture, in order, into microseconds. */
export class SummaryClock extends Clock {
  private elapsed = 0;

  readColumn(text: string, isGap: boolean): number | undefined {
    if (SECONDS.test(text)) {
      this.elapsed = secondsOf(text) + (isGap ? this.elapsed : 0);
      if (this.elapsed < LONGEST_CAPTURE) this.base = 'start';
      return this.elapsed * 1e6;
    }
    // The other forms are tcpdump's, but for a date by the day of the year.
    const stamp = text.replace(/^\d{4}\/\d{3} |Z$/g, '');
    return this.read(`${stamp.replace('T', ' ').replace(',', '.')} `) > 0 ? this.time : undefined;
  }
}
