import {lstatSync, mkdirSync, mkdtempSync, rmSync} from 'node:fs';
import {basename, dirname, join} from 'node:path';
import {Draft, OWNER_ONLY, writeError} from '../../base/draft.ts';
import {UserError} from '../../base/problem.ts';
import {printableJson} from '../../base/words.ts';
import {MANIFEST_FILE, MANIFEST_HEAD, type Manifest} from '../../input/manifest.ts';

const ARCHIVE = /\.(tar\.gz|tgz)$/;

/** A collection being written: a new folder, or a new .tar.gz by way of one. */
export class Store {
  readonly folder: string;
  private readonly started = new Date().toISOString();

  constructor(readonly path: string) {
    try {
      this.checkNew();
      mkdirSync(dirname(path), {recursive: true});
      // Readers pass over what starts with a dot.
      const name = basename(path)
        .replace(ARCHIVE, '')
        .replace(/^\.|^$/, '_');
      this.folder = ARCHIVE.test(path) ? join(mkdtempSync(`${path}.`), name) : path;
      mkdirSync(this.folder, OWNER_ONLY.folder);
    } catch (error) {
      throw writeError(path, error);
    }
  }

  /** Makes the node's folder if need be. */
  folderOf(node: string): string {
    const folder = join(this.folder, node);
    mkdirSync(folder, {recursive: true, mode: OWNER_ONLY.folder});
    return folder;
  }

  /** If it fails, the file stays as it was. */
  write(file: string, text: string): void {
    let draft: Draft | undefined;
    try {
      draft = new Draft(join(this.folder, file));
      draft.write(text);
      draft.publish();
    } catch (error) {
      throw writeError(join(this.path, file), error);
    } finally {
      draft?.close();
    }
  }

  writeManifest(contents: Pick<Manifest, 'captures' | 'namespaces' | 'failures'>): void {
    const manifest = {...MANIFEST_HEAD, started: this.started, ended: new Date().toISOString(), ...contents};
    this.write(MANIFEST_FILE, `${printableJson(manifest, 2)}\n`);
  }

  /** If the archive cannot be written the folder stays, since a capture cannot be taken again. */
  async finish(): Promise<void> {
    if (this.folder === this.path) return;
    const {create} = await import('tar');
    let draft: Draft | undefined;
    try {
      draft = new Draft(this.path);
      const options = {cwd: dirname(this.folder), gzip: true, portable: true, strict: true};
      for await (const chunk of create(options, [`./${basename(this.folder)}`])) draft.write(chunk);
      await draft.sync();
      this.checkNew();
      draft.publish();
    } catch (error) {
      throw new UserError(`${writeError(this.path, error).message}; what was captured is kept in ${this.folder}`);
    } finally {
      draft?.close();
    }
    this.discard();
  }

  /** Removes the folder. */
  discard(): void {
    rmSync(this.folder === this.path ? this.folder : dirname(this.folder), {recursive: true, force: true});
  }

  private checkNew(): void {
    if (lstatSync(this.path, {throwIfNoEntry: false}))
      throw new UserError(`${this.path} exists already; name a new one`);
  }
}

/** A name that is one ordinary part of a path, whatever a node calls itself. */
export const folderName = (name: string): string => name.replace(/^\.|[^\w.-]/g, '_').slice(0, 253) || 'node';
