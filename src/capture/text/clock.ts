import type {CaptureFacts} from '../capture.ts';
import {borrowCodes, Code, type Codes, isDigit, numberAt} from './codes.ts';
import {standsAt} from './printed.ts';

/** The -# number, then the time of day, with or without a date, or the seconds since 1970. */
export const STAMP =
  /\s{0,17}(?=[\d-])(?:\d{1,12} {1,3})??(?:\d{4}-\d\d-\d\d )??(?:-?\d\d:\d\d:\d\d|\d{1,10}(?=\.\d{6}))(?:\.\d{1,9})? +/y;
const DATE = 'YYYY-MM-DD'.length;
const CLOCK_FACE = 'HH:MM:SS'.length;

const SECOND = 1e6;
const MINUTE = 60 * SECOND;
const HOUR = 60 * MINUTE;
const DAY = 24 * HOUR;
/** Microseconds in a unit of the last digit, by the number of digits. */
const SCALES = [0, 1e5, 1e4, 1e3, 100, 10, 1, 0.1, 0.01, 0.001];

/** What HH:MM:SS counts from: -ttt from the packet before, -ttttt from the first. */
export type Origin = 'midnight' | 'previous' | 'first';

/** `date` is empty unless one is printed. `value` is in microseconds, and `end` is where the text goes on. */
type Stamp = {readonly date: string; readonly isEpoch: boolean; readonly value: number; readonly end: number};

/** The pattern vouches for its shape, so its parts are found by counting back from its end. */
function stampOf(line: string, codes: Codes): Stamp | undefined {
  if (!standsAt(STAMP, line)) return undefined;
  const end = STAMP.lastIndex;
  let last = end;
  while (codes[last - 1] === Code.Space) last--;
  const digits = startOfDigits(codes, last);
  const hasFraction = codes[digits - 1] === Code.Dot;
  const fraction = hasFraction ? numberAt(codes, digits, last) * SCALES[last - digits] : 0;
  const point = hasFraction ? digits - 1 : last;
  const isEpoch = point < CLOCK_FACE || codes[point - 3] !== Code.Colon;
  const first = isEpoch ? startOfDigits(codes, point) : point - CLOCK_FACE;
  const minutes = isEpoch ? 0 : numberAt(codes, first, first + 2) * 60 + numberAt(codes, first + 3, first + 5);
  const whole = minutes * MINUTE + numberAt(codes, isEpoch ? first : point - 2, point) * SECOND;
  const isNegative = first > 0 && codes[first - 1] === Code.Minus;
  const dateEnd = first - (isNegative ? 2 : 1);
  const date = dateEnd >= DATE && codes[dateEnd - 3] === Code.Minus ? line.slice(dateEnd - DATE, dateEnd) : '';
  return {date, isEpoch, value: (whole + fraction) * (isNegative ? -1 : 1), end};
}

function startOfDigits(codes: Codes, end: number): number {
  let start = end;
  while (start > 0 && isDigit(codes[start - 1])) start--;
  return start;
}

/** The three look alike. Both relative forms begin at zero, and only times from the first packet keep on growing. */
export function originOf(timeFlags: number | undefined, lines: readonly string[]): Origin {
  if (timeFlags === 3) return 'previous';
  if (timeFlags === 5) return 'first';
  const times = lines
    .map(line => stampOf(line, borrowCodes(line)))
    .flatMap(stamp => (stamp && !stamp.isEpoch && !stamp.date ? stamp.value : []));
  if (times.length === 0 || times.some(time => time >= HOUR)) return 'midnight';
  const falls = times.filter((time, index) => time < times[index - 1]).length;
  if (falls > times.length / 10 && (times[0] === 0 || times.some(time => time < SECOND))) return 'previous';
  return times[0] === 0 ? 'first' : 'midnight';
}

/** Turns the stamps of one capture, in order, into microseconds. */
export class Clock {
  /** That of the last packet that had one. */
  time = 0;
  base: CaptureFacts['timeBase'];
  private midnight = 0;
  private date = '';

  constructor(private readonly origin: Origin) {}

  /** Returns the length of the stamp that the text starts with; 0 if it has none. */
  read(text: string, codes = borrowCodes(text)): number {
    const stamp = stampOf(text, codes);
    if (stamp === undefined) return 0;
    const {date, isEpoch, value, end} = stamp;
    if (date) {
      this.base = 'date';
      this.time = this.midnightOf(date) + value;
    } else if (isEpoch) this.time = value;
    else {
      this.base = this.origin === 'midnight' ? 'midnight' : 'start';
      this.time = this.origin === 'previous' ? this.time + value : this.timeOfDay(value);
    }
    return end;
  }

  /** The zone is not printed, and is taken to be UTC. */
  private midnightOf(date: string): number {
    if (date !== this.date) this.midnight = Date.parse(date) * 1000 || 0;
    this.date = date;
    return this.midnight;
  }

  private timeOfDay(value: number): number {
    const step = this.midnight + value - this.time;
    if (step < -DAY / 2) this.midnight += DAY;
    // Packets may be a little out of order across midnight too.
    else if (step > DAY - MINUTE && this.midnight > 0) this.midnight -= DAY;
    return this.midnight + value;
  }
}
