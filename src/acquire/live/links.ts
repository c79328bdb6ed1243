import {execFile} from 'node:child_process';
import {EventEmitter} from 'node:events';
import {createInterface} from 'node:readline';
import {promisify} from 'node:util';
import {UserError} from '../../base/problem.ts';
import {ending, TOOL_ENVIRONMENT, tethered} from '../child.ts';

export type Link = {readonly index: number; readonly name: string; readonly bridge: boolean};

/** Of interfaces that are gone, whose frames may still be on their way. */
const MOST_NAMES = 4096;

/** A namespace's interfaces as they come and go. Emits `change`. */
export class Links extends EventEmitter {
  /** Those that are up. */
  readonly up = new Map<string, Link>();
  readonly names = new Map<number, string>();
  private readonly monitor;
  private readonly ended;

  /** `enter` goes before a command, to run it in the same namespace. */
  private constructor(readonly enter: readonly string[]) {
    super();
    this.monitor = tethered(...enter, 'ip', '-o', '-d', 'monitor', 'link');
    this.ended = ending(this.monitor);
  }

  /** In the namespace at that path, or else in hopline's own. */
  static async watch(path?: string): Promise<Links> {
    const links = new Links(path ? ['nsenter', `-n${path}`] : []);
    try {
      const options = {env: TOOL_ENVIRONMENT, maxBuffer: 2 ** 28};
      const [program, ...words] = [...links.enter, 'ip', '-o', '-d', 'link'];
      const {stdout} = await promisify(execFile)(program, words, options);
      for (const line of stdout.split('\n')) links.read(line);
    } catch (error) {
      await links.stop();
      throw new UserError(`live needs Linux and the ip command of iproute2: ${(error as Error).message.trim()}`);
    }
    createInterface(links.monitor.stdout).on('line', line => links.read(line));
    return links;
  }

  /** Those that are up, of the ones that the user named, if any. */
  chosen(names: readonly string[] | undefined): Link[] {
    return [...this.up.values()].filter(({name}) => names?.includes(name) ?? true);
  }

  async stop(): Promise<void> {
    this.monitor.stdin.end();
    await this.ended;
  }

  private read(line: string): void {
    const [, deleted, number, name, flags] = /^(Deleted )?(\d+): ([^\s:@]+)\S* <([^>]*)>/.exec(line) ?? [];
    // A bridge reports a port that leaves it as deleted too, without the details that a device's own message has.
    if (name === undefined || !line.includes(' promiscuity ')) return;
    const index = Number(number);
    const earlier = this.names.get(index);
    if (earlier !== undefined && this.up.get(earlier)?.index === index) this.up.delete(earlier);
    this.names.set(index, name);
    if (!deleted && flags.split(',').includes('UP'))
      this.up.set(name, {index, name, bridge: /\\\s+bridge /.test(line)});
    if (this.names.size > this.up.size + MOST_NAMES) {
      for (const [old, itsName] of this.names) if (!this.up.has(itsName) && this.names.delete(old)) break;
    }
    this.emit('change');
  }
}
