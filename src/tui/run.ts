import {openSync} from 'node:fs';
import {setImmediate} from 'node:timers/promises';
import {ReadStream} from 'node:tty';
import {COMMAND} from '../base/command-name.ts';
import {UserError} from '../base/problem.ts';
import {Screen} from './screen.ts';
import {Ui} from './ui.ts';

export type ReportSource = {
  readonly live: boolean;
  /** Closes the UI, as if the user had quit. */
  readonly closed?: AbortSignal;
  /** Calls `setReport` once for files, and with each new snapshot for a live capture. `signal` fires when the user quits. */
  start(ui: Pick<Ui, 'setProgress' | 'setReport'>, signal: AbortSignal): Promise<void>;
};

function openKeyboard(): ReadStream {
  if (process.stdin.isTTY) return process.stdin;
  try {
    return new ReadStream(openSync('/dev/tty', 'r'));
  } catch {
    throw new UserError(`there is no terminal to read keys from; \`${COMMAND} explain\` prints the timeline instead`);
  }
}

/** Resolves once the user has quit and the source has stopped. The terminal is restored on any exit. */
export async function runUi(source: ReportSource): Promise<void> {
  // React picks its build when it is loaded, and the one for development is several times slower.
  process.env.NODE_ENV = 'production';
  const {mount} = await import('./app.tsx');
  // A terminal that has gone fails every read, and every change of mode.
  const keyboard = openKeyboard().on('error', () => {});
  const ui = new Ui(source.live);
  const screen = new Screen(process.stdout);
  const quit = new AbortController();
  const app = mount(ui, screen, keyboard);
  const ended = app.waitUntilExit();
  source.closed?.addEventListener('abort', () => app.unmount());
  if (source.closed?.aborted) app.unmount();
  // The first frame is painted before the source can keep the event loop busy.
  const work = setImmediate().then(() => source.start(ui, quit.signal));
  try {
    await Promise.race([ended, work.then(() => ended)]);
  } finally {
    app.unmount();
    if (keyboard !== process.stdin) keyboard.destroy();
    quit.abort();
  }
  await work.catch(error => {
    if (error?.name !== 'AbortError') throw error;
  });
}
