import {memo} from '../base/maps.ts';
import type {Traffic} from '../correlate/traffic.ts';

const two = (number: number): string => String(number).padStart(2, '0');
const isDated = (base: string): boolean => base === 'epoch' || base === 'date';
const YEAR = 365 * 86_400e6;

/** Words for times on the common clock, which is that of the first capture with times. They are in microseconds. */
export class TimeOfDay {
  /** `epoch` is shown in the local zone. Text tells no zone, and at `midnight` no date; from its `start`, only seconds. */
  readonly base: 'epoch' | 'date' | 'midnight' | 'start';
  private readonly isMixed: boolean;

  constructor({points, clocks}: Pick<Traffic, 'points' | 'clocks'>) {
    const bases = points.flatMap(point => (clocks.of(point) ? (point.placed.capture.facts.timeBase ?? 'epoch') : []));
    this.base = bases[0] ?? 'epoch';
    this.isMixed = bases.some(base => isDated(base) !== isDated(this.base));
  }

  /** False for NaN, and for the time of a capture that has no date where the first has one, or the other way round. */
  tells(time: number): boolean {
    return this.isMixed ? time > YEAR === isDated(this.base) && !Number.isNaN(time) : !Number.isNaN(time);
  }

  /** "11:07:19", or with `precise` "11:07:19.120"; "+19 s" from the start. */
  time(time: number, precise = false): string {
    if (this.base === 'start') return `+${precise ? (time / 1e6).toFixed(3) : Math.floor(time / 1e6)} s`;
    return this.stamp(time).slice(11, precise ? 23 : 19);
  }

  /** "2024-05-01" */
  date(time: number): string | undefined {
    return isDated(this.base) ? this.stamp(time).slice(0, 10) : undefined;
  }

  /** "UTC", "UTC+05:30" */
  zone(time: number): string | undefined {
    if (this.base !== 'epoch') return undefined;
    const minutes = this.minutesAhead(time);
    const size = Math.abs(minutes);
    return minutes === 0 ? 'UTC' : `UTC${minutes < 0 ? '-' : '+'}${two(Math.floor(size / 60))}:${two(size % 60)}`;
  }

  /** "11:07:19–11:07:42", or one time if both read the same. */
  span(from: number, to: number): string {
    return [...new Set([this.time(from), this.time(to)])].join('–');
  }

  /** "2024-05-01 11:07:19–11:07:42" */
  datedSpan(from: number, to: number): string {
    const [first, last] = [this.date(from), this.date(to)];
    const span = first === last ? this.span(from, to) : `${this.time(from)} – ${last} ${this.time(to)}`;
    return [first, span].filter(Boolean).join(' ');
  }

  /** "2024-05-01 11:07:19–11:07:42 UTC" */
  spanInFull(from: number, to: number): string {
    return [this.datedSpan(from, to), this.zone(from)].filter(Boolean).join(' ');
  }

  private minutesAhead(time: number): number {
    return this.base === 'epoch' ? -dateOf(time).getTimezoneOffset() : 0;
  }

  private stamp(time: number): string {
    return dateOf(time + 60e6 * this.minutesAhead(time)).toISOString();
  }
}

/** A damaged frame may claim any time. */
const LATEST_MS = Date.UTC(9999, 0);

const dateOf = (time: number): Date => new Date(Math.min(Math.max(0, Math.floor(time / 1000) || 0), LATEST_MS));

export const timeOfDay = memo((traffic: Traffic) => new TimeOfDay(traffic));
