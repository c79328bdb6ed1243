import {join} from 'node:path';
import {setTimeout as sleep} from 'node:timers/promises';
import {memo} from '../../base/maps.ts';
import {UserError} from '../../base/problem.ts';
import {startCap} from './cap-source.ts';
import {FrameRing} from './frame-ring.ts';
import type {Reading, Watched} from './node-watch.ts';
import {Saver} from './saver.ts';
import {type LiveSettings, now, type Source, type Tap} from './source.ts';
import {Tables} from './tables.ts';
import {startTcpdump} from './tcpdump-source.ts';

const SOURCES = {tcpdump: startTcpdump, cap: startCap} as const;

const RING_BYTES = 2 ** 26;
/** Microseconds that a packet may spend on the node, as when it waits for ARP. */
const PASSAGE = 300_000;
/** For a capture that has fallen behind. */
const MOST_DRAIN_MS = 10_000;

/** The running capture, from the kernel to the correlator. */
export class Recording {
  tables: Tables;
  readonly saver?: Saver;
  frames = 0;
  dropped = 0;
  /** The end of the latest time in which frames may have been missed. */
  blindUntil = 0;
  private readonly ring = new FrameRing(RING_BYTES);
  private readonly taps = new Map<string, Tap>();
  private sources: Source[] = [];
  private failure?: Error;

  constructor(
    private readonly settings: LiveSettings,
    /** The host's first namespace comes first. */
    private readonly watched: readonly Watched[],
    {cluster}: Reading,
  ) {
    this.tables = new Tables(settings, cluster, this.ring);
    this.saver = settings.store && new Saver(settings.store, settings);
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
    this.tables.intake.feed(until);
    this.tables.correlator.advance(until - PASSAGE);
    return until - PASSAGE;
  }

  /** If the tables are full, settles them and gives later frames to new ones. */
  renew({cluster}: Reading): boolean {
    const excess = this.tables.excess(this.watched.reduce((sum, {links}) => sum + links.up.size, 0));
    if (!excess) return false;
    this.settings.warn(
      `after so many ${excess}, live starts afresh now and then; open connections are then shown again`,
    );
    this.tables.drain();
    this.tables = new Tables(this.settings, cluster, this.ring);
    // A packet that is on its way has been cut in two.
    this.blindUntil = now();
    if (!this.saver) this.taps.clear();
    return true;
  }

  /** Waits for the frames that are on their way, and settles everything. */
  async stop(): Promise<void> {
    if (this.sources.length === 0) return;
    const asked = now();
    while (!this.failure && this.completeUntil < asked && now() - asked < MOST_DRAIN_MS * 1000) await sleep(20);
    if (this.completeUntil < asked) this.blindUntil = asked;
    await Promise.all(this.sources.map(source => source.stop()));
    this.sources = [];
    this.tables.drain();
  }

  private newTap(watched: Watched, file: string, name: string, linkType: number): Tap {
    const {space, links} = watched;
    const interfaceAt = (index: number) => links.names.get(index);
    const where = {node: space.node, host: space.entry.host, interface: name, interfaceAt};
    const inlet = memo(({intake}: Tables) => intake.tap(join(this.settings.store?.path ?? '', file), linkType, where));
    inlet(this.tables);
    let number = 0;
    const save = this.saver?.tap(watched, file, name, linkType);
    const tap: Tap = (time, bytes, wireLength) => {
      this.frames++;
      inlet(this.tables)(++number, time, bytes, wireLength);
      save?.(time, bytes, wireLength);
    };
    this.taps.set(file, tap);
    return tap;
  }
}
