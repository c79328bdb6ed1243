import type {ChildProcessWithoutNullStreams} from 'node:child_process';
import {setTimeout as sleep} from 'node:timers/promises';
import {parseAddress} from '../../base/address.ts';
import {LIMITS} from '../../base/problem.ts';
import type {CaptureFilter} from '../../input/manifest.ts';
import {type Ending, ending} from '../child.ts';
import {type Listed, parseListed} from '../state/host.ts';
import type {Stream} from './bpf.ts';
import {drivenScript, filterLines, type ScriptSettings} from './node-script.ts';
import type {Transport} from './transport.ts';
import {unpack} from './unpack.ts';

/** What a node tells before it captures. */
export type Survey = {
  readonly hostName: string;
  readonly streams: readonly Stream[];
  /** The output of `ip -d addr`. */
  readonly addresses: readonly string[];
  readonly namespaces: readonly Listed[];
};

// How long a node may keep hopline waiting at each step, in seconds.
const PATIENCE = {open: 240, survey: 120, start: 60, collect: 900} as const;
const NEWLINE = 10;

/** hopline's side of the talk with node-script.sh on one node. */
export class Session {
  private shell!: ChildProcessWithoutNullStreams;
  private ended!: Promise<Ending>;
  private chunks!: AsyncIterator<Buffer>;
  private unread: Buffer = Buffer.alloc(0);

  constructor(
    readonly transport: Transport,
    private readonly settings: ScriptSettings,
    /** Resolves, to the reason, when the user will wait no longer. */
    private readonly abandoned: Promise<string>,
  ) {}

  async connect(): Promise<Survey> {
    this.shell = await this.within(PATIENCE.open, signal => this.transport.open(signal));
    this.ended = ending(this.shell);
    this.chunks = this.shell.stdout[Symbol.asyncIterator]();
    this.shell.stdin.write(drivenScript(this.settings, this.transport));
    const lines = await this.within(PATIENCE.survey, () => this.readUntil('ready'));
    const told = (word: string): string[] =>
      lines.filter(line => line.startsWith(`${word} `)).map(line => line.slice(word.length + 1));
    return {
      hostName: told('name')[0] ?? '',
      streams: told('stream').flatMap(parseStream),
      addresses: told('address'),
      namespaces: parseListed(told('namespace')),
    };
  }

  /** Resolves once the node's captures are running. */
  async start(filter: CaptureFilter): Promise<void> {
    this.shell.stdin.write(`${filterLines(filter).join('\n')}\n`);
    await this.within(PATIENCE.start, () => this.readUntil('capturing'));
  }

  /** Stops the captures, and writes the node's files into `folder`. */
  async collect(folder: string): Promise<void> {
    this.shell.stdin.write('stop\n');
    await this.within(PATIENCE.collect, async () => {
      await this.readUntil('archive');
      // The node looks at the size only once a second.
      await unpack(this.rest(), folder, 4e6 * this.settings.maxSize + 2 * LIMITS.dumpBytes);
    });
  }

  async close(): Promise<void> {
    if (this.shell) {
      for (const stream of [this.shell.stdin, this.shell.stdout]) stream.destroy();
      const timer = setTimeout(() => {
        this.shell.kill();
        // A ProxyCommand or ControlMaster can hold this open after ssh has gone.
        this.shell.stderr.destroy();
      }, 2000);
      await this.ended;
      clearTimeout(timer);
    }
    await this.transport.close?.();
  }

  /** The script's lines before the one that starts with `word`. Whatever a login prints is skipped. */
  private async readUntil(word: string): Promise<string[]> {
    const lines: string[] = [];
    for (;;) {
      const end = this.unread.indexOf(NEWLINE);
      if (end < 0) {
        const {done, value} = await this.chunks.next();
        if (done) throw new Error((await this.ended).complaint);
        if (this.unread.length > LIMITS.lineLength) throw new Error('the node sent something other than lines of text');
        this.unread = Buffer.concat([this.unread, value]);
        continue;
      }
      const line = /hopline: (.*)/.exec(this.unread.toString('utf8', 0, end))?.[1];
      this.unread = this.unread.subarray(end + 1);
      if (line?.startsWith(word)) return lines;
      if (line) lines.push(line);
    }
  }

  private async *rest(): AsyncGenerator<Buffer> {
    yield this.unread;
    yield* {[Symbol.asyncIterator]: () => this.chunks};
  }

  private async within<T>(seconds: number, work: (signal: AbortSignal) => Promise<T>): Promise<T> {
    const step = new AbortController();
    const late = sleep(seconds * 1000, `no answer in ${seconds} s`, {signal: step.signal});
    try {
      const failure = Promise.race([late, this.abandoned]).then(message => Promise.reject(new Error(message)));
      return await Promise.race([failure, work(step.signal)]);
    } finally {
      step.abort();
    }
  }
}

function parseStream(line: string): Stream[] {
  const [, host = '', clientPort, serverPort] = /^(\S+) (\d{1,5}) \S+ (\d{1,5})$/.exec(line) ?? [];
  const client = parseAddress(host);
  return client ? [{client, clientPort: Number(clientPort), serverPort: Number(serverPort)}] : [];
}
