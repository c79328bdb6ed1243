import type {CaptureFacts} from '../capture.ts';
import {int32} from './names.ts';

/** The -# number, then the time of day, with or without a date, or the seconds since 1970. */
export const STAMP =
  /\s{0,16}(?:\d{1,12} {1,2}(?=[ \d-]))? ?(?:(\d{4}-\d\d-\d\d) )?(?:(-?)(\d\d):(\d\d):(\d\d)|(\d{1,10})(?=\.\d{6}))(?:\.(\d{1,9}))? +/y;

const SECOND = 1e6;
const MINUTE = 60 * SECOND;
const HOUR = 60 * MINUTE;
const DAY = 24 * HOUR;
/** Microseconds in a unit of the last digit, by the number of digits. */
const SCALES = [0, 1e5, 1e4, 1e3, 100, 10, 1, 0.1, 0.01, 0.001];

/** What HH:MM:SS counts from: -ttt from the packet before, -ttttt from the first. */
export type Origin = 'midnight' | 'previous' | 'first';

function stampOf(line: string): RegExpExecArray | null {
  STAMP.lastIndex = 0;
  return STAMP.exec(line);
}

function stampValue([, , sign, hours, minutes, seconds, epoch, fraction = '']: RegExpExecArray): number {
  const whole = epoch
    ? Number(epoch) * SECOND
    : int32(hours) * HOUR + int32(minutes) * MINUTE + int32(seconds) * SECOND;
  return (whole + int32(fraction) * SCALES[fraction.length]) * (sign ? -1 : 1);
}

/** The three look alike. Both relative forms begin at zero, and only times from the first packet keep on growing. */
export function originOf(timeFlags: number | undefined, lines: readonly string[]): Origin {
  if (timeFlags === 3) return 'previous';
  if (timeFlags === 5) return 'first';
  const times = lines.map(stampOf).flatMap(stamp => (stamp?.[3] && !stamp[1] ? stampValue(stamp) : []));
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
  read(text: string): number {
    const stamp = stampOf(text);
    if (stamp === null) return 0;
    const value = stampValue(stamp);
    if (stamp[1]) {
      this.base = 'date';
      this.time = this.midnightOf(stamp[1]) + value;
    } else if (stamp[6]) this.time = value;
    else {
      this.base = this.origin === 'midnight' ? 'midnight' : 'start';
      this.time = this.origin === 'previous' ? this.time + value : this.timeOfDay(value);
    }
    return stamp[0].length;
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
