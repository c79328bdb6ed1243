import {mix} from '../../base/mix.ts';
import {Proto} from '../../base/protocols.ts';
import type {Summary} from '../../correlate/connections/summary.ts';
import type {Tracker} from '../../correlate/connections/tracker.ts';
import {isFailure} from '../../correlate/stream/messages-dns.ts';

/** Microseconds. */
const enum Wait {
  /** For an answered connection's first exchange. */
  Answered = 1_000_000,
  /** Long enough to see a SYN sent again after one second and after three. */
  Unanswered = 3_500_000,
  /** For stragglers after the end. */
  Closed = 2_000_000,
  IdleDatagrams = 30_000_000,
  IdleTcp = 900_000_000,
  /** Of a connection that goes on, for what is only found by counting. */
  BetweenLooks = 5_000_000,
  Noticeable = 100_000,
  Company = 1_000_000,
  BetweenSweeps = 1_000_000,
}

/** Past this many, the connections that have been quiet longest are forgotten. */
const MOST_CONNECTIONS = 50_000;
const MOST_COMPANY = 256;
/** Of a connection's first packets, for the UI. */
const MOST_PACKETS = 32;

/** Grows by one each time that the count doubles. */
const magnitude = (count: number): number => 32 - Math.clz32(count);

/** What became of it is told by other connections too: a retry of a lookup, a forwarder's query, a control connection. */
const needsCompany = ({closing, messages}: Summary): boolean =>
  closing.abort !== null ||
  (messages?.kind === 'dns' && messages.asks.some(({answer}) => answer === 0 || isFailure(answer)));

/** Changes when something happens that could change the connection's outcome or findings. */
function stageOf(summary: Summary): number {
  const {client, server, errors, proceeded, closed, start, last, closing, messages} = summary;
  const stuck = Math.max(client.repeats?.stuckCount ?? 0, server.repeats?.stuckCount ?? 0, closing.retry?.count ?? 0);
  const resent = (client.delivery?.resent ?? 0) + (server.delivery?.resent ?? 0);
  const hasFailed = needsCompany(summary) || (messages?.kind === 'http' && messages.error !== null);
  let stage = mix(mix(1, errors?.length ?? 0), Math.floor((last - start) / Wait.BetweenLooks));
  stage = mix(mix(stage, magnitude(resent)), magnitude(stuck));
  // A filter may be waiting for a status, a name or a slow answer.
  const said =
    messages?.kind === 'http' ? messages.statuses.length : messages?.kind === 'dns' ? messages.asks.length : 0;
  stage = mix(mix(stage, said), magnitude(summary.timing.slowest / Wait.Noticeable));
  for (const fact of [server.packets > 0, proceeded, closed, hasFailed, closing.abort?.isDisowned, closing.silence])
    stage = mix(stage, fact ? 1 : 2);
  return stage;
}

/** Decides when a connection that may go on for hours is worth explaining, and when to forget it. */
export class Schedule {
  /** By connection id: its stage when it was last explained. */
  private readonly explained: (number | undefined)[] = [];
  private sweptAt = 0;

  constructor(private readonly tracker: Tracker) {}

  /** Those with something new to tell, given that all packets before `time` have been settled. */
  due(time: number): Summary[] {
    const due = this.tracker.summaries.filter((summary): summary is Summary => {
      if (!summary || this.isExplained(summary)) return false;
      this.trim(summary, MOST_PACKETS);
      const answered =
        summary.errors || (summary.server.packets > 0 && (summary.protocol !== Proto.Tcp || summary.proceeded));
      const isOld = time - summary.start >= (answered ? Wait.Answered : Wait.Unanswered);
      if (!needsCompany(summary)) return summary.closed || isOld;
      return (
        (summary.closed || isOld) && (time - summary.last >= Wait.Company || time - summary.start >= Wait.BetweenLooks)
      );
    });
    return [...due, ...this.companyOf(due)].sort((a, b) => a.start - b.start);
  }

  /** The connections of about the same time, which are needed beside those though they have nothing new to tell. */
  private companyOf(due: readonly Summary[]): Summary[] {
    const needy = due.filter(needsCompany).slice(0, MOST_COMPANY);
    const isNear = (other: Summary): boolean =>
      needy.some(one => other.last > one.start - Wait.Company && other.start < one.last + Wait.Company);
    const taken = new Set(needy.length > 0 ? due : []);
    const others = needy.length > 0 ? this.tracker.summaries : [];
    return others
      .filter((other): other is Summary => !!other && !taken.has(other) && isNear(other))
      .slice(-MOST_COMPANY);
  }

  done(summary: Summary): void {
    this.explained[summary.id] = stageOf(summary);
    this.trim(summary, 0);
    summary.all = null;
  }

  sweep(time: number): void {
    if (time - this.sweptAt < Wait.BetweenSweeps) return;
    this.sweptAt = time;
    const lasts = Float64Array.from(this.tracker.summaries.flatMap(summary => summary?.last ?? []));
    const crowdedOut = lasts.length > MOST_CONNECTIONS ? lasts.sort()[lasts.length - MOST_CONNECTIONS] : 0;
    this.tracker.retire(summary => {
      const idle = summary.closed ? Wait.Closed : summary.protocol === Proto.Tcp ? Wait.IdleTcp : Wait.IdleDatagrams;
      const over = (summary.last < crowdedOut || time - summary.last > idle) && this.isExplained(summary);
      if (over) this.explained[summary.id] = undefined;
      return over;
    });
  }

  private trim({all}: Summary, length: number): void {
    for (const {packet} of all?.splice(length) ?? []) this.tracker.kept.release(packet);
  }

  private isExplained(summary: Summary): boolean {
    return this.explained[summary.id] === stageOf(summary);
  }
}
