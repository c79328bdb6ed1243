import {createReadStream, mkdtempSync, openSync, readFileSync, rmSync, writeFileSync} from 'node:fs';
import {tmpdir} from 'node:os';
import {join} from 'node:path';
import {LIMITS, UserError} from '../base/problem.ts';
import {isBinaryCapture} from '../capture/binary.ts';
import {readInto} from '../capture/file-window.ts';

/** A file's bytes: on disk, where they can be read at any offset, or in memory if small and no capture. */
export type Body = {readonly size: number} & ({readonly path: string} | {readonly bytes: Buffer});

const MOST_IN_MEMORY = 2 ** 20;

export function readPart(body: Body, offset: number, length: number): Buffer {
  if ('bytes' in body) return body.bytes.subarray(offset, offset + length);
  const buffer = Buffer.allocUnsafe(Math.max(0, Math.min(length, body.size - offset)));
  return buffer.subarray(0, readInto(buffer, body.path, offset));
}

export const readText = (body: Body): string => ('bytes' in body ? body.bytes : readFileSync(body.path)).toString();

export const chunksOf = (body: Body): Iterable<Buffer> | AsyncIterable<Buffer> =>
  'bytes' in body ? [body.bytes] : createReadStream(body.path, {start: 0, highWaterMark: 2 ** 20});

/** The bytes that may still be unpacked, shared by all the streams of one call. */
export type Allowance = {left: number};

/** Keeps the bytes of a pipe, a gzip stream or a member of an archive. */
export class Spool {
  private chunks: Buffer[] = [];
  private size = 0;
  private file?: {descriptor: number; path: string};

  constructor(private readonly allowance: Allowance) {}

  write(chunk: Buffer): void {
    this.allowance.left -= chunk.length;
    if (this.allowance.left < 0)
      throw new UserError(`unpacks to more than the limit of ${LIMITS.unpackedBytes / 2 ** 30} GiB`);
    this.size += chunk.length;
    this.chunks.push(chunk);
    if (this.size > MOST_IN_MEMORY) this.flush();
  }

  /** For a callback that must not throw. */
  tryWrite(chunk: Buffer): Error | undefined {
    try {
      return void this.write(chunk);
    } catch (error) {
      return error as Error;
    }
  }

  end(): Body {
    if (!this.file) {
      const bytes = Buffer.concat(this.chunks);
      if (!isBinaryCapture(bytes)) return {size: this.size, bytes};
    }
    return {size: this.size, path: this.flush()};
  }

  private flush(): string {
    this.file ??= temporaryFile();
    for (const chunk of this.chunks.splice(0)) writeFileSync(this.file.descriptor, chunk);
    return this.file.path;
  }
}

/** Loses its name at once and is reached through its descriptor, so that no exit, not even a kill, leaves it behind. */
function temporaryFile(): {descriptor: number; path: string} {
  const folder = mkdtempSync(join(tmpdir(), 'hopline-'));
  const path = join(folder, 'spool');
  const descriptor = openSync(path, 'wx+', 0o600);
  const remove = (): void => rmSync(folder, {recursive: true, force: true});
  if (process.platform === 'win32') {
    process.once('exit', remove);
    return {descriptor, path};
  }
  remove();
  return {descriptor, path: `/dev/fd/${descriptor}`};
}
