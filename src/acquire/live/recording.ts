import {join} from 'node:path';
import {setTimeout as sleep} from 'node:timers/promises';
import {UserError} from '../../base/problem.ts';
import {Points} from '../../capture/points.ts';
import {Correlator} from '../../correlate/correlator.ts';
import {tunnelPortsOf} from '../../input/gather.ts';
import {AddressBook} from '../../packet/address-book.ts';
import {startCap} from './cap-source.ts';
import {Intake} from './intake.ts';
import type {Links} from './links.ts';
import type {Reading} from './node-watch.ts';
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
  private readonly node: string;
  private source?: Source;
  private failure?: Error;

  constructor(
    private readonly settings: LiveSettings,
    private readonly links: Links,
    {node, cluster}: Reading,
  ) {
    const {bpf, capture, store, warn} = settings;
    this.node = node;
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
    this.saver = store && new Saver(store, node, settings, links);
  }

  async start(): Promise<void> {
    const {links, settings} = this;
    const absent = settings.interface?.find(name => !links.up.has(name));
    if (absent) throw new UserError(`no interface ${absent} is up; these are: ${[...links.up.keys()].join(', ')}`);
    this.source = await SOURCES[settings.capture]({
      ...settings,
      links,
      tap: (name, linkType) => this.taps.get(name) ?? this.newTap(name, linkType),
      missed: (name, to, dropped) => {
        this.blindUntil = Math.max(this.blindUntil, to);
        this.dropped += dropped;
        this.saver?.dropped(name, dropped);
      },
      fail: error => {
        this.failure ??= error;
      },
    });
    if (this.failure) throw this.failure;
  }

  /** Correlates what has come. Returns the time before which all packets are settled. */
  advance(): number {
    if (this.failure) throw this.failure;
    const until = this.source?.completeUntil ?? 0;
    this.intake.feed(until);
    this.correlator.advance(until - PASSAGE);
    return until - PASSAGE;
  }

  /** Waits briefly for the frames that are on their way, and settles everything. */
  async stop(): Promise<void> {
    const {source} = this;
    if (!source) return;
    const asked = now();
    while (!this.failure && source.completeUntil < asked && now() - asked < MOST_DRAIN_MS * 1000) await sleep(20);
    if (source.completeUntil < asked) this.blindUntil = asked;
    await source.stop();
    this.source = undefined;
    this.intake.feed(Number.POSITIVE_INFINITY);
    this.correlator.advance(Number.POSITIVE_INFINITY);
  }

  private newTap(name: string, linkType: number): Tap {
    const {node, links, settings} = this;
    const where = {node, host: node, interface: name, interfaceAt: (index: number) => links.names.get(index)};
    const take = this.intake.tap(join(settings.store?.path ?? '', node, `${name}.pcap`), linkType, where);
    const save = this.saver?.tap(name, linkType);
    const tap: Tap = (time, bytes, wireLength) => {
      take(time, bytes, wireLength);
      save?.(time, bytes, wireLength);
    };
    this.taps.set(name, tap);
    return tap;
  }
}
