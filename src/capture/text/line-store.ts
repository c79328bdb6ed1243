import {deflateRawSync, inflateRawSync} from 'node:zlib';

const BLOCK_LINES = 128;

/** Gives lines by number from a source that can only be read from its start. Those passed are kept, compressed. */
export class LineStore {
  private readonly blocks: Buffer[] = [];
  private readonly unread: Iterator<string[], undefined>;
  private opened = {index: -1, lines: [] as string[]};

  constructor(read: () => Iterable<readonly string[]>) {
    this.unread = inBlocks(read);
  }

  /** Batches of lines, from the one at `index` on. */
  *from(index: number): Generator<readonly string[]> {
    const first = Math.floor(index / BLOCK_LINES);
    for (let block = first; this.open(block); block++) {
      yield block === first ? this.opened.lines.slice(index % BLOCK_LINES) : this.opened.lines;
    }
  }

  private open(index: number): boolean {
    while (this.blocks.length <= index) {
      const lines = this.unread.next().value;
      if (lines === undefined) return false;
      // A copy, since zlib hands back a slice of a much larger buffer.
      this.blocks.push(Buffer.from(deflateRawSync(lines.join('\n'), {level: 1})));
      this.opened = {index: this.blocks.length - 1, lines};
    }
    if (this.opened.index !== index)
      this.opened = {index, lines: inflateRawSync(this.blocks[index]).toString().split('\n')};
    return true;
  }
}

function* inBlocks(read: () => Iterable<readonly string[]>): Generator<string[], undefined> {
  let block: string[] = [];
  for (const batch of read()) {
    for (const line of batch) {
      if (block.push(line) < BLOCK_LINES) continue;
      yield block;
      block = [];
    }
  }
  if (block.length > 0) yield block;
}
