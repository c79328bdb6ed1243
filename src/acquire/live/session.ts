import {setImmediate, setTimeout as sleep} from 'node:timers/promises';
import {UserError} from '../../base/problem.ts';
import type {Summary} from '../../correlate/connections/summary.ts';
import type {Report} from '../../view/report.ts';
import {isCaptured} from '../state/host.ts';
import {Links} from './links.ts';
import {NodeWatch, type Reading, type Watched} from './node-watch.ts';
import {Recording} from './recording.ts';
import {Schedule} from './schedule.ts';
import {Shelf} from './shelf.ts';
import {type LiveSettings, now} from './source.ts';
import type {Tables} from './tables.ts';

const TICK_MS = 250;
/** Connections that are explained before frames are read again. */
const BATCH = 1024;
const DOUBTFUL = 'fault or finding rules-disagree';

export type LiveListener = {
  started(session: LiveSession): void;
  /** Connections that are new, or whose outcome has changed. The report stays valid. */
  told(report: Report, reading: Reading): void;
  tick(session: LiveSession): void;
};

/** One run of `hopline live`. */
export class LiveSession {
  readonly recording: Recording;
  /** The recording's, except while the last of earlier ones is told. */
  private tables: Tables;
  private schedule: Schedule;
  /** For connections that the capture saw whole, and for those that it may not have. */
  private shelves: [Shelf?, Shelf?] = [];
  /** The story that each connection was last told with. */
  private readonly stories = new WeakMap<Summary, string>();
  /** Waiting for a newer reading of the state. */
  private held = new Set<Summary>();
  private rereading?: Promise<void>;

  static async run(settings: LiveSettings, listener: LiveListener, signal: AbortSignal): Promise<void> {
    const links = await Links.watch();
    const watched: Watched[] = [];
    try {
      const watch = new NodeWatch(settings);
      const reading = await watch.read();
      for (const space of reading.spaces) {
        const {namespace} = space;
        if (!namespace) watched.push({space, links});
        else if (isCaptured(namespace, settings)) watched.push({space, links: await Links.watch(namespace.path)});
      }
      await new LiveSession(settings, listener, watch, reading, watched).run(signal);
    } finally {
      await Promise.all([links, ...watched.slice(1).map(each => each.links)].map(each => each.stop()));
    }
  }

  private constructor(
    private readonly settings: LiveSettings,
    private readonly listener: LiveListener,
    private readonly watch: NodeWatch,
    public reading: Reading,
    watched: readonly Watched[],
  ) {
    this.recording = new Recording(settings, watched, reading);
    this.tables = this.recording.tables;
    this.schedule = new Schedule(this.tables.correlator.tracker);
  }

  /** A report on no connection. */
  emptyReport(): Report {
    return this.shelf(false).add([], now());
  }

  private async run(signal: AbortSignal): Promise<void> {
    const {recording} = this;
    this.emptyReport().filtered(this.settings.filter);
    try {
      await recording.start();
      this.take(this.reading);
      this.listener.started(this);
      while (!signal.aborted) {
        await sleep(TICK_MS);
        const time = recording.advance();
        await this.tell(this.schedule.due(time), time);
        this.schedule.sweep(time);
        if (recording.renew(this.reading)) await this.turnOver();
        if (this.held.size > 0 && this.watch.isRested) this.rereading = this.reread();
        recording.saver?.flush();
        this.listener.tick(this);
      }
    } catch (error) {
      recording.saver?.stop((error as Error).message);
      throw error;
    } finally {
      await recording.stop();
    }
    await this.tellAll(recording.saver !== undefined);
  }

  /** Of tables that get no more frames. */
  private async tellAll(alwaysRereads: boolean): Promise<void> {
    const end = now();
    await this.rereading;
    await this.tell(this.schedule.due(Number.POSITIVE_INFINITY), end);
    if (this.held.size > 0 || alwaysRereads) await this.reread();
    await this.tell(this.schedule.due(Number.POSITIVE_INFINITY), end);
  }

  private async turnOver(): Promise<void> {
    await this.tellAll(false);
    this.tables = this.recording.tables;
    this.schedule = new Schedule(this.tables.correlator.tracker);
    this.shelves = [];
  }

  private async reread(): Promise<void> {
    this.take(await this.watch.read());
  }

  private take(reading: Reading): void {
    this.reading = reading;
    this.held = new Set();
    this.recording.saver?.state(reading);
  }

  private async tell(due: readonly Summary[], time: number): Promise<void> {
    const ready = due.filter(summary => !this.held.has(summary));
    for (let from = 0; from < ready.length; from += BATCH) {
      const batch = ready.slice(from, from + BATCH);
      for (const blind of [true, false]) {
        const alike = batch.filter(summary => summary.start < this.recording.blindUntil === blind);
        if (alike.length > 0) this.explain(alike, this.shelf(blind), time);
      }
      await setImmediate();
    }
  }

  private explain(originals: readonly Summary[], shelf: Shelf, time: number): void {
    const whole = shelf.add(originals, time);
    const report = this.selected(whole);
    // Only rules that were read before a connection began may have changed since.
    const begunSince = report?.ids.filter(id => shelf.reading.at < whole.traffic.summaries[id].start) ?? [];
    const doubtful = new Set(whole.only(begunSince).filtered(DOUBTFUL).ids);
    const keys = new Map(report?.stories.flatMap(({key, members}) => members.map(id => [id, key] as const)));
    const news = whole.ids.filter((id, index) => {
      const original = originals[index];
      if (doubtful.has(id)) {
        this.held.add(original);
        return false;
      }
      this.schedule.done(original);
      const key = keys.get(id);
      if (key === undefined || key === this.stories.get(original)) return false;
      this.stories.set(original, key);
      return true;
    });
    if (news.length > 0) this.listener.told(whole.only(news), shelf.reading);
  }

  /** Undefined while the filter names a pod or Service that the cluster no longer has. */
  private selected(report: Report): Report | undefined {
    try {
      return this.settings.filter ? report.filtered(this.settings.filter) : report;
    } catch (error) {
      if (!(error instanceof UserError)) throw error;
      this.settings.warn(error.message);
      return undefined;
    }
  }

  private shelf(blind: boolean): Shelf {
    let shelf = this.shelves[Number(blind)];
    if (!shelf?.suits(this.reading)) shelf = new Shelf(this.tables, this.reading, blind);
    this.shelves[Number(blind)] = shelf;
    return shelf;
  }
}
