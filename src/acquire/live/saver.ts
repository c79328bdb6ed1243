import {closeSync, openSync, readdirSync, rmdirSync, rmSync} from 'node:fs';
import {basename, dirname, join} from 'node:path';
import {OWNER_ONLY, writeError} from '../../base/draft.ts';
import type {ManifestCapture} from '../../input/manifest.ts';
import {OBJECTS_FILE} from '../collect/kube-objects.ts';
import type {Store} from '../collect/store.ts';
import {entriesOf, failuresOf, type Reading, type Space, type Watched} from './node-watch.ts';
import {PcapWriter, RECORD_HEADER} from './pcap-writer.ts';
import type {LiveSettings, Tap} from './source.ts';

type Saved = Watched & {
  readonly name: string;
  readonly writer: PcapWriter;
  readonly file: number;
  readonly started: string;
  dropped: number;
};

const timestamp = (): string => new Date().toISOString().replace(/\.\d+/, '');

/** Writes what `live` captures and reads as a collection. When the disk is full, the saving ends and `live` goes on. */
export class Saver {
  /** By file, from the collection's folder. */
  private readonly captures = new Map<string, Saved>();
  private stateFiles: string[] = [];
  private spaces: readonly Space[] = [];
  private bytes = 0;
  /** Set once no more frames are saved. */
  private end?: {readonly at: string; readonly why?: string};
  private error?: Error;
  private finished?: Promise<void>;

  constructor(
    private readonly store: Store,
    private readonly settings: LiveSettings,
  ) {}

  tap(watched: Watched, path: string, name: string, linkType: number): Tap | undefined {
    const {settings} = this;
    if (this.end) return undefined;
    const file = this.attempt(() =>
      openSync(join(this.store.folderOf(dirname(path)), basename(path)), 'wx', OWNER_ONLY.file),
    );
    if (file === undefined) return undefined;
    const writer = new PcapWriter(file, linkType, settings.snapLength);
    this.captures.set(path, {...watched, name, writer, file, started: timestamp(), dropped: 0});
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

  dropped(path: string, count: number): void {
    const saved = this.captures.get(path);
    if (saved && !this.end) saved.dropped += count;
  }

  /** `why` is for an end that the user did not ask for. */
  stop(why?: string): void {
    this.end ??= {at: timestamp(), why};
  }

  /** Replaces the earlier state, unless the frames that are saved all came before this one. */
  state({spaces, objectsText}: Reading): void {
    if (this.end && this.stateFiles.length > 0) return;
    const files = new Map(
      spaces.flatMap(({entry, dumps}) => [...dumps].map(([name, text]) => [join(entry.folder, name), text] as const)),
    );
    this.attempt(() => {
      for (const {entry} of spaces) this.store.folderOf(entry.folder);
      for (const [file, text] of files) this.store.write(file, text);
      for (const file of this.stateFiles) if (!files.has(file)) rmSync(join(this.store.folder, file), {force: true});
      for (const {entry} of this.spaces) {
        const folder = join(this.store.folder, entry.folder);
        if (readdirSync(folder).length === 0) rmdirSync(folder);
      }
      this.stateFiles = [...files.keys()];
      this.spaces = spaces;
      if (objectsText) this.store.write(OBJECTS_FILE, objectsText);
    });
  }

  /** Leaves a collection that can be opened, should hopline be killed. */
  flush(): void {
    if (this.finished) return;
    const {snapLength, bpf, capture} = this.settings;
    for (const {writer} of this.captures.values()) this.attempt(() => writer.flush());
    const captures = [...this.captures].map(
      ([file, {space, links, name, started, dropped}]): ManifestCapture => ({
        file,
        node: space.entry.node,
        interface: name,
        started,
        ended: this.end?.at ?? timestamp(),
        snapLength,
        filter: bpf ? {expression: bpf, keeps: 'unknown'} : undefined,
        approximateTimes: capture === 'cap' || undefined,
        droppedByKernel: dropped,
        endedEarly: this.end?.why,
        interfaceNames: name === 'any' ? Object.fromEntries(links.names) : undefined,
      }),
    );
    const entries = entriesOf([...[...this.captures.values()].map(({space}) => space), ...this.spaces]);
    const namespaces = [...new Map(entries.map(entry => [entry.node, entry])).values()];
    this.attempt(() => this.store.writeManifest({captures, namespaces, failures: failuresOf(this.spaces)}));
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
