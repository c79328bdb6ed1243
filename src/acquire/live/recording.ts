import {join} from 'node:path';
import {setTimeout as sleep} from 'node:timers/promises';
import {UserError} from '../../base/problem.ts';
import {Points} from '../../capture/points.ts';
import {Correlator} from '../../correlate/correlator.ts';
import {tunnelPortsOf} from '../../input/gather.ts';
import {AddressBook} from '../../packet/address-book.ts';
import {startCap} from './cap-source.ts';
import {Intake} from './intake.ts';
import type {Reading, Watched} from './node-watch.ts';
import {Saver} from './saver.ts';
import {type LiveSettings, now, type Source, type Tap} from './source.ts';
import {startTcpdump} from './tcpdump-source.ts';

const SOURCES = {tcpdump: startTcpdump, cap: startCap} as const;

const WINDOW_ROWS = 2 ** 17;
/** Microseconds that a packet may spend on the node, as when it waits for ARP. */
const PASSAGE = 300_000;
const MOST_DRAIN_MS = 1000;

/** The running capture, from the kernel to the correlator. */
export class Recording {
  readonly correlator: Correlator;
  readonly intake: Intake;
  readonly saver?: Saver;
  dropped = 0;
  /** The end of the latest time in which frames may have been missed. */
  blindUntil = 0;
  private readonly taps = new Map<string, Tap>();
  private sources: Source[] = [];
  private failure?: Error;

  constructor(
    private readonly settings: LiveSettings,
    /** The host's first namespace comes first. */
    private readonly watched: readonly Watched[],
    {cluster}: Reading,
  ) {
    const {bpf, capture, store, warn} = settings;
    const points = new Points({
      addresses: new AddressBook(),
      tunnelPorts: tunnelPortsOf(cluster),
      resolveHost: () => undefined,
      chunkBytes: 0,
      report: ({message}) => warn(message),
    });
    const options = {capacity: WINDOW_ROWS, loose: false, severalClocks: false, keepsAll: () => settings.interactive};
    this.correlator = new Correlator(points, options);
    this.intake = new Intake(this.correlator, {filter: bpf, approximateTimes: capture === 'cap' || undefined});
    this.saver = store && new Saver(store, settings);
  }

  private get completeUntil(): number {
    return Math.min(...this.sources.map(source => source.completeUntil));
  }

  async start(): Promise<void> {
    const [{links}] = this.watched;
    const absent = this.settings.interface?.find(name => !links.up.has(name));
    if (absent) throw new UserError(`no interface ${absent} is up; these are: ${[...links.up.keys()].join(', ')}`);
    for (const watched of this.watched) {
      this.sources.push(await this.startIn(watched));
      if (this.failure) throw this.failure;
    }
  }

  private startIn(watched: Watched): Promise<Source> {
    const {settings} = this;
    const {space, links} = watched;
    const fileOf = (name: string): string => `${space.entry.folder}/${name}.pcap`;
    return SOURCES[settings.capture]({
      ...settings,
      interface: space.namespace ? undefined : settings.interface,
      links,
      tap: (name, linkType) => this.taps.get(fileOf(name)) ?? this.newTap(watched, fileOf(name), name, linkType),
      missed: (name, to, dropped) => {
        this.blindUntil = Math.max(this.blindUntil, to);
        this.dropped += dropped;
        this.saver?.dropped(fileOf(name), dropped);
      },
      fail: error => {
        this.failure ??= error;
      },
    });
  }

  /** Correlates what has come. Returns the time before which all packets are settled. */
  advance(): number {
    if (this.failure) throw this.failure;
    const until = this.completeUntil;
    this.intake.feed(until);
    this.correlator.advance(until - PASSAGE);
    return until - PASSAGE;
  }

  /** Waits briefly for the frames that are on their way, and settles everything. */
  async stop(): Promise<void> {
    if (this.sources.length === 0) return;
    const asked = now();
    while (!this.failure && this.completeUntil < asked && now() - asked < MOST_DRAIN_MS * 1000) await sleep(20);
    if (this.completeUntil < asked) this.blindUntil = asked;
    await Promise.all(this.sources.map(source => source.stop()));
    this.sources = [];
    this.intake.feed(Number.POSITIVE_INFINITY);
    this.correlator.advance(Number.POSITIVE_INFINITY);
  }

  private newTap(watched: Watched, file: string, name: string, linkType: number): Tap {
    const {space, links} = watched;
    const interfaceAt = (index: number) => links.names.get(index);
    const where = {node: space.node, host: space.entry.host, interface: name, interfaceAt};
    const take = this.intake.tap(join(this.settings.store?.path ?? '', file), linkType, where);
    const save = this.saver?.tap(watched, file, name, linkType);
    const tap: Tap = (time, bytes, wireLength) => {
      take(time, bytes, wireLength);
      save?.(time, bytes, wireLength);
    };
    this.taps.set(file, tap);
    return tap;
  }
}
