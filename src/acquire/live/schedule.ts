import {mix} from '../../base/mix.ts';
import {Proto} from '../../base/protocols.ts';
import type {Summary} from '../../correlate/connections/summary.ts';
import type {Tracker} from '../../correlate/connections/tracker.ts';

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
  BetweenSweeps = 1_000_000,
}

/** Past this many, the connections that have been quiet longest are forgotten. */
const MOST_CONNECTIONS = 50_000;
/** Of a connection's first packets, for the UI. */
const MOST_PACKETS = 32;

/** Grows by one each time that the count doubles. */
const magnitude = (count: number): number => 32 - Math.clz32(count);

/** Changes when something happens that could change the connection's outcome or findings. */
function stageOf({client, server, reset, errors, proceeded, closed, start, last}: Summary): number {
  const stuck = Math.max(client.repeats?.stuckCount ?? 0, server.repeats?.stuckCount ?? 0);
  const resent = (client.delivery?.resent ?? 0) + (server.delivery?.resent ?? 0);
  const facts = [server.packets > 0, proceeded, reset !== null, closed, stuck >= 2, stuck >= 4];
  const counts = [errors?.length ?? 0, magnitude(resent), Math.floor((last - start) / Wait.BetweenLooks)];
  return [...facts.map(Number), ...counts].reduce(mix, 1);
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
      return summary.closed || time - summary.start >= (answered ? Wait.Answered : Wait.Unanswered);
    });
    return due.sort((a, b) => a.start - b.start);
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
