import {accessSync, type BigIntStats, constants, fstatSync, lstatSync, realpathSync, statSync} from 'node:fs';
import {basename, dirname, join} from 'node:path';
import {Draft, writeError} from '../base/draft.ts';
import {UserError} from '../base/problem.ts';
import type {Evidence} from '../input/evidence.ts';
import {htmlOf} from '../output/html/page.ts';
import {writeMergedPcapng} from '../output/merged-pcapng.ts';
import type {Report} from '../view/report.ts';
import type {ExplainFlags} from './explain.ts';
import {catchSignals, dieOf} from './signals.ts';
import {say} from './terminal.ts';

type Write = (bytes: Uint8Array | string) => void;

const EXACT = {bigint: true, throwIfNoEntry: false} as const;
const STANDARD_STREAMS = ['standard input', 'standard output', 'standard error'];
const COPIES =
  "Wireshark will take a packet's copies from other points for retransmissions; --one-copy writes each packet once";

/** The files of --html and --pcapng. */
export class ExportFiles {
  /** Says what stands in the way, before the captures are read. */
  constructor(
    private readonly flags: ExplainFlags,
    private readonly evidence: Evidence,
  ) {
    const places = [flags.html, flags.pcapng].flatMap(path => (path === undefined ? [] : this.check(path)));
    if (places[0] === places[1]) throw new UserError('--html and --pcapng need different files');
  }

  async write(report: Report): Promise<void> {
    const {html, pcapng, oneCopy} = this.flags;
    if (pcapng) {
      const {leftOut, hasCopies} = await this.writeWhole(pcapng, write => writeMergedPcapng(report, write, oneCopy));
      for (const file of leftOut) say(`${file} is left out of ${pcapng}: tcpdump's text has no packet bytes`);
      if (hasCopies) say(COPIES);
    }
    if (html) await this.writeWhole(html, write => write(htmlOf(report)), pcapng);
  }

  /** Returns the path without links. */
  private check(path: string): string {
    if (path === '' || path[0] === '-') throw new UserError(`--html and --pcapng need a file's name, not "${path}"`);
    try {
      accessSync(dirname(path), constants.W_OK);
      this.checkReplaceable(path);
      return join(realpathSync.native(dirname(path)), basename(path));
    } catch (error) {
      throw writeError(path, error);
    }
  }

  /** Files are told apart by their inode, since links and file systems that ignore case give one many names. */
  private checkReplaceable(path: string, otherExport?: string): void {
    const target = lstatSync(path, EXACT);
    if (!target) return;
    const isTarget = (stats: BigIntStats | undefined): boolean => stats?.ino === target.ino && stats.dev === target.dev;
    const refuse = (why: string): never => {
      throw new UserError(`${path} ${why}; write to another place`);
    };
    if (!target.isFile()) refuse('exists and is not a plain file');
    if (this.evidence.inputFiles.some(input => isTarget(statSync(input, EXACT))))
      refuse('is one of the files being read');
    if (otherExport && isTarget(statSync(otherExport, EXACT))) refuse(`is the same file as ${otherExport}`);
    const stream = STANDARD_STREAMS.find((_, descriptor) => isTarget(fstatSync(descriptor, EXACT)));
    if (stream) refuse(`is ${stream}`);
    if (!this.flags.force) throw new UserError(`${path} exists; --force overwrites it`);
  }

  private async writeWhole<Result>(
    path: string,
    fill: (write: Write) => Result | Promise<Result>,
    otherExport?: string,
  ): Promise<Result> {
    let draft: Draft | undefined;
    let release: (() => void) | undefined;
    // Only with the first bytes: a caught signal waits for the work before them, which can take long.
    const begin = (): Draft => {
      release ??= catchSignals(signal => {
        draft?.close();
        dieOf(signal);
      });
      draft ??= new Draft(path);
      return draft;
    };
    try {
      const result = await fill(bytes => begin().write(bytes));
      await begin().sync();
      this.checkReplaceable(path, otherExport);
      begin().publish();
      say(`wrote ${path}`);
      return result;
    } catch (error) {
      throw writeError(path, error);
    } finally {
      draft?.close();
      release?.();
    }
  }
}
