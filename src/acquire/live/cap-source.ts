import {type ChildProcessWithoutNullStreams, spawn} from 'node:child_process';
import {fileURLToPath} from 'node:url';
import pcap from 'pcap-parser';
import {UserError} from '../../base/problem.ts';
import {ending} from '../child.ts';
import {INDEX_BYTES, type Notice, type Order} from './cap-messages.ts';
import type {Link} from './links.ts';
import {captureError, preciseNow, type Source, type SourceSetup, type StartSource, type Tap} from './source.ts';

const CHILD = fileURLToPath(new URL('./cap-child.js', import.meta.url));
/** A child that dies this often before it has opened anything will never work. */
const MOST_FALSE_STARTS = 3;

export const startCap: StartSource = async setup => {
  const source = new CapSource(setup);
  await source.started;
  return source;
};

/** One child captures on all interfaces. It aborts whenever one of them disappears, and another takes its place. */
class CapSource implements Source {
  completeUntil = preciseNow();
  readonly started: Promise<void>;
  private begin!: () => void;
  private child!: ChildProcessWithoutNullStreams;
  private ended!: Promise<void>;
  private readonly taps = new Map<number, Tap>();
  /** By ifindex: since when an interface has been waiting for its capture. */
  private readonly waiting = new Map<number, number>();
  private readonly skipped = new Set<number>();
  private falseStarts = 0;
  private stopping = false;

  constructor(private readonly setup: SourceSetup) {
    this.started = new Promise(resolve => {
      this.begin = resolve;
    });
    setup.links.on('change', this.order);
    this.spawn();
  }

  async stop(): Promise<void> {
    this.stopping = true;
    this.setup.links.off('change', this.order);
    this.child.stdin.end();
    await this.ended;
  }

  private spawn(): void {
    // An abort is routine here, and must not leave a core file each time.
    this.child = spawn(
      'sh',
      ['-c', 'ulimit -c 0; exec "$@"', 'sh', ...this.setup.links.enter, process.execPath, CHILD],
      {detached: true},
    );
    pcap
      .parse(this.child.stdout)
      .on('error', this.setup.fail)
      .on('packet', ({header, data}) => {
        const time = header.timestampSeconds * 1e6 + header.timestampMicroseconds;
        const index = data.readUInt32LE(0);
        if (index === 0) this.take(JSON.parse(data.toString('utf8', INDEX_BYTES)), time);
        else this.taps.get(index)?.(time, data.subarray(INDEX_BYTES), header.originalLength - INDEX_BYTES);
      });
    this.ended = ending(this.child).then(({complaint}) => {
      if (this.stopping) return;
      if (++this.falseStarts > MOST_FALSE_STARTS) return this.giveUp(new UserError(`cap does not run: ${complaint}`));
      this.taps.clear();
      for (const {index} of this.wanted()) this.waiting.set(index, this.completeUntil);
      this.spawn();
    });
    this.order();
  }

  private wanted(): Link[] {
    return this.setup.links.chosen(this.setup.interface).filter(link => !this.skipped.has(link.index));
  }

  private readonly order = (): void => {
    const {bpf = '', snapLength} = this.setup;
    const order: Order = {links: this.wanted(), bpf, snapLength};
    const indexes = new Set(order.links.map(link => link.index));
    for (const known of [this.taps, this.waiting]) {
      for (const index of known.keys()) if (!indexes.has(index)) known.delete(index);
    }
    for (const index of indexes)
      if (!this.taps.has(index) && !this.waiting.has(index)) this.waiting.set(index, preciseNow());
    this.child.stdin.write(`${JSON.stringify(order)}\n`);
  };

  private take(notice: Notice, time: number): void {
    const {links, tap, missed, warn} = this.setup;
    if (notice.kind === 'heartbeat') {
      this.falseStarts = 0;
      this.completeUntil = Math.min(time, ...this.waiting.values());
      if (this.waiting.size === 0) this.begin();
      return;
    }
    const {index} = notice;
    const name = links.names.get(index) ?? `if${index}`;
    missed(name, time, notice.kind === 'dropped' ? notice.count : 0);
    if (notice.kind === 'dropped') return;
    this.waiting.delete(index);
    if (notice.kind === 'opened') this.taps.set(index, tap(name, notice.linkType));
    else if (links.up.get(name)?.bridge && /promiscuous|ifindex|syntax error/.test(notice.message)) {
      this.skipped.add(index);
      warn(
        `the bridge ${name} is left out: with this libpcap, cap would make it promiscuous, which changes how it forwards`,
      );
    } else if (!/No such device|not up|went down/.test(notice.message)) this.giveUp(captureError(notice.message));
  }

  private giveUp(error: Error): void {
    this.setup.fail(error);
    this.begin();
  }
}
