import {createInterface} from 'node:readline';
import pcap from 'pcap-parser';
import {ending, TCPDUMP_ROUTINE, tethered} from '../child.ts';
import {HEARTBEAT_MS, now, type SourceSetup, type Tap} from './source.ts';

const BUFFER_KIB = {wholeHost: 65536, part: 4096} as const;
/** Frames of different processors reach the capture this far out of order, at most. */
const DISORDER = 10_000;

/** One tcpdump. SIGUSR1 makes it print its counts, which tell both what it dropped and that it is idle rather than stuck. */
export class TcpdumpProcess {
  completeUntil = now();
  /** Resolves when it captures, or has ended. */
  readonly listening: Promise<void>;
  /** Resolves to its last words. */
  readonly ended: Promise<string>;
  private readonly child;
  private tap?: Tap;
  private frames = 0;
  private lastFrameAt = 0;
  private askedAt?: number;
  private counted = {at: now(), captured: -1, dropped: 0};

  constructor(
    private readonly name: string,
    private readonly setup: SourceSetup,
  ) {
    const {bpf = '', snapLength, tap, fail} = setup;
    const buffer = name === 'any' && setup.links.enter.length === 0 ? BUFFER_KIB.wholeHost : BUFFER_KIB.part;
    this.child = tethered(
      ...setup.links.enter,
      ...['tcpdump', '-n', '-p', '-i', name, '-s', String(snapLength), '--immediate-mode', '-U', '-w', '-'],
      ...(name === 'any' ? ['-y', 'LINUX_SLL2'] : []),
      ...['-B', String(buffer), '--', bpf],
    );
    pcap
      .parse(this.child.stdout)
      .on('error', fail)
      .on('globalHeader', ({linkLayerType}) => {
        this.tap = tap(name, linkLayerType);
      })
      .on('packet', ({header, data}) => {
        this.frames++;
        this.lastFrameAt = header.timestampSeconds * 1e6 + header.timestampMicroseconds;
        this.tap?.(this.lastFrameAt, data, header.originalLength);
      });
    let heartbeat: NodeJS.Timeout | undefined;
    this.ended = ending(this.child, new RegExp(TCPDUMP_ROUTINE)).then(({complaint}) => {
      clearInterval(heartbeat);
      return complaint;
    });
    this.listening = new Promise(resolve => {
      void this.ended.then(() => resolve());
      createInterface(this.child.stderr).on('line', line => {
        if (!line.includes('listening on')) return this.readCounts(line);
        heartbeat = setInterval(() => this.ask(), HEARTBEAT_MS);
        resolve();
      });
    });
  }

  stop(): void {
    this.child.stdin.end();
  }

  private ask(): void {
    if (this.askedAt !== undefined) return;
    this.askedAt = now();
    this.child.kill('SIGUSR1');
  }

  private readCounts(line: string): void {
    const droppedText = /(\d+) packets? dropped by kernel/.exec(line)?.[1];
    if (droppedText === undefined) return;
    const earlier = this.counted;
    const captured = Number(/(\d+) packets? captured/.exec(line)?.[1]);
    this.counted = {at: this.askedAt ?? now(), captured, dropped: Number(droppedText)};
    this.askedAt = undefined;
    // The counter is 32 bits wide.
    const dropped = (this.counted.dropped - earlier.dropped) >>> 0;
    if (dropped > 0) this.setup.missed(this.name, now(), dropped);
    const idle = captured === earlier.captured && captured === this.frames % 2 ** 32;
    const reached = idle ? earlier.at : Math.min(this.lastFrameAt, this.counted.at);
    this.completeUntil = Math.max(this.completeUntil, reached - DISORDER);
  }
}
