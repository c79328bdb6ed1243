import {closeSync, openSync, readSync} from 'node:fs';

/** A stretch of a file in memory. The file is open only while the stretch is being moved. */
export class FileWindow {
  bytes = Buffer.alloc(0);
  view = new DataView(this.bytes.buffer, 0, 0);
  private start = 0;
  private filled = 0;

  constructor(
    private readonly path: string,
    readonly size: number,
    private readonly chunkBytes: number,
  ) {}

  /** Where in `view` the `length` bytes at `position` are; -1 if the file ends before they do. Earlier answers lapse. */
  reach(position: number, length: number): number {
    const at = position - this.start;
    return at >= 0 && at + length <= this.filled ? at | 0 : this.move(position, length);
  }

  private move(position: number, length: number): number {
    if (position + length > this.size) return -1;
    const wanted = Math.min(Math.max(length, this.chunkBytes), this.size - position);
    if (wanted > this.bytes.length) {
      this.bytes = Buffer.allocUnsafeSlow(wanted);
      this.view = new DataView(this.bytes.buffer);
    }
    this.start = position;
    this.filled = readInto(this.bytes.subarray(0, wanted), this.path, position);
    return this.filled < length ? -1 : 0;
  }
}

/** Returns how many bytes there were. */
export function readInto(buffer: Buffer, path: string, position: number): number {
  const descriptor = openSync(path, 'r');
  try {
    return readSync(descriptor, buffer, 0, buffer.length, position);
  } finally {
    closeSync(descriptor);
  }
}
