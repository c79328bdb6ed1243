import {closeSync, openSync, rmSync} from 'node:fs';
import {join} from 'node:path';
import {OWNER_ONLY, writeError} from '../../base/draft.ts';
import type {Failure, ManifestCapture} from '../../input/manifest.ts';
import {OBJECTS_FILE} from '../collect/kube-objects.ts';
import type {Store} from '../collect/store.ts';
import type {Links} from './links.ts';
import type {Reading} from './node-watch.ts';
import {PcapWriter, RECORD_HEADER} from './pcap-writer.ts';
import type {LiveSettings, Tap} from './source.ts';

type Saved = {readonly writer: PcapWriter; readonly file: number; readonly started: string; dropped: number};

const timestamp = (): string => new Date().toISOString().replace(/\.\d+/, '');

/** Writes what `live` captures and reads as a collection. When the disk is full, the saving ends and `live` goes on. */
export class Saver {
  private readonly captures = new Map<string, Saved>();
  private stateFiles: string[] = [];
  private failures: readonly Failure[] = [];
  private bytes = 0;
  /** Set once no more frames are saved. */
  private end?: {readonly at: string; readonly why?: string};
  private error?: Error;
  private finished?: Promise<void>;

  constructor(
    private readonly store: Store,
    private readonly node: string,
    private readonly settings: LiveSettings,
    private readonly links: Links,
  ) {}

  tap(name: string, linkType: number): Tap | undefined {
    const {node, settings} = this;
    if (this.end) return undefined;
    const file = this.attempt(() => openSync(join(this.store.folderOf(node), `${name}.pcap`), 'wx', OWNER_ONLY.file));
    if (file === undefined) return undefined;
    const writer = new PcapWriter(file, linkType, settings.snapLength);
    this.captures.set(name, {writer, file, started: timestamp(), dropped: 0});
    return (time, bytes, wireLength) => {
      if (this.end) return;
      try {
        writer.add(time, bytes, bytes.length, wireLength);
      } catch (error) {
        return this.fail(error);
      }
      this.bytes += RECORD_HEADER + bytes.length;
      if (this.bytes < settings.maxSize * 1e6) return;
      this.stop('it reached the size limit');
      this.settings.warn(`${this.store.path} has reached --max-size; later frames are explained but not saved`);
    };
  }

  dropped(name: string, count: number): void {
    const saved = this.captures.get(name);
    if (saved && !this.end) saved.dropped += count;
  }

  /** `why` is for an end that the user did not ask for. */
  stop(why?: string): void {
    this.end ??= {at: timestamp(), why};
  }

  /** Replaces the earlier state, unless the frames that are saved all came before this one. */
  state({dumps, failures, objectsText}: Reading): void {
    if (this.end && this.stateFiles.length > 0) return;
    const {node} = this;
    this.attempt(() => {
      const folder = this.store.folderOf(node);
      for (const [file, text] of dumps) this.store.write(join(node, file), text);
      for (const file of this.stateFiles) if (!dumps.has(file)) rmSync(join(folder, file), {force: true});
      this.stateFiles = [...dumps.keys()];
      this.failures = failures.map(failure => ({...failure, node}));
      if (objectsText) this.store.write(OBJECTS_FILE, objectsText);
    });
  }

  /** Leaves a collection that can be opened, should hopline be killed. */
  flush(): void {
    if (this.finished) return;
    const {node} = this;
    const {snapLength, bpf, capture} = this.settings;
    for (const {writer} of this.captures.values()) this.attempt(() => writer.flush());
    const captures = [...this.captures].map(
      ([name, {started, dropped}]): ManifestCapture => ({
        file: `${node}/${name}.pcap`,
        node,
        interface: name,
        started,
        ended: this.end?.at ?? timestamp(),
        snapLength,
        filter: bpf ? {expression: bpf, keeps: 'unknown'} : undefined,
        approximateTimes: capture === 'cap' || undefined,
        droppedByKernel: dropped,
        endedEarly: this.end?.why,
        interfaceNames: name === 'any' ? Object.fromEntries(this.links.names) : undefined,
      }),
    );
    this.attempt(() => this.store.writeManifest({captures, failures: this.failures}));
  }

  /** May be called again. Rejects if anything could not be written. */
  finish(): Promise<void> {
    this.flush();
    this.stop();
    this.finished ??= this.pack();
    return this.finished;
  }

  private async pack(): Promise<void> {
    for (const {file} of this.captures.values()) closeSync(file);
    await this.store.finish();
    if (this.error) throw this.error;
  }

  private attempt<T>(write: () => T): T | undefined {
    try {
      return write();
    } catch (error) {
      this.fail(error);
      return undefined;
    }
  }

  private fail(error: unknown): void {
    this.error ??= writeError(this.store.path, error);
    this.stop(this.error.message);
    this.settings.warn(`${this.error.message}; later frames are explained but not saved`);
  }
}
