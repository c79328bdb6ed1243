import {closeSync} from 'node:fs';
import {isatty} from 'node:tty';
import {formatProblem} from '../base/problem.ts';
import {printable} from '../base/words.ts';
import type {Evidence} from '../input/evidence.ts';
import type {Layout} from '../output/finding-text.ts';

export const EXIT_STATUS = {fault: 1, failure: 2} as const;

const WIDEST = 120;
const WRITE_SIZE = 2 ** 16;

const output = new AbortController();
/** Fires when standard output takes no more: its reader or terminal has gone, or its disk is full. */
export const outputEnded = output.signal;

export const textWidth = (): number => Math.min(process.stdout.columns || WIDEST, WIDEST);

export const layoutOf = ({paths}: Evidence): Layout => ({width: textWidth(), paths});

export const say = (message: string): void => console.error(`hopline: ${printable(message)}`);

/** That nobody reads on is no failure, and changes neither the exit status nor what is saved. */
export function watchOutput(): void {
  process.stderr.on('error', () => {});
  process.stdout.on('error', ({code, message}: NodeJS.ErrnoException) => {
    const readerLeft = code === 'EPIPE' || code === 'ECONNRESET' || (code === 'EIO' && process.stdout.isTTY);
    if (!readerLeft && !outputEnded.aborted) {
      say(`cannot write the output: ${message}`);
      process.exitCode = EXIT_STATUS.failure;
    }
    output.abort();
  });
  // At its exit Node restores each terminal that is still open, and aborts if that one has gone.
  const terminals = [0, 1, 2].filter(isatty);
  process.on('exit', () => {
    for (const descriptor of terminals) if (!isatty(descriptor)) closeSync(descriptor);
  });
}

/** Takes no more pieces than standard output does. */
export async function print(pieces: Iterable<string>): Promise<void> {
  const written = (text: string): Promise<boolean> =>
    new Promise(resolve => process.stdout.write(text, error => resolve(!error)));
  let batch = '';
  for (const piece of pieces) {
    batch += piece;
    if (batch.length < WRITE_SIZE) continue;
    if (!(await written(batch))) return;
    batch = '';
  }
  await written(batch);
}

export function tellProblems({problems}: Evidence): void {
  for (const problem of problems) say(formatProblem(problem));
}

export function tellPlacements({placements}: Evidence): void {
  for (const {file, node, reason} of placements) say(`${file} is from ${node}: ${reason}`);
}

/** Makes the exit status say that a fault was found, unless it says worse. */
export function signalFault(): void {
  process.exitCode ||= EXIT_STATUS.fault;
}
