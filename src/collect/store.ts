import {existsSync, mkdirSync, mkdtempSync, rmSync, writeFileSync} from 'node:fs';
import {basename, dirname, join} from 'node:path';
import {UserError} from '../base/problem.ts';
import {MANIFEST_FILE, MANIFEST_HEAD, type Manifest} from '../input/manifest.ts';

export const OWNER_ONLY = {file: 0o600, folder: 0o700} as const;

const ARCHIVE = /\.(tar\.gz|tgz)$/;

/** A collection being written: a new folder, or a new .tar.gz by way of one. */
export class Store {
  readonly folder: string;
  private readonly started = new Date().toISOString();

  constructor(readonly path: string) {
    if (existsSync(path)) throw new UserError(`${path} exists already; name a new one`);
    mkdirSync(dirname(path), {recursive: true});
    this.folder = ARCHIVE.test(path) ? join(mkdtempSync(`${path}.`), basename(path).replace(ARCHIVE, '')) : path;
    mkdirSync(this.folder, OWNER_ONLY.folder);
  }

  /** Makes the node's folder if need be. */
  folderOf(node: string): string {
    const folder = join(this.folder, node);
    mkdirSync(folder, {recursive: true, mode: OWNER_ONLY.folder});
    return folder;
  }

  write(file: string, text: string): void {
    writeFileSync(join(this.folder, file), text, {mode: OWNER_ONLY.file});
  }

  writeManifest(contents: Pick<Manifest, 'captures' | 'failures'>): void {
    const manifest: Manifest = {...MANIFEST_HEAD, started: this.started, ended: new Date().toISOString(), ...contents};
    this.write(MANIFEST_FILE, `${JSON.stringify(manifest, null, 2)}\n`);
  }

  async finish(): Promise<void> {
    if (this.folder === this.path) return;
    const {create} = await import('tar');
    const options = {file: this.path, cwd: dirname(this.folder), gzip: true, portable: true, mode: OWNER_ONLY.file};
    await create(options, [`./${basename(this.folder)}`]);
    this.discard();
  }

  /** Removes the folder. */
  discard(): void {
    rmSync(this.folder === this.path ? this.folder : dirname(this.folder), {recursive: true});
  }
}

/** A name that is one ordinary part of a path, whatever a node calls itself. */
export const folderName = (name: string): string => name.replace(/^\.|[^\w.-]/g, '_').slice(0, 253) || 'node';
