import type {Connection} from '../../analysis/explain/connection.ts';
import {exchangesOf, networkShares, type Split, splitOf} from '../../analysis/stream/time.ts';
import {Proto} from '../../base/protocols.ts';
import {counted, duration} from '../../base/words.ts';
import {Gap} from '../../correlate/stream/timing-exchanges.ts';
import {pointName} from '../../findings/claims.ts';
import type {CourseLine} from '../report.ts';

export type TimeAnswer = {
  /** Where the time went, in milliseconds. The parts add up to `totalMs`, and those of 0 are left out. Absent for text without times. */
  time?: {
    totalMs: number;
    handshakeMs?: number;
    networkMs?: number;
    serverMs?: number;
    clientMs?: number;
    /** Waiting to send again what was lost. */
    resendMs?: number;
    /** A receiver's window was shut. */
    windowMs?: number;
    queueMs?: number;
    idleMs?: number;
    /** An estimate of how `networkMs` divides, both ways together, from 1 ms on. Null ends stand for all beyond the outermost points. */
    stretches?: {from: string | null; to: string | null; ms: number}[];
  };
  /** Each is timed from the end of a request to the end of its answer. Past 63, the median is that of a sample. */
  exchanges?: {count: number; medianMs: number; slowestMs: number};
  /** How many packets of each end advertised a TCP window of 0. */
  zeroWindows?: {client: number; server: number};
};

const PARTS = [
  ['handshake', 'handshakeMs', 'in the handshake'],
  ['network', 'networkMs', 'on the network'],
  ['server', 'serverMs', 'in the server'],
  ['client', 'clientMs', 'in the client'],
  ['resend', 'resendMs', 'waiting to resend'],
  ['window', 'windowMs', 'with a window shut'],
  ['queue', 'queueMs', 'in a queue'],
  ['idle', 'idleMs', 'idle'],
] as const satisfies [keyof Split, string, string][];

/** Microseconds on the network that are worth dividing. */
const DIVISIBLE = 1000;
const WORTH_NAMING = 0.02;

export const inMs = (microseconds: number): number => Math.round(microseconds) / 1000;

export function timeAnswer(connection: Connection): TimeAnswer {
  const {summary} = connection;
  const [split, exchanges, {delays}] = [splitOf(connection), exchangesOf(summary), summary.timing];
  const answer: TimeAnswer = {};
  if (split) {
    answer.time = {totalMs: inMs(split.total)};
    for (const [part, key] of PARTS) if (inMs(split[part]) > 0) answer.time[key] = inMs(split[part]);
    if (split.network >= DIVISIBLE)
      answer.time.stretches = networkShares(connection, split.network).map(({stretch, time}) => ({
        from: stretch && pointName(stretch.from),
        to: stretch && pointName(stretch.to),
        ms: inMs(time),
      }));
  }
  if (exchanges)
    answer.exchanges = {count: exchanges.count, medianMs: inMs(exchanges.median), slowestMs: inMs(exchanges.slowest)};
  if (delays && delays.client.zeroWindows + delays.server.zeroWindows > 0)
    answer.zeroWindows = {client: delays.client.zeroWindows, server: delays.server.zeroWindows};
  return answer;
}

/** The stretch that took more than half of a long time on the network. */
function mostOf(connection: Connection, network: number): string {
  const most = network >= Gap.Prompt && networkShares(connection, network).find(({time}) => time > network / 2);
  if (!most) return '';
  const {stretch} = most;
  return ` (by estimate mostly ${stretch ? `between ${pointName(stretch.from)} and ${pointName(stretch.to)}` : 'beyond the captures'})`;
}

function splitText(connection: Connection, split: Split & {total: number}): string {
  const named = PARTS.filter(([part]) => split[part] > WORTH_NAMING * (split.total - split.idle))
    .sort(([a], [b]) => Number(a === 'idle') - Number(b === 'idle') || split[b] - split[a])
    .map(
      ([part, , words]) =>
        `${duration(split[part])} ${words}${part === 'network' ? mostOf(connection, split.network) : ''}`,
    );
  return named.join(', ');
}

function exchangesText({count, median, slowest}: Record<'count' | 'median' | 'slowest', number>): string {
  if (count === 1) return `1 exchange of ${duration(slowest)}`;
  if (count === 2) return `2 exchanges, of ${duration(median)} and ${duration(slowest)}`;
  return `${counted(count, 'exchange')}, median ${duration(median)}, slowest ${duration(slowest)}`;
}

export function timeLines(connection: Connection): CourseLine[] {
  const {protocol, server, messages} = connection.summary;
  const [split, exchanges] = [splitOf(connection), exchangesOf(connection.summary)];
  if (!split) return [];
  // With nothing from the server, the gaps between the client's packets are only its own pace.
  const isLong = split.total - split.idle - split.handshake >= Gap.Prompt && server.packets > 0;
  const texts = isLong ? [splitText(connection, split)] : [];
  // Without a handshake the heading has the time of the first answer, which will do for a quick lookup too.
  const inHeading = protocol === Proto.Tcp || protocol === Proto.Sctp ? 0 : messages?.kind === 'dns' && !isLong ? 2 : 1;
  if (exchanges && exchanges.count > inHeading) texts.unshift(exchangesText(exchanges));
  return texts.length > 0 ? [{label: 'time', text: texts.join('; in all ')}] : [];
}
