// Times as people write them and as hopline prints them, and where they fall in a capture. All are in microseconds.

import {UserError} from '../base/problem.ts';
import type {Period} from '../correlate/traffic.ts';

export type Edge = 'since' | 'until';

/** `grain` is how long the time that was named lasts: 11:07:42 is a whole second. */
export type Moment = {readonly text: string; readonly grain: number} & (
  | {readonly from: 'start' | 'end' | '1970'; readonly offset: number}
  /** `day` is its midnight, as if in UTC. `ahead` is its zone's distance from UTC. */
  | {readonly from: 'midnight'; readonly offset: number; readonly day?: number; readonly ahead?: number}
);

const SECOND = 1e6;
const MINUTE = 60 * SECOND;
const HOUR = 60 * MINUTE;
const DAY = 24 * HOUR;
/** So near to the capture, a time of day is taken to lie across midnight. */
const NEARBY = 3 * HOUR;

const UNITS: Record<string, number> = {us: 1, µs: 1, ms: 1000, s: SECOND, sec: SECOND, m: MINUTE, min: MINUTE, h: HOUR};
const AMOUNT = /(\d+(?:\.\d+)?|\.\d+) ?(us|µs|ms|sec|s|min|m|h) ?/gi;

/** "1.5s", "200 ms", "1h30m" */
export function parseDuration(text: string): number | undefined {
  if (text === '' || text.replace(AMOUNT, '') !== '') return undefined;
  const amounts = [...text.matchAll(AMOUNT)].map(([, count, unit]) => Number(count) * UNITS[unit.toLowerCase()]);
  return amounts.reduce((sum, amount) => sum + amount);
}

const DATE = /(?<date>\d{4}-\d\d-\d\d)/.source;
const CLOCK = /(?<hours>[01]?\d|2[0-3]):(?<minutes>[0-5]\d)(?::(?<seconds>[0-5]\d(?:[.,]\d{1,9})?))?/.source;
const ZONE = /(?<zone>Z|UTC|GMT|(?:UTC|GMT)?(?<sign>[+-])(?<zoneHours>0\d|1[0-4])(?::?(?<zoneMinutes>[0-5]\d))?)/
  .source;
const WRITTEN = new RegExp(`^(?:${DATE}[T ]?)?(?:${CLOCK} ?${ZONE}?)?$`, 'i');
const SINCE_1970 = /^@?(\d{9,10}(?:\.\d+)?)$/;

const grainOf = (seconds: string): number => SECOND / 10 ** (/[.,](\d+) ?s?$/.exec(seconds)?.[1].length ?? 0);

function parseWritten(text: string): Moment | undefined {
  const {date, hours, minutes, seconds = '0', zone, sign, zoneHours, zoneMinutes} = WRITTEN.exec(text)?.groups ?? {};
  const day = date ? Date.parse(date) * 1000 : undefined;
  // Date.parse takes the 30th of February for a day in March.
  const isDay = day !== undefined && !Number.isNaN(day) && new Date(day / 1000).toISOString().startsWith(date);
  if (date ? !isDay : !hours) return undefined;
  if (!hours) return {text, from: 'midnight', day, offset: 0, grain: DAY};
  const offset = Number(hours) * HOUR + Number(minutes) * MINUTE + Number(seconds.replace(',', '.')) * SECOND;
  const distance = Number(zoneHours ?? 0) * HOUR + Number(zoneMinutes ?? 0) * MINUTE;
  const ahead = zone ? (sign === '-' ? -distance : distance) : undefined;
  return {text, from: 'midnight', day, offset, ahead, grain: grainOf(seconds)};
}

function parseMoment(text: string): Moment | undefined {
  const [, stamp] = SINCE_1970.exec(text) ?? [];
  if (stamp) return {text, from: '1970', offset: Number(stamp) * SECOND, grain: grainOf(stamp)};
  const length = /^[+-]/.test(text) ? parseDuration(text.slice(1)) : undefined;
  if (length === undefined) return parseWritten(text);
  const grain = /[mµu]s$/i.test(text) ? 1 : grainOf(text);
  return text[0] === '+' ? {text, from: 'start', offset: length, grain} : {text, from: 'end', offset: -length, grain};
}

/** One time, or two with a dash between them. A date or zone that only one of them has holds for both. */
export function parseSpan(text: string): Record<Edge, Moment> | undefined {
  // 11:07-12:00 is a span, as a zone follows only seconds or a date.
  const parts = text.split(/ ?(?:–|\.\.) ?| - |(?<=^\d\d?:\d\d)-|(?<=^\d\d?:\d\d:[\d.]+)-(?=\d\d?:\d\d:)/);
  const [since, until] = [parseMoment(parts[0]), parseMoment(parts[parts.length - 1])];
  if (!since || !until || parts.length > 2) return undefined;
  if (since.from !== 'midnight' || until.from !== 'midnight') return {since, until};
  const day = until.day ?? (since.day && since.day + (until.offset < since.offset ? DAY : 0));
  return {since: {...since, ahead: since.ahead ?? until.ahead}, until: {...until, day}};
}

export function notATime(where: string, text: string): UserError {
  const forms = parseDuration(text)
    ? `+${text} from the capture's start, or -${text} from its end`
    : '11:07, 11:07:19, 2024-05-01 11:07, 2024-05-01T11:07:19Z, +90s from the start or -5m from the end';
  return new UserError(`${where} "${text}" where a time should be. Write ${forms}`);
}

const localAhead = (time: number): number => -new Date(time / 1000).getTimezoneOffset() * MINUTE;

/** The times at which local clocks show that. There are two when they are set back. */
function localTimes(shown: number): number[] {
  const times = [...new Set([shown - localAhead(shown - DAY), shown - localAhead(shown + DAY)])];
  const real = times.filter(time => time + localAhead(time) === shown);
  return real.length > 0 ? real : times.slice(0, 1);
}

function placeOnClock(moment: Moment & {from: 'midnight'}, edge: Edge, {base, first, last}: Period): number {
  const {text, offset, day, ahead, grain} = moment;
  const timesOf = (shown: number): number[] =>
    base !== 'epoch' ? [shown] : ahead === undefined ? localTimes(shown) : [shown - ahead];
  const dayOf = (time: number): number =>
    Math.floor((time + (base === 'epoch' ? (ahead ?? localAhead(time)) : 0)) / DAY) * DAY;
  // A day need not have 24 hours.
  if (grain === DAY && day !== undefined) return timesOf(edge === 'since' ? day : day + DAY)[0];

  const [firstDay, lastDay] = [dayOf(first), dayOf(last)];
  const days = day === undefined ? [firstDay, Math.min(firstDay + DAY, lastDay), lastDay] : [day];
  const times = [...new Set(days)].flatMap(one => timesOf(one + offset));
  const distanceOf = (time: number): number => Math.max(0, first - time - grain, time - last);
  if (times.filter(time => distanceOf(time) === 0).length > 1)
    throw new UserError(`${text} comes more than once in these captures. Add the date and zone, or write it as +90m`);
  const beyond = day === undefined ? timesOf(offset + (edge === 'since' ? firstDay - DAY : lastDay + DAY)) : [];
  const candidates = [...times, ...beyond.filter(time => distanceOf(time) <= NEARBY)];
  const nearest = candidates.reduce((best, time) => (distanceOf(time) < distanceOf(best) ? time : best));
  return nearest + (edge === 'until' ? grain : 0);
}

/** Why captures that count their time so cannot place the moment. */
export function obstacleTo(moment: Moment, {base, isLive}: Period): string | undefined {
  if (moment.from === 'start') return undefined;
  if (moment.from === 'end') return isLive ? 'a live capture has no end to count from' : undefined;
  if (base === 'start') return 'these captures only count seconds from their start. Write it as +90s';
  const isDated = moment.from !== 'midnight' || moment.day !== undefined;
  if (base === 'midnight' && isDated) return 'these captures have no date. Give the time of day alone';
  const isZoned = moment.from !== 'midnight' || moment.ahead !== undefined;
  return base !== 'epoch' && isZoned ? 'these captures tell no zone. Give the time as their text has it' : undefined;
}

/** On the common clock: for `since` the first time that is meant, and for `until` the first that no longer is. */
export function placeMoment(moment: Moment, edge: Edge, period: Period): number {
  if (moment.from === 'midnight') return placeOnClock(moment, edge, period);
  const start = period.base === 'start' ? 0 : period.first;
  const origin = {start, end: period.last, 1970: 0}[moment.from];
  return origin + moment.offset + (edge === 'until' ? moment.grain : 0);
}
