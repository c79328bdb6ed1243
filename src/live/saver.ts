import {closeSync, openSync, rmSync} from 'node:fs';
import {join} from 'node:path';
import {OWNER_ONLY, type Store} from '../collect/store.ts';
import type {CaptureFilter, Failure, ManifestCapture} from '../input/manifest.ts';
import type {Links} from './links.ts';
import {PcapWriter, RECORD_HEADER} from './pcap-writer.ts';
import type {Tap} from './source.ts';

type Saved = {readonly writer: PcapWriter; readonly file: number; readonly started: string; dropped: number};

export type SaveSettings = {
  readonly node: string;
  readonly snapLength: number;
  readonly mostBytes: number;
  readonly filter?: CaptureFilter;
  readonly approximateTimes?: boolean;
};

const timestamp = (): string => new Date().toISOString().replace(/\.\d+/, '');

/** Writes what `live` captures and reads as a collection. */
export class Saver {
  private readonly captures = new Map<string, Saved>();
  private stateFiles: string[] = [];
  private failures: readonly Failure[] = [];
  private bytes = 0;
  private fullAt?: string;

  constructor(
    private readonly store: Store,
    private readonly settings: SaveSettings,
    private readonly links: Links,
    private readonly warn: (message: string) => void,
  ) {}

  tap(name: string, linkType: number): Tap {
    const {node, snapLength, mostBytes} = this.settings;
    if (this.fullAt) return {add: () => {}};
    const file = openSync(join(this.store.folderOf(node), `${name}.pcap`), 'wx', OWNER_ONLY.file);
    const writer = new PcapWriter(file, linkType, snapLength);
    this.captures.set(name, {writer, file, started: timestamp(), dropped: 0});
    return {
      add: (time, bytes, wireLength) => {
        if (this.fullAt) return;
        writer.add(time, bytes, bytes.length, wireLength);
        this.bytes += RECORD_HEADER + bytes.length;
        if (this.bytes < mostBytes) return;
        this.fullAt = timestamp();
        this.warn(`${this.store.path} has reached --max-size; later frames are explained but not saved`);
      },
    };
  }

  dropped(name: string, count: number): void {
    const saved = this.captures.get(name);
    if (saved && !this.fullAt) saved.dropped += count;
  }

  /** Replaces the earlier state, unless the frames that are saved all came before this one. */
  state(dumps: ReadonlyMap<string, string>, failures: readonly Failure[]): void {
    if (this.fullAt && this.stateFiles.length > 0) return;
    const folder = this.store.folderOf(this.settings.node);
    for (const file of this.stateFiles) rmSync(join(folder, file), {force: true});
    for (const [file, text] of dumps) this.store.write(join(this.settings.node, file), text);
    this.stateFiles = [...dumps.keys()];
    this.failures = failures;
  }

  /** Leaves a collection that can be opened, should hopline be killed. */
  flush(): void {
    const {node, snapLength, filter, approximateTimes} = this.settings;
    const captures = [...this.captures].map(([name, {writer, started, dropped}]): ManifestCapture => {
      writer.flush();
      return {
        file: `${node}/${name}.pcap`,
        node,
        interface: name,
        started,
        ended: this.fullAt ?? timestamp(),
        snapLength,
        filter,
        approximateTimes,
        droppedByKernel: dropped,
        endedEarly: this.fullAt && 'it reached the size limit',
        interfaceNames: name === 'any' ? Object.fromEntries(this.links.names) : undefined,
      };
    });
    this.store.writeManifest({captures, failures: this.failures});
  }

  async finish(): Promise<void> {
    this.flush();
    for (const {file} of this.captures.values()) closeSync(file);
    await this.store.finish();
  }
}
